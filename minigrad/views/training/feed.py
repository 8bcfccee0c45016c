"""A record as a stream of updates for a view: the first holds everything, the rest what is new."""

from collections.abc import Sequence
from typing import Any

from minigrad.recording.training.records import (
    LoggedImages,
    LoggedText,
    RunRecord,
    is_rate_or_speed,
)
from minigrad.recording.training.series import AVERAGE_REACH, Series
from minigrad.views.common.plain import to_plain

DIGITS = 7  # as many as a float32 has
STILL_POINTS = 6000  # of each curve, in a view that will get no more updates

# The small parts of a record, which every update holds whole.
_HEAD = {
    "name",
    "status",
    "steps",
    "seconds",
    "layers",
    "optimizers",
    "events",
    "findings",
    "rules",
}


class Feed:
    """Remembers what a view has been sent."""

    def __init__(self, record: RunRecord) -> None:
        self._record = record
        self.serial = -1
        self._forget()

    def _forget(self) -> None:
        self._head: dict[str, Any] = {}
        self._points: dict[str, tuple[list[int], int, int]] = {}  # steps, and lengths when sent
        self._frames: dict[str, list[LoggedImages | LoggedText]] = {}
        self._last_sample = 0
        self._graph_count = 0

    def update(self, whole: bool = False, **extras: Any) -> dict[str, Any] | None:
        """What is new since the last update, or None if nothing is. `extras` go into its head."""
        record = self._record
        if whole:
            self._forget()
        head = {name: part for name, part in vars(record).items() if name in _HEAD} | extras
        head = to_plain(head, DIGITS)
        series = [points for name in record.series if (points := self._new_points(name))]
        samples = [sample for sample in record.samples if sample.step > self._last_sample]
        frames = [new for name in record.frames if (new := self._new_frames(name))]
        if head == self._head and not (series or samples or frames):
            return None
        graphs = record.graphs[self._graph_count :]
        self._head, self._graph_count = head, len(record.graphs)
        self._last_sample = record.samples[-1].step if record.samples else 0
        self.serial += 1
        return {
            "serial": self.serial,
            "whole": whole,
            "run": head,
            "series": series,
            "samples": to_plain(samples, DIGITS),
            "kept": [sample.step for sample in record.samples],
            "graphs": graphs,
            "frames": frames,
        }

    def _new_frames(self, name: str) -> dict[str, Any] | None:
        sent, frames = self._frames.get(name, []), list(self._record.frames[name])
        if frames == sent:
            return None
        self._frames[name] = frames
        new = to_plain([frame for frame in frames if frame not in sent])
        return {"name": name, "new": new, "kept": [frame.step for frame in frames]}

    def _new_points(self, name: str) -> dict[str, Any] | None:
        series = self._record.series[name]
        steps, start, averaged = self._points.get(name, (series.steps, 0, 0))
        if steps is not series.steps:  # thinning makes new lists
            start = 0
        if start == len(series.steps):
            return None
        # New values change the windows that reach the last stretch.
        points = points_of(name, series, start, max(0, averaged - AVERAGE_REACH - 1))
        averaged = points["average"]["start"] + len(points["average"]["steps"])
        self._points[name] = (series.steps, len(series.steps), averaged)
        return points


def points_of(name: str, series: Series, start: int = 0, average_start: int = 0) -> dict[str, Any]:
    """A curve and its average as a view reads them, each from a position on."""
    average = _line(*average_of(name, series), average_start)
    return {"name": name, "average": average} | _line(series.steps, series.values, start)


def average_of(name: str, series: Series) -> tuple[list[float], list[float]]:
    """The rate and the speed are no noisy measurements of the model, so they have none."""
    return ([], []) if is_rate_or_speed(name) else series.average()


def _line(steps: Sequence[float], values: Sequence[float], start: int) -> dict[str, Any]:
    steps, values = to_plain(steps[start:], DIGITS), to_plain(values[start:], DIGITS)
    return {"start": start, "steps": steps, "values": values}
