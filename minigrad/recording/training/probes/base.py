"""What every probe is."""

from __future__ import annotations

from minigrad.engine.graph import Node
from minigrad.recording.training.forward import ForwardPass
from minigrad.recording.training.measure import TransferBatch
from minigrad.recording.training.records import RunRecord, Sample
from minigrad.recording.training.subject import Subject
from minigrad.runtime.backend import Array


class Probe:
    """Measures one topic through one sampled step. Override the moments that you need.

    A probe only reads. It starts measurements with `self.transfers`, and may look at their results
    in `write`, not before.
    """

    def __init__(self, subject: Subject, transfers: TransferBatch, record: RunRecord) -> None:
        self.subject = subject
        self.transfers = transfers
        self.record = record
        self.prepare()

    def prepare(self) -> None:
        """The step is chosen for sampling, and this probe is made for it alone."""

    def before_backward(self, forward: ForwardPass) -> None:
        """The loss is computed. A step that has no backward pass skips this and the next."""

    def on_gradient(self, node: Node, gradient: Array) -> None:
        """A node's gradient is complete."""

    def before_update(self) -> None:
        """The gradients are as the update will use them, clipped or not."""

    def after_update(self) -> None:
        """The parameters have moved."""

    def write(self, sample: Sample) -> None:
        """Put the results into the sample."""
