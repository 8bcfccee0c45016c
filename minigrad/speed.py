"""The switch for the fast paths, and the one thing that we ask of the memory allocator."""

from collections.abc import Iterator
from contextlib import contextmanager

import numpy as np

from minigrad.runtime.observers import state


@contextmanager
def no_fast_paths() -> Iterator[None]:
    """Run every layer and optimizer by its plain definition, however large the tensors are.

    A large layer is otherwise one fused op. Use this to see its small ops in `draw` or `explain`.

    >>> with mg.no_fast_paths():
    ...     nn.Linear(784, 10)(mg.ones(64, 784)).grad_fn
    <AddBackward>
    """
    were_on, state.fast_paths = state.fast_paths, False
    try:
        yield
    finally:
        state.fast_paths = were_on


def keep_freed_memory() -> None:
    """Get the allocator to reuse large blocks, rather than fetch fresh pages at every step.

    glibc gives any block above a threshold straight back to the system, and faulting those pages
    in again can double a step's time. Freeing one block raises the threshold to its size, up to
    32 MB. The block is never touched, so this costs nothing, and other allocators ignore it.
    """
    np.empty(31 * 2**20, dtype=np.uint8)
