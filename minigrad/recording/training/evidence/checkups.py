"""Begin and end the checkups of a run, and pass the evidence on after each."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.engine import Tensor
from minigrad.recording.training.evidence import faults
from minigrad.recording.training.evidence.examples import Examples
from minigrad.recording.training.evidence.graphs import GraphNotes
from minigrad.recording.training.evidence.loop import LoopCounter
from minigrad.recording.training.evidence.probe import CheckupProbe
from minigrad.recording.training.evidence.records import Evidence
from minigrad.recording.training.forward import ForwardGraph
from minigrad.recording.training.guard import SEARCH, ErrorGuard
from minigrad.recording.training.measure import TransferBatch
from minigrad.recording.training.model import WatchedModel
from minigrad.recording.training.probes import Probe
from minigrad.recording.training.records import RunRecord, StepSample
from minigrad.recording.training.schedule import CheckupSchedule
from minigrad.runtime.backend import Array

COUNTED_PASSES = 40  # before each checkup
PASSES_TO_WAIT = 8  # for an update, before a checkup ends without one


class Checkups:
    """A checkup lasts until the weights have moved, since a broken loop may never end its step."""

    def __init__(
        self, model: WatchedModel, transfers: TransferBatch, record: RunRecord, guard: ErrorGuard
    ) -> None:
        self._model, self._transfers, self._record, self._guard = model, transfers, record, guard
        self.schedule, self.counter = CheckupSchedule(), LoopCounter(model)
        self.notes = GraphNotes(model.names, self.counter)
        self.evidence = Evidence(self.counter.loop, record.series)
        self._examples = Examples()
        self.on_evidence: Callable[[Evidence], None] = lambda evidence: None
        self._probe: CheckupProbe | None = None  # of the checkup in progress
        self._shared: list[Probe] = []
        self._last_pass = 0  # that it waits for
        self._unfetched: list[int] = []  # the steps of checkups whose numbers are on a GPU
        self._has_passed = False  # since the last step of any optimizer
        self.tested_for_nan: Tensor | None = None  # its gradient is, after every pass

    def is_due(self, root: Any, loss: Array | float | None) -> bool:
        """Ask before each pass. `loss` is None if the pass does not reach the model."""
        self._has_passed = True
        self.schedule.note_passes(1)
        is_alarming = isinstance(loss, float) and self.schedule.is_alarming(loss)
        self.catch_up(end_now=is_alarming)
        if loss is None:
            return False
        self.counter.before_pass(root, self._record.steps)
        return not self._probe and (is_alarming or self.schedule.passes_left <= 0)

    def passes_to_skip(self) -> int:
        """How many passes need no look, unless their loss is alarming or a gradient is NaN."""
        return 0 if self.counter.is_on else self.schedule.passes_left - 1 - COUNTED_PASSES

    def note_skipped(self, passes: int, previous_pass: int, awaits_step: bool) -> None:
        self.schedule.note_passes(passes)
        self.counter.previous_pass, self._has_passed = previous_pass, awaits_step

    def wants_ops(self) -> bool:
        """Whether the next forward pass leads to a checkup, or has layers with a mode."""
        return self.schedule.passes_left <= 1 or bool(self.counter.modes.layers)

    def begin(self, forward: ForwardGraph, shared: list[Probe], sample: StepSample) -> Probe:
        """Make a checkup of the coming pass, which the shared probes measure into `sample`."""
        self.schedule.note_checkup()
        self.tested_for_nan = None if self.evidence.fault else faults.parameter_to_test(forward)
        context = self._model, self._transfers, self._record, sample
        probe = CheckupProbe(*context, self.counter, self.notes, self._examples, self.evidence)
        probe.before_backward(forward)
        self._last_pass = self.counter.loop.passes + PASSES_TO_WAIT
        self._shared, self._probe = shared, probe
        return probe

    def after_pass(self, root: Any, is_ours: bool) -> None:
        self.counter.after_pass(root, is_ours)
        if self.counter.loop.detached_passes == PASSES_TO_WAIT:
            self.show(self._record.steps)
        if is_ours and not faults.has_finite_gradient(self.tested_for_nan):
            self.tested_for_nan = None
            if not (self.evidence.fault or (self._probe and self._probe.fault_search)):
                self._trace_gradient(root)

    def after_step(self, optimizer: Any) -> None:
        if self.counter.is_on:
            self.counter.after_step(optimizer)
        if not self._has_passed and self._model.watched(optimizer):
            self.schedule.note_passes(1)
            self.catch_up()
        self._has_passed = False
        if self.schedule.passes_left <= -PASSES_TO_WAIT:  # no pass has come that we could check
            self.schedule.note_checkup()
            self.show(self._record.steps)

    def catch_up(self, end_now: bool = False) -> None:
        """Deal with all that has happened since the last pass."""
        self.counter.catch_up()
        probe, has_waited = self._probe, self.counter.loop.passes >= self._last_pass
        if probe and (end_now or has_waited or probe.is_updated()):
            self._end(probe, self._record.steps)
        is_near = self.schedule.passes_left <= COUNTED_PASSES
        self.counter.switch(on=end_now or is_near or self._probe is not None)

    def show(self, step: int) -> None:
        """Pass on the evidence up to `step`."""
        self.evidence.step = step
        self._guard.run(SEARCH, self.on_evidence, self.evidence)

    def _end(self, probe: CheckupProbe, step: int) -> None:
        def add() -> None:
            self._unfetched.remove(step)
            probe.add_to_evidence(step)
            self.schedule.note_losses([checkup.loss for checkup in self.evidence.checkups])
            self.show(step)

        probes, self._probe, self._shared = [*self._shared, probe], None, []
        self._guard.tell(probes, "after_update")
        self._unfetched.append(step)
        self._transfers.when_fetched(lambda: self._guard.run(SEARCH, add))
        if self._unfetched.count(step) > 2:  # a loop that takes no steps has no sample to wait for
            self._transfers.fetch()

    @np.errstate(all="ignore")
    def _trace_gradient(self, loss: Tensor) -> None:
        """A NaN that is made in the backward pass must be traced at once, while its graph lives."""
        forward = ForwardGraph(loss, self._model, self._transfers)
        search = faults.FaultSearch(forward, self._transfers)
        search.measure_gradients(forward)
        self._transfers.fetch()
        self.evidence.fault = search.result()
        self.show(self._record.steps + self._model.announces_steps)
