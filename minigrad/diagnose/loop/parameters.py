"""Parameters that get gradients but no updates, or no gradients at all."""

from minigrad.diagnose.common import TOO_SLOW, is_enough, names
from minigrad.diagnose.registry import Report, detector
from minigrad.recording.training.evidence.records import Evidence, ParameterHistory

STALE_STEPS = 5
PATIENCE = 25  # updates of other parameters, in case a second optimizer steps less often


def never_updated(evidence: Evidence) -> list[ParameterHistory]:
    """The parameters whose gradients nothing uses."""
    return [
        p
        for p in evidence.loop.parameters
        if p.is_trainable and p.gradients >= 3 and not (p.in_optimizer or p.has_moved)
    ]


@detector("stale-optimizer", explains=("missing-backward", "parameter-not-optimized"))
def stale_optimizer(evidence: Evidence) -> Report | None:
    loop, left_out = evidence.loop, [p.name for p in never_updated(evidence) if not p.hidden_in]
    is_idle = loop.idle_steps >= STALE_STEPS
    if is_idle and not loop.passes and loop.other_passes >= STALE_STEPS:
        message = (
            f"{loop.other_passes} backward passes went to a model other than the watched one, "
            f"and gave {loop.optimizer} no gradient."
        )
    elif (
        left_out
        and loop.foreign_tensors
        and (is_idle or is_enough(evidence, loop.updates, PATIENCE))
    ):
        message = (
            f"{loop.optimizer} holds {loop.foreign_tensors} tensors that are not in this model, "
            f"and lacks {names(left_out)}."
        )
    else:
        return None
    return Report(
        message=message,
        where=loop.step_line,
        why="An optimizer keeps the very tensors that it was given. Making the model or a layer "
        "again, as by re-running a cell, makes new ones that it knows nothing of.",
        fix="Make the optimizer again after the model is complete, best in the same cell.",
    )


@detector("parameter-not-optimized", explains=TOO_SLOW)
def parameter_not_optimized(evidence: Evidence) -> Report | None:
    return _made_in_forward(evidence) or _left_out(evidence)


def _made_in_forward(evidence: Evidence) -> Report | None:
    if not evidence.graph.lost_layers:
        return None
    operation = evidence.graph.lost_layers[0]
    return Report(
        message=f"A {operation.layer} is made for one forward pass, and then thrown away.",
        where=operation.line,
        why="It has new random weights at every step, and no optimizer knows of them.",
        fix="Make the layer once, in __init__, and only call it in forward.",
    )


def _left_out(evidence: Evidence) -> Report | None:
    left_out = never_updated(evidence)
    if not left_out or not is_enough(evidence, evidence.loop.updates, PATIENCE):
        return None
    hiding = list(dict.fromkeys(p.hidden_in for p in left_out if p.hidden_in))
    listed = names([p.name for p in left_out])
    return Report(
        message=f"Nothing has updated {listed} in {evidence.loop.updates} steps, "
        "although gradients arrive.",
        where=names(hiding) if hiding else listed,
        why="model.parameters() does not look inside plain lists and dicts, and skips plain "
        "tensors. What it misses keeps its random start, and is not saved."
        if hiding
        else "A parameter that is in no optimizer keeps its random start.",
        fix="Keep layers in nn.ModuleList or nn.ModuleDict, and wrap tensors in nn.Parameter."
        if hiding
        else "Give the optimizer all of model.parameters(). To freeze a layer on purpose, call "
        "layer.requires_grad_(False), which also saves time.",
    )
