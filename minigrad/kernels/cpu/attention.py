"""Attention's masked softmax, for a mask of 0 and -inf, and scores that `exp` takes unshifted."""

from collections.abc import Collection

import numpy as np

from minigrad.engine.dispatch import kernel
from minigrad.engine.fused import Vjp
from minigrad.kernels.cpu import threads
from minigrad.kernels.cpu.common import is_large, uses_blas
from minigrad.nn.attention import _masked_softmax
from minigrad.runtime.backend import Array


def _suits(scores: Array, mask: Array) -> bool:
    return (
        is_large(scores)
        and ((mask == 0) | (mask == -np.inf)).all()
        and -30 < scores.min() < scores.max() < 30
    )


@kernel(_masked_softmax, "cpu", when=_suits)
@uses_blas
def masked_softmax(scores: Array, mask: Array) -> tuple[Array, Vjp]:
    weights, visible = np.empty(scores.shape, scores.dtype), np.exp(mask)
    out, visible = np.empty_like(weights), np.broadcast_to(visible, scores.shape)
    ones = np.ones(scores.shape[-1], scores.dtype)

    def forward(block: slice) -> None:
        part = np.exp(scores[block], out=weights[block])
        part *= visible[block]
        totals = (part @ ones)[..., None]
        part *= 1 / np.where(totals == 0, 1, totals)  # a row that is all masked stays 0
        out[block] = part

    def vjp(g: Array, needed: Collection[str]) -> dict[str, Array]:
        grad = np.empty_like(weights)

        def backward(block: slice) -> None:
            np.subtract(g[block], np.vecdot(g[block], weights[block])[..., None], out=grad[block])
            grad[block] *= weights[block]

        threads.in_blocks(backward, grad)
        return {"scores": grad, "mask": grad}

    threads.in_blocks(forward, scores)
    return out, vjp
