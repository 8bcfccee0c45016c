"""What is measured at a step, with one probe for each topic."""

from minigrad.recording.training.probes.base import Probe
from minigrad.recording.training.probes.layers import ActivationProbe, ParameterProbe
from minigrad.recording.training.probes.node_gradients import GraphProbe
from minigrad.recording.training.probes.pictures import PictureProbe
from minigrad.recording.training.probes.recurrence import RecurrenceProbe
from minigrad.recording.training.probes.sizes import SizeProbe
from minigrad.recording.training.probes.updates import UpdateProbe

__all__ = ["SAMPLE_PROBES", "SHARED_PROBES", "Probe"]

# A sample and a checkup both need these, and share them if they fall on the same step.
SHARED_PROBES: tuple[type[Probe], ...] = (SizeProbe, ActivationProbe, RecurrenceProbe)
SAMPLE_PROBES: tuple[type[Probe], ...] = (ParameterProbe, PictureProbe, UpdateProbe, GraphProbe)
