"""The observer that follows a training loop, and keeps its record and its evidence.

A step goes: backward pass (perhaps several), update, end. With an `Optimizer`, its `step()` is
the update. Without one, the update is whatever happens between one backward pass and the next.
Most steps are only counted, and their ops go unheard. Two schedules pick some for the probes: a
*sample* is for the dashboard, and a *checkup* for the detectors. A step that is both has one set.
"""

import math
import threading
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import replace
from typing import Any

import numpy as np

from minigrad.recording.training.controls import Controls, RateOverride, StopTraining
from minigrad.recording.training.curves import Curves
from minigrad.recording.training.evidence.checkups import Checkups
from minigrad.recording.training.forward import ForwardGraph
from minigrad.recording.training.guard import SEARCH, ErrorGuard
from minigrad.recording.training.last_step import LastStep
from minigrad.recording.training.measure import TransferBatch, number_in, total
from minigrad.recording.training.model import WatchedModel, WatchedOptimizer
from minigrad.recording.training.probes import SAMPLE_PROBES, SHARED_PROBES, Probe
from minigrad.recording.training.records import (
    LoggedImages,
    LoggedText,
    RunRecord,
    Status,
    StepSample,
)
from minigrad.recording.training.schedule import Schedule, Surprise
from minigrad.recording.training.turns import Turns
from minigrad.runtime.backend import Array
from minigrad.runtime.observers import Observer, state

GRAPH = "the reading of the graph"


class Recorder(Observer):
    """Fills `record` while it observes. Another thread may read the record if it holds `lock`."""

    def __init__(self, model: WatchedModel, record: RunRecord, every: int | None = None) -> None:
        self.model, self.record = model, record
        self.lock = threading.RLock()
        self.controls, self.guard = Controls(), ErrorGuard(record)
        self.rate_override = RateOverride(model)
        self.probes = list(SAMPLE_PROBES)
        self.between_steps: Callable[[], None] = lambda: None  # also called all through a pause
        self._transfers = TransferBatch()
        self._curves = Curves(record, self._transfers)
        self.checkups = Checkups(model, self._transfers, record, self.guard)
        self._schedule, self._turns = Schedule(every), Turns(model)
        self._surprises: dict[tuple[WatchedOptimizer, ...], Surprise] = defaultdict(Surprise)
        self._sample, self._last_step = StepSample(0), LastStep(model)
        self._sampling: list[Probe] = []  # if this step is being sampled
        self._measured_pass: tuple[ForwardGraph, list[Probe]] | None = None
        self._pass_loss: Array | float | None = None  # while a backward pass of ours runs
        self._reached: tuple[WatchedOptimizer, ...] = ()  # by that pass
        self._is_sample_wanted = False  # of the next step to begin
        self._is_updating = self._is_sorted = False
        self._held_rate: float | None = None
        self._started_at = 0.0
        record.layers = [layer.describe() for layer in model.layers]
        record.optimizers = model.describe_optimizers()

    def start(self) -> None:
        """Start the clock and the observing, or go on after a break."""
        self._started_at = time.perf_counter() - self.record.seconds
        self.record.status, self.checkups.evidence.ending = "running", None
        self.checkups.counter.switch(on=True)
        self.__enter__()

    def finish(self, status: Status) -> None:
        """Stop observing, and complete the record."""
        self.__exit__()
        self.rate_override.undo()
        self.record.status = status
        self._search(self.checkups.catch_up, True)
        self.checkups.counter.switch(on=False)
        if self._is_updating and not self.model.announces_steps:
            self._end_update()
        self._end_step()
        self._sample_last_step()
        self._turns.losses.clear()
        self._measured_pass = self._pass_loss = None
        self._sampling, self._is_updating = [], False
        with self.lock:
            self.record.seconds = self._now()
            self._curves.finish()
            self._transfers.fetch()
            self.checkups.evidence.ending = status
            self.checkups.show(self.record.steps)

    def log(self, name: str, value: LoggedImages | LoggedText | Array | float) -> None:
        """Add images, a text or a point of a curve, at the latest step."""
        with self.lock:
            if isinstance(value, LoggedImages | LoggedText):
                self.record.add_frame(name, value)
            else:
                self._curves.add(name, value)
            if self.record.status not in ("running", "paused"):
                self._transfers.fetch()

    def catch_up(self, waits: bool = True) -> None:
        """Bring the record up to the latest step, but for numbers on a GPU only if it `waits`."""
        if waits:
            with self.lock:
                self._transfers.fetch()

    # The engine's events

    def on_op(self, name: str, arguments: Sequence[Any], output: Any) -> None:
        if self.checkups.schedule.passes_left <= 1:
            self._search(self.checkups.notes.note_op, name, arguments, output)

    def on_module_start(self, module: Any, inputs: tuple[Any, ...]) -> None:
        if id(module) in (modes := self.checkups.counter.modes).layers:
            self._search(modes.note_call, module, inputs, self.record.steps)
        if self.checkups.schedule.passes_left <= 1:
            self._search(self.checkups.notes.note_inputs, module, inputs)

    def on_module_end(self, module: Any, inputs: tuple[Any, ...], output: Any) -> None:
        if self.checkups.schedule.passes_left <= 1:
            self._search(self.checkups.notes.note_output, module, output)

    def on_backward_start(self, roots: Sequence[Any]) -> None:
        if self._is_inner_pass():
            return
        self._drop_failed_pass()
        reached = self._reached = self.model.reached_by(roots)
        loss = self._pass_loss = total([*map(number_in, roots)]) if reached else None
        is_checked = self._search(self.checkups.is_due, roots[0], loss)
        if not reached:  # it is some other model's loss
            return
        if not self.model.announces_steps:
            self._end_update()
            self._apply_controls(was_sampled=self._end_step())
        if self._turns.before_pass(reached):
            self._sampling = []  # zero_grad() threw the earlier passes away
        surprise = self._surprises[reached].of(loss) if isinstance(loss, float) else 0.0
        is_sampled = self._is_sample_due(surprise)
        if is_sampled or is_checked:
            self._start_probes(roots[0], is_sampled, is_checked)

    def on_gradient(self, node: Any, gradient: Any) -> None:
        if self._measured_pass:
            forward, probes = self._measured_pass
            with self._timed():
                self.guard.run(GRAPH, forward.on_gradient, node, gradient)
                if getattr(node.op, "is_fused", False):
                    self.guard.tell(probes, "on_gradient", node, gradient)

    def on_backward_end(self, roots: Sequence[Any]) -> None:
        if self._is_inner_pass():
            return
        if self._measured_pass:
            forward, probes = self._measured_pass
            with self._timed():
                self.guard.tell(probes, "after_backward", forward)
        loss, self._pass_loss, self._measured_pass = self._pass_loss, None, None
        self._search(self.checkups.after_pass, roots[0], loss is not None)
        self._hear_ops(self.checkups.wants_ops())
        if loss is not None:
            self._turns.after_pass(self._reached, loss)
            if not self.model.announces_steps:
                self._begin_update()
                self._count_step()
                self.rate_override.apply_in_next_step(self._held_rate)

    def on_step_start(self, optimizer: Any) -> None:
        if self.checkups.counter.is_on:
            self._search(self.checkups.counter.before_step, optimizer)
        if watched := self.model.watched(optimizer):
            self._drop_failed_pass()
            self.model.turn = watched
            if self._turns.taken:
                self._place_turn(watched)
            is_first = not self._turns.taken
            is_unseen = self._turns.sample or (is_first and watched not in self._turns.losses)
            if is_unseen and not self._sampling and self._is_sample_due(surprise=0.0):
                self._start_probes(None, is_sampled=True, is_checked=False)
            self._begin_update()

    def on_step_end(self, optimizer: Any) -> None:
        self._search(self.checkups.after_step, optimizer)
        if optimizer is self.model.turn.source and self._is_updating:
            self._count_step()
            self.rate_override.undo()
            self._end_update()
            if self._turns.is_complete:
                self._apply_controls(was_sampled=self._end_step())

    # The parts of a step

    def _is_inner_pass(self) -> bool:
        """A hook's pass is part of the outer one, and a line search's is part of the update."""
        is_trial = self._is_updating and getattr(self.model.turn.source, "_is_stepping", False)
        return state.in_backward or is_trial

    def _drop_failed_pass(self) -> None:
        """A backward pass that raised has sent no `on_backward_end`."""
        if self._measured_pass and not state.in_backward:
            self._measured_pass, self._sampling = None, []

    def _is_sample_due(self, surprise: float) -> bool:
        """Whether a sample begins now. One that an earlier pass began only notes the surprise."""
        step, now = self.record.steps + 1, self._now()
        is_due = self._schedule.is_due(step, now, surprise)
        if self._sampling and self._sample.step == step:
            self._sample.surprise = max(self._sample.surprise, surprise)
            return False
        if is_due or self.controls.pausing or self.controls.stopping:
            self._schedule.note_sample(step, now, surprise)
            self._is_sample_wanted = True
        if self._is_sample_wanted or self._turns.sample:
            self._sample = StepSample(step, surprise)
            return True
        return False

    def _place_turn(self, optimizer: WatchedOptimizer) -> None:
        """Only now is it known whether this turn begins a step, and so whether it is sampled."""
        if optimizer in self._turns.taken:
            if not self._is_sample_wanted:
                self._sampling = []
            self._apply_controls(was_sampled=self._end_step())
        elif self._turns.sample is None:
            self._sampling = []

    @np.errstate(all="ignore")
    def _start_probes(self, loss: Any, is_sampled: bool, is_checked: bool) -> None:
        """`loss` is None in a step that has no backward pass."""
        kinds = [*SHARED_PROBES, *(self.probes if is_sampled else ())]
        sample = self._sample if is_sampled else StepSample(0)
        probes = [kind(self.model, self._transfers, self.record, sample) for kind in kinds]
        started_at = time.perf_counter()
        self.guard.tell(probes, "prepare")
        if loss is not None and (forward := self.guard.run(GRAPH, self._read_graph, loss)):
            self.guard.tell(probes, "before_backward", forward)
            shared = probes[: len(SHARED_PROBES)]
            checkup = is_checked and self._search(self.checkups.begin, forward, shared, sample)
            self._measured_pass = forward, [*probes, checkup] if checkup else probes
            self._hear_ops(True)
        if is_sampled:
            self._sampling = probes
            self._schedule.charge(time.perf_counter() - started_at)

    def _read_graph(self, loss: Any) -> ForwardGraph:
        forward = ForwardGraph(loss, self.model, self._transfers)
        if not self._is_sorted:
            self.model.sort_by_depth(list(forward.uses))
            self.record.layers = [layer.describe() for layer in self.model.layers]
            self._is_sorted = True
        return forward

    def _begin_update(self) -> None:
        self._is_updating = True
        step = self.record.steps + (not self._turns.taken)
        self._last_step.before_update(step, bool(self._sampling), self.model.turn.parameters)
        held = self.controls.held_rate
        self.rate_override.apply(held)
        if held != self._held_rate:
            self._held_rate = held
            text = "rate released" if held is None else f"rate {held:g}"
            with self.lock:
                self.record.add_event("rate", text, step)
        if self._sampling:
            with self._timed(), self.lock:
                self.guard.tell(self._sampling, "before_update")

    def _count_step(self) -> None:
        with self.lock:
            if self._sample.step != self.record.steps + 1:  # an interrupt came in its middle
                self._sampling = []
            if not self._turns.taken:
                self.record.steps += 1
                self._is_sample_wanted = False
            self._last_step.after_step()
            self.record.seconds = self._now()
            self._curves.add_step(self._turns.take(self.model.turn), self.model.turn)

    def _end_update(self) -> None:
        self._is_updating = False
        if not self._turns.taken:  # an interrupt came before the step was counted
            self._sampling = []
        if self._sampling:
            with self._timed(), self.lock:
                probes, self._sampling = self._sampling, []
                self.guard.tell(probes, "after_update")
                self._turns.add_sample(self._fetched(self._sample, self.record.steps))

    def _end_step(self) -> bool:
        """Keep this step's sample, and say whether there was one."""
        if sample := self._turns.end_step():
            with self.lock:
                self._add_sample(sample)
        return sample is not None

    def _sample_last_step(self) -> None:
        """No step is known to be the last until the loop has ended, so its sample is partial."""
        gradients = self._last_step.gradients(self.record.steps)
        if gradients and all(sample.step < self.record.steps for sample in self.record.samples):
            sample = StepSample(self.record.steps, is_partial=True)
            kinds = [*SHARED_PROBES, *self.probes]
            probes = [kind(self.model, self._transfers, self.record, sample) for kind in kinds]
            # Without an optimizer, whatever has happened to the weights since is the update.
            has_weights = self._last_step.has_weights() or not self.model.announces_steps
            with self.lock:
                self.guard.tell(probes, "after_last_step", gradients, has_weights)
                self._add_sample(self._fetched(sample, sample.step))
        self._last_step.forget()

    def _fetched(self, sample: StepSample, step: int) -> StepSample:
        self._transfers.fetch()  # the update's only transfer
        sample = self._transfers.resolve(sample)
        # A checkup measures all parameters, and may go on to measure them again.
        shown = (p.name for layer in self.model.layers for p in layer.parameters)
        sizes = {name: replace(sample.sizes[name]) for name in shown if name in sample.sizes}
        return replace(sample, step=step, sizes=sizes)

    def _add_sample(self, sample: StepSample) -> None:
        samples = self.record.samples
        if samples and _is_finite(samples[-1]) and not _is_finite(sample):
            sample.surprise = math.inf
        self.record.add_sample(sample)

    def _apply_controls(self, was_sampled: bool) -> None:
        """Pause or stop if asked to, but only after a step that the panels can show."""
        self.between_steps()
        if was_sampled and self.controls.pausing:
            paused_at, self.record.status = time.perf_counter(), "paused"
            try:
                self.controls.wait(meanwhile=self.between_steps)
            finally:
                self._started_at += time.perf_counter() - paused_at
                self.record.status = "running"
        if was_sampled and self.controls.stopping:
            raise StopTraining

    def _search(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """Run a part of the search for mistakes, which may add to the record."""
        with self.lock:
            return self.guard.run(SEARCH, function, *arguments)

    def _now(self) -> float:
        """Seconds of training so far, without the pauses."""
        return time.perf_counter() - self._started_at

    @contextmanager
    def _timed(self) -> Iterator[None]:
        """Charge a sample's time to its schedule."""
        is_sampled, started_at = bool(self._sampling), time.perf_counter()
        yield
        self._schedule.charge(time.perf_counter() - started_at if is_sampled else 0.0)


def _is_finite(sample: StepSample) -> bool:
    return all(math.isfinite((s.weight or 0) + (s.gradient or 0)) for s in sample.sizes.values())
