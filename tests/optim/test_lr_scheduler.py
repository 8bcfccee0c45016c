"""Every scheduler against PyTorch's: alone, resumed, and with rates changed by hand."""

import itertools

import numpy as np
import pytest

import minigrad as mg
from minigrad import optim
from minigrad.optim import lr_scheduler
from tests.support import needs

STEPS = 24
CHOICES = {
    "StepLR": {"step_size": [1, 5], "gamma": [0.1, 0.7]},
    "ExponentialLR": {"gamma": [0.9, 1.1]},
    "CosineAnnealingLR": {"T_max": [1, 5, 7, 24, 100], "eta_min": [0, 0.01]},
    "LambdaLR": {"lr_lambda": [lambda t: 1 / (1 + t), [lambda t: t / 9, lambda t: np.cos(t) ** 2]]},
    "MultiStepLR": {"milestones": [[0, 3], [9, 4, 12, 12]], "gamma": [0.5]},
    "LinearLR": {"start_factor": [0.1, 1], "end_factor": [0, 0.7], "total_iters": [1, 15]},
    "ConstantLR": {"factor": [0.4], "total_iters": [1, 12]},
    "PolynomialLR": {"total_iters": [3, 15], "power": [1, 2.5]},
    "MultiplicativeLR": {"lr_lambda": [lambda t: 1 - t / 50]},
    "CosineAnnealingWarmRestarts": {"T_0": [1, 7], "T_mult": [2, 1], "eta_min": [0.01]},
    "CyclicLR": {
        "base_lr": [[0.01, 0.02]],
        "max_lr": [0.3],
        "step_size_up": [3],
        "step_size_down": [None, 5],
        "mode": ["triangular", "triangular2", "exp_range"],
        "gamma": [0.9],
        "scale_fn": [None, lambda x: 1 / (1 + x)],
        "scale_mode": ["cycle", "iterations"],
        "cycle_momentum": [False, True],
    },
    "OneCycleLR": {
        "max_lr": [0.5, [0.5, 2.0]],
        "total_steps": [STEPS, 100],
        "pct_start": [0.3, 0.0, 0.45],
        "anneal_strategy": ["cos", "linear"],
        "three_phase": [False, True],
        "cycle_momentum": [False, True],
        "base_momentum": [[0.5, 0.6]],
        "div_factor": [10],
        "final_div_factor": [30],
    },
    "ReduceLROnPlateau": {
        "mode": ["min", "max"],
        "factor": [0.5],
        "patience": [0, 2],
        "threshold": [0.2],
        "threshold_mode": ["rel", "abs"],
        "cooldown": [0, 2],
        "min_lr": [0, [0.01, 0.2]],
        "eps": [1e-8, 0.02],
    },
}
COMBINED = {
    "SequentialLR": lambda kinds, optimizer, parts: kinds.SequentialLR(optimizer, parts, [5, 13]),
    "ChainedScheduler": lambda kinds, optimizer, parts: kinds.ChainedScheduler(parts),
}
METRICS = np.random.default_rng(0).normal(size=STEPS).cumsum() + 2

each_scheduler = pytest.mark.parametrize("name", CHOICES)


def combinations(name):
    for values in itertools.product(*CHOICES[name].values()):
        yield dict(zip(CHOICES[name], values, strict=True))


def new_optimizer(library=mg, kind="SGD"):
    a, b = (library.zeros(1, requires_grad=True) for _ in range(2))
    return getattr(library.optim, kind)([{"params": [a]}, {"params": [b], "lr": 0.5}], lr=0.1)


def build(library, name, options, kind="SGD"):
    return getattr(library.optim.lr_scheduler, name)(new_optimizer(library, kind), **options)


def run(scheduler, steps, meddle=False):
    rows = []
    for step in steps:
        groups = scheduler.optimizer.param_groups
        momenta = [group.get("betas", [group.get("momentum")])[0] for group in groups]
        rows.append([*scheduler.get_last_lr(), *(group["lr"] for group in groups), *momenta])
        if meddle and step == 8:
            groups[0]["lr"] *= 3
        scheduler.optimizer.step()
        scheduler.step(*[METRICS[step]] * ("Plateau" in type(scheduler).__name__))
    return rows


def test_every_scheduler_is_tested():
    assert set(lr_scheduler.__all__) == {*CHOICES, *COMBINED, "LRScheduler"}


@pytest.mark.parametrize("name", COMBINED)
def test_combined_schedulers_follow_pytorch_and_resume(name, tmp_path):
    def combined(library):
        optimizer, kinds = new_optimizer(library), library.optim.lr_scheduler
        warmup, decay = kinds.LinearLR(optimizer, 0.1), kinds.CosineAnnealingLR(optimizer, 9)
        return COMBINED[name](kinds, optimizer, [warmup, decay, kinds.StepLR(optimizer, 3)])

    first, second = combined(mg), combined(mg)
    rows = run(first, range(9))
    mg.save([first.optimizer.state_dict(), first.state_dict()], tmp_path / "schedule.json")
    saved = mg.load(tmp_path / "schedule.json")
    second.optimizer.load_state_dict(saved[0])
    second.load_state_dict(saved[1])
    expected = run(combined(needs.module("torch")), range(STEPS))
    np.testing.assert_allclose(rows + run(second, range(9, STEPS)), expected, 1e-9, 1e-15)


@each_scheduler
@pytest.mark.parametrize(("kind", "meddle"), [("SGD", False), ("Adam", True)])
def test_rates_and_momenta_follow_pytorch(name, kind, meddle):
    torch = needs.module("torch")
    for options in combinations(name):
        ours, theirs = (
            run(build(x, name, options, kind), range(STEPS), meddle) for x in (mg, torch)
        )
        np.testing.assert_allclose(ours, theirs, rtol=1e-9, atol=1e-15, err_msg=str(options))


@each_scheduler
@pytest.mark.parametrize("suffix", [".json", ".safetensors"])
def test_resumes_exactly(name, suffix, tmp_path):
    *_, options = combinations(name)
    first, second = build(mg, name, options), build(mg, name, options)
    run(first, range(9))
    path = tmp_path / f"schedule{suffix}"
    mg.save([first.optimizer.state_dict(), first.state_dict()], path)
    for target, saved in zip((second.optimizer, second), mg.load(path), strict=True):
        target.load_state_dict(saved)
    assert run(second, range(9, STEPS)) == run(first, range(9, STEPS))


@pytest.mark.parametrize("name", list(CHOICES)[:-1])
def test_last_epoch_resumes_as_in_pytorch(name):
    *_, options = combinations(name)
    rows = []
    for library in (mg, needs.module("torch")):
        first = build(library, name, options)
        run(first, range(5))
        rows.append(run(type(first)(first.optimizer, **options, last_epoch=4), range(5, 12)))
    np.testing.assert_allclose(*rows, rtol=1e-9)


def test_one_cycle_by_hand():
    scheduler = lr_scheduler.OneCycleLR(
        new_optimizer(), 1.0, epochs=2, steps_per_epoch=3, pct_start=0.5, anneal_strategy="linear"
    )
    rows = np.array(run(scheduler, range(6)))
    assert rows[:, 0] == pytest.approx([0.04, 0.52, 1, 2 / 3, 1 / 3, 4e-6], abs=3e-6)
    assert rows[[0, 2, 5], 4] == pytest.approx([0.95, 0.85, 0.95])
    with pytest.raises(ValueError, match="planned for 6 steps"):
        scheduler.step()


def test_one_cycle_with_a_warm_up_of_one_step_starts_at_the_peak():
    scheduler = lr_scheduler.OneCycleLR(new_optimizer(), 1.0, 10, pct_start=0.1)
    assert scheduler.get_last_lr() == [1, 1]


def test_a_plateau_reads_a_tensor_and_covers_a_group_that_was_added():
    optimizer = new_optimizer()
    scheduler = lr_scheduler.ReduceLROnPlateau(optimizer, patience=0, factor=0.5)
    optimizer.add_param_group({"params": mg.zeros(1, requires_grad=True), "lr": 4})
    for loss in (1.0, mg.nan):
        scheduler.step(mg.tensor(loss, requires_grad=True))
    assert scheduler.get_last_lr() == [0.05, 0.25, 2]


def test_a_scheduler_of_ones_own():
    class WarmUp(lr_scheduler.LRScheduler):
        def get_lr(self):
            return [base * np.minimum(1, self.last_epoch / 2) for base in self.base_lrs]

    rates = [row[1] for row in run(WarmUp(new_optimizer()), range(4))]
    assert rates == [0, 0.25, 0.5, 0.5] and {type(rate) for rate in rates} == {float}


def test_the_attributes_of_a_callable_object_are_saved():
    class Factor:
        size = 1

        def __call__(self, epoch):
            return self.size

    first, second = (lr_scheduler.LambdaLR(new_optimizer(), Factor()) for _ in range(2))
    first.lr_lambdas[0].size = 4
    second.load_state_dict(first.state_dict())
    assert second.get_lr() == [0.4, 2]


def test_stepping_before_the_optimizer_warns():
    with pytest.warns(UserWarning, match="other order"):
        lr_scheduler.StepLR(new_optimizer(), 1).step()


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda o: lr_scheduler.StepLR(optim.SGD, 1), TypeError, "takes an optimizer"),
        (lambda o: lr_scheduler.StepLR(o, 0), ValueError, "step_size"),
        (lambda o: lr_scheduler.StepLR(o, 1, last_epoch=3), KeyError, "initial_lr"),
        (lambda o: lr_scheduler.StepLR(o, 1).step(0.7), TypeError, "ReduceLROnPlateau"),
        (lambda o: lr_scheduler.StepLR(o, 1).load_state_dict({}), ValueError, "not from StepLR"),
        (lambda o: lr_scheduler.CosineAnnealingLR(o, 0), ValueError, "T_max"),
        (lambda o: lr_scheduler.LambdaLR(o, [abs]), ValueError, "1 entries for 2"),
        (lambda o: lr_scheduler.OneCycleLR(o, 1, epochs=3), ValueError, "steps_per_epoch"),
        (lambda o: lr_scheduler.OneCycleLR(o, 1, 9, pct_start=30), ValueError, "pct_start"),
        (lambda o: lr_scheduler.OneCycleLR(o, 1, 9), ValueError, "cycle_momentum=False"),
        (lambda o: lr_scheduler.ReduceLROnPlateau(o, "low"), ValueError, "'min' or 'max'"),
        (lambda o: lr_scheduler.ReduceLROnPlateau(o, factor=2), ValueError, "factor"),
    ],
)
def test_mistakes_are_explained(make, error, message):
    with pytest.raises(error, match=message):
        make(new_optimizer(kind="Adagrad"))


@pytest.mark.parametrize("order", ["make, load, load", "load, make, load"])
@pytest.mark.parametrize(
    "make",
    [
        lambda x: [optim.lr_scheduler.OneCycleLR(x, 1.0, total_steps=20)],
        lambda x: [optim.lr_scheduler.LambdaLR(x, lambda epoch: 0.5**epoch)],
        lambda x: [optim.lr_scheduler.LambdaLR(x, lambda _: 3), optim.lr_scheduler.StepLR(x, 1)],
    ],
)
def test_a_schedule_resumes_in_either_order(make, order):
    def options_over(steps, optimizer, schedulers):
        seen = []
        for _ in range(steps):
            seen.append([optimizer.param_groups[0][name] for name in ("lr", "momentum")])
            for each in (optimizer, *schedulers):
                each.step()
        return seen

    first, second = (optim.SGD([mg.ones(1, requires_grad=True)], 0.1, 0.9) for _ in range(2))
    schedulers = make(first)
    options_over(8, first, schedulers)
    resumed = make(second) if order.startswith("make") else None
    second.load_state_dict(first.state_dict())
    resumed = resumed or make(second)
    for new, old in zip(resumed, schedulers, strict=True):
        new.load_state_dict(old.state_dict())
    assert options_over(5, second, resumed) == options_over(5, first, schedulers)
