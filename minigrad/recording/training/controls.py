"""Pause, step, stop and the learning rate.

Controls may be set from any thread; the loop reads them between steps.
"""

import math
import threading
from collections.abc import Callable
from typing import Any

_WAKE_SECONDS = 0.05  # a paused loop still has to hear messages and interrupts


class StopTraining(BaseException):
    """Leaves the training loop when Stop is pressed. The `with` block of `watch` ends it.

    Like KeyboardInterrupt, it is no `Exception`, so a loop's own error handling lets it through.
    """


class Controls:
    """What the user has asked for. Nothing here touches the model until the loop calls in."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        """Clear all controls."""
        self.pausing = False
        self.stopping = False
        self.held_rate: float | None = None
        self._single_steps = threading.Semaphore(0)

    def pause(self) -> None:
        """Wait after the next step."""
        self.pausing = True

    def resume(self) -> None:
        """Go on."""
        self.pausing = False

    def step(self) -> None:
        """Take one more step, and wait again."""
        if self.pausing:
            self._single_steps.release()
        self.pausing = True

    def stop(self) -> None:
        """Leave the loop after the next step."""
        self.stopping = True

    def hold_rate(self, rate: float | None) -> None:
        """Use this learning rate from the next step on, whatever a scheduler says. None lets go."""
        if rate is not None and not (math.isfinite(rate) and rate > 0):
            raise ValueError(f"a learning rate must be a positive number, not {rate}")
        self.held_rate = rate

    def wait(self, meanwhile: Callable[[], None]) -> None:
        """Block the training loop until it may take another step."""
        while self.pausing and not self.stopping:
            if self._single_steps.acquire(timeout=_WAKE_SECONDS):
                return
            meanwhile()


def set_rate(groups: list[dict[str, Any]], rate: float) -> None:
    """Give the first parameter group this rate, and keep the others in proportion to it."""
    current = groups[0]["lr"]
    if current != rate:
        for group in groups[1:]:
            group["lr"] = group["lr"] * rate / current if current else rate
        groups[0]["lr"] = rate
