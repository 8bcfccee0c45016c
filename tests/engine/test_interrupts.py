"""The stop button, and forks: afterwards everything still works."""

import contextlib
import multiprocessing
import random
import sys

import pytest

import minigrad as mg
from minigrad import nn, optim
from minigrad.kernels.cpu import threads
from minigrad.nn import functional as F
from minigrad.runtime.observers import state
from minigrad.runtime.provenance import PACKAGE
from tests.support import needs


class Interrupter:
    """Raises `KeyboardInterrupt` at the n-th line of ours that runs, and else counts them."""

    def __init__(self, at=None):
        self.at, self.lines = at, 0

    def __call__(self, frame, event, argument):
        if not frame.f_code.co_filename.startswith(PACKAGE):
            return None
        self.lines += event == "line"
        if event == "line" and self.lines == self.at:
            raise KeyboardInterrupt
        return self

    def run(self, function):
        former = sys.gettrace()
        sys.settrace(self)
        try:
            with contextlib.suppress(KeyboardInterrupt):
                function()
        finally:
            sys.settrace(former)
        return self.lines


def mlp():
    layers = nn.Linear(128, 32), nn.ReLU(), nn.Dropout(0.1), nn.Linear(32, 10)
    return nn.Sequential(*layers), mg.randn(64, 128)


def cnn():
    layers = nn.Conv2d(2, 2, 3), nn.BatchNorm2d(2), nn.ReLU(inplace=True), nn.MaxPool2d(2)
    return nn.Sequential(*layers, nn.Flatten(), nn.Linear(50, 10)), mg.randn(64, 2, 12, 12)


@pytest.mark.parametrize("build", [mlp, cnn])
@pytest.mark.parametrize("accumulates", [False, True])
def test_a_loop_goes_on_after_an_interrupt_at_any_line(build, accumulates):
    (model, x), y, rng = build(), mg.randint(10, (64,)), random.Random(0)
    optimizer, parameters = optim.Adam(model.parameters()), list(model.parameters())

    def step():
        F.cross_entropy(model(x), y).backward()
        optimizer.step()

    def blas_threads():
        return [library.get_threads() for library in threads._blas()]

    with needs.module("threadpoolctl").threadpool_limits(2):
        step()
        lines, clean_state, clean_blas = Interrupter().run(step), dict(vars(state)), blas_threads()
        for _ in range(500):
            optimizer.zero_grad(set_to_none=not accumulates)
            Interrupter(at=rng.randrange(1, lines)).run(step)
            assert (vars(state), blas_threads()) == (clean_state, clean_blas)
            assert not optimizer._is_stepping
            written = {p.grad is not None and bool(p.grad.any()) for p in parameters if p.ndim > 1}
            assert len(written) == 1  # all gradients, or none
    with mg.watch(model, optimizer, show=False) as run:
        for _ in range(20):
            optimizer.zero_grad()
            step()
    assert run.history["loss"][-1] < 2 and not run.record.events
    assert mg.explain(F.cross_entropy(model(x), y)).steps


def test_an_interrupted_watch_leaves_no_observer_and_a_run_that_can_be_saved(tmp_path):
    (model, x), y, rng = mlp(), mg.randint(10, (64,)), random.Random(0)
    optimizer = optim.Adam(model.parameters())

    def train():
        for _ in range(2):
            optimizer.zero_grad()
            F.cross_entropy(model(x), y).backward()
            optimizer.step()

    with mg.watch(model, optimizer, show=False):
        lines = Interrupter().run(train)
    for _ in range(100):
        with mg.watch(model, optimizer, show=False) as run:
            Interrupter(at=rng.randrange(1, lines)).run(train)
            train()
        assert not state.observers and mg.is_grad_enabled()
        run.save(tmp_path / "run.json")
        assert mg.load_run(tmp_path / "run.json").steps == run.steps >= 2


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_forked_child_has_workers_of_its_own(monkeypatch):
    """Its parent's are gone, so its tasks would pile up in their queue, each with its arrays."""
    if "fork" not in multiprocessing.get_all_start_methods():
        pytest.skip("this system cannot fork")
    monkeypatch.setattr(threads, "count", lambda: 2)
    assert threads.each(abs, [-1, -2]) == [1, 2]
    context = multiprocessing.get_context("fork")
    done = context.Event()

    def child():
        threads.Task(done.set)  # nobody asks for its result, so only a worker can run it
        done.wait(30)

    process = context.Process(target=child)
    process.start()
    process.join()
    assert done.is_set()
