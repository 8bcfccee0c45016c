"""Lesson 3: the backward rules of matmul and indexing, checking a rule, and an op of one's own."""

from collections.abc import Callable
from typing import Any

import numpy as np

import minigrad as mg
from minigrad import Tensor, nn
from minigrad.course import Exercise
from minigrad.course.exercises._kit import (
    AUTOGRAD,
    Inputs,
    Pair,
    Parts,
    Rng,
    as_op,
    described,
    leaf,
    normal,
)
from minigrad.nn import functional as F
from minigrad.runtime.backend import Array

LESSON = "03_tensors"

exercise = Exercise(
    "matmul_backward",
    title="The backward rule of matmul",
    lesson=LESSON,
    points=2,
    level="medium",
    prompt=r"""
    The forward pass was `y = x @ w`, with `x` of shape `(N, D)` and `w` of shape `(D, M)`:

    $$y_{ij} = \sum_k x_{ik}\, w_{kj}.$$

    `grad` is $\partial L / \partial y$, of shape `(N, M)`. Return the pair
    $(\partial L / \partial x,\ \partial L / \partial w)$, shaped like `x` and like `w`. All are
    NumPy arrays. You need no loop.
    """,
    hints=[
        "Take one element of x. Which elements of y does it go into, and multiplied by what?",
        "Each result is one matrix product, of `grad` with the other factor.",
        "Let the shapes guide you: how can (N, M) and (D, M) be multiplied to give (N, D)?",
    ],
    forbidden=AUTOGRAD,
    parts=("dL/dx", "dL/dw"),
)


@exercise.solution
def matmul_backward(grad: Array, x: Array, w: Array) -> Pair:
    """dL/dx and dL/dw, given grad = dL/dy for y = x @ w."""
    return grad @ w.T, x.T @ grad


@exercise.cases(sizes=range(1, 7), draws=2)
def matrices(rng: Rng, size: int) -> Inputs:
    n, d, m = [(1, 1, 1), (2, 2, 2), (1, 2, 3), (3, 3, 3), (2, 3, 4), (4, 3, 2)][size - 1]
    return normal(rng, n, m), normal(rng, n, d), normal(rng, d, m)


MISSING_TRANSPOSE = "A transpose is missing. With square matrices that raises no error."


@exercise.misconception(MISSING_TRANSPOSE, name="missing_transpose")
def missing_transpose(grad: Array, x: Array, w: Array) -> Pair:
    return grad @ w, x @ grad


@exercise.misconception(MISSING_TRANSPOSE, name="missing_transpose")
def missing_transpose_for_x(grad: Array, x: Array, w: Array) -> Pair:
    return grad @ w, x.T @ grad


@exercise.misconception(MISSING_TRANSPOSE, name="missing_transpose")
def missing_transpose_for_w(grad: Array, x: Array, w: Array) -> Pair:
    return grad @ w.T, x @ grad


@exercise.misconception("Your factors are in the wrong order, and matrix products do not commute.")
def wrong_order(grad: Array, x: Array, w: Array) -> Pair:
    return w.T @ grad, grad @ x.T


TRANSPOSED = "A gradient comes out transposed. It must be laid out like its matrix."


@exercise.misconception(TRANSPOSED, name="transposed_result")
def transposed_result_for_x(grad: Array, x: Array, w: Array) -> Pair:
    return w @ grad.T, x.T @ grad


@exercise.misconception(TRANSPOSED, name="transposed_result")
def transposed_result_for_w(grad: Array, x: Array, w: Array) -> Pair:
    return grad @ w.T, grad.T @ x


@exercise.runs_as("linear")
def as_linear(answer: Any) -> Callable[..., nn.Module]:
    matmul = as_op("my_matmul", np.matmul, answer)

    class MyLinear(nn.Linear):
        def forward(self, input: Tensor) -> Tensor:
            return matmul(input, self.weight.T) + self.bias

    return MyLinear


exercise = Exercise(
    "index_backward",
    title="The backward rule of indexing",
    lesson=LESSON,
    points=2,
    level="medium",
    prompt=r"""
    The forward pass picked some elements from a vector `x` of length `n`: `y = x[index]`, so that
    $y_j = x_{\text{index}_j}$. `index` is a NumPy array of integers from 0 to `n - 1`, and may be
    any such array. `grad` is $\partial L / \partial y$, and is as long as `index`.

    Return $\partial L / \partial x$, a NumPy array of length `n`.
    """,
    hints=[
        "Start from `np.zeros(n)`. An element that was not picked has no effect on L.",
        "Try `index = [0, 0]` on paper. Then try your code on it.",
        "A plain loop is safe. So is `np.add.at`.",
    ],
    forbidden=AUTOGRAD,
)


@exercise.solution
def index_backward(grad: Array, index: Array, n: int) -> Array:
    """dL/dx, given grad = dL/dy for y = x[index] and the length n of x."""
    grad_x = np.zeros(n)
    np.add.at(grad_x, index, grad)  # unlike grad_x[index] += grad, this counts every repeat
    return grad_x


@exercise.cases(draws=1)
def each_once(rng: Rng, size: int) -> Inputs:
    return normal(rng, size), rng.permutation(size + 1)[:size], size + 2


@exercise.cases(draws=2)
def with_repeats(rng: Rng, size: int) -> Inputs:
    return normal(rng, size + 1), rng.integers(size, size=size + 1), size + 1


@exercise.misconception(
    "Where an index is repeated, only its last gradient survives. "
    "With an array as the index, even += writes to each place just once."
)
def repeated_indices(grad: Array, index: Array, n: int) -> Array:
    grad_x = np.zeros(n)
    grad_x[index] = grad
    return grad_x


@exercise.misconception(
    "You count how often each element was picked, and ignore the upstream gradient."
)
def missing_upstream(grad: Array, index: Array, n: int) -> Array:
    return np.bincount(index, minlength=n)


exercise = Exercise(
    "numerical_gradient",
    title="A gradient checker",
    lesson=LESSON,
    points=2,
    level="medium",
    prompt=r"""
    To check a backward rule, you need the gradient from a second source. `f` takes a NumPy array
    and returns one number. Nudge one element of `x` at a time, while all others keep their values:

    $$\frac{\partial f}{\partial x_i} \approx \frac{f(x + h\,e_i) - f(x - h\,e_i)}{2h},$$

    where $e_i$ is 1 at the position $i$, and 0 elsewhere. Return all these slopes in an array
    shaped like `x`, which may have any number of axes.
    """,
    hints=[
        "`for i in np.ndindex(x.shape)` visits every position, and `x[i]` is the element there.",
        "`y = x` makes no copy: a change to `y[i]` changes `x` too. `x.copy()` does make one.",
    ],
    forbidden=[*AUTOGRAD, mg.check_gradients, "scipy"],
)


@exercise.solution
def numerical_gradient(f: Callable[[Array], float], x: Array, h: float) -> Array:
    """The central difference of f by each element of x."""
    gradient = np.zeros(x.shape)
    for i in np.ndindex(x.shape):
        nudge = np.zeros(x.shape)
        nudge[i] = h
        gradient[i] = (f(x + nudge) - f(x - nudge)) / (2 * h)
    return gradient


@exercise.cases
def functions(rng: Rng, size: int) -> Inputs:
    f = described("x.sum() * (x ** 2).sum()", lambda x: x.sum() * (x**2).sum())
    shape = [(1,), (2,), (3,), (2, 3), (2, 1, 2)][size - 1]
    return f, normal(rng, *shape), float(rng.choice([0.1, 0.01]))


ALL_AT_ONCE = "You nudge all elements at once, so you cannot tell their effects apart."


@exercise.misconception(ALL_AT_ONCE, name="all_at_once")
def all_at_once(f: Any, x: Array, h: float) -> Array:
    return (f(x + h) - f(x - h)) / (2 * h)


@exercise.misconception(ALL_AT_ONCE, name="all_at_once")
def one_slope_for_all(f: Any, x: Array, h: float) -> Array:
    return np.full(x.shape, all_at_once(f, x, h))


WHOLE_ROWS = "You nudge a whole row at a time. `len(x)` counts only along the first axis."


@exercise.misconception(WHOLE_ROWS, name="whole_rows")
def one_slope_a_row(f: Any, x: Array, h: float) -> Array:
    nudges = h * np.eye(len(x)).reshape(len(x), len(x), *[1] * (x.ndim - 1))
    return np.array([(f(x + nudge) - f(x - nudge)) / (2 * h) for nudge in nudges])


@exercise.misconception(WHOLE_ROWS, name="whole_rows")
def rows_filled(f: Any, x: Array, h: float) -> Array:
    return (np.ones(x.shape).T * one_slope_a_row(f, x, h)).T


ONE_SIDED = "You look to one side of x only. A central difference looks both ways."


@exercise.misconception(ONE_SIDED, name="one_sided")
def only_above(f: Any, x: Array, h: float) -> Array:
    nudges = h * np.eye(x.size).reshape(-1, *x.shape)
    return np.reshape([(f(x + nudge) - f(x)) / h for nudge in nudges], x.shape)


@exercise.misconception(ONE_SIDED, name="one_sided")
def only_below(f: Any, x: Array, h: float) -> Array:
    return only_above(f, x, -h)


@exercise.misconception(ONE_SIDED, name="one_sided")
def only_above_by_two_h(f: Any, x: Array, h: float) -> Array:
    return only_above(f, x, h) / 2


@exercise.misconception("An element stays nudged while you measure the next ones.")
def not_restored(f: Any, x: Array, h: float) -> Array:
    gradient = np.zeros(x.shape)
    for i in np.ndindex(x.shape):
        x[i] += h
        above = f(x)
        x[i] -= 2 * h
        gradient[i] = (above - f(x)) / (2 * h)
    return gradient


@exercise.misconception(
    "All your slopes are 0, as if both nudged arrays were the same. Are they one array?"
)
def no_copy(f: Any, x: Array, h: float) -> Array:
    return np.zeros(x.shape)


exercise = Exercise(
    "swish",
    title="An op of your own",
    lesson=LESSON,
    points=3,
    level="hard",
    prompt=r"""
    **Swish** is a smooth relative of ReLU. For each element,

    $$y = x\, \sigma(x), \qquad \sigma(x) = \frac{1}{1 + e^{-x}},
    \qquad \sigma'(x) = \sigma(x)\,\big(1 - \sigma(x)\big).$$

    Write it as one op, as the lesson did for softplus: a `Function` with two static
    methods. `forward` gets the tensor `x` and returns `y`; nothing inside it is recorded.
    `backward` gets the tensor `grad`, $\partial L / \partial y$, and returns
    $\partial L / \partial x$. `ctx` carries things from the one to the other: call
    `ctx.save_for_backward(a, b)` in `forward`, and read `a, b = ctx.saved_tensors` in `backward`.

    You may use `mg.sigmoid`. The op is called as `Swish.apply(x)`.
    """,
    hints=[
        "y is a product, and both of its factors depend on x.",
        "`ctx.saved_tensors` is a tuple even if you saved one tensor: `(x,) = ctx.saved_tensors`.",
        "`mg.check_gradients(Swish.apply, mg.randn(3))` shows the element that is most wrong.",
    ],
    forbidden=[*AUTOGRAD, F.silu],
)


@exercise.solution
class Swish(mg.autograd.Function):
    """x * sigmoid(x), with a backward rule of its own."""

    @staticmethod
    def forward(ctx: Any, x: Tensor) -> Tensor:
        s = mg.sigmoid(x)
        ctx.save_for_backward(x, s)
        return x * s

    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        x, s = ctx.saved_tensors
        return grad * (s + x * s * (1 - s))


@exercise.cases(draws=2)
def elements(rng: Rng, size: int) -> Inputs:
    shape = (size,) if size < 4 else (2, size - 2)
    return normal(rng, *shape), normal(rng, *shape)


@exercise.trial
def forward_and_backward(answer: Any, x: Array, grad: Array) -> Parts:
    source = leaf(x)
    y = answer.apply(source)
    y.backward(mg.tensor(grad, dtype=mg.float64))
    return {"y": y, "dL/dx": source.grad}


@exercise.misconception("Your backward returns the local slope, without the upstream gradient.")
class local_only(Swish):
    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        return Swish.backward(ctx, mg.ones_like(grad))


@exercise.misconception("You follow x through the sigmoid only, but the product uses x twice.")
class one_path(Swish):
    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        x, s = ctx.saved_tensors
        return grad * x * s * (1 - s)


@exercise.misconception(
    "The upstream gradient reaches only one of your two terms. Check the brackets."
)
class missing_brackets(Swish):
    @staticmethod
    def backward(ctx: Any, grad: Tensor) -> Tensor:
        x, s = ctx.saved_tensors
        return grad * s + x * s * (1 - s)


@exercise.runs_as("activation")
def as_activation(answer: Any) -> Callable[..., Tensor]:
    return answer.apply
