"""Layer normalization, with a warp for each row."""

import math
from collections.abc import Collection

from minigrad.engine.fused import Vjp
from minigrad.kernels.cuda.program import MAX_WIDTH, Program, empty, gpu_kernel
from minigrad.nn.normalization import _layer_norm
from minigrad.runtime.backend import Array

# Both passes measure the row, which is then in the cache, so nothing has to be saved between them.
_NORMALIZED = """
    // Shift first, or the rounding of a large mean would outweigh a small spread.
    auto shifted = [&](Int j) { return input[i * width + j] - input[i * width]; };
    T mean = 0, squares = 0;
    EACH(j, width) mean += shifted(j);
    mean = warp_sum(mean) / width;
    EACH(j, width) squares += square(shifted(j) - mean);
    const T scale = 1 / sqrt(warp_sum(squares) / width + eps);
    auto normalized = [&](Int j) { return (shifted(j) - mean) * scale; };
"""

FORWARD = Program(
    "layer_norm",
    "const T* input, const T* weight, const T* bias, T* out, Int width, T eps",
    _NORMALIZED
    + """
    EACH(j, width)
        out[i * width + j] = normalized(j) * (weight ? weight[j] : 1) + (bias ? bias[j] : 0);
    """,
    by_warp=True,
)

BACKWARD = Program(
    "layer_norm_backward",
    "const T* input, const T* weight, const T* g, T* grad_input, T* weight_terms, Int width, T eps",
    _NORMALIZED
    + """
    // Normalizing removes a row's mean and length, so their directions leave the gradient.
    auto grad = [&](Int j) { return g[i * width + j] * (weight ? weight[j] : 1); };
    T grad_mean = 0, along = 0;
    EACH(j, width) {
        grad_mean += grad(j);
        along += grad(j) * normalized(j);
    }
    grad_mean = warp_sum(grad_mean) / width;
    along = warp_sum(along) / width;
    EACH(j, width) {
        grad_input[i * width + j] = (grad(j) - grad_mean - normalized(j) * along) * scale;
        weight_terms[i * width + j] = g[i * width + j] * normalized(j);
    }
    """,
    by_warp=True,
)


def _suits(input: Array, weight: Array | None, bias: Array | None, rank: int, eps: float) -> bool:
    return math.prod(input.shape[-rank:]) <= MAX_WIDTH


@gpu_kernel(_layer_norm, FORWARD, BACKWARD, when=_suits)
def layer_norm(
    input: Array, weight: Array | None, bias: Array | None, rank: int, eps: float
) -> tuple[Array, Vjp]:
    shape = input.shape[-rank:]
    width = math.prod(shape)
    rows = input.size // width
    FORWARD(rows, input, weight, bias, out := empty(input), width, eps)

    def vjp(g: Array, needed: Collection[str]) -> dict[str, Array]:
        grads, weight_terms = {"input": empty(input)}, empty(input)
        BACKWARD(rows, input, weight, g, grads["input"], weight_terms, width, eps)
        for name, terms in [("weight", weight_terms), ("bias", g)]:
            if name in needed:
                grads[name] = terms.reshape(rows, *shape).sum(axis=0)
        return grads

    return out, vjp
