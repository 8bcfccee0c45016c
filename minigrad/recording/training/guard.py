"""Hours of training must not die of a fault in the code that watches it."""

import warnings
from collections.abc import Callable
from typing import Any, TypeVar

import numpy as np

from minigrad.recording.training.probes import Probe
from minigrad.recording.training.records import RunRecord

T = TypeVar("T")

SEARCH = "the search for mistakes"


class ProbeWarning(RuntimeWarning):
    """A part of the dashboard failed and was switched off. Training goes on."""


class ErrorGuard:
    """Runs probes and detectors. One that raises is reported, and never run again."""

    def __init__(self, record: RunRecord) -> None:
        self._record = record
        self._failed: set[str] = set()

    def run(self, part: str, function: Callable[..., T], *arguments: Any) -> T | None:
        """Call a function that belongs to `part`, unless that part has failed."""
        if part not in self._failed:
            try:
                return function(*arguments)
            except Exception as error:
                self._failed.add(part)
                text = f"{part} failed and is off for the rest of this run: {error!r}"
                self._record.add_event("error", text)
                warnings.warn(text, ProbeWarning, stacklevel=1)
        return None

    @np.errstate(all="ignore")  # NaN and overflow are what we are here to show
    def tell(self, probes: list[Probe], moment: str, *arguments: Any) -> None:
        """Call the method named `moment` on every probe."""
        for probe in probes:
            self.run(probe.part or type(probe).__name__, getattr(probe, moment), *arguments)
