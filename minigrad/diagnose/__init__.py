"""Tell why a model does not learn.

`mg.watch` gathers `Evidence` about a run, and shows it to every detector after each checkup. A
detector is a function that returns a `Report` when it sees its mistake. To add one, see `detector`.
Ours are in `loop/`, `graph/`, `objective/` and `numbers/`.
"""

from minigrad.diagnose.graph import batches, broadcasting, connections, softmax  # noqa: F401
from minigrad.diagnose.loop import memory, modes, parameters, steps  # noqa: F401
from minigrad.diagnose.numbers import data, gradients, non_finite, rate, start, units  # noqa: F401
from minigrad.diagnose.objective import chance, cut_off, inputs, sequences, signs  # noqa: F401
from minigrad.diagnose.registry import Report, codes, detector, remove_detector
from minigrad.recording.training.evidence.records import Evidence
from minigrad.recording.training.records import Finding

__all__ = ["Evidence", "Finding", "Report", "codes", "detector", "remove_detector"]
