"""The matrix product, shared among threads, and the linear layer."""

import functools
import math
from collections.abc import Collection

import numpy as np

from minigrad.engine.dispatch import kernel
from minigrad.engine.fused import Vjp
from minigrad.kernels.cpu import threads
from minigrad.kernels.cpu.common import column_sums, is_large, uses_blas
from minigrad.nn.linear import _linear
from minigrad.ops.products import _matmul
from minigrad.runtime.backend import Array

UNTHREADED_PRODUCTS = 2**17  # so few multiplications that BLAS itself starts no thread
# OpenBLAS multiplies without first repacking the operands only within both of these limits.
UNPACKED_PRODUCTS, UNPACKED_OUTPUTS = 1_000_000, 1200


@kernel(_matmul, "cpu", when=lambda a, b: threads.products(a, b) > UNTHREADED_PRODUCTS)
def matmul(a: Array, b: Array) -> Array:
    return threads.with_one_blas_thread(threads.matmul, a, b)


def _suits(input: Array, weight: Array, bias: Array | None) -> bool:
    fits = weight.ndim == 2 and (bias is None or bias.shape == weight.shape[:1])
    return fits and is_large(input) and weight.size > 0


@kernel(_linear, "cpu", when=_suits)
@uses_blas
def linear(input: Array, weight: Array, bias: Array | None) -> tuple[Array, Vjp]:
    rows = input.reshape(-1, input.shape[-1])
    if parts := _narrow_parts(len(rows), *weight.shape):
        out = np.empty((len(rows), len(weight)), input.dtype)
        for part in parts:
            np.matmul(rows[part], weight.T, out[part])
    else:
        out = threads.matmul(rows, weight.T)
    if bias is not None:
        out += bias

    def vjp(g: Array, needed: Collection[str]) -> dict[str, Array]:
        g, grads = g.reshape(len(rows), -1), {}
        g = g if g.flags.forc else g.copy()  # BLAS reads rows or columns, if they have no gaps
        if "input" in needed:
            grads["input"] = threads.matmul(g, weight).reshape(input.shape)
        if "weight" in needed and parts:
            grads["weight"] = functools.reduce(np.add, [g[part].T @ rows[part] for part in parts])
        elif "weight" in needed:
            grads["weight"] = threads.matmul(g.T, rows)
        if "bias" in needed:
            grads["bias"] = column_sums(g)
        return grads

    return out.reshape(*input.shape[:-1], len(weight)), vjp


@functools.lru_cache(maxsize=64)
def _narrow_parts(rows: int, outputs: int, inputs: int) -> list[slice]:
    """With few outputs, repacking the input costs more than the product: go in small parts."""
    step = min(UNPACKED_PRODUCTS // (outputs * inputs), UNPACKED_OUTPUTS // outputs)
    is_narrow = outputs <= 16 and 32 <= step < rows <= 8 * step
    return threads.cut(rows, math.ceil(rows / step)) if is_narrow else []
