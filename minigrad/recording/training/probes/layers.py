"""How activations, weights and gradients are spread, and how many units have stopped learning."""

import operator

from minigrad.recording.training.forward import ForwardGraph
from minigrad.recording.training.last_step import Gradients
from minigrad.recording.training.measure import thin_out
from minigrad.recording.training.model import WatchedLayer
from minigrad.recording.training.probes.base import Probe
from minigrad.recording.training.records import Activations
from minigrad.runtime import backend
from minigrad.runtime.backend import Array

# Beyond these outputs, the function's slope is under 5% of its steepest.
FLAT_BEYOND = {"tanh": (-0.9747, 0.9747), "sigmoid": (0.01266, 0.98734)}


class ParameterProbe(Probe):
    """Histograms of each parameter and of its gradient."""

    def before_update(self) -> None:
        for parameter in self.model.detailed_parameters():
            self.sample.weights[parameter.name] = self.transfers.histogram(parameter.weights())
            if (gradient := parameter.gradient()) is not None:
                self.sample.gradients[parameter.name] = self.transfers.histogram(gradient)

    def after_last_step(self, gradients: Gradients, has_weights: bool) -> None:
        for parameter in self.model.detailed_parameters():
            if has_weights:
                self.sample.weights[parameter.name] = self.transfers.histogram(parameter.weights())
            if (gradient := gradients[parameter]) is not None:
                self.sample.gradients[parameter.name] = self.transfers.histogram(gradient)


class ActivationProbe(Probe):
    """A histogram of each layer's output, with its shares of dead or saturated units."""

    def before_backward(self, forward: ForwardGraph) -> None:
        for layer in self.model.detailed_layers:
            use = forward.uses.get(layer)
            output = forward.value_of(use.output) if use else None
            if use and output is not None and output.size:
                with backend.using(backend.device_of(output)):
                    self.sample.activations[layer.name] = self._measure(layer, use.function, output)

    def _measure(self, layer: WatchedLayer, function: str | None, output: Array) -> Activations:
        dead = saturated = None
        if function == "relu" and output.ndim > 1:
            units = _axis_of_units(layer, output)
            highest = output.max(axis=tuple(i for i in range(output.ndim) if i != units))
            dead = self._share(highest <= 0)
        if function in FLAT_BEYOND:
            values, (low, high) = thin_out(output), FLAT_BEYOND[function]
            saturated = self._share((values < low) | (values > high))
        return Activations(function, self.transfers.histogram(output), dead, saturated)

    def _share(self, mask: Array) -> float:
        return self.transfers.then(operator.truediv, self.transfers.number(mask.sum()), mask.size)


def _axis_of_units(layer: WatchedLayer, output: Array) -> int:
    """Convolutions put their channels after the batch; other layers put their features last."""
    has_channels = len(layer.parameters[0].shape) > 2 or layer.kind.startswith("BatchNorm")
    return 1 if has_channels or output.ndim == 4 else output.ndim - 1
