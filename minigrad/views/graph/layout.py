"""Place a scene's cards in columns from left to right, wrapped like text to a notebook's width.

Graphviz does the hard part: it orders each column so that few links cross. A link that passes
a column takes a small slot there, so it never runs under a card.
"""

import functools
import itertools
from collections import defaultdict
from dataclasses import dataclass
from typing import NamedTuple, TypeAlias

from minigrad.views.graph import graphviz_library

WIDE, NARROW = 900, 600  # pixels, as are all lengths here
COLUMN_GAP, CARD_GAP, ROW_GAP = 40, 16, 20
ROW_COST = 4  # one more row is as bad as this many links that wrap
LANE = 8  # between links that run side by side
ARROW = 8  # the head's length; a path stops where the head begins
CORNER, MARGIN = 10, 10
POINTS_PER_INCH = 72

Point: TypeAlias = tuple[float, float]
Pairs: TypeAlias = tuple[tuple[int, int], ...]


class SceneLayout(NamedTuple):
    width: float
    height: float
    cards: list[tuple[float, float, int, int]]  # left, top, width, height
    paths: list[list[Point]]  # for each link: its start, then three points for each Bézier curve


@dataclass(eq=False)
class _Slot:
    """A card's place in a column, or a passing link's."""

    column: int
    width: int = 0
    height: int = 2
    x: float = 0  # of the centre
    y: float = 0


@functools.lru_cache(maxsize=512)
def lay_out(sizes: Pairs, links: Pairs, with_narrow: bool) -> list[SceneLayout]:
    """The layout for a wide window, and then one for a narrow window if that needs its own.

    `links` are pairs of indices in `sizes`, each from a card to a later one.
    """
    columns = _columns(len(sizes), links)
    cards = [_Slot(column, *size) for column, size in zip(columns, sizes, strict=True)]
    routes = [
        [cards[source], *map(_Slot, range(columns[source] + 1, columns[target])), cards[target]]
        for source, target in links
    ]
    slots = [*cards, *(slot for route in routes for slot in route[1:-1])]
    _order_with_graphviz(slots, routes)
    wide = _on_page(_Page(slots, routes, WIDE), cards, routes)
    if not with_narrow or wide.width <= NARROW + 4 * MARGIN:
        return [wide]
    return [wide, _on_page(_Page(slots, routes, NARROW), cards, routes)]


def _on_page(page: "_Page", cards: list[_Slot], routes: list[list[_Slot]]) -> SceneLayout:
    paths = [page.path(route, ends) for route, ends in zip(routes, _ports(routes), strict=True)]
    return SceneLayout(
        page.width,
        page.height,
        [(c.x - c.width / 2, page.y(c) - c.height / 2, c.width, c.height) for c in cards],
        [[(round(x, 1), round(y, 1)) for x, y in path] for path in paths],
    )


def _columns(count: int, links: Pairs) -> list[int]:
    """Each card goes as far right as it can, so that an input sits next to its first use."""
    from_right = [0] * count
    for source, target in sorted(links, reverse=True):
        from_right[source] = max(from_right[source], from_right[target] + 1)
    return [max(from_right) - distance for distance in from_right]


def _order_with_graphviz(slots: list[_Slot], routes: list[list[_Slot]]) -> None:
    """Set each slot's `y`."""
    if len({slot.column for slot in slots}) == len(slots):  # a plain chain
        return
    names = {slot: i for i, slot in enumerate(slots)}
    lines = [
        f"rankdir=LR nodesep={CARD_GAP / POINTS_PER_INCH:.3f} splines=none",
        'node [shape=box fixedsize=true label=""]',
        *(f"{i} [height={slot.height / POINTS_PER_INCH:.3f}]" for slot, i in names.items()),
    ]
    for route in routes:
        for a, b in itertools.pairwise(route):
            # The weight keeps long links straight.
            lines.append(f"{names[a]} -> {names[b]} [weight={2 if a.width or b.width else 4}]")
    placed = graphviz_library.run(f"digraph {{ {'; '.join(lines)} }}", "dot", "plain")
    for line in placed.decode().splitlines():
        if line.startswith("node "):
            _, name, _, y, *_ = line.split()
            slots[int(name)].y = round(-float(y) * POINTS_PER_INCH)


def _ports(routes: list[list[_Slot]]) -> list[list[float]]:
    """How far below a card's middle each link leaves and arrives. Links fan out, in order."""
    offsets = [[0.0, 0.0] for _ in routes]
    for end, neighbour in ((0, 1), (-1, -2)):
        at_card: dict[_Slot, list[int]] = defaultdict(list)
        for i, route in sorted(enumerate(routes), key=lambda pair: pair[1][neighbour].y):
            at_card[route[end]].append(i)
        for card, members in at_card.items():
            spacing = min(14, (card.height - 12) / len(members))
            for k, i in enumerate(members):
                offsets[i][end] = (k - (len(members) - 1) / 2) * spacing
    return offsets


class _Page:
    """Breaks the columns into rows, and leads the links from each row's end to the next row."""

    def __init__(self, slots: list[_Slot], routes: list[list[_Slot]], room: int) -> None:
        self.room = room
        self.widths = [0] * (1 + max(slot.column for slot in slots))
        for slot in slots:
            self.widths[slot.column] = max(self.widths[slot.column], slot.width)
        # The links that cross the gap before each column, from the top down.
        self.crossing: list[list[list[_Slot]]] = [[] for _ in range(len(self.widths) + 1)]
        for route in routes:
            for slot in route[1:]:
                self.crossing[slot.column].append(route)
        for column, crossing in enumerate(self.crossing):
            crossing.sort(key=lambda r: [r[column - r[0].column + k].y for k in (-1, 0)])

        self.rows = self._break_rows()
        self.row_of = {column: row for row in self.rows for column in row}
        self.lefts: dict[int, float] = {}
        self.shifts: dict[range, float] = {}  # from Graphviz's y to the page's
        self.gutters: dict[range, float] = {}  # where the links below a row run back
        self.width = self.height = 0.0
        indent = max(self._turning_room(row.start) for row in self.rows)
        for row in self.rows:  # Rows line up on the left, where there is room for that.
            spare = self._turning_room(row.start) + max(0, room - self._row_width(row))
            members = [slot for slot in slots if slot.column in row]
            self._place(row, members, MARGIN + min(indent, spare))

    def _turning_room(self, column: int) -> float:
        return len(self.crossing[column]) and 20 + LANE * len(self.crossing[column])

    def _row_width(self, row: range) -> float:
        cards = sum(self.widths[row.start : row.stop]) + COLUMN_GAP * (len(row) - 1)
        return self._turning_room(row.start) + cards + self._turning_room(row.stop)

    def _break_rows(self) -> list[range]:
        """Few rows of even length, broken where few links cross."""
        if self._row_width(whole := range(len(self.widths))) <= self.room:
            return [whole]
        best: list[tuple[float, list[range]]] = [(0, [])]
        for stop in range(1, len(self.widths) + 1):
            choices: list[tuple[float, list[range]]] = []
            for row in (range(start, stop) for start in reversed(range(stop))):
                slack = 1 - self._row_width(row) / self.room
                if slack < 0 and choices:
                    break
                cost = ROW_COST + len(self.crossing[stop]) + slack**2
                choices.append((best[row.start][0] + cost, [*best[row.start][1], row]))
            best.append(min(choices, key=lambda choice: choice[0]))
        return best[-1][1]

    def _place(self, row: range, slots: list[_Slot], left: float) -> None:
        for column in row:
            self.lefts[column] = left
            left += self.widths[column] + COLUMN_GAP
        for slot in slots:
            slot.x = self.lefts[slot.column] + self.widths[slot.column] / 2
        top = self.height + (ROW_GAP if row.start else MARGIN)
        self.shifts[row] = top - min(slot.y - slot.height / 2 for slot in slots)
        bottom = self.shifts[row] + max(slot.y + slot.height / 2 for slot in slots)
        lanes = len(self.crossing[row.stop])
        self.gutters[row] = bottom + ROW_GAP + 4
        self.height = self.gutters[row] + LANE * (lanes - 1) if lanes else bottom + MARGIN + 4
        self.width = max(self.width, left - COLUMN_GAP + self._turning_room(row.stop) + MARGIN)

    def y(self, slot: _Slot) -> float:
        return slot.y + self.shifts[self.row_of[slot.column]]

    def path(self, route: list[_Slot], ports: list[float]) -> list[Point]:
        heights = [self.y(slot) for slot in route]
        heights[0] += ports[0]
        heights[-1] += ports[-1]
        path = [(route[0].x + route[0].width / 2, heights[0])]
        for k, (a, b) in enumerate(itertools.pairwise(route)):
            leave = (self.lefts[a.column] + self.widths[a.column], heights[k])
            arrive = (self.lefts[b.column], heights[k + 1])
            _line(path, leave)
            if self.row_of[a.column] == self.row_of[b.column]:
                _bend(path, (arrive[0] - ARROW, arrive[1]))
            else:
                self._wrap(path, route, b.column, arrive)
        _line(path, (route[-1].x - route[-1].width / 2 - ARROW, heights[-1]))
        return path

    def _wrap(self, path: list[Point], route: list[_Slot], column: int, arrive: Point) -> None:
        """Down, back along the gutter, and down again, in lanes that never cross."""
        lane = next(k for k, other in enumerate(self.crossing[column]) if other is route)
        outer = len(self.crossing[column]) - 1 - lane
        right = path[-1][0] + 18 + LANE * outer
        gutter = self.gutters[self.row_of[column - 1]] + LANE * outer
        left = arrive[0] - 22 - LANE * lane
        corners = [(right, path[-1][1]), (right, gutter), (left, gutter), (left, arrive[1])]
        for corner, following in itertools.pairwise([*corners, arrive]):
            _line(path, _towards(corner, path[-1]))
            path += [corner, corner, _towards(corner, following)]


def _line(path: list[Point], to: Point) -> None:
    if to != path[-1]:
        path += [path[-1], to, to]


def _bend(path: list[Point], to: Point) -> None:
    x, y = path[-1]
    path += [(x + 0.8 * (to[0] - x), y), (x + 0.4 * (to[0] - x), to[1]), to]


def _towards(corner: Point, other: Point) -> Point:
    """The point where the rounding of a corner ends, on the way to another point."""
    x, y = (a + max(-CORNER, min(CORNER, b - a)) for a, b in zip(corner, other, strict=True))
    return x, y
