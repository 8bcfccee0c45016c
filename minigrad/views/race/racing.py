"""Run real optimizers on a function of two numbers, and map the surface that they cross."""

import inspect
import math
from collections.abc import Callable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import NDArray

from minigrad.engine import Tensor
from minigrad.ops.creation import from_numpy, tensor, zeros
from minigrad.ops.random import get_rng_state, set_rng_state
from minigrad.optim import Optimizer
from minigrad.runtime import dtypes
from minigrad.runtime.grad_mode import enable_grad, no_grad
from minigrad.views.common.trial import trial

MAX_RACERS = 8
GRID = 61  # points along each side of the map
SETTINGS = ("lr", "momentum", "alpha", "rho")  # and Adam's two betas

Range = tuple[float, float]


class Surface:
    """A function written as `fn(x, y)` or as `fn(point)`, and the place to start from."""

    def __init__(self, fn: Callable[..., Any], start: Sequence[float]) -> None:
        self.start = [float(number) for number in start] if isinstance(start, Iterable) else []
        if len(self.start) != 2 or not all(map(math.isfinite, self.start)):
            raise ValueError(f"start is a point such as (-1.5, 2.0), not {start!r}.")
        parameters = inspect.signature(fn).parameters.values()
        self._fn = fn
        required = [p for p in parameters if p.default is p.empty and p.kind < p.VAR_POSITIONAL]
        self._takes_two = len(required) == 2
        names = [p.name for p in required] or ["point"]
        self.axes = names if self._takes_two else [f"{names[0]}[{i}]" for i in range(2)]
        self.random_state = get_rng_state()  # if `fn` is noisy, every path meets the same noise

    def height(self, point: Tensor) -> Tensor:
        height = self._fn(point[0], point[1]) if self._takes_two else self._fn(point)
        if not isinstance(height, Tensor) or height.numel() != 1:
            got = f"shape {tuple(height.shape)}" if isinstance(height, Tensor) else repr(height)
            raise TypeError(
                f"fn must return a tensor of one number, and gave {got}. "
                "Use minigrad's functions, such as mg.sin, so that it has a gradient."
            )
        return height


@dataclass(frozen=True)
class Racer:
    """An optimizer, the settings that a slider can change, and the path that it took."""

    name: str
    make: Callable[[list[Tensor]], Any]
    settings: dict[str, float] = field(default_factory=dict)
    x: list[float] = field(default_factory=list)
    y: list[float] = field(default_factory=list)
    heights: list[float] = field(default_factory=list)

    def run(self, surface: Surface, steps: int, changes: Mapping[str, float] | None = None) -> Self:
        """A copy that has taken `steps` steps from the start, or until it left the floats."""
        point = tensor(surface.start, dtype=dtypes.float64, requires_grad=True)
        optimizer = self.make([point])
        group = optimizer.param_groups[0]
        _change_settings(group, changes or {})
        visits = []
        with trial(), enable_grad(), np.errstate(all="ignore"):
            set_rng_state(surface.random_state)
            for _ in range(steps + 1):
                height = surface.height(point)
                visit = (*point.tolist(), height.item())
                if not all(abs(number) < 1e100 for number in visit):
                    break
                visits.append(visit)
                optimizer.zero_grad()
                height.sum().backward(inputs=[point])  # not into any weights that `fn` uses
                optimizer.step()
        if not visits:
            raise ValueError(f"fn is {height.item()} at the start. Begin where it is finite.")
        x, y, heights = (list(column) for column in zip(*visits, strict=True))
        return replace(self, settings=_settings_of(group), x=x, y=y, heights=heights)


def racers_from(optimizers: Mapping[str, Any] | Iterable[Any]) -> list[Racer]:
    """A racer for each optimizer class, function or instance, named apart."""
    if isinstance(optimizers, Mapping):
        given = [(str(name), optimizer) for name, optimizer in optimizers.items()]
    else:
        several = optimizers if isinstance(optimizers, Iterable) else [optimizers]
        given = [("", optimizer) for optimizer in several]
    if not 0 < len(given) <= MAX_RACERS:
        raise ValueError(f"a race takes 1 to {MAX_RACERS} optimizers, not {len(given)}.")
    racers: list[Racer] = []
    for name, optimizer in given:
        make = partial(_copy_of, optimizer) if isinstance(optimizer, Optimizer) else optimizer
        made = make([zeros(2, requires_grad=True)]) if callable(make) else make
        if not isinstance(made, Optimizer):
            raise TypeError(
                f"{made!r} is no optimizer. Pass a class such as optim.Adam, or a function such "
                "as lambda parameters: optim.SGD(parameters, lr=0.1)."
            )
        name = name or type(made).__name__
        is_taken = any(racer.name == name for racer in racers)
        racers.append(Racer(f"{name} ({len(racers) + 1})" if is_taken else name, make))
    return racers


def _copy_of(optimizer: Optimizer, parameters: list[Tensor]) -> Optimizer:
    group = optimizer.param_groups[0]
    accepted = inspect.signature(type(optimizer)).parameters
    settings = {name: group[name] for name in group if name in accepted and name != "params"}
    make: Any = type(optimizer)
    return make(parameters, **settings)


def _settings_of(group: dict[str, Any]) -> dict[str, float]:
    settings = {name: float(group[name]) for name in SETTINGS if name in group}
    return settings | dict(zip(("beta1", "beta2"), group.get("betas", ()), strict=False))


def _change_settings(group: dict[str, Any], changes: Mapping[str, float]) -> None:
    settings = {name: float(changes.get(name, old)) for name, old in _settings_of(group).items()}
    if "betas" in group:
        group["betas"] = (settings.pop("beta1"), settings.pop("beta2"))
    group.update(settings)


@dataclass
class HeightMap:
    """A surface's heights on a grid: a row for each y, from the lowest up."""

    axes: list[str]
    xlim: Range
    ylim: Range
    heights: NDArray[np.float64]


def height_map(
    surface: Surface, racers: list[Racer], xlim: Range | None, ylim: Range | None
) -> HeightMap:
    """Measure the surface within these limits, by default around the race."""
    usual_x, usual_y = _around(surface, racers)
    xlim = _checked("xlim", usual_x if xlim is None else xlim)
    ylim = _checked("ylim", usual_y if ylim is None else ylim)
    with trial(), no_grad():
        heights = [
            [surface.height(from_numpy(np.array([x, y]))).item() for x in np.linspace(*xlim, GRID)]
            for y in np.linspace(*ylim, GRID)
        ]
    return HeightMap(surface.axes, xlim, ylim, np.array(heights))


def _around(surface: Surface, racers: list[Racer]) -> list[Range]:
    """A square around the paths, without those that ran away and ended above the start."""
    points = [surface.start]
    for racer in racers:
        if racer.heights[-1] <= racer.heights[0]:
            points += [[x, y] for x, y in zip(racer.x, racer.y, strict=True)]
    low, high = np.min(points, axis=0), np.max(points, axis=0)
    reach = 0.7 * float((high - low).max()) or max(1.0, *np.abs(surface.start))
    return [(centre - reach, centre + reach) for centre in ((low + high) / 2).tolist()]


def _checked(name: str, limits: Range) -> Range:
    if len(limits) != 2 or not -math.inf < limits[0] < limits[1] < math.inf:
        raise ValueError(f"{name} is a pair (low, high) with low < high, not {limits!r}.")
    return float(limits[0]), float(limits[1])
