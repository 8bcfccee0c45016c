"""A number recorded over the steps of a run, in bounded memory.

A long curve keeps only some of its points, and those are mostly extremes. Their mean would be far
from the curve's, so each value is also added to the mean of a *stretch* as it arrives.
"""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

MAX_POINTS = 100_000
MAX_STRETCHES = 10_000  # more than 2**53 values make

Count = Annotated[int, Meta(ge=0, le=2**53)]  # a browser holds no larger integer exactly

# A stretch holds about 1/256 of the values so far. So the same steps have the same stretches and
# the same average, however long the run goes on.
_STRETCH_SHARE = 256
AVERAGE_REACH = 5  # stretches on each side
_TOO_FEW_TO_AVERAGE = 60

# A spike lies this many typical deviations from the median of the points around it.
_SPIKE_DEVIATIONS = 8
_NEIGHBOURHOOD = 64


@dataclass
class Stretch:
    """Consecutive values of a curve: the `count` finite ones have this `mean` and mean `step`."""

    step: Annotated[float, Meta(ge=0, le=2**53)]
    mean: float
    count: Count
    non_finite: Count


@dataclass
class Series:
    """Values and the steps at which they were seen. Past `MAX_POINTS`, it thins itself."""

    steps: Annotated[list[Count], Meta(max_length=MAX_POINTS)] = field(default_factory=list)
    values: list[float] = field(default_factory=list)
    count: Count = 0  # of all values, kept or not
    stretches: Annotated[list[Stretch], Meta(max_length=MAX_STRETCHES)] = field(
        default_factory=list
    )

    def __post_init__(self) -> None:
        if len(self.steps) != len(self.values):
            raise ValueError(f"{len(self.steps)} steps do not match {len(self.values)} values")
        if self.steps != sorted(self.steps):
            raise ValueError("the steps are out of order")
        self.pinned: Sequence[int] = ()  # steps whose values no thinning may drop

    def append(self, step: int, value: float) -> None:
        """Add a point at the end."""
        try:
            self.steps.append(step)
            self.values.append(value)
        except KeyboardInterrupt:  # no reader may find a step without its value
            del self.steps[len(self.values) :]
            raise
        self.summarize(step, value)
        self.trim()

    def summarize(self, step: int, value: float) -> None:
        """Add a value to the latest stretch, or to a new one if that is full."""
        last = self.stretches[-1] if self.stretches else None
        if last is None or last.count + last.non_finite > self.count // _STRETCH_SHARE:
            self.stretches.append(last := Stretch(float(step), 0.0, 0, 0))
        self.count += 1
        if math.isfinite(value):
            n = last.count + 1
            mean = last.mean + (value / n - last.mean / n)  # a sum could overflow
            last.step, last.mean, last.count = last.step + (step - last.step) / n, mean, n
        else:
            last.non_finite += 1

    def trim(self) -> None:
        """Keep within the limit."""
        if len(self.steps) > MAX_POINTS:
            thin = self.thinned(MAX_POINTS)
            self.steps, self.values = thin.steps, thin.values

    @np.errstate(all="ignore")
    def average(self) -> tuple[list[float], list[float]]:
        """A moving average, as steps and values. A short curve has none.

        Each point is the mean of the finite values in a window of stretches, and stands at the
        mean of their steps, so it does not lag. It is NaN where a stretch has no finite value.
        """
        if self.count <= _TOO_FEW_TO_AVERAGE or not self.stretches:
            return [], []
        steps, means, counts = np.array([(s.step, s.mean, s.count) for s in self.stretches]).T
        places, offsets = np.arange(len(steps)), np.arange(-AVERAGE_REACH, AVERAGE_REACH + 1)
        reach = np.round(np.sqrt(places) / 2)  # less at the start, which is steep
        windows = places[:, None] + offsets
        is_inside = (np.abs(offsets) <= reach[:, None]) & (windows < len(steps))
        windows = windows.clip(0, len(steps) - 1)
        weights = counts[windows] * is_inside
        weights /= weights.sum(axis=1, keepdims=True)
        steps = np.where(counts, (weights * steps[windows]).sum(axis=1), steps)
        means = np.where(counts, (weights * means[windows]).sum(axis=1), np.nan)
        return steps.tolist(), means.tolist()

    def thinned(self, limit: int) -> Series:
        """Return at most `limit` points, besides the pinned ones, that draw the same picture.

        The run is cut into equal parts, and each keeps its lowest value, its highest, its first NaN
        and its last. Spikes are kept on top of that, in case two of them share a part.
        """
        if len(self.steps) <= limit:
            return Series(list(self.steps), list(self.values), self.count, self.stretches)
        steps, values = np.array(self.steps), np.array(self.values)
        # With a power of two, wider parts are made of whole narrower ones. So all curves, of any
        # length, keep their values at the ends of the widest parts, and can be compared there.
        width = 1 << int((steps[-1] - steps[0]) // (limit // 6)).bit_length()
        part = (steps - 1) // width
        kept = np.unique(
            np.concatenate(
                [
                    [0, len(steps) - 1],
                    _lowest_of_each(part, values),
                    _lowest_of_each(part, -values),
                    _first_nan_of_each(part, values),
                    np.flatnonzero(np.diff(part)),
                    _spikes(values, at_most=limit // 6),
                    np.maximum(np.searchsorted(steps, self.pinned, side="right") - 1, 0),
                ]
            )
        )
        return Series(steps[kept].tolist(), values[kept].tolist(), self.count, self.stretches)


def _lowest_of_each(part: NDArray[np.int64], values: NDArray[np.float64]) -> NDArray[np.intp]:
    order = np.lexsort((values, part))  # NaN sorts last
    return order[np.unique(part[order], return_index=True)[1]]


def _first_nan_of_each(part: NDArray[np.int64], values: NDArray[np.float64]) -> NDArray[np.intp]:
    nans = np.flatnonzero(np.isnan(values))
    return nans[np.unique(part[nans], return_index=True)[1]]


def _spikes(values: NDArray[np.float64], at_most: int) -> NDArray[np.intp]:
    """Return the positions that stand out most from their neighbourhood."""
    padded = np.pad(values, (0, -len(values) % _NEIGHBOURHOOD), mode="reflect")
    blocks = np.nan_to_num(padded).reshape(-1, _NEIGHBOURHOOD)
    with np.errstate(all="ignore"):
        distance = np.abs(blocks - np.median(blocks, axis=1, keepdims=True))
        deviations = distance / np.median(distance, axis=1, keepdims=True)
    deviations = deviations.reshape(-1)[: len(values)]
    spikes = np.flatnonzero(deviations > _SPIKE_DEVIATIONS)
    return spikes[np.argsort(-deviations[spikes], kind="stable")[:at_most]]
