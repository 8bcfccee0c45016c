"""The observer that follows a training loop and keeps its record.

A step goes: backward pass (perhaps several), update, end. With an `Optimizer`, its `step()` is
the update. Without one, the update is whatever happens between one backward pass and the next.
Most steps cost a few microseconds here; the `Schedule` picks some for the probes.
"""

from __future__ import annotations

import math
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from typing import Any

from minigrad.engine import Tensor
from minigrad.recording.training.curves import Curves
from minigrad.recording.training.forward import ForwardPass
from minigrad.recording.training.measure import TransferBatch
from minigrad.recording.training.probes import PROBES
from minigrad.recording.training.records import LOSS, RATE, SPEED, RunRecord, Sample, Status
from minigrad.recording.training.sampling import Sampling
from minigrad.recording.training.schedule import Schedule, Surprise
from minigrad.recording.training.steering import Steering, StopTraining, set_rate
from minigrad.recording.training.subject import Subject
from minigrad.runtime import backend
from minigrad.runtime.backend import Array
from minigrad.runtime.observers import Observer
from minigrad.scalar import Value

MAX_RATES = 8  # parameter groups whose rate is recorded
SPEED_SECONDS = 0.3  # over which steps are counted


class Recorder(Observer):
    """Fills `record` while it observes. Another thread may read the record if it holds `lock`."""

    def __init__(self, subject: Subject, record: RunRecord, every: int | None = None) -> None:
        self.subject, self.record = subject, record
        self.lock = threading.RLock()
        self.steering = Steering()
        self.probes = list(PROBES)
        self.logged_names: set[str] = set()
        self.between_steps: Callable[[], None] = lambda: None  # also called all through a pause
        self.transfers = TransferBatch()
        self._curves = Curves(record, self.transfers)
        self._schedule, self._surprise = Schedule(every), Surprise()
        self._sampling: Sampling | None = None  # if this step is being sampled
        self._pass_loss: Array | float | None = None  # while a backward pass of ours runs
        self._step_loss: Array | float | None = None  # summed over this step's passes
        self._is_updating = False
        self._is_sorted = False
        self._held_rate: float | None = None
        self._started_at = 0.0
        self._speed_since = (0, 0.0)
        record.layers = [layer.describe() for layer in subject.layers]

    def start(self) -> None:
        """Start the clock and the observing."""
        self._started_at = time.perf_counter() - self.record.seconds
        self.record.status = "running"
        self.__enter__()

    def finish(self, status: Status) -> None:
        """Stop observing, and complete the record."""
        self.__exit__()
        self.record.status = status
        if self._is_updating and not self.subject.announces_steps:
            self._end_update()
        self._sampling = self._pass_loss = self._step_loss = None
        self._is_updating = False
        with self.lock:
            self.record.seconds = self._now()
            if self.record.steps and SPEED not in self.record.series:
                self._note_speed()
            self._curves.deliver()

    def log(self, name: str, number: Array | float) -> None:
        """Add a point to a curve of the user's, at the latest step."""
        with self.lock:
            self.logged_names.add(name)
            self._curves.add(name, number)
            if self._curves.is_full or self.record.status not in ("running", "paused"):
                self._curves.deliver()

    def catch_up(self) -> None:
        """Bring the curves up to the latest step. On a GPU this waits for the device."""
        with self.lock:
            self._curves.deliver()

    # The engine's events

    def on_backward_start(self, roots: Sequence[Any]) -> None:
        self._pass_loss = None
        if not self.subject.is_behind(roots):
            return  # some other model's loss
        if self._is_updating and not self.subject.announces_steps:
            self._obey(was_sampled=self._end_update())
        if self._step_loss is not None and not self.subject.has_gradients():
            self._step_loss = self._sampling = None  # zero_grad() threw the earlier passes away
        loss = self._pass_loss = _sum([*map(number_in, roots)])
        self._consider_sampling(self._surprise.of(loss) if isinstance(loss, float) else 0.0)
        if self._sampling and not self._sampling.has_seen_backward:
            with self._timed():
                forward = ForwardPass(roots[0], self.subject)
                self._sort_layers(forward)
                self._sampling.tell("before_backward", forward)

    def on_gradient(self, node: Any, gradient: Any) -> None:
        if self._sampling and self._pass_loss is not None and not self._sampling.has_seen_backward:
            with self._timed():
                self._sampling.tell("on_gradient", node, gradient)

    def on_backward_end(self, roots: Sequence[Any]) -> None:
        loss, self._pass_loss = self._pass_loss, None
        if loss is None:
            return
        self._step_loss = loss if self._step_loss is None else _sum([self._step_loss, loss])
        if self._sampling:
            self._sampling.has_seen_backward = True
        if not self.subject.announces_steps:
            self._begin_update()
            self._count_step()

    def on_step_start(self, optimizer: Any) -> None:
        if optimizer is self.subject.optimizer:
            if self._step_loss is None:
                self._consider_sampling(surprise=0.0)
            self._begin_update()

    def on_step_end(self, optimizer: Any) -> None:
        if optimizer is self.subject.optimizer and self._is_updating:
            self._count_step()
            self._obey(was_sampled=self._end_update())

    # The parts of a step

    def _consider_sampling(self, surprise: float) -> None:
        step, now = self.record.steps + 1, self._now()
        is_due = self._schedule.is_due(step, now, surprise)
        if not self._sampling and (is_due or self.steering.pausing or self.steering.stopping):
            self._schedule.note_sample(step, now, surprise)
            self._sampling = Sampling(self.probes, self.subject, self.transfers, self.record)
        if self._sampling:
            self._sampling.surprise = max(self._sampling.surprise, surprise)

    def _sort_layers(self, forward: ForwardPass) -> None:
        if not self._is_sorted:
            self._is_sorted = True
            self.subject.sort_by_depth(list(forward.uses))
            self.record.layers = [layer.describe() for layer in self.subject.layers]

    def _begin_update(self) -> None:
        self._is_updating = True
        held = self.steering.held_rate
        if held is not None and (groups := self.subject.rate_groups()):
            set_rate(groups, held)
        if held != self._held_rate:
            self._held_rate = held
            text = "rate released" if held is None else f"rate {held:g}"
            with self.lock:
                self.record.add_event("rate", text, step=self.record.steps + 1)
        if self._sampling:
            with self._timed():
                self._sampling.tell("before_update")

    def _count_step(self) -> None:
        with self.lock:
            record = self.record
            record.steps += 1
            record.seconds = self._now()
            if self._step_loss is not None:
                self._curves.add(LOSS, self._step_loss)
                self._step_loss = None
            for i, group in enumerate(self.subject.rate_groups()[:MAX_RATES]):
                self._curves.add(f"{RATE}[{i}]" if i else RATE, group["lr"])
            if record.seconds - self._speed_since[1] >= SPEED_SECONDS:
                self._note_speed()

    def _note_speed(self) -> None:
        (steps, seconds), record = self._speed_since, self.record
        self._curves.add(SPEED, (record.steps - steps) / (record.seconds - seconds))
        self._speed_since = (record.steps, record.seconds)

    def _end_update(self) -> bool:
        """Complete this step's sample, and say whether there was one."""
        sampling, self._sampling, self._is_updating = self._sampling, None, False
        if sampling is None:
            if self._curves.is_full:
                self.catch_up()
            return False
        with self._timed(), self.lock:
            sampling.tell("after_update")
            self._curves.deliver()  # the step's only transfer
            sample = Sample(self.record.steps, sampling.surprise)
            sampling.tell("write", sample)
            if self.record.samples and _is_sound(self.record.samples[-1]) and not _is_sound(sample):
                sample.surprise = math.inf
            self.record.add_sample(sample)
        return True

    def _obey(self, was_sampled: bool) -> None:
        """Pause or stop if asked to, but only after a step that the panels can show."""
        self.between_steps()
        if was_sampled and self.steering.pausing:
            paused_at, self.record.status = time.perf_counter(), "paused"
            try:
                self.steering.wait(meanwhile=self.between_steps)
            finally:
                self._started_at += time.perf_counter() - paused_at
                self.record.status = "running"
        if was_sampled and self.steering.stopping:
            raise StopTraining

    def _now(self) -> float:
        """Seconds of training so far, without the pauses."""
        return time.perf_counter() - self._started_at

    @contextmanager
    def _timed(self) -> Iterator[None]:
        started_at = time.perf_counter()
        yield
        self._schedule.charge(time.perf_counter() - started_at)


def number_in(loss: Tensor | Value) -> Array | float:
    """The mean of a tensor: as a float, or still on its GPU."""
    if isinstance(loss, Value):
        return loss.data
    array = loss.array
    if backend.on_gpu(array):
        with backend.using(loss.device):
            return array.mean() if array.dtype.kind == "f" else array.astype("float32").mean()
    return float(array.item() if array.size == 1 else array.mean())


def _sum(numbers: list[Array | float]) -> Array | float:
    if len(numbers) == 1:
        return numbers[0]
    with backend.using(backend.device_of(numbers[0])):
        return sum(numbers[1:], start=numbers[0])


def _is_sound(sample: Sample) -> bool:
    return all(math.isfinite(s.weight + (s.gradient or 0.0)) for s in sample.sizes.values())
