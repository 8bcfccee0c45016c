"""Lesson 8: convolution in both directions."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad import Tensor, nn
from minigrad.course import Exercise
from minigrad.course.exercises._kit import AUTOGRAD, Inputs, Pair, Rng, as_op, normal
from minigrad.nn import functional as F
from minigrad.runtime.backend import Array

LESSON = "08_cnns"
CONVOLUTIONS = [F.conv1d, F.conv2d, F.conv_transpose2d, "scipy.signal", "scipy.ndimage"]

exercise = Exercise(
    "convolve",
    title="Convolution",
    lesson=LESSON,
    points=3,
    level="hard",
    prompt=r"""
    The pictures `x` have the shape `(N, C, H, W)`, and the $M$ filters `w` have `(M, C, k, k)`.
    Both are NumPy arrays. With no padding, no bias and a stride of 1, the filter $m$ makes this
    feature map from the picture $n$:

    $$y_{n,m,i,j} = \sum_{c=0}^{C-1} \sum_{a=0}^{k-1} \sum_{b=0}^{k-1}
    w_{m,c,a,b}\; x_{n,c,\,i+a,\,j+b}.$$

    Return `y`, of shape `(N, M, H - k + 1, W - k + 1)`. Any right answer passes. But to train on
    MNIST with it, keep to two Python loops, and let NumPy do the other sums.
    """,
    hints=[
        "Get it right with plain loops first. Then replace the inner loops by slices.",
        "Loop over a and b only. For each pair, one slice of x holds the pixel for every (i, j).",
        '`np.einsum("ncij,mc->nmij", pixels, weights)` multiplies, and sums over c.',
    ],
    forbidden=CONVOLUTIONS,
)


@exercise.solution
def convolve(x: Array, w: Array) -> Array:
    """The feature maps of the pictures x under the filters w."""
    k = w.shape[2]
    rows, columns = x.shape[2] - k + 1, x.shape[3] - k + 1
    y = np.zeros((len(x), len(w), rows, columns))
    for a in range(k):
        for b in range(k):
            pixels = x[:, :, a : a + rows, b : b + columns]  # all that the weight (a, b) meets
            y += np.einsum("ncij,mc->nmij", pixels, w[:, :, a, b])
    return y


@exercise.cases(sizes=range(1, 7), draws=1)
def pictures(rng: Rng, size: int) -> Inputs:
    n, channels, height, width, filters, k = [
        (1, 1, 2, 2, 1, 2),
        (1, 1, 2, 3, 1, 2),
        (1, 1, 3, 3, 1, 2),
        (1, 2, 3, 2, 1, 2),
        (2, 1, 3, 4, 2, 3),
        (2, 3, 5, 4, 4, 3),
    ][size - 1]
    return normal(rng, n, channels, height, width), normal(rng, filters, channels, k, k)


@exercise.misconception(
    "Your filter is flipped, as in signal processing. Here it lies on the picture as it is."
)
def flipped_filter(x: Array, w: Array) -> Array:
    return convolve(x, w[:, :, ::-1, ::-1])


@exercise.misconception("Only the last input channel counts: each one overwrites those before it.")
def last_channel_only(x: Array, w: Array) -> Array:
    return convolve(x[:, -1:], w[:, -1:])


@exercise.misconception("Your last row and column are missing. The filter fits in one more place.")
def fencepost(x: Array, w: Array) -> Array:
    return convolve(x, w)[:, :, :-1, :-1]


def _layer(forward: Any, backward: Any) -> Callable[..., nn.Module]:
    op = as_op("my_convolve", forward, backward)

    class MyConv2d(nn.Conv2d):
        def forward(self, input: Tensor) -> Tensor:
            assert self.bias is not None
            return op(input, self.weight) + self.bias.reshape(-1, 1, 1)

    return MyConv2d


@exercise.runs_as("conv")
def as_forward(answer: Any) -> Callable[..., nn.Module]:
    return _layer(answer, convolve_backward)


exercise = Exercise(
    "convolve_backward",
    title="The backward rule of convolution",
    lesson=LESSON,
    points=4,
    level="hard",
    prompt=r"""
    The forward pass, with `x` of shape `(N, C, H, W)` and `w` of shape `(M, C, k, k)`, was

    $$y_{n,m,i,j} = \sum_{c,a,b} w_{m,c,a,b}\; x_{n,c,\,i+a,\,j+b}.$$

    `grad` is $\partial L / \partial y$, of shape `(N, M, H - k + 1, W - k + 1)`. Return the pair
    $(\partial L / \partial x,\ \partial L / \partial w)$, as NumPy arrays shaped like `x` and like
    `w`. Again, keep to two Python loops if you want to train with it.
    """,
    hints=[
        "Each term of the sum is a product of one weight and one pixel. You know its two rules.",
        "Keep the loops of the forward pass. Where it read a slice, send gradient to that slice.",
        "Each weight is used at every place of every picture. Most pixels lie in many windows.",
    ],
    forbidden=[*AUTOGRAD, *CONVOLUTIONS],
    parts=("dL/dx", "dL/dw"),
)


@exercise.solution
def convolve_backward(grad: Array, x: Array, w: Array) -> Pair:
    """dL/dx and dL/dw, given grad = dL/dy."""
    rows, columns = grad.shape[2:]
    grad_x, grad_w = np.zeros(x.shape), np.zeros(w.shape)
    for a in range(w.shape[2]):
        for b in range(w.shape[3]):
            met = np.s_[:, :, a : a + rows, b : b + columns]  # the pixels that (a, b) meets
            grad_x[met] += np.einsum("nmij,mc->ncij", grad, w[:, :, a, b])
            grad_w[:, :, a, b] = np.einsum("nmij,ncij->mc", grad, x[met])
    return grad_x, grad_w


@exercise.cases(sizes=range(1, 7), draws=1)
def gradients(rng: Rng, size: int) -> Inputs:
    x, w = pictures(rng, size)
    rows, columns = (length - w.shape[2] + 1 for length in x.shape[2:])
    return normal(rng, len(x), len(w), rows, columns), x, w


OVERWRITTEN = "A pixel's gradient is overwritten where the windows overlap."


@exercise.misconception(OVERWRITTEN, name="overwritten")
def last_window_wins(grad: Array, x: Array, w: Array) -> Pair:
    grad_x, k = np.zeros(x.shape), w.shape[2]
    for i, j in np.ndindex(grad.shape[2:]):
        grad_x[:, :, i : i + k, j : j + k] = np.tensordot(grad[:, :, i, j], w, 1)
    return grad_x, convolve_backward(grad, x, w)[1]


@exercise.misconception(OVERWRITTEN, name="overwritten")
def last_weight_wins(grad: Array, x: Array, w: Array) -> Pair:
    grad_x, (rows, columns) = np.zeros(x.shape), grad.shape[2:]
    for a, b in np.ndindex(w.shape[2:]):
        share = np.einsum("nmij,mc->ncij", grad, w[:, :, a, b])
        grad_x[:, :, a : a + rows, b : b + columns] = share
    return grad_x, convolve_backward(grad, x, w)[1]


@exercise.misconception(
    "In dL/dx your filter is the wrong way round. Which weight met which pixel?"
)
def filter_reversed(grad: Array, x: Array, w: Array) -> Pair:
    return convolve_backward(grad, x, w[:, :, ::-1, ::-1])


@exercise.misconception(
    "You average dL/dw over the pictures. Any 1/N of the loss is in grad already."
)
def averaged(grad: Array, x: Array, w: Array) -> Pair:
    grad_x, grad_w = convolve_backward(grad, x, w)
    return grad_x, grad_w / len(x)


@exercise.runs_as("conv")
def as_backward(answer: Any) -> Callable[..., nn.Module]:
    return _layer(convolve, answer)
