import numpy as np
import pytest

import minigrad as mg
from tests.support import graphs, needs

needs.module("pygraphviz")
needs.module("graphviz")


def test_steps_of_an_expression_worked_by_hand():
    y, x = graphs.expression()
    steps = mg.explain(y).steps
    assert [(s.op, s.input, s.upstream, s.local, s.contribution, s.total) for s in steps] == [
        ("mul", "h + 1", 1, 18, 18, 18),
        ("mul", "2 * h", 1, 10, 10, 10),
        ("mul", "h", 10, 2, 20, 20),
        ("add", "h", 18, 1, 18, 38),
        ("mul", "x", 38, 3, 114, 114),
        ("mul", "x", 38, 3, 114, 228),
    ]
    assert [steps[2].formula, steps[4].formula] == ["dy/d(2 * h) * 2", "dy/dh * x"]
    assert steps[4].source.startswith("graphs.py, line ") and steps[4].source.endswith("h = x * x")
    assert x.grad == 0


def test_formulas_tell_namesakes_apart_and_show_a_summed_broadcast():
    bias = mg.zeros(3, requires_grad=True)
    h = mg.ones(2, 3) + bias
    h = h.tanh()
    loss = h.sum()
    _, tanh, add = mg.explain(loss).steps
    assert (tanh.input, tanh.formula) == ("h₁", "dloss/dh * (1 - h ** 2)")
    assert add.formula == "sum_to(dloss/dh₁, (3,))"


def test_it_prints_as_a_table():
    y, _ = graphs.expression()
    heading, header, _, *rows = str(mg.explain(y)).splitlines()
    assert heading == "Backward pass of y: 6 steps"
    assert header.split()[-4:] == ["upstream", "contribution", "total", "source"]
    assert " ".join(rows[-1].split()).startswith("6 mul dy/dx += dy/dh * x 38 114 228 line")
    assert "the first 100 here" in str(mg.explain(graphs.time_loop(30)[0]))


def test_it_works_before_and_after_backward_and_changes_no_grad():
    loss, (model, *_) = graphs.mlp()
    before = mg.explain(loss).steps
    assert all(parameter.grad is None for parameter in model.parameters())
    loss.backward()
    grads = [parameter.grad.clone() for parameter in model.parameters()]
    after = mg.explain(loss).steps
    assert all(mg.equal(p.grad, grad) for p, grad in zip(model.parameters(), grads, strict=True))
    for first, second in zip(before, after, strict=True):
        np.testing.assert_array_equal(first.total, second.total)


def test_changed_weights_ask_for_a_new_loss():
    w = mg.tensor([1.0, 2.0], requires_grad=True)
    loss = (w * w).sum()
    w.data.add_(1)
    with pytest.raises(mg.GraphError, match="ompute the loss again"):
        mg.explain(loss)


def test_what_has_no_backward_pass_is_refused():
    with pytest.raises(mg.GraphError, match=r"\.sum\(\)"):
        mg.explain(mg.ones(3, requires_grad=True) * 2)
    with pytest.raises(mg.GraphError, match="does not require grad"):
        mg.explain(mg.ones(3).sum())


def test_a_students_own_op():
    @mg.op(x=mg.Rule(lambda g, x: g * 3 * x**2, "{g} * 3 * {x} ** 2"))
    def cube(x):
        return x**3

    v = mg.tensor([1.0, 2.0], requires_grad=True)
    c = cube(v)
    loss = c.sum()
    step = mg.explain(loss).steps[-1]
    assert (step.op, step.formula) == ("cube", "dloss/dc * 3 * v ** 2")
    assert step.local.tolist() == step.contribution.tolist() == [3, 12]


def test_a_students_own_function():
    class Scale(mg.autograd.Function):
        @staticmethod
        def forward(ctx, x, unused):
            return x * 5

        @staticmethod
        def backward(ctx, g):
            return g * 5, None

    v, other = mg.tensor(2.0, requires_grad=True), mg.tensor(1.0, requires_grad=True)
    out = Scale.apply(v, other)
    [step] = mg.explain(out).steps
    assert (step.op, step.formula, step.total) == ("Scale", "Scale.backward(dout/dout)", 5)


def test_kernels_and_definitions_give_the_same_steps():
    model = mg.nn.Sequential(mg.nn.Conv2d(1, 2, 3), mg.nn.MaxPool2d(2), mg.nn.Flatten())
    images = mg.rand(16, 1, 28, 28)
    fused = mg.explain(model(images).mean()).steps
    with mg.no_fast_paths():
        plain = mg.explain(model(images).mean()).steps
    assert [step.formula for step in fused] == [step.formula for step in plain]
    assert "matmul" in {step.op for step in fused}
    totals = [{step.input: step.total for step in steps} for steps in (fused, plain)]
    for name in ("0.weight", "0.bias"):
        np.testing.assert_allclose(totals[0][name], totals[1][name], rtol=1e-4)
