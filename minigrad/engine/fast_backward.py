"""A fast path for `backward.backward`, which is its definition: read that.

It is the same pass with the helpers written out, for a fresh graph on the CPU that has no hooks.
"""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad import engine
from minigrad.backend import CPU
from minigrad.engine import freeing
from minigrad.engine.fast_node import FastNode
from minigrad.engine.graph import Node, Version
from minigrad.engine.totals import Totals, fit, raw
from minigrad.observers import state

if TYPE_CHECKING:
    from minigrad.engine import Tensor

ndarray = np.ndarray


def can_run(order: Sequence[Node]) -> bool:
    for observer in state.observers:
        if observer.follows_edges:
            return False
    for node in order:
        if node.hooks or node.released or node.flows or node.device is not CPU:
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
        found, large, over_budget = _propagate(order, totals, release)
    except BaseException:  # a pass that fails leaves no trace
        for node in order:
            node.released, node.grad, node.flows = False, None, None
        raise
    finally:
        here["in_backward"], here["grad_enabled"] = former
    freeing.free_at_next_pass(large)
    if over_budget:
        freeing.free_large(over_budget)

    for node, gradient in found:
        tensor = node.owner()
        if tensor is None or not tensor._requires_grad or tensor._node is not node:
            continue
        is_known = id(tensor) in engine.tensor.with_gradients
        if is_known and tensor._grad is None and type(gradient) is ndarray:
            grad = tensor._grad = object.__new__(engine.Tensor)
            grad.array, grad._version = gradient.copy(), Version()
        else:
            add_to_grad(tensor, gradient)


@np.errstate(all="ignore")
def _propagate(
    order: Sequence[Any], totals: Totals, release: bool
) -> tuple[list[tuple[Node, Any]], list[Node], list[Node]]:
    found, large, over_budget = [], [], []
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
        node.released = release
        if g is None:
            over_budget.append(node)
            continue

        if type(node) is FastNode:
            if (
                node.first.count != node.first_count
                or node.second.count != node.second_count
                or node.version.count != node.count
            ):
                node.check_saved()
            flows, positions, is_small = {}, node.needed, node.is_small
            rules, call = op.fast_rules, node.call
        else:
            flows = dict(node.differentiate(g, node.needed))
            positions, is_small, rules = list(flows), False, ()
        parents = node.arguments
        for position in positions:
            if rules:
                rule, part = rules[position]
                flow = rule(g) if part is None else rule(g, call[part])
            else:
                flow = flows[position]
            parent = parents[position]
            if type(flow) is ndarray and flow.shape == parent.shape and flow.dtype is parent.dtype:
                sums[parent] = sums[parent] + flow if parent in sums else flow
            else:
                flow = fit(flow, node, position)
                totals.add(parent, flow)
            flows[position] = flow
            room -= flow.nbytes
        if room < 0:
            over_budget.append(node)
            continue
        node.grad, node.flows = g, flows
        if not is_small:
            large.append(node)
    return found, large, over_budget
