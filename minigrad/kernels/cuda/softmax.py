"""Softmax along the last axis, with a warp for each row: plain, as a logarithm, and with a mask."""

from collections.abc import Collection

from minigrad.engine.fused import Vjp
from minigrad.kernels.cuda.program import MAX_WIDTH, Program, empty, gpu_kernel
from minigrad.nn.attention import _masked_softmax
from minigrad.ops.probabilities import _log_softmax, _softmax
from minigrad.runtime.backend import Array, Shape

# For a row of `score(j)`. Less the largest, no score can overflow `exp`.
LARGEST_AND_TOTAL = """
    T largest = -INF, total = 0;
    EACH(j, width) largest = maximum(largest, score(j));
    largest = warp_max(largest);
    EACH(j, width) total += exp(score(j) - largest);
    total = warp_sum(total);
"""

SOFTMAX = Program(
    "softmax",
    "const T* scores, T* out, Int width, Int as_log",
    """
    auto score = [&](Int j) { return scores[i * width + j]; };"""
    + LARGEST_AND_TOTAL
    + """
    EACH(j, width) {
        const T shifted = score(j) - largest;
        out[i * width + j] = as_log ? shifted - log(total) : exp(shifted) / total;
    }
    """,
    by_warp=True,
)

# The scores are (batch, heads, queries, width). The mask has each of those sizes, or 1.
MASKED = Program(
    "masked_softmax",
    "const T* scores, const T* mask, T* out, T* weights, Int heads, Int queries, Int width, "
    "Int mask_batch, Int mask_heads, Int mask_queries, Int mask_width",
    """
    const Int plane = i / queries / heads % mask_batch * mask_heads + i / queries % mask_heads;
    const T* mask_row = mask + (plane * mask_queries + i % mask_queries) * mask_width;
    T best = -INF;
    EACH(j, mask_width) best = maximum(best, mask_row[j]);
    const bool is_blind = warp_max(best) == -INF;
    auto score = [&](Int j) {
        return scores[i * width + j] + (is_blind ? 0 : mask_row[mask_width > 1 ? j : 0]);
    };"""
    + LARGEST_AND_TOTAL
    + """
    EACH(j, width)
        out[i * width + j] = weights[i * width + j] = exp(score(j) - largest) / total * !is_blind;
    """,
    by_warp=True,
)

BACKWARD = Program(
    "softmax_backward",
    "const T* g, const T* weights, T* grad, Int width",
    """
    T mean = 0;
    EACH(j, width) mean += g[i * width + j] * weights[i * width + j];
    mean = warp_sum(mean);
    EACH(j, width) grad[i * width + j] = weights[i * width + j] * (g[i * width + j] - mean);
    """,
    by_warp=True,
)


def _is_along_rows(a: Array, dim: Shape) -> bool:
    return dim == (a.ndim - 1,) and a.shape[-1] <= MAX_WIDTH


def _run(a: Array, as_log: bool) -> Array:
    SOFTMAX(a.size // a.shape[-1], a, out := empty(a), a.shape[-1], as_log)
    return out


@gpu_kernel(_softmax, SOFTMAX, when=_is_along_rows)
def softmax(a: Array, dim: Shape) -> Array:
    return _run(a, as_log=False)


@gpu_kernel(_log_softmax, SOFTMAX, when=_is_along_rows)
def log_softmax(a: Array, dim: Shape) -> Array:
    return _run(a, as_log=True)


def _suits(scores: Array, mask: Array) -> bool:
    return scores.ndim <= 4 and scores.shape[-1] <= MAX_WIDTH and mask.dtype == scores.dtype


@gpu_kernel(_masked_softmax, MASKED, BACKWARD, when=_suits)
def masked_softmax(scores: Array, mask: Array) -> tuple[Array, Vjp]:
    sizes, mask_sizes = (1, 1, *scores.shape)[-3:], (1, 1, 1, 1, *mask.shape)[-4:]
    rows, width = scores.size // sizes[-1], sizes[-1]
    out, weights = empty(scores), empty(scores)
    MASKED(rows, scores, mask, out, weights, *sizes, *mask_sizes)

    def vjp(g: Array, needed: Collection[str]) -> dict[str, Array]:
        BACKWARD(rows, g, weights, grad := empty(weights), width)
        return {"scores": grad, "mask": grad}

    return out, vjp
