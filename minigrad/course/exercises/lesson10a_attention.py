"""Lesson 10: attention, and its mask."""

import math
from collections.abc import Callable
from typing import Any

import minigrad as mg
from minigrad import Tensor, nn
from minigrad.course import Exercise
from minigrad.course.exercises._kit import Inputs, Parts, Rng, leaf, normal, with_gradients
from minigrad.nn import functional as F
from minigrad.runtime.backend import Array

LESSON = "10_attention"

exercise = Exercise(
    "attention_by_hand",
    title="One lookup by hand",
    lesson=LESSON,
    points=1,
    level="easy",
    prompt=r"""
    The query $q = (1, 1, 1, 1)$ meets two keys, $k_1 = (2, 0, 1, -1)$ and $k_2 = (1, -1, 1, -1)$.
    Their values are single numbers, $v_1 = 10$ and $v_2 = -10$.

    The score of a key is $q \cdot k / \sqrt d$, where $d$ is the number of elements in $q$. A
    softmax turns the scores into weights, and the answer is the weighted mean of the values. Give
    three significant digits.
    """,
    hints=[
        "Here d = 4, and the score of the second key is 0.",
        "The first weight is exp(s₁) / (exp(s₁) + exp(s₂)). The two weights sum to 1.",
    ],
)


def _lookup(score: float) -> dict[str, float]:
    weight = 1 / (1 + math.exp(-score))
    return {"score of k1": score, "weight of k1": weight, "answer": 20 * weight - 10}


exercise.numbers(_lookup(1))
exercise.wrong_numbers("not_scaled", "Your score is the bare dot product, not scaled.", _lookup(2))
exercise.wrong_numbers("scaled_by_d", "You divide by d, and not by its root.", _lookup(0.5))

exercise = Exercise(
    "attention",
    title="Attention",
    lesson=LESSON,
    points=3,
    level="medium",
    prompt=r"""
    For each of $N$ sequences, $T$ queries look at $S$ keys and their values. So the tensors have
    these shapes: `q` has `(N, T, d)`, `k` has `(N, S, d)`, and `v` has `(N, S, e)`. Return

    $$\operatorname{softmax}\!\left(\frac{Q K^\top}{\sqrt d}\right) V,$$

    of shape `(N, T, e)`. The weights of each query sum to 1. You may use `F.softmax`. Here and
    below, keep to operations on tensors: the check sends a gradient back through your result.
    """,
    hints=[
        "`@` multiplies the last two axes, for each sequence. `k.transpose(-2, -1)` swaps them.",
        "The scores have the shape (N, T, S). Along which of these axes does one query choose?",
    ],
    forbidden=[F.scaled_dot_product_attention, nn.MultiheadAttention],
)


@exercise.solution
def attention(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    """For each query, the mean of the values, weighted by how well their keys match it."""
    scores = q @ k.transpose(-2, -1) / math.sqrt(q.shape[-1])
    return F.softmax(scores, dim=-1) @ v


@exercise.cases(sizes=[1, 2, 3, 4], draws=2)
def lookups(rng: Rng, size: int) -> Inputs:
    n, t, s, d, e = [(1, 1, 2, 2, 1), (1, 2, 2, 2, 2), (1, 3, 3, 2, 2), (2, 3, 5, 4, 3)][size - 1]
    return normal(rng, n, t, d), normal(rng, n, s, d), normal(rng, n, s, e)


@exercise.trial
def look_up(answer: Any, q: Array, k: Array, v: Array) -> Parts:
    leaves = {"q": leaf(q), "k": leaf(k), "v": leaf(v)}
    return with_gradients(answer(*leaves.values()), **leaves)


@exercise.misconception(
    "Your scores are not scaled. With long vectors, the softmax would saturate."
)
def not_scaled(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return attention(q * math.sqrt(q.shape[-1]), k, v)


@exercise.misconception("You divide the scores by d, which is their variance and not their spread.")
def scaled_by_d(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return attention(q / math.sqrt(q.shape[-1]), k, v)


@exercise.misconception(
    "Your softmax runs across the queries. Each query must choose among the keys."
)
def wrong_axis(q: Tensor, k: Tensor, v: Tensor) -> Tensor:
    return F.softmax(q @ k.transpose(-2, -1) / math.sqrt(q.shape[-1]), dim=1) @ v


@exercise.runs_as("attention")
def as_attention(answer: Any) -> Callable[..., Tensor]:
    return answer


exercise = Exercise(
    "causal_weights",
    title="Hide the future",
    lesson=LESSON,
    points=2,
    level="medium",
    prompt=r"""
    A model that predicts the next token must not look at it. The tensor `scores` has the shape
    `(N, T, T)`, and `scores[n, i, j]` says how well the key $j$ matches the query $i$.

    Return the weights, in the same shape. In the row $i$, they are the softmax of the scores with
    $j \le i$, and exactly 0 for $j > i$. You may use `F.softmax`.
    """,
    hints=[
        "Which score would get the weight 0 from a softmax?",
        "`mg.ones(T, T).triu(1).bool()` is true above the diagonal.",
        "`scores.masked_fill(mask, value)` puts the value wherever the mask is true.",
    ],
    forbidden=[F.scaled_dot_product_attention, nn.MultiheadAttention],
)


@exercise.solution
def causal_weights(scores: Tensor) -> Tensor:
    """Attention weights with which no token looks at a later one."""
    future = mg.ones(scores.shape[1:]).triu(1).bool()
    return F.softmax(scores.masked_fill(future, -math.inf), dim=-1)


@exercise.cases(sizes=[2, 3, 4], draws=2)
def tables(rng: Rng, size: int) -> Array:
    return normal(rng, size // 2, size, size)


@exercise.trial
def weigh(answer: Any, scores: Array) -> Parts:
    source = leaf(scores)
    return with_gradients(answer(source * 1), scores=source)  # a leaf could not be filled in place


@exercise.misconception(
    "You mask after the softmax. The rows no longer sum to 1, and the future leaks in."
)
def masked_too_late(scores: Tensor) -> Tensor:
    return F.softmax(scores, dim=-1).tril()


@exercise.misconception("You set the hidden scores to 0. But a score of 0 still earns a weight.")
def masked_with_zero(scores: Tensor) -> Tensor:
    return F.softmax(scores.tril(), dim=-1)


@exercise.misconception(
    "Your mask is the wrong way round: it hides the past, and shows the future."
)
def past_hidden(scores: Tensor) -> Tensor:
    return causal_weights(scores.flip(1, 2)).flip(1, 2)


DIAGONAL_HIDDEN = "You hide each token from itself too, so the first has nothing to look at."


@exercise.misconception(DIAGONAL_HIDDEN, name="diagonal_hidden")
def filled_with_infinity(scores: Tensor, fill: float = -math.inf) -> Tensor:
    return F.softmax(scores.masked_fill(mg.ones(scores.shape[1:]).triu().bool(), fill), dim=-1)


@exercise.misconception(DIAGONAL_HIDDEN, name="diagonal_hidden")
def filled_with_a_number(scores: Tensor) -> Tensor:
    return filled_with_infinity(scores, -1e9)
