"""A graph's first picture as DOT, and from that as SVG and PNG. It mirrors cards.js."""

import html
import math
from collections.abc import Iterable

import graphviz

from minigrad.views.common.colors import DANGER, GRADIENT, INK, LINE, MUTED, VALUE
from minigrad.views.common.names import printable
from minigrad.views.common.summary import Summary, magnitude
from minigrad.views.graph import graphviz_library
from minigrad.views.graph.captions import (
    CELL,
    LINE_HEIGHT,
    PADDING,
    number_rows,
    shortened,
)
from minigrad.views.graph.drawing import Drawing
from minigrad.views.graph.layout import ARROW, POINTS_PER_INCH
from minigrad.views.graph.readings import Readings
from minigrad.views.graph.scenes import Card

LOOKS = {
    "op": {"style": "rounded,filled", "fillcolor": "white", "color": LINE},
    "parameter": {"style": "rounded,filled", "fillcolor": "#f7e9df", "color": GRADIENT},
    "input": {"style": "filled", "fillcolor": "#e4eef7", "color": VALUE},
    "constant": {"style": "filled", "fillcolor": "#f6f7f9", "color": "#dfe3e7"},
    "detached": {"style": "dashed,filled", "fillcolor": "white", "color": INK},
    "box": {"style": "rounded,filled", "fillcolor": "#f6f7f9", "color": MUTED, "penwidth": "1.5"},
    "repeat": {"style": "filled", "fillcolor": "#f6f7f9", "color": MUTED, "shape": "box3d"},
}
DECADES = 6  # of gradient size, between the thinnest link and the thickest


def to_dot(drawing: Drawing, readings: Readings) -> str:
    """DOT that any Graphviz can lay out. `neato -n2` keeps the positions that it carries."""
    layout = drawing.layout
    font = {"fontname": "Arial", "fontsize": "12"}
    dot = graphviz.Digraph(
        graph_attr=font | {"rankdir": "LR", "pad": "0.15", "notranslate": "true"},
        node_attr=font | {"shape": "box", "fixedsize": "true", "margin": "0"},
        edge_attr={"arrowsize": "0.7"},
    )

    def point(x: float, y: float) -> str:
        return f"{x:g},{layout.height - y:g}"

    for i, (card, place) in enumerate(zip(drawing.scene.cards, layout.cards, strict=True)):
        left, top, width, height = place
        value, grad = (readings.pooled(of, card.nodes) for of in (readings.values, readings.grads))
        is_broken = any(x is not None and not math.isfinite(magnitude(x)) for x in (value, grad))
        dot.node(
            f"n{i}",
            _label(card, value, grad),
            pos=point(left + width / 2, top + height / 2),
            width=f"{width / POINTS_PER_INCH:.3f}",
            height=f"{height / POINTS_PER_INCH:.3f}",
            **LOOKS[card.kind] | ({"color": DANGER, "penwidth": "2"} if is_broken else {}),
        )

    edge_grads = [readings.pooled(readings.edge_grads, link.edges) for link in drawing.scene.links]
    sizes = [None if grad is None else magnitude(grad) for grad in edge_grads]
    usual = [size for size in sizes if size and math.isfinite(size)]
    for link, path, size in zip(drawing.scene.links, layout.paths, sizes, strict=True):
        tip = point(path[-1][0] + ARROW, path[-1][1])
        curve = " ".join(point(x, y) for x, y in path)
        look = _link_look(size, usual)
        dot.edge(f"n{link.source}", f"n{link.target}", pos=f"e,{tip} {curve}", **look)

    if any(card.box for card in drawing.scene.cards):
        dot.node(
            "overview",
            f"<{_text(drawing.overview(), MUTED, size=11)}>",
            pos=point(layout.width / 2, layout.height + 10),
            shape="plain",
            fixedsize="false",
        )
    return dot.source


def to_svg(dot: str) -> str:
    return graphviz_library.run(dot, "nop2", "svg").decode()


def to_png(dot: str, scale: float) -> bytes:
    sharp = dot.replace("{", f"{{ dpi={POINTS_PER_INCH * scale};", 1)
    return graphviz_library.run(sharp, "nop2", "png")


def _link_look(size: float | None, usual: list[float]) -> dict[str, str]:
    if size is None:
        return {"color": LINE}
    if not math.isfinite(size):
        return {"color": DANGER, "penwidth": "3"}
    if size == 0:
        return {"color": MUTED, "style": "dashed"}
    top = math.log10(max(usual))
    span = min(DECADES, max(2, top - math.log10(min(usual))))
    strength = max(0, 1 - (top - math.log10(size)) / span)
    return {"color": "#d9834a", "penwidth": f"{1 + 2.5 * strength:.2f}"}


def _label(card: Card, value: Summary | None, grad: Summary | None) -> str:
    title, note = card.words
    note = "✂" if card.kind == "detached" else note
    lines = [f"<b>{_text(shortened(title), INK)}</b>{_text('  ' + note, MUTED, size=11)}"]
    if card.subtitle:
        lines.append(_text(card.subtitle, MUTED, size=11))
    lines += _number_lines(value, "", VALUE) + _number_lines(grad, "∇ ", GRADIENT)
    width, height = card.size
    lines += [" "] * (height // LINE_HEIGHT - len(lines))
    cell = f'<td align="left" width="{width - 2 * PADDING}" height="{LINE_HEIGHT - 1}">'
    return f"<{_table(f'{cell}{line}</td>' for line in lines)}>"


def _number_lines(summary: Summary | None, sign: str, color: str) -> list[str]:
    rows = [] if summary is None else number_rows(summary, is_gradient=bool(sign))
    if len(rows) == 1 == len(rows[0]):
        return [_text(sign + rows[0][0], color)]
    lines = []
    for k, row in enumerate(rows):
        cells = [f'<td width="14">{_text(sign if k == 0 else "", color)}</td>']
        texts = (_text(x, color, size=min(11, 72 // len(x))) for x in row)  # long ones stay apart
        cells += [f'<td align="right" width="{CELL - 1}">{text}</td>' for text in texts]
        lines.append(_table(["".join(cells)]))
    return lines


def _table(rows: Iterable[str]) -> str:
    body = "".join(f"<tr>{row}</tr>" for row in rows)
    return f'<table border="0" cellspacing="0" cellpadding="0">{body}</table>'


def _text(text: str, color: str, size: int = 12) -> str:
    # Graphviz reads `\N` and its kin even in an HTML label, and refuses an empty element.
    escaped = html.escape(printable(text) or " ").replace("\\", "\\\\")
    return f'<font color="{color}" point-size="{size}">{escaped}</font>'
