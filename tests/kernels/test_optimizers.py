"""The optimizers' kernels against the plain update."""

import pickle

import numpy as np
import pytest

import minigrad as mg
from minigrad import optim
from minigrad.kernels.cpu import threads
from minigrad.kernels.cpu.optimizers import FLUSH_EVERY
from minigrad.optim.terms import explain_step
from tests.support import needs


@pytest.mark.parametrize("shape", [(1031,), (11, 97), (6, 21, 9)])
def test_updating_in_blocks_changes_no_bit(shape, monkeypatch):
    def trained():
        mg.manual_seed(0)
        w = mg.randn(shape, requires_grad=True)
        optimizer = optim.AdamW([w], amsgrad=True)
        for _ in range(3):
            w.grad = mg.randn(shape)
            optimizer.step()
        return [x.tolist() for x in (w, *optimizer.state[w].values())]

    whole = trained()
    monkeypatch.setattr(threads, "BLOCK", 20)
    assert len(threads.in_blocks(repr, np.ones(shape))) > 1
    assert trained() == whole


def test_only_nearly_denormal_averages_become_zero():
    w = mg.ones(1024, requires_grad=True)
    w.grad = mg.tensor([1e-32, -2e-32, 1.0, mg.nan] * 256)
    optimizer = optim.Adam([w], betas=(0, 0.999))
    for _ in range(FLUSH_EVERY):
        optimizer.step()
    average = optimizer.state[w]["exp_avg"]
    assert average[:3].tolist() == [0, w.grad[1].item(), 1] and average[3].isnan()


@pytest.mark.parametrize("name", ["SGD", "Adagrad", "RMSprop", "Adadelta", "Adam", "AdamW"])
def test_a_large_parameter_follows_pytorch_and_its_terms(name, kernel_calls):
    torch, rng = needs.module("torch"), np.random.default_rng(0)
    start = rng.normal(size=(190, 180))
    w, twin = mg.tensor(start, requires_grad=True), torch.tensor(start, requires_grad=True)
    ours = getattr(optim, name)([w], lr=0.1, weight_decay=0.1)
    theirs = getattr(torch.optim, name)([twin], lr=0.1, weight_decay=0.1)
    for _ in range(35):
        gradient = rng.normal(size=start.shape)
        w.grad, twin.grad = mg.tensor(gradient), torch.tensor(gradient)
        *_, shown = explain_step(ours, w, slice(None))
        ours.step()
        theirs.step()
    np.testing.assert_allclose(w.detach(), twin.detach(), rtol=1e-9, atol=1e-12)
    np.testing.assert_allclose(w.detach().flatten(), shown.value, rtol=0, atol=1e-14)
    assert kernel_calls == [f"{name.removesuffix('W')}._update"] * 35


def transposed(w, optimizer):
    w.data = w.detach().T.contiguous().T


def in_double(w, optimizer):
    w.data = w.detach().double()


def with_a_plain_count(w, optimizer):
    optimizer.state[w]["step"] = 7


def with_no_memory(w, optimizer):
    del optimizer.state[w]["exp_avg"]


def with_other_options(w, optimizer):
    options = {"lr": np.float64(0.2), "betas": (0.5, 0.6), "decoupled_weight_decay": False}
    optimizer.param_groups[0].update(options)


@pytest.mark.parametrize("kind", [optim.Adam, optim.AdamW])
@pytest.mark.parametrize(
    "change", [transposed, in_double, with_a_plain_count, with_no_memory, with_other_options]
)
def test_adam_follows_a_change_between_steps(kind, change):
    def trained():
        mg.manual_seed(0)
        w, bias, scale, unused = (
            mg.randn(shape, requires_grad=True) for shape in [(40, 30), (3,), (), (2,)]
        )
        optimizer = kind([w, bias, scale, unused], lr=0.1, weight_decay=0.1)
        for step in range(6):
            if step == 3:
                change(w, optimizer)
            for parameter in (w, bias, scale):
                parameter.grad = mg.randn_like(parameter)
            optimizer.step()
        assert unused not in optimizer.state
        return [x.array for p in (w, bias, scale) for x in (p, *optimizer.state[p].values())]

    fast = trained()
    with mg.no_fast_paths():
        for ours, expected in zip(fast, trained(), strict=True):
            np.testing.assert_allclose(ours, expected, rtol=0, atol=2e-6, strict=True)


def test_a_kernels_step_counts_as_a_write():
    w = mg.ones(2000, requires_grad=True)
    optimizer, w.grad = optim.Adam([w]), mg.ones(2000)
    optimizer.step()
    loss = (w * w).sum()
    optimizer.step()
    with pytest.raises(RuntimeError, match="modified by an in-place operation"):
        loss.backward()


@pytest.mark.parametrize("kind", [optim.Adam, optim.AdamW])
@pytest.mark.parametrize(
    "options",
    [{"weight_decay": 0}, {"weight_decay": 0.1, "eps": 0.01}, {"amsgrad": True, "maximize": True}],
)
def test_adam(kind, options, kernel_calls):
    def train():
        mg.manual_seed(0)
        w = mg.randn(200, 200).double().requires_grad_()
        optimizer = kind([w], lr=0.01, **options)
        for _ in range(40):
            w.grad = mg.randn_like(w)
            optimizer.step()
        return [w, *optimizer.state[w].values()]

    fast = train()
    with mg.no_fast_paths():
        for ours, expected in zip(fast, train(), strict=True):
            np.testing.assert_allclose(ours.array, expected.array, rtol=0, atol=1e-13)
    assert len(kernel_calls) == 40


def test_adams_memory_of_an_old_gradient_never_becomes_denormal():
    w = mg.zeros(4096, requires_grad=True)
    optimizer, w.grad = optim.Adam([w]), mg.ones(4096)
    for _ in range(1000):
        optimizer.step()
        w.grad.zero_()
        moment = optimizer.state[w]["exp_avg"][0].item()
        assert moment == 0 or moment > np.finfo(np.float32).tiny


def test_unpickled_tensors_get_their_kernels(kernel_calls):
    """Their dtypes equal NumPy's own, but are other objects."""
    layer = mg.nn.Linear(100, 20)
    optimizer, x = optim.Adam(layer.parameters()), pickle.loads(pickle.dumps(mg.ones(100, 100)))
    layer(x).sum().backward()
    optimizer.step()
    optimizer.load_state_dict(pickle.loads(pickle.dumps(optimizer.state_dict())))
    optimizer.step()
    assert kernel_calls == ["_linear", "Adam._update", "Adam._update"]
