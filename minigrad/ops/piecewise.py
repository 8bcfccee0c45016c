"""Elementwise functions with a kink or a jump. At the kink itself we choose as PyTorch does."""

from typing import Any

from minigrad.engine.apply import composite, op
from minigrad.engine.dispatch import dispatched
from minigrad.engine.inplace import ZERO_GRADIENT
from minigrad.engine.op import Rule
from minigrad.engine.samples import Sample
from minigrad.engine.tensor import Tensor
from minigrad.ops.conversion import constant
from minigrad.runtime.backend import Array, xp
from minigrad.runtime.errors import DTypeError
from minigrad.runtime.provenance import describe

ANY = [Sample((2, 3)), Sample(())]
PAIRS = [Sample((2, 3), (2, 3)), Sample((2, 1), (3,)), Sample((), ())]


# Blocked gradients are chosen with `where`, not multiplied by a mask: 0 * inf would be NaN.
@op(
    a=Rule(lambda g, condition: _where(condition, g, 0), "where({condition}, {g}, 0)"),
    b=Rule(lambda g, condition: _where(condition, 0, g), "where({condition}, 0, {g})"),
    samples=[Sample([True, False, True], (2, 3), (2, 1)), Sample([[False], [True]], (3,), 0.5)],
)
@dispatched
def _where(condition: Array, a: Array, b: Array) -> Array:
    return xp(condition).where(condition, a, b)


@op(a=Rule(lambda g, out: _where(out <= 0, 0, g), "where({out} > 0, {g}, 0)"), samples=ANY)
@dispatched
def relu(a: Array) -> Array:
    """Each element where it is positive, else 0.

    >>> mg.relu(mg.tensor([-1.0, 2.0]))
    tensor([0., 2.])
    """
    return xp(a).maximum(a, 0)


@op(a=Rule(lambda g, a: g * sign(a), "{g} * sign({a})"), samples=ANY)
def abs(a: Array) -> Array:
    """The absolute value.

    >>> mg.abs(mg.tensor([-1.0, 2.0]))
    tensor([1., 2.])
    """
    return xp(a).abs(a)


@op(a=ZERO_GRADIENT, samples=ANY)
def sign(a: Array) -> Array:
    """-1, 0 or 1, by the sign of each element. Its gradient is zero.

    >>> mg.sign(mg.tensor([-3.0, 0.0, 2.0]))
    tensor([-1.,  0.,  1.])
    """
    return (a > 0).astype(a.dtype) if a.dtype.kind in "bu" else (a > 0).astype(a.dtype) - (a < 0)


@op(a=ZERO_GRADIENT, samples=ANY)
def floor(a: Array) -> Array:
    """Round down. Its gradient is zero.

    >>> mg.floor(mg.tensor([-0.5, 1.7]))
    tensor([-1.,  1.])
    """
    return xp(a).floor(a) if a.dtype.kind == "f" else a


@op(a=ZERO_GRADIENT, samples=ANY)
def ceil(a: Array) -> Array:
    """Round up. Its gradient is zero.

    >>> mg.ceil(mg.tensor([-1.5, 1.2]))
    tensor([-1.,  2.])
    """
    return xp(a).ceil(a) if a.dtype.kind == "f" else a


@op(a=ZERO_GRADIENT, samples=[*ANY, Sample((3,), decimals=1)])
def round(a: Array, decimals: int = 0) -> Array:
    """Round to the nearest, and a half to the even neighbour. Its gradient is zero.

    >>> mg.round(mg.tensor([0.5, 1.5, 1.7]))
    tensor([0., 2., 2.])
    """
    return xp(a).round(a, decimals) if a.dtype.kind == "f" else a


def _share(g: Any, tied: Any, lost: Any) -> Any:
    """The winner of a comparison takes the gradient, and a tie splits it."""
    return _where(lost, 0, _where(tied, g / 2, g))


@op(
    a=Rule(lambda g, a, b: _share(g, a == b, a < b), "where({a} > {b}, {g}, 0)"),
    b=Rule(lambda g, a, b: _share(g, a == b, b < a), "where({b} > {a}, {g}, 0)"),
    samples=PAIRS,
)
def maximum(a: Array, b: Array) -> Array:
    """The larger of each pair of elements.

    >>> mg.maximum(mg.tensor([1, 5]), mg.tensor([3, 2]))
    tensor([3, 5])
    """
    return xp(a, b).maximum(a, b)


@op(
    a=Rule(lambda g, a, b: _share(g, a == b, a > b), "where({a} < {b}, {g}, 0)"),
    b=Rule(lambda g, a, b: _share(g, a == b, b > a), "where({b} < {a}, {g}, 0)"),
    samples=PAIRS,
)
def minimum(a: Array, b: Array) -> Array:
    """The smaller of each pair of elements.

    >>> mg.minimum(mg.tensor([1, 5]), mg.tensor([3, 2]))
    tensor([1, 2])
    """
    return xp(a, b).minimum(a, b)


@composite
def where(
    condition: Tensor, a: Tensor | float | None = None, b: Tensor | float | None = None
) -> Any:
    """Take from `a` where the condition holds, else from `b`. Alone, list where it holds.

    >>> x = mg.tensor([-1.0, 2.0])
    >>> mg.where(x > 0, x, 0.0)
    tensor([0., 2.])
    """
    if a is None and b is None:
        return condition.nonzero(as_tuple=True)
    if not hasattr(condition, "dtype") or condition.dtype.kind != "b":
        given = describe(condition) if isinstance(condition, Tensor) else repr(condition)
        raise DTypeError(
            f"a mask must be a tensor of booleans, and {given} is not. "
            "Compare it, as in mask == 0, or convert it with .bool()."
        )
    if isinstance(a, int | float) and isinstance(condition, Tensor):
        a = constant(a, like=condition) if isinstance(b, int | float) else a
    return _where(condition, a, b)


@composite
def masked_fill(a: Tensor, mask: Tensor, value: Tensor | float) -> Tensor:
    """A copy with `value` wherever the mask is true.

    >>> mg.masked_fill(mg.ones(2), mg.tensor([False, True]), -mg.inf)
    tensor([1., -inf])
    """
    return where(mask, value, a).to(a.dtype).contiguous()


@composite
def clamp(
    a: Tensor, min: Tensor | float | None = None, max: Tensor | float | None = None
) -> Tensor:
    """Limit each element to a range. An element that was cut off gets no gradient.

    >>> mg.clamp(mg.tensor([-5.0, 0.5, 5.0]), 0, 1)
    tensor([0.0000, 0.5000, 1.0000])
    """
    if min is None and max is None:
        raise ValueError("clamp needs a min, a max, or both.")
    if min is not None:
        a = _where(a < min, min, a)
    return a if max is None else _where(a > max, max, a)
