"""The inverse and the hyperbolic functions. `sin`, `cos` and `tanh` are in `elementary.py`."""

import math

from minigrad.engine.apply import composite, op
from minigrad.engine.op import Rule
from minigrad.engine.samples import Sample, Uniform
from minigrad.engine.tensor import Tensor
from minigrad.ops.elementary import ANY, sqrt
from minigrad.ops.piecewise import PAIRS
from minigrad.runtime.backend import Array, xp
from minigrad.runtime.dtypes import floating

WITHIN_ONE = [Sample(Uniform((2, 3), -0.9, 0.9))]


@op(a=Rule(lambda g, a: g * cosh(a), "{g} * cosh({a})"), samples=ANY, promotion=floating)
def sinh(a: Array) -> Array:
    """The hyperbolic sine, `(exp(a) - exp(-a)) / 2`.

    >>> mg.sinh(mg.tensor(1.0))
    tensor(1.1752)
    """
    return xp(a).sinh(a)


@op(a=Rule(lambda g, a: g * sinh(a), "{g} * sinh({a})"), samples=ANY, promotion=floating)
def cosh(a: Array) -> Array:
    """The hyperbolic cosine, `(exp(a) + exp(-a)) / 2`.

    >>> mg.cosh(mg.tensor(0.0))
    tensor(1.)
    """
    return xp(a).cosh(a)


@op(
    a=Rule(lambda g, a: g / sqrt(1 - a**2), "{g} / sqrt(1 - {a} ** 2)"),
    samples=WITHIN_ONE,
    promotion=floating,
)
def asin(a: Array) -> Array:
    """The angle from -π/2 to π/2 that has this sine.

    >>> mg.asin(mg.tensor(1.0))
    tensor(1.5708)
    """
    return xp(a).arcsin(a)


@op(
    a=Rule(lambda g, a: -g / sqrt(1 - a**2), "-{g} / sqrt(1 - {a} ** 2)"),
    samples=WITHIN_ONE,
    promotion=floating,
)
def acos(a: Array) -> Array:
    """The angle from 0 to π that has this cosine.

    >>> mg.acos(mg.tensor(-1.0))
    tensor(3.1416)
    """
    return xp(a).arccos(a)


@op(a=Rule(lambda g, a: g / (1 + a**2), "{g} / (1 + {a} ** 2)"), samples=ANY, promotion=floating)
def atan(a: Array) -> Array:
    """The angle from -π/2 to π/2 that has this tangent.

    >>> mg.atan(mg.tensor(1.0))
    tensor(0.7854)
    """
    return xp(a).arctan(a)


@op(
    # At the origin the angle jumps. The comparison makes its gradient 0 there, as PyTorch's is.
    a=Rule(
        lambda g, a, b: g * b / (a**2 + b**2 + ((a == 0) & (b == 0))),
        "{g} * {b} / ({a} ** 2 + {b} ** 2)",
    ),
    b=Rule(
        lambda g, a, b: -g * a / (a**2 + b**2 + ((a == 0) & (b == 0))),
        "-{g} * {a} / ({a} ** 2 + {b} ** 2)",
    ),
    samples=PAIRS,
    promotion=floating,
)
def atan2(a: Array, b: Array) -> Array:
    """The angle of the point with `y = a` and `x = b`, from -π to π.

    >>> mg.atan2(mg.tensor(1.0), mg.tensor(-1.0))
    tensor(2.3562)
    """
    return xp(a, b).arctan2(a, b)


@op(
    a=Rule(lambda g, a: g / sqrt(a**2 + 1), "{g} / sqrt({a} ** 2 + 1)"),
    samples=ANY,
    promotion=floating,
)
def asinh(a: Array) -> Array:
    """The inverse of `sinh`.

    >>> mg.asinh(mg.tensor(1.0))
    tensor(0.8814)
    """
    return xp(a).arcsinh(a)


@op(
    a=Rule(lambda g, a: g / sqrt(a**2 - 1), "{g} / sqrt({a} ** 2 - 1)"),
    samples=[Sample(Uniform((2, 3), 1.1, 3))],
    promotion=floating,
)
def acosh(a: Array) -> Array:
    """The inverse of `cosh`, for numbers from 1 up.

    >>> mg.acosh(mg.tensor(1.0))
    tensor(0.)
    """
    return xp(a).arccosh(a)


@op(
    a=Rule(lambda g, a: g / (1 - a**2), "{g} / (1 - {a} ** 2)"),
    samples=WITHIN_ONE,
    promotion=floating,
)
def atanh(a: Array) -> Array:
    """The inverse of `tanh`.

    >>> mg.atanh(mg.tensor(0.5))
    tensor(0.5493)
    """
    return xp(a).arctanh(a)


@composite
def deg2rad(a: Tensor) -> Tensor:
    """Degrees as radians.

    >>> mg.deg2rad(mg.tensor(180))
    tensor(3.1416)
    """
    return a * (math.pi / 180)


@composite
def rad2deg(a: Tensor) -> Tensor:
    """Radians as degrees.

    >>> mg.rad2deg(mg.tensor(0.5))
    tensor(28.6479)
    """
    return a * (180 / math.pi)
