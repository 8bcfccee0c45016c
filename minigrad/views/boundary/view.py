"""`mg.decision_boundary`: where a classifier of 2-d points draws its lines, as it learns."""

from __future__ import annotations

import base64
import math
import time
import warnings
from collections.abc import Callable, Sequence
from numbers import Real
from typing import TYPE_CHECKING, Any, Self

from minigrad.engine import Tensor
from minigrad.recording.training.schedule import Schedule
from minigrad.runtime.observers import Observer
from minigrad.views.boundary.regions import GRID, Frame, Plane, Regions
from minigrad.views.boundary.threshold import threshold_for
from minigrad.views.charts.view import ChartedView
from minigrad.views.common.live import LiveOutput, in_notebook
from minigrad.views.common.plain import to_plain

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_FRAMES = 48
MAX_STEP_RATIO = 1.1  # from one frame's step to the next, so that even a quick run plays smoothly


def decision_boundary(
    model: Callable[[Tensor], Tensor], x: Any, y: Any, *, threshold: float | None = None
) -> Boundary:
    """Show which class `model` gives to each place in the plane, behind the points `x`.

    `x` has the shape (N, 2), and `y` holds their classes: 0 to 7, or -1 and 1. The model gives a
    score for each class, or a single output that is above `threshold` for class 1. By default that
    is 0.5 for a probability or a fit to 0 and 1, and 0 for any other score. The view says which.
    In a `with` block around a training loop the view is live, and can be played back afterwards.

    >>> x, y = mg.tensor([[-1.0, 0.0], [2.0, 1.0]]), mg.tensor([0, 1])
    >>> mg.decision_boundary(lambda points: points[:, 0], x, y).accuracy
    1.0
    """
    if threshold is not None and not (isinstance(threshold, Real) and math.isfinite(threshold)):
        raise ValueError(f"threshold is a number such as 0 or 0.5, not {threshold!r}.")
    return Boundary(Plane(model, x, y), None if threshold is None else float(threshold))


class Boundary(ChartedView):
    """A classifier's regions over the steps of training. `mg.decision_boundary` makes one."""

    _entry = "boundary/boundary.js"

    def __init__(self, plane: Plane, threshold: float | None) -> None:
        self._recorder = _FrameRecorder(plane, threshold)
        self._live: LiveOutput | None = None
        self._shares_widget = False

    @property
    def accuracy(self) -> float:
        """The share of the points that the model got right when it was last asked."""
        return self._recorder.regions_near(None).accuracy

    def figure(self, *, step: int | None = None, into: Figure | None = None) -> Figure:
        """The frame nearest to `step`, by default the last, as a matplotlib figure."""
        from minigrad.views.boundary.figure import boundary_figure

        return boundary_figure(self._recorder.plane, self._recorder.regions_near(step), into)

    @property
    def widget(self) -> Any:
        """The view as an ipywidgets widget. Taken before the `with` block, it is live."""
        self._live = self._live or LiveOutput(self._recorder)
        self._shares_widget = True
        return self._live.widget

    def __repr__(self) -> str:
        return f"<Decision boundary at step {self._recorder.steps:,}: {self.accuracy:.1%} right>"

    def __enter__(self) -> Self:
        if self._live or in_notebook():
            self._live = self._live or LiveOutput(self._recorder)
            self._live.listen()
            self._live.start(show=not self._shares_widget)
            self._recorder.between_steps = self._live.poll
        self._recorder.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._recorder.__exit__()
        if live := self._live:
            self._live = live if self._shares_widget else None
            live.finish(self, keep_widget=self._shares_widget)

    def _state(self) -> dict[str, Any]:
        frames = self._recorder.frames
        return self._recorder.describe(frames, self._recorder.threshold(frames)) | {"whole": True}


class _FrameRecorder(Observer):
    """Takes a frame now and then as the model trains. It is the `LiveSource` of the view."""

    entry = Boundary._entry

    def __init__(self, plane: Plane, threshold: float | None) -> None:
        self.plane, self._given_threshold = plane, threshold
        self.frames = [plane.frame(step=0)]
        if threshold is not None and (count := self.frames[0].outputs.shape[1]) > 1:
            raise ValueError(f"threshold is for one output, and this model has {count}. Omit it.")
        self.steps = 0
        self.problem: str | None = None
        self.between_steps: Callable[[], None] = lambda: None
        self._schedule = Schedule()
        self._started_at = time.perf_counter()
        self._sent: tuple[int, str | None, float | None] = (-1, None, None)

    def on_backward_start(self, roots: Sequence[Any]) -> None:
        # The weights are those after the last step, whether an optimizer made it or not.
        is_due = self._schedule.is_due(self.steps, self._now(), surprise=0.0)
        if is_due or self.steps > self.frames[-1].step * MAX_STEP_RATIO:
            self._take_frame()
        self.steps += 1
        self.between_steps()

    def __exit__(self, *exception: object) -> None:
        super().__exit__()
        self._take_frame()

    def threshold(self, frames: list[Frame]) -> float | None:
        """One for all frames, since an untrained model does not show what its output will mean."""
        if frames[0].outputs.shape[1] > 1 or self._given_threshold is not None:
            return self._given_threshold
        return threshold_for([f.evidence for f in frames if f.evidence])

    def regions_near(self, step: int | None) -> Regions:
        frames = self.frames
        frame = frames[-1] if step is None else min(frames, key=lambda f: abs(f.step - step))
        return self.plane.regions(frame, self.threshold(frames))

    def update(self, whole: bool) -> dict[str, Any] | None:
        frames, (last_step, last_problem, last_threshold) = self.frames, self._sent
        threshold = self.threshold(frames)
        whole = whole or threshold != last_threshold
        new = [frame for frame in frames if whole or frame.step > last_step]
        if not new and self.problem == last_problem:
            return None
        self._sent = (frames[-1].step, self.problem, threshold)
        kept = [frame.step for frame in frames]
        return self.describe(new, threshold) | {"whole": whole, "kept": kept}

    def receive(self, message: dict[str, Any]) -> None:
        """The view has no controls that need Python."""

    def describe(self, frames: list[Frame], threshold: float | None) -> dict[str, Any]:
        plane = self.plane
        return {
            "grid": GRID,
            "xlim": plane.xlim,
            "ylim": plane.ylim,
            "points": to_plain(plane.points.tolist(), digits=5),
            "labels": plane.labels.tolist(),
            "frames": [_data_of(plane.regions(frame, threshold)) for frame in frames],
            "problem": self.problem,
        }

    def _take_frame(self) -> None:
        if self.problem or self.steps == self.frames[-1].step:
            return
        started_at = self._now()
        try:
            frames = [*self.frames, self.plane.frame(self.steps)]
        except Exception as error:  # the view ends here, and training goes on
            self.problem = f"The model failed on the grid at step {self.steps}: {error!r}"
            warnings.warn(self.problem, RuntimeWarning, stacklevel=1)
            return
        if len(frames) > MAX_FRAMES:
            inner = range(1, len(frames) - 1)
            del frames[min(inner, key=lambda i: _gap(frames[i - 1].step, frames[i + 1].step))]
        self.frames = frames  # a new list, because the sending thread may be reading the old one
        self._schedule.note_sample(self.steps, started_at)
        self._schedule.charge(self._now() - started_at)

    def _now(self) -> float:
        return time.perf_counter() - self._started_at


def _gap(earlier: int, later: int) -> float:
    """The boundary moves most at the start, so a gap there counts for more."""
    return later**0.5 - earlier**0.5


def _data_of(frame: Regions) -> dict[str, Any]:
    return {
        "step": frame.step,
        "accuracy": frame.accuracy,
        "threshold": frame.threshold,
        "finite": frame.is_finite,
        "classes": base64.b64encode(frame.classes.tobytes()).decode(),
        "margins": base64.b64encode(frame.margins.tobytes()).decode(),
    }
