"""The look that all figures of a run share."""

import io
import warnings
from collections.abc import Sequence
from itertools import pairwise
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LinearSegmentedColormap
from matplotlib.figure import Figure
from matplotlib.ticker import FuncFormatter, LogLocator, MaxNLocator, NullLocator
from numpy.typing import NDArray

from minigrad.views.common.colors import INK, LINE, MUTED, VALUE
from minigrad.views.common.names import printable

RULE = "#e6e9ec"
HUES = (VALUE, "#0a9468", "#a03fa8", "#9a7b00", "#30363d", "#3aa6cc", "#8c4a3c", "#858c95")

CLASS_HUES = tuple(HUES[i] for i in (0, 3, 2, 1, 4, 5, 6, 7))  # blue and gold first: furthest apart

WIDTH = 9.0  # inches
SMALL = 8  # points
_MAX_MAGNITUDE = 1e100  # matplotlib's scales overflow near the end of the floats


class ShowableFigure(Figure):
    """A figure that a notebook shows, although pyplot does not know of it."""

    def _repr_png_(self) -> bytes:
        return picture(self, "png")


def new_figure(height: float, into: Figure | None = None, tidy: bool = True) -> Figure:
    """An empty figure, or `into` at the right size. `tidy` layout doubles the time to draw."""
    figure = into or ShowableFigure(facecolor="white")
    figure.set_size_inches(WIDTH, height)
    figure.set_layout_engine("constrained" if tidy else "none")
    return figure


def picture(figure: Figure, kind: str) -> bytes:
    """A figure as the contents of a "png", "svg" or "pdf" file."""
    file = io.BytesIO()
    with warnings.catch_warnings():
        warnings.filterwarnings("ignore", "Glyph .* missing")  # a name in a script we cannot draw
        figure.savefig(file, format=kind, dpi=100)
    return file.getvalue()


def dress(axes: Axes, title: str, x: str = "", grid: Any = "y") -> Axes:
    """Give plain axes a title, a label and our look."""
    axes.set_title(literal(title), loc="left", y=1, fontsize=10, fontweight="bold", color=INK)
    axes.set_xlabel(x, fontsize=SMALL, color=MUTED)
    axes.spines[["top", "right", "left"]].set_visible(False)
    axes.spines["bottom"].set_color(LINE)
    axes.tick_params(which="both", labelsize=SMALL, labelcolor=MUTED, color=LINE, left=False)
    axes.set_axisbelow(True)
    if grid:
        axes.grid(axis=grid, color=RULE)
    if x in ("step", "position"):
        axes.xaxis.set_major_locator(MaxNLocator("auto", integer=True, steps=[1, 2, 5, 10]))
    return axes


def use_log(axes: Axes, which: str) -> None:
    """Make the "x" or "y" axis logarithmic, with labels such as 0.01."""
    axis = axes.xaxis if which == "x" else axes.yaxis
    (axes.set_xscale if which == "x" else axes.set_yscale)("log")
    low, high = axis.get_view_interval()
    is_narrow = which == "y" and high < 100 * low
    axis.set_major_locator(LogLocator(subs=(1, 2, 5) if is_narrow else (1,), numticks=6))
    axis.set_major_formatter(FuncFormatter(lambda tick, _: f"{tick:.3g}".replace("e-0", "e-")))
    axis.set_minor_locator(NullLocator())


def legend(axes: Axes, entries: Sequence[tuple[Any, str]]) -> None:
    """A legend of (artist, name) pairs. Names are shown as they are, even `_x` and `$`."""
    box = axes.legend(
        [artist for artist, _ in entries],
        ["-" * len(name) for _, name in entries],
        loc="upper right",
        fontsize=SMALL,
        frameon=False,
        labelcolor=MUTED,
    )
    for text, (_, name) in zip(box.get_texts(), entries, strict=True):
        text.set_text(literal(name))


def shades(color: str) -> LinearSegmentedColormap:
    """A color map from white to `color`."""
    return LinearSegmentedColormap.from_list("shades", ["#ffffff", color])


def literal(text: str) -> str:
    """A user's text, safe from matplotlib's maths, and short enough to leave room for the plot."""
    text = text if len(text) <= 120 else text[:119] + "…"
    return printable(text).replace("$", r"\$")


def drawable(values: Sequence[float | None]) -> NDArray[np.float64]:
    """Values as an array in which all that cannot be plotted is NaN."""
    array = np.array(values, dtype=np.float64)
    array = np.where(np.isfinite(array), np.clip(array, -_MAX_MAGNITUDE, _MAX_MAGNITUDE), np.nan)
    return np.where(np.abs(array) < 1 / _MAX_MAGNITUDE, 0.0, array)


def borders(steps: Sequence[int], last: int) -> list[float]:
    """The edges of a heat map's columns: each sampled step stands for those nearest to it."""
    return [0, *((a + b) / 2 for a, b in pairwise(steps)), last]
