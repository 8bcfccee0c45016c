"""The error function on arrays, which NumPy lacks: a table, and a Taylor series between entries."""

import functools
import math
from typing import Any

import numpy as np

from minigrad.runtime import backend, dtypes
from minigrad.runtime.backend import Array

LIMIT = 6  # from here on, erf is 1 to the last bit of a float64
STEPS = 256  # entries for each unit


@functools.cache
def _table(dtype: dtypes.DType, device: backend.device, xp: Any) -> Array:
    points = range(-LIMIT * STEPS, LIMIT * STEPS + 1)
    return backend.move(np.array([math.erf(i / STEPS) for i in points], dtype=dtype), device)


def erf(a: Array) -> Array:
    if a.dtype == dtypes.float16:  # too coarse to number the entries
        return erf(a.astype(dtypes.float32))
    xp = backend.xp(a)
    a = xp.clip(a, -LIMIT, LIMIT)
    entry = xp.rint(xp.fmax(a, -LIMIT) * STEPS)  # fmax gives NaN an entry; h keeps it NaN
    x = entry / STEPS
    h = a - x
    series = 1 - x * h
    if a.dtype == dtypes.float64:  # h is at most 1/512, so float32 cannot see these terms
        x2 = x * x
        series += h * h * ((2 * x2 - 1) / 3 - h * x * (2 * x2 - 3) / 6)
        series += h**4 * (4 * x2 * x2 - 12 * x2 + 3) / 30
    slope = 2 / math.sqrt(math.pi) * xp.exp(-x * x)
    table = _table(a.dtype, backend.device_of(a), xp)
    return table[entry.astype(dtypes.int32) + LIMIT * STEPS] + slope * h * series
