"""Find in a graph what the loss compares, and how a blind guess would do."""

import math
import operator
from collections.abc import Iterator
from typing import NamedTuple

from minigrad.recording.graph.record import GraphNode
from minigrad.recording.training.evidence.records import Fit
from minigrad.recording.training.forward import ForwardGraph
from minigrad.recording.training.measure import TransferBatch
from minigrad.runtime import backend
from minigrad.runtime.backend import Array

CLASS_LOSSES = {"cross_entropy", "nll_loss"}
BINARY_LOSSES = {"binary_cross_entropy", "binary_cross_entropy_with_logits"}
LABEL_LOSSES = CLASS_LOSSES | BINARY_LOSSES
LOSSES = LABEL_LOSSES | {"mse_loss", "l1_loss", "smooth_l1_loss", "huber_loss"}
PRODUCTS = {"matmul", "linear", "conv2d", "lstm", "gru"}
MAX_LABELS = 256


class Choice(NamedTuple):
    """Scores with the classes along `dim`, and the class that is right for each example."""

    scores: GraphNode
    dim: int
    labels: Array
    line: str


def read_fit(forward: ForwardGraph, transfers: TransferBatch) -> Fit | None:
    """Read a loss of a known kind. Of a sum of several, read nothing."""
    if ops := [node for node in forward.nodes if node.function in LABEL_LOSSES]:
        return _fit_of_classes(ops, forward, transfers)
    return _fit_of_error(forward, transfers)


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


def _fit_of_error(forward: ForwardGraph, transfers: TransferBatch) -> Fit | None:
    if (found := _error_in(forward)) is None:
        return None
    error, target, line = found
    with backend.using(backend.device_of(error)):
        target = target.astype(error.dtype, copy=False)
        sizes = transfers.size(error), transfers.size(target - target.mean())
    loss, blind = (transfers.then(operator.mul, size, size) for size in sizes)
    return Fit(loss, blind, target.size, None, line)


def _error_in(forward: ForwardGraph) -> tuple[Array, Array, str] | None:
    """A difference between a prediction and a constant, in one of our losses or by hand."""
    last_layer = max((forward.live[use.output].id for use in forward.uses.values()), default=0)
    tail = [node for node, live in forward.live.items() if live.id > last_layer and node.inputs]
    differences = [(node, x) for node in tail if node.op == "sub" for x in _constants(node)]
    if len(differences) != 1:
        return None
    ((node, constant),) = differences
    error, target = forward.value_of(node), forward.value_of(constant)
    if error is None or target is None or error.shape != target.shape or target.size < 2:
        return None
    return error, target, node.line


def choice_in(forward: ForwardGraph) -> Choice | None:
    """Where the loss picks each example's class, be it ours or one written by hand."""
    for node in forward.nodes:
        if (node.op == "cross_entropy" or _weighs_logarithms(node)) and _constants(node):
            scores = next(x for x in node.inputs if x.role != "constant")
            labels = forward.value_of(_constants(node)[0])
            dim = min(1, len(scores.shape) - 1) if node.is_fused else len(scores.shape) - 1
            if labels is not None and labels.dtype.kind == "i" and node.is_fused:
                return Choice(scores, dim, labels, node.line)
            if (
                labels is not None
                and labels.shape == scores.shape
                and dim
                and labels.shape[dim] > 1
            ):
                with backend.using(backend.device_of(labels)):  # they are one-hot, or near it
                    return Choice(scores, dim, labels.argmax(axis=dim), node.line)
        elif node.op == "index":
            scores, key = node.inputs[0], forward.live[node].arguments[1]
            is_ours = node.function in CLASS_LOSSES
            is_pick = len(key) == len(scores.shape) > 1 and all(map(backend.is_array, key))
            if is_pick and (is_ours or scores.op in ("softmax", "log_softmax", "log", "div")):
                dim = 1 if is_ours else len(key) - 1
                return Choice(scores, dim, key[dim], node.line)
    return None


def labels_in(forward: ForwardGraph, choice: Choice | None) -> Array | None:
    """The classes that the loss was given, if each example has one."""
    if choice:
        return choice.labels
    ours = [x for x in forward.nodes if x.function in BINARY_LOSSES and x.op in ("log_loss", "mul")]
    by_hand = [*filter(_weighs_logarithms, forward.nodes)]  # y * log(p) + (1 - y) * log(1 - p)
    for node in ours or by_hand * (len(by_hand) == 2):
        if targets := _constants(node):
            return forward.value_of(targets[0]) if math.prod(node.shape[1:]) == 1 else None
    return None


def _weighs_logarithms(node: GraphNode) -> bool:
    return node.op == "mul" and any(x.op in ("log", "log_softmax") for x in node.inputs)


def numbers_to_predict(forward: ForwardGraph) -> Array | None:
    """The targets of a regression, if each example has one."""
    found = _error_in(forward)
    return found[1] if found and math.prod(found[1].shape[1:]) == 1 else None


def applies_weights(node: GraphNode) -> bool:
    is_product = node.op in PRODUCTS or (node.op == "mul" and not node.layer_class)
    return is_product and bool(node.shape) and any(x.is_weights for x in node.inputs)


def data_inputs(forward: ForwardGraph) -> Iterator[tuple[GraphNode, Array]]:
    """Each op where data enters the model, with that data: numbers, or the ids of a lookup."""
    for i, node in enumerate(forward.nodes):
        if node.op == "index" and node.role == "data" and node.inputs[0].is_weights:
            ids, *others = forward.live[node].arguments[1]
            if backend.is_array(ids) and ids.dtype.kind == "i" and not others:
                if node.function == "embedding":  # which flattens them, until its last op
                    shaped = next(x for x in forward.nodes[i:] if x.op == "reshape")
                    ids = ids.reshape(shaped.shape[:-1])
                yield node, ids
        elif applies_weights(node):
            for constant in _constants(node)[:1]:
                if (data := forward.value_of(constant)) is not None and data.dtype.kind == "f":
                    yield node, data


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
