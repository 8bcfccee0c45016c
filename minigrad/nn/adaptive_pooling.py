"""Pool down to a given size, whatever the input's own: the windows adapt to it."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias

from minigrad.engine.apply import composite
from minigrad.engine.operands import require_floats
from minigrad.engine.tensor import Tensor
from minigrad.nn import checks
from minigrad.nn.convolution import require_images
from minigrad.nn.module import Module
from minigrad.ops import axes
from minigrad.ops.creation import arange
from minigrad.ops.joining import cat, stack

OutputSize: TypeAlias = int | Sequence[int | None]


def _counts(name: str, rank: int, input: Tensor, output_size: OutputSize) -> dict[int, int]:
    """The number of windows along each of the last axes."""
    require_images(name, rank, input)
    require_floats(name, input)
    counts = output_size if isinstance(output_size, Sequence) else [output_size] * rank
    if len(counts) != rank:
        raise ValueError(f"output_size must be one number or {rank}, not {output_size!r}.")
    return {
        dim: input.shape[dim] if count is None else checks.size("output_size", count)
        for dim, count in enumerate(counts, start=input.ndim - rank)
    }


def _windows(input: Tensor, dim: int, count: int) -> list[Tensor]:
    size = input.shape[dim]
    parts = [slice(i * size // count, math.ceil((i + 1) * size / count)) for i in range(count)]
    return [input[axes.along(dim, part)] for part in parts]


def average_down(input: Tensor, counts: dict[int, int]) -> Tensor:
    """The mean of a rectangle is the mean of its rows' means, so one axis can go at a time."""
    for dim, count in counts.items():
        if input.shape[dim] % count == 0:
            input = input.unflatten(dim, (count, input.shape[dim] // count)).mean(dim + 1)
        else:
            input = stack([window.mean(dim) for window in _windows(input, dim, count)], dim)
    return input


def _largest(input: Tensor, counts: dict[int, int], return_indices: bool) -> Any:
    """So can its maximum. With the last axis first, the first of a tie wins, row by row."""
    size = input.shape[-len(counts) :]
    places = arange(math.prod(size), device=input.device).reshape(size).expand(input.shape)
    for dim, count in reversed(counts.items()):
        found = [window.max(dim, keepdim=True) for window in _windows(input, dim, count)]
        pairs = zip(_windows(places, dim, count), found, strict=True)
        places = cat([window.gather(dim, best.indices) for window, best in pairs], dim)
        input = cat([best.values for best in found], dim)
    return (input, places) if return_indices else input


@composite
def adaptive_avg_pool1d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Average `(N, C, L)` down to a given length, whatever `L` is.

    >>> F.adaptive_avg_pool1d(mg.tensor([[[1.0, 2.0, 6.0]]]), 1)
    tensor([[[3.]]])
    """
    return average_down(input, _counts("adaptive_avg_pool1d", 1, input, output_size))


@composite
def adaptive_avg_pool2d(input: Tensor, output_size: OutputSize) -> Tensor:
    """Average `(N, C, H, W)` down to a given size, whatever its own. None keeps an axis.

    >>> F.adaptive_avg_pool2d(mg.ones(8, 3, 28, 31), (2, 2)).shape
    (8, 3, 2, 2)
    """
    return average_down(input, _counts("adaptive_avg_pool2d", 2, input, output_size))


@composite
def adaptive_max_pool1d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """The largest element of each of so many windows along `(N, C, L)`.

    >>> F.adaptive_max_pool1d(mg.tensor([[[1.0, 6.0, 2.0]]]), 1)
    tensor([[[6.]]])
    """
    return _largest(input, _counts("adaptive_max_pool1d", 1, input, output_size), return_indices)


@composite
def adaptive_max_pool2d(
    input: Tensor, output_size: OutputSize, return_indices: bool = False
) -> Any:
    """The largest element of each of so many windows of `(N, C, H, W)`.

    >>> F.adaptive_max_pool2d(mg.ones(8, 3, 28, 31), 2).shape
    (8, 3, 2, 2)
    """
    return _largest(input, _counts("adaptive_max_pool2d", 2, input, output_size), return_indices)


class _AdaptivePool(Module):
    def __init__(self, output_size: OutputSize) -> None:
        super().__init__()
        self.output_size = output_size

    def extra_repr(self) -> str:
        return f"output_size={self.output_size}"


class AdaptiveAvgPool1d(_AdaptivePool):
    """Average `(N, C, L)` down to a given length, whatever `L` is.

    >>> nn.AdaptiveAvgPool1d(1)(mg.zeros(8, 16, 10)).shape
    (8, 16, 1)
    """

    def forward(self, input: Tensor) -> Tensor:
        return adaptive_avg_pool1d(input, self.output_size)


class AdaptiveAvgPool2d(_AdaptivePool):
    """Average `(N, C, H, W)` down to a given size, so that a model takes images of any size.

    >>> nn.AdaptiveAvgPool2d(1)(mg.zeros(8, 16, 7, 9)).shape
    (8, 16, 1, 1)
    """

    def forward(self, input: Tensor) -> Tensor:
        return adaptive_avg_pool2d(input, self.output_size)


class _AdaptiveMaxPool(_AdaptivePool):
    def __init__(self, output_size: OutputSize, return_indices: bool = False) -> None:
        super().__init__(output_size)
        self.return_indices = return_indices


class AdaptiveMaxPool1d(_AdaptiveMaxPool):
    """Keep the largest element of each of so many windows of `(N, C, L)`.

    >>> nn.AdaptiveMaxPool1d(1)(mg.zeros(8, 16, 10)).shape
    (8, 16, 1)
    """

    def forward(self, input: Tensor) -> Any:
        return adaptive_max_pool1d(input, self.output_size, self.return_indices)


class AdaptiveMaxPool2d(_AdaptiveMaxPool):
    """Keep the largest element of each of so many windows of `(N, C, H, W)`.

    >>> nn.AdaptiveMaxPool2d(1)(mg.zeros(8, 16, 7, 9)).shape
    (8, 16, 1, 1)
    """

    def forward(self, input: Tensor) -> Any:
        return adaptive_max_pool2d(input, self.output_size, self.return_indices)
