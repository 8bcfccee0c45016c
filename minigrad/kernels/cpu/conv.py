"""Convolution as unfold (im2col) and matrix products, on blocks of images that fit the cache.

NumPy is quick only on long runs of memory, and padding would break them up. Without it, what one
cell of the filter sees is (if the size is kept) a whole block as a single run, shifted. A window
that sticks out then wraps around to another row or image, and we overwrite that part with 0.
"""

import math
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from minigrad.engine.dispatch import kernel
from minigrad.engine.fused import Vjp
from minigrad.kernels.cpu import threads
from minigrad.kernels.cpu.common import is_large, uses_blas
from minigrad.nn.convolution import _conv2d
from minigrad.runtime import backend
from minigrad.runtime.backend import Array, Shape

BLOCK = 2**19  # elements of the unfolded input
# To save memory, the backward pass unfolds again if that has more elements in all, or if there are
# so many filters that it takes little time beside the products.
MAX_KEPT, MAX_FILTERS = 2**21, 64


class _Windows:
    """For each axis: how many windows, an image's extent in memory, and which cells wrap around."""

    def __init__(self, size: Shape, kernel: Shape, stride: Shape, borders: Sequence[Shape]) -> None:
        self.kernel, self.stride, self.borders = kernel, stride, borders
        self.counts, self.extent, self.wrapped = [], [], []
        for length, cells, step, (before, after) in zip(size, kernel, stride, borders, strict=True):
            starts = np.arange(0, before + length + after - cells + 1, step)
            seen = starts + np.arange(cells)[:, None] - before
            self.counts.append(len(starts))
            self.extent.append(max(length, int(starts[-1]) + 1))  # so no cell sees a pixel twice
            self.wrapped.append(np.nonzero((seen < 0) | (seen >= length)))

    def _blank(self, like: Array) -> tuple[Array, Array]:
        """Images of zeros, and a view of their windows as `(C, *kernel, N, rows, columns)`."""
        (batch, channels, height, width), ((top, bottom), (left, right)) = like.shape, self.borders
        before, after = top * self.extent[1] + left, bottom * self.extent[1] + right
        memory = np.zeros(before + channels * batch * math.prod(self.extent) + after, like.dtype)
        images = memory[before : len(memory) - after].reshape(channels, batch, *self.extent)
        channel, image, row, pixel = images.strides
        strides = (channel, row, pixel, image, row * self.stride[0], pixel * self.stride[1])
        shape = (channels, *self.kernel, batch, *self.counts)
        view = np.ndarray(shape, like.dtype, memory, strides=strides)
        return images[..., :height, :width].swapaxes(0, 1), view

    def _zero_wrapped(self, unfolded: Array) -> Array:
        (i, rows), (j, columns) = self.wrapped
        unfolded[:, i, :, :, rows] = unfolded[:, :, j, :, :, columns] = 0
        return unfolded

    def unfold(self, input: Array) -> Array:
        """`(C * cells of the kernel, N, windows)`."""
        images, view = self._blank(input)
        images[...] = input
        return self._zero_wrapped(view.copy()).reshape(-1, len(input), math.prod(self.counts))

    def fold(self, unfolded: Array, out: Array) -> None:
        """Add up the windows where `unfold` would have taken them from."""
        images, view = self._blank(out)
        terms = self._zero_wrapped(unfolded.reshape(view.shape))
        with np.errstate():
            np.setbufsize(512)  # or NumPy copies these runs of memory before it adds them
            for i, j in np.ndindex(self.kernel):
                view[:, i, j] += terms[:, i, j]
        out[...] = images


def _suits(input: Array, *others: Any) -> bool:
    *_, dilation, groups = others
    return input.ndim == 4 and is_large(input) and dilation == (1, 1) and groups == 1


@kernel(_conv2d, "cpu", when=_suits)
@uses_blas
def conv2d(
    input: Array,
    weight: Array,
    bias: Array | None,
    stride: Shape,
    borders: Sequence[Shape],
    dilation: Shape,
    groups: int,
) -> tuple[Array, Vjp]:
    windows = _Windows(input.shape[2:], weight.shape[2:], stride, borders)
    filters = weight.reshape(len(weight), -1)
    batch, positions = len(input), math.prod(windows.counts)
    out = np.empty((batch, len(filters), positions), input.dtype)

    size = batch * positions * max(filters.shape)  # of the unfolded input, or a larger output
    min_windows = 4 * len(filters)  # windows in a product, to make it worth reading the filters
    is_small = positions < min_windows
    workers = len(threads.split(size, max(size, out.size * filters.shape[1] // 32)))  # BLAS is fast
    rounds = min(math.ceil(size / BLOCK / workers), batch * positions // min_windows // workers)
    blocks = threads.cut(batch, workers * rounds)

    def matrices(array: Array) -> Array:
        """`(rows, N, positions)` as a matrix for each image, or as one for all small ones."""
        return array.reshape(1, len(array), -1) if is_small else array.swapaxes(0, 1)

    def matmul(a: Array, b: Array, out: Array) -> Array:
        parts = threads.cut(out.shape[1], workers // len(blocks))  # for threads without a block
        threads.each(lambda rows: np.matmul(a[..., rows, :], b, out=out[:, rows]), parts)
        return out

    def forward(block: slice) -> Array | None:
        unfolded, target = windows.unfold(input[block]), out[block].swapaxes(0, 1)
        product = matmul(filters, matrices(unfolded), matrices(target))
        if bias is not None:
            product += bias[:, None]
        if is_small:  # then `matrices` made a copy
            target[...] = product.reshape(target.shape)
        return unfolded if size <= MAX_KEPT and len(filters) <= MAX_FILTERS else None

    def vjp(g: Array, needed: Collection[str]) -> dict[str, Array]:
        grads = {"input": np.empty(input.shape, g.dtype)} if "input" in needed else {}

        def backward(i: int) -> dict[str, Array]:
            images, grad_output = input[blocks[i]], np.ascontiguousarray(g[blocks[i]])
            grad = matrices(grad_output.reshape(len(images), -1, positions).swapaxes(0, 1))
            sums = {"bias": backend.sum(grad @ np.ones(grad.shape[2], g.dtype), (0,))}
            if "weight" in needed:
                unfolded = matrices(windows.unfold(images) if kept[i] is None else kept[i])
                # BLAS is quicker at the transposed product, unless the filters are the larger part.
                a, b = (grad, unfolded) if is_small else (unfolded, grad)
                terms = matmul(a, b.mT, np.empty((len(a), a.shape[1], b.shape[1]), g.dtype))
                total = backend.sum(terms, (0,)) if len(terms) > 1 else terms[0]
                sums["weight"] = total if is_small else total.T
            if "input" in needed:
                grad_unfolded = np.empty((filters.shape[1], len(images), positions), g.dtype)
                matmul(filters.T, grad, matrices(grad_unfolded))
                windows.fold(grad_unfolded, grads["input"][blocks[i]])
            return sums

        sums = threads.each(backward, range(len(blocks)))
        for name, total in sums[0].items():
            for part in sums[1:]:
                total += part[name]
            grads[name] = total.reshape(weight.shape) if name == "weight" else total
        return grads

    kept = threads.each(forward, blocks)
    return out.reshape(batch, len(filters), *windows.counts), vjp
