"""Note whether the layers that care about `train()` and `eval()` run in the mode that fits."""

from typing import Any

from minigrad import nn
from minigrad.recording.graph.nodes import line_text
from minigrad.recording.training.evidence.records import Loop
from minigrad.runtime import provenance
from minigrad.runtime.observers import state


def is_modal(module: nn.Module) -> bool:
    """Whether `eval()` changes what this layer computes."""
    if isinstance(module, nn.Dropout | nn.Dropout2d):
        return module.p > 0
    if isinstance(module, nn.BatchNorm1d | nn.BatchNorm2d):
        return module.track_running_stats
    if isinstance(module, nn.RNN | nn.GRU | nn.LSTM):
        return module.dropout > 0 and module.num_layers > 1
    return isinstance(module, nn.MultiheadAttention) and module.dropout > 0


class Modes:
    """A layer counts only while its whole model is in the same mode: one set apart is meant."""

    def __init__(self, models: dict[str, nn.Module], loop: Loop) -> None:
        self.layers = {
            id(layer): (f"{path} ({type(layer).__name__})".lstrip(), model)
            for prefix, model in models.items()
            for path, layer in model.named_modules(prefix=prefix)
            if is_modal(layer)
        }
        self._loop = loop
        self._calls_in_train: dict[int, int] = {}  # of each layer, since the last pass
        self._has_run_in_eval = self._pass_was_in_eval = False
        self._last_evaluation = -1

    def note_call(self, layer: nn.Module, inputs: tuple[Any, ...], step: int) -> None:
        loop = self._loop
        name, model = self.layers[id(layer)]
        loop.calls_in_eval += not model.training
        if layer.training != model.training:
            return
        if state.grad_enabled and layer.training:
            self._calls_in_train[id(layer)] = self._calls_in_train.get(id(layer), 0) + 1
        elif state.grad_enabled:
            if not _is_being_trained(layer, inputs, model):
                return
            self._has_run_in_eval = True
        elif layer.training and step != self._last_evaluation:
            self._last_evaluation = step
            loop.steps_evaluating_in_train += 1
            loop.evaluation_line = line_text(_outermost_call())
        loop.modal_layer = name

    def note_pass(self) -> None:
        self._pass_was_in_eval = self._has_run_in_eval and not self._calls_in_train
        self._loop.calls_without_pass += min(self._calls_in_train.values(), default=1) - 1
        self._has_run_in_eval = False
        self._calls_in_train.clear()

    def note_update(self) -> None:
        """Only the last pass before an update counts: earlier ones may have served an attack."""
        loop = self._loop
        loop.updates_in_eval = loop.updates_in_eval + 1 if self._pass_was_in_eval else 0


def _is_being_trained(layer: nn.Module, inputs: tuple[Any, ...], model: nn.Module) -> bool:
    if any(parameter.requires_grad for parameter in layer.parameters()):
        return True
    follows_training = any(getattr(x, "requires_grad", False) for x in inputs)
    return follows_training and any(parameter.requires_grad for parameter in model.parameters())


def _outermost_call() -> provenance.Source:
    """The user's line that called the model, rather than one inside its `forward`."""
    frame = provenance.user_frame()
    while frame.f_back and (
        frame.f_code.co_name == "forward" or frame.f_code.co_filename.startswith(provenance.PACKAGE)
    ):
        frame = frame.f_back
    return frame.f_code, frame.f_lasti
