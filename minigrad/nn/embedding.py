"""Two ways to turn ids into vectors: look them up in a learned table, or make them one-hot."""

from typing import Any, Self

from minigrad.engine.apply import composite
from minigrad.engine.operands import on_one_device
from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.nn import checks, init
from minigrad.nn.checks import describe
from minigrad.nn.module import Module
from minigrad.nn.parameter import Parameter, zero_parameter
from minigrad.ops.creation import arange
from minigrad.ops.piecewise import where
from minigrad.runtime import backend
from minigrad.runtime.backend import DeviceLike
from minigrad.runtime.errors import DTypeError, ShapeError
from minigrad.runtime.grad_mode import no_grad


def _require_ids(name: str, ids: Tensor) -> None:
    require_tensor(name, ids)
    if ids.dtype.kind not in "iu":
        raise DTypeError(
            f"{name} takes integer ids, but {describe(ids)} is {ids.dtype}. Use .long()."
        )


def _require_table(weight: Tensor) -> None:
    require_tensor("embedding's weight", weight)
    if weight.ndim != 2:
        raise ShapeError(
            f"embedding needs a row for each id, and got {describe(weight, 'weight')}."
        )


def _read_padding_idx(padding_idx: int | None, rows: int) -> int | None:
    if padding_idx is not None and not -rows <= padding_idx < rows:
        raise ValueError(f"padding_idx {padding_idx} is none of the table's {rows} rows.")
    return None if padding_idx is None else padding_idx % rows


def _refuse_sparse(sparse: bool) -> None:
    if sparse:
        raise ValueError("minigrad has no sparse gradients. Leave out sparse=True.")


@composite
def embedding(
    input: Tensor,
    weight: Tensor,
    padding_idx: int | None = None,
    max_norm: float | None = None,
    norm_type: float = 2.0,
    scale_grad_by_freq: bool = False,
    sparse: bool = False,
) -> Tensor:
    """`weight[input]`: the table's row for each id. A row gets a gradient for each of its uses.

    The row `padding_idx` gets none, and `scale_grad_by_freq` averages over the uses. A row that
    is read and is longer than `max_norm` is first shortened, in place.

    >>> F.embedding(mg.tensor([1, 1]), mg.tensor([[0.0, 1.0], [2.0, 3.0]]))
    tensor([[2., 3.],
            [2., 3.]])
    """
    _require_ids("embedding", input)
    _require_table(weight)
    _refuse_sparse(sparse)
    on_one_device("embedding", [input, weight])
    rows, ids = len(weight), input.flatten().long()
    padding_idx = _read_padding_idx(padding_idx, rows)
    message = (
        f"embedding got the id {{value}}, but its table has rows 0 to {rows - 1}. "
        "num_embeddings must be above the largest id: the size of the vocabulary."
    )
    backend.check_range(ids.array, 0, rows, message)
    if max_norm is not None:
        _renorm(weight, _counts(ids, weight) > 0, max_norm, norm_type)

    vectors = weight[ids]
    if scale_grad_by_freq:  # The difference is zero, so dividing it changes only the gradient.
        constant = _without_grad(vectors)
        vectors = constant + (vectors - constant) / _counts(ids, weight)[ids].unsqueeze(1)
    if padding_idx is not None:
        vectors = where((ids == padding_idx).unsqueeze(1), _without_grad(vectors), vectors)
    return vectors.reshape(*input.shape, weight.shape[1])


@no_grad
def _without_grad(vectors: Tensor) -> Tensor:
    return vectors.clone()


def _counts(ids: Tensor, weight: Tensor) -> Tensor:
    return weight.new_zeros(len(weight)).scatter_add(0, ids, weight.new_ones(len(ids)))


@no_grad
def _renorm(weight: Tensor, used: Tensor, max_norm: float, norm_type: float) -> None:
    norms = weight.norm(norm_type, dim=1)
    weight.mul_(where(used & (norms > max_norm), max_norm / (norms + 1e-7), 1).unsqueeze(1))


@composite
def one_hot(tensor: Tensor, num_classes: int = -1) -> Tensor:
    """A row of zeros with a single 1 for each id. By default the largest id sets its length.

    >>> F.one_hot(mg.tensor([2, 0]), num_classes=3)
    tensor([[0, 0, 1],
            [1, 0, 0]])
    """
    _require_ids("one_hot", tensor)
    if num_classes == -1 and tensor.numel() == 0:
        raise ShapeError("one_hot cannot count the classes of an empty tensor. Pass num_classes.")
    ids = tensor.long()
    count = (
        max(int(ids.max()), 0) + 1 if num_classes == -1 else checks.size("num_classes", num_classes)
    )
    message = f"one_hot got the id {{value}}, but has classes 0 to {count - 1}."
    backend.check_range(ids.array, 0, count, message)
    return (ids.unsqueeze(-1) == arange(count, device=ids.device)).long().contiguous()


class Embedding(Module):
    """A learned vector for each id, such as a token: `(*)` to `(*, embedding_dim)`.

    `F.embedding` explains the options. The row `padding_idx` starts as zeros.

    >>> nn.Embedding(65, 16)(mg.tensor([[3, 1, 4]])).shape
    (1, 3, 16)
    """

    def __init__(
        self,
        num_embeddings: int,
        embedding_dim: int,
        padding_idx: int | None = None,
        max_norm: float | None = None,
        norm_type: float = 2.0,
        scale_grad_by_freq: bool = False,
        sparse: bool = False,
        *,
        device: DeviceLike = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        _refuse_sparse(sparse)
        self.num_embeddings = checks.size("num_embeddings", num_embeddings)
        self.embedding_dim = checks.size("embedding_dim", embedding_dim, minimum=0)
        self.padding_idx = _read_padding_idx(padding_idx, self.num_embeddings)
        self.max_norm, self.norm_type = max_norm, norm_type
        self.scale_grad_by_freq, self.sparse = scale_grad_by_freq, sparse
        self.weight = zero_parameter(num_embeddings, embedding_dim, device=device, dtype=dtype)
        self.reset_parameters()

    @classmethod
    def from_pretrained(
        cls, embeddings: Tensor, freeze: bool = True, *options: Any, **keywords: Any
    ) -> Self:
        """A layer around a table that exists. The options from `padding_idx` on may follow."""
        _require_table(embeddings)
        layer = cls(embeddings.shape[0], embeddings.shape[1], *options, **keywords)
        layer.weight = Parameter(embeddings, requires_grad=not freeze)
        return layer

    def reset_parameters(self) -> None:
        """Draw a new table from the standard normal distribution."""
        init.normal_(self.weight)
        if self.padding_idx is not None:
            self.weight.data[self.padding_idx] = 0

    def forward(self, input: Tensor) -> Tensor:
        options = (self.padding_idx, self.max_norm, self.norm_type, self.scale_grad_by_freq)
        return embedding(input, self.weight, *options)

    def extra_repr(self) -> str:
        return f"{self.num_embeddings}, {self.embedding_dim}" + checks.non_defaults(
            self, padding_idx=None, max_norm=None, norm_type=2, scale_grad_by_freq=False
        )
