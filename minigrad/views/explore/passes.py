"""Run one input through a model and the gradient back, and leave the model as it was."""

import traceback
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, contextmanager
from typing import Any

from minigrad.engine import Tensor
from minigrad.engine.graph import backward_order
from minigrad.nn import Module
from minigrad.recording.graph.nodes import line_text
from minigrad.runtime import backend, provenance
from minigrad.runtime.grad_mode import enable_grad
from minigrad.views.common.trial import trial
from minigrad.views.explore.inputs import copied
from minigrad.views.explore.prediction import Prediction, Target
from minigrad.views.explore.sequences import find_attention, find_recurrences, gradients_at
from minigrad.views.explore.trace import Activation, TooLargeError, Tracer, leaves


class Pass:
    """Both passes, as NumPy arrays. It holds no graph."""

    def __init__(
        self, model: Module, inputs: Sequence[Any], target: Target, position: int | None = None
    ) -> None:
        self.error: Exception | None = None
        self.error_line = ""
        self.prediction: Prediction | None = None
        with _borrowed(model), enable_grad():
            inputs = copied(list(inputs), tracked=True)
            tracer, output = Tracer(model, inputs), None
            try:
                with trial(tracer, evaluating=True):
                    output = model(*inputs)
            except TooLargeError:
                raise
            except Exception as error:
                self.error, self.error_line = error, _users_line(error)
            self.output = next(filter(None, map(tracer.find, leaves(output, Tensor))), None)
            self.root, self._paths = tracer.root, tracer.paths
            self.inputs, self.activations = tracer.inputs, tracer.activations
            with trial(evaluating=True):
                if self.output:
                    self.prediction = Prediction(self.output, target, position)
                goal = self.prediction.goal(output) if self.prediction else None
                self._go_back(model, goal)

    def _go_back(self, model: Module, goal: Tensor | None) -> None:
        nodes = backward_order(x.node for x in self.activations if x.node)[::-1]
        self.attention = find_attention(nodes, self._paths)
        recurrences = find_recurrences(nodes, {id(x): name for name, x in model.named_parameters()})
        activations = [*self.activations, *(x.weights for x in self.attention)]
        wanted = [x.node for x in activations if x.node]
        wanted += [node for recurrence in recurrences for node in recurrence.wanted()]
        found = {}
        if goal is not None and goal.requires_grad:
            found = gradients_at(wanted, goal.node, backend.one_like(goal.array))
        self.recurrences = [(each.name, each.series(found)) for each in recurrences]
        for x in activations:
            if x.node in found:
                x.gradient = backend.to_host(found[x.node]).copy()
            x.node = None

    def by_layer(self) -> dict[str, Activation]:
        """Each module's output, under its name in the model. Of several calls, the last counts."""
        paths = {x: self._paths.get(id(x.module)) for x in self.root.walk()}
        return {path: x.output for x, path in paths.items() if x.output and path is not None}


@contextmanager
def _borrowed(model: Module) -> Iterator[None]:
    """Undo what `forward` assigns, such as a hidden state that it keeps for the next call.

    The weights are unfrozen meanwhile, since token ids and a first state start no graph.
    """
    with ExitStack() as undo:
        for module in model.modules():
            undo.callback(_restore, vars(module), dict(vars(module)))
        for frozen in model.parameters():
            if not frozen.requires_grad and frozen.is_floating_point():
                undo.callback(frozen.requires_grad_().requires_grad_, False)
        yield


def _restore(attributes: dict[str, Any], former: dict[str, Any]) -> None:
    for name in attributes.keys() - former.keys():
        del attributes[name]
    attributes.update(former)


def _users_line(error: Exception) -> str:
    lines, entry = [""], error.__traceback__
    while entry:
        code = entry.tb_frame.f_code
        if code.co_name == "forward" and not code.co_filename.startswith(provenance.PACKAGE):
            lines.append(line_text((code, entry.tb_lasti)))
        entry = entry.tb_next
    traceback.clear_frames(error.__traceback__)  # they hold the graph
    return lines[-1]
