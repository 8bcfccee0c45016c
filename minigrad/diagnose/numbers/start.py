"""Bad initial weights: all alike, or so large that the model starts sure of wrong answers."""

import math

from minigrad.diagnose.common import TOO_SLOW, names
from minigrad.diagnose.registry import Report, detector
from minigrad.recording.training.evidence.records import Evidence

UPDATES = 6  # by which the units of a last layer, or of one behind it, have come apart


@detector("symmetric-init", explains=TOO_SLOW)
def symmetric_init(evidence: Evidence) -> Report | None:
    """Starting from zeros is fine wherever the gradients tell the units apart."""
    if not evidence.checkups or evidence.checkups[-1].step <= UPDATES:
        return None
    numbers, histories = evidence.checkups[-1].parameters, evidence.loop.parameters
    alike = [p.name for p in histories if p.updates > UPDATES and numbers[p.name].is_symmetric]
    if not alike:
        return None
    return Report(
        message=f"The units of {names(alike)} are still identical after {evidence.step} steps.",
        where=alike[0],
        why="Units that start the same get the same gradient, and so stay the same. The whole "
        "layer acts as one unit.",
        fix="Start from random weights: keep the layer's default, or use nn.init.kaiming_normal_. "
        "Only biases should start as a constant.",
    )


@detector("overconfident-start", explains=["saturated-units"])
def overconfident_start(evidence: Evidence) -> Report | None:
    fit = evidence.checkups[0].fit if evidence.checkups else None
    if fit is None or not fit.classes or fit.examples < 8:
        return None
    if not 2 * fit.blind + 2 < fit.loss < math.inf:
        return None
    return Report(
        message=f"The first loss is {fit.loss:.3g}, where a blind guess among "
        f"{fit.classes:,} classes gets {fit.blind:.3g}.",
        where=fit.line,
        why="The model starts out sure of random answers. Its first steps go to shrinking "
        "the scores, with large gradients that can harm the other layers.",
        fix="Start from smaller weights, above all in the last layer. Scale mg.randn by "
        "1 / sqrt(inputs), or keep the default of nn.Linear.",
    )
