"""Comparisons and logic. Their results are booleans, through which no gradient flows."""

from minigrad.engine.apply import composite, op
from minigrad.engine.samples import Sample
from minigrad.engine.tensor import Tensor
from minigrad.runtime.backend import Array, xp
from minigrad.runtime.errors import DTypeError

PAIRS = [Sample((2, 1), (3,)), Sample([1, 2, 3], 2), Sample([1, 2, 3], [1.0, 2.5, 0.0])]
ODD_NUMBERS = [Sample([1.0, float("nan"), float("inf"), -float("inf")]), Sample([1, 2])]
MASKS = [Sample([[True], [False]], [True, False]), Sample([6, 3], [3, 0])]


@op(samples=PAIRS)
def eq(a: Array, b: Array) -> Array:
    """`a == b`, element by element.

    >>> mg.eq(mg.tensor([1, 2]), 2)
    tensor([False,  True])
    """
    return xp(a, b).equal(a, b)


@op(samples=PAIRS)
def ne(a: Array, b: Array) -> Array:
    """`a != b`, element by element.

    >>> mg.ne(mg.tensor([1, 2]), 2)
    tensor([ True, False])
    """
    return xp(a, b).not_equal(a, b)


@op(samples=PAIRS)
def lt(a: Array, b: Array) -> Array:
    """`a < b`, element by element.

    >>> mg.lt(mg.tensor([1, 2]), 2)
    tensor([ True, False])
    """
    return a < b


@op(samples=PAIRS)
def le(a: Array, b: Array) -> Array:
    """`a <= b`, element by element.

    >>> mg.le(mg.tensor([2, 3]), 2)
    tensor([ True, False])
    """
    return a <= b


@op(samples=PAIRS)
def gt(a: Array, b: Array) -> Array:
    """`a > b`, element by element.

    >>> mg.gt(mg.tensor([2, 3]), 2)
    tensor([False,  True])
    """
    return a > b


@op(samples=PAIRS)
def ge(a: Array, b: Array) -> Array:
    """`a >= b`, element by element.

    >>> mg.ge(mg.tensor([1, 2]), 2)
    tensor([False,  True])
    """
    return a >= b


@op(samples=ODD_NUMBERS)
def isnan(a: Array) -> Array:
    """Which elements are NaN, "not a number".

    >>> mg.isnan(mg.tensor([0.0, 1.0]) / 0)
    tensor([ True, False])
    """
    return xp(a).isnan(a)


@op(samples=ODD_NUMBERS)
def isinf(a: Array) -> Array:
    """Which elements are infinite.

    >>> mg.isinf(mg.tensor([0.0, 1.0]) / 0)
    tensor([False,  True])
    """
    return xp(a).isinf(a)


@op(samples=ODD_NUMBERS)
def isfinite(a: Array) -> Array:
    """Which elements are neither NaN nor infinite.

    >>> mg.isfinite(mg.tensor([1.0, mg.inf]))
    tensor([ True, False])
    """
    return xp(a).isfinite(a)


def _bits(a: Array) -> Array:
    if isinstance(a, float) or (hasattr(a, "dtype") and a.dtype.kind == "f"):
        raise DTypeError(
            "& | ^ and ~ take booleans or integers, not floats. They bind tighter than "
            "comparisons, so use brackets: (x > 0) & (x < 1)."
        )
    return a


@op(samples=MASKS)
def bitwise_and(a: Array, b: Array) -> Array:
    """`a & b`, for booleans or integers.

    >>> mg.bitwise_and(mg.tensor([6]), 3)
    tensor([2])
    """
    return _bits(a) & _bits(b)


@op(samples=MASKS)
def bitwise_or(a: Array, b: Array) -> Array:
    """`a | b`, for booleans or integers.

    >>> mg.bitwise_or(mg.tensor([6]), 3)
    tensor([7])
    """
    return _bits(a) | _bits(b)


@op(samples=MASKS)
def bitwise_xor(a: Array, b: Array) -> Array:
    """`a ^ b`, for booleans or integers.

    >>> mg.bitwise_xor(mg.tensor([6]), 3)
    tensor([5])
    """
    return _bits(a) ^ _bits(b)


@op(samples=[Sample([True, False]), Sample([0, 5])])
def bitwise_not(a: Array) -> Array:
    """`~a`, for booleans or integers.

    >>> mg.bitwise_not(mg.tensor([True]))
    tensor([False])
    """
    return ~_bits(a)


@op(samples=[Sample([6, -3], [3, 0])])
def bitwise_left_shift(a: Array, b: Array) -> Array:
    """`a << b`.

    >>> mg.bitwise_left_shift(mg.tensor([3]), 2)
    tensor([12])
    """
    return xp(a, b).left_shift(_bits(a), _bits(b))


@op(samples=[Sample([6, -3], [2, 1])])
def bitwise_right_shift(a: Array, b: Array) -> Array:
    """`a >> b`.

    >>> mg.bitwise_right_shift(mg.tensor([12]), 2)
    tensor([3])
    """
    return xp(a, b).right_shift(_bits(a), _bits(b))


@composite
def logical_and(a: Tensor, b: Tensor) -> Tensor:
    """Where both are true, or not zero.

    >>> mg.logical_and(mg.tensor([2, 2]), mg.tensor([0, 1]))
    tensor([False,  True])
    """
    return (a != 0) & (b != 0)


@composite
def logical_or(a: Tensor, b: Tensor) -> Tensor:
    """Where at least one is true, or not zero.

    >>> mg.logical_or(mg.tensor([0, 0]), mg.tensor([0, 2]))
    tensor([False,  True])
    """
    return (a != 0) | (b != 0)


@composite
def logical_xor(a: Tensor, b: Tensor) -> Tensor:
    """Where exactly one is true, or not zero.

    >>> mg.logical_xor(mg.tensor([1, 1]), mg.tensor([0, 2]))
    tensor([ True, False])
    """
    return (a != 0) ^ (b != 0)


@composite
def logical_not(a: Tensor) -> Tensor:
    """Where the tensor is false, or zero.

    >>> mg.logical_not(mg.tensor([0, 2]))
    tensor([ True, False])
    """
    return a == 0


@composite
def isclose(
    a: Tensor, b: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> Tensor:
    """Where `|a - b| <= atol + rtol * |b|`.

    >>> mg.isclose(mg.tensor([1.0, 1.0]), mg.tensor([1.000001, 1.1]))
    tensor([ True, False])
    """
    a, b = (x.detach() if x.is_floating_point() else x.double() for x in (a, b))
    distance = abs(a - b)
    close = (a == b) | (isfinite(distance) & (distance <= atol + rtol * abs(b)))
    return close | (isnan(a) & isnan(b)) if equal_nan else close


@composite
def allclose(
    a: Tensor, b: Tensor, rtol: float = 1e-5, atol: float = 1e-8, equal_nan: bool = False
) -> bool:
    """Whether `isclose` holds everywhere.

    >>> mg.allclose(mg.tensor([0.1]) * 3, mg.tensor([0.3]))
    True
    """
    return bool(isclose(a, b, rtol, atol, equal_nan).all())


@composite
def equal(a: Tensor, b: Tensor) -> bool:
    """Whether two tensors have the same shape and exactly the same elements.

    >>> mg.equal(mg.ones(2), mg.ones(1))
    False
    """
    return a.shape == b.shape and bool(eq(a, b).all())
