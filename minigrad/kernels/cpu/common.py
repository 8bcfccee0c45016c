"""What several kernels share."""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.engine.fused import Vjp
from minigrad.kernels.cpu import threads
from minigrad.runtime.backend import SHORT_SUM, Array


def is_large(array: Any, size: int = 8192) -> bool:
    """Whether it has so many floats that a kernel gains time."""
    return type(array) is np.ndarray and array.size >= size and array.dtype.char in "fd"


def uses_blas(kernel: Callable[..., tuple[Array, Vjp]]) -> Callable[..., tuple[Array, Vjp]]:
    """Hold BLAS to one thread in both passes of a kernel, which shares the work itself."""

    @functools.wraps(kernel)
    def call(*arguments: Any) -> tuple[Array, Vjp]:
        out, vjp = threads.with_one_blas_thread(kernel, *arguments)
        return out, functools.partial(threads.with_one_blas_thread, vjp)

    return call


def column_sums(matrix: Array) -> Array:
    """BLAS is faster at this than `sum`, but adds one by one, so it gets a few rows at a time."""
    ones = np.ones(min(len(matrix), SHORT_SUM), matrix.dtype)
    if len(matrix) == len(ones):
        return ones @ matrix
    whole = len(matrix) - len(matrix) % len(ones)
    parts = ones @ matrix[:whole].reshape(-1, len(ones), matrix.shape[1])
    return column_sums(parts) + ones[: len(matrix) - whole] @ matrix[whole:]
