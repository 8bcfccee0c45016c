"""Every node has its true numbers at any size, or the picture says why not."""

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn
from minigrad.engine import freeing, graph
from minigrad.nn import functional as F
from tests.support import graphs, needs

needs.module("pygraphviz")
needs.module("graphviz")


def statistics(view):
    """Each node's op, and the mean and deviation of its value and of its gradient."""
    readings = view._readings

    def pair(place):
        found = np.nan if place is None else readings.summary(place)
        return (found["mean"], found["std"]) if isinstance(found, dict) else (found, found)

    places = zip(view._drawing.graph.nodes, readings.values, readings.grads, strict=True)
    return [(node.op, *pair(value), *pair(grad)) for node, value, grad in places]


class Residual(nn.Module):
    def __init__(self):
        super().__init__()
        self.conv, self.norm = nn.Conv2d(4, 4, 3, padding=1), nn.BatchNorm2d(4)
        self.head = nn.Sequential(nn.MaxPool2d(2), nn.Dropout(), nn.Flatten(), nn.Linear(144, 3))

    def forward(self, x):
        out = self.norm(self.conv(x))
        out += x
        return self.head(F.relu(out, inplace=True))


def residual():
    mg.manual_seed(0)
    model = Residual()
    return F.cross_entropy(model(mg.rand(20, 4, 12, 12) / 2), mg.arange(20) % 3), model


@pytest.mark.parametrize("build", [residual, graphs.cnn, graphs.lstm, graphs.transformer])
@pytest.mark.parametrize("show", [mg.draw, mg.explain])
def test_what_the_engine_does_not_keep_is_computed_again(build, show, monkeypatch):
    def view():
        loss, _kept = build()
        loss.backward()
        return show(loss)

    whole = view()
    monkeypatch.setattr(graph, "MAX_KEPT_VALUE", 64)
    monkeypatch.setattr(freeing, "BUDGET", 64)
    again = view()
    assert None not in again._readings.values and not getattr(again, "_remarks", None)
    for found, expected in zip(statistics(again), statistics(whole), strict=True):
        assert found[0] == expected[0]
        assert found[1:] == pytest.approx(expected[1:], rel=1e-3, abs=1e-6, nan_ok=True)


def test_one_large_weight_blanks_nothing():
    model = nn.Sequential(nn.Linear(8, 2048), nn.Tanh(), nn.Linear(2048, 4096))
    hidden = model[:2](mg.ones(1, 8))
    hidden.retain_grad()
    loss = model[2](hidden).square().mean()
    loss.backward()
    found = statistics(mg.draw(loss))
    assert np.isfinite([row[1:] for row in found if row[0]]).all()
    arrays = hidden.detach().numpy(), hidden.grad.numpy()
    expected = [f(x) for x in arrays for f in (np.mean, np.std)]
    assert next(row[1:] for row in found if row[0] == "tanh") == pytest.approx(expected, rel=1e-3)


def test_a_value_that_was_overwritten_is_shown_as_it_was():
    hidden = mg.ones(3, requires_grad=True) * 2
    loss = hidden.sum()
    hidden.data.zero_()
    assert "[2 2 2]" in repr(mg.draw(loss))


@pytest.mark.parametrize("update", [lambda w: w.data.add_(1), lambda w: setattr(w, "data", w + 1)])
def test_nothing_is_computed_again_from_changed_weights(update):
    w = mg.ones(3, requires_grad=True)
    hidden = w + 1
    loss = hidden.sum()
    hidden.data.zero_()
    update(w)
    text = repr(mg.draw(loss))
    assert "Some numbers are gone" in text and "shown with the new value: w." in text
    assert "[3 3 3]" not in text


@pytest.fixture(params=["Value", "Tensor"])
def x(request):
    return mg.Value(3.0) if request.param == "Value" else mg.tensor(3.0, requires_grad=True)


def test_gradients_of_another_pass_are_said_to_be(x):
    h = x * x
    (5 * h).backward()
    view = mg.draw(h + 1)
    assert "left over from another backward pass. None has come through h + 1" in repr(view)
    assert view._readings.grads[-1] is None
    assert "not the gradients of h itself" in repr(mg.draw(h))


def test_gradients_that_have_added_up_are_said_to_have(x):
    y = x * x
    assert not mg.draw(y)._remarks
    y.backward()
    assert not mg.draw(y)._remarks
    y = x * x
    y.backward()
    assert "added up over several, or changed since: the gradient of x." in repr(mg.draw(y))


def test_a_second_backward_of_a_value_is_said_to_add_up():
    y, _ = graphs.expression()
    y.backward()
    y.backward()
    assert "have added up over several passes" in repr(mg.draw(y))
