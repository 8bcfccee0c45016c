"""Kernels for the linear layer, layer normalization and cross-entropy."""

import functools
import math
from collections.abc import Callable
from typing import Any, ClassVar

import numpy as np

from minigrad.kernels.cpu import threads
from minigrad.kernels.cpu.threads import shared_matmul as matmul
from minigrad.nn.fused.kernel import Kernel
from minigrad.runtime.backend import Array

# OpenBLAS multiplies without first repacking the operands only within both of these limits.
UNPACKED_PRODUCTS, UNPACKED_OUTPUTS = 1_000_000, 1200


def column_sums(matrix: Array) -> Array:
    return _ones(len(matrix), matrix.dtype) @ matrix  # BLAS is faster at this


def _remembering_short(make: Callable[..., Array]) -> Callable[..., Array]:
    """Making a short constant vector takes as long as using it. Long ones are not worth keeping."""
    remembered = functools.lru_cache(maxsize=8)(make)
    return lambda length, dtype: (remembered if length <= 4096 else make)(length, dtype=dtype)


_ones, _counting = _remembering_short(np.ones), _remembering_short(np.arange)


def row_means(matrix: Array) -> Array:
    return matrix @ np.full((matrix.shape[1], 1), 1 / matrix.shape[1], matrix.dtype)


@functools.lru_cache(maxsize=64)
def _narrow_parts(rows: int, outputs: int, inputs: int) -> list[slice]:
    """With few outputs, repacking the input costs more than the product: go in small parts."""
    step = min(UNPACKED_PRODUCTS // (outputs * inputs), UNPACKED_OUTPUTS // outputs)
    is_narrow = outputs <= 16 and 32 <= step < rows <= 8 * step
    return threads.cut(rows, math.ceil(rows / step)) if is_narrow else []


class Linear(Kernel):
    name = "linear"
    formulas: ClassVar = {
        "input": "{g} @ {weight}",
        "weight": "{g}.mT @ {input}",
        "bias": "sum_to({g}, {bias_shape})",
    }
    least_size = 8192
    unread = ("bias",)

    @staticmethod
    def accepts(input: Array, weight: Array, bias: Array | None) -> bool:
        return (
            weight.ndim == 2
            and weight.size > 0
            and (bias is None or bias.shape == weight.shape[:1])
        )

    def __init__(self, input: Array, weight: Array, bias: Array | None) -> None:
        rows = self.rows = input if input.ndim == 2 else input.reshape(-1, input.shape[-1])
        self.weight, self.shape = weight, input.shape
        self.parts = _narrow_parts(len(rows), *weight.shape)
        if self.parts:
            out = np.empty((len(rows), len(weight)), input.dtype)
            for part in self.parts:
                np.matmul(rows[part], weight.T, out[part])
        else:
            out = matmul(rows, weight.T)
        if bias is not None:
            out += bias
        self.out = out if input.ndim == 2 else out.reshape(*input.shape[:-1], len(weight))

    def start(self, g: Array) -> Array:
        g = g.reshape(len(self.rows), -1)
        return g if g.flags.forc else g.copy()  # BLAS reads rows or columns, if they have no gaps

    def by_input(self, g: Array) -> Array:
        if self.rows.flags.f_contiguous:  # as a convolution leaves it, and wants its gradient
            return matmul(self.weight.T, g.T).T.reshape(self.shape)
        return matmul(g, self.weight).reshape(self.shape)

    def by_weight(self, g: Array) -> Array:
        if not self.parts:
            return matmul(g.T, self.rows)
        first, *others = self.parts
        total = g[first].T @ self.rows[first]
        for part in others:
            total += g[part].T @ self.rows[part]
        return total

    def by_bias(self, g: Array) -> Array:
        return column_sums(g)


class LayerNorm(Kernel):
    name = "layer_norm"
    formulas: ClassVar = {
        "input": "through_normalization({g} * {weight}, {input})",
        "weight": "sum_to({g} * normalized({input}), {weight_shape})",
        "bias": "sum_to({g}, {bias_shape})",
    }
    least_size = 8192
    unread = ("bias",)

    @staticmethod
    def accepts(
        input: Array, weight: Array | None, bias: Array | None, rank: int, eps: float
    ) -> bool:
        return rank == 1 and weight is not None

    def __init__(
        self, input: Array, weight: Array, bias: Array | None, rank: int, eps: float
    ) -> None:
        rows = input.reshape(-1, input.shape[-1])
        self.weight, self.shape = weight, input.shape
        self.normalized, out = np.empty(rows.shape, rows.dtype), np.empty(rows.shape, rows.dtype)
        self.scale = np.empty((len(rows), 1), rows.dtype)

        def normalize(block: slice) -> None:
            centered = np.subtract(rows[block], row_means(rows[block]), out=self.normalized[block])
            squares = np.square(centered, out=out[block])
            self.scale[block] = 1 / np.sqrt(row_means(squares) + float(eps))
            centered *= self.scale[block]
            np.multiply(centered, weight, out=out[block])
            if bias is not None:
                out[block] += bias

        threads.in_blocks(normalize, rows)
        self.out = out.reshape(input.shape)

    def start(self, g: Array) -> tuple[Array, Array, Array]:
        g = np.ascontiguousarray(g).reshape(self.normalized.shape)
        by_input, averaging = np.empty_like(g), (self.weight / len(self.weight))[:, None]

        def send_back(block: slice) -> tuple[Array, Array]:
            # Normalizing removes a row's mean and length, so their directions leave the gradient.
            upstream, normalized = g[block], self.normalized[block]
            along = upstream * normalized
            result = np.multiply(upstream, self.weight, out=by_input[block])
            result -= upstream @ averaging
            result -= normalized * (along @ averaging)
            result *= self.scale[block]
            return column_sums(along), column_sums(upstream)

        by_weight, by_bias = np.sum(threads.in_blocks(send_back, g), axis=0)
        return by_input.reshape(self.shape), by_weight, by_bias

    def by_input(self, shared: tuple[Array, Array, Array]) -> Array:
        return shared[0]

    def by_weight(self, shared: tuple[Array, Array, Array]) -> Array:
        return shared[1]

    def by_bias(self, shared: tuple[Array, Array, Array]) -> Array:
        return shared[2]


class CrossEntropy(Kernel):
    """The mean over a batch of class indices, with no option set and no label ignored."""

    name = "cross_entropy"
    formulas: ClassVar = {
        "input": "{g} * (softmax({input}, 1) - one_hot({target})) / len({target})"
    }
    least_size = 256
    uses_blas = False

    @staticmethod
    def accepts(
        input: Array, target: Any, weight: Any, ignore_index: int, reduction: str, smoothing: float
    ) -> bool:
        is_plain = weight is None and reduction == "mean" and not smoothing and ignore_index < 0
        return (
            is_plain
            and input.ndim == 2
            and target.shape == input.shape[:1]
            and target.dtype == np.int64
            and target.view(np.uint64).max() < input.shape[1]  # read so, a negative one is huge
        )

    def __init__(self, input: Array, target: Array, *options: Any) -> None:
        scores = input.T.copy()  # NumPy reduces long columns much faster than short rows
        scores -= np.maximum.reduce(scores)
        self.labelled = target * len(target)
        self.labelled += _counting(len(target), target.dtype)
        picked = scores.take(self.labelled)
        self.weights = np.exp(scores, out=scores)
        self.totals = np.add.reduce(self.weights)
        losses = np.log(self.totals)
        losses -= picked
        self.out = np.array(float(np.add.reduce(losses)) / len(target), input.dtype)

    def by_input(self, g: Array) -> Array:
        share = float(g) / len(self.totals)
        result = self.weights * (share / self.totals)
        result.reshape(-1)[self.labelled] -= share
        return result.T
