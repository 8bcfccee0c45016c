"""Dropout: zero random parts of the input in training, so that no unit can rely on another."""

from collections.abc import Sequence

from minigrad.engine.apply import composite
from minigrad.engine.operands import require_floats
from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.nn import checks
from minigrad.nn.checks import describe
from minigrad.nn.module import Module
from minigrad.ops.random import rand
from minigrad.runtime.errors import ShapeError


def _drop(input: Tensor, p: float, training: bool, inplace: bool, shape: Sequence[int]) -> Tensor:
    if checks.probability("dropout's p", p) == 0 or not training:
        return input
    require_floats("dropout", input)
    kept = (rand(shape) >= p).to(input.device)  # drawn on the CPU: one seed, one mask, anywhere
    # The survivors grow to make up for the rest, so that evaluation needs no correction.
    mask = kept.to(input.dtype) * (1 / (1 - p) if p < 1 else 0)
    return input.mul_(mask) if inplace else input * mask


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
