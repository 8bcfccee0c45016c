"""Lesson 10: what a transformer adds to attention: positions and heads."""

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
    "embed",
    title="Tokens and their positions",
    lesson=LESSON,
    points=1,
    level="easy",
    prompt=r"""
    Attention does not know in which order its tokens come. So a transformer starts from the sum
    of two learned vectors: one for *which* token it is, and one for *where* it stands.

    `ids` is an integer tensor of shape `(N, T)`. The table `tokens` has the shape `(V, d)`, with a
    row for each id. The table `positions` has `(P, d)`, with a row for each place in a sequence,
    and $P \ge T$. Return the sums, a tensor of shape `(N, T, d)`.
    """,
    hints=[
        "Indexing a table with an integer tensor looks up one row for each of its elements.",
        "All sequences use the same T rows of `positions`. Broadcasting can repeat them for you.",
    ],
)


@exercise.solution
def embed(ids: Tensor, tokens: Tensor, positions: Tensor) -> Tensor:
    """Each token's vector, plus that of its position."""
    return tokens[ids] + positions[: ids.shape[1]]


@exercise.cases(sizes=[1, 2, 3], draws=2)
def sentences(rng: Rng, size: int) -> Inputs:
    ids = rng.integers(size + 1, size=(size, size + 1))
    ids[0, 0] = 1  # so that ids and positions differ
    return ids, normal(rng, size + 1, 2), normal(rng, 2 * size, 2)


@exercise.trial
def look_up(answer: Any, ids: Array, tokens: Array, positions: Array) -> Parts:
    tables = {"tokens": leaf(tokens), "positions": leaf(positions)}
    return with_gradients(answer(mg.tensor(ids), *tables.values()), **tables)


@exercise.misconception(
    "You look up the position by the token's id, so it tells nothing of the order."
)
def position_by_id(ids: Tensor, tokens: Tensor, positions: Tensor) -> Tensor:
    return tokens[ids] + positions[ids]


@exercise.misconception(
    "You add the whole table of positions. A sequence may be shorter than that."
)
def whole_table(ids: Tensor, tokens: Tensor, positions: Tensor) -> Tensor:
    return tokens[ids] + positions


exercise = Exercise(
    "multi_head",
    title="Several heads",
    lesson=LESSON,
    points=3,
    level="hard",
    prompt=r"""
    The tensors `q`, `k` and `v` all have the shape `(N, T, d)`, and $d$ is a multiple of `heads`.
    Cut each token's vector into `heads` pieces of equal length: the first head gets the first
    `d // heads` elements, and so on. Each head does its own attention over all $T$ tokens, with
    its own pieces alone, and scales by the root of *their* length. Lay the heads' answers side by
    side again, and return a tensor of shape `(N, T, d)`.

    You may call `F.scaled_dot_product_attention(q, k, v)`. It treats all axes before the last two
    as batch axes.
    """,
    hints=[
        "A loop over the heads will do. Without one, aim for the shape (N, heads, T, d // heads).",
        "`reshape` keeps the elements in their order. It can cut an axis in two, but not move one.",
        "Cut the last axis, then `transpose`. Afterwards, undo both steps in the reverse order.",
    ],
    forbidden=[nn.MultiheadAttention],
)


@exercise.solution
def multi_head(q: Tensor, k: Tensor, v: Tensor, heads: int) -> Tensor:
    """Attention in several heads, each on its own piece of the vectors."""
    n, t, d = q.shape
    q, k, v = (x.reshape(n, t, heads, d // heads).transpose(1, 2) for x in (q, k, v))
    answers = F.scaled_dot_product_attention(q, k, v)
    return answers.transpose(1, 2).reshape(n, t, d)


@exercise.cases(sizes=[1, 2, 3, 4], draws=1)
def sequences(rng: Rng, size: int) -> Inputs:
    *shape, heads = [(1, 2, 2, 1), (1, 2, 2, 2), (1, 3, 4, 2), (2, 4, 6, 3)][size - 1]
    return normal(rng, *shape), normal(rng, *shape), normal(rng, *shape), heads


@exercise.trial
def attend(answer: Any, q: Array, k: Array, v: Array, heads: int) -> Parts:
    leaves = {"q": leaf(q), "k": leaf(k), "v": leaf(v)}
    return with_gradients(answer(*leaves.values(), heads), **leaves)


@exercise.misconception(
    "You reshape straight into heads. That deals out whole tokens, not their pieces."
)
def reshaped_into_heads(q: Tensor, k: Tensor, v: Tensor, heads: int) -> Tensor:
    n, t, d = q.shape
    q, k, v = (x.reshape(n, heads, t, d // heads) for x in (q, k, v))
    return F.scaled_dot_product_attention(q, k, v).reshape(n, t, d)


@exercise.misconception(
    "Your heads are right, but joining them mixes up the tokens. An axis is out of place."
)
def not_moved_back(q: Tensor, k: Tensor, v: Tensor, heads: int) -> Tensor:
    return mg.stack(multi_head(q, k, v, heads).chunk(heads, dim=2), dim=1).reshape(q.shape)


@exercise.misconception("You scale by the length of the whole vector. A head sees only its piece.")
def scaled_by_the_whole(q: Tensor, k: Tensor, v: Tensor, heads: int) -> Tensor:
    return multi_head(q / math.sqrt(heads), k, v, heads)


@exercise.runs_as("attention")
def as_attention(answer: Any) -> Callable[..., Tensor]:
    return lambda q, k, v: answer(q, k, v, math.gcd(q.shape[-1], 2))
