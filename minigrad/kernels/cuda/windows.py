"""Where sliding windows lie on an image, for the programs of convolution and pooling."""

from collections.abc import Sequence
from typing import NamedTuple

from minigrad.ops import windows
from minigrad.runtime.backend import Shape


class Windows(NamedTuple):
    height: int
    width: int
    rows: int  # of windows
    columns: int
    kernel_y: int
    kernel_x: int
    stride_y: int
    stride_x: int
    gap_y: int
    gap_x: int
    top: int
    left: int


def lay_out(
    shape: Shape, kernel: Shape, stride: Shape, dilation: Shape, borders: Sequence[Shape] = ()
) -> Windows:
    """The windows on the last axes of this shape. A sequence counts as an image of one row."""
    size, kernel, stride, dilation = [
        (1, *x)[-2:] for x in (shape[-len(kernel) :], kernel, stride, dilation)
    ]
    (top, bottom), (left, right) = [(0, 0), (0, 0), *borders][-2:]
    padded = (top + size[0] + bottom, left + size[1] + right)
    counts = windows.positions(padded, kernel, stride, dilation)
    return Windows._make((*size, *counts, *kernel, *stride, *dilation, top, left))


PARAMETERS = ", ".join(f"Int {name}" for name in Windows._fields)

# The cells of a window, the windows of an image and its pixels are each numbered row by row.
# `pixel_seen` and `window_seeing` undo each other, and give -1 where there is none.
LOOKUPS = """
    const Int cells = kernel_y * kernel_x, windows = rows * columns, pixels = height * width;
    [[maybe_unused]] auto pixel_seen = [&](Int window, Int cell) -> Int {
        const Int y = window / columns * stride_y + cell / kernel_x * gap_y - top;
        const Int x = window % columns * stride_x + cell % kernel_x * gap_x - left;
        return 0 <= y && y < height && 0 <= x && x < width ? y * width + x : -1;
    };
    [[maybe_unused]] auto window_seeing = [&](Int pixel, Int cell) -> Int {
        const Int y = pixel / width + top - cell / kernel_x * gap_y;
        const Int x = pixel % width + left - cell % kernel_x * gap_x;
        if (y < 0 || x < 0 || y % stride_y || x % stride_x) return -1;
        const Int row = y / stride_y, column = x / stride_x;
        return row < rows && column < columns ? row * columns + column : -1;
    };
"""
