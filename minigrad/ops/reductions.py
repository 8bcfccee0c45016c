"""Ops that combine many elements into one. The gradient spreads back over all that were combined.

Each takes `dim`, one axis or several (all by default), and `keepdim`, which leaves those axes in
place with size 1, so that the result broadcasts against the input.
"""

import builtins
import math
from typing import Any

from minigrad.engine.apply import composite, op
from minigrad.engine.gradients import expand
from minigrad.engine.op import Rule
from minigrad.engine.samples import Sample
from minigrad.engine.tensor import Tensor
from minigrad.ops import axes, joining
from minigrad.ops.axes import Dims
from minigrad.ops.conversion import cast
from minigrad.runtime import backend, dtypes
from minigrad.runtime.backend import Array, Shape
from minigrad.runtime.errors import ShapeError
from minigrad.runtime.provenance import describe

REDUCING = [
    Sample((2, 3, 4), dim=(0, 2), keepdim=False),
    Sample((2, 3), dim=(1,), keepdim=True),
    Sample((), dim=(), keepdim=False),
]


def spread(reduced: Any, dim: Shape, shape: Shape) -> Any:
    """Copy a reduction's result, or its gradient, back along the axes that were reduced."""
    return expand(reduced.reshape(axes.with_ones(shape, dim)), shape)


def _result_type(a: Array) -> dtypes.DType:
    return a.dtype if a.dtype.kind == "f" else dtypes.int64


@op(
    a=Rule(lambda g, dim, a_shape: spread(g, dim, a_shape), "spread({g}, {dim}, {a_shape})"),
    samples=REDUCING,
)
def _sum(a: Array, dim: Shape, keepdim: bool) -> Array:
    return backend.sum(a, dim, keepdim)


def to_winners(g: Any, a: Any, out: Any, dim: Shape) -> Any:
    """The gradient of a maximum or minimum goes to the elements that reach it, in equal shares."""
    winners = cast((a == spread(out, dim, a.shape)) | (a != a), g.dtype)
    return spread(g, dim, a.shape) * winners / _sum(winners, dim, True)


@op(a=Rule(to_winners, "to_winners({g}, {a}, {out}, {dim})"), samples=REDUCING)
def _amax(a: Array, dim: Shape, keepdim: bool) -> Array:
    return a.max(axis=dim, keepdims=keepdim)


@op(a=Rule(to_winners, "to_winners({g}, {a}, {out}, {dim})"), samples=REDUCING)
def _amin(a: Array, dim: Shape, keepdim: bool) -> Array:
    return a.min(axis=dim, keepdims=keepdim)


@op(
    # Each element counts in its own sum and in all later ones.
    a=Rule(
        lambda g, dim: joining.flip(_cumsum(joining.flip(g, dim), dim), dim),
        "flip(cumsum(flip({g}, {dim}), {dim}), {dim})",
    ),
    samples=[Sample((2, 3), dim=1), Sample((4,), dim=0)],
    is_contiguous=True,
)
def _cumsum(a: Array, dim: int) -> Array:
    totals = a.cumsum(axis=dim, dtype=backend.accumulator(a, a.shape[dim]))
    return totals.astype(_result_type(a), copy=False)


@composite
def sum(a: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """Add up the elements.

    >>> mg.sum(mg.tensor([[1, 2], [3, 4]]), dim=0)
    tensor([4, 6])
    """
    if dtype is not None:
        return sum(a.to(dtype), dim, keepdim).to(dtype)
    return _sum(a, axes.several(a, dim), keepdim)


@composite
def cumsum(a: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    """The running total along an axis.

    >>> mg.cumsum(mg.tensor([1, 2, 3]), 0)
    tensor([1, 3, 6])
    """
    if dtype is not None:
        return cumsum(a.to(dtype), dim).to(dtype)
    dim = axes.axis(a, dim)
    return _cumsum(a, dim) if a.ndim else sum(a)


@composite
def prod(a: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """Multiply the elements.

    >>> mg.prod(mg.tensor([2, 3, 4]))
    tensor(24)
    """
    # Pair by pair, so that `mul` gives the gradient: dividing the product would fail at a zero.
    dims = axes.several(a, dim)
    kept = [axis for axis in range(a.ndim) if axis not in dims]
    shape = [a.shape[axis] for axis in kept]
    factors = a.to(dtype or _result_type(a)).permute(*dims, *kept)
    factors = factors.reshape(math.prod(a.shape[axis] for axis in dims), *shape)
    while len(factors) != 1:
        if len(factors) % 2 or len(factors) == 0:
            factors = joining.cat([factors, factors.new_ones(1, *shape)])
        else:
            factors = factors[0::2] * factors[1::2]
    return factors.reshape(axes.with_ones(a.shape, dims) if keepdim else shape).clone()


def nonempty_axes(name: str, a: Tensor, dim: Dims) -> Shape:
    dims = axes.several(a, dim)
    if builtins.any(a.shape[axis] == 0 for axis in dims):
        raise ShapeError(f"{name} needs at least one element, and {describe(a)} is empty.")
    return dims


@composite
def amax(a: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The largest element. Elements that tie share the gradient.

    >>> mg.amax(mg.tensor([[1, 4], [3, 2]]), dim=1)
    tensor([4, 3])
    """
    return _amax(a, nonempty_axes("max", a, dim), keepdim)


@composite
def amin(a: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """The smallest element. Elements that tie share the gradient.

    >>> mg.amin(mg.tensor([[1, 4], [3, 2]]), dim=1)
    tensor([1, 2])
    """
    return _amin(a, nonempty_axes("min", a, dim), keepdim)


@composite
def any(a: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether at least one element is true, or not zero.

    >>> mg.any(mg.tensor([False, True]))
    tensor(True)
    """
    return _sum(a != 0, axes.listed(a, dim), keepdim) > 0


@composite
def all(a: Tensor, dim: Dims = None, keepdim: bool = False) -> Tensor:
    """Whether every element is true, or not zero.

    >>> mg.all(mg.tensor([False, True]))
    tensor(False)
    """
    return _sum(a == 0, axes.listed(a, dim), keepdim) == 0


@composite
def count_nonzero(a: Tensor, dim: Dims = None) -> Tensor:
    """How many elements are true, or not zero.

    >>> mg.count_nonzero(mg.tensor([0, 4, 5]))
    tensor(2)
    """
    return sum(a != 0, dim)
