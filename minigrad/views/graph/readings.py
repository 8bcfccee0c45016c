"""The numbers on a graph: each node's value and gradient, and what flowed along each edge."""

from collections.abc import Sequence
from typing import Any, NamedTuple

from minigrad.engine.gradients import raw
from minigrad.engine.graph import Node
from minigrad.recording.graph.record import Graph
from minigrad.runtime import backend
from minigrad.scalar import Value
from minigrad.views.common.summary import Summaries, Summary, pooled


class Readings(NamedTuple):
    """Each list holds places in `summaries`, or None where there is no number to show."""

    summaries: list[Summary]
    values: list[int | None]  # by node
    grads: list[int | None]  # by node
    edge_grads: list[int | None]  # by edge

    def summary(self, place: int | None) -> Summary | None:
        return None if place is None else self.summaries[place]

    def pooled(self, places: Sequence[int | None], which: list[int]) -> Summary | None:
        """One summary of some of the `values`, `grads` or `edge_grads`."""
        return pooled([self.summary(places[i]) for i in which])


class Numbers(NamedTuple):
    """Floats or arrays, or None where there is none."""

    values: list[Any]  # by node
    grads: list[Any]  # by node
    edge_grads: list[Any]  # by edge


def numbers_on(graph: Graph, nodes: Sequence[Any]) -> Numbers:
    """The numbers that the forward pass, and the latest `backward()`, left on the nodes."""
    gradients_of = _of_values if isinstance(nodes[-1], Value) else _of_tensors
    return Numbers(values_of(nodes), *gradients_of(graph, nodes))


def read(graph: Graph, numbers: Numbers, table: Summaries | None = None) -> Readings:
    """Summarize the numbers, together with any that are in `table` already."""
    table = table or Summaries()
    values, grads = [], []
    for node, value, grad in zip(graph.nodes, numbers.values, numbers.grads, strict=True):
        is_major = bool(node.name) and not graph.is_in_library(node)  # the user's own word
        values.append(table.add(value, "input" if node.kind == "input" else "value", is_major))
        grads.append(table.add(grad, "gradient", is_major))
    edge_grads = [table.add(grad, None) for grad in numbers.edge_grads]
    return Readings(table.table(), values, grads, edge_grads)


def values_of(nodes: Sequence[Any]) -> list[Any]:
    """Each node's float or array, or None where it is gone."""
    if isinstance(nodes[-1], Node):
        return [node.array() for node in nodes]
    # An update may have changed `.data` since. The ops remember the numbers that they used.
    used = {
        argument: number
        for node in nodes
        for argument, number in zip(node.arguments, node.numbers, strict=False)
    }
    return [float(used.get(node, node.data)) for node in nodes]


def _of_values(graph: Graph, nodes: Sequence[Any]) -> tuple[list[Any], list[Any]]:
    if not nodes[-1].grad:  # no backward() has come this way, so a 0 is no gradient
        return [float(node.grad) or None for node in nodes], [None] * len(graph.edges)
    edge_grads = []
    for _, target, position in graph.edges:
        node = nodes[target]
        edge_grads.append(node.grad * node.op.derivatives[position](*node.numbers))
    return [float(node.grad) for node in nodes], edge_grads


def _of_tensors(graph: Graph, nodes: Sequence[Node]) -> tuple[list[Any], list[Any]]:
    edge_grads = [
        raw((nodes[target].edge_grads or {}).get(position)) for _, target, position in graph.edges
    ]
    arrivals: list[list[Any]] = [[] for _ in nodes]
    for i, (source, target, position) in enumerate(graph.edges):
        if position in nodes[target].needed:
            arrivals[source].append(edge_grads[i])
    return list(map(_gradient, nodes, arrivals)), edge_grads


def _gradient(node: Node, arrivals: list[Any]) -> Any:
    tensor = node.owner()
    if node.op is not None:
        return node.grad
    if tensor is not None and tensor._grad is not None:
        return tensor._grad.array
    if arrivals and all(grad is not None for grad in arrivals):  # `.grad` has been cleared since
        return sum(map(backend.to_host, arrivals))
    return None
