"""Copy the structure of a loss's graph into plain `Operation`s."""

from __future__ import annotations

from pathlib import PurePath
from typing import Any

from minigrad import nn
from minigrad.diagnose.evidence.records import Graph, Operation, ReshapedInput
from minigrad.engine import Tensor
from minigrad.engine.graph import Node
from minigrad.recording.graph.nodes import function_of, module_call, parents_of
from minigrad.runtime import backend, provenance
from minigrad.runtime.provenance import Scope, Source

ARRAY = "array"  # stands in an index for an array of positions


class LineNames(dict[Source, str]):
    """`names[source]` is the line as text, without the folder. Each is worked out once."""

    def __missing__(self, source: Source) -> str:
        if len(self) > 1000:
            self.clear()
        line = provenance.line_of(source)
        is_cell = provenance.is_cell(line.file)
        self[source] = str(line if is_cell else line._replace(file=PurePath(line.file).name))
        return self[source]


class Describer:
    """Makes `Operation`s, with the names that the watched model gives its parts."""

    def __init__(self, modules: dict[str, nn.Module], parameter_names: dict[int, str]) -> None:
        self._paths = {id(module): path for path, module in modules.items()}
        self._parameter_names = parameter_names
        self.lines = LineNames()

    def graph(self, nodes: list[Node]) -> tuple[Graph, dict[Node, Operation]]:
        """The graph of `nodes`, oldest first, with the constants that they read."""
        made: dict[Node, Operation] = {}
        users: dict[Operation, list[Operation]] = {}
        for node in nodes:
            parents = parents_of(node)
            for each in (*parents, node):
                if each not in made:
                    made[each] = self.operation(each, made)
                    users[made[each]] = []
            for parent in parents:
                users[made[parent]].append(made[node])
        lost = [made[node] for node in nodes if _is_in_lost_layer(node)]
        return Graph(list(made.values()), users, lost_layers=lost), made

    def operation(self, node: Node, made: dict[Node, Operation]) -> Operation:
        if node.op is None:
            role: Any = "parameter" if node.requires_grad else "constant"
            return Operation("", node.shape, role, name=self.name_of(node))
        inputs = [made[parent] for parent in parents_of(node) if parent in made]
        options = {
            node.op.parameter(position): _plain(argument)
            for position, argument in enumerate(node.arguments)
            if not isinstance(argument, Node)
        }
        is_lookup = ARRAY in options.get("key", ())
        role = "weights" if all(x.is_weights for x in inputs) and not is_lookup else "data"
        layer, kind = self.layer_of(node.scope)
        line = self.lines[node.source] if node.source else ""
        name, function = node.op.name, function_of(node)
        return Operation(name, node.shape, role, inputs, options, None, function, layer, kind, line)

    def name_of(self, leaf: Node) -> str | None:
        return self._parameter_names.get(id(leaf.owner()))

    def layer_of(self, scope: Scope | None) -> tuple[str, str]:
        """The innermost module's path, and its class if it is one of minigrad's."""
        scope = module_call(scope)
        if scope is None:
            return "", ""
        module = scope.module
        is_ours = module is None or str(type(module).forward.__module__).startswith("minigrad.")
        return self._paths.get(id(module)) or scope.name, scope.name if is_ours else ""

    def reshapes_of(self, data: Tensor, module: nn.Module) -> list[ReshapedInput]:
        """The reshapes that made a view. Data wants no gradient, so no graph has them."""
        if data._view is None:
            return []
        steps, found = [data._view.last_step], []
        while steps[0].earlier:
            steps.insert(0, steps[0].earlier)
        array, layer = data._view.base.array, self._paths.get(id(module)) or type(module).__name__
        with backend.using(data.device):
            for step in steps:
                before, array = array.shape, step.op.forward(array, *step.options)
                if step.op.name == "reshape":
                    line = self.lines[provenance.user_source()]
                    found.append(ReshapedInput(layer, before, array.shape, line))
        return found


def _is_in_lost_layer(node: Node) -> bool:
    """Whether it read a parameter of a module, and neither outlived the forward pass."""
    leaves = (node.arguments[position] for position in node.needed)
    if not any(leaf.op is None and leaf.owner() is None for leaf in leaves):
        return False
    modules = [scope for scope in node.scope.chain() if scope.is_module] if node.scope else []
    return bool(modules) and modules[-1].module is None


def _plain(argument: Any) -> Any:
    if isinstance(argument, tuple | list):
        return tuple(map(_plain, argument))
    return ARRAY if backend.is_array(argument) or isinstance(argument, Tensor) else argument
