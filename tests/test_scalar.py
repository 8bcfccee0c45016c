import gc
import math
import operator
import random
import weakref

import numpy as np
import pytest

import minigrad as mg
from minigrad import Value, scalar
from tests.support import needs

OPS = [op for op in vars(scalar).values() if isinstance(op, scalar.ScalarOp)]
BINARY = [operator.add, operator.sub, operator.mul, operator.truediv, operator.pow]
UNARY = ["exp", "log", "tanh", "sigmoid", "relu", "__neg__"]


def test_worked_example():
    x = Value(3.0)
    h = x * x
    y = (h + 1) * (2 * h)
    y.backward()
    assert (y.data, y.grad, h.grad, x.grad) == (180, 1, 38, 228)


def test_a_second_backward_adds_and_never_compounds():
    x = Value(1.0)
    y = (3 * x) * 5
    y.backward()
    y.backward()
    assert x.grad == 30


def test_a_deep_graph_is_differentiated_and_freed():
    x = y = Value(1.0)
    for _ in range(100_000):
        y = y + x
    y.backward()
    assert (y.data, x.grad) == (100_001, 100_001)
    watcher = weakref.ref(y.arguments[0])
    del y
    assert watcher() is None


def test_a_graph_has_no_cycle():
    gc.disable()
    try:
        h = Value(2.0) * 3
        (h * h).backward()
        watcher = weakref.ref(h)
        del h
        assert watcher() is None
    finally:
        gc.enable()


def test_the_gradient_is_of_the_numbers_that_the_forward_pass_used():
    a, b = Value(2.0), Value(5.0)
    y = a * b
    b.data = 100
    y.backward()
    assert a.grad == 5


@pytest.mark.parametrize("seed", range(30))
def test_random_graphs_agree_with_pytorch(seed):
    torch = needs.module("torch")

    def run(make):
        rng = random.Random(seed)
        nodes = [make(rng.uniform(-2, 2)) for _ in range(3)]
        for _ in range(15):
            a, b, function = rng.choice(nodes), rng.choice(nodes), rng.choice(BINARY)
            a, b = a.sigmoid() + 0.5, b.sigmoid() + 0.5
            operands = rng.choice([(a, b), (a, 2), (1.5, b)])
            result, method = function(*operands), rng.choice(UNARY)
            nodes.append(getattr(result.tanh() + 1.1, method)())
        total = sum(nodes)
        total.backward()
        return [float(total.data), *(float(leaf.grad) for leaf in nodes[:3])]

    expected = run(lambda x: torch.tensor(x, dtype=torch.float64, requires_grad=True))
    assert run(Value) == pytest.approx(expected, rel=1e-11)


EXTREMES = [0.0, 1.0, -3.0, -4.0, 0.5, 2.0, 800.0, -800.0]


@pytest.mark.parametrize("function", [*BINARY, *map(operator.methodcaller, UNARY)], ids=str)
def test_values_and_tensors_agree_at_the_extremes(function):
    pairs = [(a, b) for a in EXTREMES for b in EXTREMES]
    for numbers in pairs if function in BINARY else [(a,) for a in EXTREMES]:
        values = [Value(x) for x in numbers]
        tensors = [mg.tensor(x, dtype=mg.float64, requires_grad=True) for x in numbers]
        ours, theirs = function(*values), function(*tensors)
        ours.backward()
        theirs.backward()
        np.testing.assert_allclose(
            [ours.data, *(x.grad for x in values)],
            [theirs.item(), *(x.grad.item() for x in tensors)],
            err_msg=str(numbers),
        )


def test_powers():
    x = Value(-3)
    (x**2).backward()
    assert x.grad == -6
    assert math.isnan((Value(-4) ** 0.5).data)
    zero = Value(0)
    (zero**0).backward()
    assert zero.grad == 0


@pytest.mark.parametrize(("x", "tanh", "sigmoid"), [(800, 1, 1), (-800, -1, 0)])
def test_squashing_does_not_overflow(x, tanh, sigmoid):
    assert (Value(x).tanh().data, Value(x).sigmoid().data) == (tanh, sigmoid)


@pytest.mark.parametrize("op", OPS, ids=lambda op: op.name)
def test_formulas_say_what_the_derivatives_do(op):
    operands = (1.3, 0.7)[: len(op.derivatives)]
    out = op.forward(*operands)
    for derivative, formula in zip(op.derivatives, op.formulas, strict=True):
        said = eval(formula.format(a=1.3, b=0.7, out=out), vars(math) | {"sign": np.sign})
        assert said == pytest.approx(derivative(*operands, out))


def test_numpy_scalars_mix_in():
    x = Value(np.float32(2))
    y = np.float64(3) * x + np.int64(1)
    y.backward()
    assert (y.data, x.grad) == (7, 3)


def test_no_grad_records_nothing():
    with mg.no_grad():
        assert (Value(1.0) * 2).arguments == ()


def test_only_numbers_are_taken():
    with pytest.raises(TypeError, match=r"mg\.tensor"):
        Value([1.0, 2.0])
    with pytest.raises(TypeError):
        Value(1.0) + "1"


def test_abs_sine_and_comparisons():
    x = Value(-2.0)
    y = abs(x) * x.sin() + x.cos()
    y.backward()
    assert x.grad == pytest.approx(2 * math.cos(-2) - 2 * math.sin(-2))
    assert x < 0 < abs(x) and x <= Value(-2.0) and x >= -2 and max(x, y, Value(5.0)).data == 5


def test_what_a_value_lacks_is_said_with_what_it_has():
    with pytest.raises(AttributeError, match=r"no sqrt.*x \*\* 0\.5"):
        Value(1.0).sqrt()
    with pytest.raises(TypeError, match=r"x\.exp\(\) rather than math\.exp\(x\)"):
        math.exp(Value(1.0))
