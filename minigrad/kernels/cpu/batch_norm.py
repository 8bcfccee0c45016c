"""Batch normalization of images in training, for one block of channels at a time.

Each channel is copied into one row of a matrix. NumPy is quickest along such long runs of memory,
and only there does it add pairwise, which keeps a large sum precise.
"""

from collections.abc import Collection

import numpy as np

from minigrad.engine.dispatch import kernel
from minigrad.engine.fused import Vjp
from minigrad.kernels.cpu import threads
from minigrad.kernels.cpu.common import is_large
from minigrad.nn.normalization import _batch_norm, _moments
from minigrad.runtime.backend import Array


def _rows(images: Array, channels: slice) -> Array:
    """A copy of these channels, with a row for each."""
    block = images[:, channels].swapaxes(0, 1)
    return block.copy().reshape(len(block), -1)


def _store(rows: Array, images: Array, channels: slice) -> None:
    images[:, channels] = rows.reshape(len(rows), -1, *images.shape[2:]).swapaxes(0, 1)


@kernel(_moments, "cpu", when=lambda input: is_large(input) and input.ndim == 4)
def moments(input: Array) -> Array:
    """`(2, C)`: each channel's mean and biased variance."""
    result = np.empty((2, input.shape[1]), input.dtype)

    def measure(channels: slice) -> None:
        rows = _rows(input, channels)
        mean = rows.mean(axis=1)
        rows -= mean[:, None]  # E[x²] - E[x]² would cancel, where the mean is large
        result[:, channels] = mean, np.square(rows, out=rows).mean(axis=1)

    threads.in_blocks(measure, input.swapaxes(0, 1))
    return result


def _suits(input: Array, weight: Array | None, bias: Array | None, eps: float) -> bool:
    return input.ndim == 4 and is_large(input) and weight is not None and bias is not None


@kernel(_batch_norm, "cpu", when=_suits)
def batch_norm(input: Array, weight: Array, bias: Array, eps: float) -> tuple[Array, Vjp]:
    mean, variance = moments(input)[..., None]
    inverse_std = 1 / np.sqrt(variance + float(eps))
    scale = weight[:, None] * inverse_std
    out = np.empty(input.shape, input.dtype)

    def forward(channels: slice) -> None:
        rows = _rows(input, channels)
        rows -= mean[channels]
        rows *= scale[channels]
        rows += bias[channels, None]
        _store(rows, out, channels)

    def vjp(g: Array, needed: Collection[str]) -> dict[str, Array]:
        grad_input = np.empty(input.shape, input.dtype)
        grad_weight, grad_bias = np.empty_like(scale), np.empty_like(scale)

        def backward(channels: slice) -> None:
            grad, centered = _rows(g, channels), _rows(input, channels)
            centered -= mean[channels]
            grad_bias[channels, 0] = grad.sum(axis=1)
            grad_weight[channels, 0] = (grad * centered).sum(axis=1) * inverse_std[channels, 0]
            # Normalizing removes a row's mean and length, so their directions leave the gradient.
            centered *= grad_weight[channels] * inverse_std[channels] / grad.shape[1]
            grad -= centered
            grad -= grad_bias[channels] / grad.shape[1]
            grad *= scale[channels]
            _store(grad, grad_input, channels)

        threads.in_blocks(backward, input.swapaxes(0, 1))
        return {"input": grad_input, "weight": grad_weight[:, 0], "bias": grad_bias[:, 0]}

    threads.in_blocks(forward, input.swapaxes(0, 1))
    return out, vjp
