"""Ops that rearrange elements without computing. Most give views, which share their memory.

The gradient of a rearrangement is the same rearrangement, undone.
"""

import math
from collections.abc import Sequence

from minigrad.engine import gradients
from minigrad.engine.apply import composite, op
from minigrad.engine.op import Rule
from minigrad.engine.samples import Sample
from minigrad.engine.tensor import Tensor
from minigrad.ops import axes
from minigrad.ops.layouts import MemoryFormat, contiguous_format, preserve_format
from minigrad.runtime.backend import Array, Shape
from minigrad.runtime.errors import ShapeError
from minigrad.runtime.provenance import describe


@op(
    a=Rule(lambda g, a_shape: _reshape(g, a_shape), "reshape({g}, {a_shape})"),
    samples=[Sample((2, 3), shape=(3, 1, 2)), Sample((), shape=(1,))],
    promotion=None,
    is_view=True,
)
def _reshape(a: Array, shape: Shape) -> Array:
    return a.reshape(shape)


@op(
    a=Rule(lambda g, dim0, dim1: _transpose(g, dim0, dim1), "transpose({g}, {dim0}, {dim1})"),
    samples=[Sample((2, 3), dim0=0, dim1=1), Sample((2, 3, 4), dim0=2, dim1=0)],
    promotion=None,
    is_view=True,
)
def _transpose(a: Array, dim0: int, dim1: int) -> Array:
    return a.swapaxes(dim0, dim1)


def inverse(dims: Shape) -> Shape:
    """The permutation that undoes this one."""
    return tuple(dims.index(dim) for dim in range(len(dims)))


@op(
    a=Rule(lambda g, dims: _permute(g, inverse(dims)), "permute({g}, inverse({dims}))"),
    samples=[Sample((2, 3, 4), dims=(1, 2, 0))],
    promotion=None,
    is_view=True,
)
def _permute(a: Array, dims: Shape) -> Array:
    return a.transpose(dims)


@op(a=Rule(lambda g: g, "{g}"), samples=[Sample((2, 3))])
def _clone(a: Array) -> Array:
    return a.copy("K")


def clone(input: Tensor, *, memory_format: MemoryFormat | None = None) -> Tensor:
    """A copy with memory of its own. It stays in the graph.

    >>> x = mg.ones(2)
    >>> x.clone().zero_(), x
    (tensor([0., 0.]), tensor([1., 1.]))
    """
    return contiguous(_clone(input), memory_format or preserve_format)


@op(a=Rule(lambda g: g, "{g}"), samples=[Sample((2, 3))], is_contiguous=True)
def _contiguous(a: Array) -> Array:
    return a.copy()


def contiguous(a: Tensor, memory_format: MemoryFormat = contiguous_format) -> Tensor:
    """The tensor with its elements row by row in memory: itself, or else a copy.

    >>> mg.ones(2, 3).T.contiguous().is_contiguous()
    True
    """
    if memory_format is preserve_format or a.is_contiguous(memory_format):
        return a
    if memory_format is contiguous_format:
        return _contiguous(a)
    order = memory_format.order(a)
    return _permute(_contiguous(_permute(a, order)), inverse(order))


@composite
def reshape(a: Tensor, *sizes: int | Sequence[int], shape: Sequence[int] | None = None) -> Tensor:
    """The same elements in another shape, as a view where possible. One size may be -1.

    >>> mg.arange(6).reshape(2, -1)
    tensor([[0, 1, 2],
            [3, 4, 5]])
    """
    shape, count = axes.sizes(sizes, shape), math.prod(a.shape)
    known = math.prod(size for size in shape if size != -1)
    if shape.count(-1) > 1 or min(shape, default=0) < -1 or (-1 in shape and known == 0):
        raise ShapeError(
            f"cannot reshape {describe(a)} to {shape}: only one size can be left open."
        )
    if count % known if -1 in shape else count != known:
        relation = "a multiple of" if -1 in shape else "equal to"
        raise ShapeError(
            f"cannot reshape {describe(a)} to {shape}: its {count} elements must be {relation} "
            f"{known}. For a batch, take its size from the tensor: x.reshape(len(x), -1)."
        )
    return _reshape(a, tuple([count // known if size == -1 else size for size in shape]))


def view(a: Tensor, *sizes: int | Sequence[int], size: Sequence[int] | None = None) -> Tensor:
    """As `reshape`, and a write to the result is sure to reach `a`, or else is refused.

    >>> x = mg.zeros(2, 2)
    >>> x.view(-1)[3] = 7
    >>> x[1]
    tensor([0., 7.])
    """
    result = reshape(a, *sizes, shape=size)
    if result._version is not a._version and a.numel():
        result._version.read_only_reason = (
            "view() had to copy a tensor that is not contiguous, so the write would not reach it. "
            "Call .contiguous() first, or use .reshape() if a copy is what you want."
        )
    return result


def view_as(a: Tensor, other: Tensor) -> Tensor:
    """`a.view(other.shape)`.

    >>> mg.zeros(6).view_as(mg.ones(2, 3)).shape
    (2, 3)
    """
    return view(a, other.shape)


@composite
def flatten(a: Tensor, start_dim: int = 0, end_dim: int = -1) -> Tensor:
    """Merge the axes from `start_dim` to `end_dim` into one.

    >>> mg.flatten(mg.zeros(64, 1, 28, 28), 1).shape
    (64, 784)
    """
    start, stop = axes.axis(a, start_dim), axes.axis(a, end_dim) + 1
    if start >= stop:
        raise ShapeError(f"flatten's start_dim {start_dim} comes after its end_dim {end_dim}.")
    if a.ndim and stop == start + 1:
        return a
    shape = a.shape
    return _reshape(a, (*shape[:start], math.prod(shape[start:stop]), *shape[stop:]))


@composite
def squeeze(a: Tensor, dim: axes.Dims = None) -> Tensor:
    """Drop the axes of size 1: all of them, or those among `dim`.

    >>> mg.squeeze(mg.zeros(1, 3, 1), -1).shape
    (1, 3)
    """
    dims = axes.listed(a, dim)
    return _reshape(a, tuple([n for i, n in enumerate(a.shape) if n != 1 or i not in dims]))


@composite
def unsqueeze(a: Tensor, dim: int) -> Tensor:
    """Insert an axis of size 1.

    >>> mg.unsqueeze(mg.zeros(3), 1).shape
    (3, 1)
    """
    dim = axes.axis(a, dim, new=1)
    return _reshape(a, (*a.shape[:dim], 1, *a.shape[dim:]))


@composite
def transpose(a: Tensor, dim0: int, dim1: int) -> Tensor:
    """Swap two axes.

    >>> mg.transpose(mg.zeros(2, 3, 4), 0, -1).shape
    (4, 3, 2)
    """
    dim0, dim1 = axes.axis(a, dim0), axes.axis(a, dim1)
    return _transpose(a, dim0, dim1) if a.ndim else _reshape(a, ())


def t(input: Tensor) -> Tensor:
    """Swap a matrix's rows and columns.

    >>> mg.t(mg.zeros(2, 3)).shape
    (3, 2)
    """
    if input.ndim > 2:
        raise ShapeError(f"t() is for matrices. For {describe(input)}, use transpose(dim0, dim1).")
    return transpose(input, 0, -1)


@composite
def permute(a: Tensor, *order: int | Sequence[int], dims: Sequence[int] | None = None) -> Tensor:
    """Put the axes in another order.

    >>> mg.zeros(3, 28, 32).permute(1, 2, 0).shape
    (28, 32, 3)
    """
    given = axes.sizes(order, dims)
    dims = tuple([axes.axis(a, dim) for dim in given])
    if sorted(dims) != list(range(a.ndim)):
        raise ShapeError(f"permute must name each axis of {describe(a)} once, and got {given}.")
    return _permute(a, dims)


@composite
def expand(a: Tensor, *sizes: int | Sequence[int], size: Sequence[int] | None = None) -> Tensor:
    """Broadcast to a larger shape without copying. A size of -1 keeps that axis.

    >>> mg.tensor([1, 2]).expand(2, -1)
    tensor([[1, 2],
            [1, 2]])
    """
    given = axes.sizes(sizes, size)
    own = (-1,) * (len(given) - a.ndim) + a.shape
    shape = tuple([old if new == -1 else new for old, new in zip(own, given, strict=False)])
    if not gradients.broadcasts_to(a.shape, shape) or min(shape, default=0) < 0:
        raise ShapeError(
            f"cannot expand {describe(a)} to {given}: only an axis of size 1 can stretch, and new "
            "axes go in front. To tile it, use repeat()."
        )
    return gradients.expand(a, shape)


def expand_as(a: Tensor, other: Tensor) -> Tensor:
    """`a.expand(other.shape)`.

    >>> mg.zeros(3).expand_as(mg.ones(2, 3)).shape
    (2, 3)
    """
    return expand(a, other.shape)
