"""`autograd.functional` beside PyTorch's."""

import numpy as np
import pytest

from tests.ops.test_against_pytorch import expressions
from tests.support import parity

CALLS = """
    jacobian(lambda x: x.sin() @ x, x, G); jacobian(pair, (x, y), G); hessian(number, (x, y), G)
    hessian(lambda x: (x**3).sum(0, True), x, G); vjp(pair, (x, y), (y, x), G)
    vjp(number, (x, y), create_graph=G); jvp(pair, (x, y), (y, x), G); jvp(m.exp, x[0], None, G)
    vhp(number, (x, y), (y, x), G); hvp(lambda x: x.exp().prod(), x, y, G)
"""


def leaves(tree):
    return [x for part in tree for x in leaves(part)] if isinstance(tree, tuple) else [tree]


@pytest.mark.parametrize("create_graph", [False, True])
@pytest.mark.parametrize("code", expressions(CALLS))
def test_agrees_with_pytorch(code, create_graph):
    def function(m, x, y):
        names = {"m": m, "x": x, "y": y, "G": create_graph, **vars(m.autograd.functional)}
        names["pair"] = lambda x, y: (x * y.exp(), x.cos())
        names["number"] = lambda x, y: (x * y).sin().sum() ** 2
        results = leaves(eval(code, names))
        assert any(result.requires_grad for result in results) == create_graph
        return [result + 0 * x[0] for result in results]  # a block of zeros may have no graph

    parity.check(function, *np.random.default_rng(0).normal(size=(2, 3)))
