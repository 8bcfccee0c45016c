"""Gradient flow: how large the gradient is at each layer, and how far the step moves it."""

from __future__ import annotations

from minigrad.recording.training.probes.base import Probe
from minigrad.recording.training.records import Sample, Sizes
from minigrad.runtime import backend


class FlowProbe(Probe):
    """The sizes of each parameter, of its gradient and of its update."""

    def before_update(self) -> None:
        self._parameters = [p for layer in self.subject.layers for p in layer.parameters]
        self._before, self._gradients = {}, {}
        for parameter in self._parameters:
            weights, gradient = parameter.weights(), parameter.gradient()
            with backend.using(backend.device_of(weights)):
                self._before[parameter] = weights.copy()
            self._gradients[parameter] = None if gradient is None else self.transfers.size(gradient)

    def after_update(self) -> None:
        self._weights, self._updates = {}, {}
        for parameter in self._parameters:
            before = self._before.pop(parameter)
            self._weights[parameter] = self.transfers.size(before)
            with backend.using(backend.device_of(before)):
                before -= parameter.weights()
            self._updates[parameter] = self.transfers.size(before)

    def write(self, sample: Sample) -> None:
        for parameter, gradient in self._gradients.items():
            sample.sizes[parameter.name] = Sizes(
                weight=self._weights[parameter](),
                gradient=gradient() if gradient else None,
                update=self._updates[parameter](),
            )
