"""Turn whatever a user calls data (numbers, nested lists, arrays, tensors) into a new array."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad.engine.tensor import Size, Tensor
from minigrad.runtime import backend, dtypes
from minigrad.runtime.backend import Array
from minigrad.runtime.dtypes import DType
from minigrad.runtime.errors import DTypeError, ShapeError


def from_data(data: Any, dtype: DType | None = None) -> Array:
    """A copy of the data. Python floats become float32; arrays keep their dtype and device."""
    if isinstance(data, Tensor):
        data = data.array
    if backend.is_array(data) and data.dtype.kind != "O":
        fitting = dtypes.nearest(data.dtype)
        with backend.using(backend.device_of(data)):
            plain = data if backend.on_gpu(data) else np.asarray(data)  # no np.matrix
            return plain.astype(dtype or fitting, order="C")

    floats_seen: set[DType] = set()
    try:
        array = np.array(_unwrap(data, floats_seen))
    except ValueError as error:
        raise ShapeError(
            f"cannot make a tensor: its rows must all have the same length ({error})"
        ) from None
    if array.dtype.kind not in "buif":
        raise DTypeError(
            f"cannot make a tensor from this {type(data).__name__}: it must hold only numbers. "
            "Give each text label a number first, and make a list of a generator."
        )
    if dtype is None and array.dtype.kind == "f" and dtypes.float64 not in floats_seen:
        dtype = dtypes.float32
    return array.astype(dtype or dtypes.nearest(array.dtype), order="C", copy=False)


def _unwrap(data: Any, floats_seen: set[DType]) -> Any:
    """Nested lists of things that NumPy reads. Notes the dtypes that the data brings along."""
    if type(data) in (float, int, bool):
        return data
    if isinstance(data, Tensor):
        data = backend.to_host(data.array)
        data = data.reshape(()) if data.size == 1 else data  # as in PyTorch, it is one number
    elif isinstance(data, list | tuple) or (isinstance(data, np.ndarray) and data.dtype == object):
        return [_unwrap(item, floats_seen) for item in data]
    elif hasattr(data, "__array__"):
        data = np.asarray(data)
    if isinstance(data, np.ndarray):
        floats_seen.add(data.dtype)
    return data


def from_sizes_or_data(arguments: Sequence[Any], dtype: DType) -> Array:
    """What `Tensor(...)` and its kin take: whole numbers are sizes, and anything else is data."""
    if len(arguments) == 1 and isinstance(arguments[0], Size):
        arguments = arguments[0]
    if all(isinstance(size, int | np.integer) for size in arguments):
        return np.zeros(arguments or (0,), dtype=dtype)
    if len(arguments) > 1:
        raise TypeError("give the data as one list, as in Tensor([1.0, 2.0]), or give sizes.")
    return from_data(arguments[0], dtype)
