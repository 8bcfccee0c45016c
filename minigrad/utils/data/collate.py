"""Turn a list of examples into one batch."""

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from minigrad.engine.tensor import Tensor
from minigrad.ops.creation import as_tensor, tensor
from minigrad.ops.joining import stack
from minigrad.runtime import backend, dtypes
from minigrad.runtime.errors import DTypeError, ShapeError


def default_collate(batch: Sequence[Any]) -> Any:
    """Stack examples along a new first axis, field by field where they are tuples or dicts.

    As in PyTorch, Python's floats become float64, and strings stay as they are.

    >>> from minigrad.utils.data import default_collate
    >>> default_collate([(mg.zeros(2), 7), (mg.ones(2), 8)])
    [tensor([[0., 0.],
             [1., 1.]]), tensor([7, 8])]
    """
    first = batch[0]
    if isinstance(first, str | bytes):
        return batch
    if isinstance(first, Tensor | np.generic) or backend.is_array(first):
        return _stack_examples([as_tensor(example) for example in batch])
    if isinstance(first, int | float):
        return tensor(list(batch), dtype=dtypes.float64 if isinstance(first, float) else None)
    if isinstance(first, Mapping):
        return {key: default_collate([example[key] for example in batch]) for key in first}
    if isinstance(first, Sequence):
        _require_alike([len(example) for example in batch], "length")
        return _like(first, [default_collate(field) for field in zip(*batch, strict=True)])
    raise DTypeError(
        f"cannot batch a {type(first).__name__}. Have the data set give tensors, arrays, numbers "
        "or strings, or tuples, lists and dicts of them, or pass a collate_fn."
    )


def convert(example: Any) -> Any:
    """One example, not batched, with its arrays as tensors."""
    if isinstance(example, str | bytes):
        return example
    if isinstance(example, np.generic) or backend.is_array(example):
        return as_tensor(example)
    if isinstance(example, Mapping):
        return {key: convert(field) for key, field in example.items()}
    if isinstance(example, Sequence):
        return _like(example, [convert(field) for field in example])
    return example


def _stack_examples(tensors: list[Tensor]) -> Tensor:
    _require_alike([example.shape for example in tensors], "shape")
    return stack(tensors)


def _require_alike(sizes: list[Any], what: str) -> None:
    for position, size in enumerate(sizes):
        if size != sizes[0]:
            raise ShapeError(
                f"cannot batch examples of {what} {sizes[0]} and {size} (numbers 0 and {position} "
                "of this batch). Pad or resize them, in the data set or in a collate_fn."
            )


def _like(example: Any, fields: list[Any]) -> Any:
    """A named tuple keeps its type. Any other sequence becomes a list."""
    return type(example)(*fields) if hasattr(example, "_fields") else fields
