import random
import tracemalloc

import numpy as np
import pytest

import minigrad as mg
from minigrad.engine import inplace
from minigrad.engine.gradients import Erasure


def leaf(data):
    return mg.tensor(data, requires_grad=True)


@pytest.mark.parametrize(
    "change",
    [
        lambda x: x.data.add_(1),
        lambda x: x.detach()[0].zero_(),
        lambda x: x.data.view(-1).__setitem__([0], 5.0),
        lambda x: setattr(x, "data", x.data * 2),
        mg.no_grad(lambda x: x.T.mul_(2)),
    ],
)
def test_backward_refuses_a_saved_value_that_changed(change):
    x = leaf([1.0, 2.0])
    y = (x * x).sum()
    change(x)
    with pytest.raises(mg.GraphError, match=r"gradient of mul \(.*y = \(x \* x\).*in-place"):
        y.backward()
    assert x.grad is None


def test_a_change_that_no_needed_rule_reads_is_harmless():
    x, scale = leaf([1.0]), mg.tensor([3.0])
    y = x * scale
    x.data.add_(1)
    y.backward()
    assert x.grad == 3


def test_an_index_that_changes_later_does_no_harm():
    x, index = leaf([1.0, 2.0]), mg.tensor([0])
    y = x[index] + x.gather(0, index)
    index[0] = 1
    y.backward()
    assert x.grad.tolist() == [2, 0]


@pytest.mark.parametrize(
    ("error", "write"),
    [
        (mg.GraphError, lambda x: x.add_(1)),
        (mg.GraphError, lambda x: x[0].zero_()),
        (mg.GraphError, lambda x: x.__setitem__([0], 1.0)),
        (mg.GraphError, lambda x: x.data.expand(2, 2, 2).add_(1)),
        (mg.GraphError, lambda x: x.data.T.view(-1).zero_()),
        (mg.ShapeError, lambda x: x.data.add_(mg.ones(3, 2, 2))),
        (mg.ShapeError, lambda x: x.data.__setitem__(0, mg.ones(3))),
        (IndexError, lambda x: x.data.__setitem__([0, 7], 1.0)),
        (mg.DTypeError, lambda x: x.data.__setitem__(0, "one")),
    ],
)
def test_a_refused_write_changes_nothing(error, write):
    x = leaf([[1.0, 2.0], [3.0, 4.0]])
    y = (x * x).sum()
    with pytest.raises(error):
        write(x)
    y.backward()
    assert x.grad.tolist() == [[2, 4], [6, 8]]
    assert x.tolist() == [[1, 2], [3, 4]]


def test_floats_are_not_rounded_into_integers():
    counts = mg.tensor([1, 2])
    with pytest.raises(mg.DTypeError, match=r"counts \(2,\), which is int64"):
        counts /= 2


def test_of_a_repeated_index_only_the_kept_value_gets_the_gradient(device):
    x, v = mg.zeros(2, device=device), mg.tensor([5.0, 7.0], device=device, requires_grad=True)
    x[[0, 0]] = v
    x.sum().backward()
    assert (x.tolist(), v.grad.tolist()) == ([7, 0], [0, 1])


def test_a_write_keeps_the_label_and_the_retained_gradient():
    h = leaf([1.0]) * 2
    h.label = "h"
    h.retain_grad()
    h *= 3
    (h * 5).backward()
    assert (h.label, h.grad) == ("h", 5)


IDIOMS = [
    "h = x + 1; h *= y; h /= 2 + y * y; out = h",
    "h = x * 2; h[1] += y[0]; h[:, 0] -= y[1]; h[[0, 2]] *= y[:2].clone(); out = h",
    "out = m.zeros_like(x); out[0] = y[0]\nfor t in (1, 2): out[t] = (out[t - 1] + x[t]).tanh()",
    "out = m.zeros_like(x); out[0] = y[0]\nfor t in (1, 2): out[t] = out[t - 1].clone() * x[t]",
    "h = x * y; h.view(-1)[::3] = 0; out = h",
    "h = x + y; h[h > 0] = 0.5; h[y > 0] = x[y > 0]; out = h",
    "h = x + 0; row = h[0]; h *= y; out = row",
    "h = m.zeros_like(x); row = h.T[1]; h += y; out = row",
    "h = x + 0; h.T.add_(y, alpha=2).clamp_(-1, 1); out = h",
    "h = x + 0; h.copy_(y[0]); g = x + 0; g.zero_(); k = x + 0; k.fill_(y[0, 0]); out = h + g + k",
    "h = x + 0; h.masked_fill_(y > 0, 0).sub_(y).div_(2).pow_(2); out = h",
    "out = m.zeros_like(x).scatter_(1, y.argsort(1), x)",
    "total = m.zeros_like(x[0, 0])\nfor row in x: total += row @ y[0]\nout = total",
    "x.data -= 0.1 * y.detach(); out = x * y",
    "with m.no_grad(): x -= 0.1 * y; y[0] = 1; y[[1], [2]] = 3\nout = x * y",
    "h = (x + 0)[0, 0]; h[True] = y[0, 0]; h[None] *= 2; out = h",
    "h = x + 0; h[0] = y[None, None, 1]; h[:0] = 1; h[[]] = 2; h[1, 1] = y[2:, 2]; out = h",
]


@pytest.mark.parametrize("code", IDIOMS)
def test_everyday_code_gives_pytorchs_answers(code, device):
    from tests.support import parity

    def program(library, x, y):
        names = {"m": library, "x": x, "y": y}
        exec(code, names)
        return names["out"]

    parity.check(program, *np.random.default_rng(0).normal(size=(2, 3, 3)), device=device)


VIEWS = ["{}", "{}.T", "{}[:]", "{}[None][0]", "{}.unsqueeze(0).transpose(1, 2)[0]"]
PARTS = ["...", "0", ":, 1", "1:", "[2, 0]", "::2, 1:", "mask", "1, 2"]
STATEMENTS = [
    "{new} = {a} * {b}",
    "{new} = {a} + {b}",
    "{new} = ({a}).tanh()",
    "{new} = {a}",
    "{new} = {a}",
    "{old} += {b}",
    "{old} *= {b}",
    "{a}[{part}] = {b}[{part}] + 1",
    "{a}[{part}] += {b}[{part}] + 1",
    "{a}[{part}] *= 0.5",
    "{a}[{part}] = 0.25",
    "({a}).copy_({b} + 1)",
    "{old}.detach().mul_(1.5)",
]


def random_program(rng):
    names, lines = ["h", "k", "buffer"], ["h = x + 0", "k = y + 0", "buffer = m.ones_like(x)"]
    for number in range(7):
        a, b = (rng.choice(VIEWS).format(rng.choice(names)) for _ in range(2))
        statement, old = rng.choice(STATEMENTS), rng.choice(names)
        if statement.startswith("{old} "):  # PyTorch's result for overlapping operands is undefined
            b = f"({b} + 0)"
        lines.append(statement.format(new=f"v{number}", old=old, a=a, b=b, part=rng.choice(PARTS)))
        if statement.startswith("{new}"):
            names.append(f"v{number}")
    return "\n".join([*lines, f"out = [{', '.join(names)}]"])


@pytest.mark.parametrize("batch", range(10))
def test_random_programs_are_right_or_refused(batch):
    from tests.support import parity

    rng, compared = random.Random(batch), 0
    for _ in range(40):
        code = random_program(rng)
        arrays = np.random.default_rng(batch).normal(size=(2, 3, 3))

        def program(library, x, y, code=code):
            names = {"m": library, "x": x, "y": y, "mask": x.detach() > 0}
            exec(code, names)
            return names["out"]

        try:
            parity.derivatives(parity.torch, program, arrays)
        except RuntimeError:
            if "detach" not in code:  # finite differences see through a detach
                assert_refused_or_right(program, arrays, code)
            continue
        try:
            parity.check(program, *arrays)
        except Exception as error:
            error.add_note(code)
            raise
        compared += 1
    assert compared >= 15


def assert_refused_or_right(program, arrays, code):
    def total(x, y):
        return sum((out * out).sum() for out in program(mg, x, y))

    try:
        verdict = mg.check_gradients(total, *map(mg.tensor, arrays))
    except mg.GraphError:
        return
    assert verdict.passed, code


@pytest.mark.parametrize(
    "write", [lambda v, w: v.mul_(5), lambda v, w: v[0].zero_(), lambda v, w: v.copy_(w[:2])]
)
def test_a_view_made_under_no_grad_refuses_a_recorded_write(write):
    w = leaf([1.0, 2.0, 3.0])
    h = w * 2
    with mg.no_grad():
        v = h[:2]
    with pytest.raises(mg.GraphError, match="view made under no_grad"):
        write(v, w)
    with mg.no_grad():
        write(v, w)
    h.sum().backward()
    assert w.grad.tolist() == [2, 2, 2]


def test_a_view_of_plain_data_may_be_made_under_no_grad_and_written_later():
    data = mg.zeros(3)
    with mg.no_grad():
        v = data[:2]
    v += 1
    assert data.tolist() == [1, 1, 0]
    with pytest.raises(mg.GraphError, match="view made under no_grad"):
        v += leaf([1.0, 2.0])


@pytest.mark.parametrize("rows", ["t", "[t]"])
def test_filling_a_large_buffer_copies_it_only_a_few_times(rows, monkeypatch):
    w, out = leaf(np.ones((32, 64))), mg.zeros(200, 32, 64).double()
    copies, applied = [], Erasure.applied
    monkeypatch.setattr(
        Erasure, "applied", lambda x, in_place: copies.append(not in_place) or applied(x, in_place)
    )
    tracemalloc.start()
    for t in range(200):
        tracemalloc.reset_peak()
        before = tracemalloc.get_traced_memory()[0]
        out[eval(rows)] = w * t
        assert tracemalloc.get_traced_memory()[1] - before < out.array.nbytes / 10
    tracemalloc.stop()
    out.sum().backward()
    assert (w.grad == sum(range(200))).all() and copies == [True] + [False] * 198


@pytest.mark.parametrize("code", IDIOMS)
def test_everyday_code_on_buffers_too_large_to_copy(code, device, monkeypatch):
    monkeypatch.setattr(inplace, "MAX_COPIED", 0)
    test_everyday_code_gives_pytorchs_answers(code, device)


@pytest.mark.parametrize("batch", range(3))
def test_random_programs_on_buffers_too_large_to_copy(batch, monkeypatch):
    monkeypatch.setattr(inplace, "MAX_COPIED", 0)
    test_random_programs_are_right_or_refused(batch)


def test_a_gradient_that_someone_holds_is_not_erased(monkeypatch):
    monkeypatch.setattr(inplace, "MAX_COPIED", 0)
    out, held = leaf([1.0, 1.0, 1.0]) * 1, mg.ones(3)
    out[0] = 0
    out.register_hook(lambda g: held)
    out[1] = 0
    kept = out.node
    out[2] = 0
    found = mg.autograd.gradients(out.sum())
    assert held.tolist() == [1, 1, 1]
    assert [g.tolist() for x, g in found.items() if x.node is kept] == [[1, 1, 0]]
