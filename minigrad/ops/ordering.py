"""The largest, the smallest, and sorting.

Finding the order has no gradient. The values are then read with `gather`, which sends each
gradient back to the element that it came from.
"""

from typing import Any, NamedTuple

from minigrad.engine.apply import composite, op
from minigrad.engine.samples import Sample
from minigrad.engine.tensor import Tensor
from minigrad.ops import axes, piecewise, reductions
from minigrad.ops.indexing import gather
from minigrad.runtime import dtypes
from minigrad.runtime.backend import Array, xp
from minigrad.runtime.errors import ShapeError
from minigrad.runtime.provenance import describe

FINDING = [Sample((2, 3), dim=1, keepdim=False), Sample([2, 1, 1, 2], dim=0, keepdim=True)]


class Ranked(NamedTuple):
    """Some elements, and where they were found."""

    values: Tensor
    indices: Tensor


@op(samples=FINDING, promotion=None)
def _argmax(a: Array, dim: int | None, keepdim: bool) -> Array:
    return a.argmax(axis=dim, keepdims=keepdim).astype(dtypes.int64)


@op(samples=FINDING, promotion=None)
def _argmin(a: Array, dim: int | None, keepdim: bool) -> Array:
    return a.argmin(axis=dim, keepdims=keepdim).astype(dtypes.int64)


@op(
    samples=[Sample((2, 5), dim=1, descending=False), Sample([2, 1, 2], dim=0, descending=True)],
    promotion=None,
)
def _argsort(a: Array, dim: int, descending: bool) -> Array:
    if a.ndim == 0:
        return xp(a).zeros((), dtype=dtypes.int64)
    if not descending:
        return xp(a).argsort(a, axis=dim, kind="stable").astype(dtypes.int64)
    # Reversed before and after, so that equal elements keep their order.
    order = xp(a).argsort(xp(a).flip(a, dim), axis=dim, kind="stable").astype(dtypes.int64)
    return a.shape[dim] - 1 - xp(a).flip(order, dim)


def _axis_to_search(name: str, a: Tensor, dim: int | None) -> int | None:
    dims = reductions.nonempty_axes(name, a, None if dim is None else axes.axis(a, dim))
    return dims[0] if dims and dim is not None else None


@composite
def argmax(a: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the largest element; of the first, if several tie.

    >>> mg.argmax(mg.tensor([[1, 9], [5, 2]]), dim=1)
    tensor([1, 0])
    """
    return _argmax(a, _axis_to_search("argmax", a, dim), keepdim)


@composite
def argmin(a: Tensor, dim: int | None = None, keepdim: bool = False) -> Tensor:
    """The index of the smallest element; of the first, if several tie.

    >>> mg.argmin(mg.tensor([4, 1, 1]))
    tensor(1)
    """
    return _argmin(a, _axis_to_search("argmin", a, dim), keepdim)


def _read_at(a: Tensor, dim: int, indices: Tensor, keepdim: bool) -> Ranked:
    values = gather(a, dim, indices)
    return Ranked(values, indices) if keepdim else Ranked(values.squeeze(dim), indices.squeeze(dim))


def _refuse_a_bound(name: str, dim: object) -> None:
    if isinstance(dim, float):
        raise TypeError(f"{name} takes a dim or a tensor, not {dim}. For a bound, use clamp.")


@composite
def max(
    a: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
) -> Any:
    """The largest element; along a `dim`, the values and their indices; of two tensors, `maximum`.

    >>> mg.max(mg.tensor([[1, 9], [5, 2]]), dim=1)
    Ranked(values=tensor([9, 5]), indices=tensor([1, 0]))
    """
    dim = dim if other is None else other
    if dim is None:
        return reductions.amax(a, keepdim=keepdim)
    _refuse_a_bound("max", dim)
    if isinstance(dim, Tensor):
        return piecewise.maximum(a, dim)
    return _read_at(a, dim, argmax(a, dim, keepdim=True), keepdim)


@composite
def min(
    a: Tensor,
    dim: int | Tensor | None = None,
    keepdim: bool = False,
    *,
    other: Tensor | None = None,
) -> Any:
    """The smallest element; along a `dim`, the values and their indices; of two tensors, `minimum`.

    >>> mg.min(mg.tensor([[1, 9], [5, 2]]))
    tensor(1)
    """
    dim = dim if other is None else other
    if dim is None:
        return reductions.amin(a, keepdim=keepdim)
    _refuse_a_bound("min", dim)
    if isinstance(dim, Tensor):
        return piecewise.minimum(a, dim)
    return _read_at(a, dim, argmin(a, dim, keepdim=True), keepdim)


@composite
def argsort(a: Tensor, dim: int = -1, descending: bool = False, stable: bool = False) -> Tensor:
    """The indices that sort along an axis. Equal elements always keep their order.

    >>> mg.argsort(mg.tensor([30, 10, 20]))
    tensor([1, 2, 0])
    """
    return _argsort(a, axes.axis(a, dim), descending)


@composite
def sort(a: Tensor, dim: int = -1, descending: bool = False, stable: bool = False) -> Ranked:
    """The elements in order along an axis, and their former indices.

    >>> mg.sort(mg.tensor([30, 10, 20]), descending=True)
    Ranked(values=tensor([30, 20, 10]), indices=tensor([0, 2, 1]))
    """
    return _read_at(a, dim, argsort(a, dim, descending), keepdim=True)


@composite
def topk(a: Tensor, k: int, dim: int = -1, largest: bool = True, sorted: bool = True) -> Ranked:
    """The `k` largest (or smallest) elements along an axis, in order, and their indices.

    >>> mg.topk(mg.tensor([30, 10, 20]), 2).values
    tensor([30, 20])
    """
    dim = axes.axis(a, dim)
    if not 0 <= k <= (a.shape[dim] if a.ndim else 1):
        raise ShapeError(f"topk cannot take {k} elements along dim {dim} of {describe(a)}.")
    order = argsort(a, dim, descending=largest)
    return _read_at(
        a, dim, order[axes.along(dim, slice(k))].contiguous() if a.ndim else order, keepdim=True
    )


@composite
def median(a: Tensor, dim: int | None = None, keepdim: bool = False) -> Any:
    """The middle element, or the lower of the middle two; along a `dim`, also its index.

    >>> mg.median(mg.tensor([9, 1, 4, 2]))
    tensor(2)
    """
    if dim is None:
        return median(a.flatten(), 0).values if a.numel() else a.sum() / 0
    reductions.nonempty_axes("median", a, dim)
    order, dim = argsort(a, dim), axes.axis(a, dim)
    if a.ndim:
        middle = (a.shape[dim] - 1) // 2
        order = order.narrow(dim, middle, 1)
    # A NaN, which sorts last, makes the median NaN.
    has_nan = a.isnan().any(dim, keepdim=True)
    return _read_at(a, dim, piecewise.where(has_nan, argmax(a, dim, True), order), keepdim)
