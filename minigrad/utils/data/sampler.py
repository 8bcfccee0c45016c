"""A sampler is an iterable of indices. A `DataLoader` goes through it once in each epoch."""

import itertools
import numbers
from collections.abc import Iterable, Iterator, Sequence, Sized
from typing import Any, Generic, TypeVar

from minigrad.engine.tensor import Tensor
from minigrad.ops.axes import whole_number
from minigrad.ops.creation import tensor
from minigrad.ops.random import Generator, multinomial, randperm, stream
from minigrad.runtime import dtypes
from minigrad.runtime.errors import ShapeError

Index = TypeVar("Index", covariant=True)


class Sampler(Generic[Index]):
    """The base of samplers. A subclass defines `__iter__`, and usually `__len__`."""

    def __iter__(self) -> Iterator[Index]:
        raise NotImplementedError(f"{type(self).__name__} needs an __iter__ that gives indices.")


class SequentialSampler(Sampler[int]):
    """Every index of a data set, in order."""

    def __init__(self, data_source: Sized) -> None:
        self.data_source = data_source

    def __iter__(self) -> Iterator[int]:
        return iter(range(len(self)))

    def __len__(self) -> int:
        return len(self.data_source)


class RandomSampler(Sampler[int]):
    """The indices of a data set in a new order for each epoch, or `num_samples` of them.

    Without `replacement`, no index comes again before all have come.

    >>> from minigrad.utils.data import RandomSampler
    >>> sorted(RandomSampler("abc"))
    [0, 1, 2]
    """

    def __init__(
        self,
        data_source: Sized,
        replacement: bool = False,
        num_samples: int | None = None,
        generator: Generator | None = None,
    ) -> None:
        self.data_source, self.replacement, self.generator = data_source, replacement, generator
        self._num_samples = num_samples
        if (
            num_samples is not None
            and min(whole_number(num_samples, "num_samples"), len(data_source)) < 1
        ):
            raise ValueError(f"cannot draw {num_samples} of {len(data_source)} examples.")

    @property
    def num_samples(self) -> int:
        """How many indices an epoch has."""
        return len(self.data_source) if self._num_samples is None else self._num_samples

    def __iter__(self) -> Iterator[int]:
        size, rng = len(self.data_source), stream(self.generator)
        for done in range(0, len(self), size or 1):  # a round at a time, as num_samples may be huge
            drawn = rng.integers(size, size=size) if self.replacement else rng.permutation(size)
            yield from drawn[: len(self) - done].tolist()

    def __len__(self) -> int:
        return self.num_samples


class BatchSampler(Sampler[list[int]]):
    """Another sampler's indices, in lists of `batch_size`.

    >>> from minigrad.utils.data import BatchSampler
    >>> list(BatchSampler(range(3), 2, drop_last=False))
    [[0, 1], [2]]
    """

    def __init__(self, sampler: Iterable[Any], batch_size: int, drop_last: bool) -> None:
        if not isinstance(batch_size, numbers.Integral) or batch_size is True or batch_size < 1:
            raise ValueError(f"batch_size must be a positive integer, not {batch_size!r}.")
        self.sampler: Iterable[Any] = sampler
        self.batch_size: int = batch_size
        self.drop_last: bool = drop_last

    def __iter__(self) -> Iterator[list[int]]:
        order = iter(self.sampler)
        while indices := list(itertools.islice(order, self.batch_size)):
            if len(indices) == self.batch_size or not self.drop_last:
                yield indices

    def __len__(self) -> int:
        full, left_over = divmod(len(self.sampler), self.batch_size)  # type: ignore[arg-type]
        return full + 1 if left_over and not self.drop_last else full


class SubsetRandomSampler(Sampler[int]):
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


class WeightedRandomSampler(Sampler[int]):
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
