"""Lesson 8: the sizes in a convolutional network, and max pooling in both directions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad import Tensor
from minigrad.course import Exercise
from minigrad.course.exercises._kit import AUTOGRAD, Inputs, Rng, as_op, distinct, normal
from minigrad.nn import functional as F
from minigrad.runtime.backend import Array

LESSON = "08_cnns"

exercise = Exercise(
    "cnn_sizes_by_hand",
    title="Sizes in a CNN",
    lesson=LESSON,
    points=1,
    level="easy",
    prompt=r"""
    A colour picture has 3 channels of 32 × 32 pixels. It passes through these layers:

    ```text
    first  = nn.Conv2d(3, 8, kernel_size=5)
    pool   = nn.MaxPool2d(2)
    second = nn.Conv2d(8, 16, kernel_size=3, stride=2, padding=1)
    ```

    Give the width of the feature maps after each, and the number of parameters in each
    convolution. Every filter has one bias.
    """,
    hints=[
        "Count the places where the filter fits. Padding adds pixels on both sides.",
        "One filter looks at all input channels, and makes one output channel.",
    ],
)
exercise.numbers(
    {
        "width after first": 28,
        "width after pool": 14,
        "width after second": 7,
        "parameters in first": 608,
        "parameters in second": 1168,
    }
)
exercise.wrong_numbers(
    "fencepost",
    "You count the filter's moves, and forget the place where it starts.",
    {"width after first": 27},
)
exercise.wrong_numbers(
    "flat_filters",
    "Your filters are flat. Each must be as deep as its input has channels.",
    {"parameters in first": 208, "parameters in second": 160},
)
exercise.wrong_numbers(
    "biases_forgotten",
    "You count the weights, but not the biases.",
    {"parameters in first": 600, "parameters in second": 1152},
)

exercise = Exercise(
    "max_pool",
    title="Max pooling",
    lesson=LESSON,
    points=2,
    level="medium",
    prompt=r"""
    `x` is a NumPy array of shape `(N, C, H, W)`: $N$ examples, each with $C$ feature maps of
    $H \times W$ pixels. Cut every map into tiles of `size` × `size` pixels that do not overlap, and
    keep the largest number of each tile. Both $H$ and $W$ are multiples of `size`, and the result
    has the shape `(N, C, H // size, W // size)`.

    If you use loops, let NumPy treat all examples and channels at once. Then your function is fast
    enough to train on MNIST at the end of this notebook.
    """,
    hints=[
        "The tile of the output pixel (i, j) starts at row i · size and column j · size.",
        "`max` takes several axes at once, as in `axis=(2, 3)`.",
        "Without loops: reshape H into two axes, the tile and the row within it. Likewise W.",
    ],
    forbidden=[F.max_pool2d, "scipy", "skimage"],
)


@exercise.solution
def max_pool(x: Array, size: int) -> Array:
    """The largest number of each size × size tile."""
    n, channels, height, width = x.shape
    tiles = x.reshape(n, channels, height // size, size, width // size, size)
    return tiles.max(axis=(3, 5))


@exercise.cases(draws=2)
def maps(rng: Rng, size: int) -> Inputs:
    *shape, tile = [
        (1, 1, 2, 2, 2),
        (1, 1, 2, 4, 2),
        (1, 1, 4, 4, 2),
        (1, 2, 6, 3, 3),
        (2, 3, 4, 6, 2),
    ][size - 1]
    return distinct(rng, *shape), tile


@exercise.cases(sizes=[2], draws=1)
def negative_maps(rng: Rng, size: int) -> Inputs:
    return -abs(normal(rng, 1, 1, 2, 2)), 2


@exercise.misconception(
    "Your results are never negative. Does your search for the largest start at 0?"
)
def starts_at_zero(x: Array, size: int) -> Array:
    return np.maximum(max_pool(x, size), 0)


@exercise.misconception(
    "Your tiles are runs of pixels in reading order, not squares: reshape moves nothing."
)
def runs_for_tiles(x: Array, size: int) -> Array:
    return x.reshape(*max_pool(x, size).shape, -1).max(axis=-1)


@exercise.misconception("Your tile moves by one pixel at a time, so the tiles overlap.")
def stride_of_one(x: Array, size: int) -> Array:
    tiles = np.lib.stride_tricks.sliding_window_view(x, (size, size), axis=(2, 3))
    return tiles.max(axis=(4, 5))[:, :, : x.shape[2] // size, : x.shape[3] // size]


def _pool_op(forward: Any, backward: Any) -> Callable[..., Tensor]:
    return as_op("my_max_pool", lambda x: forward(x, 2), lambda grad, x: [backward(grad, x, 2)])


@exercise.runs_as("pool")
def as_forward(answer: Any) -> Callable[..., Tensor]:
    return _pool_op(answer, max_pool_backward)


exercise = Exercise(
    "max_pool_backward",
    title="The backward rule of max pooling",
    lesson=LESSON,
    points=3,
    level="hard",
    prompt=r"""
    The forward pass took the largest number of each `size` × `size` tile of `x`, which has the
    shape `(N, C, H, W)`. `grad` is the gradient of the result, of shape
    `(N, C, H // size, W // size)`. Return $\partial L / \partial x$. All are NumPy arrays.

    Several pixels of a tile may tie for the largest, as on the blank paper around a digit. Then
    the first of them, reading row by row, counts as the one that was taken.
    """,
    hints=[
        "Nudge a pixel that is not the largest of its tile. What happens to the output?",
        "`argmax` finds the first of the largest. It counts along a tile laid out as one row.",
        "Or loop over the positions within a tile: `x[:, :, a::size, b::size]` is one of them.",
    ],
    forbidden=AUTOGRAD,
)


@exercise.solution
def max_pool_backward(grad: Array, x: Array, size: int) -> Array:
    """dL/dx, given the gradient of the pooled maps."""
    # Each of these takes one pixel from every tile.
    places = [np.s_[:, :, a::size, b::size] for a in range(size) for b in range(size)]
    winner = np.argmax([x[place] for place in places], axis=0)
    grad_x = np.zeros(x.shape)
    for number, place in enumerate(places):
        grad_x[place] = grad * (winner == number)
    return grad_x


@exercise.cases(draws=2)
def gradients(rng: Rng, size: int) -> Inputs:
    x, tile = maps(rng, size)
    return normal(rng, *x.shape[:2], x.shape[2] // tile, x.shape[3] // tile), x, tile


@exercise.cases(sizes=[2], draws=1)
def ties(rng: Rng, size: int) -> Inputs:
    return normal(rng, 1, 1, 1, 2), np.array([[[[1.0, 3, 0, 0], [3, 2, 0, 0]]]]), 2


def _enlarged(pooled: Array, size: int) -> Array:
    return pooled.repeat(size, axis=2).repeat(size, axis=3)


@exercise.misconception(
    "Every pixel of a tile gets gradient, although only one reached the output."
)
def whole_tile(grad: Array, x: Array, size: int) -> Array:
    return _enlarged(grad, size)


@exercise.misconception(
    "Where pixels tie, each gets the whole gradient, so it is counted several times."
)
def all_ties(grad: Array, x: Array, size: int) -> Array:
    return _enlarged(grad, size) * (x == _enlarged(max_pool(x, size), size))


@exercise.misconception("You mark the right pixels, but leave out the upstream gradient.")
def missing_upstream(grad: Array, x: Array, size: int) -> Array:
    return max_pool_backward(np.ones_like(grad), x, size)


@exercise.runs_as("pool")
def as_backward(answer: Any) -> Callable[..., Tensor]:
    return _pool_op(max_pool, answer)
