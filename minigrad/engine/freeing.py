"""What stays in a graph after its backward pass.

PyTorch frees it all, but students call `backward()` and then draw. So small arrays stay for good.
Large ones stay only in the latest graph, within a budget, until the next backward pass: a list of
old losses must not hold on to every batch's activations.
"""

import operator
import weakref
from collections.abc import Iterable
from typing import Any

from minigrad.engine.graph import Node
from minigrad.engine.tensor import Tensor

SMALL = 64  # elements
BUDGET = 16 * 2**20  # bytes of gradients; the values that go with them take about as much

_latest: list[weakref.ref[Node]] = []


class KeptGradients(dict[Node, tuple[Any, dict[int, Any]]]):
    """The gradients of one pass, which go onto its nodes once the pass has succeeded."""

    def __init__(self) -> None:
        free_large(filter(None, map(operator.call, _latest)))
        _latest.clear()
        self._room = BUDGET

    def add(self, node: Node, g: Any, grads: dict[int, Any]) -> None:
        if isinstance(g, Tensor):  # it leads back to this node, and would make a cycle
            g, grads = g.array, {i: getattr(grad, "array", grad) for i, grad in grads.items()}
        for grad in grads.values():
            self._room -= grad.nbytes
        if self._room >= 0:
            self[node] = g, grads

    def store(self, nodes: Iterable[Node], release: bool) -> None:
        _latest.extend(map(weakref.ref, self))
        over_budget = []
        for node in nodes:
            if node.op is not None:
                node.released |= release
                node.grad, node.edge_grads = self.get(node, (None, None))
                if node.grad is None:
                    over_budget.append(node)
        free_large(over_budget)


def free_large(nodes: Iterable[Node]) -> None:
    for node in nodes:
        if _is_large(node.grad):
            node.grad = None
        if node.edge_grads:
            node.edge_grads = {i: x for i, x in node.edge_grads.items() if not _is_large(x)}
        if node.released:
            for name in node.versions:
                if _is_large(node.saved.get(name)):
                    del node.saved[name]
                    node.context = None
            for holder in (node, *node.arguments):
                if isinstance(holder, Node) and _is_large(holder.value):
                    holder.value = None


def _is_large(array: Any) -> bool:
    return array is not None and array.nbytes > SMALL * array.dtype.itemsize
