"""Figures of gradient flow, and the overview that stands in for the whole dashboard."""

import math

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm
from matplotlib.figure import Figure

from minigrad.recording.training.records import RunRecord, StepSample
from minigrad.views.charts import style
from minigrad.views.common.colors import DANGER, GOOD, GRADIENT, MUTED, VALUE
from minigrad.views.training.figures import curves

HEALTHY_RATIO = (1e-4, 1e-2)
_MAX_LABELS = 24


def overview_figure(
    record: RunRecord, sample: StepSample | None, title: str, into: Figure | None = None
) -> Figure:
    """The loss above the gradient flow. Every run in a notebook ends with this, so it is quick."""
    figure = style.new_figure(5.4, into, tidy=False)
    figure.text(0.07, 0.965, style.literal(title), color=MUTED, fontsize=9)
    curves.draw_loss(figure.add_axes((0.07, 0.54, 0.9, 0.35)), record)
    if sample:
        names = _rows(record)
        _draw_sizes(figure.add_axes((0.2, 0.09, 0.28, 0.3)), record, sample, names)
        _draw_history(figure.add_axes((0.53, 0.09, 0.44, 0.3)), record, names)
    return figure


def flow_figure(record: RunRecord, sample: StepSample, into: Figure | None = None) -> Figure:
    """Gradient size by layer, at one step and over time, and the update-to-weight ratio."""
    names = _rows(record)
    full = record.full_sample_near(sample.step)
    when = "" if full is sample else f", step {full.step:,}"
    heights = [1 + 0.22 * min(len(names), _MAX_LABELS)] + [2.0] * len(full.through_time)
    figure = style.new_figure(sum(heights), into)
    grid = figure.add_gridspec(len(heights), 3, height_ratios=heights)
    _draw_sizes(figure.add_subplot(grid[0, 0]), record, sample, names)
    history = figure.add_subplot(grid[0, 1])
    _draw_history(history, record, names)
    scale = figure.colorbar(history.collections[0], ax=history, aspect=30)
    scale.ax.tick_params(which="both", labelsize=style.SMALL, labelcolor=MUTED, length=0)
    scale.ax.spines["outline"].set_visible(False)
    _draw_ratios(figure.add_subplot(grid[0, 2]), full, names, when)
    for row, (name, sizes) in enumerate(full.through_time.items(), start=1):
        title = f"{name}, through time{when}"
        axes = style.dress(figure.add_subplot(grid[row, :]), title, "position")
        values = style.drawable(sizes)
        axes.plot(range(1, len(sizes) + 1), values, color=GRADIENT)
        if (values > 0).any():
            style.use_log(axes, "y")
    return figure


def _rows(record: RunRecord) -> list[str]:
    """The parameters in the order of depth. A larger model's biases are left out."""
    every = [parameter for layer in record.layers for parameter in layer.parameters]
    matrices = [parameter for parameter in every if len(parameter.shape) > 1]
    return [parameter.name for parameter in (matrices if len(every) > 10 and matrices else every)]


def _gradients(sample: StepSample, names: list[str]) -> list[float | None]:
    return [sample.sizes[name].gradient if name in sample.sizes else None for name in names]


def _size_range(record: RunRecord, names: list[str]) -> tuple[float, float]:
    sizes = style.drawable([x for sample in record.samples for x in _gradients(sample, names)])
    powers = np.log10(sizes[sizes > 0]) if (sizes > 0).any() else np.array([-3.0, -1.0])
    return 10.0 ** math.floor(powers.min()), 10.0 ** (math.floor(powers.max()) + 1)


def _label_rows(axes: Axes, names: list[str], labelled: bool = False) -> None:
    rows = range(0, len(names), math.ceil(len(names) / _MAX_LABELS) or 1) if labelled else range(0)
    axes.set_yticks(rows, [style.literal(names[row][-24:]) for row in rows])
    axes.set_ylim(max(len(names), 1) - 0.5, -0.5)


def _draw_sizes(axes: Axes, record: RunRecord, sample: StepSample, names: list[str]) -> None:
    style.dress(axes, f"Gradient size at step {sample.step:,}", "root mean square", grid="x")
    sizes = _gradients(sample, names)
    axes.set_xlim(*_size_range(record, names))
    style.use_log(axes, "x")
    axes.barh(range(len(names)), np.nan_to_num(style.drawable(sizes)), 0.55, color=GRADIENT)
    for row, size in enumerate(sizes):
        if size is None or not 0 < size < math.inf:
            text = "no gradient" if size is None else f"{size:g}".replace("nan", "NaN")
            where = axes.get_yaxis_transform()
            axes.text(0.02, row, text, transform=where, va="center", size=style.SMALL, c=DANGER)
    _label_rows(axes, names, labelled=True)


def _draw_history(axes: Axes, record: RunRecord, names: list[str]) -> None:
    style.dress(axes, "Over time", "step", grid=None)
    low, high = _size_range(record, names)
    sizes = [[size or 0.0 for size in _gradients(sample, names)] for sample in record.samples]
    axes.pcolormesh(
        style.borders([sample.step for sample in record.samples], record.steps),
        np.arange(len(names) + 1) - 0.5,
        np.maximum(np.array([style.drawable(column) for column in sizes]), low).T,
        norm=LogNorm(low, high),
        cmap=style.shades(GRADIENT).with_extremes(bad="#e08cad"),
        rasterized=True,
    )
    _label_rows(axes, names)


def _draw_ratios(axes: Axes, sample: StepSample, names: list[str], when: str) -> None:
    style.dress(axes, f"Update ÷ weight{when}", "healthy in the band", grid="x")
    every = [sample.sizes.get(name) for name in names]
    ratios = [(x.update or 0.0) / max(x.weight or 0.0, 1e-30) if x else None for x in every]
    axes.set_xlim(5e-8, 2)
    style.use_log(axes, "x")
    axes.axvspan(*HEALTHY_RATIO, color=GOOD, alpha=0.13, linewidth=0)
    axes.plot(np.clip(style.drawable(ratios), 1e-7, 1), range(len(names)), "o", color=VALUE)
    _label_rows(axes, names)
