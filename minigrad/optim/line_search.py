"""How far to go along a direction: Nocedal and Wright's algorithms 3.5 and 3.6.

A length is good if the loss has fallen by enough, and the slope has flattened by enough. These are
the strong Wolfe conditions. The constants and safeguards are PyTorch's, so the results agree.
"""

import math
from collections.abc import Callable
from typing import NamedTuple

from minigrad.engine.tensor import Tensor
from minigrad.runtime.floats import divide

ENOUGH_FALL, ENOUGH_FLATTENING = 1e-4, 0.9  # as shares of the first slope
SHORTEST = 1e-9


class Trial(NamedTuple):
    """The loss and its gradient after a move of length `t`."""

    t: float
    loss: float
    gradient: Tensor

    def slope(self, direction: Tensor) -> float:
        return float(self.gradient @ direction)


def strong_wolfe(
    measure: Callable[[float], Trial], start: Trial, direction: Tensor, t: float, budget: int
) -> tuple[Trial, int]:
    """The best trial, beginning with the length `t`, and the number of trials that it took."""
    first_slope, count = start.slope(direction), 1

    def is_too_high(trial: Trial) -> bool:
        return trial.loss > start.loss + ENOUGH_FALL * trial.t * first_slope

    def is_flat(trial: Trial) -> bool:
        return abs(trial.slope(direction)) <= -ENOUGH_FLATTENING * first_slope

    # Go ever further, until a good length must lie between the last two.
    last, new = start, measure(t)
    while count <= budget:
        if is_too_high(new) or (count > 2 and new.loss >= last.loss):
            break
        if is_flat(new):
            return new, count
        if new.slope(direction) >= 0:
            break
        t = _lowest(last, new, direction, new.t + 0.01 * (new.t - last.t), 10 * new.t)
        last, new, count = new, measure(t), count + 1
    else:
        last = start

    # Close in on it. `best` is the end with the lower loss.
    best, other = (last, new) if last.loss <= new.loss else (new, last)
    was_at_edge, reach = False, direction.abs().max().item()
    while count <= budget and abs(best.t - other.t) * reach >= SHORTEST:
        low, high = sorted([best.t, other.t])
        t, margin = _lowest(best, other, direction, low, high), 0.1 * (high - low)
        is_at_edge = min(high - t, t - low) < margin
        if is_at_edge and (was_at_edge or not low < t < high):  # it would crawl
            t, is_at_edge = high - margin if high - t < t - low else low + margin, False
        new, count, was_at_edge = measure(t), count + 1, is_at_edge
        if is_too_high(new) or new.loss >= best.loss:
            best, other = (best, new) if best.loss <= new.loss else (new, best)
        elif is_flat(new):
            return new, count
        else:
            best, other = new, best if new.slope(direction) * (other.t - best.t) >= 0 else other
    return best, count


def _lowest(a: Trial, b: Trial, direction: Tensor, low: float, high: float) -> float:
    """The minimum, from `low` to `high`, of the cubic with the losses and slopes of two trials."""
    a, b = (a, b) if a.t <= b.t else (b, a)
    slope_a, slope_b = a.slope(direction), b.slope(direction)
    bend = slope_a + slope_b - 3 * divide(a.loss - b.loss, a.t - b.t)
    square = bend * bend - slope_a * slope_b
    if not square >= 0:
        return (low + high) / 2
    root = math.sqrt(square)
    t = b.t - (b.t - a.t) * divide(slope_b + root - bend, slope_b - slope_a + 2 * root)
    return min(max(t, low), high)
