"""Lesson 7: batch normalization, forward, over time and backward."""

from collections.abc import Callable
from typing import Any

import numpy as np

import minigrad as mg
from minigrad import Tensor, nn
from minigrad.course import Exercise
from minigrad.course.exercises._kit import (
    AUTOGRAD,
    Inputs,
    Parts,
    Rng,
    as_op,
    distinct,
    leaf,
    normal,
    with_gradients,
)
from minigrad.nn import functional as F
from minigrad.runtime.backend import Array

LESSON = "07_gradient_flow"
NORMS = [F.batch_norm, F.layer_norm]

exercise = Exercise(
    "batch_norm",
    title="Batch norm",
    lesson=LESSON,
    points=2,
    level="medium",
    prompt=r"""
    The tensor `z` has the shape `(N, C)`: $N$ examples and $C$ units. For each unit, take the mean
    $\mu$ and the variance $v$ over the examples, and return

    $$\gamma\, \frac{z - \mu}{\sqrt{v + \epsilon}} + \beta, \qquad
    \mu = \frac{1}{N} \sum_n z_n, \qquad v = \frac{1}{N} \sum_n (z_n - \mu)^2.$$

    The tensors `gamma` and `beta` have the shape `(C,)`, and `eps` is a float. Use operations on
    tensors, so that autograd can do the backward pass: the check sends a gradient back through
    your result.
    """,
    hints=[
        "μ and v have one number for each unit. Which axis must the mean remove?",
        "Read the help of `Tensor.var`: by default, it does not divide by N.",
    ],
    forbidden=NORMS,
)


@exercise.solution
def batch_norm(z: Tensor, gamma: Tensor, beta: Tensor, eps: float) -> Tensor:
    """Standardize each unit over the batch, then scale and shift it."""
    centred = z - z.mean(dim=0)
    variance = (centred**2).mean(dim=0)
    return gamma * centred / (variance + eps).sqrt() + beta


@exercise.cases(sizes=[1, 2, 3, 4], draws=1)
def batches(rng: Rng, size: int) -> Inputs:
    n, units = [(3, 1), (3, 2), (3, 3), (5, 4)][size - 1]
    return distinct(rng, n, units) * 5, normal(rng, units), normal(rng, units), 0.01


@exercise.trial
def forward_and_backward(answer: Any, z: Array, gamma: Array, beta: Array, eps: float) -> Parts:
    leaves = {"z": leaf(z), "gamma": leaf(gamma), "beta": leaf(beta)}
    return with_gradients(answer(*leaves.values(), eps), **leaves)


@exercise.misconception("You standardize each example across its units. That is layer norm.")
def wrong_axis(z: Tensor, gamma: Tensor, beta: Tensor, eps: float) -> Tensor:
    centred = z - z.mean(dim=1, keepdim=True)
    return gamma * centred / ((centred**2).mean(dim=1, keepdim=True) + eps).sqrt() + beta


@exercise.misconception(
    "Your variance divides by N - 1, as var() and std() do unless told otherwise."
)
def unbiased_variance(z: Tensor, gamma: Tensor, beta: Tensor, eps: float) -> Tensor:
    return gamma * (z - z.mean(dim=0)) / (z.var(dim=0) + eps).sqrt() + beta


@exercise.misconception("Your ε is added after the root. Here it belongs to the variance.")
def eps_outside_the_root(z: Tensor, gamma: Tensor, beta: Tensor, eps: float) -> Tensor:
    return gamma * (z - z.mean(dim=0)) / (z.std(dim=0, unbiased=False) + eps) + beta


@exercise.misconception(
    "Your output is right, but μ and v are cut from the graph. They depend on z too."
)
def statistics_detached(z: Tensor, gamma: Tensor, beta: Tensor, eps: float) -> Tensor:
    fixed = z.detach()
    return gamma * (z - fixed.mean(dim=0)) / (fixed.var(dim=0, unbiased=False) + eps).sqrt() + beta


def _layer(normalize: Callable[..., Tensor]) -> Callable[..., nn.Module]:
    """A layer that trains through `normalize`, while the library keeps the running averages."""

    class MyBatchNorm(nn.BatchNorm1d):
        def forward(self, input: Tensor) -> Tensor:
            if not self.training:
                return super().forward(input)
            with mg.no_grad():
                super().forward(input)
            return normalize(input, self.weight, self.bias, self.eps)

    return MyBatchNorm


@exercise.runs_as("norm")
def as_forward(answer: Any) -> Callable[..., nn.Module]:
    return _layer(answer)


exercise = Exercise(
    "running_statistics",
    title="Batch norm's two modes",
    lesson=LESSON,
    points=3,
    level="hard",
    prompt=r"""
    A batch norm layer must also serve a single example, so it remembers what is typical. Write the
    part that finds the `mean` and the `variance` for the tensor `z`, of shape `(N, C)`.

    While `self.training` is true, they are the batch's own $\mu$ and $v$, where $v$ divides by $N$.
    The running averages then move a little toward them, by the share $s$ = `self.momentum`:

    $$\bar\mu \leftarrow (1 - s)\, \bar\mu + s\, \mu, \qquad
    \bar v \leftarrow (1 - s)\, \bar v + s\, \frac{N}{N - 1}\, v.$$

    The factor $N / (N - 1)$ makes up for a small batch's tendency to underestimate the variance.
    $\bar\mu$ is `self.running_mean` and $\bar v$ is `self.running_var`. They must belong to no
    graph. In evaluation mode, the layer uses them, and leaves them as they are.
    """,
    hints=[
        "Write one branch for each mode. Both must set `mean` and `variance`.",
        "`z.var(dim=0)` divides by N - 1, and `z.var(dim=0, unbiased=False)` by N.",
        "Gradients must flow through `mean` and `variance`, but the update needs `mg.no_grad()`.",
    ],
    forbidden=NORMS,
)


@exercise.solution
class BatchNorm(nn.Module):
    """Batch norm that remembers the typical mean and variance of each unit."""

    def __init__(self, units: int, momentum: float = 0.1) -> None:
        super().__init__()
        self.momentum = momentum
        self.gamma = nn.Parameter(mg.ones(units))
        self.beta = nn.Parameter(mg.zeros(units))
        # Buffers are attributes that are saved with the model, but not trained.
        self.register_buffer("running_mean", mg.zeros(units))
        self.register_buffer("running_var", mg.ones(units))

    def forward(self, z: Tensor) -> Tensor:
        ### BEGIN SOLUTION
        if self.training:
            mean, variance = z.mean(dim=0), z.var(dim=0, unbiased=False)
            with mg.no_grad():
                self.running_mean += self.momentum * (mean - self.running_mean)
                self.running_var += self.momentum * (z.var(dim=0) - self.running_var)
        else:
            mean, variance = self.running_mean, self.running_var
        ### END SOLUTION
        return self.gamma * (z - mean) / (variance + 1e-5).sqrt() + self.beta


@exercise.cases(sizes=[1, 2, 3], draws=1)
def streams(rng: Rng, size: int) -> Inputs:
    training = distinct(rng, size, 3, size) * 5 + 1
    return training, normal(rng, 2, size), float(rng.choice([0.1, 0.2]))


@exercise.trial
def train_then_test(
    answer: Any, training_batches: Array, test_batch: Array, momentum: float
) -> Parts:
    layer = answer(test_batch.shape[1], momentum).double()
    for batch in training_batches:
        z = leaf(batch)
        output = layer(z)
    training = with_gradients(output, z=z)
    test_output = layer.eval()(leaf(test_batch))
    averages = {"mean": layer.running_mean, "variance": layer.running_var}
    in_graph = any(average.requires_grad for average in averages.values())
    return {
        "last training batch": training,
        "running averages at the end": averages | {"part of a graph": in_graph},
        "output for the test batch": test_output,
    }


@exercise.misconception("In evaluation mode you still use the batch's own mean and variance.")
class batch_statistics_in_evaluation(BatchNorm):
    def forward(self, z: Tensor) -> Tensor:
        return super().forward(z) if self.training else batch_norm(z, self.gamma, self.beta, 1e-5)


@exercise.misconception(
    "Your two shares are swapped: the averages forget nearly all at every batch."
)
class momentum_reversed(BatchNorm):
    def __init__(self, units: int, momentum: float = 0.1) -> None:
        super().__init__(units, 1 - momentum)


@exercise.misconception("Your running variance takes in v as it is, and so comes out too small.")
class biased_running_variance(BatchNorm):
    def forward(self, z: Tensor) -> Tensor:
        output = super().forward(z)
        if self.training:
            self.running_var -= self.momentum * z.detach().var(dim=0) / len(z)
        return output


@exercise.misconception(
    "Your running averages are part of the graph, and keep every batch in memory."
)
class averages_in_the_graph(BatchNorm):
    running_mean: Tensor

    def forward(self, z: Tensor) -> Tensor:
        output = super().forward(z)
        self.running_mean = self.running_mean + 0 * z.sum()
        return output


@exercise.runs_as("norm")
def as_layer(answer: Any) -> Callable[..., nn.Module]:
    return answer


exercise = Exercise(
    "batch_norm_backward",
    title="The backward rule of batch norm",
    lesson=LESSON,
    points=4,
    level="hard",
    prompt=r"""
    The forward pass on `z`, of shape `(N, C)`, was, for each unit,

    $$\mu = \frac{1}{N} \sum_n z_n, \qquad v = \frac{1}{N} \sum_n (z_n - \mu)^2, \qquad
    \hat z_n = \frac{z_n - \mu}{\sqrt{v + \epsilon}}, \qquad y_n = \gamma\, \hat z_n + \beta.$$

    `grad` is $\partial L / \partial y$, of shape `(N, C)`, and `gamma` has the shape `(C,)`. Return
    the three NumPy arrays $(\partial L / \partial z,\ \partial L / \partial \gamma,\ \partial L /
    \partial \beta)$, with the shapes `(N, C)`, `(C,)` and `(C,)`. The last two are the easy ones,
    and earn points by themselves.
    """,
    hints=[
        "γ and β are broadcast over the examples. Recall how to undo a broadcast.",
        "Draw the graph. Three paths lead from z to ẑ: directly, through μ, and through v.",
        "Find dL/dẑ, then dL/dv and dL/dμ. As a check, each column of dL/dz sums to 0.",
    ],
    forbidden=AUTOGRAD,
    parts=("dL/dz", "dL/dgamma", "dL/dbeta"),
)


@exercise.solution
def batch_norm_backward(grad: Array, z: Array, gamma: Array, eps: float) -> tuple[Array, ...]:
    """dL/dz, dL/dgamma and dL/dbeta, given grad = dL/dy."""
    deviation = np.sqrt(z.var(axis=0) + eps)
    z_hat = (z - z.mean(axis=0)) / deviation
    direct = grad * gamma / deviation
    through_mean = -direct.mean(axis=0)
    through_variance = -z_hat * (direct * z_hat).mean(axis=0)
    return direct + through_mean + through_variance, (grad * z_hat).sum(axis=0), grad.sum(axis=0)


@exercise.cases(sizes=[1, 2, 3, 4], draws=2)
def gradients(rng: Rng, size: int) -> Inputs:
    z, gamma, _, eps = batches(rng, size)
    return normal(rng, *z.shape), z, gamma, eps


@exercise.misconception("You treat μ and v as constants, but both depend on every z of the batch.")
def constant_statistics(grad: Array, z: Array, gamma: Array, eps: float) -> tuple[Array, ...]:
    _, *others = batch_norm_backward(grad, z, gamma, eps)
    return grad * gamma / np.sqrt(z.var(axis=0) + eps), *others


@exercise.misconception("You follow z through the mean, but not through the variance.")
def constant_variance(grad: Array, z: Array, gamma: Array, eps: float) -> tuple[Array, ...]:
    direct, *others = constant_statistics(grad, z, gamma, eps)
    return direct - direct.mean(axis=0), *others


@exercise.misconception("On its way back to z, your gradient skips the scale γ.")
def scale_skipped(grad: Array, z: Array, gamma: Array, eps: float) -> tuple[Array, ...]:
    return batch_norm_backward(grad, z, np.ones_like(gamma), eps)


@exercise.misconception("The broadcast of γ and β is not summed: every example uses the same ones.")
def broadcast_not_summed(grad: Array, z: Array, gamma: Array, eps: float) -> tuple[Array, ...]:
    z_hat = (z - z.mean(axis=0)) / np.sqrt(z.var(axis=0) + eps)
    return batch_norm_backward(grad, z, gamma, eps)[0], grad * z_hat, grad


@exercise.runs_as("norm")
def as_backward(answer: Any) -> Callable[..., nn.Module]:
    eps = 1e-5

    def forward(z: Array, gamma: Array, beta: Array) -> Array:
        return gamma * (z - z.mean(axis=0)) / np.sqrt(z.var(axis=0) + eps) + beta

    op = as_op("my_batch_norm", forward, lambda grad, z, gamma, beta: answer(grad, z, gamma, eps))
    return _layer(lambda z, gamma, beta, _: op(z, gamma, beta))
