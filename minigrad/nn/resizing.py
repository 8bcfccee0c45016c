"""Resize sequences and images, one axis at a time, with no weights to learn."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad.engine.apply import composite
from minigrad.engine.operands import require_floats
from minigrad.engine.tensor import Tensor
from minigrad.nn import checks
from minigrad.nn.checks import describe
from minigrad.nn.convolution import Sizes
from minigrad.nn.module import Module
from minigrad.ops import axes
from minigrad.ops.creation import tensor
from minigrad.runtime.errors import ShapeError

_LAYOUTS = {"nearest": (3, 4, 5), "linear": (3,), "bilinear": (4,)}  # the numbers of axes


@composite
def interpolate(
    input: Tensor,
    size: Sizes | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
) -> Tensor:
    """Resize `(N, C, L)` or `(N, C, H, W)` to a `size`, or by a `scale_factor`.

    `"nearest"` copies elements. `"linear"` (sequences) and `"bilinear"` (images) blend neighbours;
    with `align_corners`, the centres of the outermost elements stay put, and else their edges.

    >>> F.interpolate(mg.tensor([[[0.0, 4.0]]]), scale_factor=2, mode="linear")
    tensor([[[0., 1., 3., 4.]]])
    """
    require_floats("interpolate", input)
    if input.ndim not in _LAYOUTS[checks.one_of("mode", mode, _LAYOUTS)] or 0 in input.shape[2:]:
        raise ShapeError(
            f"interpolate cannot resize {describe(input)} with mode={mode!r}. It takes (N, C, L) "
            "for 'linear', (N, C, H, W) for 'bilinear', and either for 'nearest'."
        )
    if mode == "nearest" and align_corners is not None:
        raise ValueError("align_corners is only for the modes 'linear' and 'bilinear'.")
    result = input
    for dim, (count, step) in enumerate(_targets(input, size, scale_factor), start=2):
        if count == input.shape[dim]:
            continue
        if mode == "nearest":
            result = _nearest(result, dim, count, step)
        else:
            result = _linear(result, dim, count, step, bool(align_corners))
    return input.clone() if result is input else result


def _targets(input: Tensor, size: Sizes | None, scale_factor: Any) -> list[tuple[int, float]]:
    """Each axis's new size, and the distance between new elements, measured in old ones."""
    old = input.shape[2:]
    if (size is None) == (scale_factor is None):
        raise ValueError("interpolate needs either a size or a scale_factor.")
    if size is not None:
        pairs = zip(old, checks.sizes("size", size, len(old)), strict=True)
        return [(count, length / count) for length, count in pairs]
    factors = scale_factor if isinstance(scale_factor, Sequence) else [scale_factor] * len(old)
    if len(factors) != len(old) or any(n * x < 1 for n, x in zip(old, factors, strict=True)):
        raise ShapeError(f"scale_factor={scale_factor} does not fit {describe(input)}.")
    return [(math.floor(n * factor), 1 / factor) for n, factor in zip(old, factors, strict=True)]


def _nearest(input: Tensor, dim: int, count: int, step: float) -> Tensor:
    positions = np.arange(count, dtype=np.float32) * step  # float32 rounds as PyTorch does
    return input[axes.along(dim, np.minimum(positions.astype(np.int64), input.shape[dim] - 1))]


def _linear(input: Tensor, dim: int, count: int, step: float, align_corners: bool) -> Tensor:
    last = input.shape[dim] - 1
    if align_corners:
        positions = np.linspace(0, last, count)
    else:
        positions = np.clip((np.arange(count) + 0.5) * step - 0.5, 0, last)
    before = positions.astype(np.int64)
    fraction = (positions - before).reshape(count, *[1] * (input.ndim - dim - 1))
    weight = tensor(fraction, dtype=input.dtype, device=input.device)
    left, right = [input[axes.along(dim, i)] for i in (before, np.minimum(before + 1, last))]
    return (1 - weight) * left + weight * right


class Upsample(Module):
    """`F.interpolate` as a layer. Followed by a convolution, it enlarges images in a decoder.

    >>> nn.Upsample(scale_factor=2)(mg.zeros(8, 16, 7, 7)).shape
    (8, 16, 14, 14)
    """

    def __init__(
        self,
        size: Sizes | None = None,
        scale_factor: float | Sequence[float] | None = None,
        mode: str = "nearest",
        align_corners: bool | None = None,
    ) -> None:
        super().__init__()
        self.size, self.align_corners = size, align_corners
        self.mode = checks.one_of("mode", mode, _LAYOUTS)
        if isinstance(scale_factor, Sequence):
            self.scale_factor: Any = tuple(map(float, scale_factor))
        else:
            self.scale_factor = None if scale_factor is None else float(scale_factor)

    def forward(self, input: Tensor) -> Tensor:
        return interpolate(input, self.size, self.scale_factor, self.mode, self.align_corners)

    def extra_repr(self) -> str:
        target = (
            f"size={self.size}"
            if self.scale_factor is None
            else f"scale_factor={self.scale_factor}"
        )
        return f"{target}, mode={self.mode!r}"
