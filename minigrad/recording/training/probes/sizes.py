"""Gradient flow: how large the gradient is at each layer, and how far the step moves it."""

from minigrad.recording.training.last_step import Gradients
from minigrad.recording.training.probes.base import Probe
from minigrad.recording.training.records import Sizes
from minigrad.runtime import backend


class SizeProbe(Probe):
    """The sizes of each parameter, of its gradient and of its update."""

    def prepare(self) -> None:
        self._before = {}
        for parameter in self.model.with_hidden:
            weights = parameter.weights()
            with backend.using(backend.device_of(weights)):
                self._before[parameter] = weights.copy("K")
            self.sample.sizes[parameter.name] = Sizes(self.transfers.size(weights), None, 0.0)

    def before_update(self) -> None:
        for name, size in self.gradient_sizes().items():
            self.sample.sizes[name].gradient = size

    def after_update(self) -> None:
        for parameter, before in self._before.items():
            after, device = parameter.weights(), backend.device_of(before)
            if (after.shape, backend.device_of(after)) == (before.shape, device):
                with backend.using(device):
                    self.sample.sizes[parameter.name].update = self.transfers.size(after - before)

    def after_last_step(self, gradients: Gradients, has_weights: bool) -> None:
        for parameter, gradient in gradients.items():
            self.sample.sizes[parameter.name] = Sizes(
                weight=self.transfers.size(parameter.weights()) if has_weights else None,
                gradient=None if gradient is None else self.transfers.size(gradient),
                update=None,
            )
