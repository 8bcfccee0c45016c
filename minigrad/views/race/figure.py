"""The contours of a surface, and a race over it as a matplotlib figure."""

from typing import Any

import contourpy
import numpy as np
from matplotlib.figure import Figure
from numpy.typing import NDArray

from minigrad.views.charts import style
from minigrad.views.common.colors import INK, LINE, MUTED
from minigrad.views.race.racing import HeightMap, Racer

LEVELS = 14


def levels(surface: HeightMap) -> NDArray[np.float64]:
    """Heights whose contours are about evenly spaced on the map, and closer in the valleys."""
    heights = surface.heights[np.isfinite(surface.heights)]
    shares = np.linspace(0.06, 0.96, LEVELS) ** 2
    return np.unique(np.quantile(heights, shares)) if heights.size else np.array([])


def contours(surface: HeightMap) -> list[list[list[float]]]:
    """For each level, the outlines of the ground below it, each as x, y, x, y... from 0 to 1000."""
    side = np.linspace(0, 1000, len(surface.heights))
    heights = np.ma.masked_invalid(surface.heights)
    tracer = contourpy.contour_generator(side, side, heights, fill_type="OuterOffset")
    regions: list[Any] = [tracer.filled(-np.inf, level) for level in levels(surface)]
    return [
        [
            np.round(outline, 1).reshape(-1).tolist()
            for points, offsets in zip(*region, strict=True)
            for outline in np.split(points, offsets[1:-1])
        ]
        for region in regions
    ]


def race_figure(surface: HeightMap, racers: list[Racer], into: Figure | None = None) -> Figure:
    """The paths over the contours, beside each optimizer's height at each step."""
    figure = style.new_figure(4.2, into)
    plane, descent = figure.subplots(1, 2, width_ratios=[1.1, 1])
    across, up = surface.axes
    style.dress(plane, "Paths", across, grid=None).set_ylabel(up, size=style.SMALL, c=MUTED)
    style.dress(descent, "Height", "step")
    grid = [np.linspace(*limits, len(surface.heights)) for limits in (surface.xlim, surface.ylim)]
    if len(heights := levels(surface)) > 1:
        plane.contour(*grid, surface.heights, heights, colors=LINE, linewidths=0.6, linestyles="-")
    entries = []
    for racer, color in zip(racers, style.HUES, strict=False):
        plane.plot(racer.x, racer.y, color=color, linewidth=1.3, marker="o", markevery=[-1])
        entries.append((descent.plot(racer.heights, color=color)[0], racer.name))
    plane.plot(racers[0].x[0], racers[0].y[0], "o", color=INK, markerfacecolor="white")
    plane.set(xlim=surface.xlim, ylim=surface.ylim)
    lowest, start = min(min(racer.heights) for racer in racers), racers[0].heights[0]
    if lowest >= 0 and start > 0:
        descent.set_ylim(max(lowest, start * 1e-8) / 2, start * 10)
        style.use_log(descent, "y")
    elif lowest < start:
        descent.set_ylim(lowest - (start - lowest) / 20, start + (start - lowest) / 2)
    style.legend(descent, entries)
    return figure
