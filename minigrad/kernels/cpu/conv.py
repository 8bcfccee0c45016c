"""Convolution as unfold (im2col) and matrix products, on blocks of images that fit the cache.

NumPy is quick only on long runs of memory, and padding would break them up. Without it, what one
cell of the filter sees is (if the size is kept) a whole block as a single run, shifted. A window
that sticks out then wraps around to another row or image, and we overwrite that part with 0.
"""

import math
from collections.abc import Collection, Sequence
from functools import reduce

import numpy as np

from minigrad.engine.dispatch import kernel
from minigrad.engine.fused import Vjp
from minigrad.kernels.cpu import threads
from minigrad.kernels.cpu.common import is_large, uses_blas
from minigrad.nn.convolution import _conv2d
from minigrad.runtime.backend import Array, Shape

BLOCK = 2**19  # elements of the unfolded input
MAX_KEPT = 2**21  # if it has more in all, the backward pass unfolds again, to save memory


class _Windows:
    def __init__(self, size: Shape, kernel: Shape, stride: Shape, borders: Sequence[Shape]) -> None:
        self.kernel, self.stride, self.borders = kernel, stride, borders
        self.counts, self.room, self.wrapped = [], [], []
        for axis, (before, after) in enumerate(borders):
            starts = np.arange(-before, size[axis] + after - kernel[axis] + 1, stride[axis])
            self.counts.append(len(starts))
            self.room.append(max(size[axis], starts[-1] + before + 1))  # no cell sees a pixel twice
            seen = np.arange(kernel[axis])[:, None] + starts
            self.wrapped.append(np.nonzero((seen < 0) | (seen >= size[axis])))

    def _blank(self, like: Array) -> tuple[Array, Array]:
        """Images of zeros, and a view of them as `(C, *kernel, N, rows, columns)`."""
        (batch, channels, height, width), ((top, bottom), (left, right)) = like.shape, self.borders
        before, after = top * self.room[1] + left, bottom * self.room[1] + right
        memory = np.zeros(before + channels * batch * math.prod(self.room) + after, like.dtype)
        images = memory[before : len(memory) - after].reshape(channels, batch, *self.room)
        channel, image, row, pixel = images.strides
        shape = (channels, *self.kernel, batch, *self.counts)
        strides = (channel, row, pixel, image, row * self.stride[0], pixel * self.stride[1])
        cells = np.ndarray(shape, like.dtype, memory, strides=strides)
        return images[..., :height, :width].swapaxes(0, 1), cells

    def _zero_wrapped(self, cells: Array) -> Array:
        (i, rows), (j, columns) = self.wrapped
        cells[:, i, :, :, rows] = cells[:, :, j, :, :, columns] = 0
        return cells

    def unfold(self, input: Array) -> Array:
        """`(N, C * cells of the kernel, windows)`, with the batch second in memory."""
        images, cells = self._blank(input)
        images[...] = input
        unfolded = self._zero_wrapped(cells.copy())
        return unfolded.reshape(-1, len(input), math.prod(self.counts)).swapaxes(0, 1)

    def fold(self, unfolded: Array, out: Array) -> None:
        """Add up the windows where `unfold` would have taken them from."""
        images, cells = self._blank(out)
        terms = self._zero_wrapped(unfolded.swapaxes(0, 1).reshape(cells.shape))
        with np.errstate():
            np.setbufsize(512)  # or NumPy copies these runs of memory before it adds them
            for i, j in np.ndindex(self.kernel):
                cells[:, i, j] += terms[:, i, j]
        out[...] = images


def _suits(
    input: Array,
    weight: Array,
    bias: Array | None,
    stride: Shape,
    borders: Sequence[Shape],
    dilation: Shape,
    groups: int,
) -> bool:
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
    batch, places = len(input), math.prod(windows.counts)
    out = np.empty((batch, len(filters), places), input.dtype)

    enough = 4 * len(filters)  # windows in a product, to make it worth reading the filters
    size = batch * places * max(filters.shape)
    workers = len(threads.split(size, out.size * filters.shape[1] // 16))  # BLAS does 16 at a time
    turns = min(math.ceil(size / BLOCK / workers), batch * places // enough // workers)
    blocks = threads.cut(batch, workers * turns)

    def as_matrices(images: Array) -> Array:
        """A matrix for each image, or one for all if they are small."""
        if places >= enough:
            return images
        return images.swapaxes(0, 1).reshape(1, images.shape[1], -1)

    def matmul(a: Array, b: Array, out: Array) -> Array:
        """Threads that have no block of their own help with the products."""
        parts = threads.cut(a.shape[-2], workers // len(blocks))
        threads.each(lambda rows: np.matmul(a[..., rows, :], b, out=out[:, rows]), parts)
        return out

    def forward(block: slice) -> Array | None:
        unfolded = windows.unfold(input[block])
        product = matmul(filters, as_matrices(unfolded), as_matrices(out[block]))
        if bias is not None:
            product += bias[:, None]
        if places < enough:  # then the product went to a copy
            out[block] = product.reshape(len(filters), -1, places).swapaxes(0, 1)
        return unfolded if size <= MAX_KEPT else None

    def vjp(g: Array, needed: Collection[str]) -> dict[str, Array]:
        grads = {"input": np.empty(input.shape, g.dtype)} if "input" in needed else {}

        def backward(i: int) -> dict[str, Array]:
            block, sums = blocks[i], {}
            grad = as_matrices(np.ascontiguousarray(g[block]).reshape(-1, len(filters), places))
            if "bias" in needed:
                sums["bias"] = grad.sum(axis=2).sum(axis=0)
            if "weight" in needed:
                unfolded = windows.unfold(input[block]) if kept[i] is None else kept[i]
                terms = np.empty((len(grad), *filters.shape), g.dtype)
                matmul(grad, as_matrices(unfolded).mT, terms)
                sums["weight"] = (terms.sum(0) if len(terms) > 1 else terms).reshape(weight.shape)
            if "input" in needed:
                grad_unfolded = np.empty(
                    (filters.shape[1], len(g[block]), places), g.dtype
                ).swapaxes(0, 1)
                matmul(filters.T, grad, as_matrices(grad_unfolded))
                windows.fold(grad_unfolded, grads["input"][block])
            return sums

        sums = threads.each(backward, range(len(blocks)))
        return grads | {name: reduce(np.add, [s[name] for s in sums]) for name in sums[0]}

    kept = threads.each(forward, blocks)
    return out.reshape(batch, len(filters), *windows.counts), vjp
