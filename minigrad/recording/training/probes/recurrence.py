"""The gradient at each position of a sequence: where it vanishes, nothing is learned."""

from minigrad.engine import fused
from minigrad.engine.backward import edges_to, propagate
from minigrad.engine.gradients import Totals
from minigrad.engine.graph import Node, backward_order
from minigrad.recording.graph.record import GraphNode
from minigrad.recording.training.forward import ForwardGraph
from minigrad.recording.training.probes.base import Probe
from minigrad.recording.training.records import MAX_RECURRENCES, MAX_TIME_STEPS
from minigrad.runtime.backend import Array


class RecurrenceProbe(Probe):
    """The size of the gradient of each hidden state, in any layer that is fed its own results."""

    def before_backward(self, forward: ForwardGraph) -> None:
        self._states = {
            matrix: [*states, *_last_state(states, forward.nodes)]
            for matrix, states in forward.states.items()
            if len(states) >= 2  # tied weights alone make no recurrence
        }
        forward.want_gradients(node for states in self._states.values() for node in states)
        # These have no node for each state. Called in a loop, they are a recurrence like any other.
        self._fused = {
            matrix: forward.live[node].id
            for node in forward.nodes
            if node.op in ("lstm", "gru")
            for matrix in [p for p in forward.parameters_of(node) if len(p.shape) > 1][-1:]
            if matrix not in self._states
        }
        self._inside: dict[int, list[float]] = {}

    def on_gradient(self, node: Node, gradient: Array) -> None:
        if node.id in list(self._fused.values())[:MAX_RECURRENCES]:
            self._inside[node.id] = [*map(self.transfers.size, _state_gradients(node, gradient))]

    def after_backward(self, forward: ForwardGraph) -> None:
        chains = {
            matrix: [forward.gradient_size(node) or 0.0 for node in states]
            for matrix, states in self._states.items()
        }
        chains |= {m: self._inside[id] for m, id in self._fused.items() if id in self._inside}
        layers = [forward.layer_of[matrix] for matrix in chains]
        for matrix, layer in list(zip(chains, layers, strict=True))[:MAX_RECURRENCES]:
            sizes = chains[matrix][-MAX_TIME_STEPS:]
            name = layer.name if layers.count(layer) == 1 else matrix.name
            is_reversed = matrix.name.endswith("_reverse")
            self.sample.through_time[name] = sizes[::-1] if is_reversed else sizes


def _state_gradients(layer: Node, gradient: Array) -> list[Array]:
    """An LSTM or a GRU is one node, so its states are found by running its definition again."""
    _, result = fused.replay(layer)
    states = [x for x in reversed(backward_order([result])) if (x.label or "").startswith("h_")]
    totals = Totals(create_graph=False)
    totals.add(result, gradient)
    found = propagate(edges_to(set(states), [result]), totals, set(states))
    return [found[state] for state in states]


def _last_state(states: list[GraphNode], nodes: list[GraphNode]) -> list[GraphNode]:
    """The last state is not fed back, but the loop made it like the others, one turn later."""
    latest = states[-1]
    alike = [
        node
        for node in nodes[nodes.index(states[-2]) + 1 :]
        if (node.op, node.line, node.shape) == (latest.op, latest.line, latest.shape)
    ]
    turn = alike.index(latest) + 1 if latest in alike else 0
    return alike[2 * turn - 1 : 2 * turn]
