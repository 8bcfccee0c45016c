"""Find attention weights and recurrent gates in the engine's graph, where no layer returns them."""

from collections import defaultdict
from collections.abc import Mapping, Sequence
from typing import NamedTuple

import numpy as np

from minigrad.engine import Tensor, fused
from minigrad.engine.backward import edges_to, propagate
from minigrad.engine.gradients import Totals
from minigrad.engine.graph import Node, backward_order
from minigrad.recording.graph.nodes import module_call
from minigrad.runtime import backend
from minigrad.runtime.backend import Array
from minigrad.views.explore.trace import Activation
from minigrad.views.graph.recomputing import run_again

CELLS = ("rnn_cell", "gru_cell", "lstm_cell")


def value_of(node: Node) -> Array:
    """The engine keeps no large value, so that is computed again."""
    if (array := node.array()) is not None:
        return array
    assert node.op is not None
    arguments = [Tensor._wrap(value_of(x)) if isinstance(x, Node) else x for x in node.arguments]
    return run_again(node.op, arguments).array


def gradients_at(wanted: Sequence[Node], root: Node, seed: Array) -> dict[Node, Array]:
    """A backward pass that goes no further than it must, and so to no weight."""
    totals = Totals(create_graph=False)
    totals.add(root, seed)
    return propagate(edges_to(set(wanted), [root]), totals, set(wanted))


class Attention(NamedTuple):
    layer: str
    weights: Activation
    key_axis: int


def find_attention(nodes: Sequence[Node], paths: Mapping[int, str]) -> list[Attention]:
    """Attention is any set of weights that add up to 1, and are used for a weighted sum of data."""
    users: dict[Node, list[Node]] = defaultdict(list)
    for node in nodes:
        for position in node.needed:
            users[node.arguments[position]].append(node)

    def weighs(node: Node) -> bool:
        for user in users[node]:
            name = _op_name(user)
            meets_data = any(x is not node and _op_name(x) for x in user.arguments)
            is_summed = name == "mul" and any(_op_name(x) == "sum" for x in users[user])
            if meets_data and (name == "matmul" or is_summed):
                return True
            is_mask = name in ("mul", "masked_fill") and not meets_data  # such as dropout's
            if (is_mask or (user.op and user.op.is_view) or name == "clone") and weighs(user):
                return True
        return False

    found = []
    for node in nodes:
        if _op_name(node) in ("softmax", "masked_softmax", "div") and node.shape and weighs(node):
            weights = np.array(backend.to_host(value_of(node)))
            is_softmax = _op_name(node) == "softmax"
            if _op_name(node) != "div" or _are_shares(weights):
                call = module_call(node.scope)
                layer = (paths.get(id(call.module)) or call.name) if call else ""
                axis = node.arguments[1][0] if is_softmax else -1
                found.append(Attention(layer, Activation(weights, node), axis))
    return found


def _op_name(node: object) -> str:
    return node.op.name if isinstance(node, Node) and node.op else ""


def _are_shares(weights: Array) -> bool:
    return bool((weights >= 0).all() and np.allclose(weights.sum(-1), 1, atol=1e-3))


class Recurrence:
    """One recurrent layer in one direction: the node of each gate and state, at each time step."""

    def __init__(self, name: str, fused_node: Node | None = None, end: Node | None = None) -> None:
        self.name = name
        self.steps: dict[str, list[Node]] = defaultdict(list)
        self._fused, self._end = fused_node, end  # a fused layer's node, and its own graph's last

    def wanted(self) -> list[Node]:
        """The nodes of the user's graph whose gradients `series` needs."""
        return [self._fused] if self._fused else self._nodes()

    def _nodes(self) -> list[Node]:
        return [node for nodes in self.steps.values() for node in nodes]

    def series(self, found: Mapping[Node, Array]) -> dict[str, Activation]:
        """Each gate and state as `(units, time)`."""
        if self._end and self._fused and self._fused in found:
            found = gradients_at(self._nodes(), self._end, found[self._fused])

        def stacked(arrays: list[Array]) -> Array:
            rows = np.stack([backend.to_host(array).reshape(-1) for array in arrays])
            return (rows[::-1] if self.name.endswith("_reverse") else rows).T

        series = {}
        for label, nodes in self.steps.items():
            series[label] = Activation(stacked([*map(value_of, nodes)]))
            if any(node in found for node in nodes):
                zeros = np.zeros(nodes[0].shape, nodes[0].dtype)
                series[label].gradient = stacked([found.get(node, zeros) for node in nodes])
        return series


def find_recurrences(nodes: Sequence[Node], names: Mapping[int, str]) -> list[Recurrence]:
    """The steps that share a `weight_hh` are one recurrence. `names` has the parameters, by id."""

    def name_of(weight: Node) -> str:
        return names.get(id(weight.owner()), "").replace("weight_hh_", "").removesuffix("weight_hh")

    found: dict[Node, Recurrence] = {}
    for node in nodes:
        if node.op and node.op.is_fused and "weight_hh" in node.op.parameters:
            _, end = fused.replay(node)
            weight = node.arguments[node.op.parameters.index("weight_hh")]
            found[node] = Recurrence(name_of(weight), node, end)
            for step in _steps(backward_order([end])[::-1]):
                _add_step(found[node], step)
    for step in _steps(nodes):
        weight = next(node for node in step if _op_name(node) == "linear").arguments[1]
        _add_step(found.setdefault(weight, Recurrence(name_of(weight).rstrip("."))), step)
    return list(found.values())


def _steps(nodes: Sequence[Node]) -> list[list[Node]]:
    """The nodes of each call of a cell."""
    steps: dict[object, list[Node]] = defaultdict(list)
    for node in nodes:
        for scope in node.scope.chain() if node.scope else ():
            if scope.name in CELLS:
                steps[scope].append(node)
    return [step for step in steps.values() if any(_op_name(node) == "linear" for node in step)]


def _add_step(recurrence: Recurrence, step: list[Node]) -> None:
    gates = {x.label: x for x in step[:-1] if x.label and x.label.endswith(("gate", "candidate"))}
    if "forget gate" in gates:  # c = forget_gate * c + input_gate * candidate is the last sum
        gates["cell state"] = next(x for x in reversed(step) if _op_name(x) == "add")
    for label, node in (gates | {"hidden state": step[-1]}).items():
        recurrence.steps[label].append(node)
