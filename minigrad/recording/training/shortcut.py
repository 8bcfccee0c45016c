"""A shortcut through the plain steps between the measured ones. `Recorder` defines the result.

Its many small questions take a tenth of a small model's step, which has pushed their code out of
the processor's cache. So while the loop is *plain* (one backward pass from an ordinary loss on the
CPU, then the only optimizer's update) we just note each step, and write many at once. At any other
event, and ten times a second, the recorder is told where the loop stands, and takes over.
"""

from collections.abc import Sequence
from dataclasses import dataclass, field
from operator import methodcaller
from typing import Any, Literal

import numpy as np

from minigrad.engine import Tensor
from minigrad.recording.training.evidence.faults import has_finite_gradient
from minigrad.recording.training.evidence.modes import Modes
from minigrad.recording.training.model import WatchedOptimizer
from minigrad.recording.training.recorder import Recorder
from minigrad.recording.training.records import Status
from minigrad.recording.training.schedule import Surprise
from minigrad.runtime.observers import state
from minigrad.runtime.provenance import next_id

SHORTCUT_SECONDS = 0.1

_RATE = methodcaller("get", "lr")


@dataclass
class Shortcut:
    """How far it may go, and what has happened on it."""

    optimizer: WatchedOptimizer
    surprise: Surprise
    modes: Modes
    tested_for_nan: Tensor | None
    alarming_loss: float
    most_passes: int  # before a sample or a checkup needs the recorder
    ends_at: float
    pass_at: float  # when the latest pass began
    previous_pass: int  # a node id that was drawn when one last ended
    expected: Literal["pass", "gradients", "update", "end"] = "pass"
    passes: int = 0
    loss: float = 0.0  # of the latest pass
    steps: list[tuple[Any, ...]] = field(default_factory=list)  # number, loss and rates

    def plain_loss(self, roots: Sequence[Any], now: float) -> float | None:
        """The loss of a pass that keeps to the shortcut, or else None."""
        next_pass_at = now + (now - self.pass_at)
        is_over = self.passes >= self.most_passes or next_pass_at >= self.ends_at
        if is_over or self.expected != "pass" or state.in_backward or len(roots) != 1:
            return None
        if not isinstance(root := roots[0], Tensor):
            return None
        node, array = root.node, root.array
        while node.needed:  # a layer's weights are its last arguments, so this path is short
            node = node.arguments[node.needed[-1]]
        is_ours = id(node.owner()) in self.optimizer.leaves
        if not is_ours or type(array) is not np.ndarray or array.size != 1:
            return None
        return loss if abs(loss := array.item()) < self.alarming_loss else None


class QuickRecorder(Recorder):
    """A `Recorder` that takes the shortcut where it can."""

    _shortcut: Shortcut | None = None
    _next_try_at = 0.0

    def catch_up(self, waits: bool = True) -> None:
        with self.lock:
            if (way := self._shortcut) and way.steps:
                self.record.seconds = self._now()
                self._curves.add_noted(way.steps, way.optimizer)
                way.steps.clear()
        super().catch_up(waits)

    def finish(self, status: Status) -> None:
        self._leave_shortcut()
        super().finish(status)

    def on_backward_start(self, roots: Sequence[Any]) -> None:
        way, controls, now = self._shortcut, self.controls, self._now()
        is_steered = controls.pausing or controls.stopping or controls.held_rate
        if way is None or is_steered or (loss := way.plain_loss(roots, now)) is None:
            self._leave_shortcut()
            super().on_backward_start(roots)
            return
        way.loss, way.pass_at, way.expected = loss, now, "gradients"
        way.passes += 1
        if way.modes.layers:
            way.modes.note_pass()
        if surprise := way.surprise.of(loss):
            self._leave_shortcut()
            if self._is_sample_due(surprise):
                self._start_probes(roots[0], is_sampled=True, is_checked=False)

    def on_backward_end(self, roots: Sequence[Any]) -> None:
        way = self._shortcut
        if way and way.expected == "gradients" and has_finite_gradient(way.tested_for_nan):
            way.previous_pass, way.expected = next_id(), "update"
        else:
            self._leave_shortcut()
            super().on_backward_end(roots)

    def on_step_start(self, optimizer: Any) -> None:
        way = self._shortcut
        if way and way.expected == "update" and optimizer is way.optimizer.source:
            way.expected = "end"
            self._last_step.hold(self.record.steps + 1)
        else:
            self._leave_shortcut()
            super().on_step_start(optimizer)

    def on_step_end(self, optimizer: Any) -> None:
        way, record, step = self._shortcut, self.record, self.record.steps + 1
        if way and way.expected == "end" and optimizer is way.optimizer.source:
            with self.lock:
                record.steps, way.expected = step, "pass"
                way.steps.append((step, way.loss, *map(_RATE, optimizer.param_groups)))
                self._last_step.after_step()
        else:
            self._leave_shortcut()
            super().on_step_end(optimizer)
            if record.steps == step and self._now() >= self._next_try_at:
                self._take_shortcut()

    def _take_shortcut(self) -> None:
        """Call this when a step has just ended, and nothing of the next one has happened."""
        checkups, optimizer, step = self.checkups, self.model.turn, self.record.steps
        sampled_step, sampled_at = self._schedule.deadline(step)
        passes = min(checkups.passes_to_skip(), sampled_step - step - 1)
        if passes <= 0 or self._held_rate or len(self.model.optimizers) > 1 or state.in_backward:
            return
        self._reached = (optimizer,)
        self._shortcut = Shortcut(
            optimizer,
            self._surprises[self._reached],
            checkups.counter.modes,
            checkups.tested_for_nan,
            checkups.schedule.alarming_loss,
            most_passes=passes,
            ends_at=min(self._now() + SHORTCUT_SECONDS, sampled_at),
            pass_at=self._schedule.asked_at,
            previous_pass=checkups.counter.previous_pass,
        )

    def _leave_shortcut(self) -> None:
        """Put everything as `Recorder` would have it by now, even in the middle of a step."""
        if (way := self._shortcut) is None:
            return
        with self.lock:
            self.catch_up(waits=False)
            self._pass_loss = way.loss if way.expected == "gradients" else None
            if way.expected in ("update", "end"):
                self._turns.losses[way.optimizer] = way.loss
            self._is_updating = way.expected == "end"
            self.checkups.note_skipped(way.passes, way.previous_pass, way.expected != "pass")
            self._schedule.asked_at, self._shortcut = way.pass_at, None
        if way.passes <= 1:  # a loop that is not plain should pay little for our tries
            self._next_try_at = self._now() + SHORTCUT_SECONDS
