"""A computation graph's structure as a plain record, the same for `Value` and `Tensor`.

The record holds no numbers, so making it never waits for a GPU. `readings` has the numbers.
"""

from __future__ import annotations

import typing
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from operator import attrgetter
from typing import Any, NamedTuple

from minigrad.engine import Tensor
from minigrad.engine.graph import Node
from minigrad.recording.graph import names
from minigrad.recording.graph.sites import Site, Sites
from minigrad.runtime import backend, provenance
from minigrad.runtime.errors import DTypeError, GraphError
from minigrad.scalar import Value

VERSION = 1
MAX_NODES = 50_000
LONGEST_OPTION = 24

KINDS = ("op", "parameter", "input", "constant", "detached")


class GraphNode(NamedTuple):
    kind: str  # one of KINDS
    name: str  # its label, or else its variable; may be empty
    path: str  # where the user keeps it, such as `model.layers[0].w[2]`; may be empty
    op: str  # empty for a leaf
    shape: list[int]
    arguments: list[int | str]  # an earlier node's index, or a number or an option as text
    needed: list[int]  # the positions of the arguments that get a gradient
    scope: int | None
    site: int | None
    is_fused: bool = False  # it stands for all the ops of a layer


class GraphScope(NamedTuple):
    """One call of a module or of a composite op."""

    name: str  # the module's class, or the op
    path: str  # the module's name in its model; may be empty
    parent: int | None
    is_module: bool
    is_opaque: bool  # it has several ops, and one expression of the user's made them all

    @property
    def title(self) -> str:
        """`fc1`, or `Linear[2]` in a Sequential, where a number alone would say little."""
        name = self.path.rpartition(".")[2]
        return f"{self.name}[{name}]" if name.isdigit() else name or self.name


class Edge(NamedTuple):
    """The node `source` is the argument at `position` of the node `target`."""

    source: int
    target: int
    position: int


@dataclass(frozen=True)
class Graph:
    """The nodes in the order that they were made, so that the last is the result."""

    nodes: list[GraphNode]
    scopes: list[GraphScope]
    sites: list[Site]

    def is_in_library(self, node: GraphNode) -> bool:
        """Whether the node is one of several that a single call in the user's code made."""
        scope = node.scope
        while scope is not None and not self.scopes[scope].is_opaque:
            scope = self.scopes[scope].parent
        return scope is not None

    @cached_property
    def edges(self) -> list[Edge]:
        return [
            Edge(source, target, position)
            for target, node in enumerate(self.nodes)
            for position, source in enumerate(node.arguments)
            if isinstance(source, int)
        ]

    def to_json(self) -> dict[str, Any]:
        return {
            "version": VERSION,
            "nodes": [list(node) for node in self.nodes],
            "scopes": [list(scope) for scope in self.scopes],
            "sites": [list(site) for site in self.sites],
        }

    @classmethod
    def from_json(cls, data: Any) -> Graph:
        """The reverse of `to_json`. Anything else raises a `ValueError`."""
        if not isinstance(data, dict) or data.get("version") != VERSION:
            raise ValueError(f"this is not a graph record of version {VERSION}.")
        tables = {"nodes": GraphNode, "scopes": GraphScope, "sites": Site}
        graph = cls(*(_read_table(data.get(name), row) for name, row in tables.items()))
        if not _is_consistent(graph):
            raise ValueError("the graph record is damaged: its parts do not fit each other.")
        return graph


def nodes_of(root: Value | Tensor | Node, limit: int = MAX_NODES) -> list[Any]:
    """The engine's nodes that lead to `root`, in the order of the record."""
    if not isinstance(root, Value | Tensor | Node):
        raise DTypeError(
            f"a graph starts from a Value or a Tensor, not a {type(root).__name__}. Pass the "
            "result of the computation, such as the loss, without .item() or .data."
        )
    unexplored: list[Any] = [root.node if isinstance(root, Tensor) else root]
    found = set(unexplored)
    while unexplored:
        for argument in unexplored.pop().arguments:
            if isinstance(argument, Value | Node) and argument not in found:
                found.add(argument)
                unexplored.append(argument)
        if len(found) > limit:
            raise GraphError(
                f"this graph has more than {MAX_NODES:,} nodes, which is the most that a view "
                "takes. Use the loss of one example, or of fewer time steps. If the graph grows "
                "with every training step, a running total needs .item() or .detach()."
            )
    return sorted(found, key=attrgetter("id"))


def record_graph(nodes: Sequence[Any]) -> Graph:
    """The record of the nodes that `nodes_of` gave."""
    index = {node: i for i, node in enumerate(nodes)}
    sites = Sites()
    places = [sites.add(node.source) for node in nodes]
    scope_index, scopes = _record_scopes(nodes, places)
    paths = names.paths_of(nodes, [s.module for s in scope_index if _is_whole_model(s)])
    last_in_scope = {scope: node for node in nodes if node.scope for scope in node.scope.chain()}

    def name_from_code(node: Any, place: int | None) -> str:
        """The variable that the node was assigned to, or else the module whose output it is."""
        calls = [
            (scopes[scope_index[scope]], last_in_scope[scope] is node)
            for scope in (node.scope.chain() if node.scope else ())
        ]
        # One call into a library makes many nodes, and only the last is the variable's.
        is_result = all(is_last for scope, is_last in calls if scope.is_opaque)
        if is_result and place is not None and sites.table[place].variable:
            return sites.table[place].variable
        modules = [scope for scope, is_last in calls if is_last and scope.is_module]
        return f"{modules[-1].title}.out" if modules else ""

    records = []
    for node, place in zip(nodes, places, strict=True):
        path = paths.get(node, "")
        name = str(node.label or names.shortened(path)) or name_from_code(node, place)
        arguments = [
            index[argument] if isinstance(argument, Value | Node) else _option_text(argument)
            for argument in node.arguments
        ]
        if isinstance(node, Node):
            shape, needed = list(node.shape), list(node.needed)
        else:
            shape, needed = [], [i for i, a in enumerate(arguments) if isinstance(a, int)]
        kind, op = _kind(node, name, path), node.op.name if node.op else ""
        scope = scope_index.get(node.scope)
        is_fused = getattr(node.op, "is_fused", False)
        records.append(
            GraphNode(kind, name, path, op, shape, arguments, needed, scope, place, is_fused)
        )
    _find_nameless_inputs(records, scopes)
    return Graph(records, scopes, sites.table)


def _find_nameless_inputs(nodes: list[GraphNode], scopes: list[GraphScope]) -> None:
    """In `model(x / 255)` the data has no name. Take what the first layer reads."""
    if any(node.kind == "input" for node in nodes):
        return

    def layer_of(op: GraphNode) -> GraphScope | None:
        scope = op.scope
        while scope is not None and not scopes[scope].is_module:
            scope = scopes[scope].parent
        return None if scope is None else scopes[scope]

    ops = [node for node in nodes if node.op]
    uses = [
        ((op.site, op.op, nodes[i].shape), i)
        for op in ops
        for i in op.arguments
        if isinstance(i, int) and nodes[i].kind == "constant" and not nodes[i].name
        if nodes[i].shape and layer_of(op) == layer_of(ops[0])
    ]
    for use, i in uses:
        if use == uses[0][0]:  # the same use again is the next turn of a loop
            # A convolution cuts its input up before any gradient is involved.
            layer = layer_of(ops[0])
            is_cut = layer is not None and "Conv" in layer.name and use[1] == "matmul"
            nodes[i] = nodes[i]._replace(kind="input", name="input patches" if is_cut else "")


def _record_scopes(
    nodes: Sequence[Any], places: Sequence[int | None]
) -> tuple[dict[provenance.Scope, int], list[GraphScope]]:
    sites_in: dict[provenance.Scope, list[int | None]] = {}
    for node, place in zip(nodes, places, strict=True):
        for scope in node.scope.chain() if node.scope else ():
            sites_in.setdefault(scope, []).append(place)
    index = {scope: i for i, scope in enumerate(sites_in)}

    # `Scope.path` searches the model, and a module that is called in a loop has many scopes.
    paths: dict[int, str] = {}
    scopes = []
    for scope, sites in sites_in.items():
        if id(scope.module) not in paths:
            path = scope.path()
            paths[id(scope.module)] = "" if path == scope.name else path
        parent = index[scope.parent] if scope.parent else None
        path = paths[id(scope.module)]
        is_opaque = len(sites) > 1 and len(set(sites)) == 1
        scopes.append(GraphScope(scope.name, path, parent, scope.is_module, is_opaque))
    return index, scopes


def _is_whole_model(scope: provenance.Scope) -> bool:
    return scope.module is not None and all(outer.module is None for outer in scope.chain()[:-1])


def _kind(node: Any, name: str, path: str) -> str:
    if node.op is not None:
        return "op"
    if isinstance(node, Value):  # Every Value gets a gradient, but only a model's are attributes.
        return "parameter" if "." in path else "input"
    if node.requires_grad:
        return "parameter"
    if node.detached:
        return "detached"
    return "input" if name and "." not in path else "constant"


def _option_text(option: Any) -> str:
    if isinstance(option, float):
        return repr(float(option))
    text = _written_out(option)
    return text if len(text) <= LONGEST_OPTION else text[: LONGEST_OPTION - 1] + "…"


def _written_out(option: Any) -> str:
    if isinstance(option, tuple | list):
        return f"({', '.join(map(_written_out, option[:LONGEST_OPTION]))})"
    if isinstance(option, slice):
        ends = (option.start, option.stop, *([option.step] if option.step else []))
        return ":".join("" if end is None else str(end) for end in ends)
    if backend.is_array(option) or isinstance(option, Tensor):
        return "[…]"
    return "..." if option is Ellipsis else str(option)


def _read_table(rows: Any, row_type: Any) -> list[Any]:
    kinds = list(typing.get_type_hints(row_type).values())

    def is_row(row: Any) -> bool:
        return isinstance(row, list) and len(row) == len(kinds) and all(map(_is_a, row, kinds))

    if not isinstance(rows, list) or len(rows) > MAX_NODES or not all(map(is_row, rows)):
        raise ValueError(f"the graph record is damaged: a {row_type.__name__} cannot be read.")
    return [row_type(*row) for row in rows]


def _is_a(value: Any, kind: Any) -> bool:
    if typing.get_origin(kind) is list:
        return isinstance(value, list) and all(isinstance(x, kind.__args__) for x in value)
    return isinstance(value, kind)


def _is_consistent(graph: Graph) -> bool:
    def within(index: int | None, count: int) -> bool:
        return index is None or 0 <= index < count

    return (
        bool(graph.nodes)
        and all(within(scope.parent, i) for i, scope in enumerate(graph.scopes))
        and all(within(s.line - s.first_line, len(s.lines)) for s in graph.sites if s.lines)
        and all(within(edge.source, edge.target) for edge in graph.edges)
        and len({edge.source for edge in graph.edges}) == len(graph.nodes) - 1
        and all(
            node.kind in KINDS
            and (node.kind == "op") == bool(node.op) == bool(node.arguments)
            and within(node.scope, len(graph.scopes))
            and within(node.site, len(graph.sites))
            and all(within(position, len(node.arguments)) for position in node.needed)
            for node in graph.nodes
        )
    )
