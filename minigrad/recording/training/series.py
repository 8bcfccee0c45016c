"""A number recorded over the steps of a run, in bounded memory."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Annotated

import numpy as np
from msgspec import Meta
from numpy.typing import NDArray

MAX_POINTS = 100_000

Count = Annotated[int, Meta(ge=0, le=2**53)]  # a browser holds no larger integer exactly

# A spike lies this many typical deviations from the median of the points around it.
_SPIKE_DEVIATIONS = 8
_NEIGHBOURHOOD = 64


@dataclass
class Series:
    """Values and the steps at which they were seen. Past `MAX_POINTS`, it thins itself."""

    steps: Annotated[list[Count], Meta(max_length=MAX_POINTS)] = field(default_factory=list)
    values: list[float] = field(default_factory=list)

    def __post_init__(self) -> None:
        if len(self.steps) != len(self.values):
            raise ValueError(f"{len(self.steps)} steps do not match {len(self.values)} values")
        if self.steps != sorted(self.steps):
            raise ValueError("the steps are out of order")

    def append(self, step: int, value: float) -> None:
        """Add a point at the end."""
        self.steps.append(step)
        self.values.append(value)
        self.trim()

    def trim(self) -> None:
        """Keep within the limit, and drop a point that an interrupt left without its value."""
        del self.steps[len(self.values) :]
        if len(self.steps) > MAX_POINTS:
            thin = self.thinned(MAX_POINTS)
            self.steps, self.values = thin.steps, thin.values

    def thinned(self, limit: int) -> Series:
        """Return at most `limit` points that draw the same picture.

        The run is cut into equal stretches, and each keeps its lowest value, its highest and its
        first NaN. Spikes are kept on top of that, in case two of them share a stretch.
        """
        if len(self.steps) <= limit:
            return Series(list(self.steps), list(self.values))
        steps, values = np.array(self.steps), np.array(self.values)
        # With a power of two, later and wider stretches are made of whole earlier ones.
        width = 1 << int((steps[-1] - steps[0]) // (limit // 5)).bit_length()
        stretch = steps // width
        kept = np.unique(
            np.concatenate(
                [
                    [0, len(steps) - 1],
                    _lowest_of_each(stretch, values),
                    _lowest_of_each(stretch, -values),
                    _first_nan_of_each(stretch, values),
                    _spikes(values, at_most=limit // 5),
                ]
            )
        )
        return Series(steps[kept].tolist(), values[kept].tolist())


def _lowest_of_each(stretch: NDArray[np.int64], values: NDArray[np.float64]) -> NDArray[np.intp]:
    order = np.lexsort((values, stretch))  # NaN sorts last
    return order[np.unique(stretch[order], return_index=True)[1]]


def _first_nan_of_each(stretch: NDArray[np.int64], values: NDArray[np.float64]) -> NDArray[np.intp]:
    nans = np.flatnonzero(np.isnan(values))
    return nans[np.unique(stretch[nans], return_index=True)[1]]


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
