"""Kernels for convolution and max pooling.

Both keep their arrays in memory as (channel, row, column, batch), and hand out a transposed view.
With the batch innermost, even a window of one pixel is a long run of memory, which NumPy copies
and compares quickly. Elementwise ops keep this order, so it lasts from layer to layer.
"""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

import numpy as np

from minigrad import threads
from minigrad.backend import Array, Shape
from minigrad.nn.fused.kernel import Kernel
from minigrad.ops.fast_arrays import keep

BAND_BYTES = 2**20  # the strips of a band of rows should stay in the processor's cache


def batch_last(images: Array) -> Array:
    return images.transpose(1, 2, 3, 0)


def batch_first(images: Array) -> Array:
    return images.transpose(3, 0, 1, 2)


def _overlap(start: int, step: int, count: int, size: int) -> tuple[slice, slice]:
    """Which of `count` places, from `start` on by `step`, lie in `range(size)`, and where."""
    first = max(-(start // step), 0)
    stop = max(min(-((start - size) // step), count), first)
    at = start + first * step
    return slice(first, stop), slice(at, at + (stop - first) * step, step)


class Conv2d(Kernel):
    """Unfold and multiply, but copy only across: the windows' rows are there already.

    A strip is one row of the image, shifted once for each column of the filter. Neighbouring strips
    in memory form the matrix of all the windows of an output row, so each serves several rows.
    """

    name = "conv2d"
    formulas: ClassVar = {
        "input": "conv_transpose2d({g}, {weight})",
        "weight": "{g} @ unfold({input}).mT",
        "bias": "sum({g}, (0, 2, 3))",
    }
    least_size = 8192
    unread = ("bias",)

    @staticmethod
    def accepts(
        input: Array,
        weight: Array,
        bias: Array | None,
        stride: Shape,
        borders: Sequence[Shape],
        dilation: Shape,
        groups: int,
    ) -> bool:
        is_plain = dilation == (1, 1) and groups == 1
        return is_plain and input.ndim == 4 and len(input) >= 8 and weight.size > 0

    def __init__(
        self,
        input: Array,
        weight: Array,
        bias: Array | None,
        stride: Shape,
        borders: Sequence[Shape],
        *_: object,
    ) -> None:
        batch, channels, height, width = input.shape
        count, _, self.tall, wide = weight.shape
        (self.top, bottom), (left, right) = borders
        self.weight, self.down = weight, stride[0]
        self.images = np.ascontiguousarray(batch_last(input)).swapaxes(0, 1)
        self.rows = (self.top + height + bottom - self.tall) // stride[0] + 1
        self.columns = (left + width + right - wide) // stride[1] + 1
        self.shifts = [_overlap(k - left, stride[1], self.columns, width) for k in range(wide)]

        # The bias is one more weight, whose input is always 1.
        filters = np.zeros((count, self.tall, wide * channels + 1), input.dtype)
        filters[..., :-1] = weight.transpose(0, 2, 3, 1).reshape(count, self.tall, -1)
        if bias is not None:
            filters[:, 0, -1] = bias
        out = np.empty((count, self.rows, self.columns * batch), input.dtype)

        def convolve(band: slice) -> None:
            np.matmul(filters.reshape(count, -1), self._windows(band), out[:, band].swapaxes(0, 1))

        threads.each(convolve, self._bands(self.rows))
        self.out = batch_first(out.reshape(count, self.rows, self.columns, batch))

    def _bands(self, rows: int) -> list[slice]:
        height, channels, _, batch = self.images.shape
        places = self.columns * batch
        parts = len(threads.split(rows, self.weight.size * self.rows * places // 16))
        strips = height * len(self.shifts) * channels * places * self.images.itemsize
        rounds = min(math.ceil(strips / parts / BAND_BYTES), max(rows // parts // self.tall, 1))
        return threads.cut(rows, parts * rounds)

    def _windows(self, band: slice) -> Array:
        """For each of these output rows, a matrix with a window in each column."""
        (height, channels, _, batch), rows = self.images.shape, band.stop - band.start
        count = (rows - 1) * self.down + self.tall
        inside, image_rows = _overlap(band.start * self.down - self.top, 1, count, height)
        shape = (count, len(self.shifts) * channels + 1, self.columns, batch)
        strips = np.zeros(shape, self.images.dtype)
        strips[:, -1] = 1
        for k, (columns, image_columns) in enumerate(self.shifts):
            shifted = self.images[image_rows, :, image_columns]
            strips[inside, k * channels : (k + 1) * channels, columns] = shifted
        between_strips, between_weights, _, between_places = strips.strides
        return np.ndarray(
            (rows, self.tall * shape[1], self.columns * batch),
            strips.dtype,
            strips,
            strides=(self.down * between_strips, between_weights, between_places),
        )

    def start(self, g: Array) -> tuple[Array, Array]:
        g = np.ascontiguousarray(batch_last(g)).reshape(len(self.weight), self.rows, -1)

        def by_filters(band: slice) -> Array:
            return np.add.reduce(self._windows(band) @ g[:, band].transpose(1, 2, 0))

        total = np.add.reduce(threads.each(by_filters, self._bands(self.rows)))
        return g, total.T.reshape(len(self.weight), self.tall, -1)

    def by_input(self, shared: tuple[Array, Array]) -> Array:
        g, (height, channels, width, batch) = shared[0], self.images.shape
        result = np.empty((channels, height, width, batch), g.dtype)
        filters = self.weight.transpose(3, 1, 2, 0).reshape(-1, self.tall, len(self.weight))
        upside_down = filters[:, ::-1].copy()

        def send_back(band: slice) -> None:
            # An image row is in the windows that begin from `tall - 1` rows above it, down to it.
            above, count = self.top + band.start - self.tall + 1, band.stop - band.start
            low = max(math.ceil(above / self.down), 0)
            upstream = g[:, low : (self.top + band.stop - 1) // self.down + 1].swapaxes(0, 1).copy()
            strips = np.empty((count, len(filters), g.shape[2]), g.dtype)
            for row, strip in enumerate(strips, above):
                rows, taps = _overlap(low * self.down - row, self.down, len(upstream), self.tall)
                weights = upside_down[:, taps].reshape(len(filters), -1)
                np.matmul(weights, upstream[rows].reshape(-1, g.shape[2]), strip)

            strips = strips.reshape(count, -1, channels, self.columns, batch)
            total = result[:, band].swapaxes(0, 1)
            total[...] = 0
            with np.errstate():
                np.setbufsize(512)  # or NumPy copies these runs of memory before it adds them
                for k, (columns, image_columns) in enumerate(self.shifts):
                    target = total[:, :, image_columns]
                    target += strips[:, k, :, columns]

        threads.each(send_back, self._bands(height))
        return batch_first(result)

    def by_weight(self, shared: tuple[Array, Array]) -> Array:
        count, channels, tall, wide = self.weight.shape
        return shared[1][..., :-1].reshape(count, tall, wide, channels).transpose(0, 3, 1, 2)

    def by_bias(self, shared: tuple[Array, Array]) -> Array:
        return shared[1][:, 0, -1]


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
