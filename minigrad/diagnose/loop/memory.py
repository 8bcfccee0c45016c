"""A hidden state or a running loss that is never detached."""

from minigrad.diagnose.common import TOO_FAST
from minigrad.diagnose.registry import Report, detector
from minigrad.recording.training.evidence.records import Evidence


@detector("graph-kept-alive", explains=TOO_FAST)
def graph_kept_alive(evidence: Evidence) -> Report | None:
    return _growing_graph(evidence) or _kept_losses(evidence)


def _growing_graph(evidence: Evidence) -> Report | None:
    """A part that was computed once, before the loop, is old too, but does not grow."""
    old = [checkup.old_nodes for checkup in evidence.checkups[-3:]]
    is_growing = len(old) == 3 and 0 < old[0] < old[1] < old[2]
    # An old graph has saved the old weights, so often the second pass raises.
    has_raised = evidence.ending == "failed" and len(evidence.checkups) > evidence.loop.passes
    if not (is_growing or (has_raised and old[-1])):
        return None
    return Report(
        message=f"The loss's graph reaches back into earlier steps, by {old[-1]:,} ops so far.",
        where=evidence.checkups[-1].old_line,
        why="Something is carried from step to step with its history. Each backward pass then "
        "goes through all steps so far, and takes more time and memory than the last.",
        fix="Cut what you carry over, as in h = h.detach(), and drop retain_graph=True.",
    )


def _kept_losses(evidence: Evidence) -> Report | None:
    loop = evidence.loop
    if not loop.graphs_alive:
        return None
    holder = f"The variable {loop.graph_holder}" if loop.graph_holder else "Something"
    return Report(
        message=f"{holder} keeps the graphs of the last {loop.graphs_alive} steps alive.",
        where=loop.backward_line,
        why="A loss is a tensor that holds its whole graph. Adding losses up, or keeping them in "
        "a list, takes more memory at every step.",
        fix="Keep only the number: total += loss.item(), or losses.append(loss.item()).",
    )
