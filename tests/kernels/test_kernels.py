"""Every kernel against the definition that it stands in for. A new kernel needs a row in CASES."""

import contextlib

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn, optim
from minigrad.engine.dispatch import kernels
from minigrad.kernels.cpu import conv
from minigrad.nn import functional as F


def labels(count, classes):
    return mg.randint(classes, (count,), generator=mg.Generator())


def lstm(**options):
    layer = nn.LSTM(6, 32, **options)
    states = (layer.num_layers * (1 + layer.bidirectional), 32, 32)

    def run(x, h, c, *weights):
        layer._parameters.update(zip(layer._parameters, weights, strict=True))
        vars(layer).update({k: v for k, v in layer._parameters.items() if k in vars(layer)})
        output, (h, c) = layer(x, (h, c))
        return mg.cat([output.flatten(), h.flatten(), c.flatten()])

    return run, [(32, 32, 6), states, states, *(p.shape for p in layer.parameters())]


def batch_norm(x, weight, bias):
    running = mg.ones(2, x.shape[1], dtype=x.dtype).unbind()
    output = F.batch_norm(x + 1, *running, weight, bias, training=True)
    return mg.cat([output.flatten(), *running])


def causal(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, is_causal=True)


def with_a_blind_row(q, k, v):
    return F.scaled_dot_product_attention(q, k, v, mg.ones(32, 32).tril(-1).bool())


def stepping(kind, **options):
    def run(x):
        w = x.detach().clone().requires_grad_()
        optimizer = kind([w], lr=0.1, weight_decay=0.1, **options)
        for _ in range(3):
            w.grad = w.detach() + 2
            optimizer.step()
        return w.detach() * x

    return run, [(40, 200)]


# By the definition's name, and after a comma what is special about the case.
IMAGES = (8, 3, 19, 21)
CASES = {
    "matmul": (mg.matmul, [(64, 130), (130, 20)]),
    "relu": (mg.relu, [(70, 80)]),
    "where": (lambda x: mg.where(x > 0, x, 0), [(70, 80)]),
    "add_at": (lambda x: x[labels(300, 20)], [(20, 16)]),
    "SGD": stepping(optim.SGD, momentum=0.9),
    "Adadelta": stepping(optim.Adadelta),
    "Adagrad": stepping(optim.Adagrad),
    "Adam": stepping(optim.Adam),
    "RMSprop": stepping(optim.RMSprop, centered=True, momentum=0.5),
    "gelu": (lambda x: F.gelu(8 * x), [(200, 200)]),
    "gelu, by tanh": (lambda x: F.gelu(3 * x, "tanh"), [(200, 200)]),
    "moments": (batch_norm, [IMAGES, (3,), (3,)]),
    "cross_entropy, many classes": (lambda x: F.cross_entropy(x, labels(4, 300)), [(4, 300)]),
    "masked_softmax, a trained mask": (
        lambda q, mask: F.scaled_dot_product_attention(q, q, q, mask - mask.detach()),
        [(2, 4, 32, 8), (32, 32)],
    ),
    "linear": (F.linear, [(64, 130), (20, 130), (20,)]),
    "linear, in parts": (F.linear, [(300, 784), (10, 784), (10,)]),
    "linear, 3-d and no bias": (F.linear, [(4, 32, 64), (5, 64)]),
    "linear, transposed": (lambda x, w: F.linear(x.T, w), [(130, 64), (20, 130)]),
    "linear, by itself": (lambda x: F.linear(x, x), [(64, 130)]),
    "layer_norm": (lambda x, w, b: F.layer_norm(x, (64,), w, b), [(4, 32, 64), (64,), (64,)]),
    "layer_norm, no bias": (lambda x, w: F.layer_norm(x.T, (64,), w, eps=0.1), [(64, 128), (64,)]),
    "cross_entropy": (lambda x: F.cross_entropy(100 * x, labels(40, 10)), [(40, 10)]),
    "correlate": (lambda x, w, b: F.conv2d(x, w, b, padding=1), [IMAGES, (4, 3, 3, 3), (4,)]),
    "correlate, strided": (
        lambda x, w: F.conv2d(x, w, None, (2, 3), (0, 2)),
        [IMAGES, (2, 3, 2, 5)],
    ),
    "correlate, same": (lambda x, w: F.conv2d(x, w, padding="same"), [IMAGES, (1, 3, 4, 2)]),
    "correlate, 1x1": (F.conv2d, [IMAGES, (5, 3, 1, 1), (5,)]),
    "correlate, several bands": (F.conv2d, [(16, 4, 27, 24), (2, 4, 5, 5), (2,)]),
    "batch_norm": (batch_norm, [IMAGES, (3,), (3,)]),
    "batch_norm, several blocks": (batch_norm, [(32, 5, 30, 30), (5,), (5,)]),
    "max_pool": (lambda x: F.max_pool2d(x, 2), [(8, 4, 16, 16)]),
    "max_pool, ties and a rest": (
        lambda x: F.max_pool2d(x.round() + (x - x.detach()), (3, 2)),
        [IMAGES],
    ),
    "max_pool, overlapping": (lambda x: F.max_pool2d(x, 3, 2, 1), [IMAGES]),
    "max_pool, with gaps": (lambda x: F.max_pool2d(x.mT, (2, 3), 2, 1, (3, 2), True), [IMAGES]),
    "max_pool, one image": (lambda x: F.max_pool2d(x, (5, 2), (1, 3)), [(2, 50, 90)]),
    "batch_norm, large images": (batch_norm, [(2, 2, 130, 131), (2,), (2,)]),
    "masked_softmax": (causal, [(2, 4, 32, 8)] * 3),
    "masked_softmax, a blind row": (with_a_blind_row, [(2, 4, 32, 8)] * 3),
    "lstm": lstm(),
    "lstm, with options": lstm(num_layers=2, bidirectional=True, batch_first=True, bias=False),
}


def name_of(qualified_name):
    return qualified_name.split(".")[0].strip("_")


def derivatives(function, shapes, dtype, second_order=False):
    """The result and its gradients, and all else that a user could notice."""
    noticed = []

    class Log(mg.Observer):
        def on_op(self, name, arguments, output):
            noticed.append(name)

        def on_gradient(self, node, gradient):
            noticed.append((node.name(), gradient.shape))

    mg.manual_seed(0)
    inputs = [(0.3 * mg.randn(shape)).to(dtype).requires_grad_() for shape in shapes]
    with Log():
        out = function(*inputs)
        loss = (out * out * mg.rand(out.shape).to(dtype)).sum()
        if second_order:
            loss = sum((g * g).sum() for g in mg.autograd.grad(loss, inputs, create_graph=True))
        loss.backward(retain_graph=True)
        loss.backward()  # a kernel must leave what it saved as it was
    return [out, *(x.grad for x in inputs)], [*noticed, out.is_contiguous()]


def assert_agrees(name, function, shapes, dtype, calls, second_order=False):
    fast, noticed = derivatives(function, shapes, dtype, second_order)
    assert name.split(",")[0] in map(name_of, calls)
    calls.clear()
    with mg.no_fast_paths():
        plain, _ = derivatives(function, shapes, mg.float64, second_order)
        assert noticed == derivatives(function, shapes, dtype, second_order)[1]
    assert not calls
    for ours, expected in zip(fast, plain, strict=True):
        assert (ours.shape, ours.dtype) == (expected.shape, dtype)
        tolerance = (1e-11 if dtype == mg.float64 else 2e-5) * abs(expected.array).max()
        np.testing.assert_allclose(ours.array, expected.array, rtol=0, atol=tolerance)


def test_every_kernel_has_a_case():
    names = {name_of(definition.__qualname__) for definition, device in kernels if device == "cpu"}
    assert names <= CASES.keys()


@pytest.mark.parametrize("check", ["float32", "float64", "second order"])
@pytest.mark.parametrize("name", CASES)
def test_only_rounding_differs(name, check, kernel_calls):
    dtype = mg.float32 if check == "float32" or "gelu" in name else mg.float64  # its only dtype
    assert_agrees(name, *CASES[name], dtype, kernel_calls, check == "second order")


@pytest.mark.parametrize("seed", range(40))
def test_convolutions_of_any_geometry(seed, monkeypatch, kernel_calls):
    """Strides beyond the filter and padding beyond its reach leave rows that nothing reads."""
    rng = np.random.default_rng(seed)
    monkeypatch.setattr(conv, "is_large", lambda input: True)
    monkeypatch.setattr(conv, "BLOCK", int(rng.choice([1, 10**3, 10**6])))
    kernel, stride, padding = rng.integers([[1], [1], [0]], [[6], [5], [7]], (3, 2)).tolist()
    size = [int(rng.integers(12)) + max(k - 2 * p, 1) for k, p in zip(kernel, padding, strict=True)]
    shapes = [(8, 2, *size), (3, 2, *kernel), (3,)]

    def convolve(*data):
        return F.conv2d(*data, stride, padding)

    assert_agrees("correlate", convolve, shapes, mg.float64, kernel_calls)


@pytest.mark.parametrize("form", ["none", "tanh"])
def test_gelu_is_exact_to_float32_at_every_size_of_input(form):
    x = mg.cat([mg.linspace(-12, 12, 50_000), mg.tensor([-1e30, 1e30, -1e4])]).requires_grad_()
    exact = x.detach().double().requires_grad_()
    for input in (x, exact):
        F.gelu(input, form).backward(mg.ones_like(input))
    np.testing.assert_allclose(
        F.gelu(x, form).array, F.gelu(exact, form).array, rtol=3e-7, atol=5e-7
    )
    # Like its definition, the slope by tanh magnifies the rounding of 1 - tanh² some twenty times.
    atol = 5e-7 if form == "none" else 3e-6
    np.testing.assert_allclose(x.grad.array, exact.grad.array, rtol=0, atol=atol)


def test_what_a_kernel_cannot_do_goes_to_the_definition():
    logits, target = mg.randn(40, 10), labels(40, 10)
    target[0] = -100
    assert mg.allclose(F.cross_entropy(logits, target), F.cross_entropy(logits[1:], target[1:]))
    for bad in (-1, 10):
        target[0] = bad
        with pytest.raises(IndexError, match=f"label {bad}"):
            F.cross_entropy(logits, target)

    q, bias = 30 * mg.randn(2, 4, 32, 8), mg.zeros(32, 32, requires_grad=True)
    assert causal(q, q, q).isfinite().all()
    F.scaled_dot_product_attention(q / 99, q / 99, q, bias).sum().backward()
    assert bias.grad.abs().sum() > 0


def test_pooling_sends_the_gradient_to_a_nan():
    x = mg.zeros(8, 4, 16, 16)
    x[0, 0, 1, 0] = mg.nan
    F.max_pool2d(x.requires_grad_(), 2).sum().backward()
    assert x.grad[0, 0, :2, :4].tolist() == [[0, 0, 1, 0], [1, 0, 0, 0]]


@pytest.mark.parametrize("name", [name for name in CASES if "," not in name and name != "relu"])
def test_a_result_may_be_changed_in_place(name):
    function, shapes = CASES[name]
    in_place, _ = derivatives(lambda *xs: function(*xs).mul_(3), shapes, mg.float64)
    expected, _ = derivatives(lambda *xs: function(*xs) * 3, shapes, mg.float64)
    assert all(map(mg.allclose, in_place, expected))


def test_a_changed_input_is_refused_and_a_used_graph_is_too():
    layer, x = nn.Linear(130, 20), mg.randn(64, 130)
    changed, used = layer(x).sum(), layer(x).sum()
    used.backward()
    with pytest.raises(mg.GraphError, match="second time"):
        used.backward()
    x += 1
    with pytest.raises(mg.GraphError, match="in-place"):
        changed.backward()


@pytest.mark.parametrize("bidirectional", [False, True])
def test_watch_finds_the_gradient_at_each_step_of_an_lstm(bidirectional, kernel_calls):
    layer, x = nn.LSTM(4, 32, bidirectional=bidirectional), mg.randn(32, 32, 4)
    with mg.watch(layer, show=False) as run:
        layer(x)[0][-1, :, :32].sum().backward()
    assert kernel_calls.count("_lstm") == 1 + bidirectional

    cell, states = nn.LSTMCell(4, 32), [None]
    cell.load_state_dict({name: getattr(layer, f"{name}_l0") for name in cell.state_dict()})
    for step in x:
        states.append(cell(step, states[-1]))
    grads = mg.autograd.grad(states[-1][0].sum(), [h for h, _ in states[1:]])
    shown = next(iter(run.record.samples[0].through_time.values()))
    np.testing.assert_allclose(shown, [g.double().square().mean().sqrt() for g in grads], rtol=1e-3)


@pytest.mark.parametrize("by_definition", [False, True])
@pytest.mark.parametrize("name", [name for name in CASES if "," not in name])
def test_a_write_to_any_input_is_refused_or_changes_no_gradient(name, by_definition):
    """This is what catches an input that is missing from the keywords of `@fused`."""
    function, shapes = CASES[name]

    def gradients(written=None):
        mg.manual_seed(0)
        leaves = [mg.randn(shape, requires_grad=True) for shape in shapes]
        inputs = [0.3 * leaf for leaf in leaves]
        out = function(*inputs)
        loss = (out * mg.rand(out.shape)).sum()
        if written is not None:
            inputs[written].data.mul_(-2)
        return mg.autograd.grad(loss, leaves)

    with mg.no_fast_paths() if by_definition else contextlib.nullcontext():
        expected = gradients()
        for written in range(len(shapes)):
            with contextlib.suppress(mg.GraphError):
                assert all(map(mg.equal, gradients(written), expected))


@pytest.mark.parametrize("eps", [1e-8, 1e-15, 0])
def test_adam_takes_the_same_steps_at_any_size_with_a_tiny_gradient(eps):
    def trained(size):
        w = mg.zeros(size, requires_grad=True)
        optimizer = optim.Adam([w], lr=0.01, eps=eps)
        for _ in range(40):
            w.grad = mg.full((size,), 5e-16)
            optimizer.step()
        return w[0].item()

    by_hand = -40 * 0.01 * 5e-16 / (5e-16 + eps)
    assert [trained(8), trained(2048)] == pytest.approx([by_hand] * 2, rel=1e-4, abs=0)
