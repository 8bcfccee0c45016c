"""The backward pass: the chain rule on every edge of the graph, from the loss to the leaves."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad import engine
from minigrad.engine import fast_backward, freeing, inplace
from minigrad.engine.graph import Node, backward_order
from minigrad.engine.operands import describe, require_tensor
from minigrad.engine.totals import Totals, fit, own_copy, raw
from minigrad.runtime import backend
from minigrad.runtime.errors import GraphError, ShapeError
from minigrad.runtime.grad_mode import GradMode
from minigrad.runtime.observers import state

if TYPE_CHECKING:
    from minigrad.engine import Tensor


def backward(
    roots: Sequence[Tensor],
    gradients: Sequence[Tensor | None],
    retain_graph: bool | None = None,
    create_graph: bool = False,
    inputs: Sequence[Tensor] | None = None,
) -> None:
    """Add the gradient of the roots to `.grad` of every leaf, or only of `inputs`."""
    totals = seed(roots, gradients, create_graph)
    order = backward_order(totals.sums)
    for observer in state.observers:
        observer.on_backward_start(roots)
    release = not (create_graph if retain_graph is None else retain_graph)
    if inputs is None and not create_graph and fast_backward.can_run(order):
        fast_backward.run(order, totals, release, _add_to_grad)
    else:
        _run(order, totals, release, inputs)
    for observer in state.observers:
        observer.on_backward_end(roots)


def _run(
    order: Sequence[Node], totals: Totals, release: bool, inputs: Sequence[Tensor] | None
) -> None:
    refuse_if_released(order)
    if inputs is None:
        wanted = {node for node in order if node.op is None or node.retains_grad}
    else:
        wanted = {tensor.node for tensor in inputs}
        order = leading_to(wanted, order)
    keepsakes = freeing.Keepsakes()
    found = propagate(order, totals, wanted, keepsakes)

    # Nothing has changed up to here, so a pass that fails leaves no trace.
    with GradMode(totals.create_graph):
        for node, gradient in found.items():
            tensor = node.owner()
            if tensor is not None and tensor._requires_grad and tensor._node is node:
                _add_to_grad(tensor, gradient)
    keepsakes.store([node for node in order if node.op is not None], release)


def propagate(
    order: Sequence[Node],
    totals: Totals,
    wanted: Collection[Node],
    keepsakes: freeing.Keepsakes | None = None,
) -> dict[Node, Any]:
    """Send the gradients in `totals` back through the nodes, and return those that are wanted."""
    found, visited = {}, set(order)
    followers = [observer for observer in state.observers if observer.follows_edges]
    with _backward_mode(totals.create_graph):
        for node in order:
            # Every use of this node came earlier in the order, so its total is complete.
            g = totals.pop(node)
            if g is None:
                continue
            if node.hooks:
                g = _run_hooks(node, g)
            for observer in state.observers:
                observer.on_gradient(node, raw(g))
            if node in wanted:
                found[node] = g
            positions = [i for i in node.needed if node.arguments[i] in visited]
            if not positions:
                continue
            with backend.using(node.device):
                for position, contribution in node.differentiate(g, positions):
                    parent = node.arguments[position]
                    contribution = fit(contribution, node, position)
                    totals.add(parent, contribution)
                    if keepsakes:
                        keepsakes.note(node, g, position, contribution)
                    for observer in followers:
                        total = totals.peek(parent)
                        observer.on_edge(node, position, raw(g), raw(contribution), total)
    return found


@contextmanager
def _backward_mode(create_graph: bool) -> Iterator[None]:
    """Rules are ops like any other: to differentiate a gradient, just let them be recorded."""
    was_in_backward, state.in_backward = state.in_backward, True
    try:
        with GradMode(create_graph), np.errstate(all="ignore"):
            yield
    finally:
        state.in_backward = was_in_backward


def replay(root: Tensor, gradient: Tensor | None = None) -> None:
    """Run the backward pass for the observers alone: it changes no `.grad` and frees nothing."""
    totals = seed([root], [gradient], create_graph=False)
    propagate(backward_order(totals.sums), totals, wanted=())


def seed(roots: Sequence[Tensor], gradients: Sequence[Tensor | None], create_graph: bool) -> Totals:
    """Where the pass starts. The gradient of a loss by itself is 1."""
    totals = Totals(create_graph)
    for root, gradient in zip(roots, gradients, strict=True):
        require_tensor("backward", root)
        if not root.requires_grad:
            raise GraphError(
                f"{describe(root)} does not require grad, so it has no graph to go back through. "
                "Does an input have requires_grad=True? no_grad(), detach(), item(), argmax() "
                "and mg.tensor(...) all cut the graph."
            )
        if gradient is None:
            if root.array.size != 1:
                raise GraphError(
                    f"backward() starts from one number, but {describe(root)} has {root.numel()}. "
                    "Reduce it with .sum() or .mean(), or pass gradient= of the same shape."
                )
            totals.add(root.node, backend.one_like(root.array))
        else:
            require_tensor("backward(gradient=)", gradient)
            if gradient.shape != root.shape:
                raise ShapeError(f"{describe(root)} cannot have the gradient {describe(gradient)}.")
            gradient = gradient.to(root.device, root.dtype, copy=True)
            totals.add(root.node, gradient if create_graph else gradient.array)
    return totals


def leading_to(wanted: Collection[Node], order: Sequence[Node]) -> list[Node]:
    """The part of the order through which a gradient can reach a wanted node."""
    useful: set[Node] = set()
    for node in reversed(order):
        if node in wanted or any(node.arguments[position] in useful for position in node.needed):
            useful.add(node)
    return [node for node in order if node in useful]


def refuse_if_released(order: Sequence[Node]) -> None:
    for node in order:
        if node.released and node.reads_values():
            raise GraphError(
                f"cannot go backward through the graph a second time: the first pass freed what "
                f"{node.describe()} had saved. In a training loop, something from the last step, "
                "such as a hidden state or a running total, probably needs .detach(). Otherwise "
                "compute the loss again, or call the first backward(retain_graph=True)."
            )


def _run_hooks(node: Node, g: Any) -> Any:
    gradient = own_copy(g)
    for hook in node.hooks or ():
        replacement = hook(gradient)
        if replacement is not None:
            require_tensor("a gradient hook's result", replacement)
            if replacement.shape != gradient.shape:
                raise ShapeError(
                    f"a hook replaced a gradient {node.shape} with {describe(replacement)}. "
                    "Return the same shape, or None."
                )
            gradient = replacement.to(node.device, node.dtype)
    return gradient if isinstance(g, engine.Tensor) else gradient.array


def _add_to_grad(tensor: Tensor, gradient: Any) -> None:
    old = tensor._grad
    if old is None:
        tensor.grad = own_copy(gradient)
    elif isinstance(gradient, engine.Tensor):
        tensor.grad = old + gradient
    else:
        with backend.using(tensor.device):
            if old.requires_grad or inplace.refusal(old):
                tensor.grad = engine.Tensor._wrap(old.array + gradient)
            else:
                array = inplace.writable_array(old)
                array += gradient
