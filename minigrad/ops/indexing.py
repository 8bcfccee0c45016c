"""`x[...]`, assignment to it, and the functions that index along one axis."""

import operator
from typing import Any

import numpy as np

from minigrad.engine import arrays, inplace
from minigrad.engine.apply import composite, scope_of_call
from minigrad.engine.operands import on_one_device
from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.ops import axes, selection, shapes
from minigrad.ops.piecewise import where
from minigrad.ops.selection import Key
from minigrad.runtime import backend, dtypes
from minigrad.runtime.backend import Array
from minigrad.runtime.errors import DeviceError, ShapeError
from minigrad.runtime.provenance import describe


def getitem(a: Tensor, key: Any) -> Tensor:
    """`a[key]`. Integers and slices give a view; lists, tensors and masks give a copy.

    >>> x = mg.arange(6).reshape(2, 3)
    >>> x[1, ::2], x[[1, 0], -1], x[x > 3]
    (tensor([3, 5]), tensor([5, 2]), tensor([4, 5]))
    """
    shape = a.array.shape
    if type(key) is int and shape and -shape[0] <= key < shape[0]:  # the commonest key, at once
        return selection.index(a, (key, ...))
    basic, advanced = _read_key(a, key)
    if advanced is None:
        return selection.index(a, basic)
    result = selection.index(_narrow(a, basic), advanced)
    if node := result.grad_fn:
        node.scope = scope_of_call("index", [key])
    return result


def setitem(a: Tensor, key: Any, values: Any) -> None:
    """`a[key] = values`. Where an index repeats, the last value is kept and gets the gradient."""
    basic, advanced = _read_key(a, key)
    target = _narrow(a, basic)
    if advanced is None:
        inplace.write(target, values)
        return
    with backend.using(a.device) as xp:
        positions = inplace.flat_positions(target, lambda numbers: numbers[advanced])
        values = inplace.conform(values, a, positions.shape).flatten()
        distinct, from_end = xp.unique(positions.reshape(-1)[::-1], return_index=True)
        kept = selection.index(values, (positions.size - 1 - from_end,))
    inplace.write(target, kept, distinct)


def _narrow(a: Tensor, basic: Key) -> Tensor:
    return a if all(item in (slice(None), ...) for item in basic) else selection.index(a, basic)


def _read_key(a: Tensor, key: Any) -> tuple[Key, Key | None]:
    """Split an index into a view, and the arrays of integers (if any) to index that view with.

    This order is PyTorch's. NumPy would treat the 0 of `x[0, :, [1, 2]]` as one more array.
    """
    items = [_read_item(a, item) for item in (key if isinstance(key, tuple) else (key,))]
    spare = a.ndim - sum(map(_axes_used, items))
    ellipses = sum(item is ... for item in items)
    if spare < 0 or ellipses > 1:
        raise IndexError(f"too many indices for {describe(a)}, which has {a.ndim} axes.")
    basic: list[Any] = []
    advanced: list[Any] = []
    dim = 0
    for item in items:
        if item is ...:
            basic += [slice(None)] * spare
            advanced += [slice(None)] * spare
            dim += spare
        elif isinstance(item, int):
            if not -a.array.shape[dim] <= item < a.array.shape[dim]:
                raise IndexError(_out_of_range(a, dim).format(value=item))
            basic.append(item)
        elif item is None or isinstance(item, slice):
            basic.append(item)
            advanced.append(slice(None))
        else:
            basic += [slice(None)] * _axes_used(item) or [None]
            advanced += _index_arrays(a, dim, item)
        dim += _axes_used(item)
    # The final ... makes NumPy give a 0-d view where it would give a scalar.
    if not any(map(backend.is_array, advanced)):
        return (*basic, ...), None
    shapes_given = [item.shape for item in advanced if backend.is_array(item)]
    try:
        np.broadcast_shapes(*shapes_given)
    except ValueError:
        raise IndexError(f"indices of shapes {shapes_given} cannot broadcast together.") from None
    return (*basic, ...), tuple(advanced)


def _read_item(a: Tensor, item: Any) -> Any:
    if item is None or item is ... or type(item) is int:
        return item
    if isinstance(item, slice):
        ends = (item.start, item.stop, item.step)
        return slice(*[None if end is None else operator.index(end) for end in ends])
    array = arrays.from_data(item)  # a copy, so that a later write to the index does no harm
    if array.dtype.kind == "f" and (array.size or isinstance(item, Tensor)):
        raise IndexError(
            f"an index must hold integers or booleans, not {array.dtype}. Convert it with .long()."
        )
    if array.dtype == dtypes.uint8 and not np.isscalar(item) and _fits_as_mask(array, a):
        raise IndexError(
            f"a uint8 index {array.shape} into {describe(a)} could be a mask, as PyTorch reads it, "
            "or positions. Say which, with .bool() or .long()."
        )
    if array.dtype.kind == "b":
        return array
    with backend.using(backend.device_of(array)):
        return int(backend.to_host(array)) if array.ndim == 0 else array.astype(dtypes.int64)


def _fits_as_mask(index: Array, a: Tensor) -> bool:
    return any(a.shape[dim : dim + index.ndim] == index.shape for dim in range(a.ndim))


def _axes_used(item: Any) -> int:
    if item is None or item is ...:
        return 0
    return item.ndim if backend.is_array(item) and item.dtype.kind == "b" else 1


def _index_arrays(a: Tensor, dim: int, item: Array) -> list[Array]:
    """One array of integers on the tensor's device for each axis that the item indexes."""
    home = backend.device_of(item)
    if home not in (backend.CPU, a.device):
        raise DeviceError(
            f"cannot index {describe(a)} on {a.device} with an index {item.shape} on {home}. "
            f"Move the index with .to('{a.device}')."
        )
    if item.dtype.kind != "b":
        backend.check_range(item, -a.shape[dim], a.shape[dim], _out_of_range(a, dim))
        return [backend.move(item, a.device)]
    if item.shape != a.shape[dim : dim + item.ndim]:
        raise IndexError(f"a mask {item.shape} does not fit {describe(a)} from dim {dim} on.")
    with backend.using(home) as xp:
        return [backend.move(found, a.device) for found in xp.nonzero(xp.atleast_1d(item))]


def _out_of_range(a: Tensor, dim: int) -> str:
    return f"index {{value}} is out of bounds for dim {dim}, which has size {a.array.shape[dim]}."


def _along_axis(name: str, a: Tensor, dim: int, index: Tensor) -> Key:
    """The key that takes `index` along one axis, and each element's own place along the others."""
    require_tensor(name, index)
    on_one_device(name, [a, index])
    if index.dtype.kind != "i":
        raise IndexError(f"{name} needs integer indices, not {index.dtype}. Use .long().")
    if index.ndim != a.ndim or any(
        index.shape[other] > a.shape[other] for other in range(a.ndim) if other != dim
    ):
        raise ShapeError(
            f"{name} needs an index with as many axes as {describe(a)}, and no larger apart from "
            f"dim {dim}, but got {describe(index)}. Does it need unsqueeze({dim})?"
        )
    backend.check_range(index.array, 0, a.shape[dim], _out_of_range(a, dim))
    with backend.using(a.device) as xp:
        return tuple(
            index.array.copy()
            if other == dim
            else xp.arange(size).reshape((size,) + (1,) * (a.ndim - other - 1))
            for other, size in enumerate(index.shape)
        )


def _as_vectors(*tensors: Any) -> list[Any]:
    """PyTorch lets a 0-d tensor stand for a vector of one element here."""
    return [x.reshape(1) if getattr(x, "ndim", None) == 0 else x for x in tensors]


@composite
def gather(a: Tensor, dim: int, index: Tensor) -> Tensor:
    """Pick along one axis: with `dim=1`, `out[i, j] = a[i, index[i, j]]`.

    >>> mg.gather(mg.tensor([[1, 2], [3, 4]]), 1, mg.tensor([[1], [0]]))
    tensor([[2],
            [3]])
    """
    source, picks = _as_vectors(a, index)
    result = selection.index(source, _along_axis("gather", source, axes.axis(a, dim), picks))
    return result if index.ndim else result.reshape(())


def _part_to_scatter(src: Tensor, index: Tensor) -> Tensor:
    if src.ndim != index.ndim or any(map(operator.lt, src.shape, index.shape)):
        raise ShapeError(f"scatter needs {describe(src)} at least as large as {describe(index)}.")
    return src if src.shape == index.shape else src[tuple(map(slice, index.shape))]


@composite
def scatter(
    a: Tensor, dim: int, index: Tensor, src: Any = None, *, value: float | None = None
) -> Tensor:
    """A copy with values written along one axis: with `dim=1`, `out[i, index[i, j]] = src[i, j]`.

    >>> mg.scatter(mg.zeros(2, 3), 1, mg.tensor([[2], [0]]), 1.0)
    tensor([[0., 0., 1.],
            [1., 0., 0.]])
    """
    result, index, src = _as_vectors(shapes._contiguous(a), index, value if src is None else src)
    key = _along_axis("scatter", result, axes.axis(a, dim), index)
    result[key] = _part_to_scatter(src, index) if isinstance(src, Tensor) else src
    return result if a.ndim else result.reshape(())


@composite
def scatter_add(a: Tensor, dim: int, index: Tensor, src: Tensor) -> Tensor:
    """As `scatter`, but the values are added, and a repeated index adds each of them.

    >>> mg.scatter_add(mg.zeros(2), 0, mg.tensor([1, 1, 0]), mg.ones(3))
    tensor([1., 2.])
    """
    require_tensor("scatter_add", src)
    base, index, src = _as_vectors(a, index, src)
    key = _along_axis("scatter_add", base, axes.axis(a, dim), index)
    part = _part_to_scatter(src, index)
    if part.is_cuda and not part.is_floating_point():  # CuPy cannot add at int64
        part = part.double()
    return selection.place(part, key, base.array.shape).reshape(a.shape).to(a.dtype) + a


@composite
def index_select(a: Tensor, dim: int, index: Tensor) -> Tensor:
    """The slices along one axis that a vector of indices names.

    >>> mg.index_select(mg.tensor([10, 20, 30]), 0, mg.tensor([2, 0]))
    tensor([30, 10])
    """
    require_tensor("index_select", index)
    if index.ndim > 1:
        raise ShapeError(f"index_select takes a vector of indices, not {describe(index)}.")
    source, picks = _as_vectors(a, index)
    result = source[axes.along(axes.axis(a, dim), picks)]
    return result if a.ndim else result.reshape(())


@composite
def index_add(a: Tensor, dim: int, index: Tensor, source: Tensor, *, alpha: float = 1) -> Tensor:
    """Add each slice of `source` to the slice of `a` that `index` names.

    >>> mg.index_add(mg.zeros(2), 0, mg.tensor([1, 1]), mg.ones(2))
    tensor([0., 2.])
    """
    dim = axes.axis(a, dim)
    if source.shape != (*a.shape[:dim], index.numel(), *a.shape[dim + 1 :]):
        raise ShapeError(f"{describe(source)} has no slice of {describe(a)} for each index.")
    places = index.reshape(index.numel(), *[1] * (a.ndim - dim - 1)).expand(source.shape)
    return scatter_add(a, dim, places, alpha * source)


@composite
def masked_select(a: Tensor, mask: Tensor) -> Tensor:
    """The elements where the mask, which broadcasts, is true.

    >>> mg.masked_select(mg.tensor([1, 2]), mg.tensor([False, True]))
    tensor([2])
    """
    spread = where(mask, a, False)
    return spread[mask.expand(spread.shape)]


@composite
def nonzero(a: Tensor, *, as_tuple: bool = False) -> Any:
    """The indices of the elements that are not zero: a row for each, or a vector for each axis.

    >>> mg.nonzero(mg.tensor([0, 5, 0, 7]), as_tuple=True)
    (tensor([1, 3]),)
    """
    with backend.using(a.device) as xp:
        found = xp.nonzero(xp.atleast_1d(a.array))
        if as_tuple:
            return tuple(Tensor._wrap(indices.astype(dtypes.int64)) for indices in found)
        return Tensor._wrap(xp.stack(found, axis=1)[:, : a.ndim].astype(dtypes.int64))
