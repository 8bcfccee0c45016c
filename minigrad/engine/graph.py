"""The computation graph: a `Node` for each tensor that took part, linked to its arguments' nodes.

A tensor holds its node, and a node holds older nodes and arrays, but never a tensor. So a graph
has no reference cycle, and it is freed the moment that its last tensor goes.
"""

from __future__ import annotations

import weakref
from collections.abc import Iterable, Sequence
from operator import attrgetter
from typing import Any

from numpy import ndarray

from minigrad.engine.op import Op
from minigrad.runtime import backend, provenance
from minigrad.runtime.backend import CPU, Array, Shape
from minigrad.runtime.dtypes import DType
from minigrad.runtime.errors import GraphError
from minigrad.runtime.hooks import Hooks
from minigrad.runtime.observers import state
from minigrad.runtime.provenance import next_id

MAX_KEPT_VALUE = 4 * 2**20  # bytes of an op's result; pictures compute a larger one again


class Version:
    """When a block of memory was last written. A tensor shares it with all its views."""

    written_at = -1  # on the clock that gives nodes their ids
    read_only_reason: str | None = None


class Node:
    """A tensor's place in the graph. A leaf, which no op made, has `op` None."""

    id: int  # greater than those of its arguments
    shape: Shape
    dtype: DType
    device: backend.device
    requires_grad: bool
    owner: weakref.ref[Any]  # its tensor
    op: Op | None
    arguments: Sequence[Any]  # a Node for each tensor; numbers and options as they were
    needed: Sequence[int]  # the positions of the arguments that want a gradient
    saved: dict[str, Any]  # what their rules read, by name
    versions: dict[str, Version]  # of the tensors among that
    context: Any  # what `op.backward` needs, if the op has one
    released: bool  # a backward pass has used it up
    hooks: Hooks | None
    retains_grad: bool

    # Only pictures and error messages read the rest.
    value: Array | None  # its own array
    version: Version  # of that array
    replaced_at = -1  # when a leaf was last given other `.data`
    label: str | None = None
    detached: bool = False  # a leaf that detach() or .data cut from a graph
    scope: provenance.Scope | None
    source: provenance.Source | None
    grad: Array | None  # from the latest backward(); a leaf's is on its tensor
    edge_grads: dict[int, Array] | None  # what that pass sent to each argument

    def remember(self, array: Array, version: Version) -> None:
        """Take an array as the value to show."""
        is_dropped = self.op and array.nbytes > MAX_KEPT_VALUE and not state.keeps_values
        self.value = None if is_dropped else array
        self.version = version

    def array(self) -> Array | None:
        """The value, unless it is gone. A leaf gives its present value, even after an update."""
        tensor = self.owner()
        present = tensor.array if tensor is not None and tensor._node is self else None
        if self.op is None:
            return self.value if present is None else present
        if self.version.written_at > self.id:
            return None
        return present if self.value is None else self.value

    def check_saved(self, names: Iterable[str]) -> None:
        """Raise unless these saved tensors are still as they were."""
        for name in names:
            if name not in self.saved:
                raise self.freed_error()
            if self.versions[name].written_at > self.id:
                what = {"out": "output", "input": "input"}.get(name, f"input {name}")
                raise GraphError(
                    f"the gradient of {self.describe()} needs its {what}, which has since been "
                    "modified by an in-place operation. Write x = x + y rather than x += y, or "
                    "use x.clone(). If an optimizer changed it, call backward() before step(), "
                    "or compute the loss again."
                )

    def freed_error(self) -> GraphError:
        return GraphError(
            f"the values that {self.describe()} saved have been freed. Compute the loss again."
        )

    def describe(self) -> str:
        assert self.op is not None and self.source is not None
        return provenance.describe_call(self.op.name, self.scope, self.source)

    def name(self) -> str:
        """The name that PyTorch would print for a `grad_fn`."""
        return self.op.name.title().replace("_", "") + "Backward" if self.op else "AccumulateGrad"

    @property
    def next_functions(self) -> tuple[tuple[Node | None, int], ...]:
        """The arguments' nodes, laid out as in PyTorch, for walking the graph by hand."""
        nodes = [argument for argument in self.arguments if isinstance(argument, Node)]
        return tuple((node if node.requires_grad else None, 0) for node in nodes)

    def __repr__(self) -> str:
        return f"<{self.name()}>"


def new_node(
    tensor: Any,
    op: Op | None = None,
    arguments: Sequence[Any] = (),
    needed: Sequence[int] = (),
    context: Any = None,
    scope: provenance.Scope | None = None,
    source: provenance.Source | None = None,
) -> Node:
    """Give a tensor a new place in the graph: as an op's result, or else as a leaf."""
    node, array = Node(), tensor.array
    node.id, node.owner, node.requires_grad = next_id(), weakref.ref(tensor), tensor._requires_grad
    node.op, node.arguments, node.needed = op, arguments, needed
    node.shape, node.dtype = array.shape, array.dtype
    node.device = CPU if type(array) is ndarray else backend.device_of(array)
    node.saved, node.versions, node.context = {}, {}, context
    node.remember(array, tensor._version)
    node.scope, node.source = scope, source
    node.hooks = node.grad = node.edge_grads = None
    node.released = node.retains_grad = False
    tensor._node = node
    return node


def backward_order(roots: Iterable[Node], oldest: int = 0) -> list[Node]:
    """Every node that a gradient reaches, newest first: each then follows all that used it.

    The search stops at nodes whose id is below `oldest`.
    """
    order = list(dict.fromkeys(roots))
    found = set(order)
    for node in order:  # which grows meanwhile
        for position in node.needed:
            parent = node.arguments[position]
            if parent not in found and parent.id >= oldest:
                found.add(parent)
                order.append(parent)
    return sorted(order, key=attrgetter("id"), reverse=True)
