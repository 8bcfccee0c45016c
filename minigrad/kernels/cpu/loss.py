"""Cross-entropy: the mean over a batch of class indices, with no option set and none ignored."""

from collections.abc import Collection
from typing import Any

import numpy as np

from minigrad.engine.dispatch import kernel
from minigrad.engine.fused import Vjp
from minigrad.kernels.cpu.common import is_large
from minigrad.nn.losses import _cross_entropy
from minigrad.runtime.backend import SHORT_SUM, Array


def _suits(
    input: Array, target: Array, weight: Any, ignore_index: int, reduction: str, smoothing: float
) -> bool:
    is_plain = weight is None and reduction == "mean" and not smoothing and ignore_index < 0
    return (
        is_plain
        and is_large(input, 256)
        and input.ndim == 2
        and target.dtype == np.int64
        and target.view(np.uint64).max() < input.shape[1]  # read so, a negative one is huge
    )


@kernel(_cross_entropy, "cpu", when=_suits)
def cross_entropy(input: Array, target: Array, *options: Any) -> tuple[Array, Vjp]:
    # A column for each example. NumPy is slow along short runs of memory, and adds precisely only
    # along the axis that is last in memory. So many classes go last, and a few go first.
    scores = input.T.copy("F" if input.shape[1] > SHORT_SUM else "C")
    scores -= np.maximum.reduce(scores)
    labelled = target, np.arange(len(target))
    picked = scores[labelled]
    weights = np.exp(scores, out=scores)
    totals = np.add.reduce(weights)

    def vjp(g: Array, needed: Collection[str]) -> dict[str, Array]:
        scale = float(g) / len(target)
        grad = weights * (scale / totals)
        grad[labelled] -= scale
        return {"input": grad.T}

    return np.array(np.add.reduce(np.log(totals) - picked) / len(target), input.dtype), vjp
