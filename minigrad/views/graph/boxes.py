"""Nest a graph's ops in boxes, so that no box holds more than fits in one picture.

Modules and composite ops are boxes already. Loops become repeats, whose children are the turns.
Whatever is still too long is cut into parts, first where the user's functions end. A box always
holds ops that ran one after another.
"""

from __future__ import annotations

import itertools
import math
from collections import Counter
from collections.abc import Hashable, Iterator, Sequence
from dataclasses import dataclass, replace
from typing import TypeAlias, TypeVar

from minigrad.recording.graph.record import Graph
from minigrad.views.graph.loops import MIN_LOOP, find_loops

Thing = TypeVar("Thing")

SHORT_TITLE = 13  # letters, as in `sub, pow, add`
MAX_CHILDREN = 20
FEW_CHILDREN = 12  # a picture this small is left as it is
MIN_STACK = 4  # of like modules, such as the blocks of a transformer


@dataclass(eq=False, slots=True)
class Box:
    kind: str  # "graph", "module", "op", "repeat", "turn" or "part"
    title: str
    note: str
    children: list[Item]
    first: int  # the indices of its first and last op
    last: int
    is_parallel: bool = False  # its children do not feed each other, so each is an output


Item: TypeAlias = Box | int  # an int is one op, by its index


def first_of(item: Item) -> int:
    return item if isinstance(item, int) else item.first


def last_of(item: Item) -> int:
    return item if isinstance(item, int) else item.last


def all_boxes(box: Box) -> Iterator[Box]:
    yield box
    for child in box.children:
        if isinstance(child, Box):
            yield from all_boxes(child)


def fold(graph: Graph) -> Box:
    """The box that holds the whole graph."""
    folder = _Folder(graph)
    ops = [i for i, node in enumerate(graph.nodes) if node.op]
    children = _open_the_model(folder.contents(ops, depth=0))
    return Box("graph", "", "", children, 0, len(graph.nodes) - 1)


def _box(kind: str, title: str, note: str, children: Sequence[Item]) -> Box:
    return Box(kind, title, note, list(children), first_of(children[0]), last_of(children[-1]))


def _open_the_model(items: list[Item]) -> list[Item]:
    """A first picture of just `model → loss` would say nothing, so show the model's layers."""
    while True:
        closed = [
            item
            for item in items
            if isinstance(item, Box)
            and item.kind != "repeat"
            and (len(items) == 1 or (item.kind == "module" and _has_layers(item)))
        ]
        if len(closed) != 1:
            return items
        at = items.index(closed[0])
        opened = [*items[:at], *closed[0].children, *items[at + 1 :]]
        if len(opened) > (MAX_CHILDREN if len(items) <= 3 else FEW_CHILDREN):
            return items
        items = opened


def _has_layers(box: Box) -> bool:
    return any(
        isinstance(child, Box) and (child.kind == "module" or _has_layers(child))
        for child in box.children
    )


class _Folder:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.chains: dict[int | None, tuple[int, ...]] = {None: ()}
        for i, scope in enumerate(graph.scopes):
            self.chains[i] = (*self.chains[scope.parent], i)

    def contents(self, ops: Sequence[int], depth: int) -> list[Item]:
        """The children for these ops, which share their first `depth` scopes."""
        items: list[Item] = []
        for scopes, members in itertools.groupby(ops, lambda i: self._chain(i)[depth : depth + 1]):
            if scopes:
                items.append(self._call(scopes[0], list(members), depth))
            else:
                items.extend(members)
        return self._folded(items)

    def _chain(self, op: int) -> tuple[int, ...]:
        return self.chains[self.graph.nodes[op].scope]

    def _call(self, scope_index: int, ops: list[int], depth: int) -> Item:
        scope = self.graph.scopes[scope_index]
        children = self.contents(ops, depth + 1)
        # A Linear holds only the op `linear`: one box is enough for the two.
        only = children[0] if len(children) == 1 else None
        if isinstance(only, Box) and only.kind == "op":
            children = only.children
        if scope.is_module:
            name = scope.path.rpartition(".")[2]
            if name.isdigit():
                return _box("module", scope.name, f"[{name}]", children)
            return _box("module", scope.title, scope.name if name else "", children)
        if len(ops) == 1:
            return ops[0]
        if isinstance(only, Box) and only.kind == "repeat":
            return replace(only, title=scope.name)
        is_parallel = len(children) > 1 and not any(self._sources(children))  # as in `chunk`
        return replace(_box("op", scope.name, "", children), is_parallel=is_parallel)

    def _folded(self, items: list[Item]) -> list[Item]:
        """The same items, with their loops folded."""
        has_modules = any(isinstance(item, Box) and item.kind == "module" for item in items)
        min_items = MIN_STACK if has_modules else MIN_LOOP
        if len(items) < min_items:
            return items
        places = [self._place(item) for item in items]
        folded: list[Item] = []
        done = 0
        for turns in find_loops(places, min_items):
            start, stop = turns[0].start, turns[-1].stop
            if stop - start < MIN_LOOP and len(set(places[start:stop])) > 1:
                continue  # Linear, ReLU, Linear, ReLU, Linear is no loop to a reader.
            pieces = [p for turn in turns for p in self._pieces(items[turn.start : turn.stop])]
            folded += [*items[done:start], *self._arrange(pieces)]
            done = stop
        return _in_parts(self._by_function([*folded, *items[done:]]))

    def _by_function(self, items: list[Item]) -> list[Item]:
        """Too many items, with a box for each stretch that one of the user's functions made."""

        def function_of(item: Item) -> str:
            site = self.graph.nodes[last_of(item)].site
            return "" if site is None else self.graph.sites[site].function

        if len(items) <= MAX_CHILDREN or len(set(map(function_of, items))) == 1:
            return items
        boxed: list[Item] = []
        for function, group in itertools.groupby(items, function_of):
            stretch = list(group)
            is_box = function and len(stretch) > 1
            boxed += [_box("part", function, "", _in_parts(stretch))] if is_box else stretch
        return boxed

    def _place(self, item: Item) -> Hashable:
        """What stays the same about an item from one turn of a loop to the next."""
        node = self.graph.nodes[last_of(item)]
        if isinstance(item, int):
            return node.site, node.op
        is_named = item.kind == "module" and item.note and not item.note.startswith("[")
        return node.site, item.title, item.note if is_named else ""

    def _sources(self, items: Sequence[Item]) -> list[set[int]]:
        """For each of some consecutive items, the earlier ones that it reads."""
        nodes = self.graph.nodes
        owner: dict[int | str, int] = {}
        sources = []
        for k, item in enumerate(items):
            ops = [i for i in range(first_of(item), last_of(item) + 1) if nodes[i].op]
            sources.append({owner[x] for i in ops for x in nodes[i].arguments if x in owner})
            owner.update(dict.fromkeys(ops, k))
        return sources

    def _pieces(self, turn: list[Item]) -> list[list[Item]]:
        """Split a turn that is really several: a neuron with no activation leaves no end mark."""
        head = self._place(turn[0])
        if not any(self._place(item) == head for item in turn[1:]):
            return [turn]
        starts = [k for k in _independent(self._sources(turn)) if self._place(turn[k]) == head]
        return _split(turn, starts)

    def _arrange(self, turns: list[list[Item]]) -> list[Item]:
        """Group turns by the data that flows between them.

        The neurons of a scalar MLP are one long loop to `find_loops`. Those that are connected
        are one pass through the network, and those at the same depth are one layer.
        """
        sources = self._sources([_box("turn", "", "", turn) for turn in turns])
        passes = _split(turns, _independent(sources))
        if 1 < len(passes) < len(turns) and min(map(len, passes)) > 1:
            boxes = [_box("turn", "pass", "", _in_parts(self._arrange(p))) for p in passes]
            return [_repeat("pass", boxes, is_parallel=True)]

        depths: list[int] = []
        for earlier in sources:
            depths.append(max((depths[k] + 1 for k in earlier), default=0))
        layers = _split(turns, [k for k in range(len(turns)) if depths[k] != depths[k - 1]])
        is_chain = 2 * len(layers) > len(turns) + 1
        title = self._title(turns[0], is_chain)
        if is_chain:
            return [_repeat(title, [self._turn(title, turn) for turn in turns], is_parallel=False)]
        boxes_by_layer = ([self._turn(title, turn) for turn in layer] for layer in layers)
        return [
            _repeat(title, boxes, is_parallel=True) if len(boxes) > 1 else boxes[0]
            for boxes in boxes_by_layer
        ]

    def _turn(self, title: str, items: list[Item]) -> Box:
        if len(items) == 1 and isinstance(items[0], Box):
            return items[0]
        return _box("turn", title, "", self._folded(items))

    def _title(self, turn: list[Item], is_chain: bool) -> str:
        nodes = self.graph.nodes
        names = [nodes[item].op if isinstance(item, int) else item.title for item in turn]
        if len(turn) <= 2 or len(", ".join(names)) <= SHORT_TITLE:
            return ", ".join(names)
        first, last = first_of(turn[0]), last_of(turn[-1])
        around = set(self._chain(first)) & set(self._chain(last))
        if any(self.graph.scopes[scope].is_opaque for scope in around):  # a loop of minigrad's
            return "layer" if is_chain else "turn"
        return ", ".join(self._functions(first, last)) or ("step" if is_chain else "turn")

    def _functions(self, first: int, last: int) -> list[str]:
        """The user's functions that one turn calls: not the one whose loop it is a turn of."""
        nodes, sites = self.graph.nodes, self.graph.sites
        ops = [(n.site, n.op) for n in nodes[first : last + 1] if n.site is not None]
        counts = Counter(ops)
        repeating = {sites[site].function for (site, _), count in counts.items() if count > 1}
        looping = {sites[site].function for site, _ in ops if sites[site].is_in_loop} - repeating
        called = dict.fromkeys(sites[site].function for site, _ in ops)
        return [function for function in called if function and function not in looping]


def _repeat(title: str, turns: Sequence[Box], is_parallel: bool) -> Box:
    return replace(_box("repeat", title, f"×{len(turns):,}", turns), is_parallel=is_parallel)


def _independent(sources: list[set[int]]) -> list[int]:
    """The positions from which on nothing reads anything earlier."""
    starts, earliest = [], len(sources)
    for k in reversed(range(len(sources))):
        earliest = min(earliest, k, *sources[k])
        if earliest == k:
            starts.append(k)
    return starts


def _split(things: list[Thing], starts: Sequence[int]) -> list[list[Thing]]:
    cuts = sorted({0, *starts, len(things)})
    return [things[start:stop] for start, stop in itertools.pairwise(cuts)]


def _in_parts(items: list[Item]) -> list[Item]:
    """The last resort, for a long stretch in which nothing repeats."""
    while len(items) > MAX_CHILDREN:
        count = math.ceil(len(items) / FEW_CHILDREN)
        parts = _split(items, [k * len(items) // count for k in range(count)])
        items = [_box("part", f"part {k + 1}", "", part) for k, part in enumerate(parts)]
    return items
