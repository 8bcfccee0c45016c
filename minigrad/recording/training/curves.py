"""Record numbers at every step without waiting for a GPU."""

import math
from itertools import zip_longest
from typing import Any

from minigrad.recording.training.measure import TransferBatch
from minigrad.recording.training.model import WatchedOptimizer, is_number
from minigrad.recording.training.records import SPEED, RunRecord, is_training_loss
from minigrad.recording.training.series import Series
from minigrad.runtime.backend import Array

SPEED_SECONDS = 0.3  # over which steps are counted


class Curves:
    """Adds points to a record's curves. Numbers on a GPU wait there until the next transfer."""

    def __init__(self, record: RunRecord, transfers: TransferBatch) -> None:
        self._record, self._transfers = record, transfers
        self._non_finite: set[str] = set()  # the losses that are, at present
        self._speed_since = (0, 0.0)

    def add(self, name: str, number: Array | float) -> None:
        """Add a point at the latest step."""
        value = self._transfers.number(number)
        self._transfers.when_fetched(self._write, name, self._record.steps, value)

    def add_step(self, loss: Array | float | None, optimizer: WatchedOptimizer) -> None:
        """Add the latest step's loss and learning rates, and now and then the speed."""
        if loss is not None:
            self.add(optimizer.loss_name, loss)
        for name, group in zip(optimizer.rate_names, optimizer.rate_groups(), strict=False):
            self.add(name, group["lr"])
        steps, seconds = self._speed_since
        if self._record.seconds - seconds >= SPEED_SECONDS and self._record.steps > steps:
            self._add_speed()

    def add_noted(self, steps: list[tuple[Any, ...]], optimizer: WatchedOptimizer) -> None:
        """Add many steps, each as `(number, loss, *rates)`."""
        numbers, *columns = zip_longest(*steps)
        curves = [
            [x for x in zip(numbers, each, strict=True) if is_number(x[1])] for each in columns
        ]
        names = [optimizer.loss_name, *optimizer.rate_names]
        for name, points in zip(names, filter(None, curves), strict=False):
            self._transfers.when_fetched(self._write_new, name, points)

    def finish(self) -> None:
        for series in self._record.series.values():
            series.trim()
        if self._record.steps and not self._speed_since[0]:
            self._add_speed()

    def _add_speed(self) -> None:
        (steps, seconds), record = self._speed_since, self._record
        self.add(SPEED, (record.steps - steps) / (record.seconds - seconds))
        self._speed_since = (record.steps, record.seconds)

    def _write_new(self, name: str, points: list[tuple[int, float]]) -> None:
        """An interrupt may have ended an earlier call with the same points."""
        series = self._record.series.get(name, Series())
        latest = series.steps[-1] if series.steps else 0
        for step, value in points:
            if step > latest:
                self._write(name, step, float(value))

    def _write(self, name: str, step: int, value: float) -> None:
        self._record.add_point(name, step, value)
        if math.isfinite(value):
            self._non_finite.discard(name)
        elif is_training_loss(name) and name not in self._non_finite:
            self._non_finite.add(name)
            kind = "NaN" if math.isnan(value) else "infinite"
            self._record.add_event("non-finite", f"{name} is {kind}", step)
