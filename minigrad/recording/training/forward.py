"""Find a model's layers in the graph of a loss.

The graph knows all that the forward pass did, so we need no hooks, and `x.relu()` on a loose
tensor is found as surely as an `nn.ReLU`.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

from minigrad.engine import Tensor
from minigrad.engine.graph import Node, backward_order
from minigrad.recording.graph.nodes import composite_call, function_of, module_call, parents_of
from minigrad.recording.training.subject import Layer, Parameter, Subject
from minigrad.runtime.backend import Array, is_array
from minigrad.scalar import Value

NONLINEARITIES = {"relu", "leaky_relu", "elu", "gelu", "silu", "softplus", "sigmoid", "tanh"}


@dataclass
class Use:
    """How a layer took part. If it ran several times, `output` is from the last of them."""

    output: Node  # after the nonlinearity, if one follows
    function: str | None = None  # that nonlinearity
    reads_input: bool = False  # no other layer comes before it


class ForwardPass:
    """The graph behind `loss`. `uses` holds its layers, the one nearest the input first."""

    def __init__(self, loss: Tensor | Value, subject: Subject) -> None:
        self.loss = loss
        self.nodes = backward_order([loss.node])[::-1] if isinstance(loss, Tensor) else []
        self.uses: dict[Layer, Use] = {}
        self.states: dict[Parameter, list[Node]] = {}  # a matrix's results that came back to it
        self.layer_of = {p: layer for layer in subject.layers for p in layer.parameters}
        self._by_tensor = {id(parameter.source): parameter for parameter in self.layer_of}
        self._weights: dict[Node, Parameter] = {}  # made of parameters alone, like `weight.T`
        self._behind: dict[Node, frozenset[Parameter]] = {}  # all that led to a node
        self._nearest: dict[Node, Layer] = {}  # and the layer of the latest of them
        for node in self.nodes:
            self._visit(node)

    def value_of(self, node: Node) -> Array | None:
        """A node's value. A large one is only there if some rule has saved it."""
        if (array := node.array()) is not None:
            return array
        for user in self.nodes:
            for name, version in user.versions.items():
                is_ours = version is node.version and version.written_at < node.id
                if is_ours and name in user.saved and user.saved[name].shape == node.shape:
                    return user.saved[name]
        return None

    def parameters_of(self, node: Node) -> list[Parameter]:
        """The parameters that an op takes as arguments."""
        return [self._weights[parent] for parent in parents_of(node) if parent in self._weights]

    def _visit(self, node: Node) -> None:
        if node.op is None:
            if parameter := self._by_tensor.get(id(node.owner())):
                self._weights[node] = parameter
            return
        data = [parent for parent in parents_of(node) if parent not in self._weights]
        parameters = self.parameters_of(node)
        if not data and not _has_indices(node.arguments):  # an embedding looks its data up
            self._weights[node] = parameters[0]
        elif not node.shape:
            return  # a loss or a penalty is no layer's output
        elif parameters:
            self._apply(parameters, node, data)
        elif after_layers := [parent for parent in data if parent in self._nearest]:
            self._follow(node, after_layers)

    def _apply(self, parameters: list[Parameter], node: Node, data: list[Node]) -> None:
        """`node` combines `data` with some parameters."""
        behind, layer = self._parameters_behind(data), self.layer_of[parameters[0]]
        use = self.uses.setdefault(layer, Use(node, reads_input=not behind))
        is_borrowed = _module_of(use.output) is layer.module is not _module_of(node)
        if layer.module is None or not is_borrowed:  # a head may be tied to the embedding
            use.output, use.function = node, None
        self._behind[node], self._nearest[node] = behind.union(parameters), layer
        for parameter in behind.intersection(parameters):
            if len(parameter.shape) > 1:
                state = next(x for x in data if parameter in self._behind.get(x, ()))
                self.states.setdefault(parameter, []).append(state)

    def _follow(self, node: Node, parents: list[Node]) -> None:
        """`node` works on what earlier layers gave."""
        layer = self._nearest[max(parents, key=lambda parent: parent.id)]
        self._behind[node], self._nearest[node] = self._parameters_behind(parents), layer
        use = self.uses[layer]
        function, composite = function_of(node), composite_call(node.scope)
        if layer.module is not None and _module_of(node) is layer.module:
            use.output = node
        elif function in NONLINEARITIES and (
            use.function is None or (composite and composite is composite_call(use.output.scope))
        ):
            use.output, use.function = node, function

    def _parameters_behind(self, nodes: list[Node]) -> frozenset[Parameter]:
        sets = [self._behind.get(node, frozenset()) for node in nodes]
        return sets[0] if len(sets) == 1 else frozenset().union(*sets)


def _has_indices(arguments: Sequence[object]) -> bool:
    return any(_has_indices(x) if isinstance(x, tuple) else is_array(x) for x in arguments)


def _module_of(node: Node) -> object:
    """The module in whose `forward` a node was made, if any."""
    call = module_call(node.scope)
    return call and call.module
