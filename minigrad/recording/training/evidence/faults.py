"""Trace a NaN or an infinity back to the op that made it.

The search starts at the loss and follows only what is not finite. So an attention mask of -inf,
which softmax turns into zeros, is never blamed.
"""

import math
from typing import Literal

import numpy as np

from minigrad.engine import Tensor
from minigrad.recording.graph.record import GraphNode
from minigrad.recording.training.evidence.records import Fault
from minigrad.recording.training.forward import ForwardGraph
from minigrad.recording.training.measure import TransferBatch
from minigrad.runtime import backend

Range = tuple[float, float]  # both ends are NaN if any value is
SOFTMAXES = ("softmax", "log_softmax", "masked_softmax", "cross_entropy")
USERS_WHERE = ("where", "masked_fill")
SMALL = 4096  # elements of a gradient that can be checked for NaN after every pass


class FaultSearch:
    """Measures the range of every value in a graph, and later of every gradient."""

    def __init__(self, forward: ForwardGraph, transfers: TransferBatch) -> None:
        self._nodes, self._transfers = forward.nodes, transfers
        self._values = {
            node: self._transfers.range(live.array()) for node, live in forward.live.items()
        }
        self._edge_grads: dict[GraphNode, dict[int, Range]] = {}  # by the argument's position

    def measure_gradients(self, forward: ForwardGraph) -> None:
        """Call this after the backward pass."""
        for node, live in forward.live.items():
            grads = (live.edge_grads or {}).items()
            self._edge_grads[node] = {
                i: self._transfers.range(getattr(x, "values", x)) for i, x in grads
            }

    def result(self) -> Fault | None:
        """Call this once the measurements are fetched."""
        self._values, self._edge_grads = self._transfers.resolve((self._values, self._edge_grads))
        if not _is_finite(self._values[self._nodes[-1]]):
            return self._forward_fault()
        non_finite: dict[GraphNode, None] = {}  # ops whose gradient is not finite down to a leaf
        for node, grads in self._edge_grads.items():
            bad = [self._nodes[int(node.arguments[i])] for i in grads if not _is_finite(grads[i])]
            if any(not parent.op or parent in non_finite for parent in bad):
                non_finite[node] = None
        return self._backward_fault(next(reversed(non_finite))) if non_finite else None

    def _forward_fault(self) -> Fault:
        node = user = self._nodes[-1]
        while parent := self._blamed_parent(node):
            node, user = parent, node
        place, kind = (node if node.op else user).place, _kind([self._values[node]])
        return Fault("forward", kind, node.op, place, self._inputs(node), node.parameter)

    def _blamed_parent(self, node: GraphNode) -> GraphNode | None:
        ranges = {x: self._values[x] for x in sorted(node.inputs, key=self._nodes.index)}
        if node.op in SOFTMAXES:  # -inf is an ordinary input to these
            ranges = {x: (high, high) for x, (_, high) in ranges.items() if high != -math.inf}
        bad = [x for x, ends in ranges.items() if not _is_finite(ends)]
        return min(bad, key=lambda x: not math.isnan(ranges[x][0]), default=None)

    def _backward_fault(self, node: GraphNode) -> Fault:
        kind = _kind(list(self._edge_grads[node].values()))
        fault = Fault("backward", kind, node.op, node.place, self._inputs(node))
        later = {node}
        for other in self._nodes:
            if not later.isdisjoint(other.inputs):
                # Our own layers use `where` too, but keep both of its branches safe.
                fault.under_where |= other.op == "where" and other.function in USERS_WHERE
                if len(later) < 4:
                    later.add(other)
        return fault

    def _inputs(self, node: GraphNode) -> list[Range]:
        return [self._values[x] for x in node.inputs]


def parameter_to_test(forward: ForwardGraph) -> Tensor | None:
    """A NaN flows down to the first layers, so a small parameter there will show it."""
    ours = [live.owner() for x, live in forward.live.items() if x.parameter and x.is_weights]
    ours = [tensor for tensor in ours if tensor.device is backend.CPU]
    return next((x for x in ours if x.numel() <= SMALL), min(ours, key=Tensor.numel, default=None))


def has_finite_gradient(parameter: Tensor | None) -> bool:
    gradient = None if parameter is None else parameter._grad
    if gradient is None or type(gradient.array) is not np.ndarray:
        return True
    array = gradient.array  # a dot product is the quickest look, but it may itself overflow
    return math.isfinite(np.vdot(array, array)) or bool(np.isfinite(array).all())


def _is_finite(ends: Range) -> bool:
    return math.isfinite(ends[0]) and math.isfinite(ends[1])


def _kind(ranges: list[Range]) -> Literal["NaN", "infinity"]:
    return "NaN" if any(math.isnan(low) for low, _ in ranges) else "infinity"
