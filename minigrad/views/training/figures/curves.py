"""Figures of the loss and the other curves, for one run or several."""

import math
from collections.abc import Mapping
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from minigrad.recording.training.records import (
    LOSS,
    RATE,
    SPEED,
    Event,
    RunRecord,
    is_rate_or_speed,
    is_training_loss,
)
from minigrad.recording.training.series import Series
from minigrad.views.charts import style
from minigrad.views.common.colors import DANGER, MUTED, VALUE
from minigrad.views.training.feed import STILL_POINTS, average_of

TITLES = {LOSS: "Loss", RATE: "Learning rate", SPEED: "Steps a second"}
_COLUMNS = 3


def loss_figure(record: RunRecord, into: Figure | None = None) -> Figure:
    """The loss, above the learning rate, the speed and whatever was logged."""
    others = [name for name in record.series if not is_loss(name)]
    figure, top, small = _curves_layout(len(others), into)
    draw_loss(top, record)
    for axes, name in zip(small, others, strict=True):
        color = MUTED if is_rate_or_speed(name) else VALUE
        _draw_curve(style.dress(axes, TITLES.get(name, name), "step"), record, name, color)
    return figure


def comparison_figure(records: Mapping[str, RunRecord], into: Figure | None = None) -> Figure:
    """The curves of several runs, on the same axes."""
    names = dict.fromkeys(name for record in records.values() for name in record.series)
    first = next(filter(is_training_loss, names), LOSS)
    others = [name for name in names if name != first]
    figure, top, small = _curves_layout(len(others), into)
    for axes, name in zip([top, *small], [first, *others], strict=True):
        style.dress(axes, TITLES.get(name, name), "step")
        entries = [
            (_draw_curve(axes, record, name, color), label)
            for (label, record), color in zip(records.items(), style.HUES, strict=False)
        ]
        if is_loss(name):
            _log_if_positive(axes)
        if axes is top:
            style.legend(axes, entries)
    return figure


def draw_loss(axes: Axes, record: RunRecord) -> None:
    """The loss, step by step and averaged, with logged losses and the events."""
    style.dress(axes, "Loss", "step")
    ours = [each.loss for each in record.optimizers] or [LOSS]
    names = dict.fromkeys([*ours, *filter(is_loss, record.series)])
    entries = [
        (_draw_curve(axes, record, name, style.HUES[i % len(style.HUES)]), name)
        for i, name in enumerate(names)
    ]
    _log_if_positive(axes)
    axes.set_xlim(0, max(record.steps, 1))
    if len(entries) > 1:
        style.legend(axes, entries)
    marks = record.events + [Event(f.step, "finding", f.code) for f in record.findings]
    for event in marks:
        color = MUTED if event.kind == "rate" else DANGER
        axes.axvline(event.step, color=color, linewidth=0.8, linestyle=":")
    for event in marks[:8]:
        axes.annotate(
            style.literal(event.text[:30]),
            (event.step, 0.98),
            xycoords=("data", "axes fraction"),
            rotation=90,
            ha="right",
            va="top",
            fontsize=style.SMALL,
            color=MUTED,
        )


def is_loss(name: str) -> bool:
    return LOSS in name.lower()


def _curves_layout(small: int, into: Figure | None) -> tuple[Figure, Axes, list[Axes]]:
    rows, columns = math.ceil(small / _COLUMNS), min(max(small, 1), _COLUMNS)
    figure = style.new_figure(3 + 1.6 * rows, into)
    grid = figure.add_gridspec(1 + rows, columns, height_ratios=[2.6] + [1] * rows)
    top = figure.add_subplot(grid[0, :])
    return (
        figure,
        top,
        [figure.add_subplot(grid[1 + i // columns, i % columns]) for i in range(small)],
    )


def _draw_curve(axes: Axes, record: RunRecord, name: str, color: str) -> Any:
    series = record.series.get(name, Series()).thinned(STILL_POINTS)
    values = style.drawable(series.values)
    points: tuple[Any, Any] = (series.steps, values)
    is_exact = is_rate_or_speed(name)
    steps, means = average_of(name, series)
    if steps:
        axes.plot(*points, color=color, linewidth=0.7, alpha=0.3)
        points = (steps, style.drawable(means))
    marker = "o" if len(values) <= 24 and not is_exact else ""
    (line,) = axes.plot(*points, color=color, linewidth=1.5, marker=marker, markersize=3)
    if (broken := np.array(series.steps)[np.isnan(values)]).size:
        axes.vlines(broken, 0, 1, transform=axes.get_xaxis_transform(), color="#f7dfe9", zorder=0)
    return line


def _log_if_positive(axes: Axes) -> None:
    values = np.concatenate([np.asarray(line.get_ydata(), dtype=float) for line in axes.lines])
    if (values > 0).any() and not (values < 0).any():
        style.use_log(axes, "y")
