"""The primitives under convolution and pooling: cut out sliding windows, and add them back.

A window slides over the last axes of an array. Rather than visit each of its many positions, both
ops visit each of its few cells: what one cell sees on its whole way is a single strided slice.

    a = [1, 2, 3, 4], kernel 2      cell 0 sees a[0:3] = [1, 2, 3]
                                    cell 1 sees a[1:4] = [2, 3, 4]

`unfold` and `fold` are each other's gradient: an element that several windows saw gets the sum of
their gradients.
"""

import itertools
from collections.abc import Iterator

from minigrad.engine.apply import op
from minigrad.engine.dispatch import dispatched
from minigrad.engine.op import Rule
from minigrad.engine.samples import Sample
from minigrad.ops.selection import Key
from minigrad.runtime.backend import Array, Shape, xp


def spans(kernel: Shape, dilation: Shape) -> Shape:
    """How far a window reaches along each axis, with the gaps between its cells."""
    return tuple([gap * (cells - 1) + 1 for cells, gap in zip(kernel, dilation, strict=True)])


def positions(shape: Shape, kernel: Shape, stride: Shape, dilation: Shape) -> Shape:
    """How many places a window can take along each of the last axes."""
    axes = zip(shape[-len(kernel) :], spans(kernel, dilation), stride, strict=True)
    return tuple([(size - span) // step + 1 for size, span, step in axes])


def _cells(
    shape: Shape, kernel: Shape, stride: Shape, dilation: Shape
) -> Iterator[tuple[Shape, Key]]:
    """Each cell of the window, and the slice of the array that it sees."""
    counts = positions(shape, kernel, stride, dilation)
    for cell in itertools.product(*map(range, kernel)):
        seen = [
            slice(offset * gap, offset * gap + count * step, step)
            for offset, gap, count, step in zip(cell, dilation, counts, stride, strict=True)
        ]
        yield cell, (..., *seen)


@op(
    a=Rule(
        lambda g, kernel, stride, dilation, a_shape: fold(g, kernel, stride, dilation, a_shape),
        "fold({g}, {kernel}, {stride}, {dilation}, {a_shape})",
    ),
    samples=[
        Sample((2, 5), kernel=(2,), stride=(1,), dilation=(2,)),
        Sample((2, 4, 6), kernel=(2, 3), stride=(1, 2), dilation=(1, 1)),
    ],
    promotion=None,
)
@dispatched
def unfold(a: Array, kernel: Shape, stride: Shape, dilation: Shape) -> Array:
    """All windows. `(..., H, W)` becomes `(kernel rows, kernel columns, ..., rows, columns)`."""
    counts = positions(a.shape, kernel, stride, dilation)
    windows = xp(a).empty((*kernel, *a.shape[: -len(kernel)], *counts), dtype=a.dtype)
    for cell, seen in _cells(a.shape, kernel, stride, dilation):
        windows[cell] = a[seen]
    return windows


@op(
    a=Rule(
        lambda g, kernel, stride, dilation: unfold(g, kernel, stride, dilation),
        "unfold({g}, {kernel}, {stride}, {dilation})",
    ),
    samples=[
        Sample((2, 2, 3), kernel=(2,), stride=(1,), dilation=(2,), shape=(2, 5)),
        Sample((2, 3, 2, 3, 2), kernel=(2, 3), stride=(1, 2), dilation=(1, 1), shape=(2, 4, 6)),
    ],
    promotion=None,
)
@dispatched
def fold(a: Array, kernel: Shape, stride: Shape, dilation: Shape, shape: Shape) -> Array:
    """Zeros of this shape, with each window added where `unfold` would have cut it out."""
    total = xp(a).zeros(shape, dtype=a.dtype)
    for cell, seen in _cells(shape, kernel, stride, dilation):
        part = total[seen]
        part += a[cell]
    return total
