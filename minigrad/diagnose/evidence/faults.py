"""Trace a NaN or an infinity back to the op that made it.

The search starts at the loss and follows only what is not finite. So an attention mask of -inf,
which softmax turns into zeros, is never blamed.
"""

from __future__ import annotations

import math
from typing import Literal

from minigrad.diagnose.evidence.operations import Describer
from minigrad.diagnose.evidence.records import Fault
from minigrad.engine.graph import Node
from minigrad.recording.graph.nodes import function_of, op_of, parents_of
from minigrad.recording.training.measure import Later, TransferBatch, known
from minigrad.runtime import backend
from minigrad.runtime.backend import Array

Range = tuple[float, float]  # both ends are NaN if any value is
UNKNOWN: Range = (0.0, 0.0)  # a value that has been freed counts as finite
SOFTMAXES = ("softmax", "log_softmax", "masked_softmax", "cross_entropy")


class FaultSearch:
    """Measures the range of every value in a graph, and later of every gradient."""

    def __init__(self, nodes: list[Node], transfers: TransferBatch, describer: Describer) -> None:
        self._nodes, self._transfers, self._describer = nodes, transfers, describer
        everything = {x: None for node in nodes for x in (*parents_of(node), node)}
        self._values = {node: self._range(node.array()) for node in everything}
        self._names = {node: describer.name_of(node) for node in everything if node.op is None}
        self._edge_grads: dict[Node, list[Later[Range]]] = {}

    def measure_gradients(self) -> None:
        """Call this after the backward pass."""
        for node in self._nodes:
            flows = (node.edge_grads or {}).values()
            self._edge_grads[node] = [self._range(getattr(flow, "values", flow)) for flow in flows]

    def result(self) -> Fault | None:
        """Call this once the transfers is delivered."""
        if not _is_finite(self._values[self._nodes[-1]]()):
            return self._forward_fault()
        spoiled = self._spoiled()
        return self._backward_fault(spoiled[0]) if spoiled else None

    def _forward_fault(self) -> Fault:
        node = user = self._nodes[-1]
        while parent := self._blamed_parent(node):
            node, user = parent, node
        place = self._place(node if node.op else user)
        kind = _kind([self._values[node]()])
        return Fault("forward", kind, op_of(node), place, self._inputs(node), self._names.get(node))

    def _blamed_parent(self, node: Node) -> Node | None:
        ranges = {parent: self._values[parent]() for parent in parents_of(node)}
        if op_of(node) in SOFTMAXES:  # -inf is an ordinary input to these
            ranges = {
                parent: (high, high) for parent, (_, high) in ranges.items() if high != -math.inf
            }
        bad = [parent for parent, ends in ranges.items() if not _is_finite(ends)]
        return min(bad, key=lambda x: (not math.isnan(ranges[x][0]), x.id), default=None)

    def _spoiled(self) -> list[Node]:
        """The ops whose gradients are not finite all the way to a leaf, the newest first."""
        reaching: dict[Node, None] = {}
        for node in self._nodes:
            flows = zip(node.edge_grads or (), self._edge_grads.get(node, ()), strict=False)
            bad = [node.arguments[i] for i, ends in flows if not _is_finite(ends())]
            if any(parent.op is None or parent in reaching for parent in bad):
                reaching[node] = None
        return list(reversed(reaching))

    def _backward_fault(self, node: Node) -> Fault:
        kind = _kind([ends() for ends in self._edge_grads[node]])
        fault = Fault("backward", kind, op_of(node), self._place(node), self._inputs(node))
        later = {node}
        for other in self._nodes:
            if other.source and node.source and not later.isdisjoint(parents_of(other)):
                fault.under_where |= _is_users_where(other)
                if len(later) < 4:
                    later.add(other)
        return fault

    def _inputs(self, node: Node) -> list[Range]:
        return [self._values[parent]() for parent in parents_of(node)]

    def _place(self, node: Node) -> str:
        return self._describer.operation(node, {}).place

    def _range(self, array: Array | None) -> Later[Range]:
        if array is None or array.size == 0 or array.dtype.kind != "f":
            return known(UNKNOWN)
        with backend.using(backend.device_of(array)):
            low, high = self._transfers.number(array.min()), self._transfers.number(array.max())
        return lambda: (low(), high())


def _is_users_where(node: Node) -> bool:
    """Our own layers use `where` too, but keep both of its branches safe."""
    return op_of(node) == "where" and function_of(node) in ("where", "masked_fill")


def _is_finite(ends: Range) -> bool:
    return math.isfinite(ends[0]) and math.isfinite(ends[1])


def _kind(ranges: list[Range]) -> Literal["NaN", "infinity"]:
    return "NaN" if any(math.isnan(low) for low, _ in ranges) else "infinity"
