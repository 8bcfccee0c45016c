"""Batches of sequences that differ in length: pad them, or pack them for a recurrent layer.

Given a padded batch, a recurrent layer runs on through the padding, and its last state is no longer
that of each sequence's end. Given a packed batch, it stops at each end.
"""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from minigrad.engine.apply import composite
from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.nn import checks
from minigrad.nn.checks import describe
from minigrad.nn.padding import pad_borders
from minigrad.ops import axes
from minigrad.ops.creation import tensor
from minigrad.ops.joining import stack
from minigrad.runtime import pytorch_names
from minigrad.runtime.backend import Array
from minigrad.runtime.errors import ShapeError

__all__ = ["PackedSequence", "pack_padded_sequence", "pad_packed_sequence", "pad_sequence"]
__getattr__ = pytorch_names.module_getattr("torch.nn.utils.rnn")


class PackedSequence(NamedTuple):
    """A batch without its padding: step 0 of all sequences, longest first, then step 1, and so on.

    >>> packed = nn.utils.rnn.pack_padded_sequence(mg.tensor([[1, 4], [2, 0], [3, 0]]), [3, 1])
    >>> packed.data, packed.batch_sizes
    (tensor([1, 4, 2, 3]), tensor([2, 1, 1]))
    """

    data: Tensor
    batch_sizes: Tensor  # how many sequences reach each step; always on the CPU
    sorted_indices: Tensor | None = None  # the batch's order by length, if it had to be sorted
    unsorted_indices: Tensor | None = None  # the inverse of that permutation

    def to(self, *targets: Any, **options: Any) -> "PackedSequence":
        """The same batch on another device, or with another dtype."""
        data = self.data.to(*targets, **options)
        orders = [None if order is None else order.to(data.device) for order in self[2:]]
        return PackedSequence(data, self.batch_sizes, *orders)


def running(batch_sizes: Tensor) -> Array:
    """`(steps, N)` on the CPU: whether each sequence, longest first, reaches each step."""
    counts = batch_sizes.numpy()
    return np.arange(counts[0]) < counts[:, None]


def pack(padded: Tensor, batch_sizes: Tensor) -> Tensor:
    """The data of a sorted batch `(steps, N, ...)`."""
    return padded.flatten(0, 1)[np.flatnonzero(running(batch_sizes))]


def unpack(data: Tensor, batch_sizes: Tensor, padding_value: float = 0) -> Tensor:
    """The reverse of `pack`. Every gap reads one extra row, which holds the padding."""
    is_real = running(batch_sizes)
    rows = np.where(is_real, is_real.cumsum().reshape(is_real.shape) - 1, len(data))
    return _pad_steps(data, (0, 1), padding_value)[rows]


def _pad_steps(sequence: Tensor, border: tuple[int, int], value: float) -> Tensor:
    return pad_borders(sequence, [border] + [(0, 0)] * (sequence.ndim - 1), value=value)


@composite
def pad_sequence(
    sequences: Sequence[Tensor],
    batch_first: bool = False,
    padding_value: float = 0.0,
    padding_side: str = "right",
) -> Tensor:
    """Pad sequences `(L, ...)` to the longest, and stack them: `(L, N, ...)`, or `(N, L, ...)`.

    >>> nn.utils.rnn.pad_sequence([mg.tensor([1, 2]), mg.tensor([3])], batch_first=True)
    tensor([[1, 2],
            [3, 0]])
    """
    sequences = list(sequences)
    for sequence in sequences:
        require_tensor("pad_sequence", sequence)
    on_the_right = checks.one_of("padding_side", padding_side, ("right", "left")) == "right"
    longest = max(map(len, sequences), default=0)
    borders = [(0, longest - len(x)) if on_the_right else (longest - len(x), 0) for x in sequences]
    padded = [_pad_steps(*pair, padding_value) for pair in zip(sequences, borders, strict=True)]
    return stack(padded, dim=0 if batch_first else 1)


@composite
def pack_padded_sequence(
    input: Tensor,
    lengths: Tensor | Sequence[int],
    batch_first: bool = False,
    enforce_sorted: bool = True,
) -> PackedSequence:
    """Drop the padding of `(L, N, ...)`. With `enforce_sorted=False`, any order of lengths will do.

    >>> packed = nn.utils.rnn.pack_padded_sequence(mg.ones(5, 2, 3), [5, 2])
    >>> output, h = nn.GRU(3, 8)(packed)
    >>> output.data.shape, h.shape
    ((7, 8), (1, 2, 8))
    """
    require_tensor("pack_padded_sequence", input)
    given = lengths.long().tolist() if isinstance(lengths, Tensor) else list(lengths)
    sizes = np.array(axes.sizes([given]), dtype=np.int64)
    steps, batch = input.shape[:2][:: -1 if batch_first else 1] if input.ndim > 1 else (0, 0)
    if not (0 < len(sizes) == batch and sizes.min() >= 1 and sizes.max() <= steps):
        raise ShapeError(
            f"with batch_first={batch_first}, {describe(input)} needs {batch} lengths from 1 to "
            f"{steps}, and got {np.array2string(sizes, threshold=12, separator=', ')}."
        )
    if enforce_sorted and (np.diff(sizes) > 0).any():
        raise ValueError("the lengths must come longest first, or else pass enforce_sorted=False.")
    padded = (input.transpose(0, 1) if batch_first else input)[: sizes.max()]
    batch_sizes = tensor((np.arange(sizes.max())[:, None] < sizes).sum(axis=1))
    if enforce_sorted:
        return PackedSequence(pack(padded, batch_sizes), batch_sizes)
    order = np.argsort(-sizes, kind="stable")
    indices = [tensor(x, device=input.device) for x in (order, np.argsort(order))]
    return PackedSequence(pack(padded[:, order], batch_sizes), batch_sizes, *indices)


@composite
def pad_packed_sequence(
    sequence: PackedSequence,
    batch_first: bool = False,
    padding_value: float = 0.0,
    total_length: int | None = None,
) -> tuple[Tensor, Tensor]:
    """Undo `pack_padded_sequence`: the padded batch in its first order, and the lengths.

    >>> packed = nn.utils.rnn.pack_padded_sequence(mg.tensor([[1, 3], [2, 9]]), [2, 1])
    >>> nn.utils.rnn.pad_packed_sequence(packed, batch_first=True)
    (tensor([[1, 2],
             [3, 0]]), tensor([2, 1]))
    """
    if not isinstance(sequence, PackedSequence):
        kind = type(sequence).__name__
        raise TypeError(f"pad_packed_sequence takes a PackedSequence, not a {kind}.")
    padded = unpack(sequence.data, sequence.batch_sizes, padding_value)
    lengths = tensor(running(sequence.batch_sizes).sum(axis=0))
    if total_length is not None:
        extra = checks.size("total_length", total_length, minimum=len(padded)) - len(padded)
        padded = _pad_steps(padded, (0, extra), padding_value)
    if (back := sequence.unsorted_indices) is not None:
        padded, lengths = padded[:, back], lengths[back.cpu()]
    return padded.transpose(0, 1) if batch_first else padded, lengths
