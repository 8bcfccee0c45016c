"""The shortcut through plain steps leaves the same record and evidence as the recorder itself."""

import contextlib
import math
import random
from itertools import pairwise
from types import SimpleNamespace

import pytest

import minigrad as mg
from minigrad import nn, optim
from minigrad.recording.training import recorder
from minigrad.recording.training.records import SPEED
from minigrad.views.common.plain import to_plain
from minigrad.views.training import dashboard
from tests.support.watched import Interrupter, Task, mlp

BEFORE_ANY_SHORTCUT = 330  # steps, which are too close to their checkups
STEPS = 540
RARELY = 10_000


@pytest.fixture
def clock(monkeypatch):
    """It moves only when a test moves it, so that the schedules decide alike in every run."""
    clock = SimpleNamespace(now=0.0, perf_counter=lambda: clock.now)
    monkeypatch.setattr(recorder, "time", clock)
    return clock


def tiny():
    return nn.Sequential(nn.Linear(2, 3)), mg.randn(4, 2)


class Searching(optim.Adam):
    def trial(self):
        pass

    def step(self, closure=None):
        super().step(closure)
        self.trial()


def is_on_shortcut(run):
    return getattr(run._recorder, "_shortcut", None) is not None


# Ways to depart from a plain step


def accumulate(task, run):
    task.optimizer.zero_grad()
    task.loss().backward()
    task.loss().backward()
    task.optimizer.step()


def step_without_pass(task, run):
    task.optimizer.step()


def pass_without_step(task, run):
    task.loss().backward()


def train_another_model_in_between(task, run):
    other = mg.ones(1, requires_grad=True)
    (other * 2).sum().backward()
    task.optimizer.zero_grad()
    task.loss().backward()
    optim.SGD([other], lr=0.1).step()
    task.optimizer.step()


def pass_of_values(task, run):
    (mg.Value(2.0) * 3).backward()


def fail_in_the_pass(task, run):
    with task.model[0].weight.register_hook(lambda _: 1 / 0), pytest.raises(ZeroDivisionError):
        task.step()


def pass_within_a_hook(task, run):
    def hook(_):
        with mg.enable_grad():
            task.model[0].bias.sum().backward()

    with task.model[0].weight.register_hook(hook):
        task.step()


def closure(task, run):
    task.optimizer.zero_grad()
    task.optimizer.step(lambda: task.loss().backward())


def line_search(task, run):
    task.optimizer.trial = lambda: task.loss().backward()
    task.step()
    del task.optimizer.trial


def several_numbers(task, run):
    task.optimizer.zero_grad()
    (task.loss() * mg.ones(2)).backward(mg.ones(2))
    task.optimizer.step()


def several_roots(task, run):
    task.optimizer.zero_grad()
    mg.autograd.backward([task.loss(), task.loss()])
    task.optimizer.step()


def spike(task, run):
    task.step(scale=30)


def soar_with_an_old_graph(task, run):
    old = task.model[0].bias.sum()
    task.step()
    task.optimizer.zero_grad()
    (task.loss() + old - 1e6).backward()
    task.optimizer.step()


def change_the_rate(task, run):
    task.optimizer.param_groups[0]["lr"] *= 0.9


def add_a_group(task, run):
    task.optimizer.add_param_group({"params": [mg.ones(1, requires_grad=True)], "lr": 1})


def hold_the_rate(task, run):
    run._recorder.controls.hold_rate(0.003)
    task.step()
    run._recorder.controls.hold_rate(None)


def evaluate_and_log(task, run):
    with mg.no_grad():
        run.log(val_loss=task.loss())


def step_in_eval_mode(task, run):
    task.model.eval()
    task.step()
    task.model.train()


def nan_gradient(task, run):
    task.optimizer.zero_grad()
    (task.loss() + (task.model[0].weight * 0).sqrt().sum()).backward()
    task.optimizer.step()


def nan_loss(task, run):
    task.optimizer.zero_grad()
    (task.loss() + math.nan).backward()
    task.optimizer.step()


DEPARTURES = [
    *(accumulate, step_without_pass, pass_without_step, train_another_model_in_between),
    *(pass_of_values, fail_in_the_pass, pass_within_a_hook, closure, several_numbers),
    *(several_roots, spike, change_the_rate, add_a_group, hold_the_rate, evaluate_and_log),
    *(step_in_eval_mode, line_search, soar_with_an_old_graph),
]
ENDINGS = [[nan_gradient], [nan_loss], []]


def all_that_is_known(run):
    record, checkups = to_plain(run.record), run._recorder.checkups
    evidence = checkups.evidence
    del record["series"][SPEED]  # it is measured over other steps
    return record, to_plain([evidence.loop, evidence.checkups, evidence.fault, checkups.schedule])


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
@pytest.mark.parametrize("seed", range(4))
def test_an_untidy_loop_is_recorded_the_same(seed, clock, monkeypatch):
    moments = set()  # at which the first run departs from the shortcut, and the second does alike

    def train():
        rng, clock.now = random.Random(seed), 0.0
        task = Task([mlp, tiny][seed % 2], Searching, lr=0.001)
        waiting = [*rng.sample(DEPARTURES, len(DEPARTURES)), *ENDINGS[seed % 3]]
        with task.watch(every=rng.choice([37, 100, RARELY])) as run:
            for step in range(STEPS):
                clock.now += 0.11 * (step % 5 == 2)
                task.step()
                if step % 5 == 0 and is_on_shortcut(run):
                    moments.add(step)
                if step in moments and waiting:
                    waiting.pop(0)(task, run)
        assert not waiting
        return all_that_is_known(run)

    quick = train()
    monkeypatch.setattr(dashboard, "QuickRecorder", recorder.Recorder)
    assert quick == train()


def test_two_optimizers_keep_their_turns():
    task, losses = Task(tiny), []
    weight, bias = (optim.SGD([each], lr=0.01) for each in task.model.parameters())
    with mg.watch(task.model, {"w": weight, "b": bias}, show=False, every=RARELY) as run:
        for _ in range(STEPS):
            for task.optimizer in (bias, weight):
                losses.append(task.step().item())
    assert (run.history["loss[b]"], run.history["loss[w]"]) == (losses[::2], losses[1::2])


def on_the_shortcut(task, run, clock):
    for _ in range(BEFORE_ANY_SHORTCUT):
        task.step()
    while not is_on_shortcut(run):
        clock.now += 0.11
        task.step()


def test_whoever_reads_the_run_sees_its_latest_step(clock):
    task = Task(tiny)
    with task.watch(every=RARELY) as run:
        on_the_shortcut(task, run, clock)
        for read in [
            lambda: run.history["loss"][-1],
            lambda: run.record.series["loss"].values[-1],
            lambda: run._source.update(whole=True)["series"][0]["values"][-1],
        ]:
            loss = task.step().item()
            assert read() == pytest.approx(loss, rel=1e-6) and is_on_shortcut(run)


def test_a_held_rate_and_its_release_are_marked_at_their_steps(clock):
    task = Task(tiny)
    with task.watch(every=RARELY) as run:
        on_the_shortcut(task, run, clock)
        task.step(), task.step()
        for rate in (0.003, None):
            run._recorder.controls.hold_rate(rate)
            task.step()
    assert [event.step for event in run.record.events] == [run.steps - 1, run.steps]
    assert run.history["lr"][-3:] == [0.01, 0.003, 0.01]


@pytest.mark.filterwarnings("ignore::RuntimeWarning")
def test_a_gradient_that_is_not_finite_is_traced_in_its_own_pass(clock):
    task = Task(tiny)
    with task.watch(every=RARELY) as run:
        on_the_shortcut(task, run, clock)
        nan_gradient(task, run)
        task.step()
    fault = run._recorder.checkups.evidence.fault
    assert (fault.direction, fault.op, run.findings[0].step) == ("backward", "sqrt", run.steps - 1)


def test_stop_ends_the_loop_after_the_next_step(clock):
    task = Task(tiny)
    with task.watch(every=RARELY) as run:
        on_the_shortcut(task, run, clock)
        steps = run.steps
        run._recorder.controls.stop()
        for _ in range(3):
            task.step()
    assert (run.status, run.steps, run.record.samples[-1].step) == ("stopped", *[steps + 1] * 2)


@pytest.mark.parametrize("seconds", [0.0002, 0.001, 0.0135])
def test_samples_still_come_twice_a_second_and_at_every_quarter_of_the_run(seconds, clock):
    task = Task(tiny, optimizer=optim.SGD)
    with task.watch(every=None) as run:
        for _ in range(900):
            task.step()
            clock.now += seconds
    steps = [sample.step for sample in run.record.samples]
    for earlier, later in pairwise(steps):
        assert later - earlier <= min(0.5 / seconds, math.ceil(later / 4))
    for earlier, later in pairwise(steps[-9:-1]):  # and no more often than they must
        assert later - earlier >= min(0.44 / seconds, earlier / 20)


def test_an_interrupt_while_noted_steps_are_written_loses_and_repeats_none(clock):
    task, losses = Task(tiny), {}
    with task.watch(every=RARELY) as run:
        on_the_shortcut(task, run, clock)
        for line in range(1, 150):
            clock.now += 0.11
            for _ in range(3):
                loss = task.step().item()
                losses[run.steps] = loss
            with contextlib.suppress(KeyboardInterrupt):
                Interrupter(line).run(run._recorder._leave_shortcut)
    history = run.history
    assert history["loss"].steps == history["lr"].steps == list(range(1, run.steps + 1))
    assert history["loss"][-len(losses) :] == list(losses.values())


def test_an_interrupt_at_any_moment_of_a_noted_step_leaves_a_usable_run(clock, tmp_path):
    task = Task(tiny)
    with task.watch(every=RARELY) as run:
        on_the_shortcut(task, run, clock)
        (counter := Interrupter(at=0)).run(task.step)
        for line in range(1, counter.lines, counter.lines // 100):
            with contextlib.suppress(KeyboardInterrupt):
                Interrupter(line).run(task.step)
            clock.now += 0.11
            steps, loss = run.steps, task.step().item()
            assert (run.history["loss"].steps[-1], run.history["loss"][-1]) == (steps + 1, loss)
    run.save(tmp_path / "run.json")
    assert mg.load_run(tmp_path / "run.json").steps == run.steps and not run.record.events
