"""The fast paths against the plain update."""

import numpy as np
import pytest

import minigrad as mg
from minigrad import optim
from minigrad.kernels.cpu import threads
from minigrad.optim import fast_adam, fast_arrays
from minigrad.optim.terms import explain_step
from tests.support import needs


@pytest.mark.parametrize("shape", [(103,), (11, 7), (2, 5, 9)])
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
    w = mg.ones(4, requires_grad=True)
    w.grad = mg.tensor([1e-32, -2e-32, 1.0, mg.nan])
    optimizer = optim.Adam([w], betas=(0, 0.999))
    for _ in range(fast_arrays.FLUSH_EVERY):
        optimizer.step()
    average = optimizer.state[w]["exp_avg"]
    assert average[:3].tolist() == [0, w.grad[1].item(), 1] and average[3].isnan()


@pytest.mark.parametrize("name", ["SGD", "Adagrad", "RMSprop", "Adadelta", "Adam", "AdamW"])
def test_a_large_parameter_follows_pytorch_and_its_terms(name, monkeypatch):
    torch, rng, fast_steps = needs.module("torch"), np.random.default_rng(0), []
    update = fast_adam.update
    monkeypatch.setattr(fast_adam, "update", lambda *given: fast_steps.append(update(*given)))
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
    assert len(fast_steps) == (34 * 12 if "Adam" in name else 0)  # the first step is plain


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


def test_a_fast_step_counts_as_a_write():
    w = mg.ones(2000, requires_grad=True)
    optimizer, w.grad = optim.Adam([w]), mg.ones(2000)
    optimizer.step()
    loss = (w * w).sum()
    optimizer.step()
    with pytest.raises(RuntimeError, match="modified by an in-place operation"):
        loss.backward()
