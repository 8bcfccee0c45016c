"""The gradient at each position of a sequence: where it vanishes, nothing is learned."""

from __future__ import annotations

from minigrad.engine import fused
from minigrad.engine.backward import edges_to, propagate
from minigrad.engine.gradients import Totals
from minigrad.engine.graph import Node, backward_order
from minigrad.recording.training.forward import ForwardPass
from minigrad.recording.training.measure import Later, known
from minigrad.recording.training.probes.base import Probe
from minigrad.recording.training.records import Sample
from minigrad.recording.training.subject import Parameter
from minigrad.runtime.backend import Array

MAX_CHAINS = 8
MAX_POSITIONS = 1024  # the last ones


class RecurrenceProbe(Probe):
    """The size of the gradient of each hidden state, in any layer that is fed its own results."""

    def prepare(self) -> None:
        self._forward: ForwardPass | None = None
        self._states: dict[Parameter, list[Node]] = {}
        self._sizes: dict[Node, Later[float]] = {}
        self._inside: dict[Node, list[Later[float]]] = {}

    def before_backward(self, forward: ForwardPass) -> None:
        self._forward = forward
        for matrix, states in forward.states.items():
            if len(states) >= 2:  # tied weights alone make no recurrence
                self._states[matrix] = [*states, *_last_state(states, forward.nodes)]
                self._sizes |= dict.fromkeys(self._states[matrix], known(0.0))

    def on_gradient(self, node: Node, gradient: Array) -> None:
        if node in self._sizes:
            self._sizes[node] = self.transfers.size(gradient)
        if node.op and node.op.name == "lstm" and len(self._inside) < MAX_CHAINS:
            self._inside[node] = [*map(self.transfers.size, _state_gradients(node, gradient))]

    def write(self, sample: Sample) -> None:
        if (forward := self._forward) is None:
            return
        chains = {m: [self._sizes[node]() for node in nodes] for m, nodes in self._states.items()}
        for node, later in reversed(self._inside.items()):
            matrices = [p for p in forward.parameters_of(node) if len(p.shape) > 1]
            chains |= {matrix: [size() for size in later] for matrix in matrices[-1:]}
        layers = [forward.layer_of[matrix] for matrix in chains]
        for matrix, layer in list(zip(chains, layers, strict=True))[:MAX_CHAINS]:
            sizes = chains[matrix][-MAX_POSITIONS:]
            name = layer.name if layers.count(layer) == 1 else matrix.name
            sample.through_time[name] = sizes[::-1] if matrix.name.endswith("_reverse") else sizes


def _state_gradients(lstm: Node, gradient: Array) -> list[Array]:
    """An LSTM is one node, so its hidden states are found by running its definition again."""
    _, result = fused.replay(lstm)
    states = [x for x in reversed(backward_order([result])) if (x.label or "").startswith("h_")]
    totals = Totals(create_graph=False)
    totals.add(result, gradient)
    found = propagate(edges_to(set(states), [result]), totals, set(states))
    return [found[state] for state in states]


def _last_state(states: list[Node], nodes: list[Node]) -> list[Node]:
    """The last state is not fed back, but the loop made it like the others, one turn later."""
    latest = states[-1]
    alike = [
        node
        for node in nodes
        if node.id > states[-2].id
        and (node.op, node.source, node.shape) == (latest.op, latest.source, latest.shape)
    ]
    turn = alike.index(latest) + 1 if latest in alike else 0
    return alike[2 * turn - 1 : 2 * turn]
