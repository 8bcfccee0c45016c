"""The statistics of one array and a few thumbnails, at a bounded cost."""

import math
from typing import Any, NamedTuple

import numpy as np

from minigrad.runtime import backend
from minigrad.runtime.backend import Array
from minigrad.views.common.summary import Summaries

MAX_READ = 2**18  # elements; the mean and the spread of a larger array come from a sample
MAX_PLANES = 6
PLANE_SIDE = 64


class ArrayStats(NamedTuple):
    """The statistics leave out NaN and infinity, whose counts are exact."""

    mean: float
    std: float
    low: float
    high: float
    zero_share: float
    nans: int
    infinities: int
    is_sampled: bool
    histogram: list[int]
    planes: Array  # the first few matrices along the last two axes, thinned evenly
    steps: tuple[int, int]  # from one row or column that is kept to the next


def stats_of(array: Array) -> ArrayStats:
    """Look at an array that has at least one element. Only the sample leaves its device."""
    is_sampled = array.size > MAX_READ
    with backend.using(backend.device_of(array)) as xp, np.errstate(all="ignore"):
        sample = _host(_sample(array, xp) if is_sampled else array).reshape(-1)
        summary = _summary(sample)
        if is_sampled:
            summary |= _exact(array, xp)
        planes, steps = _planes(array)
    finite = int(np.isfinite(sample).sum())
    return ArrayStats(
        mean=float(summary["mean"]),
        std=float(summary["std"]) * math.sqrt(finite / max(1, finite - 1)),  # as Tensor.std()
        low=float(summary["low"]),
        high=float(summary["high"]),
        zero_share=float((sample == 0).mean()),
        nans=summary.get("nans", 0),
        infinities=summary.get("infinities", 0),
        is_sampled=is_sampled,
        histogram=summary.get("counts", []),
        planes=planes,
        steps=steps,
    )


def _host(array: Array) -> Array:
    return np.asarray(backend.to_host(array, settle=False), np.float64)


def _summary(flat: Array) -> dict[str, Any]:
    summaries = Summaries()
    summaries.add(flat)
    (summary,) = summaries.table()
    if isinstance(summary, dict):
        return summary
    x = float(summary)
    counts = {"nans": int(math.isnan(x)), "infinities": int(math.isinf(x))}
    return {"mean": x, "std": 0.0, "low": x, "high": x} | counts


def _sample(array: Array, xp: Any) -> Array:
    """At random, since every n-th element might be the same column. No seed is disturbed."""
    rng = np.random.default_rng(0)
    return array[tuple(xp.asarray(rng.integers(size, size=MAX_READ)) for size in array.shape)]


def _exact(array: Array, xp: Any) -> dict[str, Any]:
    """What a sample would miss. An axis that `expand` made is read only once."""
    stored = array[tuple(slice(None) if stride else slice(1) for stride in array.strides)]
    low, high = float(stored.min()), float(stored.max())
    if math.isfinite(low) and math.isfinite(high):
        return {"low": low, "high": high}
    repeats = array.size // stored.size
    finite = xp.isfinite(stored)
    return {
        "nans": repeats * int(xp.isnan(stored).sum()),
        "infinities": repeats * int(xp.isinf(stored).sum()),
        "low": float(xp.where(finite, stored, math.inf).min()),
        "high": float(xp.where(finite, stored, -math.inf).max()),
    }


def _planes(array: Array) -> tuple[Array, tuple[int, int]]:
    array = array[(None,) * max(0, 2 - array.ndim)]
    *outer, rows, columns = array.shape
    count = min(math.prod(outer), MAX_PLANES)
    widest = PLANE_SIDE if outer else 4 * PLANE_SIDE
    down = math.ceil(rows / PLANE_SIDE)
    across = max(math.ceil(columns / widest), min(down, columns // 32))  # a square stays square
    planes = [
        _host(array[(*map(int, np.unravel_index(i, outer)), ...)][::down, ::across])
        for i in range(count)
    ]
    return np.stack(planes), (down, across)
