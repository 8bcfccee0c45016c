"""The optimizer panel's numbers must be those of the real update."""

import inspect
import math

import numpy as np
import pytest

import minigrad as mg
from minigrad import optim
from tests.support.watched import Task, host, rms

SETTINGS = {
    "SGD": [
        {},
        {"momentum": 0.9, "dampening": 0.1, "weight_decay": 0.1},
        {"momentum": 0.9, "nesterov": True, "maximize": True},
    ],
    "Adagrad": [{}, {"lr_decay": 0.1, "weight_decay": 0.1, "initial_accumulator_value": 0.5}],
    "RMSprop": [{}, {"momentum": 0.5, "centered": True, "weight_decay": 0.1}],
    "Adadelta": [{"lr": 1.0}, {"lr": 1.0, "rho": 0.5, "weight_decay": 0.1}],
    "Adam": [{}, {"amsgrad": True, "weight_decay": 0.1, "maximize": True}],
    "AdamW": [{}, {"weight_decay": 0.5, "betas": (0.5, 0.7)}],
}


def test_every_optimizer_is_covered():
    classes = {name for name, x in vars(optim).items() if inspect.isclass(x)}
    assert {name for name in classes if issubclass(getattr(optim, name), optim.Optimizer)} == {
        "Optimizer",
        "LBFGS",
        *SETTINGS,
    }


def test_lbfgs_has_a_loss_for_each_step_and_no_finding():
    x, model, losses = mg.randn(64, 3), mg.nn.Linear(3, 1), []
    optimizer = optim.LBFGS(model.parameters(), lr=0.5, max_iter=3)

    def closure():
        optimizer.zero_grad()
        loss = mg.nn.functional.mse_loss(model(x), x.sum(1, keepdim=True).tanh())
        loss.backward()
        return loss

    with mg.watch(model, optimizer, show=False) as run:
        for _ in range(5):
            losses.append(optimizer.step(closure).item())
    assert run.history["loss"] == pytest.approx(losses) and not run.findings


def evaluate(lines, terms):
    """Work the rule as a student would: from its inputs and its formulas alone."""
    known = {}
    for line, shown in zip(lines, terms, strict=True):
        value = shown
        if line.formula:
            text = line.formula.format(**{key: f"({x!r})" for key, x in known.items()})
            value = eval(text, {"sqrt": math.sqrt, "maximum": max})
            assert shown == pytest.approx(value, rel=1e-9, abs=1e-15), line
        known[line.key] = value
    return value


@pytest.mark.parametrize(
    ("name", "settings"), [(name, each) for name, every in SETTINGS.items() for each in every]
)
def test_the_rule_reproduces_the_real_update(name, settings, device):
    def make():
        return mg.nn.Linear(5, 3).double(), mg.randn(6, 5).double()

    task = Task(make, getattr(optim, name), device, **settings)
    with task.watch() as run:
        run.follow("weight", (2, -1))
        for _ in range(4):
            before = task.weights()
            task.step()
            for key, parameter in task.model.named_parameters():
                update = run.record.samples[-1].updates[key]
                state = task.optimizer.state[parameter]
                for weight in update.weights:
                    at = tuple(weight.index)
                    real = (before[key][at], host(parameter.grad)[at], host(parameter)[at])
                    assert (weight.before, weight.gradient, weight.after) == real
                    by_hand = evaluate(run.record.rules[update.rule], weight.terms)
                    assert by_hand - weight.before == pytest.approx(real[2] - real[0], rel=1e-7)
                    assert weight.after != weight.before
                    assert weight.state == {k: host(state[k])[at] for k in update.state_sizes}
                assert set(update.state_sizes) == {
                    k for k, x in state.items() if getattr(x, "shape", None) == parameter.shape
                }
    assert run.record.samples[-1].updates["weight"].weights[0].index == [2, 4]


class Signum(optim.Optimizer):
    def __init__(self, parameters, lr):
        super().__init__(parameters, {"lr": lr})

    @mg.no_grad()
    def step(self):
        for group in self.param_groups:
            for p in group["params"]:
                state = self.state[p]
                state["velocity"] = state.get("velocity", 0) * 0.5 + p.grad
                p -= group["lr"] * state["velocity"].sign()


class PlainSignum:
    """No base class, and the state in a list."""

    def __init__(self, parameters, lr):
        self.parameters, self.lr = list(parameters), lr
        self.velocity = [mg.zeros_like(p) for p in self.parameters]

    def zero_grad(self):
        for p in self.parameters:
            p.grad = None

    @mg.no_grad()
    def step(self):
        for i, p in enumerate(self.parameters):
            self.velocity[i] = self.velocity[i] * 0.5 + p.grad
            p -= self.lr * self.velocity[i].sign()


@pytest.mark.parametrize("kind", [Signum, PlainSignum])
def test_a_students_optimizer_shows_its_state_and_its_steps(kind, device):
    w = mg.tensor([1.0, 1.0], device=device, requires_grad=True)
    optimizer = kind([w], lr=0.125)
    with mg.watch([w], optimizer, show=False, every=1) as run:
        for _ in range(2):
            optimizer.zero_grad()
            (w * 4).sum().backward()
            optimizer.step()
    updates = [sample.updates["w"] for sample in run.record.samples]
    assert [update.state_sizes for update in updates] == [{"velocity": 4}, {"velocity": rms([6])}]
    assert [update.weights[0].state for update in updates] == [{"velocity": 4}, {"velocity": 6}]
    assert [update.weights[0].after for update in updates] == [0.875, 0.75]
    assert [update.rule for update in updates] == [None, None]
    assert run.history["lr"] == [0.125, 0.125]


def followed(sample):
    return [(weight.index, weight.gradient) for weight in sample.updates["w"].weights]


def test_the_followed_weights_have_a_gradient_and_are_replaced_once_dead(device):
    w = mg.zeros(30, 10, device=device, requires_grad=True)
    first, later = np.zeros((2, 30, 10), dtype=np.float32)
    first[2, 7], first[3, 3], first[11, 0], first[29, 9], later[15, 5] = -4, 1, 2, 3, 5
    with mg.watch([w], show=False, every=1) as run:
        for gradient in [0 * first, first, first + later, *[later] * 4, *[0 * first] * 5]:
            w.grad = None
            (w * mg.tensor(gradient, device=device)).sum().backward()
    samples = run.record.samples
    assert (
        followed(samples[1]) == followed(samples[2]) == [([2, 7], -4), ([11, 0], 2), ([29, 9], 3)]
    )
    assert followed(samples[6]) == [([2, 7], 0), ([15, 5], 5), ([29, 9], 0)]
    assert followed(samples[-1]) == [([2, 7], 0), ([15, 5], 0), ([29, 9], 0)]


def test_a_position_that_no_float32_holds(standin):
    w = mg.zeros(2**24 + 2, device="cuda", requires_grad=True)
    with mg.watch([w], show=False) as run:
        w[-1].backward()
    assert followed(run.record.samples[0])[-1] == ([2**24 + 1], 1)


def test_following_a_weight_that_is_not_there():
    run = Task().watch()
    with pytest.raises(ValueError, match=r"Choose from 0\.weight"):
        run.follow("fc.weight", (0, 0))
    with pytest.raises(IndexError, match=r"shape \(8, 64\)"):
        run.follow("0.weight", (8, 0))
