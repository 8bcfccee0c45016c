"""Which steps to measure: samples for the dashboard, and checkups for the detectors.

A sample costs about as much as a step of a small model, so we cannot take them all. We take one
at least twice a second, one at each spike, and more while they fit in a small share of the time.
Only where a model is so deep that even these would take a tenth of the time do we take fewer.

Checkups go by backward passes and not by seconds, so that the same program gets the same findings
on every machine.
"""

import math

LONGEST_GAP_SECONDS = 0.48

_SPIKE_DEVIATIONS = 6
_STEPS_TO_SETTLE = 10
_MEMORY = 0.95


class Budget:
    """A share of the run's time, plus some seconds to get a short run going."""

    def __init__(self, share: float, head_start: float) -> None:
        self._share, self._head_start = share, head_start
        self.seconds_spent = 0.0

    def lasts(self, now: float) -> bool:
        return self.seconds_spent <= self._share * now + self._head_start


class Schedule:
    """Decides, before each backward pass, whether its step is sampled."""

    def __init__(self, every: int | None = None) -> None:
        self.every = every
        self.count = 0
        self._for_ordinary, self._for_spikes = Budget(0.005, 0.04), Budget(0.005, 0.05)
        self._for_all = Budget(0.1, 0.5)
        self._budget = self._for_ordinary  # the one that pays for the current sample
        self._last_step = 0
        self._last_time = 0.0
        self.asked_at = 0.0
        self._tallest_spike = 0.0

    def is_due(self, step: int, now: float, surprise: float) -> bool:
        """`now` is the run's time in seconds, and `surprise` comes from `Surprise`."""
        step_seconds, self.asked_at = now - self.asked_at, now
        if step == 1 or surprise == math.inf or surprise > 1.5 * self._tallest_spike:
            return True
        if surprise > 0 and self._for_spikes.lasts(now):
            return True
        if self.every is not None:
            return step % self.every == 0
        gap = step - self._last_step
        if now + step_seconds - self._last_time >= LONGEST_GAP_SECONDS:
            # The next step would be too late. One slow sample must not leave most of a run blank.
            return self._for_all.lasts(now) or gap >= step / 2
        # Gaps grow with the run, because close samples would only be thinned away later.
        return gap >= step / 4 or (gap > step / 20 and self._for_ordinary.lasts(now))

    def deadline(self, step: int) -> tuple[int, float]:
        """The step after this one, and the time, by which the next sample must be taken."""
        if self.every is not None:
            return step + self.every - step % self.every, math.inf
        return math.ceil(self._last_step * 4 / 3), self._last_time + LONGEST_GAP_SECONDS

    def note_sample(self, step: int, now: float, surprise: float = 0.0) -> None:
        """Remember that `step` is being sampled."""
        self.count += 1
        self._last_step, self._last_time = step, now
        self._budget = self._for_spikes if surprise else self._for_ordinary
        if surprise < math.inf:
            self._tallest_spike = max(self._tallest_spike, surprise)

    def charge(self, seconds: float) -> None:
        """Count time that the current sample has taken."""
        self._budget.seconds_spent += seconds
        self._for_all.seconds_spent += seconds


class CheckupSchedule:
    """Gives a checkup to the first few passes and then to ever fewer: 17 of the first 300."""

    def __init__(self) -> None:
        self.passes_left = 1  # until the next checkup
        self._passes = 0
        self.alarming_loss = math.inf
        self._has_diverged = False

    def note_passes(self, count: int) -> None:
        """Count backward passes of any model, or steps that had none."""
        self._passes += count
        self.passes_left -= count

    def note_checkup(self) -> None:
        self.passes_left = max(1, min(self._passes // 2, 40 if self._passes < 300 else 1000))

    def note_losses(self, losses: list[float]) -> None:
        """Learn from the checkups' losses what is usual."""
        self._has_diverged |= not all(map(math.isfinite, losses))
        highest = max(map(abs, losses), default=0.0)
        self.alarming_loss = 100 * highest if 0 < highest < math.inf else math.inf

    def is_alarming(self, loss: float) -> bool:
        """A loss that soars or is not finite gets a checkup at once."""
        return not self._has_diverged and not abs(loss) < self.alarming_loss


class Surprise:
    """Follows the loss, and says how unexpected each new value is."""

    def __init__(self) -> None:
        self._count = 0
        self._mean = 0.0
        self._deviation = 0.0
        self._peak = -math.inf
        self._was_finite = True

    def of(self, loss: float) -> float:
        """0 for an ordinary loss, the height of a spike, and infinity for the first NaN."""
        was_finite, self._was_finite = self._was_finite, math.isfinite(loss)
        if not self._was_finite:
            return math.inf if was_finite else 0.0
        self._count += 1
        rise = loss - self._mean if self._count > 1 else 0.0
        settled = self._count > _STEPS_TO_SETTLE
        jumps = settled and rise > _SPIKE_DEVIATIONS * self._deviation
        # A spike may take several steps to climb, and its top is what people click on.
        is_spike = jumps or loss > self._peak > -math.inf
        self._peak = loss if is_spike else -math.inf
        weight = max(1 - _MEMORY, 1 / self._count)
        self._mean += weight * (loss - self._mean)
        self._deviation += weight * (abs(rise) - self._deviation)
        return rise if is_spike else 0.0
