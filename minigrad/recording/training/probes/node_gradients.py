"""The computation graph, with the size of the gradient at each of its nodes."""

from typing import Any

from minigrad.recording.graph.record import GraphNode
from minigrad.recording.training.forward import ForwardGraph
from minigrad.recording.training.probes.base import Probe
from minigrad.recording.training.records import MAX_GRAPH_NODES, MAX_GRAPHS, GraphGradients


class GraphProbe(Probe):
    """A graph's structure is kept when it is first seen; after that, only its numbers."""

    _place: int | None = None  # of the graph in the record
    _new: dict[str, Any] | None = None

    def before_backward(self, forward: ForwardGraph) -> None:
        graphs, nodes = self.record.graphs, forward.nodes
        if 0 < len(nodes) <= MAX_GRAPH_NODES:
            self._place = next((i for i, graph in enumerate(graphs) if _fits(graph, nodes)), None)
            if self._place is None and len(graphs) < MAX_GRAPHS:
                self._place, self._new = len(graphs), forward.named.to_json()
        if self._place is not None:
            forward.want_gradients(nodes)

    def after_backward(self, forward: ForwardGraph) -> None:
        if self._place is not None:
            sizes = [forward.gradient_size(node) for node in forward.nodes]
            self.sample.graph = GraphGradients(self._place, sizes)

    def after_update(self) -> None:
        if self._new:  # only now, since a step that fails leaves no sample
            self.record.graphs.append(self._new)


def _fits(graph: dict[str, Any], nodes: list[GraphNode]) -> bool:
    """Whether a saved graph has the same ops, with the same shapes, in the same order."""
    saved = [(op, tuple(shape)) for _, _, _, op, shape, *_ in graph["nodes"]]
    return saved == [(node.op, node.shape) for node in nodes]
