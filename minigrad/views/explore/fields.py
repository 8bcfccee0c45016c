"""Receptive fields: the rectangle of the input picture on which each cell of a map depends.

Rows and columns can be followed apart. For each, a field is a matrix of booleans that says which of
the picture's rows (or columns) each of the map's can see. An op's own such matrix, times that of
its argument, gives that of its result.
"""

from collections.abc import Sequence
from typing import TypeAlias

import numpy as np

from minigrad.engine import Tensor
from minigrad.nn import functional
from minigrad.nn.checks import sizes
from minigrad.runtime.backend import Array
from minigrad.views.explore.arithmetic import ELEMENTWISE, options_of, our_op, window_of
from minigrad.views.explore.trace import Activation

Field: TypeAlias = list[Array]  # for the rows and for the columns

# Where the map keeps its size, these leave each cell in its place.
IN_PLACE = {"cat", "stack", "clone", "contiguous", "to", "reshape", "view", "squeeze", "unsqueeze"}
RESAMPLERS = {"adaptive_avg_pool2d", "adaptive_max_pool2d", "interpolate", "pad"}
MAX_PROBE = 2**22  # elements


def receptive_fields(
    picture: Activation, activations: Sequence[Activation]
) -> dict[Activation, Field]:
    """A map has none if an op on the way to it moves cells in a way that is not known here."""
    fields = {picture: [np.eye(size, dtype=np.float32) for size in picture.value.shape[-2:]]}
    for activation in activations:
        sources = [x for x in activation.sources if x.is_from_input]
        if activation.value.ndim < 3 or not sources or not all(x in fields for x in sources):
            continue
        steps = [_steps(activation, source) for source in sources]
        if all(steps):
            pairs = list(zip(steps, sources, strict=True))
            reach = [sum(step[i] @ fields[x][i] for step, x in pairs) for i in (0, 1)]
            fields[activation] = [np.sign(matrix) for matrix in reach]
    return fields


def bounds(field: Field) -> list[list[list[int]]]:
    """For each axis, where each cell's view starts and stops. It is empty if all is padding."""
    return [
        [
            seen.argmax(1).tolist(),
            (seen * np.arange(1, seen.shape[1] + 1)).max(1).astype(int).tolist(),
        ]
        for seen in field
    ]


def _steps(result: Activation, source: Activation) -> Field:
    """What each row and column of an op's result reads of one argument, if that is known."""
    op = our_op(result)
    axes = list(enumerate(zip(result.value.shape[-2:], source.value.shape[-2:], strict=True)))
    is_pointwise = op in ELEMENTWISE or (op == "batch_norm" and not options_of(result)["training"])
    if is_pointwise or (op in IN_PLACE and all(new == old for _, (new, old) in axes)):
        same = [np.eye(old, dtype=np.float32) for _, (_, old) in axes]
        return [np.broadcast_to(same[i], shape) for i, shape in axes]
    if source is not result.arguments[0]:
        return []
    if op in ("conv2d", "max_pool2d", "avg_pool2d"):
        window = window_of(result).values()
        return [_windows(*shape, *(pair[i] for pair in window)) for i, shape in axes]
    if op == "conv_transpose2d":
        given = options_of(result)
        window_ = [sizes(name, given[name], 2, 0) for name in ("stride", "dilation", "padding")]
        window_.insert(0, getattr(given["weight"], "value", given["weight"]).shape[2:])
        return [_windows(old, new, *(pair[i] for pair in window_)).T for i, (new, old) in axes]
    return _probed(result, source) if op in RESAMPLERS else []


def _windows(count: int, size: int, kernel: int, stride: int, dilation: int, padding: int) -> Array:
    offsets = np.arange(size) - (np.arange(count)[:, None] * stride - padding)
    return np.isin(offsets, np.arange(kernel) * dilation).astype(np.float32)


def _probed(result: Activation, source: Activation) -> Field:
    """Give the op one lit row in each channel, and see where each turns up. Then the columns."""
    height, width = source.value.shape[-2:]
    is_across_channels = result.value.shape[:-2] != source.value.shape[:-2]
    largest = max(height * width, result.value[(0,) * (result.value.ndim - 2)].size)
    if source.value.ndim != 4 or is_across_channels or max(height, width) * largest > MAX_PROBE:
        return []

    def run(probe: Array) -> Array:
        op = getattr(functional, result.op)
        return op(Tensor._wrap(probe[None].copy()), *result.arguments[1:]).array[0]

    steps = []
    for axis, lit in ((2, np.eye(height)[:, :, None]), (1, np.eye(width)[:, None, :])):
        probe = np.broadcast_to(lit, (len(lit), height, width))
        steps.append((run(probe) != run(0 * probe)).any(axis).T.astype(np.float32))
    return steps
