"""The figure of what the optimizer does to one weight."""

import math
import re
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from matplotlib.axes import Axes
from matplotlib.figure import Figure

from minigrad.recording.training.records import FollowedWeight, RuleLine, RunRecord, StepSample
from minigrad.views.charts import style
from minigrad.views.common.colors import GRADIENT, INK, MUTED, VALUE

_COLUMNS = 3
_LINE_HEIGHT = 0.24  # inches


class Piece(NamedTuple):
    """Something that the step reads or changes: at the followed weight, and its overall size."""

    title: str
    value: Callable[[FollowedWeight], float | None]
    size: Callable[[StepSample], float | None]
    color: str = VALUE


def update_figure(
    record: RunRecord, sample: StepSample, name: str, into: Figure | None = None
) -> Figure:
    """The update rule with one step's numbers, above each piece of state over time."""
    update = sample.updates[name]
    weight = _worth_showing(record, name, update.weights)
    table = rule_rows([] if update.rule is None else record.rules[update.rule], weight)
    pieces = _pieces(name, list(update.state_sizes))
    heights = [0.3 + _LINE_HEIGHT * len(table)] + [1.5] * math.ceil(len(pieces) / _COLUMNS)
    figure = style.new_figure(sum(heights) + 0.5, into)
    grid = figure.add_gridspec(len(heights), _COLUMNS, height_ratios=heights)
    title = f"{name}{weight.index} at step {sample.step:,}"
    _draw_table(style.dress(figure.add_subplot(grid[0, :]), title), table)
    for i, piece in enumerate(pieces):
        axes = figure.add_subplot(grid[1 + i // _COLUMNS, i % _COLUMNS])
        _draw_piece(style.dress(axes, piece.title, "step"), record, name, weight.index, piece)
    return figure


def rule_rows(lines: list[RuleLine], weight: FollowedWeight) -> list[tuple[str, str, str]]:
    """A row for each line of the rule: its name, its formula, and that formula in numbers."""
    symbols = {line.key: line.symbol for line in lines}
    numbers = {
        line.key: f"({value:.4g})" if value < 0 else f"{value:.4g}"
        for line, value in zip(lines, weight.terms, strict=True)
    }
    rows = [
        (
            line.name,
            f"{line.symbol} ← {_filled(line.formula, symbols)}",
            f"= {_filled(line.formula, numbers)} = {value:.4g}",
        )
        for line, value in zip(lines, weight.terms, strict=True)
        if line.formula
    ]
    if weight.before is not None:
        move = f"{weight.before:.6g} → {weight.after:.6g}"
        rows.append(("the step taken", move, f"Δ {_step_taken(weight):.3g}"))
    return rows


def _step_taken(weight: FollowedWeight) -> float | None:
    return None if weight.before is None else weight.after - weight.before


def _worth_showing(record: RunRecord, name: str, weights: list[FollowedWeight]) -> FollowedWeight:
    """The user's choice, or else the first that has a gradient about as often as any."""
    updates = [sample.updates[name] for sample in record.samples if name in sample.updates]
    alive = [w.index for update in updates for w in update.weights if w.gradient]
    most = max(alive.count(weight.index) for weight in weights)
    return next(w for w in weights if w.is_chosen or alive.count(w.index) >= 0.75 * most)


def _filled(formula: str, texts: dict[str, str]) -> str:
    formula = re.sub(r"\s*\*\*\s*", "^", formula).replace("*", "·").replace("sqrt", "√")
    return re.sub(r"\{(\w+)\}", lambda key: texts.get(key[1], key[0]), formula)


def _pieces(name: str, states: list[str]) -> list[Piece]:
    def size_of(part: str) -> Callable[[StepSample], float | None]:
        return lambda sample: getattr(sample.sizes.get(name), part, None)

    def state(key: str) -> Piece:
        return Piece(
            key, lambda w: w.state.get(key), lambda s: s.updates[name].state_sizes.get(key)
        )

    return [
        Piece("Weight", lambda w: w.after, size_of("weight")),
        Piece("Gradient", lambda w: w.gradient, size_of("gradient"), GRADIENT),
        Piece("Step taken", _step_taken, size_of("update")),
        *map(state, states),
    ]


def _draw_table(axes: Axes, rows: list[tuple[str, str, str]]) -> None:
    axes.set_axis_off()
    axes.set_ylim(max(len(rows), 1) - 0.5, -0.5)
    columns = ((0.0, MUTED), (0.23, INK), (0.47, MUTED))
    for y, row in enumerate(rows):
        for text, (x, color) in zip(row, columns, strict=True):
            axes.text(
                x, y, style.literal(text), size=style.SMALL, c=color, va="center", clip_on=True
            )


def _draw_piece(axes: Axes, record: RunRecord, name: str, index: list[int], piece: Piece) -> None:
    moments = [
        (sample, weight)
        for sample in record.samples
        if name in sample.updates
        for weight in sample.updates[name].weights
        if weight.index == index
    ]
    steps = [sample.step for sample, _ in moments]
    values = style.drawable([piece.value(weight) for _, weight in moments])
    sizes = style.drawable([piece.size(sample) for sample, _ in moments])
    floor = -sizes if (values < 0).any() else np.zeros_like(sizes)
    axes.fill_between(steps, floor, sizes, color=piece.color, alpha=0.13, linewidth=0)
    axes.plot(steps, values, color=piece.color, linewidth=1.3)
    axes.yaxis.set_major_formatter("{x:.3g}")
