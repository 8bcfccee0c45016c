"""Schedules in which the rate also rises."""

import math
from collections.abc import Callable, Sequence
from typing import Any, Literal

from minigrad.optim.lr_scheduler.base import (
    LRScheduler,
    cosine,
    for_each_group,
    groups_of,
    linear,
    one_of,
    positive,
)
from minigrad.optim.optimizer import Group, Optimizer


def _require_momentum(optimizer: Optimizer) -> None:
    if optimizer.defaults.keys().isdisjoint(("momentum", "betas")):
        name = type(optimizer).__name__
        raise ValueError(f"{name} has no momentum to cycle. Pass cycle_momentum=False.")


def _set_momentum(group: Group, momentum: float) -> None:
    if "betas" in group:
        group["betas"] = (momentum, *group["betas"][1:])
    else:
        group["momentum"] = momentum


class OneCycleLR(LRScheduler):
    """Warm the rate up to `max_lr` and then lower it to almost nothing. Step it every batch.

    From Smith and Topin (2019). The momentum, or Adam's first beta, moves the opposite way.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | Sequence[float],
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: Literal["cos", "linear"] = "cos",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.85,
        max_momentum: float | Sequence[float] = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        groups = groups_of(optimizer)
        if total_steps is None:
            if epochs is None or steps_per_epoch is None:
                raise ValueError("OneCycleLR needs total_steps, or epochs and steps_per_epoch.")
            total_steps = positive("epochs", epochs) * steps_per_epoch
        if not 0 <= pct_start <= 1:
            raise ValueError(f"pct_start is a share between 0 and 1, not {pct_start}.")
        if cycle_momentum:
            _require_momentum(optimizer)
        self.total_steps = positive("the number of steps", total_steps)
        self.cycle_momentum = cycle_momentum
        self._anneal_func_type = one_of("anneal_strategy", anneal_strategy, "cos", "linear")

        # The schedule joins these corners: a step, and the group's keys for rate and momentum.
        self._corners = [(0.0, "initial_lr", "max_momentum")]
        self._corners.append((pct_start * total_steps - 1, "max_lr", "base_momentum"))
        if three_phase:
            self._corners.append((2 * pct_start * total_steps - 2, "initial_lr", "max_momentum"))
        self._corners.append((total_steps - 1, "min_lr", "max_momentum"))

        peaks = for_each_group("max_lr", max_lr, optimizer)
        lows = for_each_group("base_momentum", base_momentum, optimizer)
        highs = for_each_group("max_momentum", max_momentum, optimizer)
        if last_epoch == -1:
            for group, peak, low, high in zip(groups, peaks, lows, highs, strict=True):
                first = peak / div_factor
                group.update(initial_lr=first, max_lr=peak, min_lr=first / final_div_factor)
                if cycle_momentum:
                    group.update(base_momentum=low, max_momentum=high)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        if self.last_epoch > self.total_steps:
            raise ValueError(
                f"OneCycleLR was planned for {self.total_steps} steps, and this is step "
                f"{self.last_epoch}. To train on, make a new scheduler."
            )
        corners = self._corners
        while len(corners) > 2 and self.last_epoch > corners[1][0]:
            corners = corners[1:]
        (start, from_lr, from_momentum), (end, to_lr, to_momentum) = corners[:2]
        progress = (self.last_epoch - start) / (end - start) if end != start else 1
        blend = cosine if self._anneal_func_type == "cos" else linear

        groups = self.optimizer.param_groups
        for group in groups if self.cycle_momentum else ():
            _set_momentum(group, blend(group[from_momentum], group[to_momentum], progress))
        return [blend(group[from_lr], group[to_lr], progress) for group in groups]


class CyclicLR(LRScheduler):
    """Move the rate up and down between `base_lr` and `max_lr` (Smith, 2017). Step it every batch.

    The swing stays the same, halves with each cycle (`"triangular2"`), shrinks by `gamma` with each
    step (`"exp_range"`), or is scaled by `scale_fn`. The momentum moves the opposite way.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        base_lr: float | Sequence[float],
        max_lr: float | Sequence[float],
        step_size_up: int = 2000,
        step_size_down: int | None = None,
        mode: str = "triangular",
        gamma: float = 1.0,
        scale_fn: Callable[[float], float] | None = None,
        scale_mode: str = "cycle",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.8,
        max_momentum: float | Sequence[float] = 0.9,
        last_epoch: int = -1,
    ) -> None:
        lows = for_each_group("base_lr", base_lr, optimizer)
        self.max_lrs = for_each_group("max_lr", max_lr, optimizer)
        self.base_momentums = for_each_group("base_momentum", base_momentum, optimizer)
        self.max_momentums = for_each_group("max_momentum", max_momentum, optimizer)
        down = step_size_up if step_size_down is None else step_size_down
        self.total_size = positive("step_size_up", step_size_up) + positive("step_size_down", down)
        self.step_ratio = step_size_up / self.total_size
        self.mode = one_of("mode", mode, "triangular", "triangular2", "exp_range")
        self.scale_mode = one_of("scale_mode", scale_mode, "cycle", "iterations")
        self.gamma, self.cycle_momentum, self._scale_fn = gamma, cycle_momentum, scale_fn
        if cycle_momentum:
            _require_momentum(optimizer)
        if last_epoch == -1:
            for group, low in zip(optimizer.param_groups, lows, strict=True):
                group["lr"] = low
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        done, phase = divmod(self.last_epoch / self.total_size, 1)
        height = min(phase / self.step_ratio, (1 - phase) / (1 - self.step_ratio))
        if self._scale_fn:
            height *= self._scale_fn(done + 1 if self.scale_mode == "cycle" else self.last_epoch)
        elif self.mode != "triangular":
            height *= 0.5**done if self.mode == "triangular2" else self.gamma**self.last_epoch
        for i, group in enumerate(self.optimizer.param_groups if self.cycle_momentum else ()):
            _set_momentum(group, linear(self.max_momentums[i], self.base_momentums[i], height))
        return [linear(*ends, height) for ends in zip(self.base_lrs, self.max_lrs, strict=True)]

    def state_dict(self) -> dict[str, Any]:
        """`scale_fn` is code, and is not saved."""
        return {name: x for name, x in super().state_dict().items() if name != "_scale_fn"}


class CosineAnnealingWarmRestarts(LRScheduler):
    """Lower the rate along half a cosine, and start again (Loshchilov and Hutter, 2017).

    The first round takes `T_0` epochs, and each later one `T_mult` times as many as the last.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        T_0: int,
        T_mult: int = 1,
        eta_min: float = 0.0,
        last_epoch: int = -1,
    ) -> None:
        if T_mult < 1:
            raise ValueError(f"T_mult must be at least 1, not {T_mult}.")
        self.T_0, self.T_mult, self.eta_min = positive("T_0", T_0), T_mult, eta_min
        super().__init__(optimizer, last_epoch)

    def step(self, epoch: float | None = None) -> None:
        """Move on by one epoch, or to `epoch`, which may have a fraction."""
        epoch = self.last_epoch + 1 if epoch is None else epoch
        self.last_epoch, self.T_i = math.floor(epoch), self.T_0
        self.T_cur = epoch % self.T_0 if self.T_mult == 1 else epoch
        while self.T_cur >= self.T_i:
            self.T_cur, self.T_i = self.T_cur - self.T_i, self.T_i * self.T_mult
        self._set_rates(self.get_lr())

    def get_lr(self) -> list[float]:
        return [cosine(base, self.eta_min, self.T_cur / self.T_i) for base in self.base_lrs]
