"""Smooth functions of one number, applied to each element."""

import math

from minigrad.engine.apply import composite, op
from minigrad.engine.op import Rule
from minigrad.engine.samples import Sample, positive
from minigrad.engine.tensor import Tensor
from minigrad.ops import erf_table
from minigrad.runtime.backend import Array, xp
from minigrad.runtime.dtypes import floating

ANY = [Sample((2, 3)), Sample(())]
POSITIVE = [Sample(positive(2, 3)), Sample(positive())]


@op(a=Rule(lambda g, out: g * out, "{g} * {out}"), samples=ANY, promotion=floating)
def exp(a: Array) -> Array:
    """e to the power of each element.

    >>> mg.exp(mg.tensor([0.0, 1.0]))
    tensor([1.0000, 2.7183])
    """
    return xp(a).exp(a)


@op(a=Rule(lambda g, out: g * (out + 1), "{g} * ({out} + 1)"), samples=ANY, promotion=floating)
def expm1(a: Array) -> Array:
    """`exp(a) - 1`, exact even for tiny `a`.

    >>> mg.expm1(mg.tensor([1e-10]))
    tensor([1.0000e-10])
    """
    return xp(a).expm1(a)


@op(a=Rule(lambda g, a: g / a, "{g} / {a}"), samples=POSITIVE, promotion=floating)
def log(a: Array) -> Array:
    """The natural logarithm.

    >>> mg.log(mg.tensor([1.0, 0.0]))
    tensor([0., -inf])
    """
    return xp(a).log(a)


@op(a=Rule(lambda g, a: g / (1 + a), "{g} / (1 + {a})"), samples=POSITIVE, promotion=floating)
def log1p(a: Array) -> Array:
    """`log(1 + a)`, exact even for tiny `a`.

    >>> mg.log1p(mg.tensor([1e-10]))
    tensor([1.0000e-10])
    """
    return xp(a).log1p(a)


@op(a=Rule(lambda g, out: g / (2 * out), "{g} / (2 * {out})"), samples=POSITIVE, promotion=floating)
def sqrt(a: Array) -> Array:
    """The square root.

    >>> mg.sqrt(mg.tensor([4.0, 9.0]))
    tensor([2., 3.])
    """
    return xp(a).sqrt(a)


@op(a=Rule(lambda g, a: g * cos(a), "{g} * cos({a})"), samples=ANY, promotion=floating)
def sin(a: Array) -> Array:
    """The sine of an angle in radians.

    >>> mg.sin(mg.tensor([0.0, mg.pi / 2]))
    tensor([0., 1.])
    """
    return xp(a).sin(a)


@op(a=Rule(lambda g, a: -g * sin(a), "-{g} * sin({a})"), samples=ANY, promotion=floating)
def cos(a: Array) -> Array:
    """The cosine of an angle in radians.

    >>> mg.cos(mg.tensor([0.0, mg.pi]))
    tensor([ 1., -1.])
    """
    return xp(a).cos(a)


@op(
    a=Rule(lambda g, out: g * (1 - out * out), "{g} * (1 - {out} ** 2)"),
    samples=ANY,
    promotion=floating,
)
def tanh(a: Array) -> Array:
    """The hyperbolic tangent, which squashes each element to between -1 and 1.

    >>> mg.tanh(mg.tensor([-800.0, 0.0, 800.0]))
    tensor([-1.,  0.,  1.])
    """
    return xp(a).tanh(a)


@op(
    a=Rule(lambda g, out: g * out * (1 - out), "{g} * {out} * (1 - {out})"),
    samples=ANY,
    promotion=floating,
)
def sigmoid(a: Array) -> Array:
    """The logistic function, which squashes each element to between 0 and 1.

    >>> mg.sigmoid(mg.tensor([-800.0, 0.0, 800.0]))
    tensor([0.0000, 0.5000, 1.0000])
    """
    return 1 / (1 + xp(a).exp(-a))  # where exp overflows, 1 / inf is the right answer, 0


@op(
    a=Rule(
        lambda g, a: g * (2 / math.sqrt(math.pi)) * exp(-a * a),
        "{g} * 2 / pi ** 0.5 * exp(-{a} ** 2)",
    ),
    samples=ANY,
    promotion=floating,
)
def erf(a: Array) -> Array:
    """The error function: the normal distribution's integral, on which GELU is built.

    >>> mg.erf(mg.tensor([0.0, 1.0]))
    tensor([0.0000, 0.8427])
    """
    return erf_table.erf(a)


@composite
def rsqrt(a: Tensor) -> Tensor:
    """`1 / sqrt(a)`.

    >>> mg.rsqrt(mg.tensor([4.0]))
    tensor([0.5000])
    """
    return 1 / sqrt(a)


@composite
def log2(a: Tensor) -> Tensor:
    """The logarithm to base 2.

    >>> mg.log2(mg.tensor([8.0]))
    tensor([3.])
    """
    return log(a) / math.log(2)


@composite
def log10(a: Tensor) -> Tensor:
    """The logarithm to base 10.

    >>> mg.log10(mg.tensor([100.0]))
    tensor([2.])
    """
    return log(a) / math.log(10)


@composite
def tan(a: Tensor) -> Tensor:
    """The tangent of an angle in radians.

    >>> mg.tan(mg.tensor([0.0, 1.0]))
    tensor([0.0000, 1.5574])
    """
    return sin(a) / cos(a)
