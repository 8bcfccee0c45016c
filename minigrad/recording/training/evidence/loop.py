"""Count what a loop does to each parameter: gives it a gradient, updates it, clears the gradient.

Every write to a tensor stamps its version. So comparing stamps tells what has happened
between two events, with no look at the numbers and whether or not an optimizer did it.
"""

import math
from typing import Any
from weakref import WeakKeyDictionary

from minigrad.engine import Tensor
from minigrad.recording.graph.nodes import line_text, walk
from minigrad.recording.training.evidence.kept_graphs import KeptGraphs
from minigrad.recording.training.evidence.losses import PRODUCTS
from minigrad.recording.training.evidence.modes import Modes
from minigrad.recording.training.evidence.records import Loop, ParameterHistory
from minigrad.recording.training.model import WatchedModel, WatchedParameter
from minigrad.recording.training.records import Sizes
from minigrad.runtime import backend, provenance

ALIKE = 1e-5  # units that differ by less than this share of their size differ by rounding

Stamp = Any  # equal for as long as nothing is written


def weight_stamp(source: Tensor | list[Any]) -> Stamp:
    if isinstance(source, list):
        return [value.data for value in source]
    return source._version, source._version.written_at


def gradient_stamp(source: Tensor | list[Any]) -> Stamp:
    if isinstance(source, list):
        gradients = [value.grad for value in source]
        return gradients if any(gradients) else None
    return (
        None if source._grad is None else (source._grad._version, source._grad._version.written_at)
    )


class ParameterTracker:
    """One parameter: its history, and how it looked at the last event."""

    def __init__(self, parameter: WatchedParameter) -> None:
        self.parameter, self.source = parameter, parameter.source
        self.history = ParameterHistory(
            parameter.name, parameter.shape, hidden_in=parameter.hidden_in
        )
        self.is_clipped = False  # since the latest checkup began
        self.has_distinct_units = False  # once they have come apart, they are not compared again
        self.restart()

    def restart(self) -> None:
        self.weights, self.gradient = weight_stamp(self.source), gradient_stamp(self.source)
        self.is_pending = False  # .grad holds something that no update has used
        self.is_used = False  # .grad holds something that an update has used

    def catch_up(self) -> None:
        history = self.history
        if (weights := weight_stamp(self.source)) != self.weights:
            self.weights, history.has_moved = weights, True
            if self.is_pending and not history.in_optimizer:
                self._count_update()
        if (gradient := gradient_stamp(self.source)) != self.gradient:
            history.discarded += self.is_pending
            self.gradient, self.is_pending, self.is_used = gradient, False, False

    def after_pass(self) -> None:
        if (gradient := gradient_stamp(self.source)) != self.gradient:
            self.gradient, self.is_pending = gradient, True
            self.history.gradients += 1

    def after_step(self) -> None:
        self.gradient = gradient_stamp(self.source)  # clipping is not clearing
        if self.is_pending and self.gradient is not None:
            self._count_update()
        self.is_pending = False

    def note_checkup(self, sizes: Sizes, spreads: list[float]) -> bool:
        """Say whether its units have always been alike. `spreads` are their differences."""
        self.history.has_moved |= sizes.update != 0  # even by a write to `.array`
        rounding = ALIKE * (sizes.weight or 0.0)
        self.has_distinct_units |= not min(spreads, default=math.inf) <= rounding
        return not self.has_distinct_units

    def _count_update(self) -> None:
        history = self.history
        history.updates += 1
        history.piled = history.piled + 1 if self.is_used else 0
        history.discarded = 0
        self.is_pending, self.is_used = False, True


class LoopCounter:
    """Keeps the counts in `loop`. That takes time, so it is only `is_on` around the checkups."""

    def __init__(self, model: WatchedModel) -> None:
        self.trackers = [ParameterTracker(parameter) for parameter in model.with_hidden]
        self.by_id = {id(tracker.source): tracker for tracker in self.trackers}
        self.loop = Loop([tracker.history for tracker in self.trackers])
        self.modes, self._kept_graphs = Modes(model.models, self.loop), KeptGraphs(self.loop)
        self.is_on = False
        self.previous_pass = 0  # a node id that was drawn then
        self._watched = [x.source for x in model.optimizers if x.source is not None]
        self._last_gradients: WeakKeyDictionary[Any, list[Stamp]] = WeakKeyDictionary()
        self._passes_at_last_step = self._updates = 0

    def switch(self, on: bool) -> None:
        if on and not self.is_on:  # what happened meanwhile was not seen
            self._last_gradients.clear()
            for tracker in self.trackers:
                tracker.restart()
        self.is_on = on

    def catch_up(self) -> None:
        """Count what has happened to the parameters since the last pass."""
        if self.is_on:
            for tracker in self.trackers:
                tracker.catch_up()
            updates, self._updates = self._updates, self.loop.updates
            if updates != self._updates:
                self.modes.note_update()

    def before_pass(self, loss: Any, step: int) -> None:
        self.modes.note_pass()
        if self.is_on and isinstance(loss, Tensor):
            self._kept_graphs.note(loss, step)

    def after_pass(self, loss: Any, is_ours: bool) -> None:
        previous, self.previous_pass = self.previous_pass, provenance.next_id()
        if self.is_on and is_ours:
            self.loop.detached_passes = 0
            self.loop.passes += 1
            self.loop.backward_line = line_text(provenance.user_source())
            for tracker in self.trackers:
                tracker.after_pass()
        elif self.is_on:
            self.loop.other_passes += 1
            self._note_other_pass(loss, previous)

    def _note_other_pass(self, loss: Any, previous_pass: int) -> None:
        """Another model has layers, whose weights last from pass to pass. A copy does not."""
        loop, nodes = self.loop, list(walk([loss]))
        leaves = [x for x in nodes if x.op is None and getattr(x, "requires_grad", True)]
        has_layers = any(x.op and x.op.name in (*PRODUCTS, "mul", "index") for x in nodes)
        if has_layers and any(leaf.id < previous_pass for leaf in leaves):
            loop.detached_passes = 0
        else:
            loop.detached_passes, loop.is_loss_a_leaf = loop.detached_passes + 1, len(nodes) == 1
            loop.backward_line = line_text(provenance.user_source())

    def before_step(self, optimizer: Any) -> None:
        for tracker in self.trackers:
            tracker.is_clipped |= gradient_stamp(tracker.source) != tracker.gradient
        loop, tensors = self.loop, _held_by(optimizer)
        last = self._last_gradients.get(optimizer, [])
        last += [None] * (len(tensors) - len(last))
        pairs = list(zip(tensors, last, strict=False))
        is_useful = any(self._is_fresh(tensor, stamp) for tensor, stamp in pairs)
        is_ours = optimizer in self._watched or any(id(x) in self.by_id for x in tensors)
        if not is_ours and (is_useful or self._watched):
            return  # it trains some other model
        loop.optimizer = type(optimizer).__name__
        loop.step_line = line_text(provenance.user_source())
        loop.foreign_tensors = sum(
            id(x) not in self.by_id and x.requires_grad and gradient_stamp(x) in (None, stamp)
            for x, stamp in pairs
        )
        passes, self._passes_at_last_step = loop.passes - self._passes_at_last_step, loop.passes
        loop.useful_steps += is_useful
        loop.idle_steps = 0 if is_useful else loop.idle_steps + 1
        loop.passes_while_idle = loop.passes_while_idle + passes if loop.idle_steps > 1 else 0

    def after_step(self, optimizer: Any) -> None:
        tensors = _held_by(optimizer)
        self._last_gradients[optimizer] = [gradient_stamp(tensor) for tensor in tensors]
        for tensor in tensors:
            if tracker := self.by_id.get(id(tensor)):
                tracker.history.in_optimizer = True
                if tracker.gradient is None and weight_stamp(tensor) != tracker.weights:
                    self.loop.idle_steps = 0  # it moves them with no gradient, as a random search
                tracker.after_step()

    def _is_fresh(self, tensor: Tensor, at_last_step: Stamp) -> bool:
        stamp = gradient_stamp(tensor)
        if stamp is None or stamp == at_last_step:
            return False
        tracker = self.by_id.get(id(tensor))
        if tracker and tracker.is_pending and stamp == tracker.gradient:
            return True
        # Something else wrote it: clipping, the user, or zero_grad(set_to_none=False).
        assert tensor._grad is not None
        return backend.on_gpu(tensor.array) or bool(tensor._grad.array.any())


def _held_by(optimizer: Any) -> list[Tensor]:
    return [tensor for group in optimizer.param_groups for tensor in group["params"]]
