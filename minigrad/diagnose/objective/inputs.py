"""A loss is given the wrong kind of numbers, or scores that have been cut off."""

from minigrad.diagnose.common import AGAIN, TOO_FAST, TOO_SLOW
from minigrad.diagnose.graph.reading import REARRANGING, after, loss_inputs, origin, weights_of
from minigrad.diagnose.registry import Report, detector
from minigrad.recording.graph.record import GraphNode
from minigrad.recording.training.evidence.losses import LABEL_LOSSES
from minigrad.recording.training.evidence.records import Evidence, LossGraph

ROUNDING = 1e-3
WITH_LOGITS = "binary_cross_entropy_with_logits"


@detector("wrong-loss-input", explains=("unbounded-loss", *TOO_FAST), once_per_graph=True)
def wrong_loss_input(evidence: Evidence) -> Report | None:
    graph = evidence.graph
    return _raw_scores(graph) or _swapped(graph) or _bad_targets(graph)


def _raw_scores(graph: LossGraph) -> Report | None:
    """However a log-probability is made, it is never above zero."""
    for given, loss in loss_inputs(graph).items():
        highest = graph.score_ranges.get(given, (0, 0))[1]
        is_only_picked = len(graph.users[given]) == 1  # or a logsumexp may complete the loss
        if loss == "nll_loss" and highest > ROUNDING and is_only_picked:
            if origin(given).op == "softmax":
                continue  # that is double-softmax
            return Report(
                message=f"nll_loss is given raw scores, of up to {highest:.2g}, but it expects "
                "log-probabilities.",
                where=graph.users[given][0].line,
                why="nll_loss only picks the right class's number and negates it. With no softmax "
                "to hold them, all scores grow for ever, and the loss goes below zero.",
                fix="Use cross_entropy, or end the model with log_softmax(dim=1)." + AGAIN,
            )
    return None


def _swapped(graph: LossGraph) -> Report | None:
    ops = [x for x in graph.operations if x.function in LABEL_LOSSES]
    learns_from_scores = any(
        x.op in ("index", "exp") or (x.op in ("cross_entropy", "log_loss") and 0 in x.needed)
        for x in ops
    )
    if not ops or learns_from_scores:
        return None
    return Report(
        message=f"{ops[0].function} is given the targets first, and the model's output second.",
        where=ops[0].line,
        why="It takes the logarithm of its first argument, and only weighs that by the second.",
        fix="Swap them: loss(output, target)." + AGAIN,
    )


def _bad_targets(graph: LossGraph) -> Report | None:
    """The binary loss multiplies by `target` and `1 - target`, and neither may be negative."""
    for operation in graph.operations:
        if (operation.function, operation.op) in ((WITH_LOGITS, "mul"), ("cross_entropy",) * 2):
            constants = (x for x in operation.inputs if x.role == "constant")
            if any(graph.score_ranges.get(x, (0, 0))[0] < -ROUNDING for x in constants):
                return Report(
                    message=f"{operation.function} is given targets outside 0 to 1.",
                    where=operation.line,
                    why="It reads its targets as probabilities. With any other number the loss "
                    "has no minimum, and goes below zero.",
                    fix="Map two classes to 0 and 1, and keep pixels that are targets between "
                    "those. For more classes, give their indices to cross_entropy." + AGAIN,
                )
    return None


@detector("clipped-logits", explains=TOO_SLOW, once_per_graph=True)
def clipped_logits(evidence: Evidence) -> Report | None:
    graph = evidence.graph
    for scores, taker in _logits(graph).items():
        last = scores
        while last.op in REARRANGING or last.function == "dropout":
            last = last.inputs[0]
        if last.function in ("relu", "tanh") or _is_biting_clamp(graph, last, scores):
            name = "a ReLU" if last.function == "relu" else f"a {last.function}"
            return Report(
                message=f"The scores pass through {name} just before {taker}.",
                where=last.place,
                why="Scores must be free to take any value. Where one is cut off it gets no "
                "gradient, so the model cannot correct it, nor become sure of an answer.",
                fix=f"Remove this {last.function}. The last layer needs no activation.",
            )
    return None


def _logits(graph: LossGraph) -> dict[GraphNode, str]:
    """What is turned into the final probabilities, and by which function."""
    given = loss_inputs(graph)
    logits = {x: loss for x, loss in given.items() if loss in ("cross_entropy", WITH_LOGITS)}
    for node in graph.operations[-64:]:
        if node.op in ("softmax", "log_softmax", "sigmoid"):
            later = after(graph, node)
            has_log = node.op == "log_softmax" or any(x.op in ("log", "log_loss") for x in later)
            if has_log and not any(map(weights_of, later)):
                logits[node.inputs[0]] = node.op
    return logits


def _is_biting_clamp(graph: LossGraph, last: GraphNode, scores: GraphNode) -> bool:
    """A clamp far out, against overflow, leaves the scores as they are."""
    limits: list[float] = []
    while last.function in ("clamp", "clip", "clamp_min", "clamp_max") and last.op == "where":
        limits += last.options.values()
        last = last.inputs[-1]
    ends = graph.score_ranges.get(scores, ())
    return any(abs(limit) <= 3 or (limit in ends and abs(limit) < 10) for limit in limits)
