"""Reductions keep their dtype's precision at any length and along any axis."""

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn, optim
from minigrad.nn import functional as F


def relative_error(ours, exact):
    return float((ours.detach().double() - exact.detach()).abs().max() / exact.detach().abs().max())


def test_the_channel_statistics_of_a_cifar_sized_tensor():
    pixels = np.random.default_rng(0).integers(256, size=(50_000, 32, 32, 3), dtype=np.uint8)
    images = mg.from_numpy(pixels).permute(0, 3, 1, 2).float().div_(255)
    assert images.mean((0, 2, 3)).tolist() == pytest.approx([0.5] * 3, abs=2e-4)
    assert images.std((0, 2, 3)).tolist() == pytest.approx([(257 / 255 / 12) ** 0.5] * 3, abs=2e-4)


def test_sums_go_on_growing():
    assert mg.ones(20_000_000, 2).mean(0).tolist() == [1, 1]
    assert mg.full((4_000_000,), 0.1).cumsum(0)[-1].item() == 400_000


def test_float16_adds_up_in_float32(device):
    ones = mg.ones(5000, 2, device=device).half()
    assert ones.sum(0).tolist() == ones.cumsum(0)[-1].tolist() == [5000, 5000]
    signs = mg.tensor([300.0, -300.0] * 5000, device=device).half()
    assert (signs.norm().item(), signs.std().item(), (signs / 3).var().item()) == (30000, 300, 1e4)


REDUCTIONS = {
    "sum": lambda x, dim: x.sum(dim),
    "mean": lambda x, dim: x.mean(dim),
    "var": lambda x, dim: x.var(dim),
    "norm": lambda x, dim: x.norm(2, dim),
    "cumsum": lambda x, dim: x.cumsum(dim),
    "logsumexp": lambda x, dim: x.logsumexp(dim),
    "softmax": lambda x, dim: x.softmax(dim),
    "log_softmax": lambda x, dim: x.log_softmax(dim),
    "broadcast": lambda x, dim: x.narrow(dim, 0, 1) * x.detach(),
}


@pytest.mark.parametrize("name", REDUCTIONS)
@pytest.mark.parametrize("is_transposed", [False, True])
def test_a_long_leading_axis_forward_and_backward(name, is_transposed):
    values = 1 + mg.rand(500_000, 2)

    def run(x):
        out = REDUCTIONS[name](x.T if is_transposed else x, int(is_transposed))
        return out, *mg.autograd.grad(out, x, out.detach())

    ours, exact = (run(values.to(dtype).requires_grad_()) for dtype in (mg.float32, mg.float64))
    assert max(map(relative_error, ours, exact)) < (2e-5 if "softmax" in name else 2e-6)


@pytest.mark.parametrize(
    ("make", "shape"),
    [
        (lambda: nn.Linear(2, 3), (1_000_000, 2)),
        (lambda: nn.LayerNorm(4), (500_000, 4)),
        (lambda: nn.BatchNorm1d(2), (1_000_000, 2)),
        (lambda: nn.BatchNorm2d(2), (2000, 2, 16, 16)),
        (lambda: nn.Conv2d(1, 2, 1), (2000, 1, 16, 16)),
    ],
)
def test_a_bias_gets_the_sum_over_a_large_batch(make, shape):
    layer = make()
    out = layer(mg.rand(shape))
    out.backward(mg.full_like(out, 0.1))
    exact = mg.full_like(layer.bias, 0.1 * out.numel() / len(layer.bias), dtype=mg.float64)
    assert relative_error(layer.bias.grad, exact) < 2e-6


def test_cross_entropy_over_a_large_vocabulary():
    scores, labels = 3 * mg.randn(16, 50_257), mg.randint(50_257, (16,))
    ours, exact = (
        scores.to(dtype, copy=True).requires_grad_() for dtype in (mg.float32, mg.float64)
    )
    for x in (ours, exact):
        F.cross_entropy(x, labels).backward()
    assert (ours.grad / exact.grad - 1).abs().max() < 3e-6


@pytest.mark.parametrize("size", [4, 4096])
def test_float16_optimizer_state_is_not_flushed(size):
    w = mg.zeros(size, dtype=mg.float16, requires_grad=True)
    optimizer, w.grad = optim.Adam([w]), mg.ones_like(w)
    for _ in range(16):
        optimizer.step()
    assert optimizer.state[w]["exp_avg"][0].item() == pytest.approx(1 - 0.9**16, abs=2e-3)


@pytest.mark.parametrize("batch", [3, 130])
@pytest.mark.parametrize("value", [255.0, 2023.7, 12345.678, -1e9])
def test_normalizing_equal_numbers_gives_zeros(value, batch):
    """Any error in their mean would be divided by the root of eps."""
    for layer, shape in [
        (nn.LayerNorm(768), (768,)),
        (nn.LayerNorm((10, 13)), (10, 13)),
        (nn.BatchNorm1d(7), (7,)),
        (nn.BatchNorm2d(3), (3, 11, 13)),
    ]:
        assert layer(mg.full((batch, *shape), value)).abs().max() == 0
