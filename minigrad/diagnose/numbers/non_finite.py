"""The first NaN or infinity: which op made it, and why."""

import math

from minigrad.diagnose.common import AGAIN, TOO_SLOW
from minigrad.diagnose.registry import Report, detector
from minigrad.recording.training.evidence.records import Evidence, Fault

SPREADS = (
    "One such number spreads to every weight in the next update, and nothing brings them back."
)
SEARCH = "Run the first bad step inside `with mg.autograd.detect_anomaly():` to find the op."
HUGE = 1e15


@detector("non-finite", explains=("overfitting", *TOO_SLOW), always_shown=True)
def non_finite(evidence: Evidence) -> Report | None:
    if fault := evidence.fault:
        reason, fix = _cause(fault)
        return Report(f"{_what(fault)}: {reason}.", fault.place, SPREADS, fix + AGAIN)
    if evidence.checkups and not math.isfinite(loss := evidence.checkups[-1].loss):
        return Report(f"The loss is {loss}.", evidence.loop.backward_line, SPREADS, SEARCH + AGAIN)
    return None


def _what(fault: Fault) -> str:
    result = "a NaN" if fault.result == "NaN" else "an infinity"
    if not fault.op:
        return f"{fault.parameter or 'The data'} holds {result}"
    if fault.direction == "backward":
        return f"The gradient of {fault.op} made {result}"
    return f"{fault.op} made {result}"


def _cause(fault: Fault) -> tuple[str, str]:
    """The reason, and the fix."""
    if not fault.op:
        if fault.parameter:
            return "an earlier gradient or update put it there", SEARCH
        return "it was there before the model ran", (
            "Look for missing values with x.isnan().any(), and for a division by a standard "
            "deviation of zero."
        )
    if fault.under_where:
        return "it is in the branch that where does not use, but 0 times NaN or infinity is NaN", (
            f"Make the input of {fault.op} safe in both branches: "
            "f(mg.where(ok, x, 1.0)) inside the where."
        )
    return _cause_in_op(fault)


def _cause_in_op(fault: Fault) -> tuple[str, str]:
    op, (low, high) = fault.op, fault.ranges[0] if fault.ranges else (0.0, 0.0)
    largest = max((abs(end) for ends in fault.ranges for end in ends), default=0.0)
    if (
        op in ("log", "log1p", "sqrt", "pow")
        and low < (-1 if op == "log1p" else 0)
        and largest < HUGE
    ):
        return f"its input goes down to {low:.3g}", "Keep the input positive: x.clamp(min=1e-8)."
    if op in ("log", "log1p", "log_loss") and largest < HUGE:
        return "log(0) is -inf", (
            "Use log_softmax, cross_entropy or binary_cross_entropy_with_logits, which never take "
            "log(0). Or clamp the input: x.clamp(min=1e-8)."
        )
    if op in ("sqrt", "pow") and low == 0 and largest < HUGE:
        return "its slope at 0 is infinite", "Add a small number first: (x + 1e-8).sqrt()."
    if op in ("exp", "expm1"):
        return f"exp({high:.3g}) overflows", (
            "Use softmax, log_softmax or logsumexp, or subtract the largest input first."
        )
    if "softmax" in op and low == -math.inf:
        return "a whole row of its input is -inf", "Let the mask leave one place open in every row."
    if op == "div" and largest < HUGE:
        return "it divides by zero", "Add a small number to the divisor: x / (y + 1e-8)."
    if largest >= HUGE:
        return f"it overflows, with inputs of up to {largest:.3g}", (
            "The numbers grew too large earlier. Lower the learning rate, and scale the inputs."
        )
    return f"its inputs are finite, and at most {largest:.3g}", SEARCH
