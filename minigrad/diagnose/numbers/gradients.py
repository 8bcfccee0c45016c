"""A gradient that shrinks or grows on its way back, through the layers or through time."""

import math
from collections.abc import Iterator
from typing import NamedTuple

from minigrad.diagnose.common import layer_name, loss_kept, loss_left
from minigrad.diagnose.registry import Report, detector
from minigrad.recording.training.evidence.records import Checkup, Evidence

LAYERS, TIME_STEPS = 4, 10  # at least
VANISHED_IN_DEPTH, VANISHED_IN_TIME = 1e-3, 1e-6
STALLED_STEPS_IN_DEPTH, STALLED_STEPS_IN_TIME = 100, 240
STALLED = 0.85  # of a blind guess's loss, and of the first
EXPLODED = 300
STALLED_STEPS_WITH_BATCH_NORMS = 40


class GradientPath(NamedTuple):
    """The gradient where it arrives, as a multiple of what it was where it set out."""

    factor: float
    is_through_time: bool
    route: str
    where: str


def gradient_paths(checkup: Checkup) -> Iterator[GradientPath]:
    layers = [layer for layer in checkup.layers if 0 < layer.gradient < math.inf]
    if len(layers) >= LAYERS:
        # Side branches, such as attention's queries, may get little in a healthy model.
        first = max(layers[: max(1, len(layers) // 6)], key=lambda layer: layer.gradient)
        ends = layer_name(layers[-1].name), layer_name(first.name)
        factor = first.gradient / layers[-1].gradient
        yield GradientPath(factor, False, f"from {ends[0]} back to {ends[1]}", ends[1])
    for recurrent, sizes in checkup.through_time.items():
        if len(sizes) >= TIME_STEPS and 0 < sizes[-1] < math.inf:
            name = layer_name(recurrent)
            route = f"back through {len(sizes)} time steps of {name}"
            yield GradientPath(max(sizes[:2]) / sizes[-1], True, route, name)


@detector("vanishing-gradient", explains=["lr-too-low"])
def vanishing_gradient(evidence: Evidence) -> Report | None:
    """Most deep and recurrent models start so, and many recover. We speak only if it stalls."""
    if evidence.step < STALLED_STEPS_IN_DEPTH or not evidence.checkups:
        return None
    if min(loss_left(evidence), loss_kept(evidence)) < STALLED:
        return None
    vanished = [
        list(filter(_has_vanished, gradient_paths(each))) for each in evidence.checkups[-3:]
    ]
    for path in vanished[-1] if all(vanished) else ():
        if not path.is_through_time or evidence.step >= STALLED_STEPS_IN_TIME:
            return Report(
                message=f"The gradient shrinks to {path.factor:.1g} of its size "
                f"{path.route}, and the loss has stalled.",
                where=path.where,
                why="Each step back multiplies the gradient by a factor below 1. What lies far "
                "from the loss then learns almost nothing.",
                fix="Use an LSTM or a GRU with a forget bias near 1, shorter sequences, or a loss "
                "at every step."
                if path.is_through_time
                else "Use ReLU with nn.init.kaiming_normal_, add normalization or residual "
                "connections, or use fewer layers.",
            )
    return None


def vanishes_in_depth(checkup: Checkup) -> bool:
    return any(_has_vanished(each) for each in gradient_paths(checkup) if not each.is_through_time)


def _has_vanished(path: GradientPath) -> bool:
    return path.factor < (VANISHED_IN_TIME if path.is_through_time else VANISHED_IN_DEPTH)


@detector("exploding-gradient", explains=("lr-too-high", "overconfident-start", "non-finite"))
def exploding_gradient(evidence: Evidence) -> Report | None:
    """It must outweigh some parameter, unclipped. If the loss soared first, blame the rate."""
    if not evidence.checkups:
        return None
    first, latest = evidence.checkups[0], evidence.checkups[-1]
    if latest is not first and not abs(latest.loss) <= 3 * abs(first.loss):
        return None
    is_normalized = sum(x.function == "batch_norm" for x in evidence.graph.operations) >= LAYERS
    for path in _explosions(latest):
        if path.is_through_time:
            return _explosion_report(
                path,
                "Clip it before each step with nn.utils.clip_grad_norm_(parameters, 1.0), and "
                "start the recurrent weights smaller or with nn.init.orthogonal_.",
            )
        if not is_normalized:
            fix = "Start from smaller weights (nn.init.kaiming_normal_), or add normalization."
            return _explosion_report(path, fix)
    # A stack of batch norms often starts so and learns well. Either way the growth soon fades,
    # so we look back at the start once the loss has stalled.
    has_waited = is_normalized and evidence.step >= STALLED_STEPS_WITH_BATCH_NORMS
    if has_waited and min(loss_left(evidence), loss_kept(evidence)) >= STALLED:
        for path in _explosions(first):
            fix = "Add residual connections, or use fewer layers."
            return _explosion_report(path, fix, " at the start, and the loss has stalled")
    return None


def _explosions(checkup: Checkup) -> list[GradientPath]:
    numbers = checkup.parameters.values()
    outweighs = any((p.gradient or 0) > p.weight > 0 for p in numbers)
    if not outweighs or any(p.clipped for p in numbers):
        return []
    return [path for path in gradient_paths(checkup) if path.factor > EXPLODED]


def _explosion_report(path: GradientPath, fix: str, when: str = "") -> Report:
    return Report(
        message=f"The gradient grows {path.factor:.3g} times {path.route}{when}.",
        where=path.where,
        why="Each step back multiplies the gradient by a factor above 1. No learning rate "
        "then suits both ends, and one update can wreck the weights.",
        fix=fix,
    )
