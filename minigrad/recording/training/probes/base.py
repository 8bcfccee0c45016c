"""What every probe is."""

from dataclasses import dataclass

from minigrad.engine.graph import Node
from minigrad.recording.training.forward import ForwardGraph
from minigrad.recording.training.last_step import Gradients
from minigrad.recording.training.measure import TransferBatch
from minigrad.recording.training.model import WatchedModel
from minigrad.recording.training.records import RunRecord, StepSample
from minigrad.runtime.backend import Array


@dataclass
class Probe:
    """Measures one topic through one step, into `sample`. Override the moments that you need.

    A probe only reads. It measures with `transfers`, and since a result may still be on a GPU, it
    computes with one only through `transfers.then`.
    """

    model: WatchedModel
    transfers: TransferBatch
    record: RunRecord
    sample: StepSample
    part = ""  # what is switched off if it fails; by default, this kind of probe

    def prepare(self) -> None:
        """The step is chosen, and this probe is made for it alone."""

    def before_backward(self, forward: ForwardGraph) -> None:
        """The loss is computed. A step that has no backward pass skips this and the next two."""

    def on_gradient(self, node: Node, gradient: Array) -> None:
        """A fused op's gradient is complete. For the size of any node's, ask `forward`."""

    def after_backward(self, forward: ForwardGraph) -> None:
        """The step's first backward pass is over."""

    def before_update(self) -> None:
        """The gradients are as the update will use them, clipped or not."""

    def after_update(self) -> None:
        """The parameters have moved."""

    def after_last_step(self, gradients: Gradients, has_weights: bool) -> None:
        """The only moment of a partial sample. Read the weights only if it `has_weights`."""

    def gradient_sizes(self) -> dict[str, float]:
        """The size of each `.grad` that there is now, by its parameter's name."""
        gradients = {parameter.name: parameter.gradient() for parameter in self.model.with_hidden}
        return {name: self.transfers.size(x) for name, x in gradients.items() if x is not None}
