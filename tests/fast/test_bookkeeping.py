"""The engine's and the optimizer's fast paths against their definitions."""

import pickle
import weakref

import numpy as np
import pytest

import minigrad as mg
from minigrad import optim
from minigrad.engine.graph import Node, backward_order
from minigrad.engine.totals import raw
from minigrad.ops import fast_arrays
from minigrad.optim import fast_adam
from tests.fast.support import Nosy


def everything_recorded():
    mg.manual_seed(0)
    x, w = mg.randn(3, 4), mg.randn(4, requires_grad=True)
    h = (2 / (x * w + w).exp() + 1).T
    h[1:] *= 0.5
    loss = (h[0] @ h.T[:, 1] - mg.maximum(h, x.T).sum(0).softmax(0)[[0, 0]] ** 2).sum().tanh()
    loss.backward()
    nodes = backward_order([loss.node])
    return [w.grad.tolist()] + [
        (
            (node.op, node.shape, node.dtype, node.device, node.requires_grad, node.count),
            (node.source, node.scope and node.scope.name, list(node.needed), node.released),
            [x.shape if isinstance(x, Node) else repr(x) for x in node.arguments],
            {name: repr(value) for name, value in getattr(node, "saved", {}).items()},
            {name: count for name, _, count in node.versions},
            (repr(node.array()), repr(node.grad)),
            {position: repr(raw(flow)) for position, flow in (node.edge_grads or {}).items()},
        )
        for node in nodes
    ]


def test_the_fast_paths_record_the_same_graph():
    with Nosy():
        by_definition = everything_recorded()
    assert everything_recorded() == by_definition


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_where_with_a_zero(dtype):
    rng = np.random.default_rng(0)
    values = rng.choice([np.nan, np.inf, -np.inf, -1.5, 2.0], (64, 64)).astype(dtype)
    for a in (values, values.T, np.broadcast_to(values[0], (64, 64))):
        for mask in (rng.random((64, 64)) > 0.5, rng.random((2, 1, 64)) > 0.5):
            for operands in [(a, 0), (0, a)]:
                expected = np.where(mask, *operands)
                np.testing.assert_array_equal(
                    fast_arrays.where(mask, *operands), expected, strict=True
                )


@pytest.mark.parametrize("shape", [(5,), (5, 7), (5, 2, 3)])
def test_adding_at_repeated_and_negative_rows(shape):
    rng = np.random.default_rng(0)
    rows = rng.integers(-5, 5, (50, 50))
    values, ours, expected = rng.random(rows.shape + shape[1:]), np.ones(shape), np.ones(shape)
    fast_arrays.add_at(ours, (rows, ...), values)
    np.add.at(expected, rows, values)
    np.testing.assert_array_equal(ours, expected)


@pytest.mark.parametrize("kind", [optim.Adam, optim.AdamW])
@pytest.mark.parametrize("options", [{"weight_decay": 0}, {"weight_decay": 0.1, "eps": 0.01}])
def test_adam(kind, options, monkeypatch):
    def train():
        mg.manual_seed(0)
        w = mg.randn(200, 200).double().requires_grad_()
        optimizer = kind([w], lr=0.01, **options)
        for _ in range(40):
            w.grad = mg.randn_like(w)
            optimizer.step()
        return [w, *optimizer.state[w].values()]

    fast = train()
    monkeypatch.delattr(fast_adam, "update")
    with pytest.raises(NameError):
        train()
    with mg.no_fast_paths():
        for ours, expected in zip(fast, train(), strict=True):
            np.testing.assert_allclose(ours.array, expected.array, rtol=0, atol=1e-13)


def test_adams_memory_of_an_old_gradient_never_becomes_denormal():
    w = mg.zeros(4096, requires_grad=True)
    optimizer, w.grad = optim.Adam([w]), mg.ones(4096)
    for _ in range(1000):
        optimizer.step()
        w.grad.zero_()
        moment = optimizer.state[w]["exp_avg"][0].item()
        assert moment == 0 or moment > np.finfo(np.float32).tiny


def test_relu():
    values = np.random.default_rng(0).choice([np.nan, np.inf, -np.inf, -1.5, 2.0], (70, 80))
    for a in (values, values.T, values[::-1], np.broadcast_to(values[0], (70, 80))):
        np.testing.assert_array_equal(fast_arrays.relu(a), np.maximum(a, 0), strict=True)


def with_inner_pass(x, inner_pass):
    class Nested(mg.autograd.Function):
        @staticmethod
        def forward(ctx, x):
            return x * 1

        @staticmethod
        def backward(ctx, g):
            with mg.enable_grad():
                inner_pass()
            return g

    return Nested.apply(x).sum()


def test_a_pass_goes_on_through_a_node_that_an_inner_pass_freed():
    w = mg.ones(10, 10, requires_grad=True)
    shared = w.T
    with_inner_pass(shared, lambda: mg.autograd.grad(shared.sum(), w)).backward()
    assert w.grad.sum() == 100


def test_what_an_inner_pass_used_up_stays_used_up():
    w = mg.ones(3, requires_grad=True)
    square = w * w
    with_inner_pass(square, lambda: square.sum().backward()).backward(retain_graph=True)
    with pytest.raises(RuntimeError, match="second time"):
        square.sum().backward()


def test_a_pass_that_stops_at_a_node_frees_its_value():
    hidden = mg.ones(1000, requires_grad=True) + 1
    memory, loss = weakref.ref(hidden.array), hidden.sum()
    mg.autograd.grad(loss, hidden)
    del hidden
    assert memory() is None and loss.grad_fn


def test_unpickled_tensors_take_the_fast_paths():
    """Their dtypes equal NumPy's own, but are other objects."""
    layer = mg.nn.Linear(100, 20)
    optimizer, x = optim.Adam(layer.parameters()), pickle.loads(pickle.dumps(mg.ones(100, 100)))
    assert layer(x).grad_fn.name() == "LinearBackward"
    layer(x).sum().backward()
    optimizer.step()
    optimizer.load_state_dict(pickle.loads(pickle.dumps(optimizer.state_dict())))
    assert fast_adam.step(optimizer.param_groups[0], optimizer.state) == []
