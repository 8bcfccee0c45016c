"""The computation graph: a `Node` for each tensor that took part, linked to its arguments' nodes.

A tensor holds its node, and a node holds older nodes and arrays, but never a tensor. So a graph
has no reference cycle, and it is freed the moment that its last tensor goes.
"""

from __future__ import annotations

import weakref
from collections.abc import Callable, Iterable, Iterator, Sequence
from operator import attrgetter
from typing import TYPE_CHECKING, Any

from minigrad import engine
from minigrad.runtime import backend, provenance
from minigrad.runtime.backend import Array
from minigrad.runtime.errors import GraphError
from minigrad.runtime.hooks import Hooks
from minigrad.runtime.observers import state

if TYPE_CHECKING:
    from minigrad.engine import Tensor
    from minigrad.engine.op import Op

MAX_KEPT_VALUE = 4 * 2**20  # bytes; only the views want a value that no rule reads


class Version:
    """Counts the writes to a block of memory. A tensor shares it with all its views."""

    count = 0
    refusal: str | None = None  # why this memory must not be written


class Node:
    """A tensor's place in the graph. A leaf, which no op made, has `op` None."""

    device = backend.CPU
    requires_grad = True
    op: Op | None = None
    arguments: Sequence[Any] = ()  # a Node for each tensor; numbers and options as they were
    needed: Sequence[int] = ()  # the positions of the arguments that want a gradient
    saved: dict[str, Any]  # what their rules read, by name
    versions: Sequence[tuple[str, Version, int]] = ()  # the saved tensors' counts at the time
    released = False  # a backward pass has used it up
    hooks: Hooks | None = None
    retains_grad = False

    # Only views and error messages read the rest.
    label: str | None = None
    detached = False  # a leaf that detach() or .data cut from a graph
    scope: provenance.Scope | None = None
    source: provenance.Source | None = None
    grad: Array = None  # from the latest backward(); a leaf's is on its tensor
    through_time: Array = None  # of a fused recurrent layer: the RMS of each state's gradient
    edge_grads: dict[int, Array] | None = None  # what that pass sent to each argument

    def __init__(self, tensor: Tensor) -> None:
        self.id = provenance.next_id()
        array = tensor.array
        self.shape, self.dtype, self.device = array.shape, array.dtype, backend.device_of(array)
        self.requires_grad = tensor._requires_grad
        self.owner = weakref.ref(tensor)
        self.remember(tensor)

    def remember(self, tensor: Tensor) -> None:
        """Keep this tensor's array as the value to show."""
        self.version, self.count = tensor._version, tensor._version.count
        self.value = tensor.array if tensor.array.nbytes <= MAX_KEPT_VALUE else None

    def array(self) -> Array | None:
        """The value, unless it is gone. A leaf gives its present value, even after an update."""
        tensor = self.owner()
        present = tensor.array if tensor is not None and tensor._node is self else None
        if self.op is None:
            return self.value if present is None else present
        if self.version.count != self.count:
            return None
        return present if self.value is None else self.value

    def as_tensor(self, array: Array, version: Version) -> Tensor:
        """A saved array as a tensor that sits at this node, for a gradient of a gradient."""
        tensor = engine.Tensor._wrap(array, version)
        tensor._node, tensor._requires_grad = self, self.requires_grad
        return tensor

    def differentiate(self, g: Any, positions: Sequence[int]) -> Iterator[tuple[int, Any]]:
        """The chain rule: what each of these arguments gets of the output's gradient `g`."""
        assert self.op is not None
        self.check_saved()
        known = self.saved | {"g": g}
        if isinstance(g, engine.Tensor):
            for name, version, _ in self.versions:
                node = self if name == "out" else self.arguments[self.op.parameters.index(name)]
                known[name] = node.as_tensor(known[name], version)
        for position in positions:
            rule = self.op.rules[self.op.parameter(position)]
            known["position"] = position
            yield position, rule.function(*[known[name] for name in rule.parameters])

    def reads_values(self) -> bool:
        """Whether its rules need more than shapes, so that a second pass needs `retain_graph`."""
        assert self.op is not None
        return bool(self.versions) or not self.op.rules.keys().isdisjoint(self.saved)

    def free_saved(self, is_large: Callable[[Array], bool]) -> None:
        for name, _, _ in self.versions:
            if is_large(self.saved.get(name)):
                del self.saved[name]

    def free_value(self) -> None:
        self.value = None

    def check_saved(self) -> None:
        for name, version, count in self.versions:
            if name not in self.saved:
                raise self.freed_error()
            if version.count != count:
                raise GraphError(
                    f"the gradient of {self.describe()} needs its "
                    f"{'output' if name == 'out' else f'input {name}'}, which has since been "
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
        return describe_call(self.op, self.scope, self.source)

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


def describe_call(op: Op, scope: provenance.Scope | None, source: provenance.Source) -> str:
    """An op as errors mention it: with its layer, and the user's line."""
    layers = [outer for outer in scope.chain() if outer.is_module] if scope else []
    layer = f" in {layers[-1].path()}" if layers else ""
    return f"{op.name}{layer} ({provenance.line_of(source)})"


def record(op: Op, arguments: Sequence[Any], arrays: Sequence[Array], result: Tensor) -> None:
    """Put an op's result into the graph if any input wants a gradient, and save what that takes."""
    needed = [
        position
        for position, argument in enumerate(arguments)
        if isinstance(argument, engine.Tensor) and argument.requires_grad and op.rule(position)
    ]
    if not needed:
        return
    node = attach(Node, op, arguments, needed, result)
    node.saved, node.versions = {}, []
    for name in {name for position in needed for name in op.rules[op.parameter(position)].reads}:
        if name == "out":
            argument, node.saved[name] = result, result.array
        elif name in op.parameters:
            position = op.parameters.index(name)
            argument, node.saved[name] = arguments[position], arrays[position]
        else:
            argument = None
            node.saved[name] = arrays[op.parameters.index(name.removesuffix("_shape"))].shape
        if isinstance(argument, engine.Tensor):
            node.versions.append((name, argument._version, argument._version.count))


def attach(
    kind: type[Node], op: Op, arguments: Sequence[Any], needed: Sequence[int], result: Tensor
) -> Node:
    """Make the node of `result`, after those of its arguments."""
    parents = [x.node if isinstance(x, engine.Tensor) else x for x in arguments]
    result._requires_grad = True
    node = result._node = kind(result)
    node.op, node.arguments, node.needed = op, parents, needed
    node.scope, node.source = state.scope, provenance.user_source()
    return node


def backward_order(roots: Iterable[Node]) -> list[Node]:
    """Every node that a gradient reaches, newest first: each then follows all that used it."""
    order = list(dict.fromkeys(roots))
    found = set(order)
    for node in order:  # which grows meanwhile
        for position in node.needed:
            parent = node.arguments[position]
            if parent not in found:
                found.add(parent)
                order.append(parent)
    return sorted(order, key=attrgetter("id"), reverse=True)
