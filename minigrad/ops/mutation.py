"""The methods that end in an underscore: each changes its tensor in place, and returns it.

`engine/inplace.py` has the rules that keep the gradients right.
"""

from collections.abc import Callable
from functools import wraps
from typing import Any

from minigrad.engine.inplace import update, write
from minigrad.engine.tensor import Tensor
from minigrad.ops import random
from minigrad.runtime.errors import ShapeError
from minigrad.runtime.provenance import describe


def in_place(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """The method `add_` from the op `add`, and so on."""

    @wraps(function, updated=())
    def method(a: Tensor, *operands: Any, **options: Any) -> Tensor:
        return update(a, function, *operands, **options)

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
