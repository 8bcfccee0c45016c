"""GELU in float32, a block at a time. Both its forms are `x (1 + tanh(x P(x²))) / 2`."""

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
TANH_COEFFICIENTS = [0.044715 * math.sqrt(2 / math.pi), math.sqrt(2 / math.pi)]


@functools.cache
def _coefficients() -> list[float]:
    """P, highest power first, such that `erf(x / √2) = tanh(x P(x²))` to float32's precision."""
    x = np.linspace(0.01, REACH, 600)
    tails = np.array([math.erfc(point / math.sqrt(2)) for point in x])
    inner = np.log((2 - tails) / tails) / 2  # artanh(1 - tails)
    effect = x * tails * (2 - tails)  # how far an error in P moves the result
    return np.polyfit(x * x, inner / x, 6, w=effect + 1e-8).tolist()


def _suits(input: Array, approximate: str) -> bool:
    return is_large(input) and input.dtype == np.float32 and input.flags.c_contiguous


@kernel(_gelu, "cpu", when=_suits)
def gelu(input: Array, approximate: str) -> tuple[Array, Vjp]:
    flat = input.reshape(-1)
    cdf, out = np.empty_like(flat), np.empty_like(flat)
    highest, *lower, lowest = _coefficients() if approximate == "none" else TANH_COEFFICIENTS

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
            if approximate == "none":
                part = np.square(flat[block], out=grad[block])
                part *= -0.5
                np.exp(part, out=part)
                part *= 1 / math.sqrt(2 * math.pi)
            else:
                part = np.square(flat[block].clip(-REACH, REACH), out=grad[block])
                part *= 6 * highest
                part += 2 * lowest
                part *= cdf[block]
                part *= 1 - cdf[block]
            part *= flat[block]
            part += cdf[block]
            part *= g[block]

        threads.in_blocks(backward, grad)
        return {"input": grad.reshape(input.shape)}

    threads.in_blocks(forward, out)
    return out.reshape(input.shape), vjp
