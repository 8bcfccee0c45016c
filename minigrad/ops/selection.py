"""The primitives under all indexing: read a part of a tensor, or write one.

`index` and `place` are each other's gradient: what was read from a place is sent back to it, and
what was read twice gets both gradients. `indexing.py` turns the user's `x[...]` into their keys.
"""

from typing import Any, TypeAlias

from minigrad.engine.apply import op
from minigrad.engine.gradients import Patch
from minigrad.engine.op import Rule
from minigrad.engine.samples import Sample
from minigrad.engine.tensor import Tensor
from minigrad.runtime import backend
from minigrad.runtime.backend import Array, Shape

Key: TypeAlias = tuple[Any, ...]  # integers, slices, None, ..., and arrays of integers


def _send_back(g: Any, key: Key, a_shape: Shape) -> Any:
    return place(g, key, a_shape) if isinstance(g, Tensor) else Patch(g, key, a_shape)


@op(
    a=Rule(_send_back, "place({g}, {key}, {a_shape})"),
    samples=[Sample((3, 4), key=(1, slice(0, 4, 2), ...)), Sample((3, 2), key=([2, 2, 0], ...))],
    promotion=None,
    is_view=True,
)
def index(a: Array, key: Key) -> Array:
    part = a[key]
    if part.flags.c_contiguous or not any(map(backend.is_array, key)):
        return part
    return part.copy()  # NumPy puts the indexed axes first in memory, and PyTorch does not


@op(
    a=Rule(lambda g, key: index(g, key), "{g}[{key}]"),
    samples=[Sample((2,), key=(1, ...), shape=(3, 2)), Sample((3,), key=([2, 2, 0],), shape=(4,))],
    promotion=None,
)
def place(a: Array, key: Key, shape: Shape) -> Array:
    """Zeros of this shape, with `a` added at `key`."""
    return Patch(a, key, shape).add_to(None)
