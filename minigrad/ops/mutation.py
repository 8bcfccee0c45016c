"""The methods that end in an underscore: each changes its tensor in place, and returns it.

`engine/inplace.py` has the rules that keep the gradients right.
"""

from collections.abc import Callable
from typing import Any

from minigrad.engine.inplace import update, write
from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.ops import arithmetic, indexing, piecewise, random
from minigrad.runtime.errors import ShapeError
from minigrad.runtime.provenance import describe


def in_place(function: Callable[[Tensor], Tensor]) -> Callable[[Tensor], Tensor]:
    """The method `exp_` from the op `exp`, and so on."""

    def method(a: Tensor) -> Tensor:
        return update(a, function)

    method.__name__, method.__doc__ = f"{function.__name__}_", f"`{function.__name__}`, in place."
    return method


def zero_(a: Tensor) -> Tensor:
    """Set every element to zero.

    >>> mg.ones(2).zero_()
    tensor([0., 0.])
    """
    return write(a, 0)


def fill_(a: Tensor, value: Tensor | float) -> Tensor:
    """Set every element to one value.

    >>> mg.ones(2).fill_(7)
    tensor([7., 7.])
    """
    if getattr(value, "ndim", 0):
        raise ShapeError(f"fill_ takes one number. To fill {describe(a)} from a tensor, use copy_.")
    return write(a, value)


def copy_(a: Tensor, src: Tensor, non_blocking: bool = False) -> Tensor:
    """Take the values of another tensor, whatever its dtype and device.

    >>> mg.ones(2).copy_(mg.tensor([3, 4]))
    tensor([3., 4.])
    """
    return write(a, src)


def add_(a: Tensor, other: Tensor | float, *, alpha: float = 1) -> Tensor:
    """`a += alpha * other`.

    >>> mg.ones(2).add_(1, alpha=2)
    tensor([3., 3.])
    """
    return update(a, arithmetic._add, other if alpha == 1 else alpha * other)


def sub_(a: Tensor, other: Tensor | float, *, alpha: float = 1) -> Tensor:
    """`a -= alpha * other`.

    >>> mg.ones(2).sub_(3)
    tensor([-2., -2.])
    """
    return update(a, arithmetic._sub, other if alpha == 1 else alpha * other)


def mul_(a: Tensor, other: Tensor | float) -> Tensor:
    """`a *= other`.

    >>> mg.ones(2).mul_(3)
    tensor([3., 3.])
    """
    return update(a, arithmetic.mul, other)


def div_(a: Tensor, other: Tensor | float, *, rounding_mode: str | None = None) -> Tensor:
    """`a /= other`.

    >>> mg.ones(2).div_(4)
    tensor([0.2500, 0.2500])
    """
    return update(a, lambda x, y: arithmetic.div(x, y, rounding_mode=rounding_mode), other)


def pow_(a: Tensor, exponent: Tensor | float) -> Tensor:
    """`a **= exponent`.

    >>> mg.tensor([2.0, 3.0]).pow_(2)
    tensor([4., 9.])
    """
    return update(a, arithmetic._pow, exponent)


def clamp_(
    a: Tensor, min: Tensor | float | None = None, max: Tensor | float | None = None
) -> Tensor:
    """`clamp`, in place.

    >>> mg.tensor([-5.0, 5.0]).clamp_(-1, 1)
    tensor([-1.,  1.])
    """
    return update(a, piecewise.clamp, min, max)


def masked_fill_(a: Tensor, mask: Tensor, value: Tensor | float) -> Tensor:
    """`masked_fill`, in place.

    >>> mg.ones(2).masked_fill_(mg.tensor([True, False]), 0)
    tensor([0., 1.])
    """
    return update(a, piecewise.masked_fill, mask, value)


def scatter_(
    a: Tensor, dim: int, index: Tensor, src: Any = None, *, value: float | None = None
) -> Tensor:
    """`scatter`, in place.

    >>> mg.zeros(3).scatter_(0, mg.tensor([1]), value=1)
    tensor([0., 1., 0.])
    """
    require_tensor("scatter_", index)
    return update(a, indexing.scatter, dim, index, value if src is None else src)


def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, *, generator: random.Generator | None = None
) -> Tensor:
    """Fill with random numbers spread evenly from `a` up to `b`.

    >>> bool((mg.empty(9).uniform_(2, 3) >= 2).all())
    True
    """
    if a > b:
        raise ValueError(f"uniform_ needs its lower bound first, and got {a} and {b}.")
    return write(tensor, a + (b - a) * random.rand_like(tensor, generator=generator))


def normal_(
    a: Tensor, mean: float = 0.0, std: float = 1.0, *, generator: random.Generator | None = None
) -> Tensor:
    """Fill with random numbers from a normal distribution.

    >>> mg.empty(2).normal_(mean=5, std=0)
    tensor([5., 5.])
    """
    if std < 0:
        raise ValueError(f"normal_ needs a std of at least 0, and got {std}.")
    return write(a, mean + std * random.randn_like(a, generator=generator))
