"""`mg.landscape`: optimizers race over a surface, and sliders change their settings."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.views.charts.view import ChartedView
from minigrad.views.common.plain import to_plain
from minigrad.views.race.racing import HeightMap, Racer, Surface, height_map, racers_from

if TYPE_CHECKING:
    from matplotlib.figure import Figure

MAX_STEPS = 5000


def landscape(
    fn: Callable[..., Any],
    optimizers: Mapping[str, Any] | Iterable[Any],
    start: Sequence[float],
    *,
    steps: int = 200,
    xlim: tuple[float, float] | None = None,
    ylim: tuple[float, float] | None = None,
) -> Race:
    """Race optimizers from `start` down the surface `fn(x, y)`, or `fn(point)`.

    `optimizers` is a list, or a dict by name. Each is an optimizer class, a function that makes
    an optimizer from a list of parameters, or an optimizer whose settings are to be copied.
    In a notebook, sliders change the settings and run the real optimizers again. That changes
    only the picture. The axes are named after the parameters of `fn`.

    >>> sgd = lambda parameters: optim.SGD(parameters, lr=0.25)
    >>> race = mg.landscape(lambda x, y: x**2 + y**2, [sgd], start=(4, -2), steps=2)
    >>> race.paths["SGD"]
    [(4.0, -2.0), (2.0, -1.0), (1.0, -0.5)]
    """
    if not isinstance(steps, int | np.integer) or not 1 <= steps <= MAX_STEPS:
        raise ValueError(f"steps is a whole number from 1 to {MAX_STEPS:,}, not {steps!r}.")
    surface, steps = Surface(fn, start), int(steps)
    racers = [racer.run(surface, steps) for racer in racers_from(optimizers)]
    return Race(surface, racers, steps, height_map(surface, racers, xlim, ylim))


class Race(ChartedView):
    """Optimizers' paths over a surface. `mg.landscape` makes one."""

    _entry = "race/race.js"

    def __init__(self, surface: Surface, racers: list[Racer], steps: int, map: HeightMap) -> None:
        self._surface, self._racers, self._steps, self._map = surface, racers, steps, map

    @property
    def paths(self) -> dict[str, list[tuple[float, float]]]:
        """The points that each optimizer visited. A path ends early if it leaves the floats."""
        return {racer.name: list(zip(racer.x, racer.y, strict=True)) for racer in self._racers}

    def figure(self, *, into: Figure | None = None) -> Figure:
        """The race as a matplotlib figure. To use `plt.show()`, pass `into=plt.figure()`."""
        from minigrad.views.race.figure import race_figure

        return race_figure(self._map, self._racers, into)

    def __repr__(self) -> str:
        ends = ", ".join(f"{racer.name} {racer.heights[-1]:.3g}" for racer in self._racers)
        return f"<Race of {self._steps} steps, ending at: {ends}>"

    def _state(self) -> dict[str, Any]:
        from minigrad.views.race.figure import contours

        return {
            "steps": self._steps,
            "axes": self._map.axes,
            "xlim": self._map.xlim,
            "ylim": self._map.ylim,
            "contours": contours(self._map),
            "racers": [_data_of(racer) for racer in self._racers],
        }

    def _answer(self, question: dict[str, Any]) -> dict[str, Any]:
        """Answer a slider with the path that its settings give."""
        racer = self._racers[question["racer"]]
        return _data_of(racer.run(self._surface, self._steps, question["settings"]))


def _data_of(racer: Racer) -> dict[str, Any]:
    fields = ("name", "settings", "x", "y", "heights")
    return to_plain({name: getattr(racer, name) for name in fields}, digits=5)
