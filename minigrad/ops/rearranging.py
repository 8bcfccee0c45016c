"""More ways to rearrange elements, all built from `shapes.py`, `joining.py` and indexing."""

import math
from collections.abc import Sequence

import numpy as np

from minigrad.engine.apply import composite
from minigrad.engine.tensor import Tensor
from minigrad.ops import axes, joining, shapes
from minigrad.runtime.errors import ShapeError
from minigrad.runtime.provenance import describe


def swapaxes(input: Tensor, axis0: int, axis1: int) -> Tensor:
    """NumPy's name for `transpose`.

    >>> mg.swapaxes(mg.zeros(2, 3), 0, 1).shape
    (3, 2)
    """
    return shapes.transpose(input, axis0, axis1)


@composite
def movedim(a: Tensor, source: int | Sequence[int], destination: int | Sequence[int]) -> Tensor:
    """Move some axes to other places. The rest keep their order.

    >>> mg.movedim(mg.zeros(3, 28, 32), 0, -1).shape
    (28, 32, 3)
    """
    old, new = ([axes.axis(a, dim) for dim in axes.sizes([x])] for x in (source, destination))
    if not len(old) == len(new) == len(set(old)) == len(set(new)):
        raise ShapeError(f"movedim needs one place for each axis, not {destination} for {source}.")
    moved = dict(zip(new, old, strict=True))
    rest = iter([dim for dim in range(a.ndim) if dim not in old])
    return a.permute([moved[dim] if dim in moved else next(rest) for dim in range(a.ndim)])


def ravel(input: Tensor) -> Tensor:
    """All elements as one contiguous vector.

    >>> mg.ravel(mg.eye(2))
    tensor([1., 0., 0., 1.])
    """
    return shapes.flatten(input).contiguous()


@composite
def unflatten(a: Tensor, dim: int, sizes: Sequence[int]) -> Tensor:
    """Split one axis into several. One size may be -1.

    >>> mg.unflatten(mg.zeros(8, 6), 1, (2, -1)).shape
    (8, 2, 3)
    """
    dim = axes.axis(a, dim)
    rest = a.shape[dim] // (abs(math.prod(sizes)) or 1)  # reshape cannot tell it in an empty batch
    sizes = [rest if size == -1 and list(sizes).count(-1) == 1 else size for size in sizes]
    return a.reshape(*a.shape[:dim], *sizes, *a.shape[dim + 1 :])


def broadcast_to(input: Tensor, size: Sequence[int]) -> Tensor:
    """NumPy's name for `expand`.

    >>> mg.broadcast_to(mg.zeros(3), (2, 3)).shape
    (2, 3)
    """
    return shapes.expand(input, size)


@composite
def tile(a: Tensor, *counts: int | Sequence[int], dims: Sequence[int] | None = None) -> Tensor:
    """`repeat`, with a count of 1 for the first axes if there are too few.

    >>> mg.tile(mg.zeros(2, 3), (2,)).shape
    (2, 6)
    """
    given = axes.sizes(counts, dims)
    return joining.repeat(a, (1,) * (a.ndim - len(given)) + given)


@composite
def column_stack(tensors: Sequence[Tensor]) -> Tensor:
    """Join tensors side by side. A vector counts as a column.

    >>> mg.column_stack([mg.zeros(3), mg.ones(3, 2)]).shape
    (3, 3)
    """
    return joining.hstack([x if x.ndim > 1 else x.reshape(x.numel(), 1) for x in tensors])


@composite
def rot90(a: Tensor, k: int = 1, dims: Sequence[int] = (0, 1)) -> Tensor:
    """Turn by `k` quarter turns, counterclockwise.

    >>> mg.rot90(mg.tensor([[1, 2]])).tolist()
    [[2], [1]]
    """
    if len(axes.several(a, dims)) != 2:
        raise ShapeError(f"rot90 turns in the plane of two axes, and got dims={dims}.")
    for _ in range(k % 4):
        a = a.flip(dims[1]).transpose(*dims)
    return a.clone()


@composite
def diagonal(a: Tensor, offset: int = 0, dim1: int = 0, dim2: int = 1) -> Tensor:
    """The diagonal of two axes, as the last axis.

    >>> mg.diagonal(mg.tensor([[1, 2], [3, 4]]))
    tensor([1, 4])
    """
    matrices = movedim(a, (dim1, dim2), (-2, -1))[..., max(-offset, 0) :, max(offset, 0) :]
    places = np.arange(min(matrices.shape[-2:]))
    return _refusing_writes("diagonal", matrices[..., places, places])


@composite
def unfold(a: Tensor, dimension: int, size: int, step: int) -> Tensor:
    """Every window of `size` along an axis, `step` apart. The last axis runs through a window.

    >>> mg.arange(5).unfold(0, 3, 2).tolist()
    [[0, 1, 2], [2, 3, 4]]
    """
    dim, source = axes.axis(a, dimension), a if a.ndim else a.reshape(1)
    if not 0 <= size <= source.shape[dim] or step < 1:
        raise ShapeError(f"dim {dim} of {describe(a)} has no windows of {size}, {step} apart.")
    places = np.arange(0, source.shape[dim] - size + 1, step)[:, None] + np.arange(size)
    windows = movedim(source[axes.along(dim, places)], dim + 1, -1)
    return _refusing_writes("unfold", windows if a.ndim else windows[0])


def _refusing_writes(name: str, copy: Tensor) -> Tensor:
    """PyTorch gives a view here, so a write to our copy would silently mean something else."""
    copy._version.read_only_reason = (
        f"{name}() gives a copy, so the write would not reach its source. "
        "Assign through an index, or change a .clone()."
    )
    return copy
