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
        if node.hooks or node.released or node.device is not CPU:
            return False
    return state.fast_paths


def run(
    order: Sequence[Node],
    totals: Totals,
    release: bool,
    add_to_grad: Callable[[Tensor, Any], None],
) -> None:
    keepsakes = freeing.Keepsakes()
    former = state.in_backward, state.grad_enabled
    state.in_backward, state.grad_enabled = True, False
    try:
        found = _propagate(order, totals, keepsakes.kept)
    finally:
        state.in_backward, state.grad_enabled = former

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
    keepsakes.store([node for node in order if node.op is not None], release)


@np.errstate(all="ignore")
def _propagate(
    order: Sequence[Node], totals: Totals, kept: dict[Node, tuple[Any, dict[int, Any]]]
) -> list[tuple[Node, Any]]:
    found, sums, room = [], totals.sums, freeing.BUDGET
    observers = state.observers and [x for x in state.observers if x.wants_gradients]
    for node in order:
        g = sums.pop(node, None)
        if g is None:
            continue
        if observers:
            for observer in observers:
                observer.on_gradient(node, raw(g))
        if node.op is None:
            found.append((node, g))
            continue
        if node.retains_grad:
            found.append((node, g))

        if type(node) is FastNode:
            first, first_count, second, second_count, own, count = node.writes
            if first.count != first_count or second.count != second_count or own.count != count:
                node.check_saved()
            flows, positions, rules, call = {}, node.needed, node.op.fast_rules, node.call
        else:
            flows = dict(node.differentiate(g, node.needed))
            positions, rules = list(flows), ()
        parents = node.arguments
        for position in positions:
            flow = rules[position](g, call) if rules else flows[position]
            parent = parents[position]
            if type(flow) is ndarray and flow.shape == parent.shape and flow.dtype is parent.dtype:
                sums[parent] = sums[parent] + flow if parent in sums else flow
            else:
                flow = fit(flow, node, position)
                totals.add(parent, flow)
            flows[position] = flow
            room -= flow.nbytes
        if room >= 0:
            kept[node] = (g, flows)
    return found
