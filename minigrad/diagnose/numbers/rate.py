"""A learning rate that is far too high or far too low.

The rate's own value says little, since a good one depends on the optimizer and the loss. We look
at how far one update moves the weights, and at what the loss does.
"""

import math
from statistics import median

from minigrad.diagnose.common import AGAIN, TOO_SLOW, is_alone, layer_name, loss_kept, loss_left
from minigrad.diagnose.numbers.units import ruined_layer
from minigrad.diagnose.registry import Report, detector
from minigrad.recording.training.evidence.records import Checkup, Evidence

LARGE_MOVE, TINY_MOVE = 0.3, 5e-5  # of a matrix's size, in one update
SMALLEST_WEIGHT = 0.01  # so that weights that start at zero have a size to compare with
DIVERGED, SPIKED = 1000, 4  # times the first loss
STEPS_TO_RECOVER = 30
STEPS_TO_START, UPDATES = 130, 30


def largest_move(evidence: Evidence, checkup: Checkup) -> float:
    """The largest update as a share of its parameter. Biases count only if there is no matrix."""
    histories = evidence.loop.parameters
    names = [p.name for p in histories if len(p.shape) > 1] or [p.name for p in histories]
    numbers = [checkup.parameters[name] for name in names]
    moves = [p.update / max(p.weight, SMALLEST_WEIGHT) for p in numbers]
    return max(filter(math.isfinite, moves), default=0.0)


@detector("lr-too-high", explains=("non-finite", *TOO_SLOW))
def lr_too_high(evidence: Evidence) -> Report | None:
    """A spike from which the loss recovers is let pass."""
    losses = [loss for loss in evidence.curve("loss").values if math.isfinite(loss)]
    move = max((largest_move(evidence, checkup) for checkup in evidence.checkups), default=0.0)
    if move < LARGE_MOVE or len(losses) < 2 or losses[0] <= 0:
        return None
    start, peak = _usual_first_loss(evidence, losses), max(losses)
    if min(losses) < 0:  # such a loss may begin near zero by chance
        start = max(start, 1.0)
    is_soaring = losses[-1] == peak and sorted(losses[-4:]) == losses[-4:]
    has_ended = len(losses) >= 4 or not math.isfinite(evidence.checkups[-1].loss)
    if peak > DIVERGED * start and is_soaring and has_ended:
        what = f"the loss has soared from {losses[0]:.3g} to {peak:.3g}"
    elif not is_alone(evidence) or min(losses) < 0:  # a GAN's loss or a policy's is restless
        return None
    elif _stays_high(evidence, losses, start):
        what = f"the loss jumped from {losses[0]:.3g} to {peak:.3g} and stays high"
    elif layer := ruined_layer(evidence, median(losses[-15:]) / start):
        how = f"killed {layer.dead:.0%}" if layer.dead else f"saturated {layer.saturated:.0%}"
        what = f"it has {how} of the units in {layer_name(layer.name)}"
    else:
        return None
    return Report(
        message=f"The learning rate is too high: {what}. One update moved weights by "
        f"{move:.2g} times their size.",
        where=_where(evidence),
        why="The gradient tells the slope only nearby. A step this long jumps across the valley "
        "and lands higher up on the other side.",
        fix="Divide the learning rate by 10 until the loss falls. Adam usually wants about 0.001, "
        "and SGD 0.01 to 0.1." + AGAIN,
    )


def _usual_first_loss(evidence: Evidence, losses: list[float]) -> float:
    """The first loss can be low by luck in a tiny batch, or because the model is trained."""
    first = evidence.checkups[0]
    if first.fit and first.fit.loss > 0 and first.fit.examples >= 8:
        return losses[0] * max(1.0, 0.5 * first.fit.blind / first.fit.loss)
    is_tiny_batch = any(layer.rows < 8 for layer in first.layers[-1:])
    return max(losses[0], median(losses[:5])) if is_tiny_batch else losses[0]


def _stays_high(evidence: Evidence, losses: list[float], start: float) -> bool:
    if len(losses) < STEPS_TO_RECOVER:
        return False
    earlier, recent = median(losses[-30:-15]), median(losses[-15:])
    is_recovering = recent < 0.8 * earlier and len(losses) < 100
    has_spiked = max(losses) > SPIKED * start and recent > 0.8 * start
    # With no great spike, it must be worse than a blind guess.
    is_worse = evidence.checkups[-1].fit is not None and loss_left(evidence) > 1.1
    return (has_spiked or (is_worse and recent > 1.15 * start)) and not is_recovering


@detector("lr-too-low")
def lr_too_low(evidence: Evidence) -> Report | None:
    """Small updates are right in a warm-up, and once the model has learned what it can."""
    if evidence.step < STEPS_TO_START or evidence.loop.updates < UPDATES or not evidence.checkups:
        return None
    latest = evidence.checkups[-1]
    moves = [largest_move(evidence, each) for each in evidence.checkups if each.step > UPDATES]
    if evidence.loop.has_several_passes:  # a checkup may have ended before the update
        moves = [move for move in moves if move]
    if not moves or max(moves) > TINY_MOVE:
        return None
    if loss_kept(evidence) < 0.9 or not _has_far_to_go(evidence, latest):
        return None
    rates = evidence.curve("lr").values
    is_warming_up = rates[-1] > rates[len(rates) // 2] if rates else moves[-1] > 3 * median(moves)
    if is_warming_up:
        return None
    effect = (
        f"An update changes the weights by {moves[-1]:.1g} of their size at most."
        if moves[-1]
        else "An update is too small to change any weight at all."
    )
    return Report(
        message=f"The learning rate is too low: after {evidence.step} steps the loss has hardly "
        f"moved. {effect}",
        where=_where(evidence),
        why="Healthy updates are about 0.001 of the weights' size. At this pace, learning would "
        "take many thousands of steps.",
        fix=f"The rate has fallen from {max(rates):.3g}. If the schedule counts epochs, call "
        "scheduler.step() once an epoch and not after every batch."
        if rates and rates[-1] < max(rates) / 100
        else "Multiply the learning rate by 10 until the loss falls within a hundred steps.",
    )


def _has_far_to_go(evidence: Evidence, checkup: Checkup) -> bool:
    """The loss is near a blind guess's, and the gradient promises to lower it."""
    histories = evidence.loop.parameters
    promise = sum(
        (numbers.gradient or 0.0) * max(numbers.weight, SMALLEST_WEIGHT) * math.prod(history.shape)
        for history, numbers in zip(histories, checkup.parameters.values(), strict=True)
    )
    return checkup.fit is not None and loss_left(evidence) > 0.8 and promise > 0.02 * checkup.loss


def _where(evidence: Evidence) -> str:
    loop, rates = evidence.loop, evidence.curve("lr").values
    if not rates:
        return loop.step_line or f"the update after {loop.backward_line}"
    return f"{loop.optimizer or 'the optimizer'} with lr {rates[-1]:.3g} ({loop.step_line})"
