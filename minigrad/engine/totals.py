"""Bookkeeping for the backward pass: give each contribution its input's shape, and add them up."""

from __future__ import annotations

from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad import engine
from minigrad.engine.graph import Node
from minigrad.ops import conversion, selection, shapes
from minigrad.runtime import backend
from minigrad.runtime.backend import Array
from minigrad.runtime.errors import DTypeError, ShapeError
from minigrad.runtime.observers import state

if TYPE_CHECKING:
    from minigrad.engine import Tensor


class Totals:
    """The sum of the contributions that each node has had so far."""

    def __init__(self, create_graph: bool) -> None:
        self.create_graph = create_graph
        self.sums: dict[Node, Any] = {}
        self._private: set[Node] = set()  # sums that nobody else holds, and that may be changed

    def add(self, node: Node, contribution: Any) -> None:
        total = self.sums.get(node)
        if self.create_graph and not isinstance(contribution, engine.Tensor):
            contribution = engine.Tensor._wrap(raw(contribution))
        is_patch = isinstance(contribution, selection.Patch)
        if total is None and not is_patch:
            self.sums[node] = contribution
            return
        with backend.using(node.device) as xp:
            if not is_patch:
                total = total + contribution
            else:
                if total is None:
                    total = xp.zeros(node.shape, dtype=node.dtype)
                elif node not in self._private:
                    total = total.copy()
                total = xp.asarray(total)  # a NumPy scalar cannot be written
                contribution.add_to(total)
        self.sums[node] = total
        self._private.add(node)

    def peek(self, node: Node) -> Array:
        self._private.discard(node)
        return raw(self.sums[node])

    def pop(self, node: Node) -> Any:
        return self.sums.pop(node, None)


def raw(gradient: Any) -> Array:
    """A gradient as a plain array, in whichever form it travels."""
    if isinstance(gradient, engine.Tensor):
        return gradient.array
    if isinstance(gradient, selection.Patch):
        return gradient.dense()
    return np.asarray(gradient) if isinstance(gradient, np.generic) else gradient


def own_copy(gradient: Any) -> Tensor:
    """A gradient as a tensor that its receiver may change: `add` gives one array to both inputs."""
    if isinstance(gradient, engine.Tensor):
        return gradient.clone()
    with backend.using(backend.device_of(gradient)):
        return engine.Tensor._wrap(gradient.copy())


def fit(contribution: Any, node: Node, position: int) -> Any:
    """Give a rule's result the shape and the dtype of the argument that it is for.

    Broadcasting used each element of the argument several times, and the chain rule adds over
    uses. So the gradient is summed over the axes that were broadcast.
    """
    parent = node.arguments[position]
    if not hasattr(contribution, "shape"):
        raise DTypeError(
            f"a rule of {node.describe()} returned a {type(contribution).__name__}. "
            "It must return the input's gradient: g times the local derivative."
        )
    if isinstance(contribution, engine.Tensor) and not state.grad_enabled:
        contribution = contribution.array  # the rule used a tensor of its own
    if contribution.shape != parent.shape:
        if not shapes.broadcasts_to(parent.shape, contribution.shape):
            raise ShapeError(
                f"{node.describe()} gave a gradient {tuple(contribution.shape)} to an input "
                f"{parent.shape}. A gradient has the shape of its input."
            )
        contribution = shapes.sum_to(contribution, parent.shape)
    if contribution.dtype != parent.dtype:
        contribution = conversion.cast(contribution, parent.dtype)
    return contribution
