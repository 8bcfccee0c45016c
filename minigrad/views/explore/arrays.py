"""The arrays behind the view. A page carries the small ones whole, and a preview of the others.

The browser asks the kernel for a part of any other when the reader comes to it.
"""

import base64
import math
from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad.engine import Tensor
from minigrad.runtime import backend
from minigrad.runtime.backend import Array, Shape
from minigrad.runtime.errors import GraphError
from minigrad.runtime.provenance import next_id
from minigrad.views.common.pictures import color_limit, reduced
from minigrad.views.common.summary import plain

WHOLE_ELEMENTS = 600_000  # of four bytes each
PREVIEW_CELLS, MAX_PREVIEW = 2_000_000, 50_000  # of one byte each: for all, and for one
FIRST_PREVIEW = 200_000  # for what the view opens with
PREVIEW_MAPS = 16  # a preview gives up sharpness until it has this many
MAX_READ = 2**21  # elements in one answer
SAMPLE = 20_000
NOT_FINITE = -128


def form_of(shape: Shape, is_picture: bool = False) -> tuple[str, Shape]:
    """How an array is drawn, and its shape as (maps, rows, columns)."""
    long = [size for size in shape if size > 1]
    if (is_picture or len(shape) > 3) and shape[-2] * shape[-1] > 1:
        return "maps", (math.prod(shape[:-2]), *shape[-2:])
    if len(long) > 2:
        return "maps", (math.prod(long[:-2]), *long[-2:])
    return "rows" if len(long) == 2 else "vector", tuple([1, 1, 1, *long][-3:])


def encoded(array: Array, dtype: str = "<f4") -> str:
    with np.errstate(over="ignore"):
        return base64.b64encode(array.astype(dtype).tobytes()).decode()


class Arrays:
    """Weights are held by reference, since a copy would double the model."""

    def __init__(self) -> None:
        self.stamp = next_id()
        self._arrays: list[Array | Tensor] = []
        self._keys: dict[int, int] = {}
        self._urgent: set[int] = set()
        self._pictures: list[tuple[dict[str, Any], Array]] = []

    def key(self, array: Array | Tensor) -> int:
        memory = id(array.array if isinstance(array, Tensor) else array)
        if memory not in self._keys:
            self._keys[memory] = len(self._arrays)
            self._arrays.append(array)
        return self._keys[memory]

    def picture(self, array: Array, form: Shape, is_urgent: bool = False) -> dict[str, Any]:
        """What is known of an array that is drawn. `pack` may add a preview."""
        flat = array.reshape(-1).astype(
            np.float32 if array.dtype.kind != "f" else array.dtype, copy=False
        )
        nonzero = flat[flat != 0]
        # An odd step, lest the sample come from one column.
        limit, _ = color_limit(nonzero[:: len(nonzero) // SAMPLE | 1])
        low, high = float(flat.min()), float(flat.max())
        facts = {"limit": limit, "low": plain(low), "high": plain(high)}
        record = facts | {"key": self.key(array), "zeros": 1 - len(nonzero) / len(flat)}
        self._pictures.append((record, flat.reshape(form)))
        if is_urgent:
            self._urgent.add(self.key(array))
        return record

    def pack(self, with_weights: bool) -> dict[str, str]:
        """The whole arrays by key: the urgent ones and then the smallest, while there is room."""
        sizes = [math.prod(array.shape) for array in self._arrays]
        whole, room = {}, WHOLE_ELEMENTS
        for key in sorted(range(len(sizes)), key=lambda key: (key not in self._urgent, sizes[key])):
            if sizes[key] <= room and (with_weights or not isinstance(self._arrays[key], Tensor)):
                whole[key], room = encoded(self._part(key, (-1,), ())), room - sizes[key]
        others = [(record, maps) for record, maps in self._pictures if record["key"] not in whole]
        first = [record["key"] for record, _ in others if record["key"] in self._urgent][:4]
        for record, maps in others:
            cells = min(MAX_PREVIEW, PREVIEW_CELLS // len(others))
            cells = FIRST_PREVIEW if record["key"] in first else cells
            record["preview"] = _preview(maps, record, cells)
        return {str(key): data for key, data in whole.items()}

    def read(self, key: int, shape: Sequence[int], box: Sequence[Sequence[int]]) -> str:
        """The array in this shape, from start to stop along each of its first axes."""
        array = self._arrays[key]
        if isinstance(array, Tensor) and array._version.written_at > self.stamp:
            raise GraphError(
                "the weights have changed since this view was made. Run the cell again."
            )
        return encoded(self._part(key, shape, box, MAX_READ))

    def _part(self, key: int, shape: Sequence[int], box: Any, most: float = math.inf) -> Array:
        array = self._arrays[key]
        array = array.array if isinstance(array, Tensor) else array
        part = array.reshape(shape)[tuple(slice(*ends) for ends in box)]
        if part.size > most:
            raise GraphError(f"only a preview is shown of more than {MAX_READ:,} numbers.")
        return backend.to_host(part)


@np.errstate(all="ignore")
def _preview(maps: Array, record: dict[str, Any], cells: int) -> dict[str, Any]:
    """The first maps, made smaller, as bytes from -127 to 127 that are multiples of `unit`."""
    count, height, width = maps.shape
    each = max(1, cells // min(count, PREVIEW_MAPS))
    down = across = math.ceil(math.sqrt(height * width / each))
    if width > 4 * height:  # rows of features keep their rows
        down = math.ceil(height / math.isqrt(each))
        across = math.ceil(width / (each // math.ceil(height / down)))
    fitting = max(min(count, 3), cells // (math.ceil(height / down) * math.ceil(width / across)))
    small = reduced(maps[:fitting], down, across)
    is_finite = np.isfinite(small)
    largest = float(np.abs(small).max(where=is_finite, initial=0))
    unit = min(largest, 2 * record["limit"] or largest) / 127
    levels = np.where(is_finite, np.clip(np.round(small / (unit or 1)), -127, 127), NOT_FINITE)
    return {"form": small.shape, "unit": unit, "data": encoded(levels, "i1")}
