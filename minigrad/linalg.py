"""The everyday part of `torch.linalg`. Each function takes a matrix, or a batch of them.

The vectors of a decomposition are only defined up to their signs. Where two eigenvalues or
singular values are equal they are not defined at all, and turning them gets no gradient.
"""

import math
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from minigrad.engine.apply import composite
from minigrad.engine.operands import require_floats
from minigrad.engine.tensor import Tensor
from minigrad.ops import axes, decompositions, matrices, products, statistics
from minigrad.ops.creation import eye
from minigrad.ops.joining import cat
from minigrad.ops.matrices import require_square
from minigrad.ops.products import matmul
from minigrad.runtime import backend, pytorch_names
from minigrad.runtime.errors import ShapeError
from minigrad.runtime.provenance import describe

__all__ = [
    "cholesky",
    "cross",
    "det",
    "eigh",
    "eigvalsh",
    "inv",
    "lstsq",
    "matmul",
    "matrix_norm",
    "matrix_power",
    "matrix_rank",
    "norm",
    "pinv",
    "qr",
    "slogdet",
    "solve",
    "svd",
    "svdvals",
    "vector_norm",
]
__getattr__ = pytorch_names.module_getattr("torch.linalg")

Eigen = NamedTuple("Eigen", [("eigenvalues", Tensor), ("eigenvectors", Tensor)])  # noqa: UP014
QR = NamedTuple("QR", [("Q", Tensor), ("R", Tensor)])  # noqa: UP014
SVD = NamedTuple("SVD", [("U", Tensor), ("S", Tensor), ("Vh", Tensor)])  # noqa: UP014
LogDet = NamedTuple("LogDet", [("sign", Tensor), ("logabsdet", Tensor)])  # noqa: UP014


class Fit(NamedTuple):
    """As in PyTorch on a CPU, `residuals` and `singular_values` are empty."""

    solution: Tensor
    residuals: Tensor
    rank: Tensor
    singular_values: Tensor


def _matrix(name: str, a: Tensor) -> Tensor:
    require_floats(name, a)
    if a.ndim < 2:
        raise ShapeError(f"{name} needs a matrix or a batch of them, and got {describe(a)}.")
    return a


def _or_else(problem: str, function: Callable[..., Tensor], *operands: Tensor) -> Tensor:
    """NumPy raises for a matrix that does not qualify, and CuPy gives NaN or infinity."""
    try:
        result = function(*operands)
    except ShapeError as error:
        if isinstance(error.__cause__, np.linalg.LinAlgError):
            raise ShapeError(problem) from None
        raise
    if result.is_cuda and not result.isfinite().all() and operands[0].isfinite().all():
        raise ShapeError(problem)
    return result


# Lengths


@composite
def vector_norm(
    x: Tensor, ord: float = 2, dim: axes.Dims = None, keepdim: bool = False, *, dtype: Any = None
) -> Tensor:
    """`sum(|x| ** ord) ** (1 / ord)`, along `dim` or over all elements."""
    return statistics.norm(x, ord, dim, keepdim, dtype=dtype)


@composite
def matrix_norm(
    A: Tensor,
    ord: float | str = "fro",
    dim: axes.Dims = (-2, -1),
    keepdim: bool = False,
    *,
    dtype: Any = None,
) -> Tensor:
    """The size of a matrix: `"fro"`, `"nuc"`, ±1 (by columns), ±inf (by rows) or ±2."""
    dims = axes.sizes([dim])
    a = _matrix("matrix_norm", A.to(dtype)).movedim(dims, (-2, -1))
    if ord == "fro":
        result = a.norm(dim=(-2, -1))
    elif ord == "nuc":
        result = svdvals(a).sum(-1)
    elif not isinstance(ord, str) and abs(ord) in (1, 2, math.inf):
        sizes = svdvals(a) if abs(ord) == 2 else a.abs().sum(-2 if abs(ord) == 1 else -1)
        result = sizes.amax(-1) if ord > 0 else sizes.amin(-1)
    else:
        raise ValueError(f"a matrix's ord is 'fro', 'nuc', ±1, ±2 or ±inf, not {ord!r}.")
    return result.reshape(axes.with_ones(A.shape, axes.several(A, dims))) if keepdim else result


@composite
def norm(
    input: Tensor,
    ord: float | str | None = None,
    dim: axes.Dims = None,
    keepdim: bool = False,
    *,
    dtype: Any = None,
) -> Tensor:
    """`vector_norm` along one axis, or `matrix_norm` along two. By default, the plain length."""
    dims = axes.sizes([range(input.ndim) if dim is None else dim])
    if ord is None:
        return vector_norm(input, 2, dim, keepdim, dtype=dtype)
    if len(dims) == 1 and not isinstance(ord, str):
        return vector_norm(input, ord, dim, keepdim, dtype=dtype)
    if len(dims) != 2:
        raise ShapeError(f"ord={ord!r} does not suit {len(dims)} axes of {describe(input)}.")
    return matrix_norm(input, ord, dims, keepdim, dtype=dtype)


@composite
def cross(input: Tensor, other: Tensor, *, dim: int = -1) -> Tensor:
    """The cross product of vectors of length 3."""
    return products.cross(input, other, dim)


# Inverses and equations


@composite
def inv(A: Tensor) -> Tensor:
    """The matrix that undoes this one."""
    return matrices.inverse(A)


@composite
def det(A: Tensor) -> Tensor:
    """The determinant."""
    return matrices.det(A)


@composite
def slogdet(A: Tensor) -> LogDet:
    """The determinant's sign, and the logarithm of its size, which does not overflow."""
    size = decompositions._log_abs_det(require_square("slogdet", A))
    with backend.using(A.device) as xp:
        return LogDet(Tensor._wrap(xp.linalg.slogdet(A.array)[0]), size)


@composite
def solve(A: Tensor, B: Tensor, *, left: bool = True) -> Tensor:
    """The `X` for which `A @ X = B`, or `X @ A = B` if not `left`. `B` may hold vectors.

    >>> mg.linalg.solve(mg.tensor([[2.0, 0.0], [0.0, 4.0]]), mg.ones(2))
    tensor([0.5000, 0.2500])
    """
    require_square("solve", A)
    if not left:
        return solve(A.mT, _matrix("solve", B).mT).mT
    if B.ndim == 1 or B.shape == A.shape[:-1]:
        return _solve(A, B.unsqueeze(-1)).squeeze(-1)
    return _solve(A, B)


def _solve(a: Tensor, b: Tensor) -> Tensor:
    if _matrix("solve", b).shape[-2] != a.shape[-1]:
        raise ShapeError(f"solve needs as many rows in {describe(b)} as in {describe(a)}.")
    batch = np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    problem = "the matrix is singular, so there is no single solution. Try lstsq."
    return _or_else(
        problem, decompositions._solve, *(x.expand(batch + x.shape[-2:]) for x in (a, b))
    )


def _noise(a: Tensor, rtol: float | None) -> float:
    """The share of the largest singular value below which another counts as zero."""
    return float(np.finfo(a.dtype).eps) * max(a.shape[-2:]) if rtol is None else rtol


@composite
def pinv(A: Tensor, *, rtol: float | None = None) -> Tensor:
    """The pseudoinverse: as much of an inverse as a matrix of any shape and rank has."""
    return decompositions._pinv(_matrix("pinv", A), _noise(A, rtol))


@composite
def matrix_rank(A: Tensor, *, rtol: float | None = None) -> Tensor:
    """The number of independent rows."""
    values = svdvals(A.detach())
    return (values > _noise(A, rtol) * values[..., :1]).sum(-1)


@composite
def lstsq(A: Tensor, B: Tensor, rcond: float | None = None) -> Fit:
    """The `solution` that brings `A @ solution` closest to `B`: linear regression."""
    undo = pinv(A, rtol=rcond)
    is_vector = B.ndim == 1 or B.shape == A.shape[:-1]
    solution = (undo @ B.unsqueeze(-1)).squeeze(-1) if is_vector else undo @ B
    return Fit(solution, A.new_zeros(0), matrix_rank(A, rtol=rcond), A.new_zeros(0))


@composite
def matrix_power(A: Tensor, n: int) -> Tensor:
    """The product of `n` copies of a matrix, or of its inverse if `n` is negative."""
    if A.ndim < 2 or A.shape[-1] != A.shape[-2]:
        raise ShapeError(f"matrix_power needs a square matrix, and got {describe(A)}.")
    if axes.whole_number(n, "n") < 0:
        return matrix_power(inv(A), -n)
    if n == 0:
        return eye(A.shape[-1], dtype=A.dtype, device=A.device).expand(A.shape).clone()
    root = matrix_power(A, n // 2)
    return root @ root @ A if n % 2 else root @ root


# Decompositions


def _symmetric(name: str, a: Tensor, upper: bool) -> Tensor:
    """One triangle gives the values. As in PyTorch, both share the gradient."""
    half = require_square(name, a).detach().mT if upper else require_square(name, a).detach()
    return half.tril() + half.tril(-1).mT + (a - a.detach())


@composite
def cholesky(A: Tensor, *, upper: bool = False) -> Tensor:
    """The lower triangular `L` with `L @ L.mT = A`, for a positive definite `A`."""
    problem = "cholesky needs a positive definite matrix. Try adding a small multiple of eye."
    factor = _or_else(problem, decompositions._cholesky, _symmetric("cholesky", A, upper))
    return factor.mT if upper else factor


@composite
def eigh(A: Tensor, UPLO: str = "L") -> Eigen:
    """The rising eigenvalues of a symmetric matrix, and its eigenvectors as columns."""
    if UPLO not in ("L", "U"):
        raise ValueError(f"UPLO names the triangle to read, 'L' or 'U', not {UPLO!r}.")
    stacked = decompositions._eigh(_symmetric("eigh", A, UPLO == "U"))
    return Eigen(stacked[..., 0, :].clone(), stacked[..., 1:, :].clone())


@composite
def eigvalsh(A: Tensor, UPLO: str = "L") -> Tensor:
    """The eigenvalues of `eigh`."""
    return eigh(A, UPLO).eigenvalues


def _completed(columns: Tensor) -> Tensor:
    """A square matrix of orthonormal columns that begins with these. The rest have no gradient."""
    rows, count = columns.shape[-2:]
    if rows == count:
        return columns
    with backend.using(columns.device) as xp:
        rest = xp.linalg.qr(columns.array, "complete")[0][..., count:]
    return cat([columns, Tensor._wrap(rest)], -1)


@composite
def qr(A: Tensor, mode: str = "reduced") -> QR:
    """`A = Q @ R`: orthonormal columns, and an upper triangle. `"complete"` makes `Q` square."""
    if mode not in ("reduced", "complete", "r"):
        raise ValueError(f"mode is 'reduced', 'complete' or 'r', not {mode!r}.")
    q = decompositions._qr(_matrix("qr", A)[..., : A.shape[-2]])
    q = _completed(q) if mode == "complete" else q
    return QR(A.new_zeros(0) if mode == "r" else q, (q.mT @ A).triu())


@composite
def svd(A: Tensor, full_matrices: bool = True) -> SVD:
    """`A = U @ diag(S) @ Vh`, with falling `S`. With `full_matrices`, `U` and `Vh` are square."""
    rows, k = _matrix("svd", A).shape[-2:]
    if rows < k:
        u, s, vh = svd(A.mT, full_matrices)
        return SVD(vh.mT, s, u.mT)
    s, v, u = (part.clone() for part in decompositions._svd(A).split([1, k, rows], -2))
    return SVD(_completed(u) if full_matrices else u, s.squeeze(-2), v.mT)


@composite
def svdvals(A: Tensor) -> Tensor:
    """The singular values of `svd`."""
    return svd(A, full_matrices=False).S
