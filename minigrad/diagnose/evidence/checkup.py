"""Measure one step closely: from before its backward pass until after its update.

Measurements are only started here, and on a GPU they travel in the recorder's next transfer.
`result` reads them once they have arrived.
"""

from __future__ import annotations

import math

from minigrad.diagnose.evidence.faults import FaultSearch
from minigrad.diagnose.evidence.ledger import Account, gradient_stamp, weight_stamp
from minigrad.diagnose.evidence.losses import LossReading
from minigrad.diagnose.evidence.operations import Describer
from minigrad.diagnose.evidence.records import (
    Checkup,
    Graph,
    LayerNumbers,
    Operation,
    ParameterNumbers,
    Shape,
)
from minigrad.engine.graph import Node
from minigrad.recording.training.forward import ForwardPass
from minigrad.recording.training.measure import Later, TransferBatch, known, thin_out
from minigrad.recording.training.probes.layers import ActivationProbe
from minigrad.recording.training.probes.recurrence import RecurrenceProbe
from minigrad.recording.training.recorder import Recorder, number_in
from minigrad.recording.training.records import Sample
from minigrad.runtime import backend
from minigrad.runtime.backend import Array

PRODUCTS = {"matmul", "linear", "conv2d", "lstm"}
ALIKE = 1e-5  # units that differ by less than this share of their size differ by rounding


class ParameterReading:
    """The sizes of one parameter through the step."""

    def __init__(self, account: Account, transfers: TransferBatch) -> None:
        self._account, self._transfers = account, transfers
        self._weight_stamp = weight_stamp(account.source)
        weights, leftover = account.parameter.weights(), account.parameter.gradient()
        with backend.using(backend.device_of(weights)):
            self._before = thin_out(weights).copy()
            differences = [] if account.has_distinct_units else _differences(weights)
            self._spreads = [transfers.size(difference) for difference in differences]
        self._weight = transfers.size(self._before)
        self._leftover = known(0.0) if leftover is None else transfers.size(leftover)
        self._gradient: Later[float] | None = None
        self._update = known(0.0)
        self._clipped = False

    def is_updated(self) -> bool:
        return weight_stamp(self._account.source) != self._weight_stamp

    def after_pass(self) -> None:
        if (gradient := self._account.parameter.gradient()) is not None:
            self._gradient = self._transfers.size(gradient)

    def before_step(self) -> None:
        self._clipped |= gradient_stamp(self._account.source) != self._account.gradient

    def after_update(self) -> None:
        weights = self._account.parameter.weights()
        if backend.device_of(weights) == backend.device_of(self._before):
            with backend.using(backend.device_of(weights)):
                after = thin_out(weights)
                if after.shape == self._before.shape:
                    self._update = self._transfers.size(after - self._before)

    def result(self) -> ParameterNumbers:
        self._account.history.has_moved |= self._update() != 0  # even by a write to `.array`
        gradient = self._gradient() if self._gradient else None
        spread = min((spread() for spread in self._spreads), default=None)
        self._account.has_distinct_units |= spread is None or not spread <= ALIKE * self._weight()
        sizes = (self._weight(), self._leftover(), gradient, self._update())
        return ParameterNumbers(*sizes, self._clipped, not self._account.has_distinct_units)


def _differences(weights: Array) -> list[Array]:
    """Each unit minus the first. A matrix may have its units in rows or in columns."""
    if weights.ndim < 2:
        return []
    layouts = [weights, weights.T] if weights.ndim == 2 else [weights]
    return [units[1:] - units[:1] for units in layouts if len(units) > 1]


class Examination:
    """A checkup in progress."""

    def __init__(
        self,
        forward: ForwardPass,
        recorder: Recorder,
        accounts: list[Account],
        describer: Describer,
        previous_pass: int,
    ) -> None:
        """`previous_pass` is an id that was drawn at that time."""
        transfers = self._transfers = recorder.transfers
        self.step = recorder.record.steps
        self.passes = 0
        self.graph: Graph | None = None  # if its structure is new
        self.search: FaultSearch | None = None
        self.parameters = {a.history.name: ParameterReading(a, transfers) for a in accounts}
        self._loss = transfers.number(number_in(forward.loss))
        reading = LossReading(forward, transfers, describer.lines)
        self._fit, self._labels, self._tokens = reading.fit, reading.labels, reading.tokens
        self._input_sizes: dict[Operation, Later[float]] = {}

        old = [node for node in forward.nodes if node.source and node.id < previous_pass]
        self._old_nodes = len(old)
        self._old_line = describer.lines[old[-1].source] if old and old[-1].source else ""
        leaves = (node for node in forward.nodes if node.op is None)
        self._serves_others = any(describer.name_of(leaf) is None for leaf in leaves)

        self._layers = [
            (x.name, use.output.id, use.output.shape) for x, use in forward.uses.items()
        ]
        self._gradients = {id: known(0.0) for _, id, _ in self._layers}
        self._probes = [
            kind(recorder.subject, transfers, recorder.record)
            for kind in (ActivationProbe, RecurrenceProbe)
        ]
        for probe in self._probes:
            probe.before_backward(forward)

    def add_graph(self, graph: Graph, made: dict[Node, Operation], forward: ForwardPass) -> None:
        self.graph = graph
        for node, operation in made.items():
            is_input = operation.role == "constant" and any(
                map(_applies_weights, graph.users[operation])
            )
            if is_input and (values := forward.value_of(node)) is not None:
                self._input_sizes[operation] = self._transfers.size(values)

    def on_gradient(self, node: Node, gradient: Array) -> None:
        if node.id in self._gradients:
            self._gradients[node.id] = self._transfers.size(gradient)
        for probe in self._probes:
            probe.on_gradient(node, gradient)

    def after_pass(self) -> None:
        self.passes += 1
        if self.passes == 1:
            for reading in self.parameters.values():
                reading.after_pass()
            for probe in self._probes:
                probe.before_update()
            if self.search:
                self.search.measure_gradients()

    def is_updated(self) -> bool:
        return any(reading.is_updated() for reading in self.parameters.values())

    def close(self, step: int) -> None:
        self.step = step
        for reading in self.parameters.values():
            reading.after_update()

    def result(self) -> Checkup:
        for operation, size in self._input_sizes.items():
            operation.size = size()
        parameters = {name: reading.result() for name, reading in self.parameters.items()}
        sample = Sample(self.step)
        for probe in self._probes:
            probe.write(sample)
        return Checkup(
            step=self.step,
            loss=self._loss(),
            parameters=parameters,
            layers=[self._layer_numbers(sample, *layer) for layer in self._layers],
            through_time={
                name: sizes[::-1] if name.endswith("_reverse") else sizes
                for name, sizes in sample.through_time.items()
            },
            fit=self._fit(),
            labels=self._labels(),
            tokens=self._tokens(),
            old_nodes=self._old_nodes,
            old_line=self._old_line,
            serves_others=self._serves_others,
        )

    def _layer_numbers(self, sample: Sample, name: str, output: int, shape: Shape) -> LayerNumbers:
        length = self._gradients[output]() * math.sqrt(math.prod(shape))
        if seen := sample.activations.get(name):
            return LayerNumbers(name, seen.function, shape[0], length, seen.dead, seen.saturated)
        return LayerNumbers(name, None, shape[0], length, None, None)


def _applies_weights(operation: Operation) -> bool:
    is_product = operation.op in PRODUCTS or (operation.op == "mul" and not operation.kind)
    return is_product and bool(operation.shape) and any(x.is_weights for x in operation.inputs)
