"""`mg.compare`: several runs on the same axes."""

from __future__ import annotations

import os
from typing import TYPE_CHECKING, Any

from minigrad.recording.training.records import RunRecord
from minigrad.views.charts.view import ChartedView
from minigrad.views.common.plain import to_plain
from minigrad.views.training import runfile
from minigrad.views.training.feed import STILL_POINTS, points_of
from minigrad.views.training.progress import summary

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from minigrad.views.training.dashboard import Run

__all__ = ["Comparison", "compare"]

MAX_RUNS = 8  # more colors cannot be told apart


def compare(
    *runs: Run | str | os.PathLike[str], **named: Run | str | os.PathLike[str]
) -> Comparison:
    """Overlay runs, or saved runs' files: `mg.compare(a, b)` or `mg.compare(slow=a, fast=b)`."""
    if not 0 < len(runs) + len(named) <= MAX_RUNS:
        raise ValueError(f"compare takes 1 to {MAX_RUNS} runs, not {len(runs) + len(named)}.")
    records: dict[str, RunRecord] = {}
    for given, run in [*((None, run) for run in runs), *named.items()]:
        record = _record_of(run)
        name = given or record.name
        records[f"{name} ({len(records) + 1})" if name in records else name] = record
    return Comparison(records)


def _record_of(run: Any) -> RunRecord:
    if isinstance(run, str | os.PathLike):
        return runfile.read(run)
    if not isinstance(getattr(run, "record", None), RunRecord):
        hint = " Unpack a list with *, or a dict with **." if isinstance(run, list | dict) else ""
        raise TypeError(f"compare takes runs from mg.watch, not a {type(run).__name__}.{hint}")
    return run.record


class Comparison(ChartedView):
    """The curves and the gradient flow of several runs. `mg.compare` makes one."""

    _entry = "training/comparison.js"

    def __init__(self, records: dict[str, RunRecord]) -> None:
        self._records = records

    def figure(self, *, into: Figure | None = None) -> Figure:
        """The curves as a matplotlib figure. To use `plt.show()`, pass `into=plt.figure()`."""
        from minigrad.views.training.figures.curves import comparison_figure

        return comparison_figure(self._records, into)

    def __repr__(self) -> str:
        lines = [f"  {name}: {summary(record)}" for name, record in self._records.items()]
        return "\n".join([f"Comparison of {len(lines)} runs", *lines])

    def _title(self) -> str:
        return " and ".join(self._records)

    def _state(self) -> dict[str, Any]:
        return {"runs": [_data_of(name, record) for name, record in self._records.items()]}


def _data_of(name: str, record: RunRecord) -> dict[str, Any]:
    weights = [layer.parameters[0].name for layer in record.layers]
    flow = [
        {"step": s.step, "sizes": [s.sizes[w].gradient if w in s.sizes else None for w in weights]}
        for s in record.samples
    ]
    return {
        "name": name,
        "steps": record.steps,
        "series": [points_of(n, s.thinned(STILL_POINTS)) for n, s in record.series.items()],
        "flow": to_plain(flow, digits=4),
    }
