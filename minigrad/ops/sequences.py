"""Ops that read one axis as a sequence, or as sorted."""

from typing import Any

import numpy as np

from minigrad.engine.apply import composite
from minigrad.engine.operands import require_floats
from minigrad.engine.tensor import Tensor
from minigrad.ops import axes
from minigrad.ops.creation import as_tensor
from minigrad.ops.joining import cat
from minigrad.runtime import backend, dtypes
from minigrad.runtime.errors import ShapeError
from minigrad.runtime.provenance import describe


@composite
def cumprod(a: Tensor, dim: int, *, dtype: Any = None) -> Tensor:
    """The running product along an axis.

    >>> mg.cumprod(mg.tensor([2, 3, 4]), 0)
    tensor([ 2,  6, 24])
    """
    dim, reach = axes.axis(a, dim), 1
    products = a.to(dtype or (a.dtype if a.is_floating_point() else dtypes.int64), copy=True)
    length = a.shape[dim] if a.ndim else 1
    while reach < length:  # each round doubles how many factors an element has taken in
        done, rest = products.split([reach, length - reach], dim)
        products = cat([done, rest * products.narrow(dim, 0, length - reach)], dim)
        reach *= 2
    return products


@composite
def diff(
    a: Tensor,
    n: int = 1,
    dim: int = -1,
    prepend: Tensor | None = None,
    append: Tensor | None = None,
) -> Tensor:
    """Each element minus the one before it, `n` times over.

    >>> mg.diff(mg.tensor([1, 4, 9]))
    tensor([3, 5])
    """
    dim = axes.axis(a, dim)
    a = cat([x for x in (prepend, a, append) if x is not None], dim)
    for _ in range(n):
        later, earlier = a[axes.along(dim, slice(1, None))], a[axes.along(dim, slice(-1))]
        a = later ^ earlier if a.dtype == dtypes.bool_ else later - earlier
    return a


@composite
def quantile(
    a: Tensor,
    q: Tensor | float,
    dim: int | None = None,
    keepdim: bool = False,
    *,
    interpolation: str = "linear",
) -> Tensor:
    """The value below which the share `q` of the elements lie. Several `q` give a first axis.

    >>> mg.quantile(mg.tensor([0.0, 10.0]), 0.3)
    tensor(3.)
    """
    require_floats("quantile", a)
    shares = as_tensor(q, a.dtype, a.device)
    rows = (a.flatten() if dim is None or not a.ndim else a.movedim(dim, 0)).sort(0).values
    if not len(rows) or not ((shares >= 0) & (shares <= 1)).all():
        raise ValueError(f"quantile needs elements, and a q from 0 to 1: not {describe(a)}, {q}.")
    rank = shares * (len(rows) - 1)
    low, high = rank.floor(), rank.ceil()
    ranks = {"linear": rank, "lower": low, "higher": high, "nearest": rank.round()}
    ranks["midpoint"] = (low + high) / 2
    if interpolation not in ranks:
        raise ValueError(f"interpolation is one of {', '.join(ranks)}, not {interpolation!r}.")
    weight = (ranks[interpolation] - low).reshape(shares.shape + (1,) * (rows.ndim - 1))
    result = rows[low.long()].lerp(rows[high.long()], weight)
    result = result.masked_fill(rows[-1].isnan(), np.nan)  # NaN sorts last
    kept = axes.with_ones(a.shape, axes.several(a, dim))
    return result.reshape(shares.shape + kept) if keepdim else result


@composite
def bucketize(
    input: Tensor, boundaries: Tensor, *, out_int32: bool = False, right: bool = False
) -> Tensor:
    """How many of the rising `boundaries` lie below each element, or with `right` not above it.

    >>> mg.bucketize(mg.tensor([0.5, 3.0]), mg.tensor([1.0, 2.0]))
    tensor([0, 2])
    """
    if boundaries.ndim != 1:
        raise ShapeError(f"bucketize takes a vector of boundaries, not {describe(boundaries)}.")
    with backend.using(input.device) as xp:
        found = xp.searchsorted(boundaries.array, input.array, "right" if right else "left")
        return Tensor._wrap(found.astype(dtypes.int32 if out_int32 else dtypes.int64))
