"""A tensor in a notebook: its shape, statistics and heat map, beside those of its gradient.

It is plain HTML with inline styles, so it needs no kernel and survives export.
"""

import math
from html import escape

import numpy as np

from minigrad.engine import Tensor
from minigrad.runtime import backend
from minigrad.runtime.backend import Array
from minigrad.views.common.pictures import COLORS, NOT_FINITE, as_png, heat_map, picture_of
from minigrad.views.common.table import RULE
from minigrad.views.graph.captions import number
from minigrad.views.tensor.stats import MAX_READ, ArrayStats, stats_of

TINY = 16  # elements; so few say more than their statistics do
MAX_SHOWN, MAX_LINES = 100, 12  # with more elements or lines, the numbers are folded away
WIDTH, HEIGHT, CELL = 300, 96, 14  # pixels, at most
CELLS, MAX_PICTURED = 32_000, 2**27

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

    panels = "".join(_panel(kind, stats, arrays[kind]) for kind, stats in all_stats.items())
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


def _panel(kind: str, stats: ArrayStats, array: Array) -> str:
    title = f'<b style="color:{_css(COLORS[kind][0])}">{kind}s</b>'
    if stats.nans + stats.infinities == array.size:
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
        f"<div>{extent}</div>{_picture(kind, array)}</div>"
    )


def _histogram(kind: str, stats: ArrayStats) -> str:
    """Its bars have the heat map's colors for their signs, so it is also the legend."""
    if not stats.histogram or stats.low == stats.high:
        return "·"
    counts = np.array(stats.histogram)
    is_filled = np.arange(14, 0, -1)[:, None] <= np.ceil(14 * counts / max(1, counts.max()))
    share = (np.arange(len(counts)) + 0.5) / len(counts)
    middles = stats.low * (1 - share) + stats.high * share
    bars = heat_map((np.where(middles < 0, -1.0, 1.0) * is_filled).repeat(3, axis=1), 1, kind)
    return f'<img alt="histogram" style="margin:0 2px;display:inline-block" src="{as_png(bars)}">'


def _picture(kind: str, array: Array) -> str:
    if array.size > MAX_PICTURED:
        return f'<div style="font-size:11px;{_MUTED}">too large for a picture</div>'
    picture = picture_of(backend.to_host(array, settle=False), kind, CELLS)
    scale = max(1, min(CELL, HEIGHT // picture.height, WIDTH // picture.width))
    width, height = (max(CELL, scale * side) for side in (picture.width, picture.height))
    style = f"margin-top:4px;border:1px solid {RULE};image-rendering:pixelated"
    return (
        f'<img alt="heat map of the {kind}s" width="{width}" height="{height}" '
        f'style="{style};height:{height}px" src="{picture.source}">'
        f'<div style="font-size:11px;{_MUTED}">{picture.caption}</div>'
    )


def _css(color: tuple[int, int, int], opacity: float = 1) -> str:
    return "rgba({},{},{},{})".format(*color, opacity)
