"""`mg.watch`: see a model learn, steer it while it does, and keep the record."""

from __future__ import annotations

import os
from collections.abc import Iterable
from contextlib import ExitStack
from types import TracebackType
from typing import TYPE_CHECKING, Any, Self

import numpy as np

from minigrad.diagnose.findings import DetectorRunner
from minigrad.recording.training.controls import StopTraining
from minigrad.recording.training.logged import read_logged
from minigrad.recording.training.model import WatchedModel
from minigrad.recording.training.recorder import Recorder
from minigrad.recording.training.records import (
    LOSS,
    MAX_LOGGED_NAMES,
    Finding,
    LoggedImages,
    LoggedText,
    RunRecord,
    Status,
    is_rate_or_speed,
    is_training_loss,
)
from minigrad.recording.training.series import Series
from minigrad.recording.training.shortcut import QuickRecorder
from minigrad.views.charts.view import ChartedView
from minigrad.views.common.live import LiveOutput, in_notebook
from minigrad.views.training import runfile
from minigrad.views.training.progress import ProgressLine, summary
from minigrad.views.training.source import DashboardSource

if TYPE_CHECKING:
    from matplotlib.figure import Figure

__all__ = ["Curve", "Run", "load_run", "watch"]

_KINDS: dict[type, str] = {LoggedImages: "images", LoggedText: "text"}


def watch(
    model: Any,
    optimizer: Any = None,
    *,
    name: str | None = None,
    every: int | None = None,
    show: bool = True,
    silence: Iterable[str] = (),
) -> Run:
    """Watch the training loop inside a `with` block. The loop itself needs no change.

    A notebook shows the live dashboard, and a terminal a progress line, unless `show` is False.
    `model` is a module, or a list or dict of modules or tensors. A step is a step of `optimizer`,
    or a backward pass if there is none. In a list or dict of optimizers, each gets a loss curve.
    The loss is recorded at every step, and the rest at least twice a second, or at each `every`-th
    step if that is given. `name` labels the run in `mg.compare`.
    Likely mistakes are shown and kept in `run.findings`, except those with a code in `silence`.

    >>> w = mg.tensor([4.0], requires_grad=True)
    >>> optimizer = optim.SGD([w], lr=0.25)
    >>> with mg.watch([w], optimizer, show=False) as run:
    ...     for _ in range(3):
    ...         optimizer.zero_grad()
    ...         (w * w).sum().backward()
    ...         optimizer.step()
    >>> run.history["loss"]
    [16.0, 4.0, 1.0]
    """
    if every is not None and (not isinstance(every, int | np.integer) or every < 1):
        raise ValueError(f"every counts steps, so it is a whole number from 1 up, not {every!r}.")
    watched = WatchedModel(model, optimizer)
    kind = " and ".join(each.kind for each in watched.describe_optimizers()) or "run"
    rates = [f"lr {group['lr']:.3g}" for group in watched.rate_groups()[:1]]
    record = RunRecord(", ".join([kind, *rates]) if name is None else str(name))
    recorder = QuickRecorder(watched, record, every)
    recorder.checkups.on_evidence = DetectorRunner(record.findings, recorder.guard, silence).review
    return Run(record, recorder, show)


def load_run(path: str | os.PathLike[str]) -> Run:
    """Read a run that `run.save` wrote as JSON. A notebook shows it with its whole dashboard."""
    return Run(runfile.read(path))


class Curve(list[float]):
    """The recorded values of one number. `.steps` says at which step each was seen."""

    steps: list[int]


class Run(ChartedView):
    """The record of a training run. `mg.watch` and `mg.load_run` make one."""

    _entry = DashboardSource.entry
    _formats = (".json", *ChartedView._formats)

    def __init__(
        self, record: RunRecord, recorder: Recorder | None = None, show: bool = True
    ) -> None:
        self._record, self._recorder, self._show = record, recorder, show
        self._logged_kinds: dict[str, str] = {}
        self._source = DashboardSource(record, recorder)
        self._live: LiveOutput | None = None
        self._shares_widget = False
        self._cleanup: ExitStack | None = None  # while it is watching

    # What it knows

    @property
    def record(self) -> RunRecord:
        """Everything that has been recorded."""
        if self._recorder:
            self._recorder.catch_up(waits=False)
        return self._record

    @property
    def name(self) -> str:
        """What `mg.compare` calls this run."""
        return self._record.name

    @property
    def steps(self) -> int:
        """The number of steps so far."""
        return self._record.steps

    @property
    def status(self) -> Status:
        """One of ready, running, paused, finished, stopped, interrupted and failed."""
        return self._record.status

    @property
    def history(self) -> dict[str, Curve]:
        """A copy of each curve: `"loss"`, `"lr"`, `"steps/s"` and whatever was given to `log`."""
        self._catch_up()
        losses = [each.loss for each in self.record.optimizers] or [LOSS]
        history = {}
        for name, series in (dict.fromkeys(losses, Series()) | self.record.series).items():
            history[name] = Curve(series.values)
            history[name].steps = list(series.steps)
        return history

    @property
    def findings(self) -> list[Finding]:
        """The likely mistakes seen so far, each once. A cause comes before its symptoms."""
        return list(self._record.findings)

    # What to record

    def log(self, /, **values: Any) -> None:
        """Record numbers, images or text at the latest step, as in `run.log(val_loss=0.31)`.

        A number with "loss" in its name is drawn on the loss chart, and any other gets its own.
        Strings, and images of shape `(N, 1 or 3, height, width)`, go to the Samples panel.
        """
        recorder = self._recorder_for("log")
        read = {_logged_name(name): read_logged(name, x, self.steps) for name, x in values.items()}
        kinds = {name: _KINDS.get(type(value), "a number") for name, value in read.items()}
        if len(self._logged_kinds | kinds) > MAX_LOGGED_NAMES:
            raise ValueError(
                f"a run logs at most {MAX_LOGGED_NAMES} names. "
                "Use the same name each time: its values become a curve."
            )
        for name, kind in kinds.items():
            if (earlier := self._logged_kinds.get(name, kind)) != kind:
                raise TypeError(
                    f"{name} was {earlier} before, and is {kind} now. Use another name."
                )
        self._logged_kinds |= kinds
        for name, value in read.items():
            recorder.log(name, value)

    def follow(self, parameter: str, index: int | tuple[int, ...]) -> None:
        """Show a weight in the Optimizer panel from now on: `run.follow("fc.weight", (3, 7))`."""
        self._recorder_for("follow").model.follow(parameter, index)

    # What to make of it

    def figure(
        self,
        panel: str = "overview",
        *,
        step: int | None = None,
        of: str | None = None,
        into: Figure | None = None,
    ) -> Figure:
        """A matplotlib figure: overview, loss, gradient flow, layers, optimizer, graph or samples.

        It shows the sample nearest to `step`, by default the last. `of` names the layer or the
        parameter, by default the first. To use `plt.show()`, pass `into=plt.figure()`.
        """
        from minigrad.views.training.figures.panels import panel_figure

        self._catch_up()
        title = f"{self.name} | {summary(self.record)}"
        return panel_figure(self.record, panel, title, step, of, into)

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the run as `.json`, as one offline `.html` page, or as `.png`, `.svg` or `.pdf`.

        Only the JSON can be read again, by `mg.load_run`, `mg.compare` and `minigrad replay`.
        """
        super().save(path)

    @property
    def widget(self) -> Any:
        """The dashboard as an ipywidgets widget. Taken before the `with` block, it is live."""
        if self._recorder is None:
            return super().widget
        self._live = self._live or LiveOutput(self._source)
        self._shares_widget = True
        return self._live.widget

    def __repr__(self) -> str:
        if self.status == "ready":
            return "<Run: not started. Put the training loop inside `with mg.watch(...):`>"
        return f"<Run {self.name}: {summary(self.record)}>"

    # Watching

    def __enter__(self) -> Self:
        recorder = self._recorder_for("watch more steps")
        if self._cleanup is not None:
            raise RuntimeError("this run is watching already. One `with` block is enough.")
        recorder.controls.reset()  # now, since a command may come as soon as the view is up
        with ExitStack() as cleanup:  # undoes what has been done if the rest fails
            if self._live or (self._show and in_notebook()):
                self._open_dashboard(recorder, cleanup)
            elif self._show:
                line = ProgressLine(self.record)
                line.start()
                cleanup.callback(line.stop)
                recorder.between_steps = line.refresh
            cleanup.callback(recorder.__exit__)
            recorder.start()
            self._cleanup = cleanup.pop_all()
        return self

    def __exit__(
        self,
        kind: type[BaseException] | None,
        error: BaseException | None,
        traceback: TracebackType | None,
    ) -> bool:
        recorder, cleanup, self._cleanup = self._recorder_for("stop"), self._cleanup, None
        with cleanup or ExitStack():
            recorder.finish(_status_after(error))
        return isinstance(error, StopTraining) and recorder.controls.stopping

    def _open_dashboard(self, recorder: Recorder, cleanup: ExitStack) -> None:
        live = self._live = self._live or LiveOutput(self._source)
        cleanup.callback(self._close_dashboard, live)
        live.listen()
        self._source.is_steerable = live.can_hear
        recorder.between_steps = live.poll
        self._record.status = "running"
        live.start(show=self._show)

    def _close_dashboard(self, live: LiveOutput) -> None:
        self._live = live if self._shares_widget else None
        live.finish(self, keep_widget=self._shares_widget)

    def _recorder_for(self, action: str) -> Recorder:
        if self._recorder is None:
            raise RuntimeError(f"a run read from a file cannot {action}. Start one with mg.watch.")
        return self._recorder

    def _catch_up(self) -> None:
        if self._recorder:
            self._recorder.catch_up()

    def _state(self) -> dict[str, Any]:
        self._catch_up()
        return self._source.still()

    def _contents(self, suffix: str) -> bytes:
        self._catch_up()
        return runfile.encode(self.record) if suffix == ".json" else super()._contents(suffix)

    def _title(self) -> str:
        return self.name

    def _repr_mimebundle_(self, **options: Any) -> dict[str, str]:
        if self.status == "ready":
            return {"text/plain": repr(self)}
        return super()._repr_mimebundle_(**options)


def _status_after(error: BaseException | None) -> Status:
    if error is None:
        return "finished"
    if isinstance(error, StopTraining):
        return "stopped"
    return "interrupted" if isinstance(error, KeyboardInterrupt) else "failed"


def _logged_name(name: str) -> str:
    return f"logged {name}" if is_training_loss(name) or is_rate_or_speed(name) else name
