"""A model with one output gives a score, split at 0, or a probability, split at 0.5. Which?"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

SCORE, PROBABILITY = 0.0, 0.5

# What these ops give may lie between 0 and 1 by chance, as an untrained score often does.
SIGNED_OPS = {"", "linear", "matmul", "add", "sub", "sum", "tanh"}


class Evidence(NamedTuple):
    """What a model's outputs at one step say about their kind."""

    is_bounded: bool  # they lie between 0 and 1 all over the plane, and not by chance
    is_fitted: bool  # to labels of 0 and 1, as by squared error, so they may overshoot


def sigmoid(scores: NDArray[Any]) -> NDArray[Any]:
    return (1 + np.tanh(scores / 2)) / 2


def evidence_of(outputs: NDArray[Any], labels: NDArray[Any], last_op: str) -> Evidence:
    """`outputs` ends with those for the labelled points."""
    is_bounded = last_op not in SIGNED_OPS and outputs.min() >= 0 and outputs.max() <= 1
    return Evidence(bool(is_bounded), _is_fitted(outputs[-len(labels) :], labels))


def threshold_for(evidence: Sequence[Evidence]) -> float:
    """Outputs are probabilities if they are bounded at every step, or fitted at the latest."""
    if evidence and (evidence[-1].is_fitted or all(each.is_bounded for each in evidence)):
        return PROBABILITY
    return SCORE


@np.errstate(over="ignore", invalid="ignore")
def _is_fitted(outputs: NDArray[Any], labels: NDArray[Any]) -> bool:
    """Whether the outputs are nearer to the labels as they stand than as logits or as -1 and 1."""
    readings = outputs, sigmoid(outputs), (outputs.clip(-1, 1) + 1) / 2
    error, *as_scores = (np.mean((reading - labels) ** 2) for reading in readings)
    # A weak score can come near by chance. A least-squares fit, however poor, is also calibrated:
    # it has the labels' mean, they rise with it at a slope of 1, and it does as well as a constant.
    is_calibrated = (
        abs(outputs.mean() - labels.mean()) < 0.1
        and np.mean((outputs - outputs.mean()) * labels) >= 0.7 * outputs.var()
        and error < 1.05 * labels.var()
    )
    return bool(error < min(as_scores) * (1 if is_calibrated else 0.5))
