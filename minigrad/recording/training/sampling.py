"""One sampled step: leads the probes through it, and collects their `Sample`."""

from __future__ import annotations

import warnings
from typing import Any

import numpy as np

from minigrad.recording.training.measure import TransferBatch
from minigrad.recording.training.probes.base import Probe
from minigrad.recording.training.records import RunRecord
from minigrad.recording.training.subject import Subject


class ProbeWarning(RuntimeWarning):
    """A part of the dashboard failed and was switched off. Training goes on."""


class Sampling:
    """The probes of one step. A kind of probe that fails is struck from the run's list `kinds`."""

    def __init__(
        self,
        kinds: list[type[Probe]],
        subject: Subject,
        transfers: TransferBatch,
        record: RunRecord,
    ) -> None:
        self.surprise = 0.0
        self.has_seen_backward = False
        self._kinds, self._record = kinds, record
        self._probes = [kind(subject, transfers, record) for kind in kinds]

    @np.errstate(all="ignore")  # NaN and overflow are what we are here to show
    def tell(self, moment: str, *arguments: Any) -> None:
        """Call the method named `moment` on every probe."""
        for probe in self._probes:
            try:
                getattr(probe, moment)(*arguments)
            except Exception as error:  # hours of training must not die of a fault in a view
                self._give_up_on(probe, error)

    def _give_up_on(self, probe: Probe, error: Exception) -> None:
        self._probes = [other for other in self._probes if other is not probe]
        self._kinds.remove(type(probe))
        text = f"{type(probe).__name__} failed and is off for the rest of this run: {error!r}"
        self._record.add_event("error", text)
        warnings.warn(text, ProbeWarning, stacklevel=1)
