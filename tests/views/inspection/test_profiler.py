"""The profiler's accounts, on a clock that only the test's own ops move."""

import pytest

import minigrad as mg
from minigrad import nn, optim
from minigrad.views.inspection import profiler
from minigrad.views.inspection.profiler import OUTSIDE, Cost


class Clock:
    now = 0.0

    def spend(self, seconds, result=None):
        self.now += seconds
        return result


@pytest.fixture
def clock(monkeypatch):
    clock = Clock()
    monkeypatch.setattr(profiler, "perf_counter", lambda: clock.now)
    return clock


@pytest.fixture
def slow(clock):
    """An op that takes 1 second forward and 10 backward."""

    def slow(x):
        return clock.spend(1, x + 0)

    return mg.op(x=mg.Rule(lambda g: clock.spend(10, g * 1)))(slow)


def test_time_and_bytes_go_to_the_op_and_its_innermost_layer(clock, slow, device):
    class Slow(nn.Module):
        def forward(self, x):
            return clock.spend(100, slow(x))

    model = nn.Sequential(Slow(), nn.Sequential(Slow()))
    x = mg.ones(2, 3, device=device, requires_grad=True)
    with mg.profile() as profile:
        for _ in range(2):
            slow(model(x)).T.sum().backward()
    slow(x)
    assert profile.by_op["slow"] == Cost(calls=6, forward=6, backward=60, bytes=6 * 24)
    assert profile.by_layer["0 (Slow)"] == profile.by_layer["1.0 (Slow)"] == Cost(2, 2, 20, 48)
    assert profile.by_layer["1 (Sequential)"] == Cost(calls=2)
    assert profile.by_layer[OUTSIDE] == Cost(0, 2, 20, bytes=2 * (24 + 4))  # .T makes no bytes
    assert profile.seconds == 466
    assert "slow 6 6,000.00 60,000.00 144 B 100%" in " ".join(str(profile).split())
    assert str(profile).endswith("66,000.00 ms of the block's 466,000.00 ms.")


def test_time_between_backward_passes_goes_to_no_op(clock, slow):
    hidden = slow(mg.ones(1, requires_grad=True))
    with mg.profile() as profile:
        loss = slow(hidden)
        for _ in range(2):
            mg.autograd.grad(loss, hidden, create_graph=True)
            clock.spend(1000)
    assert profile.by_op["slow"] == Cost(1, 1, 20, 4)


def test_the_ops_of_an_optimizer_count_as_its_step(slow):
    class Own(optim.Optimizer):
        def step(self, fails=False):
            slow(mg.ones(1))
            assert not fails

    optimizer = Own([mg.ones(1, requires_grad=True)], {})
    with mg.profile() as profile:
        optimizer.step()
        with pytest.raises(AssertionError):
            optimizer.step(fails=True)
        slow(mg.ones(1))
    assert profile.by_op == {"Own.step": Cost(1, 1), "slow": Cost(1, 1, 0, 4)}


def test_profiling_and_logging_change_no_result(device, capsys):
    def gradient():
        mg.manual_seed(0)
        model = nn.Sequential(nn.Conv2d(1, 2, 3), nn.Dropout(), nn.Flatten(), nn.Linear(8, 2))
        y = model.to(device)(mg.randn(3, 1, 4, 4, device=device))
        nn.functional.cross_entropy(y, mg.tensor([0, 1, 1], device=device)).backward()
        return model[0].weight.grad

    with mg.profile() as profile, mg.log_ops():
        observed = gradient()
        (mg.Value(2.0) * 3).backward()
    assert mg.equal(observed, gradient())
    assert profile.by_layer["0 (Conv2d)"].backward > 0


def test_names_stay_text_and_an_empty_profile_says_so():
    model = nn.Sequential()
    model.add_module("<b>", nn.Tanh())
    with mg.profile() as profile:
        assert "No op has run" in str(profile)
        model(mg.ones(1))
    assert "&lt;b&gt; (Tanh)" in profile._repr_html_()


def test_a_profile_and_a_log_show_nothing_of_how_they_observe():
    def public(thing):
        return {name for name in dir(thing) if not name.startswith("_")}

    assert public(mg.profile()) == {"by_op", "by_layer", "seconds"}
    assert public(mg.log_ops()) == set()
