"""Batch normalization of images in training, on blocks of channels that fit the cache."""

from collections.abc import Collection

import numpy as np

from minigrad.engine.dispatch import kernel
from minigrad.engine.fused import Vjp
from minigrad.kernels.cpu import threads
from minigrad.kernels.cpu.common import is_large, uses_blas
from minigrad.nn.normalization import _batch_norm, _moments
from minigrad.runtime.backend import Array

MAX_RUN = 2**14  # BLAS adds up here, and over a longer run it loses precision


def _runs(images: Array) -> Array:
    """A copy as `(channels, runs, values)`, since NumPy is quick only on long runs of memory."""
    batch, channels, height, width = images.shape
    run = next(n for n in (batch * height * width, height * width, width) if n <= MAX_RUN)
    return images.swapaxes(0, 1).copy().reshape(channels, -1, run)


def _mean(a: Array, b: Array | None = None) -> Array:
    """`(channels, 1, 1)`: the mean of `a`, or of `a * b`."""
    sums = np.vecdot(a, np.ones(a.shape[2], a.dtype) if b is None else b)
    return (sums.sum(axis=1, dtype=np.float64) / a[0].size).astype(a.dtype)[:, None, None]


def _center(runs: Array) -> tuple[Array, Array]:
    """Subtract each channel's mean, in place. It gives those means, and the variances."""
    runs -= (rough := _mean(runs))  # E[x²] - E[x]² would cancel where the mean is large
    runs -= (rest := _mean(runs))  # what rounding left, so that equal numbers become exactly 0
    return rough + rest, _mean(runs, runs)


def _put_back(runs: Array, images: Array) -> None:
    images[...] = runs.reshape(-1, len(images), *images.shape[2:]).swapaxes(0, 1)


def _has_images(input: Array) -> bool:
    return input.ndim == 4 and is_large(input) and input.shape[3] <= MAX_RUN


@kernel(_moments, "cpu", when=_has_images)
def moments(input: Array) -> Array:
    """`(2, C)`: each channel's mean and biased variance."""

    def measure(block: slice) -> Array:
        return np.reshape(_center(_runs(input[:, block])), (2, -1))

    return np.hstack(threads.with_one_blas_thread(threads.in_blocks, measure, input.swapaxes(0, 1)))


def _suits(input: Array, weight: Array | None, bias: Array | None, eps: float) -> bool:
    is_affine = weight is not None and bias is not None
    return is_affine and _has_images(input) and input.shape[2:] != (1, 1)


@kernel(_batch_norm, "cpu", when=_suits)
@uses_blas
def batch_norm(input: Array, weight: Array, bias: Array, eps: float) -> tuple[Array, Vjp]:
    out, count = np.empty(input.shape, input.dtype), input.size // len(weight)
    mean, inverse_std, scale = np.empty((3, len(weight), 1, 1), input.dtype)

    def forward(block: slice) -> None:
        mean[block], variance = _center(runs := _runs(input[:, block]))
        inverse_std[block] = 1 / np.sqrt(variance + float(eps))
        scale[block] = weight[block, None, None] * inverse_std[block]
        runs *= scale[block]
        runs += bias[block, None, None]
        _put_back(runs, out[:, block])

    def vjp(g: Array, needed: Collection[str]) -> dict[str, Array]:
        grad_input = np.empty(input.shape, input.dtype)

        def backward(block: slice) -> Array:
            # Normalizing removes a row's mean and length, so their directions leave the gradient.
            grad, centered = _runs(g[:, block]), _runs(input[:, block])
            centered -= mean[block]
            grad -= (grad_mean := _mean(grad))  # first, so that the mean's rounding cancels
            along = _mean(grad, centered) * inverse_std[block]
            centered *= along * inverse_std[block]
            grad -= centered
            grad *= scale[block]
            _put_back(grad, grad_input[:, block])
            return np.reshape([along, grad_mean], (2, -1)) * count

        grad_weight, grad_bias = np.hstack(threads.in_blocks(backward, input.swapaxes(0, 1)))
        return {"input": grad_input, "weight": grad_weight, "bias": grad_bias}

    threads.in_blocks(forward, input.swapaxes(0, 1))
    return out, vjp
