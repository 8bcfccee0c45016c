"""Two tricks that make an update faster on the CPU. No algorithm depends on them."""

from collections.abc import Callable, Iterable
from typing import Any

import numpy as np

from minigrad.kernels.cpu import threads
from minigrad.runtime.backend import Array

FLUSH_EVERY = 16  # steps


def in_blocks(
    update: Callable[..., None], options: dict[str, Any], arrays: dict[str, Array]
) -> None:
    """Update some rows at a time, so that the temporaries stay in cache and the cores share."""
    w = arrays["w"]
    if w.size <= threads.BLOCK or type(w) is not np.ndarray or not w.flags.c_contiguous:
        update(**options | arrays)
        return

    def update_rows(rows: slice) -> None:
        update(**options | {name: array[rows] for name, array in arrays.items()})

    threads.in_blocks(update_rows, w)


def flush_denormals(memory: Iterable[Array]) -> None:
    """Round to zero the numbers that are about to get too small for a normal float.

    The average gradient of a dead unit decays into the denormal range and stays there, and many
    CPUs take a hundred times longer over such a number.
    """
    for array in memory:
        if type(array) is np.ndarray:
            array *= np.abs(array) >= 1e6 * np.finfo(array.dtype).tiny
