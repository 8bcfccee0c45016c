"""Cross-entropy of a batch of class indices, with a warp for each example."""

from collections.abc import Collection
from typing import Any

from minigrad.engine.fused import Vjp
from minigrad.kernels.cuda.program import MAX_WIDTH, Program, empty, gpu_kernel
from minigrad.kernels.cuda.softmax import LARGEST_AND_TOTAL
from minigrad.nn.losses import _check_labels, _cross_entropy
from minigrad.runtime.backend import Array

# `tally` has two rows: each example's loss, and whether it counts. `slopes` is d loss / d score.
CROSS_ENTROPY = Program(
    "cross_entropy",
    "const T* scores, const Int* target, T* tally, T* slopes, Int* labels, Int width, "
    "Int ignore_index, T smoothing",
    """
    auto score = [&](Int j) { return scores[i * width + j]; };"""
    + LARGEST_AND_TOTAL
    + """
    const bool counts = target[i] != ignore_index;
    T loss = 0;
    EACH(j, width) {
        const T wanted = (j == target[i]) * (1 - smoothing) + smoothing / width;
        if (wanted) loss += wanted * (log(total) - (score(j) - largest));  // 0 * inf would be NaN
        slopes[i * width + j] = (exp(score(j) - largest) / total - wanted) * counts;
    }
    loss = warp_sum(loss);
    if (LANE == 0) {
        tally[i] = counts ? loss : 0;
        tally[count + i] = counts;
        labels[i] = counts ? target[i] : 0;
    }
    """,
    by_warp=True,
)

# Where every label is ignored, the mean is 0 / 0, and its gradient is still 0.
BACKWARD = Program(
    "cross_entropy_backward",
    "const T* slopes, const T* g, const T* counted, T* grad, Int slopes_per_g",
    "grad[i] = slopes[i] * (g[i / slopes_per_g] / (counted ? maximum(*counted, 1) : 1));",
)


def _suits(input: Array, target: Array, weight: Array | None, *options: Any) -> bool:
    has_rows = input.ndim == 2 and input.shape[1] <= MAX_WIDTH
    return has_rows and target.dtype == "int64" and weight is None


@gpu_kernel(_cross_entropy, CROSS_ENTROPY, BACKWARD, when=_suits)
def cross_entropy(
    input: Array, target: Array, weight: None, ignore_index: int, reduction: str, smoothing: float
) -> tuple[Array, Vjp]:
    batch, classes = input.shape
    tally, slopes, labels = empty(input, (2, batch)), empty(input), empty(target)
    CROSS_ENTROPY(batch, input, target, tally, slopes, labels, classes, ignore_index, smoothing)
    _check_labels("cross_entropy", labels, classes)
    sums = tally.sum(axis=1)
    counted = sums[1] if reduction == "mean" else None

    def vjp(g: Array, needed: Collection[str]) -> dict[str, Array]:
        BACKWARD(slopes.size, slopes, g, counted, grad := empty(slopes), slopes.size // g.size)
        return {"input": grad}

    if reduction == "none":
        return tally[0], vjp
    return sums[0] if counted is None else sums[0] / counted, vjp
