"""Examples get mixed: by a reshape, or by a sequence layer that runs across the batch."""

from minigrad.diagnose.common import TOO_SLOW, layer_name
from minigrad.diagnose.graph.axes import Axis, axis_of, boundaries, dim_of, follow, follow_back
from minigrad.diagnose.graph.reading import loss_inputs, predictions
from minigrad.diagnose.registry import Report, detector
from minigrad.recording.graph.record import GraphNode
from minigrad.recording.training.evidence.losses import CLASS_LOSSES
from minigrad.recording.training.evidence.records import Checkup, Evidence, LossGraph
from minigrad.runtime.backend import Shape

RESHAPES = {"reshape", "view", "view_as", "reshape_as"}


def examples_in(graph: LossGraph) -> dict[GraphNode, Axis]:
    """The predictions, each with its axis of examples. A sequence's may be first or second."""
    losses = loss_inputs(graph)
    return {
        each: axis_of(each.shape, 0)
        for each in predictions(graph)
        if each.shape[:1] > (1,) and (len(each.shape) != 3 or losses.get(each) in CLASS_LOSSES)
    }


@detector("batch-mixing", explains=("overfitting", "future-leak", *TOO_SLOW), once_per_graph=True)
def batch_mixing(evidence: Evidence) -> Report | None:
    return _by_sequence_layer(evidence) or _by_reshape(evidence.graph)


def _by_reshape(graph: LossGraph) -> Report | None:
    for prediction, examples in examples_in(graph).items():
        found = follow_back(graph, prediction, examples)
        for operation, axis in found.items():
            if operation.function in RESHAPES and _scrambles(graph, operation, axis):
                return _reshape_report(operation.inputs[0].shape, operation.shape, operation.place)
        for data in graph.reshaped_inputs:
            count, before, after = examples.length, data.before, data.after
            is_split = boundaries(before) <= boundaries(after)
            if before[:1] == (count,) and count in after[1:] and after[0] % count and not is_split:
                where = f"the input of {layer_name(data.layer)} ({data.line})"
                return _reshape_report(before, after, where)
    return None


def _scrambles(graph: LossGraph, reshape: GraphNode, axis: Axis) -> bool:
    """The input has an axis as long as the batch, but the examples are not read along it."""
    source = reshape.inputs[0]
    if reshape.op != "reshape" or dim_of(reshape.shape, axis) is None:
        return False
    edges = boundaries(source.shape)
    is_aligned = {axis.stride, axis.stride * axis.length} <= edges
    if is_aligned or axis.length not in source.shape or edges <= boundaries(reshape.shape):
        return False
    # This reshape may only undo an earlier one.
    earlier = follow_back(graph, source, axis).items()
    return not any(x.function in RESHAPES and _was_whole(x, moved) for x, moved in earlier)


def _was_whole(reshape: GraphNode, axis: Axis) -> bool:
    return dim_of(reshape.inputs[0].shape, axis) is not None


def _reshape_report(before: Shape, after: Shape, where: str) -> Report:
    return Report(
        message=f"A reshape from {before} to {after} mixes different examples.",
        where=where,
        why="view and reshape keep the numbers in their order, and only cut them up anew. Each "
        "prediction is then made from pieces of other examples.",
        fix="To move an axis, use transpose or permute. Reshape only to merge or split axes that "
        "are neighbours.",
    )


def _by_sequence_layer(evidence: Evidence) -> Report | None:
    graph = evidence.graph
    for output, axes in graph.sequence_axes.items():
        time, batch = (axis_of(output.shape, dim) for dim in axes)
        if time.length == 1 or batch.length == 1:
            continue
        times, batches = follow(graph, output, time), follow(graph, output, batch)
        for prediction in predictions(graph):
            if prediction in times and _is_swapped(prediction, batches, evidence.checkups[-1]):
                return _sequence_report(output, time, batch, is_batch_first=axes == (1, 0))
    return None


def _is_swapped(prediction: GraphNode, batches: dict[GraphNode, Axis], checkup: Checkup) -> bool:
    """Given that the layer's time axis reaches the prediction: is it really the batch?"""
    if prediction not in batches:
        return True  # as in `out[:, -1]`: one prediction for each of what it took for time steps
    # In a language model both axes stay. But along time, each label is the next token.
    batch, labels, tokens = batches[prediction], checkup.labels, checkup.tokens
    if len(prediction.shape) != 2 or batch.stride != prediction.shape[1]:
        return False
    return _agreement(labels, tokens[1:]) > 0.7 and _agreement(labels, tokens[batch.length :]) < 0.5


def _agreement(first: list[int], second: list[int]) -> float:
    """The share of equal pairs; with too few to tell, a half."""
    pairs = list(zip(first, second, strict=False))
    return sum(a == b for a, b in pairs) / len(pairs) if len(pairs) >= 16 else 0.5


def _sequence_report(output: GraphNode, time: Axis, batch: Axis, is_batch_first: bool) -> Report:
    return Report(
        message=f"{layer_name(output.layer)} runs across the batch: it takes {time.length} "
        f"examples for time steps, and {batch.length} time steps for examples.",
        where=output.place,
        why=f"With batch_first={is_batch_first}, {output.layer_class} reads its input as "
        f"{'(batch, time, features)' if is_batch_first else '(time, batch, features)'}. Each "
        "example then sees other examples instead of its own past.",
        fix=f"Pass batch_first={not is_batch_first} to {output.layer_class}, or transpose its "
        "input and its output.",
    )
