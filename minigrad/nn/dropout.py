"""Dropout: zero random parts of the input in training, so that no unit can rely on another."""

import math

import numpy as np

from minigrad.engine.apply import composite
from minigrad.engine.dispatch import dispatched
from minigrad.engine.operands import require_floats
from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.nn import checks
from minigrad.nn.checks import describe
from minigrad.nn.module import Module
from minigrad.ops.random import rand, stream
from minigrad.runtime import backend
from minigrad.runtime.backend import CPU, Array, Shape, xp
from minigrad.runtime.errors import ShapeError


def _drop(input: Tensor, p: float, training: bool, inplace: bool, shape: Shape) -> Tensor:
    if checks.probability("dropout's p", p) == 0 or not training:
        return input
    require_floats("dropout", input)
    # The survivors grow to make up for the rest, so that evaluation needs no correction.
    scale = 1 / (1 - p) if p < 1 else 0
    if input.device is CPU:
        mask = (rand(shape) >= p).to(input.dtype) * scale
    else:  # Uploading a mask would take longer than the rest of the layer, so we send only a seed.
        seed = int(stream(None).integers(2**64, dtype=np.uint64))
        arguments = [input.array, shape, seed, math.ceil(p * 2**32), float(scale)]
        mask = Tensor._wrap(backend.run(input.device, _hashed_mask, arguments))
    return input.mul_(mask) if inplace else input * mask


@dispatched
def _hashed_mask(like: Array, shape: Shape, seed: int, threshold: int, scale: float) -> Array:
    """`scale` where 32 random bits reach the threshold, and else 0.

    The bits are a hash of each element's position (SplitMix64), so all can be drawn at once.
    """
    bits = xp(like).arange(1, math.prod(shape) + 1, dtype=np.uint64)
    bits = bits * np.uint64(0x9E3779B97F4A7C15) + np.uint64(seed)
    for shift, factor in [(30, 0xBF58476D1CE4E5B9), (27, 0x94D049BB133111EB)]:
        bits = (bits ^ (bits >> np.uint64(shift))) * np.uint64(factor)
    kept = bits >> np.uint64(32) >= np.uint64(threshold)
    return (kept.astype(like.dtype) * scale).reshape(shape)


@composite
def dropout(input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False) -> Tensor:
    """Zero each element with probability `p`, and divide the others by `1 - p`.

    In a module, pass `training=self.training`.

    >>> F.dropout(mg.ones(100), 0.5).unique()
    tensor([0., 2.])
    """
    require_tensor("dropout", input)
    return _drop(input, p, training, inplace, input.shape)


@composite
def dropout2d(
    input: Tensor, p: float = 0.5, training: bool = True, inplace: bool = False
) -> Tensor:
    """`dropout` of whole channels of `(N, C, H, W)`, since neighbouring pixels say much the same.

    >>> F.dropout2d(mg.ones(1, 100, 2, 2), 0.5).sum((2, 3)).unique()
    tensor([0., 8.])
    """
    require_tensor("dropout2d", input)
    if input.ndim < 2:
        raise ShapeError(f"dropout2d takes (N, C, H, W), and got {describe(input)}. Use dropout.")
    if input.ndim != 4:
        checks.warn(f"dropout2d takes (N, C, H, W), and reads dim 1 of {describe(input)} as C.")
    return _drop(input, p, training, inplace, input.shape[:2] + (1,) * (input.ndim - 2))


class _Dropout(Module):
    def __init__(self, p: float = 0.5, inplace: bool = False) -> None:
        super().__init__()
        self.p, self.inplace = checks.probability("dropout's p", p), inplace

    def extra_repr(self) -> str:
        return f"p={self.p}, inplace={self.inplace}"


class Dropout(_Dropout):
    """Zero each element with probability `p` in training. After `eval()` it does nothing.

    >>> nn.Dropout(0.9).eval()(mg.ones(3))
    tensor([1., 1., 1.])
    """

    def forward(self, input: Tensor) -> Tensor:
        return dropout(input, self.p, self.training, self.inplace)


class Dropout2d(_Dropout):
    """Zero each channel of `(N, C, H, W)` with probability `p` in training.

    >>> nn.Dropout2d(1.0)(mg.ones(1, 1, 1, 2))
    tensor([[[[0., 0.]]]])
    """

    def forward(self, input: Tensor) -> Tensor:
        return dropout2d(input, self.p, self.training, self.inplace)
