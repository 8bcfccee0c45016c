"""PyTorch's `memory_format`: the order in which a tensor's elements lie in memory."""

import enum
from typing import Any

from minigrad.runtime.errors import ShapeError


class MemoryFormat(enum.Enum):
    """Row by row, as the source has it, or with the channels of each pixel side by side."""

    contiguous_format = enum.auto()
    preserve_format = enum.auto()
    channels_last = enum.auto()

    def order(self, a: Any) -> tuple[int, ...]:
        """The axes of `a`, from the slowest in memory to the fastest."""
        if self is not MemoryFormat.channels_last:
            return tuple(range(a.ndim))
        if a.ndim != 4:
            raise ShapeError(f"channels_last is for images (N, C, H, W), not for {a.shape}.")
        return (0, 2, 3, 1)


contiguous_format, preserve_format, channels_last = MemoryFormat
