"""What is measured at a sampled step. Each probe fills its own fields of the `Sample`."""

from minigrad.recording.training.probes.base import Probe
from minigrad.recording.training.probes.flow import FlowProbe
from minigrad.recording.training.probes.layers import ActivationProbe, ParameterProbe
from minigrad.recording.training.probes.node_gradients import GraphProbe
from minigrad.recording.training.probes.pictures import PictureProbe
from minigrad.recording.training.probes.recurrence import RecurrenceProbe
from minigrad.recording.training.probes.updates import UpdateProbe

__all__ = ["PROBES", "Probe"]

PROBES: tuple[type[Probe], ...] = (
    FlowProbe,
    RecurrenceProbe,
    ParameterProbe,
    ActivationProbe,
    PictureProbe,
    UpdateProbe,
    GraphProbe,
)
