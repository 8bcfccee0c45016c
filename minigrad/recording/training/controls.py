"""Pause, step, stop and the learning rate.

Controls may be set from any thread; the loop reads them between steps.
"""

import math
import threading
from collections.abc import Callable
from functools import partial
from typing import Any

from minigrad.recording.training.model import WatchedModel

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

    @property
    def wish(self) -> str | None:
        """Whether the loop is to "stop" or "pause" when it can."""
        return "stop" if self.stopping else "pause" if self.pausing else None

    def pause(self) -> None:
        """Wait after the next step."""
        self.pausing = True

    def resume(self) -> None:
        """Go on. Single steps that were still to come must not get past the next pause."""
        self.pausing, self._single_steps = False, threading.Semaphore(0)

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


class RateOverride:
    """Gives an optimizer the slider's rate for the length of one update.

    Between updates it has the program's own rates. So a scheduler or a checkpoint never sees the
    slider's, and letting go leaves what the program would have had.
    """

    def __init__(self, model: WatchedModel) -> None:
        self._model = model
        self._replaced: list[tuple[dict[str, Any], float, float]] = []  # group, its rate, ours
        self._unwrap: Callable[[], object] | None = None

    def own_rate(self) -> float | None:
        """The program's rate for the first parameter group, even in the middle of an update."""
        rates = [own for _, own, _ in self._replaced] or [
            g["lr"] for g in self._model.rate_groups()
        ]
        return float(rates[0]) if rates else None

    def apply(self, rate: float | None) -> None:
        """Give the first parameter group this rate, and keep the others in proportion to it."""
        self.undo()
        if rate is None or not (groups := self._model.rate_groups()):
            return
        first = groups[0]["lr"]
        self._replaced = [
            (g, g["lr"], rate * float(g["lr"] / first if first else 1)) for g in groups
        ]
        for group, _, ours in self._replaced:
            group["lr"] = ours

    def apply_in_next_step(self, rate: float | None) -> None:
        """For an optimizer that does not announce its steps, stand in for its next `step()`."""
        self.undo()
        if rate is None or not self._model.rate_groups():
            return
        attributes, step = vars(self._model.turn.source), self._model.turn.source.step

        def step_at_rate(*args: Any, **kwargs: Any) -> Any:
            self.apply(rate)
            try:
                return step(*args, **kwargs)
            finally:
                self.undo()

        if "step" in attributes:
            self._unwrap = partial(attributes.update, step=step)
        else:
            self._unwrap = partial(attributes.pop, "step", None)
        attributes["step"] = step_at_rate

    def undo(self) -> None:
        """Put the program's rates back. If the update scaled ours, scale those alike."""
        if self._unwrap:
            self._unwrap()
        for group, own, ours in self._replaced:
            if ours:
                group["lr"] = own if group["lr"] in (ours, own) else own * (group["lr"] / ours)
        self._replaced, self._unwrap = [], None
