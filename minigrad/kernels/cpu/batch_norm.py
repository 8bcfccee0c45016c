"""Batch normalization of images in training, on blocks of channels that fit the cache."""

from collections.abc import Collection

import numpy as np

from minigrad.engine.dispatch import kernel
from minigrad.engine.fused import Vjp
from minigrad.kernels.cpu import threads
from minigrad.kernels.cpu.common import is_large
from minigrad.nn.normalization import _batch_norm, _moments
from minigrad.runtime.backend import Array


def _rows(images: Array) -> Array:
    """A copy with a row for each channel. Only along a row does NumPy add pairwise (precisely)."""
    return images.swapaxes(0, 1).copy().reshape(images.shape[1], -1)


@kernel(_moments, "cpu", when=lambda input: is_large(input) and input.ndim == 4)
def moments(input: Array) -> Array:
    """`(2, C)`: each channel's mean and biased variance."""

    def measure(block: slice) -> Array:
        rows = _rows(input[:, block])
        mean = rows.mean(axis=1, dtype=np.float64).astype(rows.dtype)  # exact if they are equal
        rows -= mean[:, None]  # E[x²] - E[x]² would cancel where the mean is large
        return mean, np.square(rows, out=rows).mean(axis=1)

    return np.hstack(threads.in_blocks(measure, input.swapaxes(0, 1)))


def _suits(input: Array, weight: Array | None, bias: Array | None, eps: float) -> bool:
    has_images = input.ndim == 4 and is_large(input) and input.shape[2:] != (1, 1)
    return has_images and weight is not None and bias is not None


@kernel(_batch_norm, "cpu", when=_suits)
def batch_norm(input: Array, weight: Array, bias: Array, eps: float) -> tuple[Array, Vjp]:
    mean, variance = moments(input)
    inverse_std = 1 / np.sqrt(variance + float(eps))
    scale, out = weight * inverse_std, np.empty(input.shape, input.dtype)

    def forward(block: slice) -> None:
        rows = _rows(input[:, block])
        rows -= mean[block, None]
        rows *= scale[block, None]
        rows += bias[block, None]
        out[:, block] = rows.reshape(-1, len(out), *out.shape[2:]).swapaxes(0, 1)

    def vjp(g: Array, needed: Collection[str]) -> dict[str, Array]:
        grad_input = np.empty(input.shape, input.dtype)
        grad_weight, grad_bias = np.empty_like(mean), np.empty_like(mean)

        def backward(block: slice) -> None:
            # Normalizing removes a row's mean and length, so their directions leave the gradient.
            grad, centered = _rows(g[:, block]), _rows(input[:, block])
            centered -= mean[block, None]
            grad_bias[block], count = grad.sum(axis=1), grad.shape[1]
            grad -= grad_bias[block, None] / count  # first, so that the mean's rounding cancels
            grad_weight[block] = (grad * centered).sum(axis=1) * inverse_std[block]
            centered *= (grad_weight[block] * inverse_std[block] / count)[:, None]
            grad -= centered
            grad *= scale[block, None]
            grad_input[:, block] = grad.reshape(-1, len(g), *g.shape[2:]).swapaxes(0, 1)

        threads.in_blocks(backward, input.swapaxes(0, 1))
        return {"input": grad_input, "weight": grad_weight, "bias": grad_bias}

    threads.in_blocks(forward, input.swapaxes(0, 1))
    return out, vjp
