"""How the kernels for images lay out memory: as (channel, row, column, batch).

They hand out a transposed view. With the batch innermost, even a window of one pixel is a long run
of memory, which NumPy copies and compares quickly. Elementwise ops keep this order, so it lasts
from layer to layer.
"""

from minigrad.runtime.backend import Array


def batch_last(images: Array) -> Array:
    return images.transpose(1, 2, 3, 0)


def batch_first(images: Array) -> Array:
    return images.transpose(3, 0, 1, 2)
