"""The kernel for batch normalization of images in training.

A convolution leaves each channel as one run of memory, so here a channel is a row of a matrix.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import ClassVar

import numpy as np

from minigrad.engine import Tensor
from minigrad.kernels.cpu import threads
from minigrad.nn.fused.images import batch_first, batch_last
from minigrad.nn.fused.kernel import Kernel
from minigrad.runtime.backend import Array

ByBatch = Callable[[Tensor, Tensor | None, Tensor | None, float], tuple[Tensor, Tensor, Tensor]]


def _rows(images: Array) -> Array:
    return np.ascontiguousarray(batch_last(images)).reshape(images.shape[1], -1)


def _statistics(images: Array) -> tuple[Array, Array]:
    rows = _rows(images)
    mean, variance = np.empty((2, len(rows)), rows.dtype)

    def measure(block: slice) -> None:
        mean[block] = rows[block].mean(axis=1)
        centered = rows[block] - mean[block, None]
        variance[block] = np.square(centered, out=centered).mean(axis=1)

    with np.errstate(all="ignore"):
        threads.in_blocks(measure, rows)
    return mean, variance


class BatchNorm(Kernel):
    """`mean` and `variance` are the batch's own, so the gradient goes through them as well."""

    name = "batch_norm"
    formulas: ClassVar = {
        "input": "through_normalization({g} * {weight}, {input})",
        "weight": "sum({g} * normalized({input}), (0, 2, 3))",
        "bias": "sum({g}, (0, 2, 3))",
    }
    least_size = 8192
    unread = ("bias",)

    @staticmethod
    def accepts(input: Array, weight: Array | None, bias: Array | None, *_: object) -> bool:
        return input.ndim == 4 and len(input) >= 8 and weight is not None and bias is not None

    def __init__(
        self, input: Array, weight: Array, bias: Array, eps: float, mean: Array, variance: Array
    ) -> None:
        self.rows, self.shape, self.mean = _rows(input), batch_last(input).shape, mean[:, None]
        self.inverse_deviation = 1 / np.sqrt(variance + float(eps))
        self.scale = (weight * self.inverse_deviation)[:, None]
        out = np.empty_like(self.rows)

        def normalize(block: slice) -> None:
            part = np.subtract(self.rows[block], self.mean[block], out=out[block])
            part *= self.scale[block]
            part += bias[block, None]

        threads.in_blocks(normalize, out)
        self.out = batch_first(out.reshape(self.shape))

    def start(self, g: Array) -> tuple[Array, Array, Array]:
        g, count = _rows(g), self.rows.shape[1]
        by_input, (by_weight, by_bias) = np.empty_like(g), np.empty((2, len(g)), g.dtype)

        def send_back(block: slice) -> None:
            # Normalizing removes a row's mean and length, so their directions leave the gradient.
            part = np.subtract(self.rows[block], self.mean[block], out=by_input[block])
            by_bias[block] = g[block].sum(axis=1)
            by_weight[block] = np.vecdot(g[block], part) * self.inverse_deviation[block]
            part *= (by_weight[block] * self.inverse_deviation[block] / -count)[:, None]
            part += g[block]
            part -= by_bias[block, None] / count
            part *= self.scale[block]

        threads.in_blocks(send_back, g)
        return batch_first(by_input.reshape(self.shape)), by_weight, by_bias

    def by_input(self, shared: tuple[Array, Array, Array]) -> Array:
        return shared[0]

    def by_weight(self, shared: tuple[Array, Array, Array]) -> Array:
        return shared[1]

    def by_bias(self, shared: tuple[Array, Array, Array]) -> Array:
        return shared[2]


def by_batch(definition: ByBatch) -> ByBatch:
    """Give this fast path to a definition that returns its result, the mean and the variance."""

    @BatchNorm.replaces
    def normalize(
        input: Tensor, weight: Tensor, bias: Tensor, eps: float, mean: Tensor, variance: Tensor
    ) -> Tensor:
        return definition(input, weight, bias, eps)[0]

    @functools.wraps(definition)
    def call(
        input: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float
    ) -> tuple[Tensor, Tensor, Tensor]:
        if weight is None or bias is None or not BatchNorm.takes(input, weight, bias):
            return definition(input, weight, bias, eps)
        mean, variance = map(Tensor._wrap, _statistics(input.array))
        return normalize(input, weight, bias, eps, mean, variance), mean, variance

    return call
