"""The node that `fast_forward` makes. `graph.Node` and `graph.record` are its definition.

It notes a call as it was, and works out what a plain node would have saved only if someone asks.
"""

from __future__ import annotations

import operator
from collections.abc import Callable, Sequence
from functools import cached_property
from typing import TYPE_CHECKING, Any, TypeAlias

from minigrad.backend import Array
from minigrad.engine.graph import Node, Version

if TYPE_CHECKING:
    from minigrad.engine import Tensor
    from minigrad.engine.op import Op, Rule

NEVER_WRITTEN = Version()  # stands in for the version of an operand that is no tensor

# A function of `g`, and the part of `FastNode.call` that it takes as well, if any.
BoundRule: TypeAlias = tuple[Callable[..., Any], int | slice | None]


class FastNode(Node):
    """For an op whose tensors are among its first two arguments."""

    op: Op
    call: Sequence[Any]  # the arguments, with arrays for tensors, and then the output
    first: Version  # of the first argument, and its count at the time
    first_count: int
    second: Version
    second_count: int
    is_small: bool  # whether it holds nothing that `freeing` would free

    __init__ = object.__init__  # `fast_forward` fills it in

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

    def remember(self, tensor: Tensor) -> None:
        self.versions = self.versions  # worked out while `version` is still the saved output's
        self.first_count = -1  # which makes `fast_backward` check them
        super().remember(tensor)

    def free_saved(self, is_large: Callable[[Array], bool]) -> None:
        super().free_saved(is_large)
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
        *("id", "op", "arguments", "needed", "shape", "dtype", "value", "version", "count"),
        *("owner", "scope", "source", "released", "grad", "flows"),
        *("call", "first", "first_count", "second", "second_count", "is_small"),
    ):
        setattr(early, name, None)


_reserve_attributes()
