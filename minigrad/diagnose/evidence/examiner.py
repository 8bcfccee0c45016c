"""The observer that gathers the evidence about a training run.

It gives a checkup to the first few steps and then to ever fewer. The schedule counts backward
passes and not seconds, so that the same program gets the same findings on every machine. The
ledger is kept for some passes before each checkup; between those, a step costs a few counters.
"""

from __future__ import annotations

import functools
import math
import warnings
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from minigrad import nn
from minigrad.diagnose.evidence.checkup import Examination
from minigrad.diagnose.evidence.faults import FaultSearch
from minigrad.diagnose.evidence.layers import LayerNotes, models_in
from minigrad.diagnose.evidence.ledger import Ledger
from minigrad.diagnose.evidence.leftovers import Leftovers
from minigrad.diagnose.evidence.modes import Modes
from minigrad.diagnose.evidence.operations import Describer
from minigrad.diagnose.evidence.records import Evidence
from minigrad.engine import Tensor
from minigrad.engine.graph import Node, backward_order
from minigrad.recording.training.forward import ForwardPass
from minigrad.recording.training.recorder import Recorder, number_in
from minigrad.recording.training.sampling import ProbeWarning
from minigrad.runtime import backend, provenance
from minigrad.runtime.observers import Observer, state
from minigrad.scalar import Value

Method = TypeVar("Method", bound=Callable[..., None])

LEDGER_PASSES = 40  # before each checkup
PASSES_TO_WAIT = 8  # for an update, before a checkup is closed without one
MAX_GRAPHS = 4  # structures that are copied in one run
MAX_NODES = 20_000
SMALL = 4096  # elements of a gradient that can be checked for NaN after every pass


def gap_after(passes: int) -> int:
    """The number of passes until the next checkup: 17 of the first 300 get one."""
    return max(1, min(passes // 2, 40)) if passes < 300 else min(passes // 2, 1000)


def _guarded(method: Method) -> Method:
    """Hours of training must not die of a fault in here."""

    @functools.wraps(method)
    def guarded(self: Examiner, *arguments: Any) -> None:
        try:
            method(self, *arguments)
        except Exception as error:
            self.give_up(error)

    return cast(Method, guarded)


class Examiner(Observer):
    """Fills `evidence`, and calls `on_news` after each checkup and at the end."""

    def __init__(self, model: Any, recorder: Recorder, on_news: Callable[[], None]) -> None:
        self._recorder, self._on_news = recorder, on_news
        subject, models = recorder.subject, models_in(model)
        modules = {
            path: module
            for prefix, each in models.items()
            for path, module in each.named_modules(prefix=prefix)
        }
        self._ledger = Ledger(subject.parameters, modules, subject.optimizer)
        names = {key: account.history.name for key, account in self._ledger.by_id.items()}
        self._describer = Describer(modules, names)
        self._layers = LayerNotes(self._describer, self._ledger)
        self._modes = Modes(models, self._ledger.loop)
        self._leftovers = Leftovers(self._ledger.loop)
        self.evidence = Evidence(self._ledger.loop, recorder.record.series)

        self._rounds = 0  # backward passes of any model, and steps that had none
        self._next_checkup = 1
        self._is_counting = True
        self._has_passed = False  # since the last optimizer step
        self._is_ours = False  # the pass that is running
        self._is_broken = False
        self._previous_pass = 0  # an id drawn then
        self._updates = 0
        self._alarming_loss = math.inf
        self._has_diverged = False
        self._sentinel: Tensor | None = None
        self._structures: set[int] = set()
        self._open: Examination | None = None
        self._waiting: list[tuple[int, Examination]] = []  # for that many deliveries

    # The engine's events

    def on_module_start(self, module: Any, inputs: tuple[Any, ...]) -> None:
        if id(module) in self._modes.layers:
            self._modes.note_call(module, inputs, self._recorder.record.steps)
        if self._rounds + 1 >= self._next_checkup:
            self._note_layer(self._layers.note_inputs, module, inputs)

    def on_module_end(self, module: Any, inputs: tuple[Any, ...], output: Any) -> None:
        if self._rounds + 1 >= self._next_checkup:
            self._note_layer(self._layers.note_output, module, output)

    def on_backward_start(self, roots: Sequence[Any]) -> None:
        if state.in_backward:
            return
        self._rounds += 1
        self._has_passed = True
        is_alarming = self._is_alarming(roots[0])
        if is_alarming or self._is_counting or self._waiting or self._checkup_is_near():
            self._before_pass(roots, is_alarming)
        elif self._modes.layers:
            self._modes.note_pass()

    def on_gradient(self, node: Any, gradient: Any) -> None:
        if self._open and not self._open.passes:
            self._measure_gradient(node, gradient)

    def on_backward_end(self, roots: Sequence[Any]) -> None:
        if state.in_backward:
            return
        if self._is_counting:
            self._after_pass()
        if self._sentinel is not None and not _has_finite_gradient(self._sentinel):
            self._search_gradients(roots[0])
        self._previous_pass = provenance.next_id()

    def on_step_start(self, optimizer: Any) -> None:
        if self._is_counting:
            self._before_step(optimizer)

    def on_step_end(self, optimizer: Any) -> None:
        if self._is_counting or not self._has_passed:
            self._after_step(optimizer)
        self._has_passed = False

    # The same, around a checkup

    @_guarded
    def _before_pass(self, roots: Sequence[Any], is_alarming: bool) -> None:
        self._catch_up()
        if not self._is_counting and (is_alarming or self._checkup_is_near()):
            self._is_counting = True
            self._ledger.restart()
        self._is_ours = self._is_counting and self._recorder.subject.is_behind(roots)
        if self._is_ours or not self._is_counting:
            self._modes.note_pass()
        if not self._is_ours:
            return
        if is_alarming:
            self._close()
        if not self._open and (is_alarming or self._rounds >= self._next_checkup):
            self._begin(roots[0])
        if isinstance(roots[0], Tensor):
            self._leftovers.note(roots[0], self._recorder.record.steps)

    @_guarded
    def _after_pass(self) -> None:
        self._ledger.after_pass(self._is_ours)
        if self._open and self._is_ours:
            with np.errstate(all="ignore"):
                self._open.after_pass()

    @_guarded
    def _before_step(self, optimizer: Any) -> None:
        self._ledger.before_step(optimizer)
        for reading in self._open.parameters.values() if self._open else ():
            reading.before_step()

    @_guarded
    def _after_step(self, optimizer: Any) -> None:
        if self._is_counting:
            self._ledger.after_step(optimizer)
        if not self._has_passed and optimizer is self._recorder.subject.optimizer:
            self._catch_up()
            self._rounds += 1
        if self._rounds >= self._next_checkup + PASSES_TO_WAIT:  # no pass has come to examine
            self._schedule_next()
            self._is_counting = True
            self._tell(self._recorder.record.steps)

    # Around the run

    def start(self) -> None:
        """Start observing, or go on after a break."""
        self.evidence.ending = None
        self._ledger.restart()
        if not self._is_broken:
            self.__enter__()

    @_guarded
    def stop(self) -> None:
        """Stop observing, and take the last measurements before the recorder's last transfer."""
        self.__exit__()
        if not self._is_broken:
            self._catch_up()
            self._close()

    @_guarded
    def conclude(self) -> None:
        """Tell the last news, after that transfer."""
        if not self._is_broken:
            self._collect()
            self.evidence.ending = self._recorder.record.status
            self._tell(self._recorder.record.steps)

    def give_up(self, error: Exception) -> None:
        """Stop for good, and say so."""
        self.__exit__()
        self._is_broken, self._open = True, None
        text = f"the search for mistakes failed and is off for the rest of this run: {error!r}"
        with self._recorder.lock:
            self._recorder.record.add_event("error", text)
        warnings.warn(text, ProbeWarning, stacklevel=1)

    # Checkups

    def _catch_up(self) -> None:
        """Deal with all that has happened since the last pass."""
        if self._is_counting:
            self._ledger.before_pass()
            updates, self._updates = self._updates, self.evidence.loop.updates
            if updates != self._updates:
                self._modes.note_update()
        if self._open and (self._open.passes >= PASSES_TO_WAIT or self._open.is_updated()):
            self._close()
        if self._waiting:
            if len(self._waiting) > 2 and self._waiting[0][1].step == self._recorder.record.steps:
                self._recorder.catch_up()  # a loop that takes no steps has no transfer to wait for
            self._collect()
        if self._is_counting and not self._open and not self._checkup_is_near():
            self._is_counting = False

    def _checkup_is_near(self) -> bool:
        return self._next_checkup - self._rounds <= LEDGER_PASSES

    def _schedule_next(self) -> None:
        self._next_checkup = self._rounds + gap_after(self._rounds)

    def _is_alarming(self, loss: Any) -> bool:
        """A loss that soars or is not finite gets a checkup at once, unless asking would wait."""
        if isinstance(loss, Value):
            return not abs(loss.data) < self._alarming_loss and not self._has_diverged
        if type(loss.array) is not np.ndarray or loss.array.size != 1:
            return False
        return not abs(loss.array.item()) < self._alarming_loss and not self._has_diverged

    @np.errstate(all="ignore")
    def _begin(self, loss: Any) -> None:
        self._schedule_next()
        self._ledger.note_flags()
        forward, recorder = ForwardPass(loss, self._recorder.subject), self._recorder
        accounts, describer = self._ledger.accounts, self._describer
        examination = Examination(forward, recorder, accounts, describer, self._previous_pass)
        nodes = forward.nodes if len(forward.nodes) <= MAX_NODES else []
        structure = hash(tuple([node.op for node in nodes]))
        if nodes and structure not in self._structures and len(self._structures) < MAX_GRAPHS:
            self._structures.add(structure)
            graph, made = describer.graph(nodes)
            self._layers.complete(graph, made)
            examination.add_graph(graph, made, forward)
            self._choose_sentinel(nodes)
        self._layers.clear()
        if nodes and self.evidence.fault is None and self._may_have_fault(loss, examination):
            examination.search = FaultSearch(nodes, recorder.transfers, describer)
        self._open = examination

    def _may_have_fault(self, loss: Tensor, examination: Examination) -> bool:
        """A GPU is not asked, so there every new graph is searched, and any after a bad loss."""
        if not backend.on_gpu(loss.array):
            return not math.isfinite(number_in(loss))
        recorded = self._recorder.record.series.get("loss")
        return bool(examination.graph or (recorded and not math.isfinite(recorded.values[-1])))

    @np.errstate(all="ignore")
    def _close(self) -> None:
        examination, self._open = self._open, None
        if examination:
            examination.close(self._recorder.record.steps)
            transfers = self._recorder.transfers
            is_on_gpu = any(backend.on_gpu(a.parameter.weights()) for a in self._ledger.accounts)
            self._waiting.append((transfers.deliveries + is_on_gpu, examination))
            self._collect()

    @np.errstate(all="ignore")
    def _collect(self) -> None:
        evidence = self.evidence
        while self._waiting and self._waiting[0][0] <= self._recorder.transfers.deliveries:
            _, examination = self._waiting.pop(0)
            evidence.add(examination.result())
            evidence.graph = examination.graph or evidence.graph
            if examination.search and evidence.fault is None:
                evidence.fault = examination.search.result()
            self._has_diverged |= not math.isfinite(evidence.checkups[-1].loss)
            highest = max(abs(checkup.loss) for checkup in evidence.checkups)
            self._alarming_loss = 100 * highest if 0 < highest < math.inf else math.inf
            self._tell(examination.step)

    def _tell(self, step: int) -> None:
        self.evidence.step = step
        self._on_news()

    @_guarded
    def _note_layer(self, note: Callable[[nn.Module, Any], None], module: Any, values: Any) -> None:
        note(module, values)

    @_guarded
    @np.errstate(all="ignore")
    def _measure_gradient(self, node: Any, gradient: Any) -> None:
        assert self._open is not None
        self._open.on_gradient(node, gradient)

    # A NaN that is made in the backward pass must be traced at once, while its graph lives.

    def _choose_sentinel(self, nodes: list[Node]) -> None:
        """A NaN flows down to the first layers, so a small parameter there will show it."""
        leaves = [node.owner() for node in nodes if node.op is None and node.device is backend.CPU]
        ours = [x for x in leaves if x is not None and id(x) in self._ledger.by_id]
        smallest = min(ours, key=Tensor.numel, default=None)
        self._sentinel = next((x for x in ours if x.numel() <= SMALL), smallest)

    @_guarded
    @np.errstate(all="ignore")
    def _search_gradients(self, loss: Tensor) -> None:
        if not self._recorder.subject.is_behind([loss]):
            return
        self._sentinel = None
        if self.evidence.fault or (self._open and self._open.search):
            return
        search = FaultSearch(
            backward_order([loss.node])[::-1], self._recorder.transfers, self._describer
        )
        search.measure_gradients()
        self.evidence.fault = search.result()
        self._tell(self._recorder.record.steps + self._recorder.subject.announces_steps)


def _has_finite_gradient(parameter: Tensor) -> bool:
    gradient = parameter._grad
    if gradient is None or type(gradient.array) is not np.ndarray:
        return True
    array = gradient.array  # a dot product is the quickest look, but it may itself overflow
    return math.isfinite(np.vdot(array, array)) or bool(np.isfinite(array).all())
