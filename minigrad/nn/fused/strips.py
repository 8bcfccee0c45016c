"""The kernel for convolution, which works on strips of the image."""

import math
from collections.abc import Sequence
from typing import ClassVar

import numpy as np

from minigrad.kernels.cpu import threads
from minigrad.nn.fused.images import batch_first, batch_last
from minigrad.nn.fused.kernel import Kernel
from minigrad.runtime.backend import Array, Shape

BAND_BYTES = 2**20  # the strips of a band of rows should stay in the processor's cache
PRODUCTS_PER_ELEMENT = 16  # that BLAS does in the time of one step of an elementwise op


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
        outputs, _, self.filter_height, filter_width = weight.shape
        (self.top, bottom), (left, right) = borders
        self.weight, self.row_stride = weight, stride[0]
        # (row, channel, column, batch)
        self.images = np.ascontiguousarray(batch_last(input)).swapaxes(0, 1)
        self.rows = (self.top + height + bottom - self.filter_height) // stride[0] + 1
        self.columns = (left + width + right - filter_width) // stride[1] + 1
        self.shifts = [
            _overlap(k - left, stride[1], self.columns, width) for k in range(filter_width)
        ]

        # The bias is one more weight, whose input is always 1.
        filters = np.zeros((outputs, self.filter_height, filter_width * channels + 1), input.dtype)
        filters[..., :-1] = weight.transpose(0, 2, 3, 1).reshape(outputs, self.filter_height, -1)
        if bias is not None:
            filters[:, 0, -1] = bias
        filters = filters.reshape(outputs, -1)
        out = np.empty((outputs, self.rows, self.columns * batch), input.dtype)

        def convolve(band: slice) -> None:
            np.matmul(filters, self._windows(band), out=out[:, band].swapaxes(0, 1))

        threads.each(convolve, self._bands(self.rows))
        self.out = batch_first(out.reshape(outputs, self.rows, self.columns, batch))

    def _bands(self, rows: int) -> list[slice]:
        """Some for each thread: small enough for the cache, but no lower than a filter."""
        height, channels, _, batch = self.images.shape
        places = self.columns * batch
        products = self.weight.size * self.rows * places
        parts = len(threads.split(rows, products // PRODUCTS_PER_ELEMENT))
        strip_bytes = len(self.shifts) * channels * places * self.images.itemsize
        fitting = math.ceil(height * strip_bytes / BAND_BYTES / parts)
        most = max(rows // self.filter_height // parts, 1)
        return threads.cut(rows, parts * min(fitting, most))

    def _windows(self, band: slice) -> Array:
        """For each of these output rows, a matrix with a window in each column."""
        (height, channels, _, batch), rows = self.images.shape, band.stop - band.start
        strip_count = (rows - 1) * self.row_stride + self.filter_height
        first_row = band.start * self.row_stride - self.top
        inside, image_rows = _overlap(first_row, 1, strip_count, height)
        shape = (strip_count, len(self.shifts) * channels + 1, self.columns, batch)
        strips = np.zeros(shape, self.images.dtype)
        strips[:, -1] = 1
        for k, (columns, image_columns) in enumerate(self.shifts):
            shifted = self.images[image_rows, :, image_columns]
            strips[inside, k * channels : (k + 1) * channels, columns] = shifted
        between_strips, between_weights, _, between_places = strips.strides
        return np.ndarray(
            (rows, self.filter_height * shape[1], self.columns * batch),
            strips.dtype,
            strips,
            strides=(self.row_stride * between_strips, between_weights, between_places),
        )

    def start(self, g: Array) -> tuple[Array, Array]:
        g = np.ascontiguousarray(batch_last(g)).reshape(len(self.weight), self.rows, -1)

        def by_filters(band: slice) -> Array:
            return np.add.reduce(self._windows(band) @ g[:, band].transpose(1, 2, 0))

        total = np.add.reduce(threads.each(by_filters, self._bands(self.rows)))
        return g, total.T.reshape(len(self.weight), self.filter_height, -1)

    def by_input(self, shared: tuple[Array, Array]) -> Array:
        g, (height, channels, width, batch) = shared[0], self.images.shape
        outputs, _, places = g.shape
        step, reach = self.row_stride, self.filter_height
        result = np.empty((channels, height, width, batch), g.dtype)
        filters = self.weight.transpose(3, 1, 2, 0).reshape(-1, reach, outputs)
        upside_down = filters[:, ::-1].copy()

        def send_back(band: slice) -> None:
            # The windows that hold the band's first row begin from `above` down to that row.
            above = self.top + band.start - reach + 1
            first, last = max(math.ceil(above / step), 0), (self.top + band.stop - 1) // step
            upstream = g[:, first : last + 1].swapaxes(0, 1).copy()
            strips = np.empty((band.stop - band.start, len(filters), places), g.dtype)
            for row, strip in enumerate(strips, above):
                rows, filter_rows = _overlap(first * step - row, step, len(upstream), reach)
                weights = upside_down[:, filter_rows].reshape(len(filters), -1)
                np.matmul(weights, upstream[rows].reshape(-1, places), out=strip)

            strips = strips.reshape(len(strips), -1, channels, self.columns, batch)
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
        outputs, channels, height, width = self.weight.shape
        return shared[1][..., :-1].reshape(outputs, height, width, channels).transpose(0, 3, 1, 2)

    def by_bias(self, shared: tuple[Array, Array]) -> Array:
        return shared[1][:, 0, -1]
