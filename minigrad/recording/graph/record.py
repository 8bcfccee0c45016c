"""A computation graph's structure as a plain record, the same for `Value` and `Tensor`.

Views, detectors and the search for a model's layers all read this one record. It holds no
numbers, so making it never waits for a GPU.
"""

from __future__ import annotations

import ast
import json
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, fields
from functools import cached_property
from itertools import islice
from operator import attrgetter
from typing import Any, Literal, NamedTuple

import msgspec

from minigrad.engine import Tensor
from minigrad.engine.graph import Node
from minigrad.recording.graph import names
from minigrad.recording.graph.nodes import (
    ARRAY,
    NODES,
    function_of,
    layer_of,
    line_text,
    module_call,
    option_text,
    plain_option,
    walk,
)
from minigrad.recording.graph.sites import Site, Sites
from minigrad.runtime import provenance
from minigrad.runtime.backend import Shape
from minigrad.runtime.errors import DTypeError, GraphError
from minigrad.scalar import Value

VERSION = 2  # a site of version 1 lacks its last two fields
MAX_NODES = 50_000
LONGEST_QUOTE = 20  # of an expression that serves as a name

OPERATORS: dict[str, type[ast.operator]] = {
    "add": ast.Add,
    "sub": ast.Sub,
    "mul": ast.Mult,
    "div": ast.Div,
    "pow": ast.Pow,
    "matmul": ast.MatMult,
}

TARGET_READERS = {  # the ops of a loss that take its target as the user gave it
    "cross_entropy": ("cross_entropy", "index"),
    "nll_loss": ("index",),
    **dict.fromkeys(("mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss"), ("sub",)),
}

Kind = Literal["op", "parameter", "input", "constant", "detached"]


@dataclass(eq=False, slots=True)
class GraphNode:
    """An op with its result, or a leaf."""

    kind: Kind = "op"
    name: str = ""  # its label, or else its variable
    path: str = ""  # where the user keeps it, such as `model.layers[0].w[2]`
    op: str = ""  # empty for a leaf
    shape: Shape = ()
    arguments: Sequence[int | str] = ()  # an earlier node's index, or a number or option as text
    needed: Sequence[int] = ()  # the positions of the arguments that get a gradient
    scope: int | None = None
    site: int | None = None
    is_fused: bool = False  # one node that stands for a whole layer's ops

    # The fields above are saved and drawn. These are for reading a graph of tensors in Python.
    inputs: Sequence[GraphNode] = field(default=(), repr=False)
    options: dict[str, Any] = field(default_factory=dict)  # its arguments that are no tensors
    # "weights" is an op on parameters alone, such as `w.T`, and "data" is any other op.
    role: Literal["parameter", "constant", "weights", "data"] = "constant"
    parameter: str | None = None  # its name in the watched model
    function: str = ""  # what was called, such as "mse_loss" for each of that loss's ops
    layer: str = ""  # the path of the module that it ran in
    layer_class: str = ""  # if that module is one of minigrad's layers
    line: str = ""

    @property
    def is_weights(self) -> bool:
        """Whether it is a parameter, or made of parameters alone."""
        return self.role in ("parameter", "weights")

    @property
    def place(self) -> str:
        """Its layer and its line, for a finding's `where`."""
        return f"layer {self.layer} ({self.line})" if self.layer_class else self.line


SAVED_FIELDS = [each.name for each in fields(GraphNode)][:10]
saved_row = attrgetter(*SAVED_FIELDS)
SavedRow = tuple[
    Kind, str, str, str, Shape, list[int | str], list[int], int | None, int | None, bool
]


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
    scopes: list[GraphScope] = field(default_factory=list)
    sites: list[Site] = field(default_factory=list)

    def is_in_library(self, node: GraphNode) -> bool:
        """Whether the node is one of several that a single call in the user's code made."""
        scope = node.scope
        while scope is not None and not self.scopes[scope].is_opaque:
            scope = self.scopes[scope].parent
        return scope is not None

    def syntax(self, node: GraphNode) -> ast.expr | None:
        """The user's expression that made the node, with or without others."""
        return None if node.site is None else self.sites[node.site].syntax

    @cached_property
    def edges(self) -> list[Edge]:
        return [
            Edge(source, target, position)
            for target, node in enumerate(self.nodes)
            for position, source in enumerate(node.arguments)
            if isinstance(source, int)
        ]

    def to_json(self) -> dict[str, Any]:
        tables = {
            "nodes": [*map(saved_row, self.nodes)],
            "scopes": self.scopes,
            "sites": self.sites,
        }
        return json.loads(json.dumps({"version": VERSION} | tables))  # with lists for tuples

    @staticmethod
    def from_json(data: Any) -> Graph:
        """The reverse of `to_json`. Anything else raises a `ValueError`."""
        try:
            saved = msgspec.convert(data, SavedGraph)
        except msgspec.ValidationError as error:
            raise ValueError(f"the graph record is damaged: {error}.") from None
        graph = Graph([GraphNode(*row) for row in saved.nodes], saved.scopes, saved.sites)
        if not _is_consistent(graph):
            raise ValueError("the graph record is damaged: its parts do not fit each other.")
        return graph


class SavedGraph(msgspec.Struct):
    version: Literal[1, 2]
    nodes: list[SavedRow]
    scopes: list[GraphScope]
    sites: list[Site]


def nodes_of(root: Value | Tensor | Node, limit: int = MAX_NODES) -> list[Any]:
    """The engine's nodes that lead to `root`, in the order of the record."""
    if not isinstance(root, Value | Tensor | Node):
        raise DTypeError(
            f"a graph starts from a Value or a Tensor, not a {type(root).__name__}. Pass the "
            "result of the computation, such as the loss, without .item() or .data."
            + " To look inside a model, use mg.explore(model, x)."
            * hasattr(root, "forward")
        )
    found = list(islice(walk([root]), max(limit, 0) + 1))
    if len(found) > limit:
        raise GraphError(
            f"this graph has more than {MAX_NODES:,} nodes, which is the most that a view "
            "takes. Use the loss of one example, or of fewer time steps. If the graph grows "
            "with every training step, a running total needs .item() or .detach()."
        )
    return sorted(found, key=attrgetter("id"))


def record_graph(nodes: Sequence[Any]) -> Graph:
    """The record of the nodes that `nodes_of` gave."""
    return with_names(copy_nodes(nodes, {}), nodes)


def copy_nodes(nodes: Sequence[Any], model_names: Mapping[int, str]) -> list[GraphNode]:
    """The structure alone. `model_names` names a model's modules and parameters, by their ids."""
    index = {node: i for i, node in enumerate(nodes)}
    copies: list[GraphNode] = []
    lines: dict[tuple[int, int], str] = {}
    for node in nodes:
        arguments = [index[x] if isinstance(x, NODES) else option_text(x) for x in node.arguments]
        copies.append(copy := GraphNode(op=node.op.name if node.op else "", arguments=arguments))
        if isinstance(node, Value):
            copy.needed = [i for i, x in enumerate(arguments) if isinstance(x, int)]
        elif node.op is None:
            copy.shape, copy.parameter = node.shape, model_names.get(id(node.owner()))
            copy.role = "parameter" if node.requires_grad else "constant"
        else:
            copy.shape, copy.needed, copy.is_fused = node.shape, node.needed, node.op.is_fused
            copy.inputs = [copies[x] for x in arguments if isinstance(x, int)]
            for position, argument in enumerate(node.arguments):
                if not isinstance(argument, Node):
                    copy.options[node.op.parameter(position)] = plain_option(argument)
            is_lookup = ARRAY in copy.options.get("key", ())  # an embedding's ids are data
            is_weights = not is_lookup and all(x.is_weights for x in copy.inputs)
            copy.role, copy.function = "weights" if is_weights else "data", function_of(node)
            copy.layer, copy.layer_class = layer_of(node.scope, model_names)
            if node.source:
                key = id(node.source[0]), node.source[1]  # a code object is slow to hash
                copy.line = lines.get(key) or lines.setdefault(key, line_text(node.source))
    return copies


def with_names(copies: list[GraphNode], nodes: Sequence[Any]) -> Graph:
    """Complete the copies from the user's code and variables, which is the slow part."""
    sites = Sites()
    places = [sites.add(node.source) for node in nodes]
    scope_index, scopes = _record_scopes(nodes, places)
    models = {id(s.module): s.module for s in scope_index if _is_whole_model(s)}
    variables = names.variables_of(list(models.values()))
    for scope, i in scope_index.items():
        scopes[i] = scopes[i]._replace(path=variables.get(id(scope.module), scopes[i].path))
    paths = names.paths_of(nodes, list(models.values()), variables)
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
        named = [scope for scope in modules if scope.path.rpartition(".")[2].isidentifier()]
        return f"{(named[0] if named else modules[-1]).title}.out" if modules else ""

    for copy, node, place in zip(copies, nodes, places, strict=True):
        path = paths.get(node, names.Path())
        copy.path = str(path)
        copy.name = str(node.label or path.short) or name_from_code(node, place)
        copy.kind = _kind(node, copy.name, is_attribute=len(path) > 1)
        copy.scope, copy.site = scope_index.get(node.scope), place
    graph = Graph(copies, scopes, sites.table)
    _find_nameless_inputs(graph, nodes)
    _name_operands(graph)
    return graph


def _name_operands(graph: Graph) -> None:
    """A leaf that no variable holds any more is named as in the code: `xs[t] @ w`."""
    for source, target, position in graph.edges:
        leaf, op = graph.nodes[source], graph.nodes[target]
        if leaf.op or leaf.name:
            continue
        match graph.syntax(op):
            case ast.BinOp(left, sign, right) if type(sign) is OPERATORS.get(op.op):
                leaf.name = "" if graph.is_in_library(op) else _quoted((left, right)[position])
        is_loss = op.op in TARGET_READERS.get(op.function, ())
        # A lookup has its ids or labels from `views/graph/inputs.py`, as its last arguments.
        if (op.op == "index" and position > 0) or (is_loss and position == 1):
            match graph.syntax(op):
                case ast.Call(args=[_, given]) if is_loss:
                    leaf.name = _quoted(given)
                case ast.Call(args=[given]) | ast.Subscript(slice=given) if not is_loss:
                    leaf.name = "" if isinstance(given, ast.Tuple) else _quoted(given)
            leaf.kind, leaf.name = "input", leaf.name or ("target" if is_loss else "indices")


def _quoted(syntax: ast.expr) -> str:
    text = ast.unparse(syntax)
    return text if len(text) <= LONGEST_QUOTE else ""


def _find_nameless_inputs(graph: Graph, nodes: Sequence[Any]) -> None:
    """In `model(x / 255)` the data has no name. Take what the first layer reads."""
    copies = graph.nodes
    calls = {x: module_call(node.scope) for x, node in zip(copies, nodes, strict=True) if x.op}
    ops, layers = list(calls), [call and (call.name, call.module) for call in calls.values()]
    first_layer = [op for op, layer in zip(ops, layers, strict=True) if layer == layers[0]]
    if any(leaf.kind == "input" for op in first_layer for leaf in op.inputs):
        return
    uses = [
        ((op.site, op.op, leaf.shape), op, leaf)
        for op in first_layer
        for leaf in op.inputs
        if leaf.kind == "constant" and not leaf.name and leaf.shape
    ]
    for use, op, leaf in uses:
        if use == uses[0][0]:  # the same use again is the next turn of a loop
            leaf.kind = "input"
            match graph.syntax(op):
                case ast.Call(args=[argument]) if layers[0]:
                    leaf.name = _quoted(argument)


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


def _kind(node: Any, name: str, is_attribute: bool) -> Kind:
    if node.op is not None:
        return "op"
    if isinstance(node, Value):  # Every Value gets a gradient, but only a model's are attributes.
        return "parameter" if is_attribute else "input"
    if node.requires_grad:
        return "parameter"
    if node.detached:
        return "detached"
    return "input" if name and not is_attribute else "constant"


def _is_consistent(graph: Graph) -> bool:
    def within(index: int | None, count: int) -> bool:
        return index is None or 0 <= index < count

    return (
        0 < len(graph.nodes) <= MAX_NODES
        and all(within(scope.parent, i) for i, scope in enumerate(graph.scopes))
        and all(within(s.line - s.first_line, len(s.lines)) for s in graph.sites if s.lines)
        and all(within(edge.source, edge.target) for edge in graph.edges)
        and len({edge.source for edge in graph.edges}) == len(graph.nodes) - 1
        and all(
            (node.kind == "op") == bool(node.op) == bool(node.arguments)
            and within(node.scope, len(graph.scopes))
            and within(node.site, len(graph.sites))
            and all(within(position, len(node.arguments)) for position in node.needed)
            for node in graph.nodes
        )
    )
