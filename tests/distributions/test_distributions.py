"""Formulas against PyTorch, to second order, and samples against their own moments."""

import math

import numpy as np
import pytest

import minigrad as mg
from minigrad import distributions as D
from tests.support import parity

rng = np.random.default_rng(0)
A, B = rng.uniform(0.1, 0.9, (2, 3)), rng.uniform(1.1, 1.9, (3,))
COUNTS = [[1.0, 0, 4], [2, 2, 1]]
# How to make each from two tensors, and a value that it can take.
CASES = {
    "normal": (lambda D, a, b: D.Normal(a, b), [0.5, -1, 2]),
    "normal of a number": (lambda D, a, b: D.Normal(a * b, 2), [0.5, -1, 2]),
    "uniform": (lambda D, a, b: D.Uniform(-a, b), [0.0, 1, 0.5]),
    "coin": (lambda D, a, b: D.Bernoulli(a / b), [0.0, 1, 1]),
    "coin of logits": (lambda D, a, b: D.Bernoulli(logits=9 * a - b), [0.0, 1, 1]),
    "die": (lambda D, a, b: D.Categorical(a * b), [[2.0], [0], [1]]),
    "die of logits": (lambda D, a, b: D.Categorical(logits=a * b), [2.0, 0]),
    "throws": (lambda D, a, b: D.Multinomial(5, a * b), COUNTS),
    "throws of logits": (lambda D, a, b: D.Multinomial(5, logits=a * b), COUNTS),
    "independent": (lambda D, a, b: D.Independent(D.Normal(a, b), 1), [0.5, -1, 2]),
}


@pytest.mark.parametrize("name", CASES)
def test_formulas_agree_with_pytorch(name, device):
    make, value = CASES[name]

    def run(library, a, b):
        p, q = make(library.distributions, a, b), make(library.distributions, a**0.5, b * 1.01)
        x = library.tensor(value, dtype=a.dtype, device=a.device)
        results = [p.log_prob(x), tuple(p.batch_shape), tuple(p.event_shape), p.has_rsample]
        results += [tuple(p.sample((4,)).shape), str(p.sample().dtype).removeprefix("torch.")]
        if "die" not in name:
            results += [p.mean, p.variance, p.stddev]
        if "throws" not in name:
            results += [p.entropy(), library.distributions.kl_divergence(p, q)]
        if name in ("normal", "uniform"):
            normal = library.distributions.Normal(b, a)
            results += [p.cdf(x), library.distributions.kl_divergence(p, normal)]
        return results

    parity.check(run, A, B, device=device)


@pytest.mark.parametrize("name", [name for name in CASES if "die" not in name])
def test_samples_have_the_moments(name):
    p = CASES[name][0](D, mg.tensor(A, requires_grad=True), mg.tensor(B))
    samples = p.sample((20_000,))
    assert not samples.requires_grad
    assert ((samples.mean(0) - p.mean).abs() < 5 * p.stddev / math.sqrt(20_000)).all()
    assert mg.allclose(samples.var(0), p.variance, rtol=0.1, atol=0.01)


def test_a_die_shows_each_face_by_its_weight_and_never_an_impossible_one():
    die = D.Categorical(logits=mg.tensor([[0.0, 1, 3, 0], [2, 0, 0, 2]]).log())
    shares = mg.nn.functional.one_hot(die.sample((20_000,)), 4).float().mean(0)
    assert mg.allclose(shares, die.probs, atol=0.015) and not shares[die.probs == 0].any()
    assert die.entropy()[1].item() == pytest.approx(math.log(2))
    fair = D.Categorical(mg.ones(4))
    assert D.kl_divergence(die, fair)[1].item() == pytest.approx(math.log(2))
    assert D.kl_divergence(fair, die).tolist() == [math.inf] * 2


def test_rsample_carries_the_gradient():
    loc, scale = mg.zeros(3, requires_grad=True), mg.full((3,), 2.0, requires_grad=True)
    x = D.Normal(loc, scale).rsample()
    x.sum().backward()
    assert loc.grad.tolist() == [1] * 3 and mg.allclose(scale.grad, x / 2)


@pytest.mark.parametrize(
    ("mistake", "says"),
    [
        (lambda: D.Normal(0, mg.tensor([1.0, -2])), "positive scale, and got -2"),
        (lambda: D.Normal(mg.nan, 1), "diverged"),
        (lambda: D.Normal(mg.ones(2), mg.ones(3)), r"\(2,\) and \(3,\)"),
        (lambda: D.Normal(0, 1).sample(5), r"sample\(\(5,\)\)"),
        (lambda: D.Uniform(1, 1), "low below high"),
        (lambda: D.Uniform(0, mg.ones(2, 2)).log_prob(mg.tensor([0.5, 3])), "got 3"),
        (lambda: D.Bernoulli(0.5, 0.5), "either"),
        (lambda: D.Bernoulli(0.5).log_prob(mg.tensor(0.3)), "0 or 1"),
        (lambda: D.Bernoulli(0.5).rsample(), "log_prob"),
        (lambda: D.Categorical(mg.tensor([-1.0, 2])), "logits="),
        (lambda: D.Categorical(mg.zeros(2, 2)), "possible"),
        (lambda: D.Categorical(mg.ones(2)).log_prob(mg.tensor(2)), "from 0 to 1"),
        (lambda: D.kl_divergence(D.Normal(0, 1), D.Bernoulli(0.5)), "no formula"),
    ],
)
def test_mistakes_are_named(mistake, says):
    with pytest.raises((ValueError, TypeError, NotImplementedError, mg.ShapeError), match=says):
        mistake()


def test_without_checks_it_never_waits_for_the_gpu(standin):
    p = D.Normal(mg.zeros(3, device="cuda"), 1, validate_args=False)
    standin.reset()
    p.log_prob(p.rsample())
    assert standin.waits == 0
