"""Bring the contents of an older run file up to the present version."""

from typing import Any

import msgspec
import numpy as np

from minigrad.recording.training.records import (
    LOSS,
    SPEED,
    LayerInfo,
    OptimizerInfo,
    is_rate_or_speed,
)
from minigrad.recording.training.series import Series
from minigrad.views.common.plain import to_plain

# Version 1 thinned a curve of more than 100,000 points, and left at least 10,000 of them.
_THINNED_BEYOND, _FEWEST_LEFT = 100_000, 10_000


class _Update(msgspec.Struct):
    weights: list[dict[str, Any]]


class _Sample(msgspec.Struct):
    updates: dict[str, _Update] = {}


class _Run(msgspec.Struct):
    """The parts of version 1 that are read here. The reader checks the rest afterwards."""

    optimizer: str | None
    steps: int
    layers: list[LayerInfo]
    series: dict[str, Series]
    samples: list[_Sample]


def from_version_1(run: Any) -> dict[str, Any]:
    """Version 1 had one optimizer, no images or text, and no stretches in its curves."""
    old = msgspec.convert(run, _Run, strict=False)
    for sample in run["samples"]:
        sample["is_partial"] = False
        for update in sample.get("updates", {}).values():
            for weight in update["weights"]:
                weight["is_chosen"] = False
    parameters = [parameter.name for layer in old.layers for parameter in layer.parameters]
    rates = [name for name in old.series if is_rate_or_speed(name) and name != SPEED]
    optimizers = [OptimizerInfo(old.optimizer, parameters, LOSS, rates)] if old.optimizer else []
    for name, series in old.series.items():
        _summarize(series, old.steps)
        run["series"][name] |= {"count": series.count, "stretches": to_plain(series.stretches)}
    return run | {"optimizers": to_plain(optimizers), "images": {}, "texts": {}}


def _summarize(series: Series, run_steps: int) -> None:
    """Where only extremes were kept the mean is lost, so the average begins after that part."""
    start = 0
    if run_steps > _THINNED_BEYOND and len(series.steps) >= _FEWEST_LEFT:
        gaps = np.diff(series.steps)
        if (uneven := np.flatnonzero(gaps != gaps[-1])).size:
            start = int(uneven[-1]) + 1
            series.count = series.steps[start] // max(1, int(gaps[-1]))
    for step, value in zip(series.steps[start:], series.values[start:], strict=True):
        series.summarize(step, value)
