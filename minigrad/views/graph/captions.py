"""The words and numbers on a card, and the size that they need."""

import ast
import functools
import math
from collections.abc import Sequence
from typing import NamedTuple

from minigrad.recording.graph.record import GraphNode
from minigrad.views.common.names import printable
from minigrad.views.common.summary import Summary
from minigrad.views.graph.naming import SUBSCRIPTS, Name

SYMBOLS = {"add": "+", "sub": "−", "mul": "×", "div": "÷", "pow": "**", "matmul": "@"}
MAX_TITLE = 40

# In pixels. The browser draws with the same measures: see cards.js.
PADDING, LINE_HEIGHT, LETTER, CELL = 8, 16, 7.2, 46


class Caption(NamedTuple):
    title: str
    note: str


def caption(node: GraphNode, name: Name) -> Caption:
    """`h  = x * x` where the expression is short; else the name, and the op if that says more."""
    if name.expression:
        return Caption(name.text, f"= {name.expression}")
    is_expression = not isinstance(name.tree, ast.Name)
    op_text = _op_text(node)
    is_told = is_expression or name.text.rstrip(SUBSCRIPTS) == op_text
    return Caption(name.text, "" if is_told else op_text)


def _op_text(node: GraphNode) -> str:
    if node.op not in SYMBOLS or len(node.arguments) != 2:
        return node.op
    left, right = ("…" if isinstance(x, int) else _option(x) for x in node.arguments)
    return node.op if left == right else f"{left} {SYMBOLS[node.op]} {right}"


def _option(text: str) -> str:
    try:
        return number(float(text))
    except ValueError:
        return text


def shortened(title: str) -> str:
    """One line of printable text that fits on a card."""
    title = printable(title)
    return title if len(title) <= MAX_TITLE else title[: MAX_TITLE - 1] + "…"


def grid_of(shape: Sequence[int]) -> tuple[int, int] | None:
    """The rows and columns of an array that is small enough to show on its card."""
    if math.prod(shape) == 1:
        return 1, 1
    if len(shape) == 1 and 0 < shape[0] <= 4:
        return 1, shape[0]
    if len(shape) == 2 and min(shape) > 0 and max(shape) <= 3:
        return shape[0], shape[1]
    return None


@functools.lru_cache(maxsize=4096)
def card_size(
    words: Caption, shape: tuple[int, ...] | None, is_box: bool = False, has_gradient: bool = True
) -> tuple[int, int]:
    """`shape` is None on a card that stands for several nodes. No size depends on a number."""
    rows, columns = (shape is not None and grid_of(shape)) or (1, 0)
    letters = len(shortened(words.title)) + 0.85 * (len(words.note) + bool(words.note))
    widths = [
        LETTER * letters + 12 * is_box,
        {0: 100, 1: 72}.get(columns, CELL * columns + 12),
        6.2 * len(shape_text(shape or ())),
    ]
    lines = 1 + (shape is None or len(shape) > 0) + rows * (1 + has_gradient)
    # Sizes are rounded up, so that the turns of a loop come out the same and share a layout.
    return 8 * math.ceil(max(widths) / 8) + 2 * PADDING, LINE_HEIGHT * lines + 10


def shape_text(shape: Sequence[int]) -> str:
    return str(tuple(shape))


def number(x: float) -> str:
    """Three significant digits, as format.js writes them."""
    if not math.isfinite(x):
        return "NaN" if math.isnan(x) else "∞" if x > 0 else "−∞"
    rounded = float(f"{x:.3g}")
    if rounded and not 1e-3 <= abs(rounded) < 1e5:
        digits, exponent = f"{x:.2e}".split("e")
        text = f"{float(digits):g}e{int(exponent)}"
    else:
        text = f"{x:.0f}" if abs(x) >= 1000 else f"{rounded + 0:g}"
    return text.replace("-", "−")


def number_rows(summary: Summary | None, is_gradient: bool) -> list[list[str]]:
    """The numbers themselves if they are few. Else mean ± deviation, or a gradient's size."""
    if summary is None:
        return [[""]]
    if not isinstance(summary, dict):
        return [[number(float(summary))]]
    if grid_of(summary["shape"]) and "rows" in summary:
        return [[number(float(x)) for x in row] for row in summary["rows"]]
    if "nans" in summary or "infinities" in summary:
        return [["has NaN" if "nans" in summary else "has ∞"]]
    if summary["std"] == 0:
        return [[f"all {number(summary['mean'])}"]]
    if is_gradient:
        return [[f"rms {number(math.hypot(summary['mean'], summary['std']))}"]]
    mean = summary["mean"] if abs(summary["mean"]) > summary["std"] / 1000 else 0  # rounding noise
    return [[f"{number(mean)} ± {number(summary['std'])}"]]
