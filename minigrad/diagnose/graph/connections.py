"""Layers that are cut off from the loss, or that add nothing to the one before."""

import math

from minigrad.diagnose.common import TOO_SLOW, is_enough, layer_name, names
from minigrad.diagnose.graph.reading import REARRANGING, predictions, weights_of
from minigrad.diagnose.registry import Report, detector
from minigrad.recording.graph.record import GraphNode
from minigrad.recording.training.evidence.records import Evidence, LossGraph

PASSES = 100  # a head or an expert may go unused for a while
FLAT = {"round", "floor", "ceil", "sign"}
DENSE = {"linear", "matmul", "mm"}
CONVOLUTIONS = {"conv1d", "conv2d"}


@detector("no-gradient", explains=("symmetric-init", *TOO_SLOW))
def no_gradient(evidence: Evidence) -> Report | None:
    return _behind_flat_op(evidence.graph) or _outside_the_graph(evidence)


def _outside_the_graph(evidence: Evidence) -> Report | None:
    """A layer that runs under no_grad, is moved by other means or was left out, is meant to be."""
    loop = evidence.loop
    cut_off = [
        p.name
        for p in loop.parameters
        if p.is_trainable and not (p.gradients or p.has_moved or p.ran_under_no_grad)
        if p.in_optimizer or not (loop.optimizer or p.hidden_in)
    ]
    if not cut_off or not loop.updates or not is_enough(evidence, loop.passes, PASSES):
        return None
    return Report(
        message=f"No gradient has reached {names(cut_off)} in {loop.passes} backward passes.",
        where=names(cut_off),
        why="The loss does not depend on it through the graph, so it cannot learn. Either forward "
        "never uses it, or its result is cut off by detach(), .data, .numpy() or mg.tensor(...).",
        fix="Check that forward uses the layer, and keep its result a tensor all the way to the "
        "loss. To freeze it on purpose, call requires_grad_(False).",
    )


def _behind_flat_op(graph: LossGraph) -> Report | None:
    flat = [operation for operation in graph.operations if operation.op in FLAT]
    if not flat:
        return None
    reached = set(graph.operations[-1:])
    for operation in reversed(graph.operations):
        if operation in reached and operation.op not in FLAT:
            reached.update(operation.inputs)
    cut_off = [
        x.parameter for x in graph.operations if x.parameter and x.is_weights and x not in reached
    ]
    if not cut_off:
        return None
    return Report(
        message=f"The gradient of {names(cut_off)} is always zero: it has to pass {flat[-1].op}.",
        where=flat[-1].place,
        why=f"{flat[-1].op} is flat between its jumps, so its slope is zero.",
        fix="Train on the smooth value, and round only to report. Or let the gradient skip the "
        f"op: x + (x.{flat[-1].op}() - x).detach().",
    )


@detector("no-nonlinearity", once_per_graph=True)
def no_nonlinearity(evidence: Evidence) -> Report | None:
    graph = evidence.graph
    for second in filter(_is_linear_layer, graph.operations):
        first = _layer_before(graph, second)
        if first is None or _name(first) == _name(second):
            continue
        if _is_redundant(first, second) or _is_linear_network(graph, first):
            return Report(
                message=f"There is no nonlinearity between {_name(first)} and {_name(second)}.",
                where=second.place,
                why="Two linear maps in a row are one linear map, so the second layer adds "
                "nothing that the first could not learn alone.",
                fix="Put an activation such as nn.ReLU() between them, and use its result: "
                "x = F.relu(x).",
            )
    return None


def _is_linear_layer(operation: GraphNode) -> bool:
    """Attention and recurrent layers have products inside them too, which do not count."""
    is_plain = operation.layer_class in ("", "Linear", "Conv1d", "Conv2d")
    return is_plain and operation.function in DENSE | CONVOLUTIONS and bool(weights_of(operation))


def _layer_before(graph: LossGraph, operation: GraphNode) -> GraphNode | None:
    """The layer whose output reaches `operation`, and nothing else, with no bend on the way."""
    while data := [x for x in operation.inputs if x.role == "data"]:
        operation = data[0]
        if len(data) > 1 or len(graph.users[operation]) > 1:
            return None
        if _is_linear_layer(operation):
            return operation
        if not _is_affine(operation):
            return None
    return None


def _is_affine(operation: GraphNode) -> bool:
    adds_bias = operation.op == "add" and any(x.is_weights for x in operation.inputs)
    is_part = operation.function in {"dropout", "dropout2d"} | DENSE | CONVOLUTIONS
    return operation.op in REARRANGING or adds_bias or (is_part and operation.op != "matmul")


def _is_redundant(first: GraphNode, second: GraphNode) -> bool:
    """A narrow middle is a way to save weights or to force a code, and so is meant."""
    if not {first.function, second.function} <= DENSE:
        return False
    (inputs, middle), (taken, outputs) = _widths(first), _widths(second)
    return middle == taken and middle >= min(inputs, outputs)


def _widths(product: GraphNode) -> tuple[int, int]:
    """Its numbers of inputs and of outputs."""
    weights = weights_of(product)
    assert weights is not None
    rows, columns = weights.shape[-2:]
    is_on_the_right = product.op == "matmul" and weights is product.inputs[1]
    return (rows, columns) if is_on_the_right else (columns, rows)


def _is_linear_network(graph: LossGraph, first: GraphNode) -> bool:
    """Convolutions may be stacked to widen their view, but not with no bend in the whole model."""
    ends = predictions(graph)
    if first.function not in CONVOLUTIONS or len(ends) != 1:
        return False
    model = graph.operations[: graph.operations.index(ends[0]) + 1]
    is_wide = math.prod(first.shape) >= math.prod(ends[0].shape)
    return is_wide and all(_is_affine(x) or _is_linear_layer(x) for x in model if x.role == "data")


def _name(product: GraphNode) -> str:
    weights = weights_of(product)
    while weights is not None and weights.inputs:
        weights = weights.inputs[0]
    name = (weights and weights.parameter) or product.layer or "a matrix"
    return layer_name(name.removesuffix(".weight"))
