"""What a view needs to know about an array, in a bounded amount of JSON.

One number stands for itself. Any other array becomes a dict:

    shape, mean, std, low, high    the statistics leave out NaN and infinity
    zeros, nans, infinities        counts, present when there are any
    rows, step                     a window on the last two axes, taking every `step`-th element
    plane                          its index on the axes before those, where there are any
    counts                         a histogram from `low` to `high`
"""

import itertools
import math
from collections import defaultdict
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from minigrad.runtime import backend
from minigrad.runtime.backend import Array, Shape

Number: TypeAlias = float | str
Summary: TypeAlias = Number | dict[str, Any]

BUDGET = 40_000  # elements, over all the windows of one view
WINDOW_SIDES = (32, 24, 16, 12, 8, 6, 4)
TINY = 9  # an array this small is shown whole, whatever the budget
BINS = 24
PLANES_TRIED = 16
BATCH = 2**20  # elements that are summarized in one go


def plain(number: float) -> Number:
    """JSON has no NaN or infinity. Python's `float` and JavaScript's `Number` read these names."""
    if math.isfinite(number):
        return number
    return "NaN" if math.isnan(number) else "Infinity" if number > 0 else "-Infinity"


def magnitude(summary: Summary) -> float:
    """The root mean square, which is what views call the size of a gradient."""
    if not isinstance(summary, dict):
        return abs(float(summary))
    if "nans" in summary or "infinities" in summary:
        return math.nan if "nans" in summary else math.inf
    return math.hypot(summary["mean"], summary["std"])


def pooled(summaries: Sequence[Summary | None]) -> Summary | None:
    """One summary of several arrays taken together, for a card or a link that stands for many."""
    known = [summary for summary in summaries if summary is not None]
    if len(summaries) == 1 or not known:
        return summaries[0]
    sizes = [magnitude(summary) for summary in known]
    counts = [math.prod(s["shape"]) if isinstance(s, dict) else 1 for s in known]
    total = max(1, sum(counts))
    whole: dict[str, Any] = {"shape": [total], "mean": 0.0, "std": 0.0}
    if not all(map(math.isfinite, sizes)):
        return whole | {"nans" if any(map(math.isnan, sizes)) else "infinities": 1}
    means = [s["mean"] if isinstance(s, dict) else float(s) for s in known]
    mean = sum(n / total * mean for n, mean in zip(counts, means, strict=True))
    rms = math.hypot(*(math.sqrt(n / total) * size for n, size in zip(counts, sizes, strict=True)))
    std = rms and rms * math.sqrt(max(0, 1 - (mean / rms) ** 2))
    return whole | {"mean": mean, "std": std}


class Summaries:
    """A table of summaries. Arrays are gathered first, so that they can share the budget."""

    def __init__(self) -> None:
        self._entries: list[Array | float] = []
        self._index: dict[int, int] = {}

    def add(self, array: Array | float | None) -> int | None:
        """The place that this array's summary will have in the table."""
        if array is None:
            return None
        if id(array) not in self._index:
            self._index[id(array)] = len(self._entries)
            self._entries.append(array)
        return self._index[id(array)]

    def table(self) -> list[Summary]:
        table: list[Summary] = [0.0] * len(self._entries)
        by_shape: dict[Shape, list[int]] = defaultdict(list)
        for i, entry in enumerate(self._entries):
            if isinstance(entry, float):
                table[i] = plain(entry)
            else:
                by_shape[entry.shape].append(i)

        # NumPy is slow on many small arrays, so those of one shape are summarized together.
        side = _window_side({shape: len(places) for shape, places in by_shape.items()})
        for shape, places in by_shape.items():
            plane = _most_active_plane(shape, [self._entries[i] for i in places])
            batch_size = max(1, BATCH // max(1, math.prod(shape)))
            for start in range(0, len(places), batch_size):
                batch = places[start : start + batch_size]
                arrays = [backend.to_host(self._entries[i]) for i in batch]
                summaries = _summarize(np.array(arrays, dtype=np.float64), side, plane)
                for i, summary in zip(batch, summaries, strict=True):
                    table[i] = summary
        return table


def _window_side(count_by_shape: dict[Shape, int]) -> int:
    for side in WINDOW_SIDES:
        sizes = (n * math.prod(_window(shape, side)) for shape, n in count_by_shape.items())
        if sum(sizes) <= BUDGET:
            return side
    return 0


def _most_active_plane(shape: Shape, arrays: Sequence[Array]) -> Shape:
    """Arrays of one shape show the same plane, so that they can be compared: not a dead channel."""
    if len(shape) <= 2:
        return ()
    planes = itertools.islice(np.ndindex(shape[:-2]), PLANES_TRIED)
    sample = arrays[:PLANES_TRIED]
    return max(
        planes,
        key=lambda plane: sum(bool(backend.to_host(array[plane]).any()) for array in sample),
        default=(),
    )


def _window(shape: Shape, side: int) -> tuple[int, int]:
    down, across = (1, 1, *shape)[-2:]
    if math.prod(shape) <= TINY:
        return down, across
    return min(down, side), min(across, 2 * side if down == 1 else side)


@np.errstate(all="ignore")
def _summarize(stack: Array, side: int, plane: Shape) -> Sequence[Summary]:
    """Summarize each array along the first axis."""
    shape, size = stack.shape[1:], stack[0].size
    if size == 0:
        return [{"shape": shape, "mean": 0.0, "std": 0.0, "low": 0.0, "high": 0.0}] * len(stack)
    flat = stack.reshape(len(stack), size)
    if size == 1:
        return _rounded(flat[:, 0], digits=7)

    columns = _statistics(flat)
    if side or size <= TINY:
        columns |= _windows(stack, side, plane)
    if side and size > TINY:
        columns["counts"] = _histograms(flat, np.array(columns["low"]), np.array(columns["high"]))
    rows = zip(*columns.values(), strict=True)
    summaries = [dict(zip(columns, row, strict=True), shape=shape) for row in rows]

    marks = {"zeros": flat == 0, "nans": np.isnan(flat), "infinities": np.isinf(flat)}
    for name, marked in marks.items():
        counts = marked.sum(axis=1)
        for i in np.flatnonzero(counts):
            summaries[i][name] = int(counts[i])
    return summaries


def _statistics(flat: Array) -> dict[str, list[Any]]:
    finite = np.isfinite(flat)
    where = True if finite.all() else finite
    empty = ~finite.any(axis=1)
    low = np.where(empty, 0, flat.min(axis=1, where=where, initial=np.inf))
    high = np.where(empty, 0, flat.max(axis=1, where=where, initial=-np.inf))

    # Vanishing and exploding numbers would not survive being squared, so scale them first.
    scale = np.maximum(np.maximum(-low, high), np.finfo(np.float64).tiny)
    scaled, count = flat / scale[:, None], np.maximum(finite.sum(axis=1), 1)
    mean = scaled.sum(axis=1, where=where) / count
    std = np.sqrt(np.square(scaled - mean[:, None]).sum(axis=1, where=where) / count)
    statistics = {"mean": mean * scale, "std": std * scale, "low": low, "high": high}
    return {name: _rounded(column, digits=5) for name, column in statistics.items()}


def _windows(stack: Array, side: int, plane: Shape) -> dict[str, list[Any]]:
    """The corner of a matrix, or one image of a batch, thinned to fit."""
    shape = stack.shape[1:]
    down, across = _window(shape, side)
    planes = stack[:, *plane].reshape(len(stack), *(1, *shape)[-2:])
    step = math.ceil(max(shape[-2] / down, shape[-1] / across)) if len(shape) >= 4 else 1
    windows = planes[:, ::step, ::step][:, :down, :across]
    digits = 5 if windows[0].size <= 64 else 3
    columns = {"rows": _rounded(windows, digits), "step": [step] * len(stack)}
    return columns | {"plane": [plane] * len(stack)} if plane else columns


def _histograms(flat: Array, low: Array, high: Array) -> list[list[int]]:
    place = (flat / 2 - low[:, None] / 2) / np.where(high > low, high / 2 - low / 2, 1)[:, None]
    bins = np.clip(place * BINS, 0, BINS - 1).astype(np.int64)
    bins += BINS * np.arange(len(flat))[:, None]
    counts = np.bincount(bins[np.isfinite(flat)], minlength=BINS * len(flat))
    return counts.reshape(len(flat), BINS).tolist()


def _rounded(array: Array, digits: int) -> list[Any]:
    """Nested lists of numbers with few significant digits, which keeps the JSON short."""
    decimals = digits - 1 - np.floor(np.log10(np.abs(array)))
    scale = 10.0 ** np.maximum(decimals, 0)
    rounded = np.round(array * scale) / scale
    rounded = np.where(np.isfinite(rounded), rounded, array)
    if np.isfinite(rounded).all():
        return rounded.tolist()
    return np.frompyfunc(plain, 1, 1)(rounded).tolist()
