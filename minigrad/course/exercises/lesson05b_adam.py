"""Lesson 5: Adam, and a schedule for its rate."""

import math
from typing import Any

import minigrad as mg
from minigrad import optim
from minigrad.course import Exercise
from minigrad.course.exercises._kit import (
    BUILT_IN_OPTIMIZERS,
    Inputs,
    Parts,
    Rng,
    Stepper,
    descents,
    take_steps,
)
from minigrad.runtime.backend import Array

LESSON = "05_optimizers"

exercise = Exercise(
    "adam_by_hand",
    title="Adam's first step by hand",
    lesson=LESSON,
    points=1,
    level="medium",
    prompt=r"""
    **Adam** keeps two running averages for each weight, and both start at zero. Counting the
    steps as $t = 1, 2, \dots$, each step computes

    $$m \leftarrow \beta_1 m + (1 - \beta_1)\, g, \qquad
    v \leftarrow \beta_2 v + (1 - \beta_2)\, g^2,$$

    $$\hat m = \frac{m}{1 - \beta_1^t}, \qquad \hat v = \frac{v}{1 - \beta_2^t}, \qquad
    w \leftarrow w - \eta\, \frac{\hat m}{\sqrt{\hat v} + \epsilon}.$$

    Take the first step from $w = 1$ with $g = 20$, $\eta = 0.1$, $\beta_1 = 0.9$,
    $\beta_2 = 0.999$ and $\epsilon = 0$. Where would it end with a gradient 1,000 times smaller?
    """,
    hints=[
        "The old m and v are 0, so only the terms with g are left.",
        "In the first step, the division by 1 - β undoes the factor 1 - β exactly.",
    ],
)
exercise.numbers({"m": 2, "v": 0.4, "w": 0.9, "w if g is 0.02": 0.9})
exercise.wrong_numbers(
    "no_bias_correction",
    "You step with m and v themselves. They still lean toward their start at zero.",
    {"w": 0.6838, "w if g is 0.02": 0.6838},
)
exercise.wrong_numbers(
    "step_follows_the_gradient",
    "You expect a smaller gradient to give a smaller step. Work it through: both averages shrink.",
    {"w if g is 0.02": 0.9999},
)

exercise = Exercise(
    "adam",
    title="Adam",
    lesson=LESSON,
    points=3,
    level="hard",
    prompt=r"""
    Now write Adam. Each parameter has its own $m$ and $v$, which start at zero, and its own count
    of steps, $t = 1, 2, \dots$ Keep all three in `state`. Element by element,

    $$m \leftarrow \beta_1 m + (1 - \beta_1)\, g, \qquad
    v \leftarrow \beta_2 v + (1 - \beta_2)\, g^2,$$

    $$\hat m = \frac{m}{1 - \beta_1^t}, \qquad \hat v = \frac{v}{1 - \beta_2^t}, \qquad
    w \leftarrow w - \eta\, \frac{\hat m}{\sqrt{\hat v} + \epsilon}.$$
    """,
    hints=[
        "Count the step first. With t = 0, the corrections would divide by zero.",
        "The corrected averages serve this step only. What goes into `state` is uncorrected.",
        "Check against the exercise above: the first step is lr long, whatever the gradient.",
    ],
    forbidden=BUILT_IN_OPTIMIZERS,
)


@exercise.solution
class Adam(optim.Optimizer):
    """Momentum and RMSprop in one, corrected for their start at zero."""

    def __init__(
        self, params: Any, lr: float, betas: Any = (0.9, 0.999), eps: float = 1e-8
    ) -> None:
        super().__init__(params, {"lr": lr, "betas": betas, "eps": eps})

    @mg.no_grad()
    def step(self) -> None:  # type: ignore[override]
        for group in self.param_groups:
            lr, (beta1, beta2), eps = group["lr"], group["betas"], group["eps"]
            for p in group["params"]:
                if p.grad is None:
                    continue
                state = self.state[p]
                ### BEGIN SOLUTION
                t = state["t"] = state.get("t", 0) + 1
                state["m"] = beta1 * state.get("m", 0) + (1 - beta1) * p.grad
                state["v"] = beta2 * state.get("v", 0) + (1 - beta2) * p.grad**2
                m_hat = state["m"] / (1 - beta1**t)
                v_hat = state["v"] / (1 - beta2**t)
                p -= lr * m_hat / (v_hat.sqrt() + eps)
                ### END SOLUTION


@exercise.cases(sizes=[1, 2, 3, 4], draws=2)
def steps_with_adam(rng: Rng, size: int) -> Inputs:
    betas = float(rng.choice([0.7, 0.8])), float(rng.choice([0.95, 0.99]))
    eps = 0.01 if size > 2 else 1e-8  # large enough to show where it stands
    return *descents(rng, size), {"lr": 0.1, "betas": betas, "eps": eps}


exercise.trial(take_steps)


class _Mistaken(Stepper):
    """Adam in three parts, each of which a misconception can replace."""

    def change(self, g: Array, state: Any, lr: float, betas: Any, eps: float) -> Array:
        state["t"] = state.get("t", 0) + 1
        state["m"] = betas[0] * state.get("m", 0) + (1 - betas[0]) * g
        state["v"] = betas[1] * state.get("v", 0) + (1 - betas[1]) * g**2
        m_hat, v_hat = self.corrected(state, "m", betas[0]), self.corrected(state, "v", betas[1])
        return lr * m_hat / self.divisor(v_hat, eps)

    def corrected(self, state: Any, name: str, beta: float) -> Array:
        return state[name] / (1 - beta ** state["t"])

    def divisor(self, v_hat: Array, eps: float) -> Array:
        return v_hat**0.5 + eps


@exercise.misconception("This is Adam without bias correction: m and v still lean toward zero.")
class no_bias_correction(_Mistaken):
    def corrected(self, state: Any, name: str, beta: float) -> Array:
        return state[name]


@exercise.misconception("Your correction is always that of the first step. Does t ever grow?")
class step_not_counted(_Mistaken):
    def corrected(self, state: Any, name: str, beta: float) -> Array:
        return state[name] / (1 - beta)


@exercise.misconception("You keep the corrected averages, so later steps correct them again.")
class correction_stored(_Mistaken):
    def corrected(self, state: Any, name: str, beta: float) -> Array:
        state[name] = super().corrected(state, name, beta)
        return state[name]


@exercise.misconception("Your ε is under the root, where it weighs far more than it should.")
class eps_under_the_root(_Mistaken):
    def divisor(self, v_hat: Array, eps: float) -> Array:
        return (v_hat + eps) ** 0.5


@exercise.misconception("Your t grows with every parameter. It should grow once in each step.")
class counted_per_parameter(_Mistaken):
    count = 0

    def corrected(self, state: Any, name: str, beta: float) -> Array:
        self.count += name == "m"
        return state[name] / (1 - beta**self.count)


@exercise.runs_as("optimizer")
def with_adam(answer: Any) -> Any:
    return lambda parameters: answer(parameters, lr=0.003)


exercise = Exercise(
    "warmup_cosine",
    title="A schedule for the rate",
    lesson=LESSON,
    points=2,
    level="medium",
    prompt=r"""
    A common schedule has two phases. In the **warm-up**, the rate climbs along a straight line,
    from 0 at step 0 to `peak` at the step `warmup`. Then it falls along half a wave of a cosine,
    and reaches 0 at the step `total`:

    $$\eta = \text{peak} \cdot \frac{1 + \cos(\pi s)}{2},$$

    where $s$ is the share of this second phase that has passed, from 0 to 1. Return the rate at
    `step`, as a float. `step`, `warmup` and `total` are integers, with `0 < warmup < total` and
    `0 <= step <= total`.
    """,
    hints=[
        "Treat the two phases in the two branches of an `if`. At `warmup`, both must give `peak`.",
        "How many steps long is the second phase? And how many of those have passed at `step`?",
    ],
    forbidden=["minigrad.optim.lr_scheduler"],
)


@exercise.solution
def warmup_cosine(step: int, peak: float, warmup: int, total: int) -> float:
    """The learning rate at this step."""
    if step < warmup:
        return peak * step / warmup
    share = (step - warmup) / (total - warmup)
    return peak * (1 + math.cos(math.pi * share)) / 2


@exercise.cases(draws=1)
def schedules(rng: Rng, size: int) -> Inputs:
    warmup = int(rng.integers(2, 5))
    return float(rng.choice([0.1, 0.4, 2.0])), warmup, warmup + size + 1


@exercise.trial
def every_step(answer: Any, peak: float, warmup: int, total: int) -> Parts:
    rates = [answer(step, peak, warmup, total) for step in range(total + 1)]
    return {"rates before the step warmup": rates[:warmup], "rates from there on": rates[warmup:]}


FROM_THE_START = "Your cosine starts at step 0, so the rate drops when the warm-up ends."


@exercise.misconception(FROM_THE_START, name="cosine_from_the_start")
def cosine_from_the_start(step: int, peak: float, warmup: int, total: int) -> float:
    return peak * step / warmup if step < warmup else warmup_cosine(step, peak, 0, total)


@exercise.misconception(FROM_THE_START, name="cosine_from_the_start")
def drop_after_the_peak(step: int, peak: float, warmup: int, total: int) -> float:
    return peak if step == warmup else cosine_from_the_start(step, peak, warmup, total)


@exercise.misconception(
    "Your rate never gets down to 0. The second phase is shorter than the whole run."
)
def second_phase_too_long(step: int, peak: float, warmup: int, total: int) -> float:
    return warmup_cosine(step, peak, warmup, total + warmup)
