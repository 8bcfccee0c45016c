"""The backward pass as a list of steps, one for each edge, from a replay of the real thing."""

from collections import Counter
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from minigrad import scalar
from minigrad.engine import Tensor, backward
from minigrad.engine.gradients import raw
from minigrad.engine.graph import Node
from minigrad.recording.graph.record import Graph
from minigrad.runtime import backend
from minigrad.runtime.backend import Array, Shape
from minigrad.runtime.errors import GraphError
from minigrad.runtime.grad_mode import no_grad
from minigrad.runtime.observers import Observer, unobserved
from minigrad.scalar import Value
from minigrad.views.common.summary import Summaries
from minigrad.views.graph.readings import Readings, values_of

MAX_BYTES = 2**29  # of contributions
MAX_TRIALS = 20


class EdgeStep(NamedTuple):
    """One use of the chain rule. Its numbers are floats, or NumPy arrays."""

    edge: int
    formula: str  # the rule, with `{g}`, `{out}` and the op's parameters in braces
    parameters: Sequence[str]  # their names, by position
    upstream: Any
    local: Any  # None unless the rule multiplies each element of `upstream` by something
    contribution: Any
    total: Any
    summed_from: Shape | None  # the rule's own shape, where a broadcast was summed away


class Replay(NamedTuple):
    steps: list[EdgeStep]
    gradients: list[Any]  # by node: the complete gradient, after any hooks


def replay(root: Value | Tensor, graph: Graph, nodes: Sequence[Any]) -> Replay:
    """Run the backward pass again, and record it. No `.grad` changes."""
    edges = {(nodes[edge.target], edge.position): i for i, edge in enumerate(graph.edges)}
    if isinstance(root, Value):
        steps, gradients = _replay_values(root, edges)
    else:
        recorder = _StepRecorder(edges)
        totals = backward.seed([root], [None], create_graph=False)
        totals.sums[nodes[-1]] = totals.sums.pop(root.node)  # `nodes` may be copies
        with unobserved():
            backward.propagate(backward.all_edges(totals.sums), totals, (), [recorder])
        steps, gradients = recorder.steps, recorder.gradients
    return Replay(steps, [gradients.get(node) for node in nodes])


def read_replay(
    graph: Graph, nodes: Sequence[Any], replayed: Replay
) -> tuple[Readings, list[EdgeStep]]:
    """The graph's numbers after the pass, and the steps with places in `summaries` for arrays."""
    table = Summaries()
    values = [table.add(value) for value in values_of(nodes)]
    grads = [table.add(gradient) for gradient in replayed.gradients]
    edge_grads: list[int | None] = [None] * len(graph.edges)
    steps = []
    for step in replayed.steps:
        arrays = ("upstream", "local", "contribution", "total")
        places: dict[str, Any] = {name: table.add(getattr(step, name)) for name in arrays}
        edge_grads[step.edge] = places["contribution"]
        steps.append(step._replace(**places))
    return Readings(table.table(), values, grads, edge_grads), steps


def _replay_values(
    root: Value, edges: dict[tuple[Any, int], int]
) -> tuple[list[EdgeStep], dict[Any, Any]]:
    steps = []
    gradients: dict[Any, float] = {root: 1.0}
    for value, position, local in scalar.backward_steps(root, gradients):
        assert value.op is not None
        derivative = value.op.formulas[position]
        is_one_factor = " " not in derivative and not derivative.startswith("-")
        formula = f"{{g}} * {derivative}" if is_one_factor else f"{{g}} * ({derivative})"
        upstream, total = gradients[value], gradients[value.arguments[position]]
        edge = edges[value, position]
        steps.append(
            EdgeStep(edge, formula, ("a", "b"), upstream, local, upstream * local, total, None)
        )
    return steps, gradients


class _StepRecorder(Observer):
    def __init__(self, edges: dict[tuple[Any, int], int]) -> None:
        self.edges = edges
        self.steps: list[EdgeStep] = []
        self.gradients: dict[Any, Any] = {}
        self._bytes = 0
        # By kind of edge, since a loop has the same few kinds over and over.
        self._trials: Counter[object] = Counter()
        self._not_elementwise: dict[object, Shape | None] = {}
        self._probes: dict[object, tuple[Array, Array]] = {}

    def on_gradient(self, node: Node, gradient: Array) -> None:
        self.gradients[node] = backend.to_host(gradient)

    def on_edge(
        self, node: Node, position: int, upstream: Array, contribution: Array, total: Array
    ) -> None:
        assert node.op is not None
        self._bytes += contribution.nbytes
        if self._bytes > MAX_BYTES:
            raise GraphError(
                f"the gradients of this graph take more than {MAX_BYTES // 2**20} MB, which is "
                "the most that the debugger holds. Use a smaller batch."
            )
        local, summed_from = self._examine_rule(node, position)
        sent = backend.to_host(contribution)
        self.steps.append(
            EdgeStep(
                edge=self.edges[node, position],
                formula=node.op.rule_at[position].formula,
                parameters=node.op.parameters,
                upstream=self.gradients[node],
                local=local,
                contribution=sent,
                total=sent if total is contribution else backend.to_host(total),
                summed_from=summed_from,
            )
        )

    def _examine_rule(self, node: Node, position: int) -> tuple[Array | None, Shape | None]:
        """Find the local derivative, by handing the op's own rule a gradient of ones.

        That is the derivative only if the rule works element by element. A second gradient, of
        assorted powers of two, tells: such a rule scales each element by exactly as much.
        """
        shape = node.arguments[position].shape
        kind = (node.op, position, node.shape, shape)
        if kind in self._not_elementwise:
            return None, self._not_elementwise[kind]
        ones, assorted = self._probes_for(node)
        local = _apply_rule(node, position, ones)
        summed_from = local.shape if local.shape != shape else None
        is_elementwise = local.shape == node.shape
        if is_elementwise and local.size > 1 and self._trials[kind] < MAX_TRIALS:
            self._trials[kind] += 1
            error = _apply_rule(node, position, assorted) - local * backend.to_host(assorted)
            is_elementwise = not (np.abs(error) > 1e-30).any()  # NaN and underflow prove nothing
        if not is_elementwise:
            self._not_elementwise[kind] = summed_from
        return local if is_elementwise else None, summed_from

    def _probes_for(self, node: Node) -> tuple[Array, Array]:
        key = (node.shape, node.dtype, node.device)
        if key not in self._probes:
            ones = np.ones(node.shape, node.dtype)
            powers = np.arange(ones.size).reshape(node.shape) % 11
            assorted = np.asarray((-2.0) ** powers, node.dtype)
            self._probes[key] = backend.move(ones, node.device), backend.move(assorted, node.device)
        return self._probes[key]


def _apply_rule(node: Node, position: int, g: Array) -> Array:
    with no_grad():
        results = backward.differentiate(node, g, [position])
    return backend.to_host(raw(results[position]))
