"""Record numbers at every step without waiting for a GPU."""

from __future__ import annotations

import math

from minigrad.recording.training.measure import Later, TransferBatch
from minigrad.recording.training.records import LOSS, RunRecord
from minigrad.runtime import backend
from minigrad.runtime.backend import Array

MAX_WAITING = 20_000


class Curves:
    """Adds points to a record's curves. Numbers on a GPU wait there until the next `deliver`."""

    def __init__(self, record: RunRecord, transfers: TransferBatch) -> None:
        self._record, self._transfers = record, transfers
        self._waiting: list[tuple[str, int, Later[float]]] = []
        self._loss_is_finite = True

    @property
    def is_full(self) -> bool:
        return len(self._waiting) >= MAX_WAITING

    def add(self, name: str, number: Array | float) -> None:
        """Add a point at the latest step."""
        is_ready = isinstance(number, float) or not backend.on_gpu(number)
        if self._waiting or not is_ready:  # once one waits they all do, to stay in order
            self._waiting.append((name, self._record.steps, self._transfers.number(number)))
        else:
            self._write(name, self._record.steps, float(number))

    def deliver(self) -> None:
        """Fetch the transfers, and write the points that were waiting for it."""
        self._transfers.deliver()
        waiting, self._waiting = self._waiting, []
        for name, step, number in waiting:
            self._write(name, step, number())

    def _write(self, name: str, step: int, value: float) -> None:
        self._record.add_point(name, step, value)
        if name == LOSS and math.isfinite(value) != self._loss_is_finite:
            self._loss_is_finite = not self._loss_is_finite
            if not self._loss_is_finite:
                kind = "NaN" if math.isnan(value) else "infinite"
                self._record.add_event("non-finite", f"loss is {kind}", step)
