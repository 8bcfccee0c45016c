"""The primitives under `linalg`. LAPACK computes each, and its rule is matrix calculus.

An op has one output, so the factors of a decomposition come stacked in one matrix.
"""

from typing import Any

from minigrad.engine.apply import op
from minigrad.engine.op import Rule
from minigrad.engine.samples import Sample
from minigrad.engine.tensor import Tensor
from minigrad.ops.matrices import SQUARE, _inverse
from minigrad.ops.piecewise import _where
from minigrad.ops.shapes import _transpose
from minigrad.runtime.backend import Array, xp

TALL = [Sample((4, 2)), Sample((2, 3, 3))]


def transposed(a: Any) -> Any:
    return _transpose(a, -1, -2)


def _lower(a: Any, diagonal: int = 0) -> Any:
    """`tril`, for the arrays of a plain backward pass as well as for tensors."""
    module = xp(a.array if isinstance(a, Tensor) else a)
    return a * module.tri(*a.shape[-2:], diagonal, dtype=a.dtype)


def _mirrored(a: Any) -> Any:
    """The symmetric matrix that has the same lower triangle."""
    return _lower(a) + transposed(_lower(a, -1))


def _over_gaps(a: Any, row: Any) -> Any:
    """`a[i, j] / (row[j] - row[i])`, and 0 where those two are equal."""
    gaps = row - transposed(row)
    return _where(gaps == 0, 0, a / _where(gaps == 0, 1, gaps))


@op(
    a=Rule(
        lambda g, a, out: -_solve(transposed(a), g) @ transposed(out),
        "-_solve({a}.mT, {g}) @ {out}.mT",
    ),
    b=Rule(lambda g, a: _solve(transposed(a), g), "_solve({a}.mT, {g})"),
    samples=[Sample((3, 3), (3, 2)), Sample((2, 2, 2), (2, 2, 1))],
    is_contiguous=True,
)
def _solve(a: Array, b: Array) -> Array:
    return xp(a).linalg.solve(a, b)


@op(
    a=Rule(
        lambda g, a: g[..., None, None] * transposed(_inverse(a)),
        "{g}[..., None, None] * inverse({a}).mT",
    ),
    samples=SQUARE,
)
def _log_abs_det(a: Array) -> Array:
    return xp(a).linalg.slogdet(a)[1]


def through_pinv(g: Any, a: Any, out: Any) -> Any:
    """The inverse's rule, and a term for each side on which `a @ out` is no identity."""
    left, right = out @ transposed(out), transposed(out) @ out
    g_t = transposed(g)
    plain = -transposed(out) @ g @ transposed(out)
    return plain + (g_t - a @ (out @ g_t)) @ left + right @ (g_t - g_t @ out @ a)


@op(
    a=Rule(through_pinv, "through_pinv({g}, {a}, {out})"),
    samples=[Sample((4, 2), rtol=1e-6), Sample((2, 2, 3), rtol=1e-6)],
)
def _pinv(a: Array, rtol: float) -> Array:
    return xp(a).linalg.pinv(a, rtol)


def through_cholesky(g: Any, out: Any) -> Any:
    undo = _inverse(out)
    return transposed(undo) @ _mirrored(transposed(out) @ _lower(g)) @ undo / 2


# These two take the symmetric part of `a`, so that their gradients are symmetric too.
@op(
    a=Rule(through_cholesky, "through_cholesky({g}, {out})"),
    samples=[Sample([[4.0, 1.0, 0.5], [1.0, 3.0, -1.0], [0.5, -1.0, 5.0]])],
)
def _cholesky(a: Array) -> Array:
    return xp(a).linalg.cholesky((a + transposed(a)) / 2)


def through_eigh(g: Any, out: Any) -> Any:
    values, vectors = out[..., :1, :], out[..., 1:, :]
    turns = _over_gaps(transposed(vectors) @ g[..., 1:, :], values)
    scaled = vectors * g[..., :1, :] + vectors @ (turns + transposed(turns)) / 2
    return scaled @ transposed(vectors)


@op(a=Rule(through_eigh, "through_eigh({g}, {out})"), samples=SQUARE)
def _eigh(a: Array) -> Array:
    """The eigenvalues as the first row, and the eigenvector of each below it."""
    values, vectors = xp(a).linalg.eigh((a + transposed(a)) / 2)
    return xp(a).concatenate([values[..., None, :], vectors], axis=-2)


def through_qr(g: Any, a: Any, out: Any) -> Any:
    inner = g - out @ _mirrored(transposed(g) @ out)
    return inner @ _inverse(transposed(a) @ out)


@op(a=Rule(through_qr, "through_qr({g}, {a}, {out})"), samples=TALL)
def _qr(a: Array) -> Array:
    """The Q of a matrix that is not wide."""
    return xp(a).linalg.qr(a)[0]


def through_svd(g: Any, out: Any) -> Any:
    k = out.shape[-1]
    (g_s, g_v, g_u), (s, v, u) = (
        (x[..., :1, :], x[..., 1 : k + 1, :], x[..., k + 1 :, :]) for x in (g, out)
    )
    of_u, of_v = transposed(u) @ g_u, transposed(v) @ g_v
    turns = (of_u - transposed(of_u)) * s + transposed(s) * (of_v - transposed(of_v))
    outside = (g_u - u @ of_u) / _where(s == 0, 1, s)
    return (u * g_s + u @ _over_gaps(turns, s * s) + outside) @ transposed(v)


@op(a=Rule(through_svd, "through_svd({g}, {out})"), samples=TALL)
def _svd(a: Array) -> Array:
    """For a matrix that is not wide: the singular values as the first row, then V, then U."""
    u, s, vh = xp(a).linalg.svd(a, False)
    return xp(a).concatenate([s[..., None, :], transposed(vh), u], axis=-2)
