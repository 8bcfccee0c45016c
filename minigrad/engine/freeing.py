"""What stays in a graph after its backward pass.

PyTorch frees it all, but students call `backward()` and then draw. So small arrays stay for good.
Large ones stay only in the latest graph, within a budget, until the next backward pass: a list of
old losses must not hold on to every batch's activations.
"""

from __future__ import annotations

import operator
import weakref
from collections.abc import Iterable, Sequence
from typing import Any

from minigrad.engine.graph import Node

SMALL = 64  # elements
BUDGET = 16 * 2**20  # bytes of gradients; the values that go with them take about as much

_latest: list[weakref.ref[Node]] = []


class Keepsakes:
    """The gradients of one pass, which go onto its nodes once the pass has succeeded."""

    def __init__(self) -> None:
        free_latest()
        self.kept: dict[Node, tuple[Any, dict[int, Any]]] = {}
        self._spent = 0

    def note(self, node: Node, g: Any, position: int, contribution: Any) -> None:
        # A gradient that is a Tensor leads back to this node, and would make a cycle.
        g, contribution = getattr(g, "array", g), getattr(contribution, "array", contribution)
        if self._spent + contribution.nbytes <= BUDGET:
            self._spent += contribution.nbytes
            self.kept.setdefault(node, (g, {}))[1][position] = contribution
        else:
            self._spent = BUDGET

    def store(self, order: Sequence[Node], release: bool) -> None:
        """Call this with the nodes that an op made."""
        if release:
            for node in order:
                node.released = True
        for node, (g, flows) in self.kept.items():
            node.grad = g
            node.edge_grads = flows
        free_at_next_pass(self.kept)
        if len(self.kept) < len(order):
            over_budget = [node for node in order if node not in self.kept]
            for node in over_budget:
                node.grad = node.edge_grads = None
            free_large(over_budget)


def free_at_next_pass(nodes: Iterable[Node]) -> None:
    _latest.extend(map(weakref.ref, nodes))


def free_latest() -> None:
    free_large(filter(None, map(operator.call, _latest)))
    _latest.clear()


def free_large(nodes: Iterable[Node]) -> None:
    for node in nodes:
        if _is_large(node.grad):
            node.grad = None
        if node.edge_grads:
            node.edge_grads = {
                i: flow for i, flow in node.edge_grads.items() if not _is_large(flow)
            }
        if node.released:
            node.free_saved(_is_large)
            for holder in (node, *node.arguments):
                if isinstance(holder, Node) and _is_large(holder.value):
                    holder.free_value()


def _is_large(array: Any) -> bool:
    return array is not None and array.size > SMALL
