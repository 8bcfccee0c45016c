"""Join tensors, cut them apart, and build larger ones out of copies."""

import itertools
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad.engine.apply import composite, op
from minigrad.engine.op import Rule
from minigrad.engine.operands import on_one_device
from minigrad.engine.samples import Sample
from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.ops import axes, selection, shapes
from minigrad.ops.piecewise import where
from minigrad.runtime import backend
from minigrad.runtime.backend import Array, Shape, xp
from minigrad.runtime.errors import DTypeError, ShapeError
from minigrad.runtime.provenance import describe


def part(g: Any, dim: int, ends: Shape, position: int) -> Any:
    """The stretch of a concatenation that came from the argument at `position`."""
    number = position - 2  # the tensors come after `dim` and `ends`
    return selection.index(g, axes.along(dim, slice(ends[number], ends[number + 1])))


@op(
    tensors=Rule(part, "part({g}, {dim}, {ends}, {position})"),
    samples=[Sample(1, [0, 2, 2, 5], (2, 2), (2, 0), (2, 3))],
    is_contiguous=True,
)
def _cat(dim: int, ends: Sequence[int], *tensors: Array) -> Array:
    return xp(*tensors).concatenate(tensors, axis=dim)


def _tensor_list(name: str, tensors: Sequence[Tensor]) -> list[Tensor]:
    if not isinstance(tensors, Sequence):
        raise DTypeError(f"{name} takes its tensors in one list, as in {name}([a, b], dim=0).")
    if not tensors:
        raise ShapeError(f"{name} needs at least one tensor, and the list is empty.")
    for tensor in tensors:
        require_tensor(name, tensor)
    return list(tensors)


@composite
def cat(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors end to end along an axis that they have.

    >>> mg.cat([mg.zeros(2), mg.ones(1)])
    tensor([0., 0., 1.])
    """
    tensors = _tensor_list("cat", tensors)
    # tensor([]) fits with anything, so that a loop can start from it.
    first = next((tensor for tensor in tensors if tensor.shape != (0,)), tensors[0])
    if first.ndim == 0:
        raise ShapeError("cat joins along an axis, and 0-d tensors have none. Use stack.")
    dim = axes.axis(first, dim)
    empty = (*first.shape[:dim], 0, *first.shape[dim + 1 :])
    tensors = [x.reshape(empty) if x.shape == (0,) else x for x in tensors]
    for tensor in tensors:
        if axes.with_ones(tensor.shape, (dim,)) != axes.with_ones(first.shape, (dim,)):
            raise ShapeError(
                f"cat cannot join {describe(first)} and {describe(tensor)} along dim {dim}: "
                "all their other sizes must match. Is it the right dim?"
            )
    ends = tuple(itertools.accumulate((tensor.shape[dim] for tensor in tensors), initial=0))
    return _cat(dim, ends, *tensors)


@composite
def stack(tensors: Sequence[Tensor], dim: int = 0) -> Tensor:
    """Join tensors of one shape along a new axis.

    >>> mg.stack([mg.zeros(3), mg.ones(3)]).shape
    (2, 3)
    """
    first, *others = tensors = _tensor_list("stack", tensors)
    on_one_device("stack", tensors)
    for tensor in others:
        if tensor.shape != first.shape:
            raise ShapeError(
                f"stack needs one shape, but got {describe(first)} and {describe(tensor)}. "
                "Pad them to the same size, or use cat."
            )
    return cat([shapes.unsqueeze(tensor, dim) for tensor in tensors], dim)


@composite
def vstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors one below the other. A vector counts as a row.

    >>> mg.vstack([mg.zeros(3), mg.ones(2, 3)]).shape
    (3, 3)
    """
    tensors = _tensor_list("vstack", tensors)
    return cat([x if x.ndim > 1 else x.reshape(1, x.numel()) for x in tensors])


@composite
def hstack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors side by side.

    >>> mg.hstack([mg.zeros(2, 1), mg.ones(2, 3)]).shape
    (2, 4)
    """
    tensors = [x if x.ndim else x.reshape(1) for x in _tensor_list("hstack", tensors)]
    return cat(tensors, dim=min(tensors[0].ndim - 1, 1))


def _axis_to_cut(name: str, a: Tensor, dim: int) -> int:
    if a.ndim == 0:
        raise ShapeError(f"{name} cuts along an axis, and a 0-d tensor has none.")
    return axes.axis(a, dim)


@composite
def narrow(a: Tensor, dim: int, start: int, length: int) -> Tensor:
    """A view of `length` slices along an axis, from `start` on.

    >>> mg.narrow(mg.arange(5), 0, 1, 2)
    tensor([1, 2])
    """
    dim = _axis_to_cut("narrow", a, dim)
    first = start + a.shape[dim] if start < 0 else start
    if not 0 <= first <= first + length <= a.shape[dim]:
        raise IndexError(f"dim {dim} of {describe(a)} has no {length} slices from {start} on.")
    return a[axes.along(dim, slice(first, first + length))]


@composite
def split(
    a: Tensor, split_size_or_sections: int | Sequence[int], dim: int = 0
) -> tuple[Tensor, ...]:
    """Cut into views of one size (the last may be smaller), or of the listed sizes.

    >>> mg.split(mg.arange(5), 2)
    (tensor([0, 1]), tensor([2, 3]), tensor([4]))
    """
    dim, sizes = _axis_to_cut("split", a, dim), split_size_or_sections
    length = a.shape[dim]
    if not isinstance(sizes, Sequence):
        size = axes.whole_number(sizes, "the size of a split")
        starts = range(0, length, size) if size > 0 else ()
        sizes = [min(size, length - start) for start in starts] or [min(size, 0)]
    if sum(sizes) != length or min(sizes, default=0) < 0:
        raise ShapeError(
            f"cannot split dim {dim} of {describe(a)} into {split_size_or_sections}: "
            f"the sizes must add up to {length}."
        )
    bounds = itertools.pairwise(itertools.accumulate(axes.sizes(sizes), initial=0))
    return tuple([selection.index(a, axes.along(dim, slice(*pair))) for pair in bounds])


@composite
def chunk(a: Tensor, chunks: int, dim: int = 0) -> tuple[Tensor, ...]:
    """Cut into at most `chunks` views of equal size; the last may be smaller.

    >>> mg.chunk(mg.arange(4), 2)
    (tensor([0, 1]), tensor([2, 3]))
    """
    if chunks < 1:
        raise ShapeError(f"chunk needs at least one chunk, and got {chunks}.")
    length = a.shape[_axis_to_cut("chunk", a, dim)]
    return split(a, -(-length // chunks) or [0] * chunks, dim)


@composite
def unbind(a: Tensor, dim: int = 0) -> tuple[Tensor, ...]:
    """The slices along an axis, as views without that axis. It undoes `stack`.

    >>> mg.unbind(mg.tensor([[1, 2], [3, 4]]), 1)
    (tensor([1, 3]), tensor([2, 4]))
    """
    dim = _axis_to_cut("unbind", a, dim)
    return tuple([selection.index(a, axes.along(dim, i)) for i in range(a.shape[dim])])


@composite
def repeat(a: Tensor, *each: int | Sequence[int], repeats: Sequence[int] | None = None) -> Tensor:
    """Tile copies of the whole tensor, so many times along each axis.

    >>> mg.tensor([1, 2]).repeat(2)
    tensor([1, 2, 1, 2])
    """
    counts = axes.sizes(each, repeats)
    if len(counts) < a.ndim or min(counts, default=0) < 0:
        raise ShapeError(f"repeat needs a count for each axis of {describe(a)}, and got {counts}.")
    pairs = list(zip(counts, (1,) * (len(counts) - a.ndim) + a.shape, strict=True))
    spaced = a.reshape([n for _, size in pairs for n in (1, size)])
    tiled = shapes._contiguous(spaced.expand([n for pair in pairs for n in pair]))
    return tiled.reshape([count * size for count, size in pairs])


@composite
def repeat_interleave(
    a: Tensor, repeats: int | Tensor, dim: int | None = None, *, output_size: int | None = None
) -> Tensor:
    """Repeat each element, or each slice along an axis, in its own place.

    `output_size` is a speed hint of PyTorch's, and changes nothing.

    >>> mg.repeat_interleave(mg.tensor([1, 2]), 2)
    tensor([1, 1, 2, 2])
    """
    a, dim = (a.flatten(), 0) if dim is None else (a, _axis_to_cut("repeat_interleave", a, dim))
    counts = repeats.tolist() if isinstance(repeats, Tensor) else repeats
    return a[axes.along(dim, np.arange(a.shape[dim]).repeat(counts))]


@composite
def flip(a: Tensor, *along: int | Sequence[int], dims: Sequence[int] | None = None) -> Tensor:
    """A copy in reverse order along some axes.

    >>> mg.flip(mg.arange(3), [0])
    tensor([2, 1, 0])
    """
    dims = axes.listed(a, axes.sizes(along, dims))
    key = [slice(None, None, -1 if dim in dims else 1) for dim in range(a.ndim)]
    return shapes._clone(selection.index(a, (*key, ...)))


@composite
def roll(a: Tensor, shifts: int | Sequence[int], dims: axes.Dims = None) -> Tensor:
    """Shift along some axes; what falls off one end comes back at the other.

    >>> mg.roll(mg.arange(4), 1)
    tensor([3, 0, 1, 2])
    """
    if dims is None:
        return roll(a.flatten(), shifts, 0).reshape(a.shape)
    shifts, dims = axes.sizes([shifts]), axes.sizes([dims])
    if len(shifts) != len(dims):
        raise ShapeError(f"roll needs one shift for each dim, and got {shifts} for {dims}.")
    for shift, dim in zip(shifts, dims, strict=True):
        length = a.shape[_axis_to_cut("roll", a, dim)]
        shift = shift % length if length else 0
        front, back = split(a, [length - shift, shift], dim)
        a = cat([back, front], dim)
    return a


def _on_or_below(name: str, a: Tensor, diagonal: int) -> Tensor:
    if a.ndim < 2:
        raise ShapeError(f"{name} needs a matrix or a batch of them, and got {describe(a)}.")
    with backend.using(a.device) as module:
        return Tensor._wrap(module.tri(*a.shape[-2:], diagonal, dtype=bool))


@composite
def tril(a: Tensor, diagonal: int = 0) -> Tensor:
    """Keep the lower triangle of each matrix, and zero the rest.

    >>> mg.tril(mg.ones(2, 2))
    tensor([[1., 0.],
            [1., 1.]])
    """
    return where(_on_or_below("tril", a, diagonal), a, False).contiguous()


@composite
def triu(a: Tensor, diagonal: int = 0) -> Tensor:
    """Keep the upper triangle of each matrix, and zero the rest.

    >>> mg.triu(mg.ones(2, 2), diagonal=1)
    tensor([[0., 1.],
            [0., 0.]])
    """
    return where(_on_or_below("triu", a, diagonal - 1), False, a).contiguous()


@composite
def diag(a: Tensor, diagonal: int = 0) -> Tensor:
    """A matrix's diagonal, or the matrix that has a vector as its diagonal.

    >>> mg.diag(mg.tensor([1, 2]))
    tensor([[1, 0],
            [0, 2]])
    """
    if a.ndim not in (1, 2):
        raise ShapeError(f"diag takes a vector or a matrix, and got {describe(a)}.")
    row, column = max(-diagonal, 0), max(diagonal, 0)
    rows, columns = a.shape if a.ndim == 2 else (len(a) + abs(diagonal),) * 2
    count = max(min(rows - row, columns - column), 0)
    key = (range(row, row + count), range(column, column + count))
    if a.ndim == 2:
        return a[key]
    matrix = a.new_zeros(rows, columns)
    matrix[key] = a
    return matrix


@composite
def meshgrid(*vectors: Any, indexing: str = "ij") -> tuple[Tensor, ...]:
    """The coordinates of every point of a grid. With `indexing="xy"`, x runs along the columns.

    >>> [grid.shape for grid in mg.meshgrid(mg.arange(2), mg.arange(3), indexing="ij")]
    [(2, 3), (2, 3)]
    """
    if indexing not in ("ij", "xy"):
        raise ValueError(f"indexing must be 'ij' or 'xy', not {indexing!r}.")
    lines = _tensor_list("meshgrid", vectors[0] if isinstance(vectors[0], Sequence) else vectors)
    shape = [line.numel() for line in lines]
    trailing_ones = [[1] * (len(shape) - 1 - dim) for dim in range(len(shape))]
    grids = [
        line.reshape(line.numel(), *ones).expand(shape)
        for line, ones in zip(lines, trailing_ones, strict=True)
    ]
    swap = indexing == "xy" and len(lines) > 1
    return tuple([grid.transpose(0, 1) if swap else grid for grid in grids])
