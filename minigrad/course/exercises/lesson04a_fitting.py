"""Lesson 4: a step of gradient descent, a loss and a layer."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import minigrad as mg
from minigrad import Tensor, nn
from minigrad.course import Exercise
from minigrad.course.exercises._kit import AUTOGRAD, Inputs, Parts, Rng, fill, normal
from minigrad.nn import functional as F
from minigrad.runtime.backend import Array

LESSON = "04_gradient_descent"

exercise = Exercise(
    "descent_by_hand",
    title="Two steps by hand",
    lesson=LESSON,
    points=1,
    level="easy",
    prompt=r"""
    The loss is $L(w) = 2\,(w - 3)^2$. Start at $w = 1$, and take two steps of gradient descent,
    $w \leftarrow w - \eta\, L'(w)$, with the learning rate $\eta = 0.1$.

    Then find two special rates: the one that lands on the minimum in a single step, and the one
    at which $w$ jumps back and forth for ever. Above that one, it diverges.
    """,
    hints=[
        "Work out L'(w) first. The second step needs the slope at the new w.",
        "Write the update for the distance d = w - 3. Each step multiplies d by the same factor.",
        "Which rate makes that factor 0? Which makes it -1?",
    ],
)
exercise.numbers(
    {
        "w after one step": 1.8,
        "w after two steps": 2.28,
        "rate that lands at once": 0.25,
        "rate that jumps for ever": 0.5,
    }
)
exercise.wrong_numbers(
    "uphill",
    "You walk uphill. The slope at the start is negative: mind both minus signs.",
    {"w after one step": 0.2, "w after two steps": -0.92},
)
exercise.wrong_numbers(
    "stale_gradient",
    "Your second step uses the first slope, although w has moved.",
    {"w after two steps": 2.6},
)

exercise = Exercise(
    "mean_squared_error",
    title="A loss and its gradient",
    lesson=LESSON,
    points=2,
    level="easy",
    prompt=r"""
    `prediction` and `target` are NumPy arrays of one shape, with $N$ elements $\hat y_i$ and $y_i$
    in all. They may have one axis or two. The **mean squared error** is

    $$L = \frac{1}{N} \sum_i (\hat y_i - y_i)^2.$$

    Return the pair $(L,\ \partial L / \partial \hat y)$: a number, and an array shaped like
    `prediction`.
    """,
    hints=[
        "Each prediction appears in just one term of the sum. Differentiate that term.",
        "A constant factor in front of the loss stays in front of its gradient.",
    ],
    forbidden=[*AUTOGRAD, F.mse_loss, "sklearn"],
    parts=("loss", "gradient"),
)


@exercise.solution
def mean_squared_error(prediction: Array, target: Array) -> tuple[float, Array]:
    """The loss, and its gradient by the prediction."""
    error = prediction - target
    return (error**2).mean(), 2 * error / error.size


@exercise.cases
def predictions(rng: Rng, size: int) -> Inputs:
    shape = [(1,), (3,), (4, 1), (3, 2), (4, 3)][size - 1]
    return normal(rng, *shape), normal(rng, *shape)


@exercise.misconception("Your gradient is that of the sum. The 1/N of the mean is missing.")
def missing_one_over_n(prediction: Array, target: Array) -> tuple[float, Array]:
    loss, gradient = mean_squared_error(prediction, target)
    return loss, gradient * gradient.size


@exercise.misconception(
    "Your gradient divides by the number of rows. The mean is over all elements."
)
def divided_by_rows(prediction: Array, target: Array) -> tuple[float, Array]:
    loss, gradient = mean_squared_error(prediction, target)
    return loss, gradient * gradient.size / len(gradient)


@exercise.misconception("Your gradient is half of what it should be. Look at the square.")
def missing_two(prediction: Array, target: Array) -> tuple[float, Array]:
    loss, gradient = mean_squared_error(prediction, target)
    return loss, gradient / 2


@exercise.misconception("Your gradient has the wrong sign: it is the gradient by the target.")
def flipped_error(prediction: Array, target: Array) -> tuple[float, Array]:
    return mean_squared_error(target, prediction)


exercise = Exercise(
    "linear_layer",
    title="A layer of your own",
    lesson=LESSON,
    points=2,
    level="medium",
    prompt=r"""
    Build `nn.Linear`. For a batch `x` of shape `(N, in_features)`, it returns the tensor of shape
    `(N, out_features)` with the elements

    $$y_{nj} = \sum_i W_{ji}\, x_{ni} + b_j.$$

    It has two parameters, which an optimizer must find through `.parameters()`:

    | Attribute | Shape | Starts as |
    |---|---|---|
    | `weight` | `(out_features, in_features)` | `mg.randn` numbers divided by √`in_features` |
    | `bias` | `(out_features,)` | zeros |
    """,
    hints=[
        "A module finds only those of its tensors that are wrapped in `nn.Parameter`.",
        "`forward` is one matrix product and one sum. Write down the shapes of the two factors.",
    ],
    forbidden=[nn.Linear, F.linear],
)


@exercise.solution
class Linear(nn.Module):
    """A weighted sum of the inputs, plus a bias, for each output."""

    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__()
        ### BEGIN SOLUTION
        self.weight = nn.Parameter(mg.randn(out_features, in_features) / math.sqrt(in_features))
        self.bias = nn.Parameter(mg.zeros(out_features))
        ### END SOLUTION

    def forward(self, x: Tensor) -> Tensor:
        ### BEGIN SOLUTION
        return x @ self.weight.T + self.bias
        ### END SOLUTION


@exercise.cases(draws=1)
def layers(rng: Rng, size: int) -> Inputs:
    n, inputs, outputs = [(1, 2, 2), (2, 3, 3), (1, 3, 2), (3, 2, 4), (4, 3, 1)][size - 1]
    return normal(rng, n, inputs), normal(rng, outputs, inputs), normal(rng, outputs)


@exercise.trial
def build_and_apply(answer: Any, x: Array, weight: Array, bias: Array) -> Parts:
    wide = answer(64, 64)
    layer = answer(weight.shape[1], weight.shape[0])
    found = {name: tuple(p.shape) for name, p in layer.named_parameters()}
    # Rounded to a power of two, so that every random draw gives the same figure.
    spread = 2 ** np.round(np.log2(wide.weight.std().item()))
    start = {"spread of the weights": spread, "largest bias": wide.bias.abs().max()}
    output = None
    if (layer.weight.shape, layer.bias.shape) == (weight.shape, bias.shape):
        fill(layer, weight=weight, bias=bias)
        output = layer(mg.tensor(x, dtype=layer.weight.dtype))
    return {"parameters found": found, "a new Linear(64, 64)": start, "output": output}


@exercise.misconception(
    "Your tensors are not registered as parameters, so no optimizer would see them."
)
class not_registered(nn.Module):
    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__()
        self.weight = mg.randn(out_features, in_features) / math.sqrt(in_features)
        self.bias = mg.zeros(out_features)

    def forward(self, x: Tensor) -> Tensor:
        return x @ self.weight.T + self.bias


@exercise.misconception("A transpose is missing. With a square weight that raises no error.")
class missing_transpose(Linear):
    def forward(self, x: Tensor) -> Tensor:
        return x @ self.weight + self.bias


@exercise.misconception(
    "Your weights all start equal, so all units of a layer would learn the same."
)
class equal_weights(Linear):
    def __init__(self, in_features: int, out_features: int) -> None:
        super().__init__(in_features, out_features)
        self.weight = nn.Parameter(mg.zeros(out_features, in_features))


@exercise.runs_as("linear")
def as_linear(answer: Any) -> Callable[..., nn.Module]:
    return answer
