"""A sampler is an iterable of indices. A `DataLoader` goes through it once in each epoch."""

from collections.abc import Iterator, Sequence

from minigrad.engine.tensor import Tensor
from minigrad.ops.creation import tensor
from minigrad.ops.random import Generator, multinomial, randperm
from minigrad.runtime import dtypes
from minigrad.runtime.errors import ShapeError


class SubsetRandomSampler:
    """The given indices, in a new order for each epoch.

    >>> from minigrad.utils.data import SubsetRandomSampler
    >>> sorted(SubsetRandomSampler([7, 2, 4]))
    [2, 4, 7]
    """

    def __init__(self, indices: Sequence[int] | Tensor, generator: Generator | None = None) -> None:
        self.indices, self.generator = indices, generator

    def __iter__(self) -> Iterator[int]:
        indices = self.indices.tolist() if isinstance(self.indices, Tensor) else self.indices
        return (indices[i] for i in randperm(len(self), generator=self.generator).tolist())

    def __len__(self) -> int:
        return len(self.indices)


class WeightedRandomSampler:
    """`num_samples` indices, each as likely as its weight: a way to balance rare classes.

    >>> from minigrad.utils.data import WeightedRandomSampler
    >>> list(WeightedRandomSampler([0, 0, 1], num_samples=2))
    [2, 2]
    """

    def __init__(
        self,
        weights: Sequence[float] | Tensor,
        num_samples: int,
        replacement: bool = True,
        generator: Generator | None = None,
    ) -> None:
        self.weights = tensor(weights, dtype=dtypes.float64, device="cpu")
        if self.weights.ndim != 1:
            raise ShapeError(f"give one weight for each example, not shape {self.weights.shape}.")
        self.num_samples, self.replacement, self.generator = num_samples, replacement, generator

    def __iter__(self) -> Iterator[int]:
        drawn = multinomial(self.weights, len(self), self.replacement, generator=self.generator)
        return iter(drawn.tolist())

    def __len__(self) -> int:
        return self.num_samples
