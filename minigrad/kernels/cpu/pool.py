"""Max pooling that notes where each maximum was, so that the backward pass only has to scatter."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np

from minigrad.engine.dispatch import kernel
from minigrad.engine.fused import Vjp
from minigrad.kernels.cpu import threads
from minigrad.kernels.cpu.common import is_large
from minigrad.nn.pooling import _max_pool2d
from minigrad.runtime.backend import Array

BLOCK = 2**19  # elements of the input


def _suits(input: Array, grid: Any) -> bool:
    tiles = grid.kernel == grid.stride and grid.dilation == (1, 1)
    return input.ndim == 4 and is_large(input) and tiles and not any(map(any, grid.borders))


@kernel(_max_pool2d, "cpu", when=_suits)
def max_pool2d(input: Array, grid: Any) -> tuple[Array, Vjp]:
    (batch, channels, height, width), (down, across) = input.shape, grid.kernel
    rows, columns = height // down, width // across
    planes = input.reshape(-1, height, width)
    workers = len(threads.split(len(planes), input.size))
    blocks = threads.cut(len(planes), workers * math.ceil(input.size / BLOCK / workers))
    out = np.empty((len(planes), rows * columns), input.dtype)

    def unfold(planes: Array) -> Array:
        """A matrix with a window in each column, so that NumPy compares long runs of memory."""
        tiles = planes[:, : rows * down, : columns * across].reshape(-1, down, columns, across)
        return tiles.transpose(1, 3, 0, 2).copy().reshape(down * across, -1)

    # A cell is known by its distance from the window's last, so the first of a tie has the largest.
    places = unfold(np.arange(height * width).reshape(1, height, width))
    distances = (places[-1, 0] - places[:, :1]).astype(np.min_scalar_type(down * width))
    winners = np.empty(out.shape, distances.dtype)

    def forward(block: slice) -> None:
        cells = unfold(planes[block])
        largest = cells.max(axis=0, out=out[block].ravel())
        wins = cells == largest
        if np.isnan(largest.max()):  # a NaN wins, but does not equal itself
            wins |= np.isnan(cells)
        (wins.view(np.uint8) * distances).max(axis=0, out=winners[block].ravel())

    def vjp(g: Array, needed: Collection[str]) -> dict[str, Array]:
        g, grad_input = g.reshape(winners.shape), np.empty(input.shape, input.dtype)

        def backward(block: slice) -> None:
            target = grad_input.reshape(planes.shape)[block].ravel()
            index = np.arange(0, target.size, height * width)[:, None] + places[-1]
            index -= winners[block]
            target.fill(0)
            target[index.ravel()] = g[block].ravel()

        threads.each(backward, blocks)
        return {"input": grad_input}

    threads.each(forward, blocks)
    return out.reshape(batch, channels, rows, columns), vjp
