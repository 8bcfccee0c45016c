"""Keep each new graph for the detectors, with what the layers' calls show and it does not."""

from collections.abc import Iterator, Sequence
from typing import Any
from weakref import WeakSet

import numpy as np

from minigrad import nn
from minigrad.engine import Tensor
from minigrad.engine.graph import Node, Version
from minigrad.engine.tensor import tensors_in
from minigrad.recording.graph.nodes import line_text, module_call
from minigrad.recording.graph.record import GraphNode
from minigrad.recording.training.evidence.loop import LoopCounter
from minigrad.recording.training.evidence.losses import LABEL_LOSSES, applies_weights
from minigrad.recording.training.evidence.records import LossGraph, ReshapedInput
from minigrad.recording.training.forward import ForwardGraph
from minigrad.recording.training.measure import TransferBatch
from minigrad.runtime import backend, provenance
from minigrad.runtime.backend import Array, Shape
from minigrad.runtime.observers import state

MAX_GRAPHS = 4  # structures that are kept in one run
MAX_NODES = 20_000
MAX_RANGES = 16  # the last ones
MAX_POWERS = 12
SEQUENCE_LAYERS = (nn.RNN, nn.GRU, nn.LSTM, nn.MultiheadAttention)


class GraphNotes:
    """Notes each layer's latest call, in the forward pass before a checkup."""

    def __init__(self, names: dict[int, str], counter: LoopCounter) -> None:
        self._names, self._counter = names, counter
        self._reshapes: dict[int, list[ReshapedInput]] = {}
        self._sequences: dict[int, tuple[int, Shape]] = {}  # a node's id, and its axes
        self._structures: set[int] = set()
        self._powers: WeakSet[Version] = WeakSet()

    def note_op(self, name: str, arguments: Sequence[Any], output: Any) -> None:
        """A model's own `x**4` is no input, although no graph records where it came from."""
        is_joined = name in ("cat", "stack", "column_stack", "hstack")
        if name in ("pow", "square", "exp") or (
            is_joined and any(x._version in self._powers for x in tensors_in(arguments))
        ):
            self._powers.add(output._version)

    def note_inputs(self, module: nn.Module, inputs: tuple[Any, ...]) -> None:
        for parameter in module._parameters.values():
            if tracker := self._counter.by_id.get(id(parameter)):
                tracker.history.ran_under_no_grad = not state.grad_enabled
        data = inputs[0] if inputs else None
        if state.grad_enabled and isinstance(data, Tensor) and not data.requires_grad:
            layer = self._names.get(id(module)) or type(module).__name__
            self._reshapes[id(module)] = list(_reshapes_of(data, layer))

    def note_output(self, module: nn.Module, output: Any) -> None:
        if isinstance(module, SEQUENCE_LAYERS) and isinstance(output, tuple):
            node = getattr(output[0], "grad_fn", None)
            if node and len(node.shape) == 3:
                self._sequences[id(module)] = node.id, (1, 0) if module.batch_first else (0, 1)

    def new_graph(self, forward: ForwardGraph, transfers: TransferBatch) -> LossGraph | None:
        """The graph with the notes so far, unless its structure has been seen."""
        reshapes = [each for found in self._reshapes.values() for each in found]
        axes = dict(self._sequences.values())
        self._reshapes, self._sequences = {}, {}
        structure = hash(tuple(node.op for node in forward.nodes))
        is_new = structure not in self._structures and len(self._structures) < MAX_GRAPHS
        if not is_new or not isinstance(forward.loss, Tensor) or len(forward.nodes) > MAX_NODES:
            return None
        self._structures.add(structure)
        graph, live = forward.named, forward.live.items()
        inputs = (x for op in graph.nodes if applies_weights(op) for x in op.inputs)
        given = (x for x in inputs if x.role == "constant")
        data = {
            x: forward.value_of(x) for x in given if forward.live[x].version not in self._powers
        }
        scores = [*_scores_and_targets(graph.nodes)][-MAX_RANGES:]
        return LossGraph(
            graph.nodes,
            graph.scopes,
            graph.sites,
            input_sizes={x: _input_size(data[x], transfers) for x in data if data[x] is not None},
            score_ranges={x: transfers.range(forward.value_of(x)) for x in scores},
            sequence_axes={node: axes[x.id] for node, x in live if x.id in axes},
            reshaped_inputs=reshapes,
            lost_layers=[node for node, x in live if _is_in_lost_layer(x)],
        )


def _scores_and_targets(nodes: list[GraphNode]) -> Iterator[GraphNode]:
    for node in nodes:
        if node.function in LABEL_LOSSES or node.op in ("softmax", "log_softmax", "sigmoid"):
            yield from (x for x in node.inputs if x.function not in LABEL_LOSSES)


def _input_size(data: Array, transfers: TransferBatch) -> float:
    """Of columns that are powers of one another, as in a polynomial, the smallest counts."""
    if data.ndim != 2 or not 1 < data.shape[1] <= MAX_POWERS < len(data):
        return transfers.size(data)
    with backend.using(backend.device_of(data)):
        return transfers.then(_size_of_base, transfers.size(data), transfers.array(data[:256]))


@np.errstate(all="ignore")
def _size_of_base(size: float, rows: Array) -> float:
    rows = rows[rows.all(axis=1)][:, rows.std(axis=0) > 0].astype(np.float64)
    if min(rows.shape) < 2 or np.corrcoef(np.log(abs(rows)).T).min() < 0.9999:
        return size
    return float(np.sqrt(np.square(rows).mean(axis=0)).min())


def _reshapes_of(data: Tensor, layer: str) -> Iterator[ReshapedInput]:
    """The reshapes that made a view. Data wants no gradient, so no graph has them."""
    if data._view is None:
        return
    steps, array = [data._view.last_step], data._view.base.array
    while steps[0].earlier:
        steps.insert(0, steps[0].earlier)
    for step in steps:
        with backend.using(data.device):
            before, array = array.shape, step.op.forward(array, *step.options)
        if step.op.name == "reshape":
            yield ReshapedInput(layer, before, array.shape, line_text(provenance.user_source()))


def _is_in_lost_layer(node: Node) -> bool:
    """Whether it read a parameter of a module, and neither outlived the forward pass."""
    call, leaves = module_call(node.scope), (node.arguments[i] for i in node.needed)
    is_gone = call is not None and call.module is None
    return is_gone and any(leaf.op is None and leaf.owner() is None for leaf in leaves)
