"""Small formulas on elements that PyTorch has a name for. Each is a line or two of other ops."""

import numpy as np

from minigrad.engine.apply import composite
from minigrad.engine.tensor import Tensor
from minigrad.ops.elementary import log
from minigrad.ops.joining import stack
from minigrad.ops.piecewise import where


@composite
def exp2(a: Tensor) -> Tensor:
    """2 to the power of each element.

    >>> mg.exp2(mg.tensor(3))
    tensor(8.)
    """
    return 2.0**a


@composite
def logit(a: Tensor, eps: float | None = None) -> Tensor:
    """The inverse of `sigmoid`. With `eps`, the input is first kept that far from 0 and 1.

    >>> mg.logit(mg.tensor(0.5))
    tensor(0.)
    """
    a = a if eps is None else a.clamp(eps, 1 - eps)
    return log(a / (1 - a))


@composite
def logaddexp(a: Tensor, b: Tensor) -> Tensor:
    """`log(exp(a) + exp(b))` without overflow.

    >>> mg.logaddexp(mg.tensor(800.0), mg.tensor(0.0))
    tensor(800.)
    """
    shape = np.broadcast_shapes(a.shape, b.shape)
    return stack([a.expand(shape), b.expand(shape)]).logsumexp(0)


@composite
def trunc(a: Tensor) -> Tensor:
    """Round toward zero. Its gradient is zero.

    >>> mg.trunc(mg.tensor([-1.7, 1.7]))
    tensor([-1.,  1.])
    """
    return where(a < 0, a.ceil(), a.floor())


@composite
def frac(a: Tensor) -> Tensor:
    """What `trunc` cuts off.

    >>> mg.frac(mg.tensor(-1.25))
    tensor(-0.2500)
    """
    return a - trunc(a)


@composite
def fmod(a: Tensor, b: Tensor | float) -> Tensor:
    """The remainder with the sign of `a`, as in C. `a % b` has the sign of `b`.

    >>> mg.fmod(mg.tensor([7, -7]), 3)
    tensor([ 1, -1])
    """
    return where(a < 0, -(-a % abs(b)), a % abs(b))


@composite
def lerp(a: Tensor, end: Tensor, weight: Tensor | float) -> Tensor:
    """The point that lies the share `weight` of the way from `a` to `end`.

    >>> mg.lerp(mg.zeros(1), mg.tensor([8.0]), 0.25)
    tensor([2.])
    """
    return a + weight * (end - a)


@composite
def addcmul(a: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: float = 1) -> Tensor:
    """`a + value * tensor1 * tensor2`.

    >>> mg.addcmul(mg.ones(1), mg.tensor([2.0]), mg.tensor([3.0]))
    tensor([7.])
    """
    return a + value * tensor1 * tensor2


@composite
def addcdiv(a: Tensor, tensor1: Tensor, tensor2: Tensor, *, value: float = 1) -> Tensor:
    """`a + value * tensor1 / tensor2`.

    >>> mg.addcdiv(mg.ones(1), mg.tensor([6.0]), mg.tensor([3.0]))
    tensor([3.])
    """
    return a + value * tensor1 / tensor2


@composite
def nan_to_num(
    a: Tensor, nan: float | None = 0.0, posinf: float | None = None, neginf: float | None = None
) -> Tensor:
    """Replace NaN, and each infinity: by default with the last finite number of the dtype.

    >>> mg.nan_to_num(mg.tensor([mg.nan, mg.inf]), posinf=9)
    tensor([0., 9.])
    """
    if not a.is_floating_point():
        return a.clone()
    largest = float(np.finfo(a.dtype).max)
    result = where(a == np.inf, largest if posinf is None else posinf, a)
    result = where(a == -np.inf, -largest if neginf is None else neginf, result)
    return where(a.isnan(), nan or 0, result)
