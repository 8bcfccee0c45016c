"""Measure arrays where they live, and bring all the results to the host at once.

Reading one number from a GPU makes it finish all its queued work. So a measurement is only
started at first, and gives a `Later`: a function to call once `TransferBatch.deliver` has run.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TypeAlias, TypeVar

import numpy as np

from minigrad.recording.training.records import Histogram
from minigrad.runtime import backend
from minigrad.runtime.backend import Array

T = TypeVar("T")
Later: TypeAlias = Callable[[], T]

HISTOGRAM_BINS = 32
HISTOGRAM_VALUES = 2048  # of a larger array, evenly spread


def known(value: T) -> Later[T]:
    """A result that is there already."""
    return lambda: value


class TransferBatch:
    """Small arrays on their way to the host, in one transfer from each device."""

    def __init__(self) -> None:
        self._arrays: list[Array] = []
        self.deliveries = 0

    def array(self, array: Array) -> Later[Array]:
        """The present contents of a small array."""
        if type(array) is np.ndarray:
            return known(array.copy())
        arrays, position = self._arrays, len(self._arrays)
        with backend.using(backend.device_of(array)):
            arrays.append(array.copy())
        return lambda: arrays[position]

    def number(self, number: Array | float) -> Later[float]:
        """A plain number, or an array of one."""
        if not backend.on_gpu(number):
            return known(float(np.asarray(number).item()))
        array = self.array(number)
        return lambda: float(array().item())

    def size(self, array: Array) -> Later[float]:
        """The root mean square of an array."""
        if array.size == 0:
            return known(0.0)
        if type(array) is np.ndarray and array.dtype.kind == "f":
            flat = array.ravel("K")
            if 1e-25 < (squares := float(flat @ flat)) < 1e35:
                return known(math.sqrt(squares / flat.size))
        with backend.using(backend.device_of(array)) as xp:
            flat = in_memory_order(array)
            if flat.dtype.kind != "f":
                flat = flat.astype(np.float32)
            # The squares of a vanishing or exploding gradient do not fit in a float32: scale first.
            largest = xp.abs(flat).max()
            scaled = flat / largest
            peak, mean_square = self.number(largest), self.number((scaled * scaled).mean())
        return lambda: peak() * math.sqrt(mean_square()) if 0 < peak() < math.inf else peak()

    def histogram(self, array: Array) -> Later[Histogram]:
        """How the values of an array are spread."""
        with backend.using(backend.device_of(array)):
            values = self.array(thin_out(array))
        return lambda: histogram_of(values())

    def deliver(self) -> None:
        """Fetch all that is still on a GPU. After this, every `Later` so far can be called."""
        arrays, self._arrays = self._arrays, []
        waiting: dict[backend.device, list[int]] = {}
        for position, array in enumerate(arrays):
            if backend.on_gpu(array):
                waiting.setdefault(backend.device_of(array), []).append(position)
        for device, positions in waiting.items():
            fetched = _fetch_together([arrays[position] for position in positions], device)
            for position, array in zip(positions, fetched, strict=True):
                arrays[position] = array
        self.deliveries += 1


def _fetch_together(arrays: list[Array], device: backend.device) -> list[Array]:
    dtype = np.float64 if any(array.dtype == np.float64 for array in arrays) else np.float32
    with backend.using(device) as xp:
        packed = xp.concatenate([array.reshape(-1).astype(dtype, copy=False) for array in arrays])
    ends = np.cumsum([array.size for array in arrays])
    pieces = np.split(backend.to_host(packed, settle=False), ends[:-1])
    return [piece.reshape(array.shape) for piece, array in zip(pieces, arrays, strict=True)]


def in_memory_order(array: Array) -> Array:
    """All elements in one row, without copying an array that is merely transposed."""
    if array.ndim > 1 and not array.flags.c_contiguous:
        array = array.transpose(sorted(range(array.ndim), key=lambda axis: -array.strides[axis]))
    return array.reshape(-1)


def thin_out(array: Array) -> Array:
    """At most `HISTOGRAM_VALUES` elements, from all over the array."""
    stride = max(1, math.ceil(array.size / HISTOGRAM_VALUES))
    while array.size and math.gcd(stride, array.size) != 1:  # or it would keep to a few columns
        stride += 1
    return in_memory_order(array)[::stride]


def histogram_of(values: Array) -> Histogram:
    """Count the values of a NumPy array."""
    finite = values.astype(np.float64)
    low, high = _extremes(finite)
    if not -1e300 < low <= high < 1e300:
        finite = np.clip(finite[np.isfinite(finite)], -1e300, 1e300)
        low, high = _extremes(finite)
    if low == high:  # one thin bar
        room = max(abs(low), 1e-30) / 100
        low, high = low - room, high + room
    bins = ((finite - low) / (high - low) * HISTOGRAM_BINS).astype(np.intp)
    counts = np.bincount(np.minimum(bins, HISTOGRAM_BINS - 1), minlength=HISTOGRAM_BINS)
    return Histogram(low, high, counts.tolist(), non_finite=values.size - finite.size)


def _extremes(values: Array) -> tuple[float, float]:
    return (float(values.min()), float(values.max())) if values.size else (0.0, 0.0)
