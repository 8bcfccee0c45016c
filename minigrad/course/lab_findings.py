"""Two findings that are sure only in a lab, where the program is known to be a plain RNN."""

import contextlib
import math
from collections.abc import Iterator

from minigrad import diagnose
from minigrad.recording.training.evidence.records import Evidence

CHECKUPS = 3
MAX_GAIN = 8  # a healthy cell's is about 1


def _recurrent_matrices(evidence: Evidence) -> dict[str, int]:
    """Their widths, by name."""
    if len(evidence.checkups) < CHECKUPS:
        return {}
    return {p.name: p.shape[-1] for p in evidence.loop.parameters if p.name.endswith("weight_hh")}


def no_memory(evidence: Evidence) -> diagnose.Report | None:
    for name in _recurrent_matrices(evidence):
        if all(checkup.parameters[name].gradient == 0 for checkup in evidence.checkups):
            return diagnose.Report(
                message=f"The gradient of {name} is exactly 0, step after step.",
                where=name,
                why="This matrix carries one hidden state into the next. So the state that reaches "
                "the loss was made from no earlier one, and has seen a single strip.",
                fix="Follow the state. Is it handed to the next time step, and which one is read?",
            )
    return None


def large_recurrent_weights(evidence: Evidence) -> diagnose.Report | None:
    for name, width in _recurrent_matrices(evidence).items():
        if (gain := evidence.checkups[0].parameters[name].weight * math.sqrt(width)) > MAX_GAIN:
            return diagnose.Report(
                message=f"From the start, {name} makes the hidden state {gain:.0f} times larger.",
                where=name,
                why="That drowns the input, and pushes tanh to -1 and 1, where it is flat.",
                fix=f"Start it from weights of about 1 / sqrt({width}).",
            )
    return None


@contextlib.contextmanager
def detectors() -> Iterator[None]:
    checks = {"no-memory": no_memory, "large-recurrent-weights": large_recurrent_weights}
    with contextlib.ExitStack() as stack:
        for code, check in checks.items():
            diagnose.detector(code)(check)
            stack.callback(diagnose.remove_detector, code)
        yield
