"""Lesson 1: measuring a slope, and the chain rule with pencil and paper."""

import math
from collections.abc import Callable

from minigrad.course import Exercise
from minigrad.course.exercises._kit import AUTOGRAD, Inputs, Rng, described, number

LESSON = "01_derivatives"

exercise = Exercise(
    "slope",
    title="Measure a slope",
    lesson=LESSON,
    points=1,
    level="easy",
    prompt=r"""
    The derivative $f'(x)$ says how fast $f$ changes near $x$. You can measure it without any
    calculus: evaluate $f$ a small distance $h$ to the left of $x$ and the same distance to the
    right, and take the slope of the line through those two points. This is the **central
    difference**.

    Write `slope(f, x, h)`. `f` is a function from a float to a float; `x` and `h` are floats.
    For $f(x) = x^3$, $x = 2$ and $h = 0.1$ it gives 12.01, close to the true 12.
    """,
    hints=[
        "The slope of a line is its rise divided by its run.",
        "The two points are at `x - h` and `x + h`. How far apart are they?",
    ],
    forbidden=AUTOGRAD,
)


@exercise.solution
def slope(f: Callable[[float], float], x: float, h: float) -> float:
    """The central difference of f at x."""
    return (f(x + h) - f(x - h)) / (2 * h)


@exercise.cases
def curves(rng: Rng, size: int) -> Inputs:
    power = size + 1
    f = described(f"x ** {power} + x", lambda x: x**power + x)
    return f, number(rng), float(rng.choice([0.1, 0.05, 0.01]))


ONE_SIDED = "You look to one side of x only. A central difference looks both ways."


@exercise.misconception(ONE_SIDED, name="one_sided")
def only_right(f: Callable[[float], float], x: float, h: float) -> float:
    return (f(x + h) - f(x)) / h


@exercise.misconception(ONE_SIDED, name="one_sided")
def only_left(f: Callable[[float], float], x: float, h: float) -> float:
    return (f(x) - f(x - h)) / h


@exercise.misconception("Your slope is twice too steep: the two points are more than h apart.")
def half_the_run(f: Callable[[float], float], x: float, h: float) -> float:
    return (f(x + h) - f(x - h)) / h


@exercise.misconception(
    "You multiply by h where you meant to divide. Python reads a / b * c as (a / b) * c."
)
def missing_brackets(f: Callable[[float], float], x: float, h: float) -> float:
    return (f(x + h) - f(x - h)) / 2 * h


exercise = Exercise(
    "chain_by_hand",
    title="The chain rule by hand",
    lesson=LESSON,
    points=1,
    level="easy",
    prompt=r"""
    With $a = 3$, $b = -2$ and $c = 4$, compute

    $$u = a\,b, \qquad v = u + c, \qquad L = v^2.$$

    Then work backward from $L$, on paper, and fill in the four derivatives at this point.
    """,
    hints=[
        "Go forward first, and write down the values of u, v and L.",
        "Each step back multiplies the derivative you have so far by one local derivative.",
        "dL/da = dL/dv · dv/du · du/da. When a grows by 1, by how much does a · b grow?",
    ],
)
exercise.numbers({"dL/dv": -4, "dL/dc": -4, "dL/da": 8, "dL/db": -12})
exercise.wrong_numbers(
    "missing_upstream",
    "These are local derivatives. Each still lacks the gradient that arrives from L.",
    {"dL/dc": 1, "dL/da": -2, "dL/db": 3},
)
exercise.wrong_numbers(
    "own_factor",
    "In the product, you take each factor's own value as its local derivative.",
    {"dL/da": -12, "dL/db": 8},
)
exercise.wrong_numbers(
    "added_along_the_chain",
    "You add the local derivatives along a path. That is not how rates of change combine.",
    {"dL/dc": -3, "dL/da": -5, "dL/db": 0},
)

exercise = Exercise(
    "two_paths_by_hand",
    title="A value that is used twice",
    lesson=LESSON,
    points=1,
    level="easy",
    prompt=r"""
    With $x = 3$ and $y = 4$, compute

    $$u = x\,y, \qquad v = x + y, \qquad L = u\,v.$$

    Draw the graph on paper, and fill in the four derivatives at this point.
    """,
    hints=[
        "Start with dL/du and dL/dv. Then count the paths from x to L.",
        "A nudge to x changes u and v at once, and L feels both changes.",
        "As a check, multiply out: L = x²y + xy².",
    ],
)
exercise.numbers({"dL/du": 7, "dL/dv": 12, "dL/dx": 40, "dL/dy": 33})
exercise.wrong_numbers(
    "only_through_the_product",
    "You follow x and y through u alone. Each of them is used twice.",
    {"dL/dx": 28, "dL/dy": 21},
)
exercise.wrong_numbers(
    "only_through_the_sum",
    "You follow x and y through v alone. Each of them is used twice.",
    {"dL/dx": 12, "dL/dy": 12},
)
exercise.wrong_numbers(
    "paths_multiplied",
    "You multiply the contributions of the two paths. Multiplying is for steps along one path.",
    {"dL/dx": 336, "dL/dy": 252},
)

exercise = Exercise(
    "sigmoid_derivative",
    title="The slope of the sigmoid",
    lesson=LESSON,
    points=1,
    level="easy",
    prompt=r"""
    The sigmoid squeezes any number into the range from 0 to 1:

    $$\sigma(x) = \frac{1}{1 + e^{-x}}.$$

    Work out its derivative $\sigma'(x)$ on paper, and write it as a function of the float `x`.
    `math.exp` gives $e^x$. As a check, $\sigma'(0) = 1/4$.
    """,
    hints=[
        "Write σ as 1 / u with u = 1 + exp(-x), and use the chain rule.",
        "The derivative of 1 / u is -1 / u². What is du/dx? Mind its sign.",
    ],
    forbidden=AUTOGRAD,
)


@exercise.solution
def sigmoid_derivative(x: float) -> float:
    """The slope of the sigmoid at x."""
    s = 1 / (1 + math.exp(-x))
    return s * (1 - s)


@exercise.cases
def points(rng: Rng, size: int) -> float:
    return round(number(rng) * (size + 1) / 2, 2)


@exercise.misconception("You put the sigmoid's input into a formula that wants its output.")
def input_for_output(x: float) -> float:
    return x * (1 - x)


@exercise.misconception("Your slope is negative, yet the sigmoid rises. A minus sign got lost.")
def lost_sign(x: float) -> float:
    return -math.exp(-x) / (1 + math.exp(-x)) ** 2
