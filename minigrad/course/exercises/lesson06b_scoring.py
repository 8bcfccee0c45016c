"""Lesson 6: measuring a classifier."""

from typing import Any

import numpy as np

import minigrad as mg
from minigrad import Tensor, nn
from minigrad.course import Exercise
from minigrad.course.exercises._kit import Inputs, Parts, Rng
from minigrad.runtime.backend import Array

LESSON = "06_mnist"

exercise = Exercise(
    "confusion_matrix",
    title="The confusion matrix",
    lesson=LESSON,
    points=1,
    level="easy",
    prompt=r"""
    `labels` and `guesses` are NumPy arrays of $N$ integers, from 0 to `classes - 1`: the right
    class of each example, and the model's guess. Return an array of shape `(classes, classes)`
    whose entry `[i, j]` counts the examples of the class `i` that were taken for `j`.
    """,
    hints=[
        "Start with zeros. Each example adds 1 to one entry, so the entries sum to N.",
        "Several examples may fall on the same entry. Does your code count them all?",
    ],
    forbidden=["sklearn"],
)


@exercise.solution
def confusion_matrix(labels: Array, guesses: Array, classes: int) -> Array:
    """Counts, with a row for each right class and a column for each guess."""
    counts = np.zeros((classes, classes), dtype=int)
    for label, guess in zip(labels, guesses, strict=True):
        counts[label, guess] += 1
    return counts


@exercise.cases(sizes=[1], draws=1)
def one_mistake(rng: Rng, size: int) -> Inputs:
    return np.array([0]), np.array([1]), 3


@exercise.cases(sizes=[2, 3, 4])
def many_guesses(rng: Rng, size: int) -> Inputs:
    return *rng.integers(size, size=(2, size * size + 1)), size


@exercise.misconception("Your rows are the guesses, and your columns the right classes.")
def transposed(labels: Array, guesses: Array, classes: int) -> Array:
    return confusion_matrix(guesses, labels, classes)


@exercise.misconception(
    "No entry gets above 1. With arrays as the index, += writes to a repeated place just once."
)
def repeated_indices(labels: Array, guesses: Array, classes: int) -> Array:
    return confusion_matrix(labels, guesses, classes).clip(max=1)


exercise = Exercise(
    "evaluate",
    title="Score a model",
    lesson=LESSON,
    points=2,
    level="medium",
    prompt=r"""
    Return the **accuracy** of `model`: the share of all examples whose highest score is that of
    the right label, as a float from 0 to 1. `batches` is a list of pairs of tensors `(x, labels)`,
    and `model(x)` gives scores of shape `(N, K)`. $N$ may differ from batch to batch.

    Scoring is not training. Layers such as dropout must be in their evaluation mode, and no graph
    should be recorded.
    """,
    hints=[
        "`scores.argmax(dim=1)` gives the guesses. Keep two counts: right guesses, and examples.",
        "The mode is set by a method of the model. Recording is turned off by a `with` block.",
    ],
    forbidden=["sklearn"],
)


@exercise.solution
def evaluate(model: nn.Module, batches: list[tuple[Tensor, Tensor]]) -> float:
    """The share of all examples that the model gets right."""
    model.eval()
    right, total = 0.0, 0
    with mg.no_grad():
        for x, labels in batches:
            right += (model(x).argmax(dim=1) == labels).sum().item()
            total += len(labels)
    return right / total


class _Witness(nn.Module):
    """Returns its input as the scores, and notes the conditions that it ran under."""

    def __init__(self) -> None:
        super().__init__()
        self.scale = nn.Parameter(mg.ones(1))
        self.conditions: set[tuple[bool, bool]] = set()

    def forward(self, x: Tensor) -> Tensor:
        self.conditions.add((self.training, mg.is_grad_enabled()))
        return x * self.scale


@exercise.cases(draws=2)
def scored_batches(rng: Rng, size: int) -> Inputs:
    sizes = [2] if size == 1 else [size, 1]
    scores = [np.array([rng.permutation(3) for _ in range(n)]) for n in sizes]
    labels = [batch.argmax(axis=1) for batch in scores]
    labels[0][0] = (labels[0][0] + 1) % 3  # one mistake, in the larger batch
    return [batch.tolist() for batch in scores], [batch.tolist() for batch in labels]


@exercise.trial
def watch_the_model(answer: Any, scores_by_batch: Any, labels_by_batch: Any) -> Parts:
    model = _Witness()
    pairs = zip(scores_by_batch, labels_by_batch, strict=True)
    accuracy = answer(model, [(mg.tensor(x).float(), mg.tensor(y)) for x, y in pairs])
    if not model.conditions:
        return {"accuracy": accuracy}
    training, recording = map(any, zip(*model.conditions, strict=True))
    return {
        "accuracy": accuracy,
        "the model's mode": "training" if training else "evaluation",
        "graph": "recorded" if recording else "not recorded",
    }


def _accuracy(model: Any, batches: Any) -> float:
    return mg.cat([model(x).argmax(dim=1) == y for x, y in batches]).double().mean().item()


@exercise.misconception(
    "You average the batches' accuracies, so a small batch counts like a large one."
)
def mean_of_means(model: Any, batches: Any) -> float:
    return sum(evaluate(model, [batch]) for batch in batches) / len(batches)


@exercise.misconception(
    "The model is still in training mode, where dropout would spoil its guesses."
)
def training_mode(model: Any, batches: Any) -> float:
    with mg.no_grad():
        return _accuracy(model, batches)


@exercise.misconception("A graph is still recorded. The evaluation mode does not turn that off.")
def graph_recorded(model: Any, batches: Any) -> float:
    return _accuracy(model.eval(), batches)
