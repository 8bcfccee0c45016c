"""The statistics of one array, at a bounded cost."""

import math
from typing import Any, NamedTuple

import numpy as np

from minigrad.runtime import backend
from minigrad.runtime.backend import Array
from minigrad.views.common.summary import summarize

MAX_READ = 2**18  # elements; the mean and the spread of a larger array come from a sample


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


def stats_of(array: Array) -> ArrayStats:
    """Look at an array that has at least one element. Only the sample leaves its device."""
    is_sampled = array.size > MAX_READ
    with backend.using(backend.device_of(array)) as xp, np.errstate(all="ignore"):
        sample = _host(_sample(array, xp) if is_sampled else array).reshape(-1)
        (summary,) = summarize(sample[None], is_whole=False, has_histogram=True)
        if is_sampled:
            summary |= _exact(array, xp)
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
    )


def _host(array: Array) -> Array:
    return np.asarray(backend.to_host(array, settle=False), np.float64)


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
