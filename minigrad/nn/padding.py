"""Add a border around the last axes of a tensor."""

from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from minigrad.engine.apply import composite
from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.nn import checks
from minigrad.nn.checks import describe
from minigrad.ops import axes, selection
from minigrad.runtime import dtypes
from minigrad.runtime.errors import ShapeError

Borders: TypeAlias = Sequence[tuple[int, int]]  # before and after, for each of the last axes

_NUMPY_MODES: dict[str, Any] = {"reflect": "reflect", "replicate": "edge", "circular": "wrap"}


@composite
def pad(
    input: Tensor, pad: Sequence[int], mode: str = "constant", value: float | None = None
) -> Tensor:
    """Add `(left, right, top, bottom, ...)` elements: the last axis comes first. Negative crops.

    The border holds `value`, or comes from the input by `"reflect"`, `"replicate"` or `"circular"`.

    >>> F.pad(mg.tensor([1, 2, 3]), (2, 0)), F.pad(mg.tensor([1, 2, 3]), (2, 0), "reflect")
    (tensor([0, 0, 1, 2, 3]), tensor([3, 2, 1, 2, 3]))
    """
    require_tensor("pad", input)
    widths = axes.sizes([pad])
    if len(widths) % 2 or len(widths) > 2 * input.ndim:
        raise ShapeError(
            f"pad takes two widths for each of the last axes of {describe(input)}, as in "
            f"(left, right, top, bottom), and got {widths}."
        )
    if checks.one_of("mode", mode, ["constant", *_NUMPY_MODES]) != "constant" and value:
        raise ValueError(f"pad takes a value only with mode='constant', not with {mode!r}.")
    borders = list(zip(widths[::2], widths[1::2], strict=True))[::-1]
    padded = pad_borders(input, borders, mode, value or 0)
    return padded if max(widths, default=0) > 0 else padded.clone().contiguous()


def pad_borders(
    input: Tensor, borders: Borders, mode: str = "constant", value: float = 0
) -> Tensor:
    """`pad`, with the axes in their own order. It makes no copy where it adds nothing."""
    crops = [(max(-before, 0), max(-after, 0)) for before, after in borders]
    borders = [(max(before, 0), max(after, 0)) for before, after in borders]
    if mode == "constant":
        return _pad_constant(_cropped(input, crops), borders, value)
    if mode == "circular":
        return _pad_from_input(_cropped(input, crops), borders, mode)
    return _cropped(_pad_from_input(input, borders, mode), crops)  # the order is PyTorch's


def _cropped(input: Tensor, crops: Borders) -> Tensor:
    for dim, (before, after) in enumerate(crops, start=input.ndim - len(crops)):
        if before + after > input.shape[dim]:
            raise ShapeError(
                f"pad cannot crop {before + after} from dim {dim} of {describe(input)}."
            )
        if before or after:
            input = input[axes.along(dim, slice(before, input.shape[dim] - after))]
    return input


def _pad_constant(input: Tensor, borders: Borders, value: float) -> Tensor:
    if not any(map(any, borders)):
        return input
    others, sizes = input.shape[: -len(borders)], input.shape[-len(borders) :]
    pairs = list(zip(sizes, borders, strict=True))
    inside = (..., *[slice(before, before + size) for size, (before, _) in pairs])
    larger = tuple([before + size + after for size, (before, after) in pairs])
    padded = selection.place(input, inside, (*others, *larger))
    if value == 0:
        return padded
    is_inside = selection.place(input.new_ones(sizes, dtype=dtypes.uint8), inside, larger)
    return padded.masked_fill(is_inside == 0, value)


def _pad_from_input(input: Tensor, borders: Borders, mode: str) -> Tensor:
    """Pad the indices 0, 1, 2, ... of each axis, and read the input at those."""
    for dim, border in enumerate(borders, start=input.ndim - len(borders)):
        if not any(border):
            continue
        size = input.shape[dim]
        max_width = {"reflect": size - 1, "circular": size}.get(mode, max(border) if size else 0)
        if max(border) > max_width:
            raise ShapeError(
                f"{mode} padding can add at most {max_width} to each side of dim {dim} of "
                f"{describe(input)}, and got {border}."
            )
        input = input[axes.along(dim, np.pad(np.arange(size), border, _NUMPY_MODES[mode]))]
    return input
