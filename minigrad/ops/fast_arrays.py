"""Faster ways to do a few things that NumPy is slow at. They give the very same results."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.kernels.cpu import threads
from minigrad.runtime.backend import Array, xp

MIN_SIZE = 4096  # elements; below it, the detour costs more than it saves
_BITS = {np.dtype(np.float32): np.int32, np.dtype(np.float64): np.int64}


def _is_large(array: Any) -> bool:
    return type(array) is np.ndarray and array.size >= MIN_SIZE and array.dtype in _BITS


def keep(values: Array, mask: Array, out: Array) -> None:
    """`where(mask, values, 0)` without a branch for each element, which the processor mispredicts.

    The floats' bits are multiplied as integers, since as floats 0 * inf would be NaN.
    """
    bits = _BITS[values.dtype]
    np.multiply(values.view(bits), mask, out=out.view(bits))


def _on_threads(function: Callable[..., Any], *arrays: Array) -> Array:
    """Run `function(*arrays, out)` on parts of arrays of one shape, in the last one's layout."""
    out = np.empty_like(arrays[-1], dtype=arrays[0].dtype)
    if out.size < 2 * threads.ELEMENTS_PER_PART:
        function(*arrays, out)
        return out
    outermost = out.strides.index(max(out.strides))
    views = [array.swapaxes(0, outermost) for array in (*arrays, out)]
    parts = threads.split(out.shape[outermost], out.size)
    threads.each(lambda part: function(*[view[part] for view in views]), parts)
    return out


def relu(a: Array) -> Array:
    """`xp.maximum(a, 0)`."""
    if _is_large(a):
        return _on_threads(lambda part, out: part.clip(0, np.inf, out=out), a)
    return xp(a).maximum(a, 0)


def where(condition: Array, a: Array, b: Array) -> Array:
    """`xp.where`."""
    if type(b) is int and b == 0 and _is_large(a) and a.shape == condition.shape:
        return _on_threads(keep, a, condition)
    if type(a) is int and a == 0 and _is_large(b) and b.shape == condition.shape:
        return _on_threads(lambda part, mask, out: keep(part, ~mask, out), b, condition)
    return xp(condition).where(condition, a, b)


def add_at(total: Array, key: tuple[Any, ...], values: Array) -> None:
    """`xp.add.at`. NumPy's is quick only on one axis, so rows are turned into flat positions."""
    rows, *others = key
    takes_whole_rows = all(x is ... or (type(x) is slice and x == slice(None)) for x in others)
    if (
        _is_large(values)
        and type(rows) is np.ndarray
        and takes_whole_rows
        and total.flags.c_contiguous
    ):
        width = total[0].size
        positions = rows.reshape(-1, 1).astype(np.int64) * width + np.arange(width)
        np.add.at(total.reshape(-1), positions.reshape(-1), values.reshape(-1))
    else:
        xp(total).add.at(total, key, values)
