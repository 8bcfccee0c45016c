"""The functions that go between layers. Without them, a stack of linear layers is just one.

With `inplace`, the result is also written into the input, as in PyTorch. Here that saves no memory.
"""

import math
from typing import Any

from minigrad.engine.apply import composite
from minigrad.engine.fused import fused
from minigrad.engine.inplace import update
from minigrad.engine.operands import require_floats
from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.nn import checks
from minigrad.nn.module import Module
from minigrad.ops import elementary, piecewise, probabilities
from minigrad.ops.piecewise import where


def relu(input: Tensor, inplace: bool = False) -> Tensor:
    """Each element where it is positive, else 0.

    >>> F.relu(mg.tensor([-1.0, 2.0]))
    tensor([0., 2.])
    """
    require_tensor("relu", input)
    return update(input, piecewise.relu) if inplace else piecewise.relu(input)


@composite
def leaky_relu(input: Tensor, negative_slope: float = 0.01, inplace: bool = False) -> Tensor:
    """A ReLU with a small slope below zero, so that some gradient always comes through.

    >>> F.leaky_relu(mg.tensor([-1.0, 2.0]))
    tensor([-0.0100,  2.0000])
    """
    require_floats("leaky_relu", input)
    if inplace:
        return update(input, leaky_relu, negative_slope)
    return where(input > 0, input, negative_slope * input)


@composite
def elu(input: Tensor, alpha: float = 1.0, inplace: bool = False) -> Tensor:
    """Each element where it is positive, else `alpha * (exp(x) - 1)`.

    >>> F.elu(mg.tensor([-800.0, 2.0]))
    tensor([-1.,  2.])
    """
    require_floats("elu", input)
    if inplace:
        return update(input, elu, alpha)
    positive = input > 0
    negative_part = where(positive, 0, input)  # exp must not overflow, even where it is not chosen
    return where(positive, input, alpha * negative_part.expm1())


@composite
def gelu(input: Tensor, approximate: str = "none") -> Tensor:
    """`x` times the standard normal distribution's CDF at `x`: the transformer's smooth ReLU.

    >>> F.gelu(mg.tensor([-1.0, 0.0, 1.0]))
    tensor([-0.1587,  0.0000,  0.8413])
    """
    require_floats("gelu", input)
    return _gelu(input, checks.one_of("approximate", approximate, ("none", "tanh")))


@fused(input=["input"])
def _gelu(input: Tensor, approximate: str) -> Tensor:
    if approximate == "none":
        return 0.5 * input * (1 + (input / math.sqrt(2)).erf())
    step = (math.sqrt(2 / math.pi) * (input + 0.044715 * input * input * input)).tanh()
    return 0.5 * input * (1 + step)


@composite
def silu(input: Tensor, inplace: bool = False) -> Tensor:
    """`x * sigmoid(x)`, also called swish.

    >>> F.silu(mg.tensor([0.0, 1.0]))
    tensor([0.0000, 0.7311])
    """
    require_floats("silu", input)
    return update(input, silu) if inplace else input * input.sigmoid()


def _log_one_plus_exp(x: Tensor) -> Tensor:
    """`log(1 + exp(x))` is also `x + log(1 + exp(-x))`. Each side takes the one that is safe."""
    return x.relu() + where(x > 0, -x, x).exp().log1p()


@composite
def softplus(input: Tensor, beta: float = 1.0, threshold: float = 20.0) -> Tensor:
    """`log(1 + exp(beta * x)) / beta`: a smooth ReLU. It is `x` once `beta * x > threshold`.

    >>> F.softplus(mg.tensor([-800.0, 0.0, 20.0]))
    tensor([ 0.0000,  0.6931, 20.0000])
    """
    require_floats("softplus", input)
    scaled = beta * input
    return where(scaled > threshold, input, _log_one_plus_exp(scaled) / beta)


@composite
def logsigmoid(input: Tensor) -> Tensor:
    """The logarithm of `sigmoid`, finite even where the sigmoid rounds to zero.

    >>> F.logsigmoid(mg.tensor([-200.0, 0.0]))
    tensor([-200.0000,   -0.6931])
    """
    require_floats("logsigmoid", input)
    return -_log_one_plus_exp(-input)


def _dim_or_guess(name: str, input: Tensor, dim: int | None) -> int:
    require_tensor(name, input)
    if dim is None:
        dim = 0 if input.ndim in (0, 1, 3) else 1  # PyTorch's guess, which old code relies on
        message = f"{name} was given no dim, and guesses dim={dim}. You usually want dim=-1."
        checks.warn(message)
    return dim


def softmax(input: Tensor, dim: int | None = None, *, dtype: Any = None) -> Tensor:
    """Turn scores into probabilities that add up to 1 along an axis.

    >>> F.softmax(mg.tensor([[1.0, 1.0]]), dim=1)
    tensor([[0.5000, 0.5000]])
    """
    return probabilities.softmax(input, _dim_or_guess("softmax", input, dim), dtype)


def log_softmax(input: Tensor, dim: int | None = None, *, dtype: Any = None) -> Tensor:
    """The logarithm of `softmax`: what `nll_loss` takes.

    >>> F.log_softmax(mg.tensor([[1.0, 1.0]]), dim=1)
    tensor([[-0.6931, -0.6931]])
    """
    return probabilities.log_softmax(input, _dim_or_guess("log_softmax", input, dim), dtype)


class _WithInplace(Module):
    def __init__(self, inplace: bool = False) -> None:
        super().__init__()
        self.inplace = inplace

    def extra_repr(self) -> str:
        return "inplace=True" if self.inplace else ""


class ReLU(_WithInplace):
    """`F.relu` as a layer: each element where it is positive, else 0.

    >>> nn.ReLU()(mg.tensor([-1.0, 2.0]))
    tensor([0., 2.])
    """

    def forward(self, input: Tensor) -> Tensor:
        return relu(input, self.inplace)


class LeakyReLU(_WithInplace):
    """`F.leaky_relu` as a layer: a ReLU with a small slope below zero.

    >>> nn.LeakyReLU(0.5)(mg.tensor([-2.0, 2.0]))
    tensor([-1.,  2.])
    """

    def __init__(self, negative_slope: float = 0.01, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.negative_slope = negative_slope

    def forward(self, input: Tensor) -> Tensor:
        return leaky_relu(input, self.negative_slope, self.inplace)

    def extra_repr(self) -> str:
        return f"negative_slope={self.negative_slope}" + (", inplace=True" if self.inplace else "")


class ELU(_WithInplace):
    """`F.elu` as a layer: below zero, it levels off at `-alpha`.

    >>> nn.ELU()(mg.tensor([-800.0, 2.0]))
    tensor([-1.,  2.])
    """

    def __init__(self, alpha: float = 1.0, inplace: bool = False) -> None:
        super().__init__(inplace)
        self.alpha = alpha

    def forward(self, input: Tensor) -> Tensor:
        return elu(input, self.alpha, self.inplace)

    def extra_repr(self) -> str:
        return f"alpha={self.alpha}" + (", inplace=True" if self.inplace else "")


class GELU(Module):
    """`F.gelu` as a layer: the transformer's smooth ReLU.

    >>> nn.GELU()(mg.tensor([0.0, 1.0]))
    tensor([0.0000, 0.8413])
    """

    def __init__(self, approximate: str = "none") -> None:
        super().__init__()
        self.approximate = checks.one_of("approximate", approximate, ("none", "tanh"))

    def forward(self, input: Tensor) -> Tensor:
        return gelu(input, self.approximate)

    def extra_repr(self) -> str:
        return f"approximate={self.approximate!r}"


class SiLU(_WithInplace):
    """`F.silu` as a layer: `x * sigmoid(x)`.

    >>> nn.SiLU()(mg.tensor([0.0, 1.0]))
    tensor([0.0000, 0.7311])
    """

    def forward(self, input: Tensor) -> Tensor:
        return silu(input, self.inplace)


class Softplus(Module):
    """`F.softplus` as a layer: a smooth ReLU that is always positive.

    >>> nn.Softplus()(mg.tensor([0.0]))
    tensor([0.6931])
    """

    def __init__(self, beta: float = 1.0, threshold: float = 20.0) -> None:
        super().__init__()
        self.beta, self.threshold = beta, threshold

    def forward(self, input: Tensor) -> Tensor:
        return softplus(input, self.beta, self.threshold)

    def extra_repr(self) -> str:
        return f"beta={self.beta}, threshold={self.threshold}"


class Sigmoid(Module):
    """Squash each element to between 0 and 1.

    >>> nn.Sigmoid()(mg.tensor([0.0]))
    tensor([0.5000])
    """

    def forward(self, input: Tensor) -> Tensor:
        require_tensor("sigmoid", input)
        return elementary.sigmoid(input)


class LogSigmoid(Module):
    """`F.logsigmoid` as a layer.

    >>> nn.LogSigmoid()(mg.tensor([0.0]))
    tensor([-0.6931])
    """

    def forward(self, input: Tensor) -> Tensor:
        return logsigmoid(input)


class Tanh(Module):
    """Squash each element to between -1 and 1.

    >>> nn.Tanh()(mg.tensor([-800.0, 0.0]))
    tensor([-1.,  0.])
    """

    def forward(self, input: Tensor) -> Tensor:
        require_tensor("tanh", input)
        return elementary.tanh(input)


class _AlongDim(Module):
    def __init__(self, dim: int | None = None) -> None:
        super().__init__()
        self.dim = dim

    def extra_repr(self) -> str:
        return f"dim={self.dim}"


class Softmax(_AlongDim):
    """`F.softmax` as a layer. Leave it out before `CrossEntropyLoss`, which applies its own.

    >>> nn.Softmax(dim=1)(mg.zeros(1, 2))
    tensor([[0.5000, 0.5000]])
    """

    def forward(self, input: Tensor) -> Tensor:
        return softmax(input, self.dim)


class LogSoftmax(_AlongDim):
    """`F.log_softmax` as a layer, to go before `NLLLoss`.

    >>> nn.LogSoftmax(dim=1)(mg.zeros(1, 2))
    tensor([[-0.6931, -0.6931]])
    """

    def forward(self, input: Tensor) -> Tensor:
        return log_softmax(input, self.dim)
