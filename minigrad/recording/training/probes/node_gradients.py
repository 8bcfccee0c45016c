"""The computation graph, with the size of the gradient at each of its nodes."""

from __future__ import annotations

from typing import Any

from minigrad.engine.graph import Node
from minigrad.recording.graph.record import Graph, GraphNode, nodes_of, record_graph
from minigrad.recording.training.forward import ForwardPass
from minigrad.recording.training.measure import Later
from minigrad.recording.training.probes.base import Probe
from minigrad.recording.training.records import MAX_GRAPHS, GraphGradients, Sample
from minigrad.runtime.backend import Array
from minigrad.runtime.errors import GraphError
from minigrad.scalar import Value

MAX_NODES = 4000


class GraphProbe(Probe):
    """A graph's structure is recorded when it is first seen; after that, only its numbers."""

    def prepare(self) -> None:
        self._nodes: list[Any] = []
        self._sizes: dict[Any, Later[float]] = {}
        self._known: int | None = None  # the graph's position in the record
        self._new: Graph | None = None

    def before_backward(self, forward: ForwardPass) -> None:
        try:
            nodes = _in_order_of_use(nodes_of(forward.loss))
        except GraphError:  # it is beyond what any view takes
            return
        if len(nodes) > MAX_NODES:
            return
        graphs = self.record.graphs
        self._known = next((i for i, graph in enumerate(graphs) if _fits(graph, nodes)), None)
        if self._known is None and len(graphs) < MAX_GRAPHS:
            self._new = record_graph(nodes)
        if self._new or self._known is not None:
            self._nodes = nodes

    def on_gradient(self, node: Node, gradient: Array) -> None:
        if self._nodes:
            self._sizes[node] = self.transfers.size(gradient)

    def before_update(self) -> None:
        if self._nodes and isinstance(self._nodes[-1], Value):  # they keep their own gradients
            self._sizes = {value: self.transfers.number(abs(value.grad)) for value in self._nodes}

    def write(self, sample: Sample) -> None:
        if self._new:
            self._known = len(self.record.graphs)
            self.record.graphs.append(self._new.to_json())
        if self._known is not None:
            sizes = [self._sizes[node]() if node in self._sizes else None for node in self._nodes]
            sample.graph = GraphGradients(self._known, sizes)


def _in_order_of_use(nodes: list[Any]) -> list[Any]:
    """Put each leaf before its first use. By age, the first step would differ from the others."""
    leaves = {node for node in nodes if node.op is None}
    ordered: dict[Any, None] = {}
    for node in nodes:
        if node.op is not None:
            used = (x for x in node.arguments if isinstance(x, Node | Value) and x in leaves)
            ordered |= dict.fromkeys([*used, node])
    return list(ordered) or nodes


def _fits(graph: dict[str, Any], nodes: list[Any]) -> bool:
    """Whether a recorded graph has the same ops, with the same shapes, in the same order."""
    return len(graph["nodes"]) == len(nodes) and all(
        (row.op, tuple(row.shape)) == (node.op.name if node.op else "", getattr(node, "shape", ()))
        for row, node in zip(map(GraphNode._make, graph["nodes"]), nodes, strict=True)
    )
