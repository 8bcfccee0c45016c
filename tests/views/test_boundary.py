"""`mg.decision_boundary`, outside a browser."""

import contextlib

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn
from minigrad.nn import functional as F
from minigrad.runtime import observers
from minigrad.views.boundary.view import MAX_FRAMES
from tests.support.watched import Task

CORNERS = [[-1.0, -1.0], [-1.0, 1.0], [1.0, -1.0], [1.0, 1.0]]


@pytest.mark.parametrize(
    "model",
    [
        lambda p: p[:, 1],
        lambda p: p[:, 1:].sigmoid().squeeze(1),
        lambda p: 1 / (1 + (-p[:, 1]).exp()),
        lambda p: (p[:, 1].tanh() + 1) / 2,
        lambda p: mg.stack([-p[:, 1], p[:, 1]], 1).softmax(1)[:, 1],
        lambda p: mg.stack([-p[:, 1], p[:, 1]], 1),
        lambda p: mg.stack([-p[:, 1], p[:, 1]], 1).softmax(1),
    ],
)
@pytest.mark.parametrize("labels", [[0, 1, 0, 0], [-1.0, 1.0, -1.0, -1.0]])
def test_logits_and_probabilities_draw_the_same_line(model, labels, device):
    view = mg.decision_boundary(model, mg.tensor(CORNERS, device=device), labels)
    frame = view._recorder.regions_near(0)
    assert view.accuracy == 0.75
    assert (frame.classes[:32] == 0).all() and (frame.classes[32:] == 1).all()
    assert frame.margins[31, 0] < 10 < 100 < frame.margins[0, 0]


# A loss, what the model's last layer goes through, and the number that then splits the classes.
KINDS = {
    "squared error": (F.mse_loss, lambda z: z, 0.5),
    "sigmoid by hand": (F.binary_cross_entropy, lambda z: 1 / (1 + (-z).exp()), 0.5),
    "logit": (F.binary_cross_entropy_with_logits, lambda z: z, 0),
    "hinge": (lambda z, y: (1 - (2 * y - 1) * z).relu().mean(), lambda z: z, 0),
    "tanh": (lambda z, y: F.mse_loss(z, 2 * y - 1), lambda z: z.tanh(), 0),
}


@pytest.mark.parametrize("kind", KINDS)
@pytest.mark.parametrize("seed", range(4))
def test_the_accuracy_is_that_of_the_kind_of_output_that_was_trained(kind, seed):
    loss, last, split = KINDS[kind]
    mg.manual_seed(seed)
    x = mg.randn(60, 2)
    y = (x[:, 0] * x[:, 1] + 0.3 * seed * mg.randn(60) > (seed - 1.5) / 3).float()
    layers = nn.Sequential(nn.Linear(2, 8), nn.Tanh(), nn.Linear(8, 1), nn.Flatten(0))
    optimizer, truth = mg.optim.Adam(layers.parameters(), lr=0.05), []

    def model(points):
        return last(layers(points))

    def accuracy():
        return np.mean((model(x) > split).numpy() == y.numpy())

    with mg.decision_boundary(model, x, y) as view:
        for _ in range(60):
            truth.append(accuracy())
            optimizer.zero_grad()
            loss(model(x), y).backward()
            optimizer.step()
    truth.append(accuracy())
    shown = {frame["step"]: frame["accuracy"] for frame in view._state()["frames"]}
    assert shown == {step: truth[step] for step in shown}
    assert view.accuracy == mg.decision_boundary(model, x, y).accuracy == truth[-1]


def test_a_live_view_gets_all_frames_again_when_the_threshold_changes():
    w = mg.zeros((), requires_grad=True)
    view = mg.decision_boundary(lambda p: w * (p[:, 1] + 1) / 2 - 0.1, CORNERS, [0, 1, 0, 1])
    with view:
        assert [frame["threshold"] for frame in view._recorder.update(False)["frames"]] == [0]
        w.sum().backward()
        w.data += 1
    update = view._recorder.update(whole=False)
    assert update["whole"] and [frame["threshold"] for frame in update["frames"]] == [0.5, 0.5]


def test_a_small_score_stays_a_score_and_a_threshold_settles_any_doubt():
    def small(p):
        return p[:, 1] / 10 + 0.2

    labels = [0, 1, 1, 1]
    assert mg.decision_boundary(small, CORNERS, labels).accuracy == 0.75  # all are given class 1
    assert mg.decision_boundary(small, CORNERS, labels, threshold=0.5).accuracy == 0.25
    assert mg.decision_boundary(small, CORNERS, [0, 1, 0, 1], threshold=0.2).accuracy == 1
    with pytest.raises(ValueError, match="threshold is a number"):
        mg.decision_boundary(small, CORNERS, labels, threshold="0.5")
    with pytest.raises(ValueError, match="this model has 2"):
        mg.decision_boundary(nn.Identity(), CORNERS, labels, threshold=0.5)


def classifier():
    layers = [nn.Linear(2, 8), nn.BatchNorm1d(8), nn.Dropout(0.1), nn.ReLU(), nn.Linear(8, 3)]
    return nn.Sequential(*layers), mg.randn(9, 2)


@pytest.mark.parametrize("is_wrapped", [False, True])
def test_it_follows_training_without_changing_it(device, is_wrapped):
    def train(shown):
        task = Task(classifier, device=device, lr=0.05)
        model = (lambda points: task.model(points)) if is_wrapped else task.model
        view = mg.decision_boundary(model, task.x, task.y) if shown else None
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
