"""Inputs that say nothing about their targets."""

from statistics import median

from minigrad.diagnose.common import STALLS, is_alone
from minigrad.diagnose.numbers.data import validation_names
from minigrad.diagnose.registry import Report, detector
from minigrad.recording.training.evidence.records import Evidence

UNRELATED = 2.5  # standard deviations
AT_CHANCE, NEAR_CHANCE = 0.95, 0.75  # of its loss
STEPS, STEPS_IF_ENDED = 300, 40


@detector("stuck-at-chance", explains=("overfitting", *STALLS))
def stuck_at_chance(evidence: Evidence) -> Report | None:
    """A hard task looks the same until the model finds its way in, so we wait."""
    relation = evidence.relation
    if relation is None or not relation.strength < UNRELATED or not relation.chance > 0:
        return None
    is_error = {term.sign for term in evidence.checkups[0].terms} == {1}
    predicts_tokens = any(x.shift == 1 for each in evidence.checkups for x in each.reaches)
    if not is_error or predicts_tokens or not is_alone(evidence):
        return None
    loss = median(each.fit.loss if each.fit else each.loss for each in evidence.checkups[-3:])
    if evidence.ending == "finished":  # it may have learned some examples by heart
        is_stuck = evidence.step >= STEPS_IF_ENDED and loss > NEAR_CHANCE * relation.chance
    else:
        is_stuck = evidence.step >= STEPS and loss > AT_CHANCE * relation.chance
    if is_stuck and loss < 1.5 * relation.chance:
        seen = f"After {evidence.step:,} steps the loss is {loss:.3g}"
    elif _never_generalizes(evidence, loss, relation.chance):
        seen = "The validation loss has never been better than chance"
    else:
        return None
    fit = evidence.checkups[-1].fit
    return Report(
        message=f"The inputs seem to say nothing about the targets. {seen}, where a guess that "
        f"ignores the input gets {relation.chance:.3g}.",
        where=fit.line if fit else evidence.loop.backward_line,
        why=f"In {relation.examples} of your examples, similar inputs have similar targets no "
        "more often than after we shuffle them. Either the pairs are mixed up, or the rule is "
        "one that is hard to find.",
        fix="Look at a few inputs beside their targets. Shuffle both with the same order, or "
        "keep them together in one TensorDataset.",
    )


def _never_generalizes(evidence: Evidence, loss: float, chance: float) -> bool:
    curves = [evidence.curve(x).values for x in validation_names(evidence) if "loss" in x.lower()]
    has_memorized = loss < 0.5 * chance
    return has_memorized and any(len(x) >= 4 and min(x) > AT_CHANCE * chance for x in curves)
