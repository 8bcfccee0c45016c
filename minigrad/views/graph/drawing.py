"""A graph, folded and laid out: everything about its picture that no number changes."""

from collections.abc import Iterable, Sequence
from typing import Any

from minigrad.recording.graph.record import SAVED_FIELDS, Graph, saved_row
from minigrad.recording.graph.sites import Site
from minigrad.views.graph.boxes import Box, all_boxes, fold
from minigrad.views.graph.captions import shortened
from minigrad.views.graph.layout import SceneLayout, lay_out
from minigrad.views.graph.naming import names_of, precedence
from minigrad.views.graph.scenes import Card, Scene, SceneBuilder

MAX_NAMED = 2  # repeats, in the overview
MAX_NARROW = 200  # layouts; a second one for each would double the time of the largest graphs


class Drawing:
    def __init__(self, graph: Graph) -> None:
        self.graph = graph
        self.root = fold(graph)
        self.names = names_of(graph, self.root)
        self._builder = SceneBuilder(graph, self.names)
        self.captions = self._builder.captions
        self.scene = self._builder.scene(self.root)  # the first picture
        self.layout = _layout_of(self.scene, with_narrow=True)[0]
        self.title = self.captions[-1].title

    def overview(self) -> str:
        """How large the graph is, and what the first picture has folded."""
        ops = sum(bool(node.op) for node in self.graph.nodes)
        boxes = [card.box for card in self.scene.cards if card.box]
        size = f"{ops:,} op{'s' * (ops != 1)}"
        if not ops:
            return "no ops: this is a leaf, or nothing that it came from requires grad"
        if not boxes:
            return size
        shown = len(self.root.children) - len(boxes)
        repeats = [box for box in all_boxes(self.root) if box.kind == "repeat"]
        repeats.sort(key=lambda box: box.first - box.last)
        largest = list(dict.fromkeys(f"{box.title} {box.note}" for box in repeats))[:MAX_NAMED]
        return (
            f"{size}, {'all' if not shown else f'{ops - shown:,}'} folded into "
            f"{len(boxes)} box{'es' * (len(boxes) > 1)}"
            + (f" (repeats: {'; '.join(largest)})" if repeats else "")
        )

    def to_json(self) -> dict[str, Any]:
        """What graph/picture.js reads. Every box has its layout, so opening one needs no Python."""
        boxes = list(all_boxes(self.root))
        places = {box: i for i, box in enumerate(boxes)}
        layouts: dict[int, tuple[int, list[SceneLayout]]] = {}

        def card(card: Card) -> Any:
            if card.box is None and len(card.nodes) == 1:
                return card.nodes[0]
            title, note = card.words
            inner = card.box and places[card.box]
            return [card.kind, shortened(title), note, card.subtitle, card.nodes, inner]

        def row(box: Box) -> list[Any]:
            head = [box.kind, box.title or self.title, box.note, box.first, box.last]
            if box.kind == "repeat":
                return [*head, [places[turn] for turn in box.children if isinstance(turn, Box)]]
            scene = self._builder.scene(box)
            layout = _layout_of(scene, with_narrow=len(layouts) < MAX_NARROW)
            place, _ = layouts.setdefault(id(layout), (len(layouts), layout))
            return [*head, None, place, [*map(card, scene.cards)], scene.links]

        box_fields = ("kind", "title", "note", "first", "last", "turns", "layout", "cards", "links")
        nodes = zip(self.graph.nodes, self.captions, self.names, strict=True)
        return {
            "overview": self.overview(),
            "nodes": table(
                (*SAVED_FIELDS, "title", "note", "precedence"),
                (
                    (*saved_row(node), shortened(title), note, precedence(name))
                    for node, (title, note), name in nodes
                ),
            ),
            "sites": table(Site._fields, self.graph.sites),
            "boxes": table(box_fields, map(row, boxes)),
            "layouts": [[each._asdict() for each in both] for _, both in layouts.values()],
        }


def table(fields: Sequence[str], rows: Iterable[Sequence[Any]]) -> dict[str, Any]:
    """Records for JSON, with the field names written once."""
    return {"fields": fields, "rows": list(rows)}


def _layout_of(scene: Scene, with_narrow: bool) -> list[SceneLayout]:
    sizes = tuple(card.size for card in scene.cards)
    return lay_out(sizes, tuple((link.source, link.target) for link in scene.links), with_narrow)
