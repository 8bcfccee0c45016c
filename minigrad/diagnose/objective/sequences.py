"""A model that is to predict the next token, but can read the answer."""

from minigrad.diagnose.common import AGAIN, TOO_SLOW
from minigrad.diagnose.registry import Report, detector
from minigrad.recording.training.evidence.records import Evidence, LossGraph, Reach

ROUNDING = 1e-6  # of the gradient at the first token
BEYOND_CONTROL = 5  # times the gradient in other sequences
SYMPTOMS = ("overfitting", *TOO_SLOW)


@detector("future-leak", explains=SYMPTOMS)
def future_leak(evidence: Evidence) -> Report | None:
    graph = evidence.graph
    for reach in (reach for checkup in evidence.checkups for reach in checkup.reaches):
        if reach.shift == 1 and _sees_ahead(reach, graph):
            where, fix = _way_in(graph)
            return Report(
                message="The model can see the tokens that it is to predict: its first prediction "
                "depends on later inputs.",
                where=where or reach.line,
                why="It learns to copy the answer. The loss falls far, but when it generates, "
                "there is nothing ahead to copy, and it writes nonsense.",
                fix=fix + AGAIN,
            )
    return None


def _sees_ahead(reach: Reach, graph: LossGraph) -> bool:
    has_no_control = not reach.others and any(x.function == "batch_norm" for x in graph.operations)
    floor = max(ROUNDING * reach.own, BEYOND_CONTROL * reach.others)
    return reach.later > floor and not has_no_control


def _way_in(graph: LossGraph) -> tuple[str, str]:
    """The leak is certain. This only picks the likeliest place."""
    for x in graph.operations:
        if (x.parameter or "").endswith("_reverse"):
            return graph.users[x][0].place, "Remove bidirectional=True."
    softmaxes = [x for x in graph.operations if x.op in ("softmax", "masked_softmax")]
    for x in softmaxes:
        if x.op == "softmax" and list(x.options["dim"]) != [len(x.shape) - 1]:
            return x.place, "Take attention's softmax over the keys, with dim=-1."
    for x in softmaxes[:1]:
        return x.place, (
            "Give attention a causal mask, which sets the scores above the diagonal to -inf "
            "before the softmax, or pass is_causal=True."
        )
    for x in graph.operations:
        if x.function in ("conv1d", "conv2d"):
            return x.place, "Pad convolutions on the left only, by kernel_size - 1."
    return "", "Look for a mean, a reshape or a layer that works across time."


@detector("target-is-input", explains=SYMPTOMS)
def target_is_input(evidence: Evidence) -> Report | None:
    """An autoencoder and a masked model rightly give their input back, but they see both ways."""
    reaches = [reach for checkup in evidence.checkups for reach in checkup.reaches]
    same = [reach for reach in reaches if reach.shift == 0]
    if not same or any(reach.shift == 1 for reach in reaches):
        return None
    if any(not max(each.later, each.others) < ROUNDING * each.own for each in same):
        return None
    return Report(
        message="The targets are the input tokens themselves: they are not shifted by one.",
        where=same[0].line,
        why="The model only has to repeat the token that it was just given. The loss falls to "
        "zero, and it generates one token over and over.",
        fix="Let each target be the next token: x = data[i : i + n], y = data[i + 1 : i + n + 1]."
        + AGAIN,
    )
