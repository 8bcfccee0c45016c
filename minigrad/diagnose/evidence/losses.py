"""Find in a graph what the loss compares, and how a blind guess would do."""

from __future__ import annotations

import math

from minigrad.diagnose.evidence.operations import LineNames
from minigrad.diagnose.evidence.records import Fit
from minigrad.engine.graph import Node
from minigrad.recording.graph.nodes import function_of, op_of, parents_of
from minigrad.recording.training.forward import ForwardPass
from minigrad.recording.training.measure import Later, TransferBatch, known
from minigrad.runtime import backend
from minigrad.runtime.backend import Array

CLASS_LOSSES = {"cross_entropy", "nll_loss"}
BINARY_LOSSES = {"binary_cross_entropy", "binary_cross_entropy_with_logits"}
LABEL_LOSSES = CLASS_LOSSES | BINARY_LOSSES
MAX_LABELS = 256


class LossReading:
    """Reads a loss of a known kind. In a sum of several, it reads nothing."""

    def __init__(self, forward: ForwardPass, transfers: TransferBatch, lines: LineNames) -> None:
        self.fit: Later[Fit | None] = known(None)
        self.labels: Later[list[int]] = known([])
        self.tokens: Later[list[int]] = known([])
        self._transfers, self._lines = transfers, lines
        if ops := [node for node in forward.nodes if function_of(node) in LABEL_LOSSES]:
            self._read_classes(ops)
        else:
            last_layer = max((use.output.id for use in forward.uses.values()), default=0)
            self._read_error([node for node in forward.nodes if node.id > last_layer])
        lookups = (node for node in forward.nodes if op_of(node) == "index")
        if lookup := next((node for node in lookups if function_of(node) == "embedding"), None):
            self.tokens = self._integers(lookup.arguments[1][0])

    def _read_classes(self, ops: list[Node]) -> None:
        inside, result = set(ops), ops[-1]
        scores = {node.arguments[i] for node in ops for i in node.needed} - inside
        if len(scores) != 1 or result.shape or (total := result.array()) is None:
            return
        shape, is_binary = scores.pop().shape, function_of(result) in BINARY_LOSSES
        classes = 2 if is_binary else shape[min(1, len(shape) - 1)]
        examples = math.prod(shape) // (1 if is_binary else classes)
        if examples and classes > 1:
            loss, line = self._transfers.number(total), self._line(result)
            count = examples if op_of(result) == "sum" else 1
            self.fit = lambda: Fit(loss() / count, math.log(classes), examples, classes, line)
        is_multi_label = is_binary and math.prod(shape[1:]) > 1
        if not is_multi_label and (labels := _labels_in(ops)) is not None:
            self.labels = self._integers(labels)

    def _read_error(self, tail: list[Node]) -> None:
        """A difference between a prediction and a constant, in one of our losses or by hand."""
        differences = [(node, x) for node in tail if op_of(node) == "sub" for x in _constants(node)]
        if len(differences) != 1:
            return
        ((node, constant),) = differences
        error, target = node.array(), constant.array()
        if error is None or target is None or error.shape != target.shape or target.size < 2:
            return
        with backend.using(node.device):
            target = target.astype(error.dtype, copy=False)
            spread = self._transfers.size(target - target.mean())
        size, examples, line = self._transfers.size(error), target.size, self._line(node)
        self.fit = lambda: Fit(size() * size(), spread() * spread(), examples, None, line)

    def _integers(self, array: Array) -> Later[list[int]]:
        with backend.using(backend.device_of(array)):
            values = self._transfers.array(array.reshape(-1)[:MAX_LABELS])
        return lambda: [round(x) for x in values().tolist() if math.isfinite(x)]

    def _line(self, node: Node) -> str:
        return self._lines[node.source] if node.source else ""


def _labels_in(ops: list[Node]) -> Array | None:
    for node in ops:
        if op_of(node) == "index" and node.scope and node.scope.name == "gather":
            arrays = [part for part in node.arguments[1] if backend.is_array(part)]
            return arrays[min(1, len(arrays) - 1)]
        takes_target = op_of(node) in ("cross_entropy", "log_loss") or (
            op_of(node) == "mul" and function_of(node) in BINARY_LOSSES
        )
        if takes_target and (targets := _constants(node)):
            return targets[0].array()
    return None


def _constants(node: Node) -> list[Node]:
    return [parent for parent in parents_of(node) if not parent.requires_grad]
