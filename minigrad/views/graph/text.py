"""Graphs and backward steps as tables for a terminal."""

import itertools
from collections.abc import Sequence

from minigrad.views.common.summary import Summary
from minigrad.views.common.table import ReportTable
from minigrad.views.graph.captions import number_rows, shape_text, shortened
from minigrad.views.graph.drawing import Drawing
from minigrad.views.graph.naming import SUBSCRIPTS
from minigrad.views.graph.readings import Readings
from minigrad.views.graph.scenes import Card

# Not every terminal can print more than ASCII.
ASCII = str.maketrans({"−": "-", "×": "x", "÷": "/", "±": "+/-", "∞": "inf", "…": "..."})
ASCII |= {ord(subscript): str(digit) for digit, subscript in enumerate(SUBSCRIPTS)}


def graph_table(drawing: Drawing, readings: Readings) -> str:
    """The first picture, a card to a row."""
    cards, links = drawing.scene
    rows = []
    for i, card in enumerate(cards):
        node = drawing.graph.nodes[card.nodes[0]]
        value, grad = (readings.pooled(of, card.nodes) for of in (readings.values, readings.grads))
        rows.append(
            [
                str(i),
                shortened(card.words.title),
                _what(card) if card.box else node.op or node.kind,
                ", ".join(str(link.source) for link in links if link.target == i),
                shape_text(node.shape),
                numbers(value, is_gradient=False),
                numbers(grad, is_gradient=True),
            ]
        )
    heading = f"Graph of {shortened(drawing.title)}: {drawing.overview()}"
    return table(heading, ["#", "name", "op", "from", "shape", "value", "gradient"], rows)


def _what(card: Card) -> str:
    return f"repeat {card.words.note}" if card.kind == "repeat" else card.words.note or "box"


def numbers(summary: Summary | None, is_gradient: bool) -> str:
    rows = number_rows(summary, is_gradient)
    if len(rows) == len(rows[0]) == 1:
        return rows[0][0]
    return f"[{'; '.join(' '.join(row) for row in rows)}]"


def table(heading: str, header: Sequence[str], rows: Sequence[Sequence[str]]) -> str:
    cells = [[in_ascii(cell) for cell in row] for row in rows]
    body = ReportTable(header, cells, shares=(), text_columns=len(header)).text()
    return f"{in_ascii(heading)}\n{body}"


def in_ascii(text: str) -> str:
    """`h₁₂` becomes `h_12`."""
    runs = itertools.groupby(text, SUBSCRIPTS.__contains__)
    return "".join("_" * is_subscript + "".join(run) for is_subscript, run in runs).translate(ASCII)
