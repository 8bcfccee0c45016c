"""Record numbers at every step without waiting for a GPU."""

import math
from typing import Any

from minigrad.recording.training.measure import TransferBatch
from minigrad.recording.training.records import LOSS, MAX_RATES, SPEED, RunRecord, rate_name
from minigrad.runtime.backend import Array

SPEED_SECONDS = 0.3  # over which steps are counted


class Curves:
    """Adds points to a record's curves. Numbers on a GPU wait there until the next transfer."""

    def __init__(self, record: RunRecord, transfers: TransferBatch) -> None:
        self._record, self._transfers = record, transfers
        self._loss_is_finite = True
        self._speed_since = (0, 0.0)

    def add(self, name: str, number: Array | float) -> None:
        """Add a point at the latest step."""
        value = self._transfers.number(number)
        self._transfers.when_fetched(self._write, name, self._record.steps, value)

    def add_step(self, loss: Array | float | None, groups: list[dict[str, Any]]) -> None:
        """Add the latest step's loss and learning rates, and now and then the speed."""
        if loss is not None:
            self.add(LOSS, loss)
        for i, group in enumerate(groups[:MAX_RATES]):
            self.add(rate_name(i), group["lr"])
        if self._record.seconds - self._speed_since[1] >= SPEED_SECONDS:
            self._add_speed()

    def finish(self) -> None:
        for series in self._record.series.values():
            series.trim()
        if self._record.steps and not self._speed_since[0]:
            self._add_speed()

    def _add_speed(self) -> None:
        (steps, seconds), record = self._speed_since, self._record
        self.add(SPEED, (record.steps - steps) / (record.seconds - seconds))
        self._speed_since = (record.steps, record.seconds)

    def _write(self, name: str, step: int, value: float) -> None:
        self._record.add_point(name, step, value)
        if name == LOSS and math.isfinite(value) != self._loss_is_finite:
            self._loss_is_finite = not self._loss_is_finite
            if not self._loss_is_finite:
                kind = "NaN" if math.isnan(value) else "infinite"
                self._record.add_event("non-finite", f"loss is {kind}", step)
