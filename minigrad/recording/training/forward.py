"""Find a model's layers in the graph of a loss.

The graph knows all that the forward pass did, so we need no hooks, and `x.relu()` on a loose
tensor is found as surely as an `nn.ReLU`.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import cached_property
from itertools import islice
from operator import attrgetter
from typing import Any

from minigrad.engine import Tensor
from minigrad.recording.graph.nodes import NODES, composite_call, module_call, walk
from minigrad.recording.graph.record import Graph, GraphNode, copy_nodes, with_names
from minigrad.recording.training.measure import TransferBatch
from minigrad.recording.training.model import WatchedLayer, WatchedModel, WatchedParameter
from minigrad.recording.training.records import MAX_GRAPH_NODES
from minigrad.runtime.backend import Array
from minigrad.scalar import Value

NONLINEARITIES = {"relu", "leaky_relu", "elu", "gelu", "silu", "softplus", "sigmoid", "tanh"}


@dataclass
class Use:
    """How a layer took part. If it ran several times, `output` is from the last of them."""

    output: GraphNode  # after the nonlinearity, if one follows
    function: str | None = None  # that nonlinearity
    reads_input: bool = False  # no other layer comes before it


class ForwardGraph:
    """The graph behind `loss`, copied once for all the probes of a step.

    `uses` holds its layers, the one nearest the input first. `live` leads from the record to the
    engine's nodes, which have the numbers, so no probe keeps this object past the backward pass.
    """

    def __init__(self, loss: Tensor | Value, model: WatchedModel, transfers: TransferBatch) -> None:
        self.loss, self._transfers = loss, transfers
        live = _in_order_of_use(loss)
        self.nodes = copy_nodes(live, model.names)
        self.live: dict[GraphNode, Any] = dict(zip(self.nodes, live, strict=True))
        self.uses: dict[WatchedLayer, Use] = {}
        # The results of a matrix that came back to it
        self.states: dict[WatchedParameter, list[GraphNode]] = {}
        self.layer_of = {p: layer for layer in model.layers for p in layer.parameters}
        self._by_name = {parameter.name: parameter for parameter in self.layer_of}
        self._weights: dict[GraphNode, WatchedParameter] = {}  # such as `weight` and `weight.T`
        self._behind: dict[GraphNode, frozenset[WatchedParameter]] = {}  # all that led to a node
        self._nearest: dict[GraphNode, WatchedLayer] = {}  # and the layer of the latest of them
        self._gradients: dict[Any, float | None] = {}  # by the engine's node
        for node in self.nodes if isinstance(loss, Tensor) else ():
            self._visit(node)

    @cached_property
    def named(self) -> Graph:
        """The whole record. Names are slow to find, so ask only for a graph that is to be kept."""
        return with_names(self.nodes, list(self.live.values()))

    def value_of(self, node: GraphNode) -> Array | None:
        """A node's value. A large one is only there if some rule has saved it."""
        live = self.live[node]
        if (array := live.array()) is not None:
            return array
        for user in self.live.values():
            for name, version in user.versions.items():
                is_ours = version is live.version and version.written_at < live.id
                if is_ours and name in user.saved and user.saved[name].shape == node.shape:
                    return user.saved[name]
        return None

    def want_gradients(self, nodes: Iterable[GraphNode]) -> None:
        """Have the sizes of these gradients measured in the coming backward pass."""
        self._gradients |= dict.fromkeys(self.live[node] for node in nodes)

    def on_gradient(self, live: Any, gradient: Array) -> None:
        if live in self._gradients:
            self._gradients[live] = self._transfers.size(gradient)

    def gradient_size(self, node: GraphNode) -> float | None:
        """After that pass: the size, unless no gradient arrived."""
        live = self.live[node]
        return abs(live.grad) if isinstance(live, Value) else self._gradients[live]

    def parameters_of(self, node: GraphNode) -> list[WatchedParameter]:
        """The parameters that an op takes as arguments."""
        return [self._weights[x] for x in node.inputs if x in self._weights]

    def _visit(self, node: GraphNode) -> None:
        if not node.op:
            if node.role == "parameter" and node.parameter in self._by_name:
                self._weights[node] = self._by_name[node.parameter]
            return
        data = [x for x in node.inputs if x not in self._weights]
        parameters = self.parameters_of(node)
        if not data and node.role == "weights":
            self._weights[node] = parameters[0]
        elif not node.shape:
            return  # a loss or a penalty is no layer's output
        elif parameters:
            self._apply(parameters, node, data)
        elif after_layers := [x for x in data if x in self._nearest]:
            self._follow(node, after_layers)

    def _apply(
        self, parameters: list[WatchedParameter], node: GraphNode, data: list[GraphNode]
    ) -> None:
        """`node` combines `data` with some parameters."""
        behind, layer = self._parameters_behind(data), self.layer_of[parameters[0]]
        use = self.uses.setdefault(layer, Use(node, reads_input=not behind))
        is_borrowed = self._ran_in(layer, use.output) and not self._ran_in(layer, node)
        if not is_borrowed:  # a head may be tied to the embedding
            use.output, use.function = node, None
        self._behind[node], self._nearest[node] = behind.union(parameters), layer
        for parameter in behind.intersection(parameters):
            if len(parameter.shape) > 1:
                state = next(x for x in data if parameter in self._behind.get(x, ()))
                self.states.setdefault(parameter, []).append(state)

    def _follow(self, node: GraphNode, parents: list[GraphNode]) -> None:
        """`node` works on what earlier layers gave."""
        layer = self._nearest[max(parents, key=lambda parent: self.live[parent].id)]
        self._behind[node], self._nearest[node] = self._parameters_behind(parents), layer
        use = self.uses[layer]
        if self._ran_in(layer, node):
            use.output = node
        elif node.function in NONLINEARITIES:
            call, earlier = (composite_call(self.live[x].scope) for x in (node, use.output))
            if use.function is None or (call and call is earlier):
                use.output, use.function = node, node.function

    def _ran_in(self, layer: WatchedLayer, node: GraphNode) -> bool:
        """Whether the layer's own `forward` made the node."""
        call = module_call(self.live[node].scope)
        return call is not None and layer.module is not None and call.module is layer.module

    def _parameters_behind(self, nodes: list[GraphNode]) -> frozenset[WatchedParameter]:
        sets = [self._behind.get(node, frozenset()) for node in nodes]
        return sets[0] if len(sets) == 1 else frozenset().union(*sets)


def _in_order_of_use(loss: Tensor | Value) -> list[Any]:
    """Put each leaf before its first use. By age, the first step would differ from the others."""
    limit = MAX_GRAPH_NODES + 1 if isinstance(loss, Value) else None  # `Value`s are only drawn
    nodes = sorted(islice(walk([loss]), limit), key=attrgetter("id"))
    ordered: dict[Any, None] = {}
    for node in nodes:
        if node.op is not None:
            ordered |= {x: None for x in (*node.arguments, node) if isinstance(x, NODES)}
    return [] if len(nodes) == limit else list(ordered) or nodes
