"""How activations, weights and gradients are spread, and how many units have stopped learning."""

from __future__ import annotations

from minigrad.recording.training.forward import ForwardPass
from minigrad.recording.training.measure import Later, thin_out
from minigrad.recording.training.probes.base import Probe
from minigrad.recording.training.records import Activations, Histogram, Sample
from minigrad.recording.training.subject import Layer
from minigrad.runtime import backend
from minigrad.runtime.backend import Array

# Beyond these outputs, the function's slope is under 5% of its steepest.
FLAT_BEYOND = {"tanh": (-0.9747, 0.9747), "sigmoid": (0.01266, 0.98734)}


class ParameterProbe(Probe):
    """Histograms of each parameter and of its gradient."""

    def before_update(self) -> None:
        self._weights: dict[str, Later[Histogram]] = {}
        self._gradients: dict[str, Later[Histogram]] = {}
        for layer in self.subject.detailed_layers:
            for parameter in layer.parameters:
                self._weights[parameter.name] = self.transfers.histogram(parameter.weights())
                if (gradient := parameter.gradient()) is not None:
                    self._gradients[parameter.name] = self.transfers.histogram(gradient)

    def write(self, sample: Sample) -> None:
        sample.weights = {name: histogram() for name, histogram in self._weights.items()}
        sample.gradients = {name: histogram() for name, histogram in self._gradients.items()}


class ActivationProbe(Probe):
    """A histogram of each layer's output, with its shares of dead or saturated units."""

    def prepare(self) -> None:
        self._layers: dict[str, Later[Activations]] = {}

    def before_backward(self, forward: ForwardPass) -> None:
        for layer in self.subject.detailed_layers:
            use = forward.uses.get(layer)
            output = forward.value_of(use.output) if use else None
            if use and output is not None and output.size:
                with backend.using(use.output.device):
                    self._layers[layer.name] = self._measure(layer, use.function, output)

    def write(self, sample: Sample) -> None:
        sample.activations = {name: activations() for name, activations in self._layers.items()}

    def _measure(self, layer: Layer, function: str | None, output: Array) -> Later[Activations]:
        histogram = self.transfers.histogram(output)
        dead = saturated = None
        if function == "relu" and output.ndim > 1:
            units = _axis_of_units(layer, output)
            highest = output.max(axis=tuple(i for i in range(output.ndim) if i != units))
            dead = self._share(highest <= 0)
        if function in FLAT_BEYOND:
            values, (low, high) = thin_out(output), FLAT_BEYOND[function]
            saturated = self._share((values < low) | (values > high))
        return lambda: Activations(
            function, histogram(), dead() if dead else None, saturated() if saturated else None
        )

    def _share(self, mask: Array) -> Later[float]:
        count, total = self.transfers.number(mask.sum()), mask.size
        return lambda: count() / total


def _axis_of_units(layer: Layer, output: Array) -> int:
    """Convolutions put their channels after the batch; other layers put their features last."""
    has_channels = len(layer.parameters[0].shape) > 2 or layer.kind.startswith("BatchNorm")
    return 1 if has_channels or output.ndim == 4 else output.ndim - 1
