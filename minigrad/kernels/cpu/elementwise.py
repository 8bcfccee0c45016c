"""Three things that NumPy is slow at: ReLU, `where` with a zero, and adding at repeated rows."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.engine import gradients
from minigrad.engine.dispatch import kernel
from minigrad.kernels.cpu import threads
from minigrad.kernels.cpu.common import is_large
from minigrad.ops import piecewise
from minigrad.runtime.backend import Array


def _is_large_block(array: Any) -> bool:
    return is_large(array, 4096) and array.flags.c_contiguous


def _on_threads(function: Callable[..., Any], *arrays: Array) -> Array:
    """Run `function(*arrays, out)` on parts of some contiguous arrays of one shape."""
    out = np.empty_like(arrays[0])
    flat = [array.reshape(-1) for array in (*arrays, out)]
    threads.each(lambda part: function(*[x[part] for x in flat]), threads.split(out.size, out.size))
    return out


@kernel(piecewise.relu, "cpu", when=_is_large_block)
def relu(a: Array) -> Array:
    return _on_threads(lambda part, out: part.clip(0, np.inf, out=out), a)


def _chooses_zero(condition: Array, a: Any, b: Any) -> bool:
    values, zero = (b, a) if type(a) is int else (a, b)
    return (
        type(zero) is int
        and zero == 0
        and is_large(values, 4096)
        and values.shape == condition.shape
        and values.flags.c_contiguous
    )


@kernel(piecewise._where, "cpu", when=_chooses_zero)
def where(condition: Array, a: Any, b: Any) -> Array:
    """With no branch for each element, which the processor would mispredict.

    The floats' bits are multiplied as integers, since as floats 0 * inf would be NaN.
    """
    values = b if type(a) is int else a
    bits = f"i{values.itemsize}"

    def keep(part: Array, mask: Array, out: Array) -> None:
        np.multiply(part.view(bits), mask if values is a else ~mask, out=out.view(bits))

    return _on_threads(keep, values, condition)


def _takes_whole_rows(total: Array, key: tuple[Any, ...], values: Array) -> bool:
    rows, *others = key
    is_whole = all(x is ... or (type(x) is slice and x == slice(None)) for x in others)
    is_by_rows = is_whole and type(rows) is np.ndarray and total.flags.c_contiguous
    return is_by_rows and is_large(values, 4096)


@kernel(gradients.add_at, "cpu", when=_takes_whole_rows)
def add_at(total: Array, key: tuple[Any, ...], values: Array) -> None:
    """An embedding's gradient. NumPy is quick only on one axis, so rows become flat positions."""
    width = total[0].size
    positions = key[0].reshape(-1, 1).astype(np.int64) * width + np.arange(width)
    np.add.at(total.reshape(-1), positions.reshape(-1), values.reshape(-1))
