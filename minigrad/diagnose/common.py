"""Questions and wording that several detectors share."""

from collections.abc import Sequence
from statistics import median

from minigrad.recording.training.evidence.records import Evidence

# What nearly any mistake can bring about
TOO_FAST = ("lr-too-high", "exploding-gradient")
STALLS = ("lr-too-low", "vanishing-gradient", "dead-units", "saturated-units")
TOO_SLOW = ("stuck-at-chance", *STALLS)
AGAIN = " Then make the model and its optimizer again, since these weights are spoiled."


def is_alone(evidence: Evidence) -> bool:
    """Whether the model has one loss to itself. With an opponent, a loss may do anything."""
    loop = evidence.loop
    is_shared = any(checkup.serves_others for checkup in evidence.checkups)
    takes_turns = any(0 < p.gradients < 0.9 * loop.passes for p in loop.parameters)
    return not (is_shared or takes_turns or loop.other_passes)


def is_enough(evidence: Evidence, count: int, needed: int) -> bool:
    """Whether we have waited long enough. A run that has finished has no more to show."""
    return count >= (min(needed, 5) if evidence.ending == "finished" else needed)


def loss_left(evidence: Evidence) -> float:
    """The recent loss as a share of a blind guess's, or else of the first loss."""
    fits = [checkup.fit for checkup in evidence.checkups[-3:]]
    if shares := [fit.loss / fit.blind for fit in fits if fit and fit.blind > 0]:
        return median(shares)
    return loss_kept(evidence)


def loss_kept(evidence: Evidence) -> float:
    """The recent loss as a share of the loss at the start. It is 0 where that has no meaning."""
    losses = evidence.curve("loss").values
    window = min(20, len(losses) // 2)
    if not window or not (first := median(losses[:window])) > 0:
        return 0.0
    return median(losses[-window:]) / first


def names(items: Sequence[str]) -> str:
    """`a`, `a and b`, or `a, b and 3 more`."""
    if len(items) > 3:
        return f"{items[0]}, {items[1]} and {len(items) - 2} more"
    return " and ".join(filter(None, [", ".join(items[:-1]), items[-1]]))


def layer_name(name: str) -> str:
    """`Sequential` numbers its layers, and a bare number would not read as a name."""
    return f"layer {name}" if name.isdigit() else name
