"""Resize sequences and images, one axis at a time, with no weights to learn."""

import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad.engine.apply import composite
from minigrad.engine.operands import require_floats
from minigrad.engine.tensor import Tensor
from minigrad.nn import checks
from minigrad.nn.adaptive_pooling import average_down
from minigrad.nn.checks import describe
from minigrad.nn.convolution import Sizes
from minigrad.nn.module import Module
from minigrad.ops import axes
from minigrad.ops.creation import tensor
from minigrad.runtime.backend import Array
from minigrad.runtime.errors import ShapeError

_BLENDING = {"linear": 3, "bilinear": 4, "bicubic": 4, "trilinear": 5}  # and the number of axes
_MODES = ("nearest", "nearest-exact", "area", *_BLENDING)


@composite
def interpolate(
    input: Tensor,
    size: Sizes | None = None,
    scale_factor: float | Sequence[float] | None = None,
    mode: str = "nearest",
    align_corners: bool | None = None,
    recompute_scale_factor: bool | None = None,
    antialias: bool = False,
) -> Tensor:
    """Resize `(N, C, L)` or `(N, C, H, W)` to a `size`, or by a `scale_factor`.

    `"nearest"` copies elements, and `"area"` averages them. `"linear"` (sequences), `"bilinear"`
    and `"bicubic"` (images) blend neighbours; with `align_corners`, the centres of the outermost
    elements stay put, and else their edges. With `antialias`, a shrinking image skips no pixel.

    >>> F.interpolate(mg.tensor([[[0.0, 4.0]]]), scale_factor=2, mode="linear")
    tensor([[[0., 1., 3., 4.]]])
    """
    require_floats("interpolate", input)
    checks.one_of("mode", mode, _MODES)
    if input.ndim != _BLENDING.get(mode, min(max(input.ndim, 3), 5)) or 0 in input.shape[2:]:
        raise ShapeError(
            f"interpolate cannot resize {describe(input)} with mode={mode!r}. It takes (N, C, L) "
            "for 'linear', (N, C, H, W) for 'bilinear', and either for 'nearest'."
        )
    if mode not in _BLENDING and align_corners is not None:
        raise ValueError(f"align_corners is only for the modes {', '.join(_BLENDING)}.")
    if antialias and _BLENDING.get(mode) != 4:
        raise ValueError("antialias is only for the modes 'bilinear' and 'bicubic'.")
    result = input
    for dim, (count, step) in enumerate(_targets(input, size, scale_factor), start=2):
        old = input.shape[dim]
        step = old / count if recompute_scale_factor else step
        if align_corners:
            step = (old - 1) / (count - 1) if count > 1 else 0
        if count == old and (step == 1 or mode != "bicubic"):
            continue
        if mode == "area":
            result = average_down(result, {dim: count})
        elif mode not in _BLENDING:
            result = result[axes.along(dim, nearest(old, count, step, mode))]
        elif mode == "bicubic" or antialias:
            matrix = _filter(old, count, step, mode, bool(align_corners), antialias)
            weights = tensor(matrix, dtype=input.dtype, device=input.device)
            result = weights @ result if dim == 2 else result @ weights.T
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


def nearest(old: int, new: int, step: float, mode: str) -> Array:
    """Plain "nearest" looks at a pixel's edge and not its centre, in float32, as PyTorch does."""
    places = np.arange(new, dtype=np.float32) + (0.5 if mode == "nearest-exact" else 0)
    return np.minimum((places * step).astype(np.int64), old - 1)


def _filter(old: int, new: int, step: float, mode: str, aligned: bool, antialias: bool) -> Array:
    """The `(new, old)` matrix of how much each old pixel adds to each new one, along one axis."""
    counted = np.arange(new)[:, None]
    centres = counted * step if aligned and not antialias else (counted + 0.5) * step - 0.5
    distances = np.abs(np.arange(-2, old + 2) - centres)  # with two pixels past each end
    if antialias:
        distances /= max(step, 1)  # a wider filter, so that no old pixel is passed over
    if mode == "bilinear":
        matrix = np.maximum(1 - distances, 0)
    else:
        matrix = _cubic(distances, -0.5 if antialias else -0.75)
    inside = matrix[:, 2:-2]
    if not antialias:  # past its ends, the picture repeats its edge
        inside[:, 0] += matrix[:, :2].sum(axis=1)
        inside[:, -1] += matrix[:, -2:].sum(axis=1)
    return inside / inside.sum(axis=1, keepdims=True)


def _cubic(d: Array, slope: float) -> Array:
    """Keys' cubic: 1 at distance 0, and 0 at 1 and from 2 on. `slope` is its slope at 1."""
    near = (slope + 2) * d**3 - (slope + 3) * d**2 + 1
    far = slope * (d - 1) * (d - 2) ** 2
    return np.where(d < 1, near, np.where(d < 2, far, 0))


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
        recompute_scale_factor: bool | None = None,
    ) -> None:
        super().__init__()
        self.size, self.align_corners = size, align_corners
        self.mode = checks.one_of("mode", mode, _MODES)
        self.recompute_scale_factor = recompute_scale_factor
        if isinstance(scale_factor, Sequence):
            self.scale_factor: Any = tuple(map(float, scale_factor))
        else:
            self.scale_factor = None if scale_factor is None else float(scale_factor)

    def forward(self, input: Tensor) -> Tensor:
        options = (self.mode, self.align_corners, self.recompute_scale_factor)
        return interpolate(input, self.size, self.scale_factor, *options)

    def extra_repr(self) -> str:
        target = (
            f"size={self.size}"
            if self.scale_factor is None
            else f"scale_factor={self.scale_factor}"
        )
        return f"{target}, mode={self.mode!r}"
