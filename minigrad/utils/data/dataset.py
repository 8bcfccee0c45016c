"""A data set is anything with a length that gives an example for an index."""

import bisect
import itertools
import math
import numbers
import warnings
from collections.abc import Iterable, Iterator, Sequence
from typing import Any, Generic, TypeVar

from minigrad.engine.tensor import Tensor
from minigrad.ops.random import Generator, randperm
from minigrad.runtime.errors import DTypeError, ShapeError

Example = TypeVar("Example", covariant=True)


class Dataset(Generic[Example]):
    """The base of data sets. A subclass defines `__len__` and `__getitem__`."""

    def __getitem__(self, index: Any) -> Example:
        raise NotImplementedError(
            f"{type(self).__name__} needs a __getitem__(self, index) that returns one example."
        )

    def __add__(self, other: Any) -> "ConcatDataset":
        return ConcatDataset([self, other])


class IterableDataset(Dataset[Example]):
    """The base of data sets that are a stream, with no indices. A subclass defines `__iter__`."""

    def __iter__(self) -> Iterator[Example]:
        raise NotImplementedError(f"{type(self).__name__} needs an __iter__ that gives examples.")

    def __add__(self, other: Any) -> Any:
        return ChainDataset([self, other])


class ChainDataset(IterableDataset[Any]):
    """Several streams, one after the other."""

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = list(datasets)

    def __iter__(self) -> Iterator[Any]:
        return itertools.chain(*self.datasets)

    def __len__(self) -> int:
        return sum(map(len, self.datasets))


class TensorDataset(Dataset[tuple[Tensor, ...]]):
    """Example `i` is row `i` of each tensor.

    >>> from minigrad.utils.data import TensorDataset
    >>> TensorDataset(mg.eye(3), mg.tensor([7, 8, 9]))[1]
    (tensor([0., 1., 0.]), tensor(8))
    """

    def __init__(self, *tensors: Tensor) -> None:
        for tensor in tensors:
            if not isinstance(tensor, Tensor):
                raise DTypeError(
                    f"TensorDataset takes tensors, not a {type(tensor).__name__}. "
                    "Convert each with mg.tensor, as in TensorDataset(mg.tensor(x), mg.tensor(y))."
                )
        shapes = [tensor.shape for tensor in tensors]
        if () in shapes or len({shape[0] for shape in shapes}) != 1:
            raise ShapeError(
                "TensorDataset needs tensors with a row for each example, so with the same "
                f"first size, but got the shapes {shapes}."
            )
        self.tensors = tensors

    def __getitem__(self, index: Any) -> tuple[Tensor, ...]:
        return tuple(tensor[index] for tensor in self.tensors)

    def __len__(self) -> int:
        return len(self.tensors[0])

    def __repr__(self) -> str:
        described = ", ".join(f"{tensor.shape} {tensor.dtype}" for tensor in self.tensors)
        return f"{type(self).__name__}({described})"


class Subset(Dataset[Any]):
    """The examples of a data set at some of its indices. Nothing is copied.

    >>> from minigrad.utils.data import Subset
    >>> list(Subset("abcde", [4, 0]))
    ['e', 'a']
    """

    def __init__(self, dataset: Any, indices: Sequence[int] | Tensor) -> None:
        kind = getattr(getattr(indices, "dtype", None), "kind", "i")
        if kind not in "iu":
            raise DTypeError(
                "Subset takes integer indices. For a mask, pass mg.nonzero(mask).flatten()."
            )
        self.dataset, self.indices = dataset, indices

    def __getitem__(self, index: Any) -> Any:
        if isinstance(index, list):
            return self.dataset[[self.indices[i] for i in index]]
        return self.dataset[self.indices[index]]

    def __len__(self) -> int:
        return len(self.indices)


class ConcatDataset(Dataset[Any]):
    """Several data sets, one after the other. `first + second` makes one too.

    >>> from minigrad.utils.data import ConcatDataset
    >>> list(ConcatDataset(["ab", "c"]))
    ['a', 'b', 'c']
    """

    def __init__(self, datasets: Iterable[Any]) -> None:
        self.datasets = list(datasets)
        self.cumulative_sizes = list(itertools.accumulate(map(len, self.datasets)))

    def __getitem__(self, index: int) -> Any:
        if not -len(self) <= index < len(self):
            raise IndexError(f"index {index} is out of range for {len(self)} examples.")
        index = index % len(self)
        part = bisect.bisect_right(self.cumulative_sizes, index)
        return self.datasets[part][index - self.cumulative_sizes[part - 1] if part else index]

    def __len__(self) -> int:
        return self.cumulative_sizes[-1] if self.datasets else 0


def random_split(
    dataset: Any, lengths: Sequence[int | float], generator: Generator | None = None
) -> list[Subset]:
    """Deal the examples at random into parts. `lengths` are counts, or fractions that sum to 1.

    >>> from minigrad.utils.data import random_split
    >>> [len(part) for part in random_split(range(10), [0.8, 0.2])]
    [8, 2]
    """
    counts = _as_counts(lengths, len(dataset))
    order = randperm(len(dataset), generator=generator).tolist()
    edges = itertools.accumulate(counts, initial=0)
    return [Subset(dataset, order[start:stop]) for start, stop in itertools.pairwise(edges)]


def _as_counts(lengths: Sequence[int | float], total: int) -> list[int]:
    if min(lengths, default=0) >= 0 and math.isclose(sum(lengths), 1):
        counts = [math.floor(total * fraction) for fraction in lengths]
        for left_over in range(total - sum(counts)):
            counts[left_over % len(counts)] += 1
        if 0 in counts:
            warnings.warn(f"part {counts.index(0)} of the split is empty.", stacklevel=3)
        return counts
    if sum(lengths) == total and all(isinstance(n, numbers.Integral) and n >= 0 for n in lengths):
        return [int(length) for length in lengths]
    raise ValueError(
        f"random_split needs whole counts that sum to the {total} examples, or fractions that "
        f"sum to 1, but got {list(lengths)}."
    )
