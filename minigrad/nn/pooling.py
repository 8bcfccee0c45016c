"""Pooling: shrink each channel by reducing each window to one number. It has no weights.

The stride is by default the kernel's size, so that windows do not overlap. With `ceil_mode`, a last
window that only partly fits counts too. `pooling_layers.py` has the layers.
"""

import math
from typing import Any, NamedTuple

from minigrad.engine.apply import composite
from minigrad.engine.fused import fused
from minigrad.engine.operands import require_floats
from minigrad.engine.tensor import Tensor
from minigrad.nn import checks
from minigrad.nn.convolution import Sizes, require_images, require_window_fits
from minigrad.nn.padding import Borders, pad_borders
from minigrad.ops import windows
from minigrad.ops.creation import arange
from minigrad.runtime.backend import Shape


class _Grid(NamedTuple):
    """Where the windows lie on one input."""

    kernel: Shape
    stride: Shape
    dilation: Shape
    borders: Borders  # the padding, and the overhang of `ceil_mode`

    def windows(self, input: Tensor, fill: float = 0) -> Tensor:
        """`(cells, ..., rows, columns)`: dim 0 runs over the cells of each window."""
        padded = pad_borders(input, self.borders, value=fill)
        unfolded = windows.unfold(padded, self.kernel, self.stride, self.dilation)
        return unfolded.flatten(0, len(self.kernel) - 1)


def _grid(
    name: str,
    rank: int,
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None,
    padding: Sizes,
    dilation: Sizes,
    ceil_mode: bool,
) -> _Grid:
    require_images(name, rank, input)
    require_floats(name, input)
    kernel = checks.sizes("kernel_size", kernel_size, rank)
    stride = kernel if stride is None else checks.sizes("stride", stride, rank)
    dilation = checks.sizes("dilation", dilation, rank)
    padding = checks.sizes("padding", padding, rank, minimum=0)
    if any(2 * width > cells for width, cells in zip(padding, kernel, strict=True)):
        raise ValueError(f"{name}'s padding {padding} can be at most half its kernel {kernel}.")
    spans = windows.spans(kernel, dilation)
    borders = [
        (width, width + (_overhang(size, width, span, step) if ceil_mode else 0))
        for size, width, span, step in zip(input.shape[-rank:], padding, spans, stride, strict=True)
    ]
    require_window_fits(name, input, borders, spans)
    return _Grid(kernel, stride, dilation, borders)


def _overhang(size: int, padding: int, span: int, step: int) -> int:
    """How far one more window would stick out. It must at least start inside the input."""
    last_start = math.ceil((size + 2 * padding - span) / step) * step
    return last_start + span - (size + 2 * padding) if 0 <= last_start < padding + size else 0


def _max_pool(input: Tensor, grid: _Grid) -> Tensor:
    # The border is -inf, since a 0 would beat every negative input. The first of a tie wins.
    return grid.windows(input, fill=-math.inf).max(dim=0).values


_max_pool2d = fused("max_pool2d", input=["input"])(_max_pool)


def _max_pool_with_indices(input: Tensor, grid: _Grid) -> tuple[Tensor, Tensor]:
    largest, cells = grid.windows(input, fill=-math.inf).max(dim=0)
    size = input.shape[-len(grid.kernel) :]
    indices = arange(math.prod(size), device=input.device).reshape(size).expand(input.shape)
    return largest, grid.windows(indices).gather(0, cells.unsqueeze(0)).squeeze(0)


@composite
def max_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The largest element of each window along `(N, C, L)`. See `max_pool2d`.

    >>> F.max_pool1d(mg.tensor([[[1.0, 5.0, 3.0, 2.0]]]), 2)
    tensor([[[5., 3.]]])
    """
    grid = _grid("max_pool1d", 1, input, kernel_size, stride, padding, dilation, ceil_mode)
    return _max_pool_with_indices(input, grid) if return_indices else _max_pool(input, grid)


@composite
def max_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    dilation: Sizes = 1,
    ceil_mode: bool = False,
    return_indices: bool = False,
) -> Any:
    """The largest element of each window of `(N, C, H, W)`. It alone gets the gradient.

    `return_indices` also gives its index in the image, counted row by row.

    >>> F.max_pool2d(mg.tensor([[[[1.0, 2.0], [4.0, 3.0]]]]), 2)
    tensor([[[[4.]]]])
    """
    grid = _grid("max_pool2d", 2, input, kernel_size, stride, padding, dilation, ceil_mode)
    return _max_pool_with_indices(input, grid) if return_indices else _max_pool2d(input, grid)


def _average(input: Tensor, grid: _Grid, count_include_pad: bool) -> Tensor:
    # The padding may count as zeros, and the overhang never does.
    padding = [(width, width) if count_include_pad else (0, 0) for width, _ in grid.borders]
    uncounted = [
        (before - width, after - width)
        for (before, after), (width, _) in zip(grid.borders, padding, strict=True)
    ]
    if not any(map(any, uncounted)):
        return grid.windows(input).mean(0)
    counted = pad_borders(input.new_ones(input.shape[-len(grid.kernel) :]), padding, value=1)
    return grid.windows(input).sum(0) / grid._replace(borders=uncounted).windows(counted).sum(0)


@composite
def avg_pool1d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
) -> Tensor:
    """The mean of each window along `(N, C, L)`.

    >>> F.avg_pool1d(mg.tensor([[[1.0, 5.0, 3.0, 1.0]]]), 2)
    tensor([[[3., 2.]]])
    """
    grid = _grid("avg_pool1d", 1, input, kernel_size, stride, padding, 1, ceil_mode)
    return _average(input, grid, count_include_pad)


@composite
def avg_pool2d(
    input: Tensor,
    kernel_size: Sizes,
    stride: Sizes | None = None,
    padding: Sizes = 0,
    ceil_mode: bool = False,
    count_include_pad: bool = True,
    divisor_override: int | None = None,
) -> Tensor:
    """The mean of each window of `(N, C, H, W)`, or its sum divided by `divisor_override`.

    >>> F.avg_pool2d(mg.tensor([[[[1.0, 2.0], [4.0, 5.0]]]]), 2)
    tensor([[[[3.]]]])
    """
    grid = _grid("avg_pool2d", 2, input, kernel_size, stride, padding, 1, ceil_mode)
    if divisor_override is None:
        return _average(input, grid, count_include_pad)
    return grid.windows(input).sum(0) / checks.size("divisor_override", divisor_override)
