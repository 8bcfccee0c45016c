"""Find in a graph what the loss compares, and how a blind guess would do."""

import math
import operator

from minigrad.recording.graph.record import GraphNode
from minigrad.recording.training.evidence.records import Fit
from minigrad.recording.training.forward import ForwardGraph
from minigrad.recording.training.measure import TransferBatch
from minigrad.runtime import backend
from minigrad.runtime.backend import Array

CLASS_LOSSES = {"cross_entropy", "nll_loss"}
BINARY_LOSSES = {"binary_cross_entropy", "binary_cross_entropy_with_logits"}
LABEL_LOSSES = CLASS_LOSSES | BINARY_LOSSES
MAX_LABELS = 256


def read_fit(forward: ForwardGraph, transfers: TransferBatch) -> Fit | None:
    """Read a loss of a known kind. Of a sum of several, read nothing."""
    if ops := [node for node in forward.nodes if node.function in LABEL_LOSSES]:
        return _fit_of_classes(ops, forward, transfers)
    last_layer = max((forward.live[use.output].id for use in forward.uses.values()), default=0)
    tail = [node for node, live in forward.live.items() if live.id > last_layer and node.inputs]
    return _fit_of_error(tail, forward, transfers)


def _fit_of_classes(
    ops: list[GraphNode], forward: ForwardGraph, transfers: TransferBatch
) -> Fit | None:
    result, total = ops[-1], forward.value_of(ops[-1])
    scores = {x for node in ops for x in node.inputs if x.role != "constant"} - set(ops)
    if len(scores) != 1 or result.shape or total is None:
        return None
    shape, is_binary = scores.pop().shape, result.function in BINARY_LOSSES
    classes = 2 if is_binary else shape[min(1, len(shape) - 1)]
    examples = math.prod(shape) // (1 if is_binary else max(classes, 1))
    if not examples or classes < 2:
        return None
    is_summed = result.op == "sum" or result.options.get("reduction") == "sum"
    loss = transfers.then(operator.truediv, transfers.number(total), examples if is_summed else 1)
    return Fit(loss, math.log(classes), examples, classes, result.line)


def _fit_of_error(
    tail: list[GraphNode], forward: ForwardGraph, transfers: TransferBatch
) -> Fit | None:
    """A difference between a prediction and a constant, in one of our losses or by hand."""
    differences = [(node, x) for node in tail if node.op == "sub" for x in _constants(node)]
    if len(differences) != 1:
        return None
    ((node, constant),) = differences
    error, target = forward.value_of(node), forward.value_of(constant)
    if error is None or target is None or error.shape != target.shape or target.size < 2:
        return None
    with backend.using(backend.device_of(error)):
        target = target.astype(error.dtype, copy=False)
        sizes = transfers.size(error), transfers.size(target - target.mean())
    loss, blind = (transfers.then(operator.mul, size, size) for size in sizes)
    return Fit(loss, blind, target.size, None, node.line)


def labels_in(forward: ForwardGraph) -> Array | None:
    """The classes that the loss was given, if each example has one."""
    for node in forward.nodes:
        if node.function in CLASS_LOSSES and node.op == "index":  # it picks each example's class
            arrays = [part for part in forward.live[node].arguments[1] if backend.is_array(part)]
            if len(arrays) > 1:
                return arrays[1]
        is_binary = node.function in BINARY_LOSSES and node.op in ("log_loss", "mul")
        if (is_binary or node.op == "cross_entropy") and (targets := _constants(node)):
            if is_binary:
                has_one_each = math.prod(node.shape[1:]) == 1
            else:  # the targets may be probabilities
                has_one_each = targets[0].shape != node.inputs[0].shape
            return forward.value_of(targets[0]) if has_one_each else None
    return None


def tokens_in(forward: ForwardGraph) -> Array | None:
    """The ids that the first embedding looked up."""
    lookups = (x for x in forward.nodes if (x.function, x.op) == ("embedding", "index"))
    return next((forward.live[node].arguments[1][0] for node in lookups), None)


def first_integers(array: Array | None, transfers: TransferBatch) -> list[int]:
    if array is None:
        return []
    with backend.using(backend.device_of(array)):
        values = transfers.array(array.reshape(-1)[:MAX_LABELS])
    return transfers.then(lambda xs: [round(x) for x in xs.tolist() if math.isfinite(x)], values)


def _constants(node: GraphNode) -> list[GraphNode]:
    return [x for x in node.inputs if x.role == "constant"]
