"""Lesson 3: shapes, and the backward rules of the ops that change them."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad import Tensor
from minigrad.course import Exercise
from minigrad.course.exercises._kit import AUTOGRAD, Inputs, Rng, Shape, as_op, normal
from minigrad.engine.gradients import sum_to
from minigrad.runtime.backend import Array

LESSON = "03_tensors"

exercise = Exercise(
    "shapes_by_hand",
    title="Predict the shape",
    lesson=LESSON,
    points=1,
    level="easy",
    prompt=r"""
    `x` has the shape `(4, 3)`, `w` has `(3, 5)`, `column` has `(4, 1)` and `v` has `(4,)`. Without
    running anything, give the shape of each result as a list, such as `[2, 7]` or `[7]`. Write
    `"error"` where the shapes do not fit.
    """,
    hints=[
        "`dim` names the axis that a sum removes. `keepdim=True` leaves a 1 in its place.",
        "Broadcasting lines shapes up at their right ends. Sizes must be equal, 1 or absent.",
    ],
)
exercise.numbers(
    {
        "x @ w": [4, 5],
        "x.sum(dim=0)": [3],
        "x.sum(dim=1, keepdim=True)": [4, 1],
        "x * column": [4, 3],
        "x + v": "error",
        "column - v": [4, 4],
    }
)
exercise.wrong_numbers(
    "aligned_left",
    "You line shapes up at their left ends. Broadcasting does not.",
    {"x + v": [4, 3], "column - v": [4, 1]},
)
exercise.wrong_numbers(
    "axis_that_stays",
    "You read dim as the axis that stays. It is the axis that is summed over.",
    {"x.sum(dim=0)": [4], "x.sum(dim=1, keepdim=True)": [1, 3]},
)
exercise.wrong_numbers(
    "bare_number",
    "A shape with one axis is still a list. `(7)` is only the number 7: write `[7]` or `(7,)`.",
    {"x.sum(dim=0)": 3},
)

exercise = Exercise(
    "relu_backward",
    title="The backward rule of ReLU",
    lesson=LESSON,
    points=1,
    level="easy",
    prompt=r"""
    ReLU works on each element by itself: $y = \max(0, x)$. You get `x` and the upstream gradient
    `grad`, which is $\partial L / \partial y$. Both are NumPy arrays of the same shape. Return
    $\partial L / \partial x$, in that shape too.

    At exactly $x = 0$ the slope is not defined. Take it as 0, as PyTorch does.

    Backward rules work below the graph, on the NumPy arrays inside the tensors. Arrays index and
    broadcast as tensors do. But where a tensor says `dim` and `keepdim`, an array says `axis` and
    `keepdims`, and functions such as `zeros` and `exp` come from `np`.
    """,
    hints=[
        "What is the slope of max(0, x) to the left of zero, and to the right?",
        "A comparison such as `x > 3` gives an array of True and False, which count as 1 and 0.",
    ],
    forbidden=AUTOGRAD,
)


@exercise.solution
def relu_backward(grad: Array, x: Array) -> Array:
    """dL/dx, given grad = dL/dy for y = max(0, x)."""
    return grad * (x > 0)


@exercise.cases
def both_signs(rng: Rng, size: int) -> Inputs:
    shape = (size + 1,) if size < 3 else (size - 1, 3)
    return normal(rng, *shape), normal(rng, *shape)


@exercise.cases(sizes=[2], draws=1)
def with_a_zero(rng: Rng, size: int) -> Inputs:
    return normal(rng, 3), np.array([-1.5, 0.0, 2.0])


@exercise.misconception("You return the local slope, and leave out the upstream gradient.")
def missing_upstream(grad: Array, x: Array) -> Array:
    return (x > 0) * 1.0


@exercise.misconception("You pass the whole gradient on, even where x has no effect on y.")
def missing_slope(grad: Array, x: Array) -> Array:
    return grad


@exercise.misconception("You apply ReLU to the gradient. Its own sign does not decide what passes.")
def relu_of_the_gradient(grad: Array, x: Array) -> Array:
    return np.maximum(grad, 0)


@exercise.misconception("You multiply by ReLU's output, where the chain rule wants its slope.")
def output_for_slope(grad: Array, x: Array) -> Array:
    return grad * np.maximum(x, 0)


@exercise.misconception("Your gradient passes where x is exactly 0. There the slope counts as 0.")
def open_at_zero(grad: Array, x: Array) -> Array:
    return grad * (x >= 0)


@exercise.runs_as("activation")
def as_activation(answer: Any) -> Callable[..., Tensor]:
    return as_op("my_relu", lambda x: np.maximum(x, 0), lambda grad, x: [answer(grad, x)])


exercise = Exercise(
    "mean_backward",
    title="The backward rule of a mean",
    lesson=LESSON,
    points=2,
    level="medium",
    prompt=r"""
    The forward pass was `y = x.mean(axis)`, for an array `x` of the given `shape`. So `y` has
    that shape without the axis `axis`, and so has the NumPy array `grad`, which is
    $\partial L / \partial y$. For example, with `shape = (2, 3)` and `axis = 1`,

    $$y_i = \tfrac{1}{3}\,(x_{i0} + x_{i1} + x_{i2}).$$

    Return $\partial L / \partial x$, an array of the full `shape`. `axis` is never negative.
    """,
    hints=[
        "Each element of x goes into exactly one element of y. With what local derivative?",
        "`np.expand_dims(grad, axis)` puts the lost axis back, with size 1.",
        "`np.broadcast_to(array, shape)` repeats an array along its axes of size 1.",
    ],
    forbidden=AUTOGRAD,
)


@exercise.solution
def mean_backward(grad: Array, shape: Shape, axis: int) -> Array:
    """dL/dx, given grad = dL/dy for y = x.mean(axis) and the shape of x."""
    share = np.expand_dims(grad, axis) / shape[axis]
    return np.broadcast_to(share, shape)


@exercise.cases(sizes=range(1, 8), draws=2)
def means(rng: Rng, size: int) -> Inputs:
    shape, axis = [
        ((2, 2), 0),
        ((2, 2), 1),
        ((2, 3), 0),
        ((2, 3), 1),
        ((2, 3, 4), 0),
        ((2, 3, 4), 1),
        ((2, 3, 4), 2),
    ][size - 1]
    return normal(rng, *shape[:axis], *shape[axis + 1 :]), shape, axis


@exercise.misconception("This is the gradient of a sum. The 1/N of the mean is missing.")
def missing_one_over_n(grad: Array, shape: Shape, axis: int) -> Array:
    return mean_backward(grad, shape, axis) * shape[axis]


@exercise.misconception("You divide by the size of all of x. Each mean takes in fewer elements.")
def divided_by_all(grad: Array, shape: Shape, axis: int) -> Array:
    return mean_backward(grad, shape, axis) / grad.size


@exercise.misconception(
    "You spread the gradient along the first axis, whichever was averaged: "
    "broadcasting lines shapes up at their right ends."
)
def axis_not_restored(grad: Array, shape: Shape, axis: int) -> Array:
    return np.broadcast_to(grad / shape[axis], shape)


exercise = Exercise(
    "unbroadcast",
    title="Undo a broadcast",
    lesson=LESSON,
    points=3,
    level="hard",
    prompt=r"""
    In `y = x + b`, NumPy may **broadcast** `b` to the shape of `y`. It first puts axes of size 1
    in front of `b`'s shape until both have as many axes, and then repeats `b` along every axis of
    size 1. Each element of `b` is thus used many times.

    `grad` is the NumPy array $\partial L / \partial y$, and `shape` is the shape that `b` had.
    Return $\partial L / \partial b$, with exactly that shape. For a `grad` of shape `(2, 3)`,
    `shape` may be `(3,)`, `(2, 1)`, `(1, 3)`, `(1, 1)`, `()` or `(2, 3)`. There may be more axes.
    """,
    hints=[
        "What does the chain rule do with the contributions to a value that is used many times?",
        "Undo the two steps one by one: the axes that were put in front, and the stretched ones.",
        "`grad.ndim - len(shape)` axes were put in front. For the others, recall `keepdims`.",
    ],
    forbidden=[*AUTOGRAD, sum_to],
)


@exercise.solution
def unbroadcast(grad: Array, shape: Shape) -> Array:
    """The gradient of an array of this shape, which was broadcast to the shape of grad."""
    while grad.ndim > len(shape):
        grad = grad.sum(axis=0)
    for axis, size in enumerate(shape):
        if size == 1:
            grad = grad.sum(axis=axis, keepdims=True)
    return grad


@exercise.cases(sizes=range(1, 12), draws=1)
def broadcasts(rng: Rng, size: int) -> Inputs:
    full, shape = [
        ((2,), (1,)),
        ((2, 2), (2,)),
        ((2, 3), (2, 1)),
        ((2, 3), (1, 3)),
        ((2, 3), (2, 3)),
        ((2, 3), ()),
        ((2, 3), (1, 1)),
        ((1, 3), (3,)),
        ((2, 2, 3), (3,)),
        ((2, 3, 2), (3, 1)),
        ((2, 3, 2), (1, 3, 1)),
    ][size - 1]
    return normal(rng, *full), shape


@exercise.misconception("The broadcast is not summed: your gradient still has the output's shape.")
def not_summed(grad: Array, shape: Shape) -> Array:
    return grad


@exercise.misconception("You average over the copies. Every use contributes its gradient in full.")
def averaged(grad: Array, shape: Shape) -> Array:
    return unbroadcast(grad, shape) * np.prod(shape) / grad.size


@exercise.misconception("You undo the axes that were put in front, but not those stretched from 1.")
def stretched_axes_forgotten(grad: Array, shape: Shape) -> Array:
    return grad.sum(axis=tuple(range(grad.ndim - len(shape))))


@exercise.misconception("Your sums are right, but the axes of size 1 have vanished from the shape.")
def axes_dropped(grad: Array, shape: Shape) -> Array:
    return unbroadcast(grad, shape).squeeze()
