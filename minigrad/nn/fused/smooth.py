"""Kernels for GELU, and for the masked softmax of attention."""

import functools
import math
from typing import ClassVar

import numpy as np

from minigrad.kernels.cpu import threads
from minigrad.nn.fused.kernel import Kernel
from minigrad.runtime.backend import Array

REACH = 6.0  # beyond it, the normal distribution's integral is 0 or 1 in float32


@functools.cache
def _gelu_coefficients() -> list[float]:
    """P, highest power first, such that `erf(x / √2) = tanh(x P(x²))` to float32's precision."""
    x = np.linspace(0.01, REACH, 600)
    tails = np.array([math.erfc(point / math.sqrt(2)) for point in x])
    inner = np.log((2 - tails) / tails) / 2  # artanh(1 - tails)
    effect = x * tails * (2 - tails)  # how far an error in P moves the result
    return np.polyfit(x * x, inner / x, 6, w=effect + 1e-8).tolist()


class GELU(Kernel):
    """The exact GELU in float32, a block at a time."""

    name = "gelu"
    formulas: ClassVar = {"input": "{g} * (cdf({input}) + {input} * pdf({input}))"}
    least_size = 8192

    @staticmethod
    def accepts(input: Array) -> bool:
        return input.dtype == np.float32

    def __init__(self, input: Array) -> None:
        self.input = input.reshape(-1)
        self.below, out = np.empty_like(self.input), np.empty_like(self.input)
        highest, *lower, lowest = _gelu_coefficients()

        def compute(block: slice) -> None:
            x = self.input[block].clip(-REACH, REACH)
            square = np.square(x)
            below = np.multiply(square, highest, out=self.below[block])
            for coefficient in lower:  # Horner's scheme
                below += coefficient
                below *= square
            below += lowest
            below *= x
            np.tanh(below, out=below)
            below *= 0.5
            below += 0.5
            np.multiply(self.input[block], below, out=out[block])

        threads.in_blocks(compute, out)
        self.out = out.reshape(input.shape)

    def by_input(self, g: Array) -> Array:
        upstream, result = g.reshape(-1), np.empty_like(self.input)

        def compute(block: slice) -> None:
            slope = np.square(self.input[block], out=result[block])
            slope *= -0.5
            np.exp(slope, out=slope)
            slope *= self.input[block]
            slope *= 1 / math.sqrt(2 * math.pi)
            slope += self.below[block]
            slope *= upstream[block]

        threads.in_blocks(compute, result)
        return result.reshape(g.shape)


class MaskedSoftmax(Kernel):
    """For scores so moderate that `exp` needs no shift, and a mask of only 0 and -inf."""

    name = "masked_softmax"
    formulas: ClassVar = {"scores": "p * ({g} - sum({g} * p, -1)), p = softmax({scores} + {mask})"}
    least_size = 8192
    unread = ("scores", "mask")

    @staticmethod
    def accepts(scores: Array, mask: Array) -> bool:
        return bool(
            ((mask == 0) | (mask == -np.inf)).all() and -30 < scores.min() < scores.max() < 30
        )

    def __init__(self, scores: Array, mask: Array) -> None:
        self.weights, self.out = np.empty(scores.shape, scores.dtype), np.empty_like(scores)
        visible = np.broadcast_to(np.exp(mask), scores.shape)
        ones = np.ones(scores.shape[-1], scores.dtype)

        def compute(block: slice) -> None:
            weights = np.exp(scores[block], out=self.weights[block])
            weights *= visible[block]
            totals = (weights @ ones)[..., None]
            weights *= 1 / np.where(totals == 0, 1, totals)  # a row that is all masked stays 0
            self.out[block] = weights

        threads.in_blocks(compute, scores)

    def by_scores(self, g: Array) -> Array:
        result = np.empty_like(self.weights)

        def compute(block: slice) -> None:
            upstream, weights = g[block], self.weights[block]
            part = np.subtract(upstream, np.vecdot(upstream, weights)[..., None], out=result[block])
            part *= weights

        threads.in_blocks(compute, result)
        return result
