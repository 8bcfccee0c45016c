"""A slider runs the user's function again, and the program cannot tell."""

import random

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn, optim


def program(question, make_view):
    """What a program finds after a view of a noisy function, whose slider may have been moved."""
    mg.manual_seed(0)
    random.seed(0)
    np.random.seed(0)  # noqa: NPY002
    model, batch = nn.Sequential(nn.BatchNorm1d(2), nn.Dropout(), nn.Linear(2, 1)), mg.randn(5, 2)

    def fn(a, b):
        noise = mg.rand(()).item() + random.random() + np.random.rand()  # noqa: NPY002
        return (model(batch * a.float()).mean() + b + noise) ** 2

    view = make_view(fn)
    if question:
        view._answerer()(question)
    return {
        "state": {name: x.tolist() for name, x in model.state_dict().items()},
        "grads": [p.grad for p in model.parameters()],
        "modes": [module.training for module in model.modules()],
        "random": (mg.rand(()).item(), random.random(), np.random.rand()),  # noqa: NPY002
    }


def race(fn):
    return mg.landscape(fn, optim.Adam, (1, 1), steps=2)


def playground(fn):
    return mg.playground(fn, a=mg.tensor(1.0), b=mg.tensor(1.0))


def test_a_race_and_its_sliders_leave_no_trace(monkeypatch):
    monkeypatch.setattr("minigrad.views.race.racing.GRID", 3)
    slider = {"racer": 0, "settings": {"lr": 0.5}}
    assert program(slider, race) == program(None, lambda fn: None)


def test_the_sliders_of_a_playground_leave_no_trace():
    slider = {"inputs": {"a": 2.0, "b": 3.0}, "shape": None}
    assert program(slider, playground) == program(None, playground)


def test_a_slider_that_is_put_back_gives_the_first_path_again():
    view = race(lambda x, y: x * x + y * mg.randn(()).item())
    mg.rand(3)
    (first,) = view._state()["racers"]
    assert view._answerer()({"racer": 0, "settings": first["settings"]}) == first


def test_a_function_that_fails_leaves_no_trace_either():
    norm = nn.BatchNorm1d(1)
    with pytest.raises(ZeroDivisionError):
        race(lambda x, y: norm(mg.randn(4, 1)).sum() + 1 / 0)
    assert norm.num_batches_tracked.item() == 0 and norm.running_var.item() == 1
