"""A fast path for `backward._run`, which is its definition: read that.

It is for a graph on the CPU that has no hooks, and that no pass has been through. So it can mark
the nodes as it goes, and wipe the marks if a rule fails.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad import engine
from minigrad.engine import freeing
from minigrad.engine.fast_node import FastNode
from minigrad.engine.graph import Node, Version
from minigrad.engine.totals import Totals, fit, raw
from minigrad.runtime.backend import CPU
from minigrad.runtime.observers import state

if TYPE_CHECKING:
    from minigrad.engine import Tensor

ndarray = np.ndarray


def can_run(order: Sequence[Node]) -> bool:
    for observer in state.observers:
        if observer.follows_edges:
            return False
    for node in order:
        if node.hooks or node.released or node.grad is not None or node.device is not CPU:
            return False
    return state.fast_paths


def run(
    order: Sequence[Node],
    totals: Totals,
    release: bool,
    add_to_grad: Callable[[Tensor, Any], None],
) -> None:
    freeing.free_latest()
    here = state.__dict__
    former = here["in_backward"], here["grad_enabled"]
    here["in_backward"], here["grad_enabled"] = True, False
    try:
        found, large, not_kept = _propagate(order, totals, release)
    except BaseException:
        for node in order:
            node.released, node.grad, node.edge_grads = False, None, None
        raise
    finally:
        here["in_backward"], here["grad_enabled"] = former
    freeing.free_at_next_pass(large)
    if not_kept:
        freeing.free_large(not_kept)

    for node, gradient in found:
        tensor = node.owner()
        if tensor is None or not tensor._requires_grad or tensor._node is not node:
            continue
        is_listed = id(tensor) in engine.tensor.with_gradients  # else the setter must list it
        if is_listed and tensor._grad is None and type(gradient) is ndarray:
            grad = tensor._grad = object.__new__(engine.Tensor)
            grad.array, grad._version = gradient.copy(), Version()
        else:
            add_to_grad(tensor, gradient)


@np.errstate(all="ignore")
def _propagate(
    order: Sequence[Any], totals: Totals, release: bool
) -> tuple[list[tuple[Node, Any]], list[Node], list[Node]]:
    found, large, not_kept = [], [], []
    sums, room = totals.sums, freeing.BUDGET
    observers = state.observers and [x for x in state.observers if x.wants_gradients]
    for node in order:
        g, op = sums.pop(node, None), node.op
        if g is not None:
            if observers:
                for observer in observers:
                    observer.on_gradient(node, raw(g))
            if op is None or node.retains_grad:
                found.append((node, g))
        if op is None:
            continue
        if release:
            node.released = True
        if g is None:
            not_kept.append(node)
            continue

        if type(node) is FastNode and (call := node.call):  # unless another pass has freed it
            if (
                node.first.count != node.first_count
                or node.second.count != node.second_count
                or node.version.count != node.count
            ):
                node.check_saved()
            is_small = node.is_small
            for position in node.needed:
                rule, part = op.fast_rules[position]
                flow = rule(g) if part is None else rule(g, call[part])
                fits = type(flow) is ndarray and flow.shape == call[position].shape
                if fits and flow.dtype is node.dtype:
                    parent = node.arguments[position]
                    sums[parent] = sums[parent] + flow if parent in sums else flow
                else:
                    flow = _send(flow, node, position, totals)
                room -= flow.nbytes
                if position:
                    node.second_flow = flow
                else:
                    node.first_flow = flow
        else:
            flows, is_small = {}, False
            for position, flow in node.differentiate(g, node.needed):
                flows[position] = flow = _send(flow, node, position, totals)
                room -= flow.nbytes
            node.edge_grads = flows

        if room < 0:
            node.edge_grads = None
            not_kept.append(node)
        else:
            node.grad = g
            if not is_small:
                large.append(node)
    return found, large, not_kept


def _send(flow: Any, node: Node, position: int, totals: Totals) -> Any:
    parent = node.arguments[position]
    if type(flow) is not ndarray or flow.shape != parent.shape or flow.dtype is not parent.dtype:
        flow = fit(flow, node, position)
    elif parent not in totals.sums:
        totals.sums[parent] = flow
        return flow
    totals.add(parent, flow)
    return flow
