"""Count a tensor's values. Counts have no gradient, and these read the values on the CPU."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from minigrad.engine.apply import composite
from minigrad.engine.operands import require_floats
from minigrad.engine.tensor import Tensor
from minigrad.ops import axes
from minigrad.runtime import backend, dtypes
from minigrad.runtime.backend import Array
from minigrad.runtime.provenance import describe


class Histogram(NamedTuple):
    """The height of each bin, and the edges between the bins."""

    hist: Tensor
    bin_edges: Tensor


def _beside(a: Tensor, array: Array, dtype: dtypes.DType = dtypes.int64) -> Tensor:
    return Tensor._wrap(backend.move(array.astype(dtype), a.device))


@composite
def bincount(a: Tensor, weights: Tensor | None = None, minlength: int = 0) -> Tensor:
    """How often each of 0, 1, 2, ... occurs in a vector of labels, or the sum of its `weights`.

    >>> mg.bincount(mg.tensor([2, 0, 2]))
    tensor([1, 0, 2])
    """
    if a.ndim != 1 or a.dtype.kind not in "iu" or (a < 0).any():
        raise ValueError(f"bincount needs a vector of integers from 0 up, unlike {describe(a)}.")
    if weights is None:
        return _beside(a, np.bincount(backend.to_host(a.array), minlength=minlength))
    sums = np.bincount(backend.to_host(a.array), backend.to_host(weights.array), minlength)
    return _beside(a, sums, weights.dtype if weights.dtype == dtypes.float32 else dtypes.float64)


@composite
def histogram(
    a: Tensor,
    bins: int | Tensor = 100,
    *,
    range: Sequence[float] | None = None,
    weight: Tensor | None = None,
    density: bool = False,
) -> Histogram:
    """How many elements fall into each bin. With `density`, the bars' areas add up to 1.

    >>> mg.histogram(mg.tensor([0.0, 0.1, 2.0]), bins=2)
    Histogram(hist=tensor([2., 1.]), bin_edges=tensor([0., 1., 2.]))
    """
    require_floats("histogram", a)
    edges: Any = bins.tolist() if isinstance(bins, Tensor) else bins
    ends: Any = range
    weights = None if weight is None else backend.to_host(weight.array)
    with np.errstate(all="ignore"):
        found = np.histogram(backend.to_host(a.array), edges, ends, density, weights)
    return Histogram(*[_beside(a, array, a.dtype) for array in found])


@composite
def histc(a: Tensor, bins: int = 100, min: float = 0, max: float = 0) -> Tensor:
    """The heights of `histogram`. With no bounds, the bins span all the elements.

    >>> mg.histc(mg.tensor([0.0, 0.1, 2.0]), bins=2)
    tensor([2., 1.])
    """
    return histogram(a, bins, range=None if min == max else (min, max)).hist


@composite
def unique(
    a: Tensor,
    sorted: bool = True,
    return_inverse: bool = False,
    return_counts: bool = False,
    dim: int | None = None,
) -> Any:
    """The distinct elements (or slices along `dim`), sorted. It has no gradient.

    >>> mg.unique(mg.tensor([3, 1, 3]), return_counts=True)
    (tensor([1, 3]), tensor([1, 2]))
    """
    values, inverse, counts = np.unique(
        backend.to_host(a.array),
        return_inverse=True,
        return_counts=True,
        axis=None if dim is None else axes.axis(a, dim),
        equal_nan=False,
    )
    inverse = inverse.reshape(a.shape if dim is None else -1)
    extras = [inverse] * return_inverse + [counts] * return_counts
    distinct = _beside(a, values, a.dtype)
    return (distinct, *(_beside(a, extra) for extra in extras)) if extras else distinct
