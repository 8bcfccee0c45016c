"""Max pooling that notes where each maximum was, so that the backward pass only has to scatter."""

import math
from collections.abc import Collection
from typing import Any

import numpy as np
from numpy.lib.stride_tricks import as_strided

from minigrad.engine.dispatch import kernel
from minigrad.engine.fused import Vjp
from minigrad.kernels.cpu import threads
from minigrad.kernels.cpu.common import is_large
from minigrad.nn.pooling import _max_pool2d
from minigrad.ops import windows
from minigrad.runtime.backend import Array

BLOCK = 2**18  # elements of the unfolded input


@kernel(_max_pool2d, "cpu", when=lambda input, grid: is_large(input))
def max_pool2d(input: Array, grid: Any) -> tuple[Array, Vjp]:
    planes = input.reshape(-1, *input.shape[-2:])
    (top, bottom), (left, right) = grid.borders
    height, width = size = top + planes.shape[1] + bottom, left + planes.shape[2] + right
    inside = np.s_[:, top : height - bottom, left : width - right]
    is_padded, cells = size != planes.shape[1:], math.prod(grid.kernel)
    counts = windows.positions(size, grid.kernel, grid.stride, grid.dilation)
    out = np.empty((len(planes), math.prod(counts)), input.dtype)
    workers = len(threads.split(len(planes), input.size))
    blocks = threads.cut(len(planes), workers * math.ceil(out.size * cells / BLOCK / workers))

    def unfold(planes: Array) -> Array:
        """A matrix with a window in each column, so that NumPy compares long runs of memory."""
        plane, *pixel = planes.strides
        strides = (*np.multiply(pixel, grid.dilation), plane, *np.multiply(pixel, grid.stride))
        view = as_strided(planes, (*grid.kernel, len(planes), *counts), strides)
        return view.copy().reshape(cells, -1)

    # A cell is known by its distance from the window's last, so the first of a tie has the largest.
    places = unfold(np.arange(height * width).reshape(1, height, width))
    distances = places[-1, 0] - places[:, :1]
    distances = distances.astype(np.min_scalar_type(distances[0, 0]))
    winners = np.empty(out.shape, distances.dtype)

    def forward(block: slice) -> None:
        padded = planes[block]
        if is_padded:
            padded = np.full((len(padded), *size), -np.inf, input.dtype)
            padded[inside] = planes[block]
        seen = unfold(padded)
        largest = seen.max(axis=0, out=out[block].ravel())
        wins = seen == largest
        if np.isnan(largest.max()):  # a NaN wins, but does not equal itself
            wins |= np.isnan(seen)
        (wins.view(np.uint8) * distances).max(axis=0, out=winners[block].ravel())

    def vjp(g: Array, needed: Collection[str]) -> dict[str, Array]:
        g, grad_input = g.reshape(winners.shape), np.empty(planes.shape, input.dtype)

        def backward(block: slice) -> None:
            padded = grad_input[block]
            if is_padded:
                padded = np.empty((len(padded), *size), input.dtype)
            index = np.arange(0, padded.size, height * width)[:, None] + places[-1]
            index -= winners[block]
            padded.fill(0)
            np.add.at(padded.ravel(), index.ravel(), g[block].ravel())  # windows may overlap
            if is_padded:
                grad_input[block] = padded[inside]

        threads.each(backward, blocks)
        return {"input": grad_input.reshape(input.shape)}

    threads.each(forward, blocks)
    return out.reshape(*input.shape[:-2], *counts), vjp
