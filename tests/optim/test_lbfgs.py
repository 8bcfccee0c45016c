"""L-BFGS visits the points that PyTorch's does."""

import numpy as np
import pytest

import minigrad as mg
from tests.support.parity import torch

LOSSES = {
    "rosenbrock": lambda a, b: (100 * (b - a**2) ** 2 + (1 - a) ** 2).sum(),
    "bumpy": lambda a, b: ((3 * a).sin() + (a * b).cos() + 0.1 * (a**2 + b**4)).sum(),
    "shallow": lambda a, b: (0.01 * (a - 30) ** 2 + (b**2 + 1).sqrt()).sum(),
}


def visits(library, loss_of, seed, options, device="cpu"):
    start = np.random.default_rng(seed).normal(size=(3, 2))
    a, b, unused = (library.tensor(x, requires_grad=True, device=device) for x in start)
    optimizer, seen = library.optim.LBFGS([a, unused, b], **options), []

    def closure():
        optimizer.zero_grad()
        seen.append([*a.tolist(), *b.tolist()])
        (loss := loss_of(a, b)).backward()
        return loss

    for _ in range(3):
        seen.append([optimizer.step(closure).item(), *a.tolist(), 0])
        optimizer.load_state_dict(optimizer.state_dict())
    return seen


@pytest.mark.parametrize("name", LOSSES)
@pytest.mark.parametrize(
    "options",
    [
        {"lr": 0.2, "max_iter": 4, "history_size": 3},
        {"lr": 0.5, "max_iter": 5, "max_eval": 3},
        {"line_search_fn": "strong_wolfe", "max_iter": 4, "max_eval": 30},
        {"line_search_fn": "strong_wolfe", "max_iter": 4, "lr": 4},
    ],
    ids=str,
)
def test_follows_pytorch(name, options, device):
    for seed in range(4 if device == "cpu" else 1):
        ours = visits(mg, LOSSES[name], seed, options, device)
        np.testing.assert_allclose(ours, visits(torch, LOSSES[name], seed, options), 1e-9, 1e-9)


def test_says_what_it_needs():
    w = mg.ones(1, requires_grad=True)
    with pytest.raises(TypeError, match="Pass step\\(\\) a function"):
        mg.optim.LBFGS([w]).step()
    with pytest.raises(TypeError, match="return loss"):
        mg.optim.LBFGS([w]).step(lambda: None)
    with pytest.raises(ValueError, match="one group"):
        mg.optim.LBFGS([{"params": [w]}, {"params": [mg.ones(1)]}])
