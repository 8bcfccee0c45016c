"""The inside of one box: a card for each child and each input, and the links between them."""

from bisect import bisect_left, bisect_right
from collections import defaultdict
from typing import NamedTuple

from minigrad.recording.graph.record import Graph
from minigrad.views.graph.boxes import Box, Item, first_of, last_of
from minigrad.views.graph.captions import Caption, caption, card_size, shape_text, shortened
from minigrad.views.graph.naming import Name

MAX_LOOSE_INPUTS = 8  # beyond this, inputs that go to the same places share a card
MIN_BUNDLE = 3


class Card(NamedTuple):
    kind: str  # a node's kind, or "box", "repeat", "outside" (made in another box), "bundle"
    words: Caption
    subtitle: str  # the shape, or what it stands for
    nodes: list[int]  # whose numbers it shows
    box: Box | None
    size: tuple[int, int]


class Link(NamedTuple):
    """An arrow between two cards. It stands for one edge of the graph, or for several."""

    source: int
    target: int
    edges: list[int]


class Scene(NamedTuple):
    cards: list[Card]
    links: list[Link]


class SceneBuilder:
    """Makes the scenes of one graph."""

    def __init__(self, graph: Graph, names: list[Name]) -> None:
        self.graph = graph
        self.captions = list(map(caption, graph.nodes, names))
        self._targets = [edge.target for edge in graph.edges]
        self._first_use = {edge.source: edge.target for edge in reversed(graph.edges)}
        self._last_use = {edge.source: edge.target for edge in graph.edges}
        self._with_gradient = {len(graph.nodes) - 1} | {
            node.arguments[position] for node in graph.nodes for position in node.needed
        }
        self._node_cards: dict[tuple[int, str], Card] = {}

    def scene(self, box: Box) -> Scene:
        if not box.children:  # the graph is one leaf
            return Scene([self._node_card(0, self.graph.nodes[0].kind)], [])
        starts = [first_of(child) for child in box.children]
        inner: list[tuple[int, int, int]] = []
        incoming: dict[int, list[tuple[int, int]]] = defaultdict(list)
        for target, child in enumerate(box.children):
            low, high = starts[target], last_of(child)
            for edge in range(bisect_left(self._targets, low), bisect_right(self._targets, high)):
                source = self.graph.edges[edge].source
                if not self.graph.nodes[source].op or source < starts[0]:
                    if not self._is_hidden_in(child, source):
                        incoming[source].append((target, edge))
                elif source < low:
                    inner.append((bisect_right(starts, source) - 1, target, edge))

        inputs = self._grouped(incoming)
        cards = [*map(self._input_card, inputs), *map(self._child_card, box.children)]
        shift = len(inputs)
        arrows = [(source + shift, target + shift, edge) for source, target, edge in inner]
        for place, nodes in enumerate(inputs):
            arrows += [(place, to + shift, edge) for i in nodes for to, edge in incoming[i]]
        return Scene(cards, _links(cards, arrows))

    def _is_hidden_in(self, child: Item, leaf: int) -> bool:
        """A module keeps its parameters to itself, and any box keeps its nameless constants."""
        node = self.graph.nodes[leaf]
        if isinstance(child, int) or node.kind not in ("parameter", "constant"):
            return False
        is_module = any(
            isinstance(box, Box) and box.kind == "module" for box in (child, child.children[0])
        )
        if is_module and "." in node.path:
            return True
        is_private = child.first <= self._first_use[leaf] and self._last_use[leaf] <= child.last
        is_nameless_constant = node.kind == "constant" and not node.path
        return is_private and (child.kind == "module" or is_nameless_constant)

    def _grouped(self, incoming: dict[int, list[tuple[int, int]]]) -> list[list[int]]:
        alike: dict[object, list[int]] = defaultdict(list)
        for i, uses in incoming.items():
            alike[self.graph.nodes[i].kind, frozenset(target for target, _ in uses)].append(i)
        is_crowded = len(incoming) > MAX_LOOSE_INPUTS
        groups = []
        for nodes in alike.values():
            is_bundle = is_crowded and len(nodes) >= MIN_BUNDLE
            groups += [sorted(nodes)] if is_bundle else [[i] for i in nodes]
        return groups

    def _node_card(self, i: int, kind: str) -> Card:
        if (i, kind) not in self._node_cards:
            shape = tuple(self.graph.nodes[i].shape)
            # The expression of a value from outside is in the names of another box.
            words = Caption(self.captions[i].title, "") if kind == "outside" else self.captions[i]
            size = card_size(words, shape, has_gradient=i in self._with_gradient)
            self._node_cards[i, kind] = Card(kind, words, self._shape(i), [i], None, size)
        return self._node_cards[i, kind]

    def _input_card(self, nodes: list[int]) -> Card:
        kind = self.graph.nodes[nodes[0]].kind
        if len(nodes) == 1:
            return self._node_card(nodes[0], "outside" if kind == "op" else kind)
        noun = {"op": "values", "detached": "detached"}.get(kind, f"{kind}s")
        words = Caption(f"{len(nodes):,} {noun}", "")
        size = card_size(words, None, has_gradient=nodes[0] in self._with_gradient)
        name = shortened(self.captions[nodes[0]].title)
        first = f"{name}, …" if len(name) <= 12 else f"{name[:13]}…"
        return Card("outside" if kind == "op" else kind, words, first, nodes, None, size)

    def _shape(self, i: int) -> str:
        return shape_text(shape) if (shape := self.graph.nodes[i].shape) else ""

    def _child_card(self, child: Item) -> Card:
        if isinstance(child, int):
            return self._node_card(child, "op")
        nodes = [last_of(turn) for turn in child.children] if child.is_parallel else [child.last]
        result = self.graph.nodes[child.last]
        words = Caption(child.title, child.note)
        if child.kind == "op" and result.name:
            words = Caption(self.captions[child.last].title, child.title)
        elif child.kind in ("turn", "part") and result.name:  # which later cards may speak of
            words = Caption(child.title, f"→ {shortened(self.captions[child.last].title)}")
        subtitle = f"{len(nodes):,} outputs" if len(nodes) > 1 else self._shape(nodes[0])
        size = card_size(words, None if child.is_parallel else tuple(result.shape), is_box=True)
        kind = "repeat" if child.kind == "repeat" else "box"
        return Card(kind, words, subtitle, nodes, child, size)


def _links(cards: list[Card], arrows: list[tuple[int, int, int]]) -> list[Link]:
    between: dict[tuple[int, int], list[int]] = defaultdict(list)
    for source, target, edge in arrows:
        between[source, target].append(edge)
    links = []
    for (source, target), edges in between.items():
        # `x * x` gets two arrows, since the backward pass takes two steps there.
        is_drawn_apart = cards[target].box is None and len(edges) == 2
        links += [
            Link(source, target, e) for e in ([[e] for e in edges] if is_drawn_apart else [edges])
        ]
    return links
