"""Means, spreads and lengths, built from sums. `dim` and `keepdim` are as in `reductions.py`."""

import math
from typing import Any

import numpy as np

from minigrad.engine.apply import composite, op
from minigrad.engine.op import Rule
from minigrad.engine.operands import require_floats
from minigrad.engine.tensor import Tensor
from minigrad.ops import axes
from minigrad.ops.axes import Dims
from minigrad.ops.joining import cat
from minigrad.ops.piecewise import where
from minigrad.ops.reductions import REDUCING, spread
from minigrad.runtime import backend
from minigrad.runtime.backend import Array, Shape
from minigrad.runtime.dtypes import float16
from minigrad.runtime.errors import ShapeError
from minigrad.runtime.provenance import describe


def count(shape: Shape, dim: Shape) -> int:
    return math.prod([shape[axis] for axis in dim])


@op(
    a=Rule(
        lambda g, dim, a_shape: spread(g / count(a_shape, dim), dim, a_shape),
        "spread({g}, {dim}, {a_shape}) / count({a_shape}, {dim})",
    ),
    samples=REDUCING,
)
def _mean(a: Array, dim: Shape, keepdim: bool) -> Array:
    return backend.sum(a, dim, keepdim, divisor=count(a.shape, dim))


def _root(a: Tensor, degree: float) -> Tensor:
    """A root whose gradient at zero is zero, where the true one is infinite."""
    is_zero = a == 0
    safe = where(is_zero, 1, a)
    return where(is_zero, 0, safe.sqrt() if degree == 2 else safe ** (1 / degree))


@composite
def mean(a: Tensor, dim: Dims = None, keepdim: bool = False, *, dtype: Any = None) -> Tensor:
    """The average.

    >>> mg.mean(mg.tensor([1.0, 2.0, 6.0]))
    tensor(3.)
    """
    a = a.to(dtype)
    require_floats("mean", a)
    return _mean(a, axes.several(a, dim), keepdim)


@composite
def var(
    a: Tensor,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The variance: squared distances from the mean, summed and divided by `n - correction`.

    The correction is 1 unless `unbiased` is false.

    >>> mg.var(mg.tensor([1.0, 3.0])), mg.var(mg.tensor([1.0, 3.0]), unbiased=False)
    (tensor(2.), tensor(1.))
    """
    require_floats("var", a)
    if isinstance(dim, bool):  # PyTorch reads var(False) as unbiased=False
        return var(a, None, dim, keepdim, correction=correction)
    if a.dtype == float16:  # its squares and their sum soon overflow
        return var(a.float(), dim, unbiased, keepdim, correction=correction).half()
    freedom = count(a.shape, axes.several(a, dim)) - (
        int(unbiased) if correction is None else correction
    )
    return ((a - mean(a, dim, keepdim=True)) ** 2).sum(dim, keepdim) / max(freedom, 0)


@composite
def std(
    a: Tensor,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> Tensor:
    """The standard deviation: the square root of `var`.

    >>> mg.std(mg.tensor([1.0, 2.0, 3.0]))
    tensor(1.)
    """
    require_floats("std", a)
    wide = a.float() if a.dtype == float16 else a
    return _root(var(wide, dim, unbiased, keepdim, correction=correction), 2).to(a.dtype)


@composite
def std_mean(
    a: Tensor,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    """`std` and `mean` together.

    >>> mg.std_mean(mg.tensor([1.0, 2.0, 3.0]))
    (tensor(1.), tensor(2.))
    """
    center = mean(a, None if isinstance(dim, bool) else dim, keepdim)  # a bool is `unbiased`
    return std(a, dim, unbiased, keepdim, correction=correction), center


@composite
def var_mean(
    a: Tensor,
    dim: Dims = None,
    unbiased: bool = True,
    keepdim: bool = False,
    *,
    correction: float | None = None,
) -> tuple[Tensor, Tensor]:
    """`var` and `mean` together.

    >>> mg.var_mean(mg.tensor([1.0, 3.0]))
    (tensor(2.), tensor(2.))
    """
    center = mean(a, None if isinstance(dim, bool) else dim, keepdim)
    return var(a, dim, unbiased, keepdim, correction=correction), center


@composite
def norm(
    a: Tensor,
    p: float | str | None = "fro",
    dim: Dims = None,
    keepdim: bool = False,
    dtype: Any = None,
) -> Tensor:
    """The length `sum(|a| ** p) ** (1 / p)`; by default the ordinary one, with `p` 2.

    >>> mg.norm(mg.tensor([3.0, -4.0])), mg.norm(mg.tensor([3.0, -4.0]), p=1)
    (tensor(5.), tensor(7.))
    """
    a = a.to(dtype)
    require_floats("norm", a)
    if a.dtype == float16:
        return norm(a.float(), p, dim, keepdim).half()
    if p in ("fro", None, 2):
        return _root((a**2).sum(dim, keepdim), 2)
    if p is None or isinstance(p, str):
        raise ValueError(f"norm's p must be a number, mg.inf or 'fro', not {p!r}.")
    if math.isinf(p):
        return abs(a).amax(dim, keepdim) if p > 0 else abs(a).amin(dim, keepdim)
    if p == 0:
        return abs(a).sign().sum(dim, keepdim)
    if p == 1:
        return abs(a).sum(dim, keepdim)
    return _root((_root(abs(a), 1 / p) if 0 < p < 1 else abs(a) ** p).sum(dim, keepdim), p)


@composite
def cdist(x1: Tensor, x2: Tensor, p: float = 2.0, compute_mode: str | None = None) -> Tensor:
    """The distance from each row of `x1` to each row of `x2`. `compute_mode` is a speed hint.

    >>> mg.cdist(mg.zeros(1, 2), mg.tensor([[3.0, 4.0]]))
    tensor([[5.]])
    """
    if min(x1.ndim, x2.ndim) < 2 or x1.shape[-1] != x2.shape[-1]:
        raise ShapeError(f"cdist needs rows of one length in {describe(x1)} and {describe(x2)}.")
    # A few rows at a time, since all differences at once may not fit in memory.
    parts = x1.split(max(2**22 // max(x2.numel(), 1), 1), -2)
    return cat([norm(part.unsqueeze(-2) - x2.unsqueeze(-3), p, -1) for part in parts], -2)


@composite
def cosine_similarity(x1: Tensor, x2: Tensor, dim: int = 1, eps: float = 1e-8) -> Tensor:
    """The cosine of the angle between the vectors that lie along `dim`.

    >>> mg.cosine_similarity(mg.tensor([[2.0, 0.0]]), mg.tensor([[3.0, 4.0]]))
    tensor([0.6000])
    """
    shape = np.broadcast_shapes(x1.shape, x2.shape)
    x1, x2 = (x / norm(x.expand(shape), 2, dim, True).clamp(min=eps) for x in (x1, x2))
    return (x1 * x2).sum(dim)
