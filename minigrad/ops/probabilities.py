"""Softmax and its kin, which turn scores into probabilities.

`exp` overflows at 89 in float32. Subtracting the largest score first leaves the result as it is
and keeps every exponent at or below zero. These are primitives so that this shift, which has no
gradient, stays out of the graph.
"""

from typing import Any

from minigrad.engine.apply import composite, op
from minigrad.engine.dispatch import dispatched
from minigrad.engine.op import Rule
from minigrad.engine.operands import require_floats
from minigrad.engine.samples import Sample
from minigrad.engine.tensor import Tensor
from minigrad.ops import axes
from minigrad.ops.elementary import exp
from minigrad.ops.reductions import _sum, spread
from minigrad.runtime import backend
from minigrad.runtime.backend import Array, Shape, xp
from minigrad.runtime.dtypes import floating

SCORES = [Sample((2, 3), dim=(1,)), Sample((3, 2, 2), dim=(0,))]


def _largest(a: Array, dim: Shape) -> Array:
    return a.max(axis=dim, keepdims=True) if a.size else a.sum(axis=dim, keepdims=True)


@op(
    a=Rule(
        lambda g, out, dim: out * (g - _sum(g * out, dim, True)),
        "{out} * ({g} - sum({g} * {out}, {dim}, keepdim=True))",
    ),
    samples=SCORES,
    is_contiguous=True,
)
@dispatched
def _softmax(a: Array, dim: Shape) -> Array:
    weights = xp(a).exp(a - _largest(a, dim))
    return weights / backend.sum(weights, dim, True)


@op(
    a=Rule(
        lambda g, out, dim: g - exp(out) * _sum(g, dim, True),
        "{g} - exp({out}) * sum({g}, {dim}, keepdim=True)",
    ),
    samples=SCORES,
    is_contiguous=True,
)
@dispatched
def _log_softmax(a: Array, dim: Shape) -> Array:
    shifted = a - _largest(a, dim)
    return shifted - xp(a).log(backend.sum(xp(a).exp(shifted), dim, True))


@op(
    a=Rule(
        lambda g, a, out, dim: spread(g, dim, a.shape) * exp(a - spread(out, dim, a.shape)),
        "spread({g}, {dim}, {a}.shape) * softmax({a}, {dim})",
    ),
    samples=[Sample((2, 3), dim=(1,), keepdim=False), Sample((3, 2), dim=(0,), keepdim=True)],
    promotion=floating,
)
def _logsumexp(a: Array, dim: Shape, keepdim: bool) -> Array:
    shift = _largest(a, dim)
    shift = xp(a).where(xp(a).isinf(shift), 0, shift)  # inf - inf would be NaN
    out = shift + xp(a).log(backend.sum(xp(a).exp(a - shift), dim, True))
    return out if keepdim else out.squeeze(dim)


def _scores(name: str, a: Tensor, dim: int, dtype: Any) -> tuple[Tensor, Shape]:
    if dim is None:
        raise TypeError(f"{name} needs the dim along which to normalize, usually dim=-1.")
    a = a.to(dtype)
    require_floats(name, a)
    return a, axes.several(a, dim)


@composite
def softmax(a: Tensor, dim: int, dtype: Any = None) -> Tensor:
    """Turn scores into probabilities that add up to 1 along an axis.

    >>> mg.softmax(mg.tensor([0.0, 0.0, -mg.inf]), dim=0)
    tensor([0.5000, 0.5000, 0.0000])
    """
    return _softmax(*_scores("softmax", a, dim, dtype))


@composite
def log_softmax(a: Tensor, dim: int, dtype: Any = None) -> Tensor:
    """The logarithm of `softmax`, finite even where the probability rounds to zero.

    >>> mg.log_softmax(mg.tensor([0.0, 800.0]), dim=0)
    tensor([-800.,    0.])
    """
    return _log_softmax(*_scores("log_softmax", a, dim, dtype))


@composite
def logsumexp(a: Tensor, dim: axes.Dims, keepdim: bool = False) -> Tensor:
    """`log(sum(exp(a)))` without overflow: a smooth maximum.

    >>> mg.logsumexp(mg.tensor([0.0, 800.0]), dim=0)
    tensor(800.)
    """
    return _logsumexp(a, axes.several(a, dim), keepdim)
