"""What stays in a graph after its backward pass.

PyTorch frees it all, but students call `backward()` and then draw. So small arrays stay for good.
Large ones stay only in the latest graph, within a budget, until the next backward pass: a list of
old losses must not hold on to every batch's activations. Until then the latest graph also keeps
all its leaves, from which a view can compute the rest again.
"""

import operator
import weakref
from collections.abc import Iterable
from typing import Any

from numpy import ndarray

from minigrad.engine.graph import Node

SMALL = 64  # elements
BUDGET = 16 * 2**20  # bytes of gradients; the values that go with them take about as much

_latest: list[weakref.ref[Node]] = []


class GradientKeeper:
    """Leaves the gradients of one pass on its nodes, for as long as the budget lasts."""

    def __init__(self, nodes: Iterable[Node]) -> None:
        free_large(filter(None, map(operator.call, _latest)), with_leaves=True)
        _latest[:] = map(weakref.ref, nodes)
        self._room = BUDGET
        self.over_budget: list[Node] = []

    def keep(self, node: Node, g: Any, grads: dict[int, Any]) -> None:
        if type(g) is not ndarray:  # a Tensor leads back to this node, and would make a cycle
            g, grads = getattr(g, "array", g), _arrays(grads)
        for grad in grads.values():
            self._room -= grad.nbytes
        if self._room >= 0:
            node.grad, node.edge_grads = g, grads
        else:
            node.grad, node.edge_grads = None if _is_large(g) else g, None
            self.over_budget.append(node)


def _arrays(grads: dict[int, Any]) -> dict[int, Any]:
    return {position: getattr(grad, "array", grad) for position, grad in grads.items()}


def free_large(nodes: Iterable[Node], with_leaves: bool = False) -> None:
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
                is_freed = isinstance(holder, Node) and (holder.op or with_leaves)
                if is_freed and _is_large(holder.value):
                    holder.value = None


def _is_large(array: Any) -> bool:
    return array is not None and array.nbytes > SMALL * array.dtype.itemsize
