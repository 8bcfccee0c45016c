"""Layer normalization over the last axis, a block of rows at a time."""

from collections.abc import Collection

import numpy as np

from minigrad.engine.dispatch import kernel
from minigrad.engine.fused import Vjp
from minigrad.kernels.cpu import threads
from minigrad.kernels.cpu.common import column_sums, is_large, uses_blas
from minigrad.nn.normalization import _layer_norm
from minigrad.runtime.backend import Array

MAX_WIDTH = 2**14  # BLAS takes the means here, and over a longer row it loses precision


def _suits(input: Array, weight: Array | None, bias: Array | None, rank: int, eps: float) -> bool:
    return is_large(input) and rank == 1 and weight is not None and len(weight) <= MAX_WIDTH


@kernel(_layer_norm, "cpu", when=_suits)
@uses_blas
def layer_norm(
    input: Array, weight: Array, bias: Array | None, rank: int, eps: float
) -> tuple[Array, Vjp]:
    rows = input.reshape(-1, len(weight))
    normalized, out = np.empty(rows.shape, rows.dtype), np.empty(rows.shape, rows.dtype)
    scale = np.empty((len(rows), 1), rows.dtype)
    averaging = np.full((len(weight), 1), 1 / len(weight), rows.dtype)

    def forward(block: slice) -> None:
        # Shift first, or the rounding of a large mean would outweigh a small spread.
        centered = np.subtract(rows[block], rows[block, :1], out=normalized[block])
        centered -= centered @ averaging
        scale[block] = 1 / np.sqrt(np.square(centered, out=out[block]) @ averaging + float(eps))
        centered *= scale[block]
        np.multiply(centered, weight, out=out[block])
        if bias is not None:
            out[block] += bias

    def vjp(g: Array, needed: Collection[str]) -> dict[str, Array]:
        g = np.ascontiguousarray(g).reshape(normalized.shape)
        grad_input, weighted_mean = np.empty_like(g), weight[:, None] * averaging

        def backward(block: slice) -> tuple[Array, Array]:
            # Normalizing removes a row's mean and length, so their directions leave the gradient.
            along = g[block] * normalized[block]
            grad = np.multiply(g[block], weight, out=grad_input[block])
            grad -= g[block] @ weighted_mean
            grad -= normalized[block] * (along @ weighted_mean)
            grad *= scale[block]
            return column_sums(along), column_sums(g[block])

        grad_weight, grad_bias = np.array(threads.in_blocks(backward, g), np.float64).sum(axis=0)
        return {"input": grad_input.reshape(input.shape), "weight": grad_weight, "bias": grad_bias}

    threads.in_blocks(forward, rows)
    return out.reshape(input.shape), vjp
