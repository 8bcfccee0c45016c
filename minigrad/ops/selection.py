"""The primitives under all indexing: read a part of a tensor, or write one.

`index` and `place` are each other's gradient: what was read from a place is sent back to it, and
what was read twice gets both gradients. `indexing.py` turns the user's `x[...]` into their keys.
"""

from __future__ import annotations

from typing import Any, NamedTuple, TypeAlias

from minigrad import engine
from minigrad.engine.op import Rule, op
from minigrad.engine.samples import Sample
from minigrad.ops import fast_arrays
from minigrad.ops.piecewise import FLAT
from minigrad.runtime import backend
from minigrad.runtime.backend import Array, Shape

Key: TypeAlias = tuple[Any, ...]  # integers, slices, None, ..., and arrays of integers


class Patch(NamedTuple):
    """A gradient that is zero outside `key`, without the zeros.

    A loop that reads `x[:, t]` at every step would otherwise make a full array of zeros for each,
    and take quadratic time. The backward pass adds all the patches into one array instead.
    """

    values: Array
    key: Key
    shape: Shape

    @property
    def dtype(self) -> Any:
        return self.values.dtype

    @property
    def size(self) -> int:
        return self.values.size

    @property
    def nbytes(self) -> int:
        return self.values.nbytes

    def add_to(self, total: Array) -> None:
        if any(map(backend.is_array, self.key)):
            fast_arrays.add_at(total, self.key, self.values)  # += would count a repeated index once
        else:
            part = total[self.key]
            part += self.values

    def dense(self) -> Array:
        with backend.using(backend.device_of(self.values)) as module:
            total = module.zeros(self.shape, dtype=self.dtype)
            self.add_to(total)
        return total


def _send_back(g: Any, key: Key, a_shape: Shape) -> Any:
    return place(g, key, a_shape) if isinstance(g, engine.Tensor) else Patch(g, key, a_shape)


@op(
    a=Rule(_send_back, "place({g}, {key}, {a_shape})"),
    samples=[Sample((3, 4), key=(1, slice(0, 4, 2), ...)), Sample((3, 2), key=([2, 2, 0], ...))],
    promotion=None,
    is_view=True,
)
def index(a: Array, key: Key) -> Array:
    return a[key]


@op(
    a=Rule(lambda g, key: index(g, key), "{g}[{key}]"),
    samples=[Sample((2,), key=(1, ...), shape=(3, 2)), Sample((3,), key=([2, 2, 0],), shape=(4,))],
    promotion=None,
)
def place(a: Array, key: Key, shape: Shape) -> Array:
    """Zeros of this shape, with `a` added at `key`."""
    return Patch(a, key, shape).dense()


@op(
    a=Rule(lambda g, positions: put(g, 0, positions), "put({g}, 0, {positions})"),
    values=Rule(lambda g, positions: g.reshape(-1)[positions], "{g}.flatten()[{positions}]"),
    samples=[Sample((2, 3), (2,), [4, 0])],
)
def put(a: Array, values: Array, positions: Array) -> Array:
    """A copy of `a` with `values` at some distinct positions, counted row by row."""
    flat = a.flatten()
    flat[positions] = values
    return flat.reshape(a.shape)


@op(a=FLAT, values=Rule(lambda g: g, "{g}"), samples=[Sample((2, 3), (2, 3))])
def overwrite(a: Array, values: Array) -> Array:
    """`put` at every position."""
    return values
