"""Initial weights and dropout masks: other numbers than PyTorch's, from the same distributions."""

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn
from tests.support import needs


def assert_same_distribution(ours, theirs):
    """The two-sample Kolmogorov-Smirnov test, which equal ones fail about once in a million."""
    ours, theirs = [np.sort(x.detach().numpy().ravel()) for x in (ours, theirs)]
    assert ours.size == theirs.size >= 1000 or (ours == theirs).all()
    both = np.concatenate([ours, theirs])
    gap = np.abs(ours.searchsorted(both, "right") - theirs.searchsorted(both, "right")).max()
    assert gap / ours.size < 2.7 * np.sqrt(2 / ours.size)


@pytest.mark.parametrize(
    "build",
    [
        lambda nn: nn.Linear(30, 4000),
        lambda nn: nn.Conv1d(4, 4000, 5),
        lambda nn: nn.Conv2d(8, 4000, (2, 3), groups=2),
        lambda nn: nn.ConvTranspose2d(4, 4000, 2, groups=2),
        lambda nn: nn.Embedding(500, 40),
        lambda nn: nn.BatchNorm2d(3),
        lambda nn: nn.LayerNorm((2, 3)),
        lambda nn: nn.RNN(9, 1000),
        lambda nn: nn.GRUCell(9, 400),
        lambda nn: nn.LSTM(9, 500, proj_size=20, bidirectional=True),
        lambda nn: nn.MultiheadAttention(200, 4),
        lambda nn: nn.MultiheadAttention(1000, 4, kdim=9, vdim=30, add_bias_kv=True),
    ],
)
def test_default_initialization(build):
    torch = needs.module("torch")
    torch.manual_seed(0)
    theirs = build(torch.nn).state_dict()
    for key, tensor in build(nn).state_dict().items():
        assert str(theirs[key].dtype) == f"torch.{tensor.dtype}"
        assert_same_distribution(tensor, theirs[key])


@pytest.mark.parametrize(
    ("name", "options"),
    [
        ("uniform_", {"a": -1, "b": 3}),
        ("normal_", {"mean": 2, "std": 0.1}),
        ("trunc_normal_", {"mean": 1, "std": 2, "a": -1}),
        ("constant_", {"val": 0.3}),
        ("zeros_", {}),
        ("ones_", {}),
        ("xavier_uniform_", {"gain": 2}),
        ("xavier_normal_", {}),
        ("kaiming_uniform_", {"a": 5**0.5}),
        ("kaiming_uniform_", {"nonlinearity": "linear"}),
        ("kaiming_normal_", {}),
        ("kaiming_normal_", {"mode": "fan_out", "nonlinearity": "tanh"}),
        ("orthogonal_", {"gain": 3}),
    ],
)
def test_initializers(name, options, device):
    torch = needs.module("torch")
    torch.manual_seed(0)
    weight = nn.Parameter(mg.empty(300, 40, 2, 2, device=device))
    assert getattr(nn.init, name)(weight, **options) is weight
    assert (weight.dtype, weight.is_leaf) == (mg.float32, True)
    expected = getattr(torch.nn.init, name)(torch.empty(weight.shape), **options)
    assert_same_distribution(weight.cpu(), expected)


def test_gains_are_pytorchs():
    theirs = needs.module("torch").nn.init.calculate_gain
    for name in ("linear", "conv2d", "sigmoid", "tanh", "relu", "leaky_relu", "selu"):
        for slope in (None, 0.2):
            assert nn.init.calculate_gain(name, slope) == pytest.approx(theirs(name, slope), 1e-12)


@pytest.mark.parametrize("shape", [(3, 7), (7, 3), (4, 2, 2)])
def test_orthogonal_keeps_lengths(shape):
    weight = nn.init.orthogonal_(mg.empty(shape, dtype=mg.float64), gain=2)
    np.testing.assert_allclose(np.linalg.svdvals(weight.flatten(1).numpy()), 2)


def test_the_padding_row_starts_as_zeros():
    rows = nn.Embedding(3, 2, padding_idx=-1).weight
    assert (rows != 0).tolist() == [[True, True], [True, True], [False, False]]


def test_a_seed_gives_the_same_weights_on_every_device(cuda):
    def run(device):
        mg.manual_seed(7)
        layer = nn.Linear(4, 50, device=device)
        return layer.weight.tolist(), layer.bias.tolist()

    assert run("cpu") == run(cuda)


def test_dropout_drops_its_share_and_the_gradient_follows_the_mask(device):
    x = mg.ones(100_000, device=device, requires_grad=True)
    y = nn.Dropout(0.2)(x)
    y.sum().backward()
    assert set(y.tolist()) == {0, 1.25}
    assert (y == 0).float().mean().item() == pytest.approx(0.2, abs=0.005)
    assert mg.equal(x.grad, y)


def test_dropout2d_drops_whole_channels_of_each_sample():
    y = nn.Dropout2d(0.75)(mg.ones(100, 100, 2, 3)).flatten(2)
    assert mg.equal(y.amin(2), y.amax(2))
    assert (y == 4).float().mean().item() == pytest.approx(0.25, abs=0.02)
    assert not mg.equal(y[0], y[1])
