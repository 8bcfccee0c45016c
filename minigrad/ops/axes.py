"""Read the many ways in which an axis or a shape can be written."""

import operator
from collections.abc import Sequence
from typing import Any, TypeAlias

from minigrad.runtime.backend import Shape
from minigrad.runtime.errors import DTypeError, ShapeError

Dims: TypeAlias = int | Sequence[int] | None


def axis(a: Any, dim: int, new: int = 0) -> int:
    """An axis of `a` counted from the front. `new` is 1 where an op adds an axis."""
    count = max(a.ndim + new, 1)  # a 0-d tensor answers to 0 and -1
    if isinstance(dim, bool):
        raise DTypeError(f"dim must be a number, not {dim}. Did you mean keepdim={dim}?")
    dim = whole_number(dim, "dim")
    if not -count <= dim < count:
        raise IndexError(
            f"dim {dim} is out of range for shape {tuple(a.shape)}: use {-count} to {count - 1}."
        )
    return dim % count


def several(a: Any, dims: Dims) -> Shape:
    """The axes to work along, in order. None stands for all of them."""
    if dims is None or (isinstance(dims, Sequence) and not dims):
        return tuple(range(a.ndim))
    chosen = sorted(axis(a, dim) for dim in (dims if isinstance(dims, Sequence) else [dims]))
    if len(set(chosen)) < len(chosen):
        raise ShapeError(f"dim={dims} names an axis twice.")
    return tuple(chosen) if a.ndim else ()


def listed(a: Any, dims: Dims) -> Shape:
    """`several`, for the ops in which an empty list of axes means none."""
    return () if isinstance(dims, Sequence) and not dims else several(a, dims)


def sizes(arguments: Sequence[Any], keyword: Sequence[int] | None = None) -> Shape:
    """The numbers of `f(2, 3)`, of `f((2, 3))`, or of a keyword such as `f(size=(2, 3))`."""
    if keyword is not None:
        arguments = [keyword]
    if len(arguments) == 1 and isinstance(arguments[0], Sequence):
        arguments = arguments[0]
    return tuple([whole_number(size, "a size") for size in arguments])


def whole_number(number: Any, what: str) -> int:
    try:
        return operator.index(number)
    except TypeError:
        raise DTypeError(
            f"{what} must be a whole number, not {number!r}. To divide, use // rather than /."
        ) from None


def with_ones(shape: Shape, dims: Shape) -> Shape:
    """The shape that a reduction along `dims` leaves with `keepdim=True`."""
    return tuple([1 if dim in dims else size for dim, size in enumerate(shape)])


def along(dim: int, key: Any) -> tuple[Any, ...]:
    """An index that applies `key` to one axis."""
    return (*[slice(None)] * dim, key, ...)
