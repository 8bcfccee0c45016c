import sys

import pytest

import minigrad as mg
from tests.support import needs

needs.module("pygraphviz")
needs.module("graphviz")


def rows(view):
    return {row.split()[1]: row.split()[-2:] for row in repr(view).splitlines()[3:]}


def test_it_starts_at_the_given_inputs():
    def area(a, b):
        return a * b

    assert rows(mg.playground(area, a=2.0, b=(-3, -4, 0))) == {
        "a": ["2", "-3"],
        "b": ["-3", "2"],
        "area": ["-6", "1"],
    }


def test_tensors_and_the_weights_around_them():
    weights = mg.tensor([1.0, 2.0], requires_grad=True)
    view = mg.playground(lambda scale: mg.sum(weights * scale), scale=mg.tensor(2.0))
    assert rows(view)["scale"] == ["2", "3"]
    assert weights.grad is None


def test_a_slider_still_finds_the_notebooks_names(monkeypatch):
    monkeypatch.setattr("__main__.keys", mg.tensor([1.0, 2.0]), raising=False)
    view = mg.playground(lambda a: mg.sum(mg.mul(sys.modules["__main__"].keys, a)), a=mg.ones(()))
    nodes = view._answer({"inputs": {"a": 2}, "shape": None})["drawing"]["nodes"]
    assert "keys" in [row[nodes["fields"].index("title")] for row in nodes["rows"]]


@pytest.mark.parametrize("given", ["2", float("nan"), (1, 2), (5, 0, 1), (1, 1, 1), (), mg.ones(3)])
def test_a_bad_slider_is_refused_by_name(given):
    with pytest.raises(ValueError, match="the slider width"):
        mg.playground(lambda width: width, width=given)


def test_a_bad_function_is_refused():
    with pytest.raises(TypeError, match="a number for each of its inputs"):
        mg.playground(lambda: 1)
    with pytest.raises(TypeError, match="must return a Value or a Tensor, not a float"):
        mg.playground(lambda a: a.data * 2, a=1.0)
