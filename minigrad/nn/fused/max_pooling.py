"""The kernel for max pooling."""

from typing import Any, ClassVar

import numpy as np

from minigrad.kernels.cpu import threads
from minigrad.nn.fused.images import batch_first, batch_last
from minigrad.nn.fused.kernel import Kernel
from minigrad.ops.fast_arrays import keep
from minigrad.runtime.backend import Array


class MaxPool2d(Kernel):
    """Windows that tile the image. What one cell of the window sees is a strided slice."""

    name = "max_pool2d"
    formulas: ClassVar = {"input": "to_winners({g}, {input})"}
    least_size = 8192
    uses_blas = False

    @staticmethod
    def accepts(input: Array, grid: Any) -> bool:
        tiles = grid.kernel == grid.stride and grid.dilation == (1, 1)
        return input.ndim == 4 and len(input) >= 8 and tiles and not any(map(any, grid.borders))

    def __init__(self, input: Array, grid: Any) -> None:
        self.images = np.ascontiguousarray(batch_last(input))
        (height, width), (down, across) = input.shape[2:], grid.kernel
        self.cells = [
            np.s_[:, row : height - height % down : down, column : width - width % across : across]
            for row, column in np.ndindex(down, across)
        ]
        self.covers_all = height % down == width % across == 0
        self.largest = np.empty(self.images[self.cells[0]].shape, input.dtype)
        self.parts = threads.split(len(self.images), input.size)
        threads.each(self._find_largest, self.parts)
        self.out = batch_first(self.largest.copy())

    def _find_largest(self, channels: slice) -> None:
        images, largest = self.images[channels], self.largest[channels]
        np.maximum(images[self.cells[0]], images[self.cells[-1]], out=largest)
        for cell in self.cells[1:-1]:
            np.maximum(largest, images[cell], out=largest)

    def by_input(self, g: Array) -> Array:
        result = np.empty_like(self.images) if self.covers_all else np.zeros_like(self.images)

        def send_back(channels: slice) -> None:
            images, largest = self.images[channels], self.largest[channels]
            upstream = np.ascontiguousarray(batch_last(g)[channels])
            undecided, has_nan = np.ones(largest.shape, bool), np.isnan(largest.max())
            for cell in self.cells:  # of cells that tie, the first wins
                wins = images[cell] == largest
                if has_nan:
                    wins |= np.isnan(images[cell])
                wins &= undecided
                undecided ^= wins
                keep(upstream, wins, out=result[channels][cell])

        threads.each(send_back, self.parts)
        return batch_first(result)
