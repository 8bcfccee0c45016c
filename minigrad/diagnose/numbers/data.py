"""Trouble with the data: its scale, its order, or too little of it."""

import itertools
import math
import re
from statistics import median

from minigrad.diagnose.common import TOO_FAST, TOO_SLOW
from minigrad.diagnose.graph.reading import REARRANGING
from minigrad.diagnose.registry import Report, detector
from minigrad.recording.graph.record import GraphNode
from minigrad.recording.training.evidence.records import Evidence, LossGraph

LARGE_INPUT = 15
LABELS, CHECKUPS = 8, 5  # at least
VALIDATIONS = 6
RISE = 1.2
SMOOTH = 0.02  # the change from one point to the next, as a share of the curve's lowest


@detector(
    "unscaled-input", explains=("overconfident-start", *TOO_FAST, *TOO_SLOW), once_per_graph=True
)
def unscaled_input(evidence: Evidence) -> Report | None:
    graph = evidence.graph
    for data, size in graph.input_sizes.items():
        if LARGE_INPUT < size < math.inf:
            layer = graph.users[data][0]
            if not _is_normalized_next(graph, layer):
                return Report(
                    message=f"The input is not scaled: its typical size is {size:,.0f}.",
                    where=layer.place,
                    why="Initial weights and usual learning rates assume inputs of about 1. Larger "
                    "ones make the outputs and the gradients as much larger.",
                    fix="Divide pixels by 255. Standardize other features, each on its own: "
                    "(x - x.mean(0)) / (x.std(0) + 1e-8).",
                )
    return None


def _is_normalized_next(graph: LossGraph, operation: GraphNode) -> bool:
    while users := graph.users[operation]:
        operation = users[0]
        if operation.function in ("batch_norm", "layer_norm"):
            return True
        if operation.op not in REARRANGING | {"add"}:
            break
    return False


@detector("unshuffled-data", explains=("lr-too-high", "overfitting", *TOO_SLOW))
def unshuffled_data(evidence: Evidence) -> Report | None:
    """Batches of one class are no surprise if that class is nearly all there is. So we want two."""
    batches = [each for each in evidence.checkups if len(each.labels) >= LABELS]
    if len(batches) < CHECKUPS or not all(_is_sorted(each.labels) for each in batches):
        return None
    pure = {each.step: each.labels[0] for each in batches if len(set(each.labels)) == 1}
    # With several passes for each update, as a discriminator has, one pass need not be mixed.
    if len(set(pure.values())) < 2 or evidence.loop.has_several_passes:
        return None
    fit = batches[-1].fit
    return Report(
        message=f"The data comes sorted by class: {len(pure)} of the {len(batches)} batches that "
        "were checked hold a single class.",
        where=fit.line if fit else evidence.loop.backward_line,
        why="Each batch teaches the model to always answer that batch's class, and undoes what "
        "the batches before it taught.",
        fix="Shuffle in every epoch: DataLoader(..., shuffle=True), or index with mg.randperm.",
    )


def _is_sorted(labels: list[int]) -> bool:
    changes = sum(a != b for a, b in itertools.pairwise(labels))
    return changes <= max(1, len(labels) // 16)


def validation_names(evidence: Evidence) -> list[str]:
    """The logged curves whose names, such as `val_loss` or `testAcc`, speak of held-out data."""
    pattern = r"(?<![a-z])(val|valid|validation|test|dev|eval|held_?out)(?![a-z])"
    spaced = {name: re.sub(r"(?=[A-Z][a-z])", "_", name).lower() for name in evidence.series}
    return [name for name, words in spaced.items() if re.search(pattern, words)]


@detector("overfitting")
def overfitting(evidence: Evidence) -> Report | None:
    names = [name for name in validation_names(evidence) if "loss" in name.lower()]
    return next(filter(None, (_overfitting_in(evidence, name) for name in names)), None)


def _overfitting_in(evidence: Evidence, name: str) -> Report | None:
    curve = evidence.curve(name)
    if len(curve.values) < VALIDATIONS or not all(map(math.isfinite, curve.values)):
        return None
    values, width = curve.values, max(3, len(curve.values) // 10)
    noise = median(abs(a - b) for a, b in itertools.pairwise(values))
    # A noisy curve is read in medians of a few points, so that a lucky one decides nothing.
    span = 1 if noise < SMOOTH * min(values) else width
    starts = range(0, len(values) - width - span + 1, max(1, width // 3))
    at = min(starts, key=lambda start: median(values[start : start + span]))
    best, best_step = median(values[at : at + span]), curve.steps[at + span // 2]
    latest, is_higher = median(values[-width:]), min(values[-width:]) > RISE * best > 0
    has_risen = is_higher and latest - best > max(3 * noise, values[0] / 10)
    then, now = _training_loss(evidence, best_step), _training_loss(evidence, curve.steps[-1])
    if not has_risen or not now < 0.8 * then:
        return None
    return Report(
        message=f"{name} has risen from {best:.3g} at step {best_step:,} to {latest:.3g}, while "
        f"the training loss fell from {then:.3g} to {now:.3g}.",
        where=name,
        why="The model is learning its training examples by heart, noise included, and gets "
        "worse on new ones.",
        fix=f"Stop near step {best_step:,}. Or use more data, dropout, weight decay or a smaller "
        "model.",
    )


def _training_loss(evidence: Evidence, step: int) -> float:
    curve = evidence.curve("loss")
    near = [
        loss for at, loss in zip(curve.steps, curve.values, strict=True) if abs(at - step) <= 10
    ]
    return median(near) if near else math.nan
