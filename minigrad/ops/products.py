"""The matrix product, and its special cases."""

import math
from collections.abc import Sequence

from minigrad.engine.apply import composite, op
from minigrad.engine.dispatch import dispatched
from minigrad.engine.op import Rule
from minigrad.engine.operands import adopt, on_one_device
from minigrad.engine.samples import Sample
from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.ops.shapes import _transpose
from minigrad.runtime.backend import Array
from minigrad.runtime.errors import DTypeError, ShapeError
from minigrad.runtime.provenance import describe


# out[i, j] = Σ_k a[i, k] b[k, j]. So a[i, k] reaches out[i, j] through b[k, j], for every j: its
# gradient is Σ_j g[i, j] b[k, j], a product that runs along b's rows. Hence the transposes.
@op(
    a=Rule(lambda g, b: _matmul(g, _transpose(b, -1, -2)), "{g} @ {b}.mT"),
    b=Rule(lambda g, a: _matmul(_transpose(a, -1, -2), g), "{a}.mT @ {g}"),
    samples=[Sample((2, 3), (3, 4)), Sample((2, 1, 2, 3), (3, 3, 2)), Sample((2, 0), (0, 3))],
    is_contiguous=True,
)
@dispatched
def _matmul(a: Array, b: Array) -> Array:
    return a @ b


@composite
def matmul(a: Tensor, b: Tensor) -> Tensor:
    """`a @ b`. The last two axes are the matrices, and the axes before them broadcast.

    A vector counts as a row on the left and as a column on the right.

    >>> (mg.ones(5, 2, 3) @ mg.ones(3, 4)).shape
    (5, 2, 4)
    """
    if not isinstance(a, Tensor) and not isinstance(b, Tensor):
        return a @ b  # raw arrays, in a rule
    a, b = _checked(a, b)
    if b.ndim == 1:
        return matmul(a, b.unsqueeze(1)).squeeze(-1)
    if a.ndim == 1:
        return matmul(a.unsqueeze(0), b).squeeze(-2)
    if a.ndim > 2 and b.ndim == 2:  # one large product is faster than many small ones
        rows = a.reshape(math.prod(a.shape[:-1]), a.shape[-1])
        return _matmul(rows, b).reshape(*a.shape[:-1], b.shape[1])
    return _matmul(a, b)


def _checked(left: Tensor, right: Tensor) -> tuple[Tensor, Tensor]:
    a, b = (x if isinstance(x, Tensor) else adopt(x) for x in (left, right))
    require_tensor("matmul", a)
    require_tensor("matmul", b)
    on_one_device("matmul", [a, b])
    if a.ndim == 0 or b.ndim == 0:
        raise ShapeError(f"matmul cannot multiply {describe(a)} by {describe(b)}. To scale, use *.")
    columns, rows = a.shape[-1], b.shape[-min(b.ndim, 2)]
    if columns != rows:
        fix = "Each row on the left must be as long as each column on the right."
        if b.ndim > 1 and columns == b.shape[-1]:
            fix = "Did you mean to transpose the second?"
        elif a.ndim > 1 and a.shape[-2] == rows:
            fix = "Did you mean to transpose the first?"
        raise ShapeError(
            f"matmul cannot multiply {describe(a)} by {describe(b)}: "
            f"{columns} and {rows} must match. {fix}"
        )
    batches = zip(reversed(a.shape[:-2]), reversed(b.shape[:-2]), strict=False)
    if any(1 not in pair and pair[0] != pair[1] for pair in batches):
        raise ShapeError(
            f"matmul cannot multiply {describe(a)} by {describe(b)}: the batch sizes "
            f"{a.shape[:-2]} and {b.shape[:-2]} must match or broadcast."
        )
    if a.dtype != b.dtype:
        raise DTypeError(
            f"matmul needs one dtype, but {describe(a)} is {a.dtype} and {describe(b)} is "
            f"{b.dtype}. Convert with .float(); data from NumPy is often float64 or int64."
        )
    return a, b


def _require_rank(name: str, rank: int, what: str, a: Tensor, b: Tensor) -> None:
    require_tensor(name, b)
    if a.ndim != rank or b.ndim != rank:
        raise ShapeError(
            f"{name} takes two {what}, and got {describe(a)} and {describe(b)}. "
            "matmul, or @, takes every rank."
        )


@composite
def mm(a: Tensor, mat2: Tensor) -> Tensor:
    """The product of two matrices.

    >>> mg.mm(mg.ones(1, 2), mg.ones(2, 2))
    tensor([[2., 2.]])
    """
    _require_rank("mm", 2, "matrices", a, mat2)
    return matmul(a, mat2)


@composite
def mv(a: Tensor, vec: Tensor) -> Tensor:
    """The product of a matrix and a vector.

    >>> mg.mv(mg.ones(1, 2), mg.ones(2))
    tensor([2.])
    """
    require_tensor("mv", vec)
    if (a.ndim, vec.ndim) != (2, 1):
        raise ShapeError(f"mv takes a matrix and a vector, not {describe(a)} and {describe(vec)}.")
    return matmul(a, vec)


@composite
def bmm(a: Tensor, mat2: Tensor) -> Tensor:
    """The products of two equally long batches of matrices.

    >>> mg.bmm(mg.ones(8, 2, 3), mg.ones(8, 3, 4)).shape
    (8, 2, 4)
    """
    _require_rank("bmm", 3, "batches of matrices", a, mat2)
    if len(a) != len(mat2):
        raise ShapeError(f"bmm needs one batch size, but got {describe(a)} and {describe(mat2)}.")
    return matmul(a, mat2)


@composite
def dot(a: Tensor, tensor: Tensor) -> Tensor:
    """The sum of the products of two vectors' elements.

    >>> mg.dot(mg.tensor([1, 2]), mg.tensor([3, 4]))
    tensor(11)
    """
    _require_rank("dot", 1, "vectors", a, tensor)
    return matmul(a, tensor)


@composite
def outer(a: Tensor, vec2: Tensor) -> Tensor:
    """The table of the products of each element of one vector with each of another.

    >>> mg.outer(mg.tensor([1, 2]), mg.tensor([1, 10]))
    tensor([[ 1, 10],
            [ 2, 20]])
    """
    _require_rank("outer", 1, "vectors", a, vec2)
    return a.unsqueeze(1) * vec2


@composite
def addmm(a: Tensor, mat1: Tensor, mat2: Tensor, *, beta: float = 1, alpha: float = 1) -> Tensor:
    """`beta * a + alpha * mat1 @ mat2`. With `beta=0`, `a` is not read.

    >>> mg.addmm(mg.ones(1), mg.ones(1, 2), mg.ones(2, 1))
    tensor([[3.]])
    """
    product = alpha * mm(mat1, mat2)
    return product if beta == 0 else beta * a.expand(product.shape) + product


@composite
def cross(a: Tensor, b: Tensor, dim: int | None = None) -> Tensor:
    """The cross product of vectors of length 3, which lie along `dim` or the first such axis.

    >>> mg.cross(mg.tensor([1, 0, 0]), mg.tensor([0, 1, 0]))
    tensor([0, 0, 1])
    """
    dim = [*a.shape, 3].index(3) if dim is None else dim
    if a.ndim != b.ndim or dim >= a.ndim or not a.size(dim) == b.size(dim) == 3:
        raise ShapeError(f"cross needs an axis of size 3 in {describe(a)} and {describe(b)}.")
    return a.roll(-1, dim) * b.roll(1, dim) - a.roll(1, dim) * b.roll(-1, dim)


@composite
def tensordot(a: Tensor, b: Tensor, dims: int | Sequence[Sequence[int]] = 2) -> Tensor:
    """Multiply and sum over the last `dims` axes of `a` and the first of `b`, or over two lists.

    >>> mg.tensordot(mg.ones(5, 2, 3), mg.ones(2, 3, 4)).shape
    (5, 4)
    """
    left, right = (range(-dims, 0), range(dims)) if isinstance(dims, int) else dims
    count = len(left)
    rows, columns = a.movedim(left, range(-count, 0)), b.movedim(right, range(count))
    outer, inner = rows.shape[: a.ndim - count], rows.shape[a.ndim - count :]
    if inner != columns.shape[:count]:
        raise ShapeError(f"tensordot's dims={dims} differ in {describe(a)} and {describe(b)}.")
    rows = rows.reshape(math.prod(outer), math.prod(inner))
    product = rows @ columns.reshape(math.prod(inner), math.prod(columns.shape[count:]))
    return product.reshape(outer + columns.shape[count:])
