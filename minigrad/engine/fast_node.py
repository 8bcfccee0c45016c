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
    from minigrad.engine.op import Op, Rule

NEVER_WRITTEN = Version()  # stands in for the version of an operand that is no tensor

BoundRule: TypeAlias = Callable[[Array, Sequence[Any]], Any]  # takes `g` and `FastNode.call`


class FastNode(Node):
    """For an op whose tensors are among its first two arguments."""

    op: Op
    call: Sequence[Any]  # the arguments, with arrays for tensors, and then the output
    writes: tuple[Version, int, Version, int, Version, int]  # of the first, the second, the output

    @cached_property
    def saved(self) -> dict[str, Any]:  # type: ignore[override]
        rules = [self.op.rules[self.op.parameters[position]] for position in self.needed]
        return {name: _reader(self.op, name)(self.call) for rule in rules for name in rule.reads}

    @cached_property
    def versions(self) -> list[tuple[str, Version, int]]:  # type: ignore[override]
        names = (*self.op.parameters, "")[:2]
        tensors = zip((*names, "out"), self.writes[::2], self.writes[1::2], strict=True)
        return [x for x in tensors if x[0] in self.saved and x[1] is not NEVER_WRITTEN]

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
                return lambda g, call: function(g)
            case ("g", name) if name in places:
                place = places.index(name)
                return lambda g, call: function(g, call[place])
        readers = [None if name == "g" else _reader(op, name) for name in rule.parameters]
        return lambda g, call: function(*[read(call) if read else g for read in readers])

    return [bind(op.rules[name]) for name in op.parameters[:2] if name in op.rules]


def _reserve_attributes() -> None:
    """CPython keeps attributes compactly only if one of a class's first objects had them too."""
    first = object.__new__(FastNode)
    noted = "id op arguments needed shape dtype value version count owner scope source call writes"
    for name in [*noted.split(), "released", "grad", "flows"]:
        setattr(first, name, None)


_reserve_attributes()
