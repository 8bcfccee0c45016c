"""Open the fused ops of a graph, such as `linear`, by replaying their definitions.

The result is a copy: the user's graph stays as it is.
"""

from collections import Counter
from collections.abc import Sequence
from copy import copy as copy_of
from typing import Any

from minigrad.engine import fused
from minigrad.engine.graph import Node
from minigrad.recording.graph.record import MAX_NODES, nodes_of
from minigrad.runtime.errors import GraphError
from minigrad.views.graph.inputs import with_inputs
from minigrad.views.graph.recomputing import refill, send_back


def open_fused(nodes: list[Any], strict: bool = False) -> list[Any]:
    """The nodes that `nodes_of` gave, with the small ops of each fused op in its place.

    Where an op's inputs have changed since, its small ops have no numbers, and an op stays closed
    if the graph would grow too large. With `strict`, both are errors.
    """
    if not isinstance(nodes[-1], Node):
        return nodes
    opener = _Opener(MAX_NODES - len(nodes), strict)
    for node in nodes:
        opener.add(node)
    used = {x for node in opener.nodes for x in node.arguments if isinstance(x, Node)}
    return with_inputs([x for x in opener.nodes if x in used or x is opener.nodes[-1]])


class _Opener:
    def __init__(self, room: int, strict: bool) -> None:
        self.nodes: list[Node] = []
        self._copies: dict[Node, Node] = {}
        self._room, self._strict = room, strict

    def add(self, node: Node, is_current: bool = True) -> None:
        if node in self._copies:
            return
        copy = node
        if node.op:
            copy = copy_of(node)
            copy.arguments = [self._copies[x] if isinstance(x, Node) else x for x in node.arguments]
            needed = [i for i in node.needed if copy.arguments[i].requires_grad]
            copy.needed, copy.requires_grad = needed, bool(needed)
            copy.value, copy.grad = node.array(), node.grad if needed else None
            copy.edge_grads = {i: x for i, x in (node.edge_grads or {}).items() if i in needed}
            if is_current:
                refill(copy)
            if node.op.is_fused and (last := self._open(copy)):
                self._copies[node] = last
                return
        self._copies[node] = copy
        self.nodes.append(copy)

    def _open(self, node: Node) -> Node | None:
        """Add the small ops of a fused op's copy, and return the last."""
        is_current = True
        try:
            node.check_saved(node.versions)
        except GraphError:
            if self._strict:
                raise
            is_current = False
        inputs, result = fused.replay(node)
        try:
            inner = nodes_of(result, limit=self._room)
        except GraphError:
            if self._strict:
                raise
            return None
        self._room -= len(inner)
        assert node.op is not None
        positions = {leaf: node.op.parameters.index(name) for name, leaf in inputs.items()}
        if not is_current:
            _forget_numbers(node, inner, positions)
        elif node.grad is not None and not self._strict:
            send_back(inner, node.grad)
        self._copies |= {leaf: node.arguments[i] for leaf, i in positions.items()}
        start = len(self.nodes)
        for each in inner:
            each.source = node.source if each.op else None
            self.add(each, is_current)
        ops = [made for made in self.nodes[start:] if made.op]
        for count, op in enumerate(reversed(ops)):  # in order, and the last keeps the node's id
            op.id = node.id - count / len(ops)  # type: ignore[assignment]
        last = self._copies[result]
        last.label, last.hooks, last.grad = node.label or last.label, node.hooks, node.grad
        last.value = node.array()
        return last


def _forget_numbers(node: Node, inner: Sequence[Node], positions: dict[Node, int]) -> None:
    """The small ops ran on other inputs than the fused op did, so their values are not its."""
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
