"""The rate slider, against the same program run without it."""

import pickle
import random

import pytest

import minigrad as mg
from minigrad import optim
from minigrad.optim import lr_scheduler
from minigrad.recording.training.controls import Controls

STEPS = 24


class Plain:
    """An optimizer that does not derive from `Optimizer`."""

    def __init__(self, parameters, lr):
        self.parameters, self.lr = parameters, lr

    def step(self):
        for p in self.parameters:
            p.data -= self.lr * p.grad


class Decaying(optim.SGD):
    def step(self):
        super().step()
        self.param_groups[0]["lr"] *= 0.9


def groups_of(optimizer):
    return getattr(optimizer, "param_groups", [vars(optimizer)])


def by_hand(optimizer):
    changes = iter(range(STEPS))

    def change():
        group = groups_of(optimizer)[0]
        group["lr"] = 0.003 if next(changes) % 7 == 6 else group["lr"] * 0.8

    return change


def on_plateau(optimizer):
    scheduler = lr_scheduler.ReduceLROnPlateau(optimizer, patience=2, factor=0.5, min_lr=1e-3)
    return lambda: scheduler.step(1.0)


SCHEDULES = {
    "none": lambda o: lambda: None,
    "by hand": by_hand,
    "step": lambda o: lr_scheduler.StepLR(o, 3, gamma=0.5).step,
    "cosine": lambda o: lr_scheduler.CosineAnnealingLR(o, STEPS, eta_min=1e-3).step,
    "warm-up from 0": lambda o: lr_scheduler.LambdaLR(o, lambda t: t / STEPS).step,
    "one cycle": lambda o: lr_scheduler.OneCycleLR(o, 0.1, STEPS + 1, cycle_momentum=False).step,
    "plateau": on_plateau,
}


def train(kind, schedule, slider):
    """The loss is -w, so a step adds the rate that was really used to w."""
    w = mg.zeros(1, dtype=mg.float64, requires_grad=True)
    optimizer = kind([w], lr=0.01)
    change, used, seen = SCHEDULES[schedule](optimizer), [], []
    with mg.watch([w], optimizer, show=False) as run:
        for rate in slider:
            run._source.receive({"command": "rate", "rate": rate})
            w.grad, before = None, w.item()
            (-w).sum().backward()
            optimizer.step()
            used.append(w.item() - before)
            change()
            seen.append(groups_of(optimizer)[0]["lr"])
    seen.append(groups_of(optimizer)[0]["lr"])
    assert "step" not in vars(optimizer)
    return used, seen, run.history["lr"]


@pytest.mark.parametrize(
    ("kind", "schedule"),
    [*((optim.SGD, name) for name in SCHEDULES), (Plain, "by hand"), (Decaying, "none")],
)
@pytest.mark.parametrize("seed", range(3))
def test_the_slider_rules_the_update_and_the_program_keeps_its_own_rate(kind, schedule, seed):
    choose = random.Random(seed).choice
    slider = [rate for _ in range(STEPS // 3 - 1) for rate in [choose([None, 1.0, 1e-5])] * 3]
    slider += [None, 2.0, 2.0]  # it is still held when the block ends
    plain_used, plain_seen, _ = train(kind, schedule, [None] * STEPS)
    used, seen, recorded = train(kind, schedule, slider)
    assert used == pytest.approx(
        [held or own for held, own in zip(slider, plain_used, strict=True)]
    )
    if kind is Decaying:
        assert seen == pytest.approx(plain_seen)
    else:
        assert seen == plain_seen and recorded == pytest.approx(used)


def test_groups_keep_their_proportion_and_get_their_rates_back_after_an_error():
    class Failing(optim.SGD):
        def step(self):
            raise ValueError([group["lr"] for group in self.param_groups])

    a, b = mg.ones(1, requires_grad=True), mg.ones(1, requires_grad=True)
    optimizer = Failing([{"params": [a]}, {"params": [b], "lr": 0.25}], lr=0.5)
    with pytest.raises(ValueError, match=r"\[4.0, 2.0\]"), mg.watch([a, b], optimizer) as run:
        run._source.receive({"command": "rate", "rate": 4})
        optimizer.step()
    assert [group["lr"] for group in optimizer.param_groups] == [0.5, 0.25]


def test_a_checkpoint_of_a_plain_optimizer_has_its_own_rate():
    w = mg.ones(1, requires_grad=True)
    optimizer = Plain([w], lr=0.5)
    with mg.watch([w], optimizer, show=False) as run:
        run._source.receive({"command": "rate", "rate": 4})
        w.sum().backward()
        optimizer.step()
        assert pickle.loads(pickle.dumps(vars(optimizer)))["lr"] == 0.5
    assert w.item() == -3


def test_steps_asked_for_before_a_resume_do_not_get_past_the_next_pause():
    controls, waits = Controls(), []
    for command in ("pause", "step", "step", "resume", "pause"):
        getattr(controls, command)()
    controls.wait(meanwhile=lambda: (waits.append(1), controls.resume()))
    assert waits == [1]
