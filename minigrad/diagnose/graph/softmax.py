"""Softmax applied twice, or along the wrong axis."""

from minigrad.diagnose.common import TOO_SLOW
from minigrad.diagnose.graph.axes import Axis, axis_of, follow, follow_back
from minigrad.diagnose.graph.batches import examples_in
from minigrad.diagnose.graph.reading import loss_inputs, origin
from minigrad.diagnose.registry import Report, detector
from minigrad.recording.graph.record import GraphNode
from minigrad.recording.training.evidence.losses import CLASS_LOSSES
from minigrad.recording.training.evidence.records import Evidence, LossGraph

SOFTMAXES = ("softmax", "log_softmax")
# The losses that squash their input themselves, or want a logarithm, and what must not precede them
NOT_BEFORE = {
    "cross_entropy": ("softmax", "sigmoid"),
    "nll_loss": ("softmax",),
    "binary_cross_entropy_with_logits": ("softmax", "sigmoid"),
}


@detector("double-softmax", explains=TOO_SLOW, once_per_graph=True)
def double_softmax(evidence: Evidence) -> Report | None:
    graph = evidence.graph
    taken = [(x, loss, NOT_BEFORE.get(loss, ())) for x, loss in loss_inputs(graph).items()]
    taken += [(x.inputs[0], x.op, ("softmax",)) for x in graph.operations if x.op in SOFTMAXES]
    for given, taker, forbidden in taken:
        if (first := origin(given)).op not in forbidden:
            continue
        wants_logarithms = taker == "nll_loss"
        return Report(
            message=f"{taker} is given the output of a {first.op}, but it expects "
            + ("log-probabilities." if wants_logarithms else "raw scores."),
            where=first.place,
            why="Without the logarithm, a confident mistake has almost no gradient."
            if wants_logarithms
            else f"{taker} turns scores into probabilities itself. Scores between 0 and 1 can "
            "never make it confident, so the loss stays high and the gradients are weak.",
            fix="Use log_softmax, or give the raw scores to cross_entropy."
            if wants_logarithms
            else f"Remove this {first.op}. Apply it only when you want to read probabilities.",
        )
    return None


@detector(
    "softmax-over-batch",
    explains=("overconfident-start", "future-leak", *TOO_SLOW),
    once_per_graph=True,
)
def softmax_over_batch(evidence: Evidence) -> Report | None:
    graph = evidence.graph
    for prediction, examples in examples_in(graph).items():
        earlier = follow_back(graph, prediction, examples)
        for operation, axis in (earlier | follow(graph, prediction, examples)).items():
            if operation.function in SOFTMAXES and _is_across(graph, operation, axis, prediction):
                return Report(
                    message=f"{operation.op} runs along dim {operation.options['dim'][0]} of "
                    f"{operation.shape}, which counts examples and not classes.",
                    where=operation.place,
                    why="The examples then compete with each other, and no example's "
                    "probabilities add up to 1. A prediction depends on the rest of its batch.",
                    fix="Name the axis of the classes, which is usually dim=-1.",
                )
    return None


def _is_across(graph: LossGraph, softmax: GraphNode, examples: Axis, prediction: GraphNode) -> bool:
    if softmax.op not in SOFTMAXES or len(softmax.options["dim"]) != 1:
        return False
    along = axis_of(softmax.shape, softmax.options["dim"][0])
    if along == examples:
        # Ranking gives one score to each example, and contrastive losses one to each pair.
        others = [length for length in softmax.shape if length > 1]
        return len(others) > 1 and others != [examples.length] * 2
    # Sequences are often flattened on their way to the loss. Time then counts examples too.
    is_last = origin(prediction) is softmax and loss_inputs(graph).get(prediction) in CLASS_LOSSES
    is_flattened = prediction.op == "reshape" and prediction.inputs[0] is softmax
    return is_last and is_flattened and along.stride >= examples.stride
