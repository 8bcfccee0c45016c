"""The figure of one layer: its distributions, its idle units and its pictures."""

import base64
import math
from collections.abc import Callable

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from minigrad.recording.training.records import (
    Histogram,
    LayerInfo,
    ParameterInfo,
    Picture,
    RunRecord,
    StepSample,
)
from minigrad.views.charts import style
from minigrad.views.common.colors import DANGER, GRADIENT, VALUE

Reader = Callable[[StepSample], Histogram | None]


def layer_figure(
    record: RunRecord,
    sample: StepSample,
    layer: LayerInfo,
    parameter: ParameterInfo,
    into: Figure | None = None,
) -> Figure:
    """Histograms at one step and over time, dead or saturated units, and pictures."""
    pictured = min(record.samples, key=lambda s: (not s.pictures, abs(s.step - sample.step)))
    pictures = [picture for picture in pictured.pictures if picture.layer == layer.name]
    shares = {kind: _shares(record, kind) for kind in ("dead", "saturated")}
    shares = {kind: layers for kind, layers in shares.items() if layers}
    heights = [1.5, 1.7] + [1.7] * len(shares) + [_height(picture) for picture in pictures]
    figure = style.new_figure(sum(heights), into)
    grid = figure.add_gridspec(len(heights), 3, height_ratios=heights)

    def activations(moment: StepSample) -> Histogram | None:
        found = moment.activations.get(layer.name)
        return found.histogram if found else None

    columns: list[tuple[str, Reader, str]] = [
        (f"Activations of {layer.name}", activations, VALUE),
        (f"{parameter.name}", lambda s: s.weights.get(parameter.name), VALUE),
        ("Its gradient", lambda s: s.gradients.get(parameter.name), GRADIENT),
    ]
    for column, (title, read, color) in enumerate(columns):
        shown = sample if read(sample) else record.full_sample_near(sample.step)
        now = style.dress(
            figure.add_subplot(grid[0, column]), title, f"at step {shown.step:,}", None
        )
        _draw_histogram(now, read(shown), color)
        history = style.dress(figure.add_subplot(grid[1, column]), "", "step", None)
        _draw_history(history, record, read, color)
    for row, (kind, layers) in enumerate(shares.items(), start=2):
        _draw_shares(figure.add_subplot(grid[row, :]), record, kind, layers)
    for row, picture in enumerate(pictures, start=2 + len(shares)):
        _draw_picture(figure.add_subplot(grid[row, :]), picture, pictured.step)
    return figure


def _edges(histogram: Histogram) -> np.ndarray:
    low, high = style.drawable([histogram.low, histogram.high])
    return np.linspace(low, high, len(histogram.counts) + 1)


def _draw_histogram(axes: Axes, histogram: Histogram | None, color: str) -> None:
    axes.set_yticks([])
    axes.locator_params(axis="x", nbins=4)
    if histogram:
        axes.stairs(histogram.counts, _edges(histogram), fill=True, color=color, alpha=0.85)
        if histogram.non_finite:
            where = axes.transAxes
            axes.text(0, 0.85, "has NaN or ∞", transform=where, size=style.SMALL, c=DANGER)


def _draw_history(axes: Axes, record: RunRecord, read: Reader, color: str) -> None:
    seen = {sample.step: found for sample in record.samples if (found := read(sample))}
    borders, shades = style.borders(list(seen), record.steps), style.shades(color)
    for i, histogram in enumerate(seen.values()):
        heat = np.sqrt(np.array(histogram.counts) / max(*histogram.counts, 1))[:, None]
        sides = borders[i : i + 2]
        axes.pcolormesh(
            sides, _edges(histogram), heat, cmap=shades, vmin=0, vmax=1, rasterized=True
        )
    # One explosion must not flatten the rest of the run.
    usual = sorted(seen.values(), key=lambda each: max(-each.low, each.high))
    if edges := [_edges(histogram) for histogram in usual[: len(usual) * 3 // 4 + 1]]:
        low, high = min(each[0] for each in edges), max(each[-1] for each in edges)
        axes.set_ylim((low, high) if low < high else (low - 1, high + 1 + abs(high)))


def _shares(record: RunRecord, kind: str) -> dict[str, list[float | None]]:
    """For each layer that has one, its share of "dead" or "saturated" units at each sample."""
    tracks = {
        layer.name: [getattr(s.activations.get(layer.name), kind, None) for s in record.samples]
        for layer in record.layers
    }
    return {name: track for name, track in tracks.items() if any(x is not None for x in track)}


def _draw_shares(
    axes: Axes, record: RunRecord, kind: str, layers: dict[str, list[float | None]]
) -> None:
    style.dress(axes, f"{kind.title()} units", "step")
    steps, entries = [sample.step for sample in record.samples], []
    for i, (name, track) in enumerate(layers.items()):
        (line,) = axes.plot(steps, style.drawable(track), color=style.HUES[i % len(style.HUES)])
        entries.append((line, name))
    axes.set_ylim(-0.02, 1.02)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    style.legend(axes, entries[:6])


def _grid(picture: Picture) -> tuple[int, int]:
    """The rows and columns of tiles, as in the live view."""
    columns = max(16, math.ceil(2 * math.sqrt(picture.shape[0])))
    return math.ceil(picture.shape[0] / columns), columns


def _height(picture: Picture) -> float:
    rows, columns = _grid(picture)
    return 0.4 + style.WIDTH * rows / columns


def _draw_picture(axes: Axes, picture: Picture, step: int) -> None:
    style.dress(axes, f"{picture.caption}, at step {step:,}").set_axis_off()
    tiles = np.frombuffer(base64.b64decode(picture.pixels), np.uint8).reshape(picture.shape)
    rows, columns = _grid(picture)
    height, width = (0.94 * side / max(tiles.shape[1:3]) for side in tiles.shape[1:3])
    for i, tile in enumerate(tiles):
        top, left = divmod(i, columns)
        colors = np.broadcast_to(tile, (*tile.shape[:2], 3))
        axes.imshow(colors, extent=(left, left + width, top + height, top), interpolation="nearest")
    axes.set_xlim(0, columns)
    axes.set_ylim(rows - 1 + height, 0)
