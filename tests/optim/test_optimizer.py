"""Groups, closures, hooks, events and checkpoints, which all optimizers share."""

import copy
import gc
import pickle
import weakref

import pytest

import minigrad as mg
from minigrad import nn, optim
from minigrad.runtime.observers import Observer


def weight(*values):
    w = mg.tensor(values or [1.0, 2.0], requires_grad=True)
    w.grad = mg.ones_like(w)
    return w


class Events(Observer):
    def __init__(self):
        self.seen = []

    def on_step_start(self, optimizer):
        self.seen.append(("start", optimizer.param_groups[0]["params"][0].tolist()))

    def on_step_end(self, optimizer):
        self.seen.append(("end", optimizer.param_groups[0]["params"][0].tolist()))


class Own(optim.Optimizer):
    def __init__(self, params, lr=1.0):
        super().__init__(params, {"lr": lr})

    @mg.no_grad()
    def step(self, closure=None):
        for group in self.param_groups:
            for p in group["params"]:
                self.state[p].setdefault("history", []).append(p.grad.clone())
                p -= group["lr"] * p.grad


class Extended(optim.SGD):
    def step(self):
        super().step()


class Mixin:
    def step(self):
        optim.SGD.step(self)


class Mixed(Mixin, optim.SGD):
    pass


@pytest.mark.parametrize("kind", [optim.SGD, Own, Extended, Mixed])
def test_hooks_and_observers_hear_each_step_once(kind):
    optimizer, events = kind([weight(5.0)], lr=1.0), Events()
    before = optimizer.register_step_pre_hook(lambda *_: events.seen.append("before"))
    after = optimizer.register_step_post_hook(lambda *_: events.seen.append("after"))
    with events:
        optimizer.step()
    before.remove()
    after.remove()
    optimizer.step()
    assert events.seen == ["before", ("start", [5.0]), ("end", [4.0]), "after"]


@pytest.mark.parametrize("by_name", [False, True])
def test_a_closure_runs_with_gradients_before_the_step_starts(by_name):
    w, events = weight(3.0), Events()
    optimizer = optim.SGD([w], lr=0.5)

    def closure():
        events.seen.append("closure")
        optimizer.zero_grad()
        loss = (w * w).sum()
        loss.backward()
        return loss

    with events, mg.no_grad():
        loss = optimizer.step(closure=closure) if by_name else optimizer.step(closure)
    assert loss.item() == 9
    assert events.seen == ["closure", ("start", [3.0]), ("end", [0.0])]


def test_a_step_that_ignores_its_closure_still_starts_and_ends():
    with Events() as events:
        Own([weight()]).step(lambda: None)
    assert [event for event, _ in events.seen] == ["start", "end"]


def test_a_pre_hook_may_replace_the_arguments():
    optimizer = optim.SGD([weight()])
    optimizer.register_step_pre_hook(lambda _, args, kwargs: (args, {"closure": lambda: 7}))
    assert optimizer.step() == 7


def test_hooks_survive_a_failed_step_and_may_remove_themselves():
    optimizer, calls = optim.SGD([weight()]), []
    handle = optimizer.register_step_post_hook(lambda *_: handle.remove())
    optimizer.register_step_post_hook(lambda *_: calls.append(1))
    with pytest.raises(ZeroDivisionError):
        optimizer.step(lambda: 1 / 0)
    optimizer.step()
    optimizer.step()
    assert calls == [1, 1]


def test_backward_after_a_step_is_refused():
    w = weight()
    loss = (w * w).sum()
    optim.SGD([w]).step()
    with pytest.raises(mg.GraphError, match="optimizer"):
        loss.backward()


def test_zero_grad(device):
    w, unused = (mg.ones(2, device=device, requires_grad=True) for _ in range(2))
    optimizer = optim.SGD([w, unused])
    (w * w * mg.inf).sum().backward(create_graph=True)
    optimizer.zero_grad(set_to_none=False)
    assert (w.grad.tolist(), w.grad.requires_grad, unused.grad) == ([0, 0], False, None)
    optimizer.zero_grad()
    assert w.grad is None


def test_groups_take_the_defaults_and_keep_their_own_keys():
    a, b = weight(1.0), weight(1.0)
    optimizer = optim.SGD([{"params": a, "name": "body"}], lr=0.5, foreach=True, fused=False)
    optimizer.add_param_group({"params": iter([b]), "lr": mg.tensor(0.25)})
    optimizer.step()
    assert (a.item(), b.item(), optimizer.param_groups[0]["name"]) == (0.5, 0.75, "body")
    assert repr(optimizer).startswith("SGD (\nParameter Group 0\n    dampening: 0\n    lr: 0.5\n")


def test_named_parameters():
    optimizer = optim.Adam(nn.Linear(2, 2).named_parameters())
    assert optimizer.state_dict()["param_groups"][0]["param_names"] == ["weight", "bias"]


def test_a_diverging_run_gives_no_numpy_warning(recwarn):
    w = weight(3e38)
    w.grad = mg.tensor([3e38])
    optim.Adam([w], weight_decay=1).step()
    assert w.isnan().item() and not recwarn


def test_state_follows_a_model_that_moves(device):
    model = nn.Linear(2, 1)
    optimizer = optim.Adagrad(model.parameters())
    model.to(device, mg.float64)
    model(mg.ones(1, 2).to(device, mg.float64)).sum().backward()
    optimizer.step()
    kept = optimizer.state[model.weight]["sum"]
    assert (kept.tolist(), kept.dtype, kept.device.type) == ([[1, 1]], mg.float64, device)


@pytest.mark.parametrize(
    ("make", "error", "message"),
    [
        (lambda w: optim.SGD(w), TypeError, r"\[w\]"),
        (lambda w: optim.SGD([]), ValueError, "empty parameter list"),
        (lambda w: optim.SGD({w}), TypeError, "order"),
        (lambda w: optim.SGD({"w": w}), TypeError, "values"),
        (lambda w: optim.SGD(nn.Linear(1, 1)), TypeError, r"model.parameters\(\)"),
        (lambda w: optim.SGD(nn.Linear(1, 1).parameters), TypeError, "parentheses"),
        (lambda w: optim.SGD([1.0]), TypeError, "float"),
        (lambda w: optim.SGD([w * 2]), ValueError, "no leaf"),
        (lambda w: optim.SGD([w, w]), ValueError, "twice"),
        (lambda w: optim.SGD([{"params": w}, {"params": w}]), ValueError, "twice"),
        (lambda w: optim.SGD([{"lr": 1}]), TypeError, "params"),
        (lambda w: optim.SGD([w], lr=-1), ValueError, "lr must be 0 or more"),
        (lambda w: optim.SGD([{"params": w, "lr": mg.nan}]), ValueError, "lr must be"),
        (lambda w: optim.SGD([w], lr=None), TypeError, "numbers"),
        (lambda w: optim.SGD([w], nesterov=True), ValueError, "momentum"),
        (lambda w: optim.SGD([w], learning_rate=1), TypeError, "'learning_rate'.* lr, "),
        (lambda w: optim.SGD([w]).step(w.sum()), TypeError, "no loss"),
        (lambda w: optim.Adam([w], momentum=0.9), TypeError, "no option 'momentum'"),
        (lambda w: optim.Adam([w], betas=(0.9, 1)), ValueError, "beta2"),
        (lambda w: optim.Adam([w], betas=0.9), TypeError, "pair"),
        (lambda w: optim.Adam([w], differentiable=True), NotImplementedError, "create_graph"),
        (lambda w: optim.Adadelta([w], rho=1.5), ValueError, "rho"),
        (lambda w: optim.Adagrad([w], initial_accumulator_value=-1), ValueError, "0 or more"),
        (lambda w: optim.Optimizer([w], {}).step(), NotImplementedError, "step"),
        (lambda w: optim.Rprop, AttributeError, "PyTorch that minigrad does not have"),
    ],
)
def test_mistakes_are_explained(make, error, message):
    with pytest.raises(error, match=message):
        make(weight())


def stepped(kind, *weights):
    optimizer = kind(list(weights), lr=0.5)
    optimizer.step()
    return optimizer


def test_loaded_state_is_a_copy_on_the_device_of_the_parameter(device):
    source = stepped(optim.Adam, weight())
    w = mg.ones(2, dtype=mg.float64, device=device, requires_grad=True)
    target = optim.Adam([w])
    target.load_state_dict(source.state_dict())
    source.step()
    state = target.state[w]
    assert (state["exp_avg"].dtype, state["exp_avg"].device) == (w.dtype, w.device)
    assert state["exp_avg"].tolist() == pytest.approx([0.1, 0.1])
    assert (state["step"].item(), target.param_groups[0]["lr"]) == (1, 0.5)


def test_the_state_of_ones_own_optimizer_is_saved_too():
    source, w = stepped(Own, weight()), weight()
    source.state["calls"] = 1
    target = Own([w])
    target.load_state_dict(source.state_dict())
    assert [g.tolist() for g in target.state[w]["history"]] == [[1, 1]]
    assert target.state["calls"] == 1


@pytest.mark.parametrize(
    ("saved", "message"),
    [
        (lambda: {"optimizer": {}}, "whole checkpoint"),
        (lambda: stepped(optim.Adam, weight(), weight()).state_dict(), r"\[2\] param.*\[1\]"),
        (lambda: stepped(optim.SGD, weight()).state_dict(), "not from Adam.*betas"),
        (lambda: stepped(optim.Adam, weight(1.0)).state_dict(), r"exp_avg \(1,\).*\(2,\)"),
        (lambda: optim.Adam([weight()]).state_dict() | {"state": {0: 5}}, "no dict"),
        (
            lambda: optim.Adam([weight()]).state_dict() | {"state": {0: {"step": -1}}},
            "non-negative number",
        ),
    ],
)
def test_a_state_dict_that_does_not_fit_changes_nothing(saved, message):
    optimizer = optim.Adam([weight()], lr=0.125)
    optimizer.step()
    before = repr(optimizer.state_dict())
    with pytest.raises(ValueError, match=message):
        optimizer.load_state_dict(saved())
    assert repr(optimizer.state_dict()) == before


@pytest.mark.parametrize("duplicate", [copy.deepcopy, lambda x: pickle.loads(pickle.dumps(x))])
def test_a_copy_trains_alike_without_the_hooks(duplicate):
    w, calls = weight(), []
    optimizer = stepped(optim.Adam, w)
    optimizer.register_step_post_hook(lambda *_: calls.append(1))
    twin_w, twin = duplicate((w, optimizer))
    optimizer.step()
    twin.step()
    assert mg.equal(w, twin_w) and calls == [1]


def test_an_optimizer_is_freed_without_the_garbage_collector():
    gc.disable()
    try:
        with Events():
            reference = weakref.ref(stepped(optim.Adam, weight()))
        assert reference() is None
    finally:
        gc.enable()
