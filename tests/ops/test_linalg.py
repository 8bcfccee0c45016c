"""`linalg` beside PyTorch's, to second order. Vectors are compared without their signs."""

import numpy as np
import pytest

import minigrad as mg
from tests.ops.test_against_pytorch import expressions
from tests.support import parity

ANY_SHAPE = """
    L.norm(x); L.norm(x, 1, -1); L.norm(x, m.inf, (-2, -1), True); L.norm(x, "nuc", (-1, -2))
    L.norm(x, dim=0); L.vector_norm(x, 3); L.matrix_norm(x); L.matrix_norm(x, -1)
    L.matrix_norm(x, 2); L.matrix_norm(x, -2, keepdim=True); L.svdvals(x); L.pinv(x)
    L.matrix_rank(x); L.lstsq(x, y[..., :2]).solution; L.lstsq(x, y[..., 0]).solution
    [part**2 for part in L.svd(x, full_matrices=False)]; [part.shape for part in L.svd(x)]
    (lambda u, s, vh: u @ vh)(*L.svd(x, False)); L.qr(x); L.qr(x.detach(), "complete")
    (lambda u: u.mT @ u)(L.svd(x.detach()).U); L.matmul(x, y.mT)
"""
SQUARE = """
    L.inv(x); L.det(x); L.slogdet(x)[1]; L.solve(x, y); L.solve(x, y[..., 0]); L.eigvalsh(s)
    L.solve(x, y.flatten()[:3]); L.solve(x, y, left=False); L.cross(x, y); L.cholesky(s)
    L.cholesky(s, upper=True); [part**2 for part in L.eigh(s)]; L.eigvalsh(x.detach(), "U")
    L.matrix_power(x, 5); L.matrix_power(x, -2); L.matrix_power(x, 0)
    L.slogdet(x.detach()); L.matrix_rank(x[..., :1] * y[..., :1, :])
"""
CASES = [(code, [(3, 3), (2, 3, 3)]) for code in expressions(SQUARE)]
CASES += [(code, [(3, 3), (2, 5, 3), (2, 4)]) for code in expressions(ANY_SHAPE)]


@pytest.mark.parametrize(("code", "shapes"), CASES, ids=[code for code, _ in CASES])
def test_agrees_with_pytorch(code, shapes, device):
    def function(m, x, y):
        s = x @ x.mT + m.eye(x.shape[-2]).to(x)
        return eval(code, {"m": m, "L": m.linalg, "x": x, "y": y, "s": s})

    for shape in shapes:
        parity.check(function, *np.random.default_rng(3).normal(size=(2, *shape)), device=device)


@pytest.mark.parametrize("name", ["svdvals", "eigvalsh", "pinv"])
def test_equal_singular_values_leave_the_gradient_right(name):
    x = mg.eye(3, requires_grad=True)
    getattr(mg.linalg, name)(x).square().sum().backward()
    np.testing.assert_allclose(x.grad, (-2 if name == "pinv" else 2) * np.eye(3), atol=1e-6)


def test_a_matrix_that_does_not_qualify_is_named():
    with pytest.raises(mg.ShapeError, match="singular"):
        mg.linalg.solve(mg.ones(2, 2), mg.ones(2))
    with pytest.raises(mg.ShapeError, match="positive definite"):
        mg.linalg.cholesky(-mg.eye(2))
    with pytest.raises(mg.ShapeError, match="square"):
        mg.linalg.eigh(mg.ones(2, 3))
