"""The node that `fast_forward` makes. `graph.Node` and `graph.record` are its definition.

It notes a call as it was, and works out what a plain node would hold only if someone asks. Each
tuple or dict that is not made is also one less for the garbage collector to visit.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import cached_property
from types import CodeType
from typing import TYPE_CHECKING, Any, TypeAlias

from minigrad.engine.graph import Node, Version
from minigrad.runtime.backend import Array, Shape
from minigrad.runtime.provenance import Source

if TYPE_CHECKING:
    from minigrad.engine import Tensor
    from minigrad.engine.op import Op, Rule

NEVER_WRITTEN = Version()  # stands in for the version of an operand that is no tensor

# A function of `g`, and the part of `FastNode.call` that it takes as well, if any.
BoundRule: TypeAlias = tuple[Callable[..., Any], int | slice | None]


class BlankNode(Node):
    """A node that `fast_forward.attach` fills in."""

    code: CodeType
    instruction: int

    __init__ = object.__init__

    @cached_property
    def source(self) -> Source:  # type: ignore[override]
        return self.code, self.instruction


class FastNode(BlankNode):
    """For an op whose tensors are among its first two arguments."""

    op: Op
    call: Sequence[Any]  # the arguments, with arrays for tensors, and then the output
    is_small: bool  # whether it holds nothing that `freeing` would free
    # For each of the two arguments: its version, the count at the time, and what flowed to it.
    # The output has `version` and `count`, as in any node.
    first: Version
    first_count: int
    first_flow: Array = None
    second: Version
    second_count: int
    second_flow: Array = None

    @cached_property
    def shape(self) -> Shape:
        return self.call[-1].shape

    @cached_property
    def saved(self) -> dict[str, Any]:  # type: ignore[override]
        rules = [self.op.rules[self.op.parameters[position]] for position in self.needed]
        return {name: _reader(self.op, name)(self.call) for rule in rules for name in rule.reads}

    @cached_property
    def versions(self) -> list[tuple[str, Version, int]]:  # type: ignore[override]
        first, second = (*self.op.parameters, "")[:2]
        found = [
            (first, self.first, self.first_count),
            (second, self.second, self.second_count),
            ("out", self.version, self.count),
        ]
        return [x for x in found if x[0] in self.saved and x[1] is not NEVER_WRITTEN]

    @property
    def edge_grads(self) -> dict[int, Array] | None:
        both = enumerate([self.first_flow, self.second_flow])
        return {position: flow for position, flow in both if flow is not None} or None

    @edge_grads.setter
    def edge_grads(self, flows: dict[int, Array] | None) -> None:
        self.first_flow, self.second_flow = map((flows or {}).get, (0, 1))

    def remember(self, tensor: Tensor) -> None:
        self._forget_call()  # while `version` is still that of the saved output
        super().remember(tensor)

    def free_saved(self, is_large: Callable[[Array], bool]) -> None:
        if not self.is_small:
            self._forget_call()
            super().free_saved(is_large)

    def free_value(self) -> None:
        self._forget_call()
        super().free_value()

    def _forget_call(self) -> None:
        """Become like a plain node: reading the cached properties fills them."""
        self.shape, self.saved, self.versions = self.shape, self.saved, self.versions
        self.call = ()


def _reader(op: Op, name: str) -> Callable[[Sequence[Any]], Any]:
    """How to get from a call the thing that a rule asks for by this name."""
    places = (*op.parameters, "out")
    if name in places:
        return operator.itemgetter(places.index(name))
    place = places.index(name.removesuffix("_shape"))
    return lambda call: call[place].shape


def bind_rules(op: Op) -> list[BoundRule]:
    """For `fast_backward`: the rules of the first two arguments."""

    def bind(rule: Rule) -> BoundRule:
        function, places = rule.function, (*op.parameters, "out")
        match rule.parameters:
            case ("g",):
                return function, None
            case ("g", name) if name in places:
                return function, places.index(name)
        readers = [None if name == "g" else _reader(op, name) for name in rule.parameters]

        def of_whole_call(g: Array, call: Sequence[Any]) -> Any:
            return function(*[read(call) if read else g for read in readers])

        return of_whole_call, slice(None)

    return [bind(op.rules[name]) for name in op.parameters[:2] if name in op.rules]


def _reserve_attributes() -> None:
    """CPython keeps attributes compactly only if one of a class's first objects had them too."""
    early = FastNode()
    for name in (
        *("id", "op", "arguments", "needed", "dtype", "value", "version", "count", "owner"),
        *("scope", "code", "instruction", "released", "grad", "call", "is_small"),
        *("first", "first_count", "first_flow", "second", "second_count", "second_flow"),
    ):
        setattr(early, name, None)


_reserve_attributes()
