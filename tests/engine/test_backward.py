import gc
import random
import threading
import tracemalloc
import weakref

import numpy as np
import pytest

import minigrad as mg
from minigrad.engine import freeing
from minigrad.runtime.observers import Observer


def leaf(data, **options):
    return mg.tensor(data, requires_grad=True, **options)


def test_a_deep_graph_is_differentiated_and_freed():
    x = y = leaf(1.0)
    for _ in range(100_000):
        y = y + x
    y.backward()
    assert (y.item(), x.grad.item()) == (100_001, 100_001)
    watcher = weakref.ref(y.grad_fn.arguments[0])
    del y
    assert watcher() is None


def test_a_long_chain_of_views_is_written_through():
    x = mg.zeros(1)
    view = x
    for _ in range(5_000):
        view = view[:]
    view += leaf([2.0])
    assert (x.item(), x.requires_grad) == (2, True)


def test_gradients_accumulate_until_cleared(device):
    x = leaf(1.0, device=device)
    y = (3 * x) * 5
    y.backward(retain_graph=True)
    y.backward()
    assert x.grad.item() == 30
    x.grad = None
    (2 * x).backward()
    assert x.grad.item() == 2


@pytest.mark.parametrize("size", [1, 1000])
def test_a_freed_graph_explains_itself(size):
    x = leaf([1.0] * size)
    y = ((3 * x) * 5).sum()
    y.backward()
    with pytest.raises(mg.GraphError, match=r"(?s)second time.*test_backward.py.*retain_graph"):
        y.backward()
    assert x.grad[0] == 15


def test_a_graph_that_saved_nothing_can_be_used_again():
    x = leaf([1.0, 2.0])
    y = (x + 1).sum()
    y.backward()
    y.backward()
    assert x.grad.tolist() == [2, 2]


def test_training_needs_no_garbage_collector():
    w = leaf(np.ones((32, 32)))

    def step():
        h = (mg.ones(8, 32).double() @ w).tanh()
        h.retain_grad()
        buffer = mg.zeros(8, 32).double()
        buffer[0] = (buffer[1] + h[0]).exp()
        buffer *= h
        buffer.sum().backward()
        w.data -= 0.01 * w.grad

    step()
    gc.collect()
    gc.disable()
    try:
        for _ in range(20):
            step()
        assert gc.collect() == 0
    finally:
        gc.enable()


def test_a_list_of_old_losses_holds_no_large_arrays():
    w = leaf(np.ones((100, 100)))
    losses, watchers = [], []
    for _ in range(3):
        x = mg.ones(50, 100).double()
        h = (x @ w).tanh()
        watchers.append([weakref.ref(x.array), weakref.ref(h.array)])
        losses.append((h * h).mean())
        losses[-1].backward()
    del x, h
    alive = [[watcher() is not None for watcher in pair] for pair in watchers]
    assert alive == [[False, False], [False, False], [True, True]]


def test_a_graph_over_the_budget_is_freed_at_once(monkeypatch):
    monkeypatch.setattr(freeing, "BUDGET", 100)
    h = leaf(np.ones(1000)).exp()
    watcher, loss = weakref.ref(h.array), h.tanh().sum()
    del h
    loss.backward()
    assert watcher() is None


def test_a_small_graph_keeps_its_values_and_gradients_for_the_views():
    x = leaf(3.0)
    loss = (x * x) * 5
    loss.backward()
    leaf(1.0).exp().backward()
    square = loss.grad_fn.arguments[0]
    assert (square.array(), square.grad, square.edge_grads) == (9, 5, {0: 15, 1: 15})


def test_slices_in_a_loop_send_their_gradients_into_one_array():
    x = leaf(np.ones((200, 500)))
    loss = sum(x[:, t].sum() for t in range(500))
    tracemalloc.start()
    loss.backward()
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert peak < 5 * x.array.nbytes
    assert (x.grad == 1).all()


def test_a_failed_backward_changes_nothing_and_can_be_repeated():
    early, late = leaf([1.0] * 100), leaf([2.0] * 100)
    late.grad = mg.ones(100)
    middle = early.exp()
    loss = (middle * late).sum()
    with middle.register_hook(lambda g: 1 / 0), pytest.raises(ZeroDivisionError):
        loss.backward()
    assert early.grad is None
    assert (late.grad == 1).all()
    loss.backward()
    assert mg.allclose(late.grad, 1 + middle)


@pytest.mark.parametrize(
    "passing",
    [
        lambda a, b: a + b,
        lambda a, b: a.clone() + b.view(2),
        lambda a, b: (a.sum() + b.sum()).expand(2),
        lambda a, b: mg.cat([a, b])[1:3],
    ],
)
def test_each_grad_is_its_own_writable_array(passing):
    a, b, seed = leaf([1.0, 2.0]), leaf([3.0, 4.0]), mg.ones(2)
    passing(a, b).backward(seed)
    before = b.grad.clone()
    a.grad += 10
    assert mg.equal(b.grad, before)
    assert seed.tolist() == [1, 1]


def test_a_result_of_several_numbers_needs_a_gradient():
    y = leaf([1.0, 2.0, 3.0]) * 2
    with pytest.raises(mg.GraphError, match=r"y \(3,\).*\.sum\(\) or \.mean\(\)"):
        y.backward()
    with pytest.raises(mg.ShapeError, match=r"\(2,\)"):
        y.backward(mg.ones(2))
    with pytest.raises(mg.GraphError, match="does not require grad"):
        y.sum().detach().backward()


def test_only_chosen_inputs_get_a_gradient():
    a, b = leaf(2.0), leaf(3.0)
    (a * b).backward(inputs=[a])
    assert (a.grad, b.grad) == (3, None)


def test_retain_grad():
    h, unretained = leaf(2.0) * 3, leaf(1.0) * 1
    h.retain_grad()
    (h * h + unretained).backward()
    assert h.grad == 12
    with pytest.warns(UserWarning, match="retain_grad"):
        assert unretained.grad is None


def test_detach_shares_memory_and_cuts_the_graph():
    x = leaf([2.0])
    (x * x.detach()).backward()
    assert x.grad == 2
    x.detach().add_(1)
    assert x == 3


def test_create_graph_makes_grad_differentiable():
    x = leaf(2.0)
    (x**3).backward(create_graph=True)
    slope, x.grad = x.grad, None
    slope.backward()
    assert (slope, x.grad) == (12, 12)


def test_a_hook_sees_the_total_and_may_replace_it(device):
    x = leaf([1.0], device=device)
    h, seen = x * 1, []
    h.register_hook(lambda g: seen.append(g.item()))
    handle = h.register_hook(lambda g: g * 10)
    loss = h * 2 + h * 3
    loss.backward(retain_graph=True)
    assert (seen, x.grad) == ([5], 50)
    handle.remove()
    loss.backward()
    assert x.grad == 55


def test_a_hook_that_works_in_place_changes_only_its_own_gradient():
    a, b = leaf(1.0), leaf(1.0)
    b.register_hook(lambda g: g.mul_(0))
    (a + b).backward()
    assert (a.grad, b.grad) == (1, 0)


def test_hooks_may_add_and_remove_hooks():
    x, calls = leaf(1.0), []

    def once(g):
        calls.append("once")
        handle.remove()
        x.register_hook(lambda g: calls.append("added"))

    handle = x.register_hook(once)
    x.register_hook(lambda g: calls.append("second"))
    for _ in range(2):
        (x * 2).backward()
    assert calls == ["once", "second", "second", "added"]


def test_a_hook_must_keep_the_shape():
    x = leaf([1.0, 2.0])
    x.register_hook(lambda g: g.sum())
    with pytest.raises(mg.ShapeError, match="hook"):
        x.sum().backward()


def test_forward_hooks_see_each_op_that_reads_the_tensor():
    x, calls = mg.tensor([2.0]), []
    with x.register_forward_hook(lambda name, xs, y: calls.append((name, len(xs), (y - x).item()))):
        (x * x).exp()
        x + 1
    x - 1
    assert calls == [("mul", 2, 2), ("add", 1, 1)]


def test_observers_see_every_edge_and_a_replay_changes_nothing():
    events = []

    class Log(Observer):
        def on_op(self, name, arguments, output):
            events.append(name)

        def on_edge(self, node, position, upstream, contribution, total):
            events.append((node.op.name, position, upstream, contribution, total))

    x = leaf(3.0)
    with Log():
        loss = 2 * (x * x)
        mg.autograd.gradients(loss)
    assert events == ["mul", "mul", ("mul", 1, 1, 2, 2), ("mul", 0, 2, 6, 6), ("mul", 1, 2, 6, 12)]
    assert x.grad is None
    loss.backward()
    assert len(events) == 5


def test_grad_mode_is_restored():
    @mg.no_grad()
    def failing():
        with mg.enable_grad():
            assert mg.is_grad_enabled()
            with mg.inference_mode():
                assert not mg.is_grad_enabled()
        assert not mg.is_grad_enabled()
        raise KeyError

    with pytest.raises(KeyError):
        failing()
    assert mg.is_grad_enabled()
    with mg.set_grad_enabled(False):
        assert not (leaf(1.0) * 2).requires_grad
    assert mg.is_grad_enabled()


def test_a_decorated_generator_leaves_its_caller_alone():
    @mg.no_grad
    def modes():
        yield mg.is_grad_enabled()
        yield mg.is_grad_enabled()

    assert [(inside, mg.is_grad_enabled()) for inside in modes()] == [(False, True)] * 2


def test_grad_mode_belongs_to_a_thread():
    seen = []
    thread = threading.Thread(target=lambda: seen.append((leaf(1.0) * 2).requires_grad))
    with mg.no_grad():
        thread.start()
        thread.join()
        seen.append((leaf(1.0) * 2).requires_grad)
    assert seen == [True, False]


STEPS = [
    lambda m, a, b: a + b,
    lambda m, a, b: a * b,
    lambda m, a, b: a / (1 + b * b),
    lambda m, a, b: (a @ b).tanh(),
    lambda m, a, b: a.T - b.mean(0),
    lambda m, a, b: a[[2, 2, 0]] * b[1],
    lambda m, a, b: m.cat([a[:1], b[1:]]).softmax(1),
    lambda m, a, b: m.where(a > 0.123, b.sin(), a.detach()),
    lambda m, a, b: m.stack([a[:, 0], b[0], a[:, 0]]) + a[1, 1],
    lambda m, a, b: (a.logsumexp(1, True) * b.sigmoid()).relu(),
]


@pytest.mark.parametrize("seed", range(40))
def test_random_graphs_with_shared_nodes_agree_with_pytorch(seed, device):
    from tests.support import parity

    def program(library, *inputs):
        rng, nodes = random.Random(seed), list(inputs)
        for _ in range(12):
            nodes.append(rng.choice(STEPS)(library, rng.choice(nodes), rng.choice(nodes)))
        return nodes[-4:]

    parity.check(program, *np.random.default_rng(seed).uniform(-1, 1, (3, 3, 3)), device=device)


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


def test_two_leaves_that_share_a_grad_both_add_to_it():
    a, b = leaf([1.0]), leaf([1.0])
    a.grad = b.grad = mg.zeros(1)
    (2 * a + 3 * b).sum().backward()
    assert a.grad.item() == b.grad.item() == 5


@pytest.mark.parametrize("only_x", [False, True])
def test_a_retained_gradient_is_filled_by_any_backward_and_never_overwritten(only_x):
    x = leaf([1.0])
    h = x * 2
    h.retain_grad()
    loss, inputs = (h * h).sum(), [x] if only_x else None
    loss.backward(retain_graph=True, inputs=inputs)
    first = h.grad
    loss.backward(inputs=inputs)
    assert (first.item(), h.grad.item()) == (4, 8)
