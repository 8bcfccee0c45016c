"""Activations that courses show beside the common ones of `activations.py`."""

from typing import Any

from minigrad.engine.apply import composite
from minigrad.engine.inplace import update
from minigrad.engine.operands import require_floats
from minigrad.engine.tensor import Tensor
from minigrad.nn import checks, init
from minigrad.nn.activations import _WithInplace, elu, softplus
from minigrad.nn.module import Module
from minigrad.nn.parameter import zero_parameter
from minigrad.ops.piecewise import where
from minigrad.runtime.backend import DeviceLike
from minigrad.runtime.errors import ShapeError


@composite
def hardtanh(
    input: Tensor, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False
) -> Tensor:
    """`clamp`, with no gradient at the bounds themselves.

    >>> F.hardtanh(mg.tensor([-3.0, 0.5]))
    tensor([-1.0000,  0.5000])
    """
    if min_val > max_val:
        raise ValueError(f"hardtanh needs its lower bound first, and got {min_val} and {max_val}.")
    if inplace:
        return update(input, hardtanh, min_val, max_val)
    return where(input <= min_val, min_val, where(input >= max_val, max_val, input))


def relu6(input: Tensor, inplace: bool = False) -> Tensor:
    """A ReLU that stops at 6.

    >>> F.relu6(mg.tensor([-1.0, 9.0]))
    tensor([0., 6.])
    """
    return hardtanh(input, 0, 6, inplace)


@composite
def prelu(input: Tensor, weight: Tensor) -> Tensor:
    """A leaky ReLU whose slope is learned: one for all, or one for each channel in dim 1.

    >>> F.prelu(mg.tensor([-2.0, 2.0]), mg.tensor([0.5]))
    tensor([-1.,  2.])
    """
    checks.require_like("prelu", input, weight=weight)
    if weight.numel() != 1 and weight.shape != input.shape[1:2]:
        raise ShapeError(
            f"prelu needs one slope, or one for each channel in dim 1 of {checks.describe(input)}, "
            f"and has {weight.numel()}."
        )
    slopes = weight.reshape((-1,) + (1,) * (input.ndim - 2) if input.ndim else ())
    return where(input > 0, input, slopes * input)


@composite
def selu(input: Tensor, inplace: bool = False) -> Tensor:
    """An ELU scaled to keep mean 0 and variance 1 from layer to layer (Klambauer et al., 2017).

    >>> F.selu(mg.tensor([1.0]))
    tensor([1.0507])
    """
    return update(input, selu) if inplace else 1.0507009873554805 * elu(input, 1.6732632423543772)


@composite
def mish(input: Tensor, inplace: bool = False) -> Tensor:
    """`x * tanh(softplus(x))`.

    >>> F.mish(mg.tensor([1.0]))
    tensor([0.8651])
    """
    return update(input, mish) if inplace else input * softplus(input).tanh()


@composite
def softsign(input: Tensor) -> Tensor:
    """`x / (1 + |x|)`, which levels off more slowly than `tanh`.

    >>> F.softsign(mg.tensor([3.0]))
    tensor([0.7500])
    """
    return input / (1 + input.abs())


@composite
def tanhshrink(input: Tensor) -> Tensor:
    """`x - tanh(x)`.

    >>> F.tanhshrink(mg.tensor([20.0]))
    tensor([19.])
    """
    return input - input.tanh()


@composite
def hardshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """0 within `lambd` of zero, and else `x`.

    >>> F.hardshrink(mg.tensor([0.2, 2.0]))
    tensor([0., 2.])
    """
    require_floats("hardshrink", input)
    return where(input.abs() <= lambd, 0, input)


@composite
def softshrink(input: Tensor, lambd: float = 0.5) -> Tensor:
    """`x`, moved toward zero by up to `lambd`.

    >>> F.softshrink(mg.tensor([0.2, 2.5]))
    tensor([0., 2.])
    """
    if lambd < 0:
        raise ValueError(f"lambd must be at least 0, not {lambd}.")
    return where(input.abs() <= lambd, 0, input - lambd * input.sign())


class Hardtanh(_WithInplace):
    """`F.hardtanh` as a layer.

    >>> nn.Hardtanh()(mg.tensor([3.0]))
    tensor([1.])
    """

    def __init__(self, min_val: float = -1.0, max_val: float = 1.0, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.min_val, self.max_val = min_val, max_val

    def forward(self, input: Tensor) -> Tensor:
        return hardtanh(input, self.min_val, self.max_val, self.inplace)

    def extra_repr(self) -> str:
        bounds = f"min_val={self.min_val}, max_val={self.max_val}"
        return bounds + checks.non_defaults(self, inplace=False)


class ReLU6(_WithInplace):
    """`F.relu6` as a layer.

    >>> nn.ReLU6()(mg.tensor([9.0]))
    tensor([6.])
    """

    def forward(self, input: Tensor) -> Tensor:
        return relu6(input, self.inplace)


class PReLU(Module):
    """`F.prelu` as a layer, whose slopes start at `init`.

    >>> nn.PReLU()(mg.tensor([-4.0])).tolist()
    [-1.0]
    """

    def __init__(
        self,
        num_parameters: int = 1,
        init: float = 0.25,
        device: DeviceLike = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.num_parameters, self.init = checks.size("num_parameters", num_parameters), init
        self.weight = zero_parameter(num_parameters, device=device, dtype=dtype)
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Go back to the first slope."""
        init.constant_(self.weight, self.init)

    def forward(self, input: Tensor) -> Tensor:
        return prelu(input, self.weight)

    def extra_repr(self) -> str:
        return f"num_parameters={self.num_parameters}"


class SELU(_WithInplace):
    """`F.selu` as a layer.

    >>> nn.SELU()(mg.tensor([1.0]))
    tensor([1.0507])
    """

    def forward(self, input: Tensor) -> Tensor:
        return selu(input, self.inplace)


class Mish(_WithInplace):
    """`F.mish` as a layer.

    >>> nn.Mish()(mg.tensor([1.0]))
    tensor([0.8651])
    """

    def forward(self, input: Tensor) -> Tensor:
        return mish(input, self.inplace)


class Softsign(Module):
    """`F.softsign` as a layer.

    >>> nn.Softsign()(mg.tensor([3.0]))
    tensor([0.7500])
    """

    def forward(self, input: Tensor) -> Tensor:
        return softsign(input)


class Tanhshrink(Module):
    """`F.tanhshrink` as a layer.

    >>> nn.Tanhshrink()(mg.tensor([20.0]))
    tensor([19.])
    """

    def forward(self, input: Tensor) -> Tensor:
        return tanhshrink(input)


class _Shrink(Module):
    def __init__(self, lambd: float = 0.5) -> None:
        super().__init__()
        self.lambd = lambd

    def extra_repr(self) -> str:
        return str(self.lambd)


class Hardshrink(_Shrink):
    """`F.hardshrink` as a layer.

    >>> nn.Hardshrink()(mg.tensor([0.2]))
    tensor([0.])
    """

    def forward(self, input: Tensor) -> Tensor:
        return hardshrink(input, self.lambd)


class Softshrink(_Shrink):
    """`F.softshrink` as a layer.

    >>> nn.Softshrink()(mg.tensor([2.5]))
    tensor([2.])
    """

    def forward(self, input: Tensor) -> Tensor:
        return softshrink(input, self.lambd)
