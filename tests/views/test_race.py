"""`mg.landscape`, outside a browser."""

from functools import partial

import numpy as np
import pytest

import minigrad as mg
from minigrad import optim
from tests.support import needs


def rosenbrock(x, y):
    return (1 - x) ** 2 + 100 * (y - x**2) ** 2


def torch_path(name, steps, **settings):
    torch = needs.module("torch")
    point = torch.tensor([-1.5, 2.0], dtype=torch.float64, requires_grad=True)
    optimizer, path = getattr(torch.optim, name)([point], **settings), []
    for _ in range(steps + 1):
        path.append(point.tolist())
        optimizer.zero_grad()
        rosenbrock(*point).backward()
        optimizer.step()
    return path


def test_the_paths_are_pytorchs_however_the_optimizers_are_given():
    used = optim.RMSprop([mg.zeros(1, requires_grad=True)], lr=0.02, alpha=0.5)
    given = [optim.Adam, partial(optim.SGD, lr=1e-4, momentum=0.9), used, optim.Adam]
    paths = mg.landscape(lambda p: rosenbrock(*p), given, (-1.5, 2), steps=20).paths
    assert list(paths) == ["Adam", "SGD", "RMSprop", "Adam (4)"]
    np.testing.assert_allclose(paths["Adam"], torch_path("Adam", 20))
    np.testing.assert_allclose(paths["SGD"], torch_path("SGD", 20, lr=1e-4, momentum=0.9))
    np.testing.assert_allclose(paths["RMSprop"], torch_path("RMSprop", 20, lr=0.02, alpha=0.5))
    assert not used.state


def test_a_slider_runs_the_real_optimizer_again():
    race = mg.landscape(rosenbrock, {"mine": optim.Adam}, (-1.5, 2), steps=20)
    before = race.paths, repr(race), race._state()
    answer = race._answer({"racer": 0, "settings": {"lr": 0.1, "beta1": 0.5, "beta2": 0.9}})
    expected = torch_path("Adam", 20, lr=0.1, betas=(0.5, 0.9))
    np.testing.assert_allclose(np.transpose([answer["x"], answer["y"]]), expected, rtol=1e-4)
    assert (race.paths, repr(race), race._state()) == before


@pytest.mark.parametrize(
    ("fn", "names"),
    [
        (lambda w, b, scale=2: scale * w * b, ["w", "b"]),
        (lambda theta: theta.sum(), ["theta[0]", "theta[1]"]),
        (lambda *given: given[0].sum(), ["point[0]", "point[1]"]),
    ],
)
def test_the_axes_have_the_functions_own_names(fn, names):
    race = mg.landscape(fn, optim.Adam, (1, 1), steps=2)
    plane = race.figure().axes[0]
    assert race._state()["axes"] == [plane.get_xlabel(), plane.get_ylabel()] == names


def test_a_runaway_ends_early_and_leaves_the_map_alone(tmp_path):
    needs.module("matplotlib")
    racers = {"wild": partial(optim.SGD, lr=1.0), "tame": partial(optim.SGD, lr=1e-3)}
    race = mg.landscape(rosenbrock, racers, (-1.5, 2), steps=50)
    assert len(race.paths["wild"]) < 10 and len(race.paths["tame"]) == 51
    assert np.abs(race.figure().axes[0].get_xlim()).max() < 3
    race.save(tmp_path / "race.html")


def test_a_race_is_no_part_of_a_watched_run():
    w = mg.ones(1, requires_grad=True)
    with mg.watch([w], show=False) as run:
        mg.landscape(lambda x, y: x * y * w, [optim.Adam], (1, 1), steps=3)
    assert run.steps == 0


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"start": (1, 2, 3)}, "start is a point"),
        ({"fn": lambda point: point * 2}, r"one number, and gave shape \(2,\)"),
        ({"fn": lambda x, y: 1.0}, "minigrad's functions"),
        ({"fn": lambda x, y: (-x).log()}, "at the start"),
        ({"optimizers": ["adam"]}, "no optimizer"),
        ({"optimizers": []}, "1 to 8"),
        ({"steps": 10**9}, "1 to 5,000"),
        ({"xlim": (2, 1)}, "low < high"),
    ],
)
def test_bad_arguments_are_explained(changes, message):
    usual = {"fn": rosenbrock, "optimizers": [optim.Adam], "start": (1, 2), "steps": 2}
    with pytest.raises((TypeError, ValueError), match=message):
        mg.landscape(**usual | changes)


def test_steps_and_limits_may_come_from_numpy():
    limits = np.array([-3.0, 3.0])
    race = mg.landscape(rosenbrock, optim.Adam, (0, 1), steps=np.int64(2), xlim=limits, ylim=limits)
    assert len(race.paths["Adam"]) == 3
    needs.module("matplotlib")
    assert race.figure().axes[0].get_xlim() == (-3, 3)
