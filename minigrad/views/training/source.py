"""Between a run and its dashboard: data goes out, and the controls' commands come in."""

import secrets
from contextlib import nullcontext
from dataclasses import replace
from importlib.util import find_spec
from typing import Any

from minigrad.recording.graph.record import Graph
from minigrad.recording.training.recorder import Recorder
from minigrad.recording.training.records import RunRecord
from minigrad.views.training.feed import STILL_POINTS, Feed
from minigrad.views.training.progress import why_no_loss


class DashboardSource:
    """A `LiveSource` for a run. One that was read from a file has no `recorder`."""

    entry = "training/dashboard.js"

    def __init__(self, record: RunRecord, recorder: Recorder | None) -> None:
        self._record, self._recorder = record, recorder
        self._feed = Feed(record)
        self._id = secrets.token_hex(8)
        self._problem: str | None = None
        self._commands = 0  # heard so far, so that a view can tell when its own has arrived
        self.is_steerable = False

    def update(self, whole: bool) -> dict[str, Any] | None:
        """What a live view has not been sent yet."""
        with self._lock():
            if self._recorder:
                self._recorder.catch_up(waits=False)
            update = self._feed.update(whole, **self._extras(live=True))
        return update and _laid_out(update)

    def still(self) -> dict[str, Any]:
        """Everything, for a view that will get no updates. It is saved, so curves are thinned."""
        with self._lock():
            series = {name: s.thinned(STILL_POINTS) for name, s in self._record.series.items()}
            feed = Feed(replace(self._record, series=series))
            update = feed.update(whole=True, **self._extras(live=False))
        return _laid_out(update or {})

    def receive(self, message: dict[str, Any]) -> None:
        """Pass a control's command on. If it fails, the dashboard says why."""
        assert self._recorder is not None
        controls, self._problem = self._recorder.controls, None
        try:
            match message:
                case {"command": "pause" | "resume" | "step" | "stop" as command}:
                    getattr(controls, command)()
                case {"command": "rate", "rate": rate}:
                    controls.hold_rate(None if rate is None else float(rate))
                case {"command": "follow", "parameter": name, "index": index}:
                    self._recorder.model.follow(name, tuple(index))
                case _:
                    raise ValueError(f"unknown command {message!r}")
        except Exception as error:
            self._problem = f"{type(error).__name__}: {error}"
        self._commands += 1

    def _lock(self) -> Any:
        return self._recorder.lock if self._recorder else nullcontext()

    def _extras(self, live: bool) -> dict[str, Any]:
        recorder = self._recorder if live else None
        return {
            "id": self._id,
            "live": live,
            "steerable": live and self.is_steerable,
            "commands": self._commands if live else 0,
            "wish": recorder.controls.wish if recorder else None,
            "rate": recorder.rate_override.own_rate() if recorder else None,
            "held_rate": recorder.controls.held_rate if recorder else None,
            "why_no_loss": why_no_loss(self._record),
            "problem": self._problem if live else None,
        }


def _laid_out(update: dict[str, Any]) -> dict[str, Any]:
    """A record holds only a graph's structure, so that training never needs Graphviz."""
    if update["graphs"] and not find_spec("pygraphviz"):  # The other panels work without it.
        update["graphs"] = []
    if update["graphs"]:
        from minigrad.views.graph.drawing import Drawing

        update["graphs"] = [Drawing(Graph.from_json(graph)).to_json() for graph in update["graphs"]]
    return update
