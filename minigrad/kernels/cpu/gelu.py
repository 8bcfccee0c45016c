"""The exact GELU in float32, a block at a time."""

import functools
import math
from collections.abc import Collection

import numpy as np

from minigrad.engine.dispatch import kernel
from minigrad.engine.fused import Vjp
from minigrad.kernels.cpu import threads
from minigrad.kernels.cpu.common import is_large
from minigrad.nn.activations import _gelu
from minigrad.runtime.backend import Array

REACH = 6.0  # beyond it, the normal distribution's integral is 0 or 1 in float32


@functools.cache
def _coefficients() -> list[float]:
    """P, highest power first, such that `erf(x / √2) = tanh(x P(x²))` to float32's precision."""
    x = np.linspace(0.01, REACH, 600)
    tails = np.array([math.erfc(point / math.sqrt(2)) for point in x])
    inner = np.log((2 - tails) / tails) / 2  # artanh(1 - tails)
    effect = x * tails * (2 - tails)  # how far an error in P moves the result
    return np.polyfit(x * x, inner / x, 6, w=effect + 1e-8).tolist()


@kernel(_gelu, "cpu", when=lambda x: is_large(x) and x.dtype == np.float32 and x.flags.c_contiguous)
def gelu(input: Array) -> tuple[Array, Vjp]:
    flat = input.reshape(-1)
    cdf, out = np.empty_like(flat), np.empty_like(flat)
    highest, *lower, lowest = _coefficients()

    def forward(block: slice) -> None:
        x = flat[block].clip(-REACH, REACH)
        square = np.square(x)
        part = np.multiply(square, highest, out=cdf[block])
        for coefficient in lower:  # Horner's scheme
            part += coefficient
            part *= square
        part += lowest
        part *= x
        np.tanh(part, out=part)
        part *= 0.5
        part += 0.5
        np.multiply(flat[block], part, out=out[block])

    def vjp(g: Array, needed: Collection[str]) -> dict[str, Array]:
        g, grad = g.reshape(-1), np.empty_like(flat)

        def backward(block: slice) -> None:  # g * (x * pdf(x) + cdf(x))
            part = np.square(flat[block], out=grad[block])
            part *= -0.5
            np.exp(part, out=part)
            part *= flat[block]
            part *= 1 / math.sqrt(2 * math.pi)
            part += cdf[block]
            part *= g[block]

        threads.in_blocks(backward, grad)
        return {"input": grad.reshape(input.shape)}

    threads.in_blocks(forward, out)
    return out.reshape(input.shape), vjp
