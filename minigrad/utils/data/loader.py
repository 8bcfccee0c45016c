"""`DataLoader`: choose an order, cut it into batches, and fetch each."""

import contextlib
from collections.abc import Callable, Iterable, Iterator, Sequence
from typing import Any, NoReturn

import numpy as np

from minigrad.engine.tensor import Tensor
from minigrad.ops.random import Generator
from minigrad.runtime import backend
from minigrad.runtime.backend import Array
from minigrad.utils.data.collate import convert, default_collate
from minigrad.utils.data.dataset import IterableDataset, Subset, TensorDataset
from minigrad.utils.data.sampler import BatchSampler, RandomSampler, SequentialSampler


class DataLoader:
    """Go through a data set in batches. Each loop over the loader is one epoch.

    `shuffle` draws a new order for each epoch, from `generator` or else from the generator that
    `mg.manual_seed` sets. `drop_last` leaves out a final, smaller batch. `collate_fn` turns a list
    of examples into a batch. For an order of your own, `sampler` is an iterable of indices and
    `batch_sampler` one of lists of indices. With `batch_size=None`, examples come one by one.

    A batch is on the device of the data. PyTorch's options for workers and for pinned memory are
    accepted and change nothing. There are no worker processes, so `worker_init_fn` is never called.

    >>> from minigrad.utils.data import DataLoader, TensorDataset
    >>> list(DataLoader(TensorDataset(mg.arange(5)), batch_size=3))
    [[tensor([0, 1, 2])], [tensor([3, 4])]]
    """

    def __init__(
        self,
        dataset: Any,
        batch_size: int | None = 1,
        shuffle: bool | None = None,
        sampler: Iterable[int] | None = None,
        batch_sampler: Iterable[Sequence[int]] | None = None,
        num_workers: int = 0,
        collate_fn: Callable[[Any], Any] | None = None,
        pin_memory: bool = False,
        drop_last: bool = False,
        timeout: float = 0,
        worker_init_fn: Callable[[int], object] | None = None,
        multiprocessing_context: object = None,
        generator: Generator | None = None,
        *,
        prefetch_factor: int | None = None,
        persistent_workers: bool = False,
        pin_memory_device: str = "",
        in_order: bool = True,
    ) -> None:
        has_order = sampler is not None or batch_sampler is not None
        if not isinstance(dataset, IterableDataset):
            _check_dataset(dataset, needs_length=not has_order)
        elif shuffle or has_order:
            raise ValueError(
                "an IterableDataset has its own order. Leave out shuffle and samplers."
            )
        if batch_size is None and drop_last:
            raise ValueError("drop_last needs a batch_size.")
        if shuffle and sampler is not None:
            raise ValueError("a sampler sets the order itself. Leave out shuffle=True.")
        if batch_sampler is not None:
            if batch_size != 1 or shuffle or sampler is not None or drop_last:
                raise ValueError(
                    "a batch_sampler makes the batches itself. "
                    "Leave out batch_size, shuffle, sampler and drop_last."
                )
            batch_size = None
        if isinstance(dataset, IterableDataset):
            sampler = dataset  # its examples stand in for their indices
        elif sampler is None:
            sampler = (
                RandomSampler(dataset, generator=generator)
                if shuffle
                else SequentialSampler(dataset)
            )
        if batch_size is not None:
            batch_sampler = BatchSampler(sampler, batch_size, drop_last)
        self.dataset, self.batch_size, self.drop_last = dataset, batch_size, drop_last
        self.sampler: Any = sampler
        self.batch_sampler: Any = batch_sampler
        self.generator, self.num_workers, self.pin_memory = generator, num_workers, pin_memory
        self.collate_fn = collate_fn or (convert if batch_sampler is None else default_collate)

    def __len__(self) -> int:
        return len(self.sampler if self.batch_sampler is None else self.batch_sampler)

    def __iter__(self) -> Iterator[Any]:
        return _Epoch(self, self._batches())

    def __getitem__(self, index: Any) -> NoReturn:
        raise TypeError(
            "a DataLoader can only be looped over. For its first batch use next(iter(loader)), "
            "and for one example loader.dataset[i]."
        )

    def _batches(self) -> Iterator[Any]:
        order = self.sampler if self.batch_sampler is None else self.batch_sampler
        if isinstance(self.dataset, IterableDataset):
            return map(self.collate_fn, order)
        if self.batch_sampler is None:
            return (self.collate_fn(self.dataset[index]) for index in order)
        fetch = _batch_indexer(self.dataset) if self.collate_fn is default_collate else None
        return map(fetch or self._fetch_one_by_one, order)

    def _fetch_one_by_one(self, indices: Sequence[int]) -> Any:
        return self.collate_fn([self.dataset[index] for index in indices])


def get_worker_info() -> None:
    """None, which means the main process: all loading happens there."""


class _Epoch(Iterator[Any]):
    """The batches of one epoch, with a length, as in PyTorch."""

    def __init__(self, loader: DataLoader, batches: Iterator[Any]) -> None:
        self._loader, self._batches = loader, batches

    def __next__(self) -> Any:
        return next(self._batches)

    def __len__(self) -> int:
        return len(self._loader)


def _batch_indexer(dataset: Any) -> Callable[[Any], list[Tensor]] | None:
    """A faster way to the same batch, where the examples are rows of tensors: index each once.

    A subclass with a `__getitem__` of its own may change its examples, so it gets no short cut.
    """
    get_item = type(dataset).__getitem__
    if get_item is TensorDataset.__getitem__:
        return lambda indices: _rows_of(dataset.tensors, _on_host(indices))
    if get_item is Subset.__getitem__ and (index_batch := _batch_indexer(dataset.dataset)):
        rows = _on_host(dataset.indices)
        return lambda indices: index_batch(rows[_on_host(indices)])
    return None


def _rows_of(tensors: Sequence[Tensor], rows: Array) -> list[Tensor]:
    if rows.dtype.kind == "i" and not any(x.requires_grad or x.is_cuda for x in tensors):
        with contextlib.suppress(IndexError):  # indexing the tensors gives a better message
            return [Tensor._wrap(_take(tensor.array, rows)) for tensor in tensors]
    return [tensor[rows] for tensor in tensors]


def _take(array: Array, rows: Array) -> Array:
    """`take` is quicker than indexing, but would first copy all of a non-contiguous array."""
    return array.take(rows, axis=0) if array.flags.c_contiguous else array[rows]


def _on_host(indices: Any) -> Array:
    """On the host, indices can be checked without waiting for a GPU."""
    return backend.to_host(indices.array) if isinstance(indices, Tensor) else np.asarray(indices)


def _check_dataset(dataset: Any, needs_length: bool) -> None:
    for method in ("__getitem__", "__len__") if needs_length else ("__getitem__",):
        if not hasattr(type(dataset), method):
            raise TypeError(
                f"DataLoader needs a data set with {method}, which {type(dataset).__name__} lacks. "
                "Define it, subclass IterableDataset, or gather the examples with list(...)."
            )
