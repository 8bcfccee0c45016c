"""Lesson 5: the optimizers that lead up to Adam."""

from typing import Any

import minigrad as mg
from minigrad import optim
from minigrad.course import Exercise
from minigrad.course.exercises._kit import (
    BUILT_IN_OPTIMIZERS,
    Inputs,
    Rng,
    Stepper,
    descents,
    take_steps,
)
from minigrad.runtime.backend import Array

LESSON = "05_optimizers"

exercise = Exercise(
    "sgd",
    title="An optimizer of your own",
    lesson=LESSON,
    points=2,
    level="easy",
    prompt=r"""
    Write the `step` of plain gradient descent. For each parameter $w$ with the gradient $g$,

    $$w \leftarrow w - \eta\, g.$$

    `self.param_groups` is a list of dicts. Each has a list of tensors, `group["params"]`, and
    their learning rate $\eta$, `group["lr"]`. The model holds those same tensors, so change them
    in place. A parameter that the loss did not use has `None` as its `.grad`, and stays as it is.

    The check sets the gradients itself. In its feedback, `start` has a row for each parameter, and
    `gradients` has one such table for each step.
    """,
    hints=[
        "You need two loops, one inside the other: over the groups, and over their parameters.",
        "`p = p - 1` makes a new tensor, and gives it the name `p`. `p -= 1` changes the old one.",
    ],
    forbidden=BUILT_IN_OPTIMIZERS,
)


@exercise.solution
class SGD(optim.Optimizer):
    """Step against the gradient."""

    def __init__(self, params: Any, lr: float) -> None:
        super().__init__(params, {"lr": lr})

    @mg.no_grad()
    def step(self) -> None:  # type: ignore[override]
        ### BEGIN SOLUTION
        for group in self.param_groups:
            for p in group["params"]:
                if p.grad is not None:
                    p -= group["lr"] * p.grad
        ### END SOLUTION


@exercise.cases(sizes=[1, 2, 3], draws=2)
def plain_steps(rng: Rng, size: int) -> Inputs:
    return *descents(rng, size), {"lr": float(rng.choice([0.1, 0.2, 0.5]))}


@exercise.cases(sizes=[3], draws=1)
def an_unused_parameter(rng: Rng, size: int) -> Inputs:
    start, gradients = descents(rng, size)
    return start, [[None, gradients[0, 1].tolist()]], {"lr": 0.1}


exercise.trial(take_steps)


@exercise.misconception("The model's weights never move. Do you change them, or make new tensors?")
class not_in_place(Stepper):
    def change(self, g: Array, state: Any, lr: float) -> Array:
        return 0


@exercise.misconception("You walk uphill. The gradient points to where the loss grows.")
class uphill(Stepper):
    def change(self, g: Array, state: Any, lr: float) -> Array:
        return -lr * g


@exercise.misconception("You expect every parameter to have a gradient.")
class gradient_assumed(SGD):
    @mg.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for p in self.param_groups[0]["params"]:
            p -= self.defaults["lr"] * p.grad


@exercise.runs_as("optimizer")
def with_sgd(answer: Any) -> Any:
    return lambda parameters: answer(parameters, lr=0.1)


exercise = Exercise(
    "momentum",
    title="Momentum",
    lesson=LESSON,
    points=2,
    level="medium",
    prompt=r"""
    With **momentum**, each parameter $w$ has a velocity $m$ of its own shape, which starts at
    zero. In each step, the velocity keeps the share $\beta$ of its old value and takes in the
    gradient $g$. Then the parameter moves:

    $$m \leftarrow \beta\, m + g, \qquad w \leftarrow w - \eta\, m.$$

    $\beta$ is `momentum` and $\eta$ is `lr`. `state` is a dict that belongs to the parameter `p`.
    It is empty in the first step, and keeps whatever you put there for the next.
    """,
    hints=[
        '`if "velocity" not in state:` finds the first step. `mg.zeros_like(p)` is a good start.',
        "A local variable is gone by the next step. Does your new velocity get back into `state`?",
    ],
    forbidden=BUILT_IN_OPTIMIZERS,
)


@exercise.solution
class Momentum(optim.Optimizer):
    """Gradient descent that keeps some of its speed."""

    def __init__(self, params: Any, lr: float, momentum: float = 0.9) -> None:
        super().__init__(params, {"lr": lr, "momentum": momentum})

    @mg.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            lr, momentum = group["lr"], group["momentum"]
            for p in group["params"]:
                if p.grad is None:
                    continue
                state = self.state[p]
                ### BEGIN SOLUTION
                state["velocity"] = momentum * state.get("velocity", 0) + p.grad
                p -= lr * state["velocity"]
                ### END SOLUTION


@exercise.cases(sizes=[1, 2, 3, 4], draws=2)
def steps_with_momentum(rng: Rng, size: int) -> Inputs:
    lr, momentum = rng.choice([0.1, 0.2]), rng.choice([0.6, 0.8, 0.9])
    return *descents(rng, size), {"lr": float(lr), "momentum": float(momentum)}


exercise.trial(take_steps)


@exercise.misconception("Your velocity is forgotten between steps, which leaves plain SGD.")
class velocity_forgotten(Stepper):
    def change(self, g: Array, state: Any, lr: float, momentum: float) -> Array:
        return lr * g


@exercise.misconception("Your velocity is an average of the gradients. Here each is added in full.")
class dampened(Stepper):
    def change(self, g: Array, state: Any, lr: float, momentum: float) -> Array:
        state["m"] = momentum * state.get("m", 0) + (1 - momentum) * g
        return lr * state["m"]


@exercise.misconception("You move with the old velocity, before it has taken in this gradient.")
class one_step_late(Stepper):
    def change(self, g: Array, state: Any, lr: float, momentum: float) -> Array:
        old = state.get("m", 0)
        state["m"] = momentum * old + g
        return lr * old


@exercise.misconception("All your parameters share one velocity. Each needs its own.")
class shared_velocity(Stepper):
    velocity: Array = 0

    def change(self, g: Array, state: Any, lr: float, momentum: float) -> Array:
        self.velocity = momentum * self.velocity + g
        return lr * self.velocity


@exercise.runs_as("optimizer")
def with_momentum(answer: Any) -> Any:
    return lambda parameters: answer(parameters, lr=0.03, momentum=0.9)


exercise = Exercise(
    "rmsprop",
    title="RMSprop",
    lesson=LESSON,
    points=2,
    level="medium",
    prompt=r"""
    **RMSprop** gives every single weight a step size of its own. It keeps a running average $v$
    of the squared gradient, which starts at zero, and divides by its root:

    $$v \leftarrow \beta\, v + (1 - \beta)\, g^2, \qquad
    w \leftarrow w - \eta\, \frac{g}{\sqrt{v} + \epsilon}.$$

    All of this is done element by element. In the code, $\beta$ has PyTorch's name for it,
    `alpha`. As before, `state` is a dict that belongs to the parameter `p`.
    """,
    hints=[
        "The frame is that of momentum: update what is in `state`, then change `p` in place.",
        "`v.sqrt()` takes the root of each element. Look closely at what stands under the root.",
    ],
    forbidden=BUILT_IN_OPTIMIZERS,
)


@exercise.solution
class RMSprop(optim.Optimizer):
    """Divide each gradient by its own recent size."""

    def __init__(self, params: Any, lr: float, alpha: float = 0.99, eps: float = 1e-8) -> None:
        super().__init__(params, {"lr": lr, "alpha": alpha, "eps": eps})

    @mg.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            lr, alpha, eps = group["lr"], group["alpha"], group["eps"]
            for p in group["params"]:
                if p.grad is None:
                    continue
                state = self.state[p]
                ### BEGIN SOLUTION
                state["v"] = alpha * state.get("v", 0) + (1 - alpha) * p.grad**2
                p -= lr * p.grad / (state["v"].sqrt() + eps)
                ### END SOLUTION


@exercise.cases(sizes=[1, 2, 3, 4], draws=2)
def steps_with_rmsprop(rng: Rng, size: int) -> Inputs:
    eps = 0.01 if size > 2 else 1e-8  # large enough to show where it stands
    return *descents(rng, size), {"lr": 0.1, "alpha": float(rng.choice([0.8, 0.9])), "eps": eps}


exercise.trial(take_steps)


@exercise.misconception(
    "You divide by the mean square, which does not have the size of a gradient."
)
class missing_root(Stepper):
    def change(self, g: Array, state: Any, lr: float, alpha: float, eps: float) -> Array:
        state["v"] = alpha * state.get("v", 0) + (1 - alpha) * g**2
        return lr * g / (state["v"] + eps)


@exercise.misconception("Your ε is under the root, where it weighs far more than it should.")
class eps_under_the_root(Stepper):
    def change(self, g: Array, state: Any, lr: float, alpha: float, eps: float) -> Array:
        state["v"] = alpha * state.get("v", 0) + (1 - alpha) * g**2
        return lr * g / (state["v"] + eps) ** 0.5


@exercise.misconception("Your average starts from zero again in every step.")
class average_forgotten(Stepper):
    def change(self, g: Array, state: Any, lr: float, alpha: float, eps: float) -> Array:
        return lr * g / (((1 - alpha) * g**2) ** 0.5 + eps)


@exercise.runs_as("optimizer")
def with_rmsprop(answer: Any) -> Any:
    return lambda parameters: answer(parameters, lr=0.002, alpha=0.9)
