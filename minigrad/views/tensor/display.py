"""A tensor in a notebook: its shape, statistics and heat map, beside those of its gradient.

It is plain HTML with inline styles, so it needs no kernel and survives export.
"""

import base64
import io
import math
from html import escape

import numpy as np
from PIL import Image

from minigrad.engine import Tensor
from minigrad.runtime.backend import Array
from minigrad.views.common.table import RULE
from minigrad.views.graph.captions import number
from minigrad.views.tensor.stats import MAX_READ, ArrayStats, stats_of

TINY = 16  # elements; so few say more than their statistics do
MAX_SHOWN, MAX_LINES = 100, 12  # with more elements or lines, the numbers are folded away
WIDTH, HEIGHT, CELL = 300, 96, 14  # pixels, at most

# The mid-tones of heatmap.js, for positive and for negative numbers. They suit light and dark.
COLORS = {"value": ((38, 132, 214), (132, 132, 140)), "gradient": ((232, 118, 24), (134, 98, 208))}
NOT_FINITE = (226, 32, 110)

_MUTED = "opacity:0.7"
_CODE = "margin:0;padding:0;background:none;font-size:var(--jp-code-font-size,13px)"


def tensor_html(tensor: Tensor) -> str | None:
    """The rich display, or None where the `repr` says it all."""
    size, grad = tensor.numel(), tensor._grad  # `.grad` would warn about a tensor that is no leaf
    if size == 0:
        return None
    arrays = {"value": tensor.array} | ({} if grad is None else {"gradient": grad.array})
    all_stats = {kind: stats_of(array) for kind, array in arrays.items()}
    warnings = "".join(_warning(kind, stats, size) for kind, stats in all_stats.items())
    numbers = _code(repr(tensor))
    if size <= TINY:
        if grad is None and (size == 1 or not warnings):
            return None
        gradient = "" if grad is None else _code(repr(grad), prefix=".grad = ")
        return _card(numbers + gradient + warnings)

    panels = "".join(_panel(kind, stats, tensor.shape) for kind, stats in all_stats.items())
    overview = (
        _heading(tensor) + warnings + f'<div style="display:flex;flex-wrap:wrap">{panels}</div>'
    )
    if size <= MAX_SHOWN and numbers.count("\n") < MAX_LINES:
        return _card(f'{numbers}<div style="margin-top:8px">{overview}</div>')
    fold = f'<summary style="cursor:pointer;{_MUTED}">numbers</summary>'
    return _card(f"{overview}<details>{fold}{numbers}</details>")


def _card(content: str) -> str:
    style = "padding-left:1ch;font-size:12px;line-height:1.5"
    return f'<div class="mg-tensor" style="{style}">{content}</div>'


def _code(text: str, prefix: str = "") -> str:
    label = f'<span style="color:{_css(COLORS["gradient"][0])}">{prefix}</span>' if prefix else ""
    aligned = text.replace("\n", "\n" + " " * len(prefix))
    return f'<pre style="{_CODE}">{label}{escape(aligned)}</pre>'


def _heading(tensor: Tensor) -> str:
    facts = [str(tensor.dtype), str(tensor.device)]
    if tensor.requires_grad:
        facts.append(f"grad_fn={tensor.grad_fn}" if tensor.grad_fn else "requires grad")
    name = escape((tensor.label or type(tensor).__name__)[:80])
    return (
        f'<div style="font-size:13px"><b>{name} {tensor.shape}</b> '
        f'<span style="{_MUTED}">{escape(" · ".join(facts))}</span></div>'
    )


def _warning(kind: str, stats: ArrayStats, size: int) -> str:
    counts = {"NaN": stats.nans, "infinite": stats.infinities}
    found = " and ".join(f"{count:,} {name}" for name, count in counts.items() if count)
    if not found:
        return ""
    style = (
        f"display:table;margin:4px 0;padding:2px 8px;border-left:3px solid {_css(NOT_FINITE)};"
        f"background-color:{_css(NOT_FINITE, 0.12)}"
    )
    return f'<div style="{style}">{found} among {size:,} {kind}{"s" * (size > 1)}</div>'


def _panel(kind: str, stats: ArrayStats, shape: tuple[int, ...]) -> str:
    title = f'<b style="color:{_css(COLORS[kind][0])}">{kind}s</b>'
    if stats.nans + stats.infinities == math.prod(shape):
        statistics, extent = "none is finite", ""
    else:
        about = "≈ " * stats.is_sampled
        statistics = f"mean {about}{number(stats.mean)} · std {about}{number(stats.std)}"
        if stats.zero_share >= 0.01:
            statistics += f" · {about}{math.floor(100 * stats.zero_share)}% zero"
        extent = f"min {number(stats.low)} {_histogram(kind, stats)} max {number(stats.high)}"
    hint = f' title="estimated from {MAX_READ:,} elements"' if stats.is_sampled else ""
    return (
        f'<div style="margin:2px 28px 2px 0"><div{hint}>{title} {statistics}</div>'
        f"<div>{extent}</div>"
        f'<div style="margin-top:4px;line-height:0">{_heat_maps(kind, stats)}</div>'
        f'<div style="font-size:11px;{_MUTED}">{_caption(stats, shape)}</div></div>'
    )


def _caption(stats: ArrayStats, shape: tuple[int, ...]) -> str:
    notes = []
    if (planes := math.prod(shape[:-2])) > len(stats.planes):
        notes.append(f"first {len(stats.planes)} of {planes:,} matrices")
    for step, what in zip(
        stats.steps, ("rows", "columns" if shape[1:] else "elements"), strict=True
    ):
        if step > 1:
            notes.append(f"1 in {step:,} {what}")
    return ", ".join(notes)


def _histogram(kind: str, stats: ArrayStats) -> str:
    """Its bars have the heat map's colors for their signs, so it is also the legend."""
    if not stats.histogram or stats.low == stats.high:
        return "·"
    counts = np.array(stats.histogram)
    is_filled = np.arange(14, 0, -1)[:, None] <= np.ceil(14 * counts / max(1, counts.max()))
    share = (np.arange(len(counts)) + 0.5) / len(counts)
    middles = stats.low * (1 - share) + stats.high * share
    pixels = _colored(np.where(middles < 0, -1.0, 1.0) * is_filled, 1, kind)
    return _image(pixels, 1, 3, "histogram", "margin:0 2px;vertical-align:baseline")


def _heat_maps(kind: str, stats: ArrayStats) -> str:
    count, rows, columns = stats.planes.shape
    sizes = np.abs(stats.planes[np.isfinite(stats.planes) & (stats.planes != 0)])
    # A few outliers must not leave all the rest blank.
    limit = np.quantile(sizes, 0.98, method="higher") if sizes.size else 1
    cell = max(1, min(CELL, HEIGHT // rows, (WIDTH + 36 * (count - 1)) // (count * columns)))
    tall, wide = max(cell, -(-CELL // rows)), max(cell, -(-CELL // columns))  # never a sliver
    style = f"margin:0 4px 2px 0;border:1px solid {RULE}"
    return "".join(
        _image(_colored(plane, limit, kind), tall, wide, f"heat map of the {kind}s", style)
        for plane in stats.planes
    )


def _colored(plane: Array, limit: float, kind: str) -> Array:
    """The sign is the hue and the size is the opacity, which works on paper of any color."""
    is_finite = np.isfinite(plane)
    positive, negative = COLORS[kind]
    color = np.where((plane < 0)[..., None], negative, positive)
    color[~is_finite] = NOT_FINITE
    opacity = np.where(is_finite, np.minimum(np.abs(plane), limit) / limit, 1)
    return np.dstack([color, 17 * np.round(15 * opacity)]).astype(np.uint8)  # few levels pack well


def _image(pixels: Array, tall: int, wide: int, description: str, style: str) -> str:
    file = io.BytesIO()
    Image.fromarray(pixels.repeat(tall, axis=0).repeat(wide, axis=1)).save(file, "png")
    data = base64.b64encode(file.getvalue()).decode()
    style += ";display:inline-block;image-rendering:pixelated"
    return f'<img alt="{description}" style="{style}" src="data:image/png;base64,{data}">'


def _css(color: tuple[int, int, int], opacity: float = 1) -> str:
    return "rgba({},{},{},{})".format(*color, opacity)
