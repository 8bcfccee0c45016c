"""A wrong sign: in the loss, which then has no minimum, or in the update, which then climbs."""

import math
from statistics import median

from minigrad.diagnose.common import AGAIN, TOO_FAST, is_alone, names
from minigrad.diagnose.registry import Report, detector
from minigrad.recording.graph.record import GraphNode
from minigrad.recording.training.evidence.losses import PRODUCTS, applies_weights
from minigrad.recording.training.evidence.records import Evidence, Term
from minigrad.recording.training.evidence.terms import EXPONENTIAL, LOG_PROBABILITY, SQUARE

# How many times its first size the loss must fall below zero. A likelihood may rightly go far.
WITH_WRONG_TERM, WITH_RAW_SCORES, WITH_ANY_LOSS = 1.5, 100, 1e6
UPDATES = 4  # in a row, from the first
SOARED = 1000


@detector("unbounded-loss", explains=("overfitting", "non-finite", *TOO_FAST))
def unbounded_loss(evidence: Evidence) -> Report | None:
    losses = [loss for loss in evidence.curve("loss").values if not math.isnan(loss)]
    if len(losses) < 2 or not (is_alone(evidence) and _trains_layers(evidence)):
        return None
    terms = [term for checkup in evidence.checkups for term in checkup.terms]
    wrong = next((term for term in terms if term.sign < 0), None)
    start = max(1, *map(abs, losses[: min(5, 1 + len(losses) // 10)]))
    lowest = min(losses[-2:])
    has_fallen = lowest < -_fall_needed(terms, wrong) * start and _keeps_falling(evidence, losses)
    # Nothing outgrows an exponential, so beside an error it is enough to see its sign.
    is_kl_term = any(x.name == EXPONENTIAL and x.sign < 0 for x in terms) and _has_error(terms)
    fall = f"from {losses[0]:.3g} to {lowest:.3g}"
    if wrong and is_kl_term:
        message = "A term of the loss has the wrong sign, so the loss can fall without limit."
        fix = "Flip it. A VAE's KL term is -0.5 * (1 + logvar - mu**2 - logvar.exp()).sum()."
    elif not has_fallen:
        return None
    elif wrong:
        message = f"The loss has a wrong sign on {wrong.name}, so it falls without limit: {fall}."
        fix = "Flip that sign. An error is added to a loss, and a log-probability subtracted."
    else:
        message = f"The loss falls without limit, {fall} so far."
        fix = "Look for a flipped sign, or for a log, softmax or square that is missing."
    return Report(
        message=message,
        where=wrong.line if wrong else evidence.loop.backward_line,
        why="The optimizer lowers whatever it is given. Here it gains most by making the model's "
        "numbers ever larger, and not by making them right.",
        fix=fix + AGAIN,
    )


def _has_error(terms: list[Term]) -> bool:
    return any(term.sign > 0 for term in terms)


def _fall_needed(terms: list[Term], wrong: Term | None) -> float:
    unknown = {term.name for term in terms if not term.sign}
    if wrong is None or (unknown and wrong.name == LOG_PROBABILITY):  # it may be log(sigma)
        return WITH_RAW_SCORES if unknown and unknown <= PRODUCTS else WITH_ANY_LOSS
    is_in_doubt = wrong.name == SQUARE or unknown or _has_error(terms)  # PCA rewards a square
    return WITH_RAW_SCORES if is_in_doubt else WITH_WRONG_TERM


def _keeps_falling(evidence: Evidence, losses: list[float]) -> bool:
    """A loss that nears its minimum slows down."""
    if losses[-1] == -math.inf or not math.isfinite(evidence.checkups[-1].loss):
        return True
    third = len(losses) // 3
    if not third:
        return False
    first, second, last = (median(losses[i * third : (i + 1) * third]) for i in range(3))
    return second - last > 0.7 * (first - second) > 0


@detector("gradient-ascent", explains=("unbounded-loss", "overfitting", *TOO_FAST))
def gradient_ascent(evidence: Evidence) -> Report | None:
    """Climbing is right for a reward or a likelihood, so the objective must be an error."""
    climbing = _climbing(evidence)
    if not climbing or not (is_alone(evidence) and _trains_layers(evidence)):
        return None
    first, losses = evidence.checkups[0], evidence.curve("loss").values
    signs = {term.sign for term in first.terms}
    is_all = 2 * len(climbing) > sum(p.alignment is not None for p in first.parameters.values())
    is_error = signs == {1} or (is_all and signs == {0, 1})
    has_soared = is_all and -1 not in signs and max(losses, default=0) > SOARED * max(first.loss, 1)
    if not (is_error or has_soared):
        return None
    is_by_hand = evidence.loop.optimizer is None
    return Report(
        message=f"The updates{'' if is_all else f' of {names(climbing)}'} go uphill: they add "
        "the gradient, where they should subtract it.",
        where=evidence.loop.step_line or f"the update after {evidence.loop.backward_line}",
        why="The gradient points to where the loss grows fastest. Learning goes the other way.",
        fix=(
            "Subtract: p -= lr * p.grad, with a rate above zero."
            if is_by_hand
            else "Remove maximize=True, and check the signs of the rate and of the update."
        )
        + AGAIN,
    )


def _climbing(evidence: Evidence) -> list[str]:
    """Those whose first updates all went with the gradient. Later, momentum often does that."""
    early = [each for each in evidence.checkups[:UPDATES] if math.isfinite(each.loss)]
    has_ended = evidence.ending or len(early) < len(evidence.checkups[:UPDATES])
    if len(early) < (1 if has_ended else UPDATES):
        return []
    cosines = {
        name: [x for each in early if (x := each.parameters[name].alignment) is not None]
        for name in early[0].parameters
        if early[0].parameters[name].alignment is not None
    }
    return [name for name, each in cosines.items() if min(each) > 0 and each[0] > 0.1]


def _trains_layers(evidence: Evidence) -> bool:
    """An attack or a dream changes an input, and may push any number as far as it goes."""
    operations = evidence.graph.operations
    return not operations or any(map(_is_trained_layer, operations))


def _is_trained_layer(node: GraphNode) -> bool:
    if node.op in PRODUCTS - {"matmul"}:  # which take their input first
        return any(x.is_weights for x in node.inputs[1:])
    return applies_weights(node) or (node.op == "index" and node.inputs[0].is_weights)
