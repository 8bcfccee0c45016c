"""Lesson 9: examples from a text, embeddings, and clipping."""

import numpy as np

from minigrad import nn
from minigrad.course import Exercise
from minigrad.course.exercises._kit import AUTOGRAD, Inputs, Pair, Rng, normal
from minigrad.runtime.backend import Array

LESSON = "09_recurrent"

exercise = Exercise(
    "next_character_pairs",
    title="Examples from a text",
    lesson=LESSON,
    points=1,
    level="easy",
    prompt=r"""
    A text needs no labels: the target of each character is the one that comes next. `ids` is a
    text as a NumPy vector of $n$ integers. Return a pair of arrays `(x, y)`, both of shape
    `(n - length, length)`. Row `i` of `x` holds the `length` ids from the position `i` on, and
    `y[i, t]` is what the model should predict once it has read `x[i, t]`.
    """,
    hints=[
        "For the text `hello` and a length of 3, x has the rows `hel` and `ell`. What has y?",
        "Each row is a slice of `ids`. `np.stack` makes an array from a list of rows.",
    ],
    parts=("x", "y"),
)


@exercise.solution
def next_character_pairs(ids: Array, length: int) -> Pair:
    """Every window of the text that has a next character, and the targets for it."""
    windows = np.stack([ids[i : i + length + 1] for i in range(len(ids) - length)])
    return windows[:, :-1], windows[:, 1:]


@exercise.cases(draws=2)
def texts(rng: Rng, size: int) -> Inputs:
    return rng.permutation(20)[: size + 3], size // 2 + 2


@exercise.misconception(
    "Your targets are the inputs themselves. The model would only learn to copy."
)
def not_shifted(ids: Array, length: int) -> Pair:
    x, _ = next_character_pairs(ids, length)
    return x, x


@exercise.misconception("You give each window one target. The model predicts at every position.")
def one_target(ids: Array, length: int) -> Pair:
    x, y = next_character_pairs(ids, length)
    return x, y[:, -1]


exercise = Exercise(
    "embedding_backward",
    title="The backward rule of an embedding",
    lesson=LESSON,
    points=2,
    level="medium",
    prompt=r"""
    An **embedding** is a table of shape `(V, d)`, with a row of $d$ learned numbers for each of $V$
    characters. For a batch of `ids` of shape `(N, T)`, the forward pass looks up
    `out = table[ids]`, of shape `(N, T, d)`.

    `grad` is $\partial L / \partial\, \text{out}$, and `vocabulary_size` is $V$. Return the
    gradient of the table, a NumPy array of shape `(V, d)`.
    """,
    hints=[
        "Each `grad[n, t]` is a vector of length d. Which row of the table does it belong to?",
        "A common character is looked up many times in one batch, and a rare one not at all.",
    ],
    forbidden=AUTOGRAD,
)


@exercise.solution
def embedding_backward(grad: Array, ids: Array, vocabulary_size: int) -> Array:
    """The gradient of the table, given grad = dL/dout for out = table[ids]."""
    grad_table = np.zeros((vocabulary_size, grad.shape[2]))
    np.add.at(grad_table, ids, grad)
    return grad_table


@exercise.cases(sizes=[1], draws=1)
def different_characters(rng: Rng, size: int) -> Inputs:
    return normal(rng, 1, 2, 2), rng.permutation(3)[None, :2], 3


@exercise.cases(sizes=[1, 2, 3, 4], draws=2)
def repeated_characters(rng: Rng, size: int) -> Inputs:
    shape = ((size + 1) // 2, size + 1)
    return normal(rng, *shape, 2), rng.integers(size, size=shape), size + 1


@exercise.misconception(
    "Where a character is repeated, only its last gradient survives. "
    "With an array as the index, even += writes to each place just once."
)
def repeated_indices(grad: Array, ids: Array, vocabulary_size: int) -> Array:
    grad_table = np.zeros((vocabulary_size, grad.shape[2]))
    grad_table[ids] = grad
    return grad_table


@exercise.misconception("You average over a character's uses. Every use contributes in full.")
def averaged(grad: Array, ids: Array, vocabulary_size: int) -> Array:
    uses = np.bincount(ids.ravel(), minlength=vocabulary_size)
    return embedding_backward(grad, ids, vocabulary_size) / uses.clip(min=1)[:, None]


exercise = Exercise(
    "clip_by_norm",
    title="Gradient clipping",
    lesson=LESSON,
    points=2,
    level="medium",
    prompt=r"""
    `gradients` is a list of NumPy arrays, one for each parameter of a model. Think of all their
    elements as one long vector $g$, with the length $\lVert g \rVert = \sqrt{\sum_i g_i^2}$.

    If that length exceeds `limit`, shrink $g$ to exactly that length, and keep its direction.
    Otherwise leave it as it is. Return a list of arrays, with the shapes that you were given.
    """,
    hints=[
        "Find the one length first: add up the squares of all arrays, and then take the root.",
        "To keep the direction, multiply every element by the same number.",
    ],
    forbidden=[nn.utils.clip_grad_norm_],
    tolerance=1e-5,  # leaves room for a small ε in the divisor
)


@exercise.solution
def clip_by_norm(gradients: list[Array], limit: float) -> list[Array]:
    """The gradients, shrunk together so that their joint length is at most `limit`."""
    length = np.sqrt(sum((g**2).sum() for g in gradients))
    factor = limit / length if length > limit else 1.0
    return [factor * g for g in gradients]


@exercise.cases(sizes=[1, 2, 3, 4], draws=2)
def long_gradients(rng: Rng, size: int) -> Inputs:
    shapes = [(2,), (1,), (2, 2), (3,)][:size]
    return [normal(rng, *shape) * 10 for shape in shapes], float(rng.choice([0.5, 1.2]))


@exercise.cases(sizes=[1, 2], draws=1)
def short_gradients(rng: Rng, size: int) -> Inputs:
    return [normal(rng, 2) for _ in range(size)], 20.0


@exercise.cases(sizes=[3], draws=1)
def no_gradient(rng: Rng, size: int) -> Inputs:
    return [np.zeros(2)], 1.0


@exercise.misconception("You clip each array by itself. That changes the direction of the whole.")
def each_by_itself(gradients: list[Array], limit: float) -> list[Array]:
    return [clip_by_norm([g], limit)[0] for g in gradients]


@exercise.misconception(
    "You cut off single elements. That changes the direction, and misses the length."
)
def by_value(gradients: list[Array], limit: float) -> list[Array]:
    return [g.clip(-limit, limit) for g in gradients]


@exercise.misconception("You also stretch a short gradient up to the limit.")
def always_rescaled(gradients: list[Array], limit: float) -> list[Array]:
    length = np.sqrt(sum((g**2).sum() for g in gradients))
    return [g * limit / length if length else g for g in gradients]


@exercise.misconception(
    "You add up the arrays' lengths. The length of the whole is less than that."
)
def lengths_added(gradients: list[Array], limit: float) -> list[Array]:
    length = sum(np.linalg.norm(g) for g in gradients)
    return [g * limit / length if length > limit else g for g in gradients]
