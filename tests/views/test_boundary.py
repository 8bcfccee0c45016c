"""`mg.decision_boundary`, outside a browser."""

import contextlib

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn
from minigrad.runtime import observers
from minigrad.views.boundary.view import MAX_FRAMES
from tests.support.watched import Task

CORNERS = [[-1.0, -1.0], [-1.0, 1.0], [1.0, -1.0], [1.0, 1.0]]


@pytest.mark.parametrize(
    "model",
    [
        lambda p: p[:, 1],
        lambda p: p[:, 1:].sigmoid().squeeze(1),
        lambda p: mg.stack([-p[:, 1], p[:, 1]], 1),
        lambda p: mg.stack([-p[:, 1], p[:, 1]], 1).softmax(1),
    ],
)
@pytest.mark.parametrize("labels", [[0, 1, 0, 0], [-1.0, 1.0, -1.0, -1.0]])
def test_logits_and_probabilities_draw_the_same_line(model, labels, device):
    view = mg.decision_boundary(model, mg.tensor(CORNERS, device=device), labels)
    (frame,) = view._recorder.frames
    assert view.accuracy == 0.75
    assert (frame.classes[:32] == 0).all() and (frame.classes[32:] == 1).all()
    assert frame.margins[31, 0] < 10 < 100 < frame.margins[0, 0]


def classifier():
    layers = [nn.Linear(2, 8), nn.BatchNorm1d(8), nn.Dropout(0.1), nn.ReLU(), nn.Linear(8, 3)]
    return nn.Sequential(*layers), mg.randn(9, 2)


def test_it_follows_training_without_changing_it(device):
    def train(shown):
        task = Task(classifier, device=device, lr=0.05)
        view = mg.decision_boundary(task.model, task.x, task.y) if shown else None
        with view or contextlib.nullcontext():
            for _ in range(30):
                task.step()
        return task, view

    (plain, _), (task, view) = train(shown=False), train(shown=True)
    np.testing.assert_equal(task.weights(), plain.weights())
    steps = [frame.step for frame in view._recorder.frames]
    assert steps[:3] == [0, 1, 2] and steps[-1] == 30 and len(steps) <= MAX_FRAMES
    right = (task.model.eval()(task.x).argmax(1) == task.y).sum().item()
    assert view.accuracy == right / 9
    assert observers.state.observers == ()


def test_a_model_that_fails_later_is_reported_and_training_goes_on():
    task, is_broken = Task(classifier), False
    view = mg.decision_boundary(lambda p: 1 / 0 if is_broken else task.model(p), task.x, task.y)
    is_broken = True
    with pytest.warns(RuntimeWarning, match="ZeroDivisionError"), view:
        for _ in range(3):
            task.step()
    assert "ZeroDivisionError" in view._state()["problem"]


@pytest.mark.parametrize(
    ("model", "x", "y", "message"),
    [
        (nn.Identity(), [[1.0, 2.0, 3.0]], [0], r"\(N, 2\), not \(1, 3\)"),
        (nn.Identity(), CORNERS, [0, 1], "each of 4 points"),
        (nn.Identity(), CORNERS, [0, 1, 0.5, 1], "classes are 0 to 7"),
        (nn.Identity(), [[np.nan, 0.0]], [0], "NaN"),
        (mg.sum, CORNERS, [0, 1, 0, 1], "rows of 1 to 8 scores"),
    ],
)
def test_bad_arguments_are_explained(model, x, y, message):
    with pytest.raises(ValueError, match=message):
        mg.decision_boundary(model, x, y)
