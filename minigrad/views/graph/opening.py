"""Open the fused ops of a graph, such as `linear`, by replaying their definitions.

The result is a copy: the user's graph stays as it is.
"""

from collections import Counter
from collections.abc import Sequence
from copy import copy as copy_of
from typing import Any

from minigrad.engine import fused
from minigrad.engine.backward import all_edges, propagate
from minigrad.engine.gradients import Totals
from minigrad.engine.graph import Node
from minigrad.recording.graph.record import MAX_NODES, nodes_of
from minigrad.runtime.errors import GraphError


def open_fused(nodes: list[Any], strict: bool = False) -> list[Any]:
    """The nodes that `nodes_of` gave, with the small ops of each fused op in its place.

    Where an op's inputs have changed since, its small ops have no numbers, and an op stays closed
    if the graph would grow too large. With `strict`, both are errors.
    """
    if not any(getattr(node.op, "is_fused", False) for node in nodes):
        return nodes
    opener = _Opener(MAX_NODES - len(nodes), strict)
    for node in nodes:
        start = len(opener.nodes)
        opener.add(node)
        ops = [made for made in opener.nodes[start:] if made.op]
        for count, op in enumerate(reversed(ops)):  # in order, and the last keeps the node's id
            op.id = node.id - count / len(ops)
    used = {x for node in opener.nodes for x in node.arguments if isinstance(x, Node)}
    return [node for node in opener.nodes if node in used or node is opener.nodes[-1]]


class _Opener:
    def __init__(self, room: int, strict: bool) -> None:
        self.nodes: list[Node] = []
        self._copies: dict[Node, Node] = {}
        self._room, self._strict = room, strict

    def add(self, node: Node) -> None:
        if node in self._copies or (node.op and node.op.is_fused and self._open(node)):
            return
        copy = node
        if node.op:
            arguments = [self._copies[x] if isinstance(x, Node) else x for x in node.arguments]
            needed = [position for position in node.needed if arguments[position].requires_grad]
            copy = copy_of(node)
            copy.arguments, copy.needed, copy.requires_grad = arguments, needed, bool(needed)
            copy.value, copy.grad = node.array(), node.grad if needed else None
            copy.edge_grads = {i: x for i, x in (node.edge_grads or {}).items() if i in needed}
        self._copies[node] = copy
        self.nodes.append(copy)

    def _open(self, node: Node) -> bool:
        if self._strict:
            node.check_saved(node.versions)
        inputs, result = fused.replay(node)
        try:
            inner = nodes_of(result, limit=self._room)
        except GraphError:
            if self._strict:
                raise
            return False
        self._room -= len(inner)
        assert node.op is not None
        positions = {leaf: node.op.parameters.index(name) for name, leaf in inputs.items()}
        _fill_in_numbers(node, inner, positions)
        self._copies |= {leaf: self._copies[node.arguments[i]] for leaf, i in positions.items()}
        for each in inner:
            each.source = node.source if each.op else None
            self.add(each)
        last = self._copies[node] = self._copies[result]
        last.label, last.hooks, last.grad = node.label or last.label, node.hooks, node.grad
        last.value = node.array()
        return True


def _fill_in_numbers(node: Node, inner: Sequence[Node], positions: dict[Node, int]) -> None:
    """Give the small ops their gradients, or take their values away if those are not the old."""
    try:
        node.check_saved(node.versions)
    except GraphError:
        uses = Counter(x for each in inner for x in each.arguments if isinstance(x, Node))
        sent = node.edge_grads or {}
        for each in inner:
            each.value = None
            each.saved.clear()
            # All that the op sent to an input went along one edge, if there is only one.
            each.edge_grads = {
                i: sent[positions[x]]
                for i in each.needed
                if uses[x := each.arguments[i]] == 1 and positions.get(x) in sent
            }
        return

    def keep(each: Node, g: Any, grads: dict[int, Any]) -> None:
        each.grad, each.edge_grads = g, grads

    if node.grad is not None:
        totals = Totals(create_graph=False)
        totals.add(inner[-1], node.grad)
        propagate(all_edges(totals.sums), totals, wanted=(), keep=keep)
