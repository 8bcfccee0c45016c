"""Lesson 7: what keeps a gradient alive through many layers."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

import minigrad as mg
from minigrad import Tensor, nn
from minigrad.course import Exercise
from minigrad.course.exercises._kit import AUTOGRAD, Inputs, Parts, Rng, leaf, normal
from minigrad.nn import functional as F
from minigrad.runtime.backend import Array

LESSON = "07_gradient_flow"

exercise = Exercise(
    "depth_by_hand",
    title="Five layers deep",
    lesson=LESSON,
    points=1,
    level="easy",
    prompt=r"""
    A network has five layers of one unit each, and all of them have the weight $w = 0.5$. Find
    $\partial h_5 / \partial h_0$, to three significant digits, for three kinds of layer:

    | | Layer $l$ computes | Assume |
    |---|---|---|
    | sigmoid | $h_l = \sigma(w\, h_{l-1} + b_l)$ | each sigmoid has its greatest slope, 1/4 |
    | ReLU | $h_l = \max(0,\ w\, h_{l-1})$ | $h_0 > 0$ |
    | residual | $h_l = h_{l-1} + \max(0,\ w\, h_{l-1})$ | $h_0 > 0$ |
    """,
    hints=[
        "Find the derivative of one layer's output by its input. It is the same for all five.",
        "In the residual layer, there are two paths from the input to the output.",
    ],
)
exercise.numbers({"sigmoid": 0.125**5, "ReLU": 0.5**5, "residual": 1.5**5})
exercise.wrong_numbers(
    "weight_left_out",
    "You count the activations' slopes, but on its way back the gradient passes the weights too.",
    {"sigmoid": 0.25**5, "ReLU": 1},
)
exercise.wrong_numbers(
    "one_shortcut",
    "You give the whole network one shortcut. Here every layer has its own.",
    {"residual": 1 + 0.5**5},
)

exercise = Exercise(
    "kaiming",
    title="Starting weights for ReLU",
    lesson=LESSON,
    points=2,
    level="medium",
    prompt=r"""
    A unit adds up $n$ inputs, $z = \sum_i w_i h_i$. If its weights are drawn independently, with
    the mean 0 and the standard deviation $\sigma$, then $E[z^2] = n\, \sigma^2\, E[h^2]$. The ReLU
    after it halves that mean square.

    Choose $\sigma$ so that a layer and its ReLU together leave the mean square as it was. Return a
    tensor of shape `(out_features, in_features)` with normally distributed weights of that
    $\sigma$. `mg.randn` draws numbers with the mean 0 and the standard deviation 1.
    """,
    hints=[
        "Set n · σ² / 2 equal to 1, and solve for σ. Which of the two arguments is n?",
        "Multiplying random numbers by c multiplies their standard deviation by c.",
    ],
    forbidden=[nn.init.kaiming_normal_, nn.init.kaiming_uniform_],
)


@exercise.solution
def kaiming(out_features: int, in_features: int) -> Tensor:
    """Random weights for a linear layer that is followed by a ReLU."""
    return mg.randn(out_features, in_features) * math.sqrt(2 / in_features)


@exercise.cases(sizes=[1, 2, 3], draws=1)
def layer_sizes(rng: Rng, size: int) -> Inputs:
    return [(128, 128), (512, 32), (64, 256)][size - 1]


@exercise.trial
def measure(answer: Any, out_features: int, in_features: int) -> Parts:
    weights = np.asarray(mg.as_tensor(answer(out_features, in_features)).detach())
    # Rounded in steps of 19%, so that every draw of the right kind gives the same figure.
    variance = 2 ** (np.round(4 * np.log2(weights.var())) / 4)
    is_centred = abs(weights.mean()) <= 0.1 * weights.std()
    found = {"shape": weights.shape, "mean": "about 0" if is_centred else "not 0"}
    return {"weights": found | ({"variance, roughly": variance} if is_centred else {})}


@exercise.misconception(
    "Your variance is half of what it should be: it does not make up for the ReLU."
)
def relu_forgotten(out_features: int, in_features: int) -> Tensor:
    return kaiming(out_features, in_features) / math.sqrt(2)


@exercise.misconception("You scale by the number of outputs. What does one unit add up?")
def fan_out(out_features: int, in_features: int) -> Tensor:
    return kaiming(in_features, out_features).T


@exercise.misconception("You multiply by the variance, where the standard deviation is needed.")
def variance_for_deviation(out_features: int, in_features: int) -> Tensor:
    return mg.randn(out_features, in_features) * 2 / in_features


@exercise.misconception("Your weights are not centred on 0. Note that rand is not randn.")
def not_centred(out_features: int, in_features: int) -> Tensor:
    return mg.rand(out_features, in_features) * math.sqrt(2 / in_features)


@exercise.runs_as("init")
def as_init(answer: Any) -> Callable[[Tensor], Any]:
    return lambda weight: weight.copy_(mg.as_tensor(answer(*weight.shape)))


exercise = Exercise(
    "residual_backward",
    title="Back through a residual block",
    lesson=LESSON,
    points=2,
    level="medium",
    prompt=r"""
    A residual block adds a correction to its input. In NumPy, with `h` of shape `(N, d)` and `w`
    of shape `(d, d)`:

    ```text
    out = h + np.tanh(h @ w)
    ```

    `grad` is $\partial L / \partial\, \text{out}$, of shape `(N, d)`. Return
    $\partial L / \partial h$, in the same shape. The derivative of $\tanh z$ is $1 - \tanh^2 z$.
    """,
    hints=[
        "h is used twice. Follow each path by itself.",
        "On the long path, go back in the reverse order: through tanh, then through the product.",
    ],
    forbidden=AUTOGRAD,
)


@exercise.solution
def residual_backward(grad: Array, h: Array, w: Array) -> Array:
    """dL/dh, given grad = dL/dout for out = h + tanh(h @ w)."""
    grad_z = grad * (1 - np.tanh(h @ w) ** 2)
    return grad + grad_z @ w.T


@exercise.cases(sizes=[1, 2, 3, 4], draws=2)
def blocks(rng: Rng, size: int) -> Inputs:
    n = max(1, size - 1)
    return normal(rng, n, size), normal(rng, n, size), normal(rng, size, size)


@exercise.misconception("You follow only the correction. The gradient also takes the shortcut.")
def shortcut_forgotten(grad: Array, h: Array, w: Array) -> Array:
    return residual_backward(grad, h, w) - grad


@exercise.misconception(
    "Your shortcut adds its local derivative, 1, without the upstream gradient."
)
def missing_upstream(grad: Array, h: Array, w: Array) -> Array:
    return residual_backward(grad, h, w) - grad + 1


@exercise.misconception("A transpose is missing. With a square matrix that raises no error.")
def missing_transpose(grad: Array, h: Array, w: Array) -> Array:
    return grad + (grad * (1 - np.tanh(h @ w) ** 2)) @ w


exercise = Exercise(
    "dropout",
    title="Dropout",
    lesson=LESSON,
    points=2,
    level="medium",
    prompt=r"""
    **Dropout** keeps a network from leaning on single units. While `self.training` is true, each
    call sets each element of the tensor `x` to 0 with the probability `self.p`, independently of
    all others. It multiplies the rest by one common factor, chosen so that the *expected* value
    of every element stays what it was. In evaluation mode, it returns `x` unchanged.

    `mg.rand_like(x)` draws numbers evenly between 0 and 1. You may assume $0 \le p < 1$.
    """,
    hints=[
        "Compare random numbers with p to get a mask of True and False, and multiply by it.",
        "If only a quarter of the elements survive, how much larger must each of them be?",
    ],
    forbidden=[F.dropout, F.dropout2d],
)


@exercise.solution
class Dropout(nn.Module):
    """Silence a random share p of the elements, in training only."""

    def __init__(self, p: float) -> None:
        super().__init__()
        self.p = p

    def forward(self, x: Tensor) -> Tensor:
        ### BEGIN SOLUTION
        if not self.training:
            return x
        keep = mg.rand_like(x) >= self.p
        return x * keep / (1 - self.p)
        ### END SOLUTION


@exercise.cases(sizes=[1, 2, 3, 4], draws=1)
def rates(rng: Rng, size: int) -> float:
    return [0.5, 0.2, 0.75, 0.1][size - 1]


@exercise.trial
def count_the_zeros(answer: Any, p: float) -> Parts:
    layer, x = answer(p), leaf(np.full((200, 200), 2.0))
    output = layer(x)
    output.sum().backward()
    factors = output.detach().numpy() / 2
    dropped = factors == 0
    zeros = {
        # To the nearest 0.05, which is ten standard errors from edge to middle.
        "share, roughly": round(20 * dropped.mean()) / 20,
        "rows differ": bool((dropped != dropped[0]).any()),
        "columns differ": bool((dropped != dropped[:, :1]).any()),
        "calls differ": not mg.equal(layer(x), output),
    }
    rest = {
        "factor": np.unique(factors[~dropped].round(5))[:3],
        "gradient fits": x.grad is not None and np.allclose(x.grad.numpy(), factors),
    }
    return {
        "zeros in training": zeros,
        "the rest in training": rest,
        "in evaluation": "x itself" if mg.equal(layer.eval()(x), x) else "x is changed",
    }


@exercise.misconception(
    "The survivors are not scaled up, so training sees smaller sums than evaluation."
)
class not_rescaled(Dropout):
    def forward(self, x: Tensor) -> Tensor:
        return super().forward(x) * (1 - self.p) if self.training else x


@exercise.misconception("You keep the share p. It is the share to drop.")
class keeps_p(Dropout):
    def forward(self, x: Tensor) -> Tensor:
        return x * (mg.rand_like(x) < self.p) / (1 - self.p) if self.training else x


@exercise.misconception("Your layer still changes its input in evaluation mode.")
class always_on(Dropout):
    def forward(self, x: Tensor) -> Tensor:
        return x * (mg.rand_like(x) >= self.p) / (1 - self.p)


@exercise.runs_as("dropout")
def as_dropout(answer: Any) -> Callable[[float], nn.Module]:
    return answer
