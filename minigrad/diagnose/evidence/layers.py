"""What the layers' calls show, and the graph does not, in the forward pass before a checkup."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Any

from minigrad import nn
from minigrad.diagnose.evidence.ledger import Ledger
from minigrad.diagnose.evidence.operations import Describer
from minigrad.diagnose.evidence.records import Graph, Operation, ReshapedInput
from minigrad.engine import Tensor
from minigrad.engine.graph import Node
from minigrad.runtime.observers import state

SEQUENCE_LAYERS = (nn.RNN, nn.GRU, nn.LSTM, nn.MultiheadAttention)


def models_in(watched: Any) -> dict[str, nn.Module]:
    """The modules that were given to `watch`, by name."""
    if isinstance(watched, nn.Module):
        return {"": watched}
    if isinstance(watched, list | tuple):
        watched = {f"#{position}": member for position, member in enumerate(watched)}
    members = watched.items() if isinstance(watched, Mapping) else ()
    return {str(name): member for name, member in members if isinstance(member, nn.Module)}


class LayerNotes:
    """Keeps a note of each layer's latest call."""

    def __init__(self, describer: Describer, ledger: Ledger) -> None:
        self._describer, self._ledger = describer, ledger
        self._reshapes: dict[int, list[ReshapedInput]] = {}
        self._sequences: dict[int, tuple[int, tuple[int, int]]] = {}  # a node's id, and its axes

    def note_inputs(self, module: nn.Module, inputs: tuple[Any, ...]) -> None:
        for parameter in module._parameters.values():
            if account := self._ledger.by_id.get(id(parameter)):
                account.history.ran_under_no_grad = not state.grad_enabled
        data = inputs[0] if inputs else None
        if state.grad_enabled and isinstance(data, Tensor) and not data.requires_grad:
            self._reshapes[id(module)] = self._describer.reshapes_of(data, module)

    def note_output(self, module: nn.Module, output: Any) -> None:
        if isinstance(module, SEQUENCE_LAYERS) and isinstance(output, tuple):
            node = getattr(output[0], "grad_fn", None)
            if node and len(node.shape) == 3:
                self._sequences[id(module)] = node.id, (1, 0) if module.batch_first else (0, 1)

    def complete(self, graph: Graph, made: dict[Node, Operation]) -> None:
        """Add the notes to the graph of this forward pass."""
        graph.reshaped_inputs = [each for found in self._reshapes.values() for each in found]
        axes = dict(self._sequences.values())
        for node, operation in made.items():
            operation.sequence_axes = axes.get(node.id)

    def clear(self) -> None:
        self._reshapes.clear()
        self._sequences.clear()
