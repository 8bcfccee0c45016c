"""Lay out a batch of pictures as one picture."""

import math
from collections.abc import Sequence
from typing import Any

from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.ops.creation import full
from minigrad.ops.joining import stack
from minigrad.runtime.errors import ShapeError
from minigrad.runtime.grad_mode import no_grad


def make_grid(
    tensor: Tensor | Sequence[Tensor],
    nrow: int = 8,
    padding: int = 2,
    normalize: bool = False,
    value_range: tuple[float, float] | None = None,
    scale_each: bool = False,
    pad_value: float = 0.0,
) -> Tensor:
    """A batch `(N, channels, height, width)` as one color picture, with `nrow` in each row.

    `normalize` stretches the values to [0, 1] from `value_range`, or else from the least and the
    greatest in the batch; with `scale_each`, in each picture.

    >>> mg.utils.make_grid(mg.zeros(6, 1, 28, 28), nrow=3).shape
    (3, 62, 92)
    """
    batch = stack(list(tensor)) if isinstance(tensor, Sequence) else tensor
    require_tensor("make_grid", batch)
    if batch.ndim not in (2, 3, 4) or 0 in batch.shape:
        raise ShapeError(f"make_grid takes (N, channels, height, width), not {batch.shape}.")
    if nrow < 1 or padding < 0:
        raise ValueError(f"nrow is 1 or more and padding 0 or more, not {nrow} and {padding}.")
    with no_grad():
        batch = batch.detach()[(None,) * (4 - batch.ndim)]
        batch = batch.repeat(1, 3 if batch.shape[1] == 1 else 1, 1, 1)
        if normalize:
            dims = (1, 2, 3) if scale_each else (0, 1, 2, 3)
            batch = batch if value_range is None else batch.clamp(*value_range)
            low, high = value_range or (batch.amin(dims, True), batch.amax(dims, True))
            batch = (batch - low) / (batch.new_zeros(()) + (high - low)).clamp(min=1e-5)
        count, channels, height, width = batch.shape
        if count == 1:
            return batch[0]
        rows, columns = math.ceil(count / nrow), min(count, nrow)
        down, across = height + padding, width + padding
        shape = (channels, rows * down + padding, columns * across + padding)
        grid = full(shape, pad_value, dtype=batch.dtype, device=batch.device)
        for index, picture in enumerate(batch):
            top, left = index // columns * down + padding, index % columns * across + padding
            grid[:, top : top + height, left : left + width] = picture
        return grid


def save_image(
    tensor: Tensor | Sequence[Tensor], fp: Any, format: str | None = None, **kwargs: Any
) -> None:
    """Write `make_grid(tensor, **kwargs)`, with values from 0 to 1, to a path or an open file."""
    from PIL import Image

    grid = make_grid(tensor, **kwargs)
    if len(grid) > 4:
        raise ShapeError(
            f"save_image got pictures with {len(grid)} channels. Channels come before height and "
            "width, and a batch of gray pictures is (N, 1, height, width)."
        )
    pixels = (grid * 255.0 + 0.5).clamp(0, 255).byte().permute(1, 2, 0)
    Image.fromarray(pixels.cpu().numpy()).save(fp, format=format)
