"""The fully connected layer, and the layers that only change a shape."""

import math
from collections.abc import Sequence
from typing import Any

from minigrad.engine.apply import composite
from minigrad.engine.fused import fused
from minigrad.engine.tensor import Tensor
from minigrad.nn import checks, init
from minigrad.nn.checks import describe
from minigrad.nn.module import Module
from minigrad.nn.parameter import zero_parameter
from minigrad.ops import shapes
from minigrad.runtime.backend import DeviceLike
from minigrad.runtime.errors import ShapeError


@composite
def linear(input: Tensor, weight: Tensor, bias: Tensor | None = None) -> Tensor:
    """`input @ weight.T + bias`. Each row of the weight belongs to one output.

    >>> F.linear(mg.tensor([[1.0, 2.0]]), mg.tensor([[10.0, 1.0]]), mg.tensor([0.5]))
    tensor([[12.5000]])
    """
    checks.require_like("linear", input, weight=weight, bias=bias)
    if weight.ndim not in (1, 2) or input.array.shape[-1:] != weight.array.shape[-1:]:
        raise ShapeError(
            f"linear cannot multiply {describe(input)} by the transpose of "
            f"{describe(weight, 'weight')}: {_why_not(input, weight)}"
        )
    return _linear(input, weight, bias)


@fused(input=["weight"], weight=["input"], bias=[])
def _linear(input: Tensor, weight: Tensor, bias: Tensor | None) -> Tensor:
    output = input @ weight.T
    return output if bias is None else output + bias


def _why_not(input: Tensor, weight: Tensor) -> str:
    if weight.ndim not in (1, 2):
        return "the weight must be (out_features, in_features)."
    if input.ndim == 0:
        return "the input needs an axis of features. Add one with unsqueeze(0)."
    return f"{input.shape[-1]} and {weight.shape[-1]} must match."


def init_by_fan_in(weight: Tensor, bias: Tensor | None) -> None:
    """PyTorch's default: both are uniform within ±1/√(the number of inputs to one output)."""
    fan_in = math.prod(weight.shape[1:])
    bound = 1 / math.sqrt(fan_in) if fan_in else 0
    init.uniform_(weight, -bound, bound)
    if bias is not None:
        init.uniform_(bias, -bound, bound)


class Linear(Module):
    """Each output is a weighted sum of all inputs, plus a bias: `(*, in)` to `(*, out)`.

    >>> nn.Linear(784, 10)(mg.zeros(64, 784)).shape
    (64, 10)
    """

    def __init__(
        self,
        in_features: int,
        out_features: int,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.in_features = checks.size("in_features", in_features, minimum=0)
        self.out_features = checks.size("out_features", out_features, minimum=0)
        self.weight = zero_parameter(out_features, in_features, device=device, dtype=dtype)
        self.bias = zero_parameter(out_features, device=device, dtype=dtype) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw new initial weights."""
        init_by_fan_in(self.weight, self.bias)

    def forward(self, input: Tensor) -> Tensor:
        return linear(input, self.weight, self.bias)

    def extra_repr(self) -> str:
        sizes = f"in_features={self.in_features}, out_features={self.out_features}"
        return f"{sizes}, bias={self.bias is not None}"

    def _advice(self, input: Tensor) -> str | None:
        if input.ndim == 0:
            return None
        flat = math.prod(input.shape[1:])
        if input.ndim > 2 and flat == self.in_features:
            return "Flatten each sample first, with nn.Flatten() or x.flatten(1)."
        if input.ndim == 1 and self.in_features == 1:
            return "For a batch of single numbers, make each one a row: x.unsqueeze(1)."
        if input.ndim > 3:
            return f"Did you mean nn.Flatten() and then Linear({flat}, {self.out_features})?"
        return f"Did you mean Linear({input.shape[-1]}, {self.out_features})?"


class Identity(Module):
    """Return the input. It takes any options, so that it can stand in for a layer that you remove.

    >>> nn.Identity(64)(mg.ones(2))
    tensor([1., 1.])
    """

    def __init__(self, *options: Any, **keywords: Any) -> None:
        super().__init__()

    def forward(self, input: Any) -> Any:
        return input


class Flatten(Module):
    """Merge axes into one: by default, all but the batch's.

    >>> nn.Flatten()(mg.zeros(64, 1, 28, 28)).shape
    (64, 784)
    """

    def __init__(self, start_dim: int = 1, end_dim: int = -1) -> None:
        super().__init__()
        self.start_dim, self.end_dim = start_dim, end_dim

    def forward(self, input: Tensor) -> Tensor:
        return shapes.flatten(input, self.start_dim, self.end_dim)

    def extra_repr(self) -> str:
        return f"start_dim={self.start_dim}, end_dim={self.end_dim}"


class Unflatten(Module):
    """Split one axis into several.

    >>> nn.Unflatten(1, (1, 28, 28))(mg.zeros(64, 784)).shape
    (64, 1, 28, 28)
    """

    def __init__(self, dim: int, unflattened_size: Sequence[int]) -> None:
        super().__init__()
        self.dim, self.unflattened_size = dim, unflattened_size

    def forward(self, input: Tensor) -> Tensor:
        return input.unflatten(self.dim, self.unflattened_size)

    def extra_repr(self) -> str:
        return f"dim={self.dim}, unflattened_size={self.unflattened_size}"
