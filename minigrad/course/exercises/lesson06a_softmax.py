"""Lesson 6: from scores to a loss, and back."""

from collections.abc import Callable
from typing import Any

import numpy as np

import minigrad as mg
from minigrad import Tensor
from minigrad.course import Exercise
from minigrad.course.exercises._kit import AUTOGRAD, Inputs, Rng, as_op, normal
from minigrad.nn import functional as F
from minigrad.runtime.backend import Array

LESSON = "06_mnist"
SOFTMAXES = [mg.softmax, mg.log_softmax, F.softmax, F.log_softmax, "scipy.special"]

exercise = Exercise(
    "softmax",
    title="Softmax",
    lesson=LESSON,
    points=2,
    level="medium",
    prompt=r"""
    `scores` is a NumPy array of shape `(N, K)`: a row for each of $N$ examples, with a score $z_k$
    for each of $K$ classes. Turn every row into probabilities, and return them in the same shape:

    $$p_k = \frac{e^{z_k}}{\sum_j e^{z_j}}.$$

    It must also work for scores such as 1000 or −1000, although no float can hold $e^{1000}$.
    """,
    hints=[
        "Sum along the classes. `keepdims=True` lets each sum broadcast over its own row.",
        "Add the same number to all scores of a row. What happens to the probabilities?",
        "Choose that number for each row, so that no exponent is above 0, and one is exactly 0.",
    ],
    forbidden=SOFTMAXES,
)


@exercise.solution
def softmax(scores: Array) -> Array:
    """The probabilities for each row of scores."""
    # A shift leaves the result as it is. This one keeps every exponential at 1 or below.
    powers = np.exp(scores - scores.max(axis=1, keepdims=True))
    return powers / powers.sum(axis=1, keepdims=True)


@exercise.cases(draws=2)
def ordinary_scores(rng: Rng, size: int) -> Array:
    return normal(rng, *[(1, 2), (2, 2), (2, 3), (3, 3), (4, 3)][size - 1])


@exercise.cases(sizes=[3, 4, 5], draws=1)
def extreme_scores(rng: Rng, size: int) -> Array:
    shifts = np.array([[[1000]], [[-1000]], [[1000], [0]]][size - 3])
    return normal(rng, len(shifts), 2) + shifts


@exercise.misconception("Large scores overflow in your exponential, and inf / inf is not a number.")
def overflow(scores: Array) -> Array:
    return np.exp(scores) / np.exp(scores).sum(axis=1, keepdims=True)


@exercise.misconception("You shift all rows by the same number. A row far below it becomes 0 / 0.")
def one_shift_for_all(scores: Array) -> Array:
    return overflow(scores - scores.max())


@exercise.misconception("Your columns sum to 1, not your rows: you normalize across the examples.")
def wrong_axis(scores: Array) -> Array:
    return softmax(scores.T).T


@exercise.misconception("Your whole batch sums to 1. Each example needs its own total.")
def whole_batch(scores: Array) -> Array:
    return softmax(scores.reshape(1, -1)).reshape(scores.shape)


@exercise.misconception(
    "Your row totals have lost an axis, so they are broadcast along the wrong one."
)
def axis_not_kept(scores: Array) -> Array:
    powers = np.exp(scores - scores.max(axis=1))
    return powers / powers.sum(axis=1)


exercise = Exercise(
    "cross_entropy",
    title="Cross-entropy",
    lesson=LESSON,
    points=3,
    level="hard",
    prompt=r"""
    `scores` is a NumPy array of shape `(N, K)`, and `labels` holds the $N$ right classes, as
    integers. For one example with the scores $z$ and the label $y$, the loss is

    $$-\ln p_y, \qquad p_y = \frac{e^{z_y}}{\sum_j e^{z_j}}.$$

    Return its mean over the examples, as one number. It must be right for extreme scores too: with
    the scores `[1000, 0]` and the label 1, the loss is 1000, although $p_y$ rounds to 0.
    """,
    hints=[
        "`scores[np.arange(N), labels]` picks from each row the score of its label.",
        "Do not compute p at all. Take the logarithm of the fraction on paper first.",
        "What is left is a score and the logarithm of a sum. Shift the rows, as in softmax.",
    ],
    forbidden=[*SOFTMAXES, F.cross_entropy, F.nll_loss, "sklearn"],
)


@exercise.solution
def cross_entropy(scores: Array, labels: Array) -> float:
    """The mean of -ln p over the examples, where p is the probability of the right label."""
    shifted = scores - scores.max(axis=1, keepdims=True)
    log_total = np.log(np.exp(shifted).sum(axis=1))
    return (log_total - shifted[np.arange(len(labels)), labels]).mean()


@exercise.cases(draws=2)
def labelled_scores(rng: Rng, size: int) -> Inputs:
    return normal(rng, size, size // 2 + 2), rng.integers(size // 2 + 2, size=size)


@exercise.cases(sizes=[3, 4], draws=1)
def confident_scores(rng: Rng, size: int) -> Inputs:
    shifts = [[1000, 1000], [-1000, -1000]] if size == 3 else [[1000, 0]]
    return normal(rng, len(shifts), 2) + shifts, np.ones(len(shifts), dtype=np.int64)


def _of_labels(table: Array, labels: Array) -> Array:
    return table[np.arange(len(labels)), labels]


@exercise.misconception("Large scores overflow in your exponential.")
def exponential_overflows(scores: Array, labels: Array) -> float:
    return -np.log(_of_labels(overflow(scores), labels)).mean()


@exercise.misconception("A tiny probability rounds to 0 before you take its logarithm.")
def log_of_zero(scores: Array, labels: Array) -> float:
    return -np.log(_of_labels(softmax(scores), labels)).mean()


def _padded(tiny: float) -> Callable[[Array, Array], float]:
    return lambda scores, labels: -np.log(_of_labels(softmax(scores), labels) + tiny).mean()


for tiny in (1e-8, 1e-9, 1e-10, 1e-12, 1e-15):
    exercise.misconception(
        "You keep p away from 0 with a tiny number. That hides the infinity, but caps the loss.",
        name="padded_logarithm",
    )(_padded(tiny))


@exercise.misconception("You add up the examples' losses. The 1/N of the mean is missing.")
def summed(scores: Array, labels: Array) -> float:
    return cross_entropy(scores, labels) * len(labels)


@exercise.misconception("Your loss is negative. The logarithm of a probability is never above 0.")
def lost_sign(scores: Array, labels: Array) -> float:
    return -cross_entropy(scores, labels)


@exercise.misconception(
    "You pick every label's column from every row, not one entry from each row."
)
def whole_columns(scores: Array, labels: Array) -> float:
    return float(np.mean([cross_entropy(scores, np.full_like(labels, y)) for y in labels]))


def _loss_op(forward: Any, backward: Any) -> Callable[..., Tensor]:
    def rule(grad: Array, scores: Array, labels: Array) -> Any:
        return grad * backward(softmax(scores), labels), None

    return as_op("my_cross_entropy", forward, rule)


@exercise.runs_as("loss")
def as_forward(answer: Any) -> Callable[..., Tensor]:
    return _loss_op(answer, cross_entropy_backward)


exercise = Exercise(
    "cross_entropy_backward",
    title="The gradient of cross-entropy",
    lesson=LESSON,
    points=2,
    level="medium",
    prompt=r"""
    The forward pass has turned the scores $z$ into the probabilities `p`, a NumPy array of shape
    `(N, K)`, and has computed the loss for the $N$ integer `labels`, $y_n$:

    $$L = \frac{1}{N} \sum_n \Big( -z_{n,y_n} + \ln \sum_j e^{z_{nj}} \Big).$$

    Return $\partial L / \partial z$, the gradient by the *scores*, with the shape `(N, K)`. It
    can be written with `p` and `labels` alone. Do not change `p`: the caller still needs it.
    """,
    hints=[
        "Differentiate the logarithm of the sum by one score. You have seen the result before.",
        "The first term touches just one score in each row: the one at `[n, labels[n]]`.",
        "As a check, each row of the gradient sums to 0.",
    ],
    forbidden=AUTOGRAD,
)


@exercise.solution
def cross_entropy_backward(p: Array, labels: Array) -> Array:
    """dL/dz for the mean cross-entropy, given p = softmax(z)."""
    grad = p.copy()
    grad[np.arange(len(labels)), labels] -= 1
    return grad / len(labels)


@exercise.cases(draws=2)
def probabilities(rng: Rng, size: int) -> Inputs:
    classes = size // 2 + 2
    hundredths = 1 + rng.multinomial(100 - classes, rng.dirichlet(np.ones(classes), size))
    return hundredths / 100, rng.permutation(np.arange(size) % classes)


@exercise.trial
def without_harm(answer: Any, p: Array, labels: Array) -> Any:
    before = p.copy()
    grad = answer(p, labels)
    return grad if np.array_equal(p, before) else "p itself was changed"


@exercise.misconception("Your gradient is that of the summed loss. The 1/N of the mean is missing.")
def missing_one_over_n(p: Array, labels: Array) -> Array:
    return cross_entropy_backward(p, labels) * len(labels)


@exercise.misconception(
    "Your gradient has the wrong sign. Raising the right score must lower the loss."
)
def flipped(p: Array, labels: Array) -> Array:
    return -cross_entropy_backward(p, labels)


@exercise.misconception(
    "This is the gradient by the probabilities. It has yet to pass the softmax."
)
def stops_at_the_probabilities(p: Array, labels: Array) -> Array:
    return -np.eye(p.shape[1])[labels] / p / len(labels)


@exercise.misconception("You write into p. Giving an array a second name does not copy it.")
def input_changed(p: Array, labels: Array) -> Array:
    p[np.arange(len(labels)), labels] -= 1
    return p / len(labels)


@exercise.runs_as("loss")
def as_backward(answer: Any) -> Callable[..., Tensor]:
    return _loss_op(cross_entropy, answer)
