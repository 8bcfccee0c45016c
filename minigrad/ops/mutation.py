"""The methods that end in an underscore: each changes its tensor in place, and returns it.

`engine/inplace.py` has the rules that keep the gradients right.
"""

import weakref
from collections.abc import Callable
from functools import wraps
from typing import Any

from minigrad.engine.inplace import update, write
from minigrad.engine.tensor import Tensor
from minigrad.ops import random
from minigrad.runtime.errors import GraphError, ShapeError
from minigrad.runtime.observers import state
from minigrad.runtime.provenance import describe


def in_place(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """The method `add_` from the op `add`, and so on."""

    @wraps(function, updated=())
    def method(a: Tensor, *operands: Any, **options: Any) -> Tensor:
        return update(a, function, *operands, **options)

    method.__name__, method.__doc__ = f"{function.__name__}_", f"`{function.__name__}`, in place."
    return method


def scale_may_lead(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """Older PyTorch wrote `p.add_(-lr, grad)` for `p.add_(grad, alpha=-lr)`."""

    @wraps(function, updated=())
    def method(a: Tensor, *operands: Any, **options: Any) -> Tensor:
        if len(operands) == 2 and not isinstance(operands[0], Tensor):
            return function(a, operands[1], alpha=operands[0], **options)
        return function(a, *operands, **options)

    return method


def reshaping(function: Callable[..., Tensor]) -> Callable[..., Tensor]:
    """The method `unsqueeze_` from `unsqueeze`: the tensor becomes a view of what it was."""

    @wraps(function, updated=())
    def method(a: Tensor, *operands: Any, **options: Any) -> Tensor:
        if a.requires_grad and a.is_leaf:
            if state.grad_enabled:
                raise GraphError(
                    f"cannot reshape {describe(a)} in place: it is a leaf that requires grad. "
                    f"Use the result of {function.__name__}(), without the underscore."
                )
            a.data, a.grad = function(a.detach(), *operands, **options), None
            return a
        former = Tensor._at(a.node, a.array, a._version)
        former._view, former._untracked_base = a._view, a._untracked_base
        result = state.run({"grad_enabled": True}, function, former, *operands, **options)
        former.node.owner = weakref.ref(former)
        a.array, a._view, a._grad = result.array, result._view, None
        a._take_place_of(result)
        return a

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


def copy_(a: Tensor, other: Tensor, non_blocking: bool = False) -> Tensor:
    """Take the values of another tensor, whatever its dtype and device.

    >>> mg.ones(2).copy_(mg.tensor([3, 4]))
    tensor([3., 4.])
    """
    return write(a, other)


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


def bernoulli_(
    a: Tensor, p: Tensor | float = 0.5, *, generator: random.Generator | None = None
) -> Tensor:
    """Fill with ones, each with the probability `p`, and else zeros.

    >>> mg.empty(2).bernoulli_(1.0)
    tensor([1., 1.])
    """
    return write(a, random.bernoulli(a.new_zeros(a.shape, dtype="f8") + p, generator=generator))


def random_(
    a: Tensor, low: int, to: int | None = None, *, generator: random.Generator | None = None
) -> Tensor:
    """Fill with integers from `low` up to `to`, or with one bound from 0 up to that.

    >>> mg.empty(2).random_(3, 4)
    tensor([3., 3.])
    """
    bounds = (low,) if to is None else (low, to)
    return write(a, random.randint(*bounds, a.shape, generator=generator))


def fill_diagonal_(a: Tensor, fill_value: float) -> Tensor:
    """Set the diagonal of a matrix to one value.

    >>> mg.ones(1, 2).fill_diagonal_(0)
    tensor([[0., 1.]])
    """
    if a.ndim != 2:
        raise ShapeError(f"fill_diagonal_ takes a matrix, and got {describe(a)}.")
    a[range(min(a.shape)), range(min(a.shape))] = fill_value
    return a
