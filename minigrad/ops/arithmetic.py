"""The operators: elementwise, with broadcasting. Start here to see how an op is declared."""

import operator
from typing import Any

from minigrad.engine.apply import composite, op
from minigrad.engine.op import Rule
from minigrad.engine.samples import Sample, Uniform, positive
from minigrad.engine.tensor import Tensor
from minigrad.ops.conversion import constant
from minigrad.ops.elementary import log
from minigrad.ops.piecewise import floor, sign
from minigrad.runtime.backend import Array, on_gpu, xp
from minigrad.runtime.dtypes import floating

PAIRS = [Sample((2, 3), (2, 3)), Sample((2, 1, 3), (4, 1)), Sample((), (3,)), Sample((2,), 1.5)]


@op(a=Rule(lambda g: g, "{g}"), b=Rule(lambda g: g, "{g}"), samples=PAIRS)
def _add(a: Array, b: Array) -> Array:
    return a + b


@op(a=Rule(lambda g: g, "{g}"), b=Rule(lambda g: -g, "-{g}"), samples=PAIRS)
def _sub(a: Array, b: Array) -> Array:
    return a - b


@op(a=Rule(lambda g, b: g * b, "{g} * {b}"), b=Rule(lambda g, a: g * a, "{g} * {a}"), samples=PAIRS)
def mul(a: Array, b: Array) -> Array:
    """`a * b`, element by element.

    >>> mg.mul(mg.tensor([1.0, 2.0]), 3)
    tensor([3., 6.])
    """
    return a * b


@op(
    a=Rule(lambda g, b: g / b, "{g} / {b}"),
    b=Rule(lambda g, b, out: -g * out / b, "-{g} * {out} / {b}"),
    samples=[Sample((2, 3), positive(3)), Sample((), positive(2, 1)), Sample(2, positive(3))],
    promotion=floating,
)
def _div(a: Array, b: Array) -> Array:
    return a / b


@op(a=Rule(lambda g: -g, "-{g}"), samples=[Sample((2, 3)), Sample(())])
def neg(a: Array) -> Array:
    """`-a`.

    >>> mg.neg(mg.tensor([1, -2]))
    tensor([-1,  2])
    """
    return -a


@op(
    # a ** 0 and 0 ** b are flat. The comparisons keep 0 * inf out of their gradients.
    a=Rule(lambda g, a, b: g * b * a ** (b - (b != 0)), "{g} * {b} * {a} ** ({b} - 1)"),
    b=Rule(lambda g, a, out: g * out * log(a + ((a == 0) & (out <= 1))), "{g} * {out} * log({a})"),
    samples=[Sample(positive(2, 3), (3,)), Sample((2, 3), 3), Sample(positive(), -0.5)],
)
def _pow(a: Array, b: Array) -> Array:
    return a**b


@op(
    a=Rule(lambda g: g, "{g}"),
    b=Rule(lambda g, a, b: -g * floor(a / b), "-{g} * floor({a} / {b})"),
    samples=[Sample(Uniform((2, 3), -9, 9), positive(3)), Sample((3,), -0.7)],
)
def remainder(a: Array, b: Array) -> Array:
    """`a % b`, with the sign of `b`.

    >>> mg.remainder(mg.tensor([7, -7]), 3)
    tensor([1, 2])
    """
    return _divide(operator.mod, a, b)


@op(samples=[Sample(Uniform((2, 3), -9, 9), positive(3))])
def floor_divide(a: Array, b: Array) -> Array:
    """`a // b`: the quotient, rounded down.

    >>> mg.floor_divide(mg.tensor([7, -7]), 2)
    tensor([ 3, -4])
    """
    return _divide(operator.floordiv, a, b)


def _divide(division: Any, a: Array, b: Array) -> Array:
    out = division(a, b)
    if out.dtype.kind != "f" and not on_gpu(out) and xp(b).any(b == 0):
        raise ZeroDivisionError("integer division by zero. Integers have no infinity to give.")
    return out


@composite
def add(a: Tensor | float, b: Tensor | float, *, alpha: float = 1) -> Tensor:
    """`a + alpha * b`, element by element.

    >>> mg.add(mg.tensor([1.0, 2.0]), 10)
    tensor([11., 12.])
    """
    return _add(a, b if alpha == 1 else alpha * b)


@composite
def sub(a: Tensor | float, b: Tensor | float, *, alpha: float = 1) -> Tensor:
    """`a - alpha * b`, element by element.

    >>> mg.sub(mg.tensor([1.0, 2.0]), mg.ones(2), alpha=2)
    tensor([-1.,  0.])
    """
    return _sub(a, b if alpha == 1 else alpha * b)


@composite
def div(a: Tensor, b: Tensor | float, *, rounding_mode: str | None = None) -> Tensor:
    """`a / b`. A `rounding_mode` of "floor" rounds the quotient down, and "trunc" toward zero.

    >>> mg.div(mg.tensor([1, 2]), 4)
    tensor([0.2500, 0.5000])
    """
    if rounding_mode is None:
        return _div(a, b)
    if rounding_mode == "floor":
        return floor_divide(a, b)
    if rounding_mode == "trunc":
        return sign(a * b) * floor_divide(abs(a), abs(b))
    raise ValueError(f"rounding_mode must be None, 'floor' or 'trunc', not {rounding_mode!r}.")


@composite
def pow(a: Tensor | float, exponent: Tensor | float) -> Tensor:
    """`a ** exponent`, element by element.

    >>> mg.pow(mg.tensor([2.0, 3.0]), 2)
    tensor([4., 9.])
    """
    if isinstance(a, int | float) and isinstance(exponent, Tensor):
        a = constant(a, like=exponent)
    return _pow(a, exponent)


@composite
def square(a: Tensor) -> Tensor:
    """`a ** 2`.

    >>> mg.square(mg.tensor([-3.0]))
    tensor([9.])
    """
    return _pow(a, 2)


@composite
def reciprocal(a: Tensor) -> Tensor:
    """`1 / a`.

    >>> mg.reciprocal(mg.tensor([4.0]))
    tensor([0.2500])
    """
    return _div(1, a)
