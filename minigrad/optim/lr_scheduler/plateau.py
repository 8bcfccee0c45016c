"""The schedule that follows a metric and not the clock."""

import math
from collections.abc import Sequence
from typing import Literal, SupportsFloat

from minigrad.optim.lr_scheduler.base import (
    LRScheduler,
    for_each_group,
    one_of,
)
from minigrad.optim.optimizer import Optimizer


class ReduceLROnPlateau(LRScheduler):
    """Multiply the rate by `factor` when a metric has not improved for over `patience` epochs.

    Call `step(validation_loss)`. For a metric that should rise, pass `mode="max"`.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: Literal["min", "max"] = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: Literal["rel", "abs"] = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        if not factor < 1:
            raise ValueError(f"factor must be below 1 to reduce the rate, not {factor}.")
        self.min_lrs = for_each_group("min_lr", min_lr, optimizer)
        self.default_min_lr = None if isinstance(min_lr, Sequence) else min_lr
        self.mode = one_of("mode", mode, "min", "max")
        self.threshold_mode = one_of("threshold_mode", threshold_mode, "rel", "abs")
        self.optimizer, self.factor, self.patience = optimizer, factor, patience
        self.threshold, self.cooldown, self.eps = threshold, cooldown, eps
        self.best = math.inf if mode == "min" else -math.inf
        self.last_epoch = self.num_bad_epochs = self.cooldown_counter = 0
        self._last_lr = self._rates()

    def step(self, metrics: SupportsFloat) -> None:
        """Note this epoch's metric, and lower the rates if patience has run out."""
        current = float(metrics)
        self.last_epoch += 1
        if self._is_better(current):
            self.best, self.num_bad_epochs = current, 0
        else:
            self.num_bad_epochs += 1
        if self.cooldown_counter > 0:
            self.cooldown_counter -= 1
            self.num_bad_epochs = 0
        rates = self._rates()
        if self.num_bad_epochs > self.patience:
            rates = self._reduced(rates)
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
        self._set_rates(rates)

    def _is_better(self, current: float) -> bool:
        margin = self.threshold if self.mode == "max" else -self.threshold
        bar = self.best * (1 + margin) if self.threshold_mode == "rel" else self.best + margin
        return current > bar if self.mode == "max" else current < bar

    def _reduced(self, rates: list[float]) -> list[float]:
        if len(self.min_lrs) != len(rates):  # a group was added
            min_lr = self.min_lrs if self.default_min_lr is None else self.default_min_lr
            self.min_lrs = for_each_group("min_lr", min_lr, self.optimizer)
        reduced = []
        for rate, least in zip(rates, self.min_lrs, strict=True):
            lower = max(rate * self.factor, least)
            reduced.append(lower if rate - lower > self.eps else rate)
        return reduced
