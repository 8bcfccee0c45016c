"""Functions of a square matrix, or of a batch of them."""

import numpy as np

from minigrad.engine.apply import composite, op
from minigrad.engine.op import Rule
from minigrad.engine.operands import require_floats
from minigrad.engine.samples import Sample
from minigrad.engine.tensor import Tensor
from minigrad.ops.shapes import _transpose
from minigrad.runtime import backend
from minigrad.runtime.backend import Array, xp
from minigrad.runtime.errors import ShapeError
from minigrad.runtime.provenance import describe

SQUARE = [Sample((3, 3)), Sample((2, 2, 2))]


# Differentiate a @ out = I: da @ out + a @ dout = 0, so dout = -out @ da @ out.
@op(
    a=Rule(
        lambda g, out: _transpose(out, -1, -2) @ -g @ _transpose(out, -1, -2),
        "-{out}.mT @ {g} @ {out}.mT",
    ),
    samples=SQUARE,
)
def _inverse(a: Array) -> Array:
    message = "the matrix is singular, so it has no inverse. Are two of its rows in proportion?"
    try:
        out = xp(a).linalg.inv(a)
    except np.linalg.LinAlgError:
        raise ShapeError(message) from None
    if backend.on_gpu(a):  # CuPy raises nothing, and divides by zero
        is_singular = xp(a).isfinite(a).all() & ~xp(a).isfinite(out).all()
        backend.check_range(is_singular.astype(np.int64), 0, 1, message, ShapeError)
    return out


@op(
    a=Rule(
        lambda g, a, out: (g * out)[..., None, None] * _transpose(_inverse(a), -1, -2),
        "({g} * {out})[..., None, None] * inverse({a}).mT",
    ),
    samples=SQUARE,
)
def _det(a: Array) -> Array:
    return xp(a).linalg.det(a)


def require_square(name: str, a: Tensor) -> Tensor:
    require_floats(name, a)
    if a.ndim < 2 or a.shape[-1] != a.shape[-2]:
        raise ShapeError(f"{name} needs a square matrix, and got {describe(a)}.")
    return a


@composite
def inverse(a: Tensor) -> Tensor:
    """The matrix that undoes this one.

    >>> mg.inverse(2 * mg.eye(1))
    tensor([[0.5000]])
    """
    out = _inverse(require_square("inverse", a))
    backend.raise_deferred_errors()  # a GPU waits here, as it does in PyTorch
    return out


@composite
def det(a: Tensor) -> Tensor:
    """The determinant. Its gradient needs a matrix that has an inverse.

    >>> mg.det(2 * mg.eye(2))
    tensor(4.)
    """
    return _det(require_square("det", a))


@composite
def trace(a: Tensor) -> Tensor:
    """The sum of the diagonal.

    >>> mg.eye(3).trace()
    tensor(3.)
    """
    if a.ndim != 2:
        raise ShapeError(f"trace needs a matrix, and got {describe(a)}.")
    return a.diag().sum()
