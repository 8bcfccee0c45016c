"""Following a training loop: what counts as a step, and that watching changes nothing."""

import contextlib
import gc
import math
import threading
import weakref
from functools import partial

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn, optim
from minigrad.recording.training import forward
from minigrad.recording.training.guard import ProbeWarning
from minigrad.recording.training.model import WatchedModel
from minigrad.recording.training.probes import Probe
from minigrad.recording.training.probes.sizes import SizeProbe
from minigrad.recording.training.recorder import Recorder
from minigrad.recording.training.records import RunRecord
from minigrad.recording.training.series import Series
from minigrad.runtime import observers
from tests.support.watched import Interrupter, Task, cnn, host, lstm, mlp

INTERRUPTS = 60  # moments that are tried, spread over two steps
MODELS = pytest.mark.parametrize("make", [mlp, cnn, lstm])


@MODELS
def test_training_is_bit_for_bit_the_same(make, device):
    def train(watched):
        task = Task(make, device=device)
        with task.watch() if watched else contextlib.nullcontext() as run:
            losses = [task.step().item() for _ in range(6)]
        return run, losses, task.weights(), host(mg.rand(3, device=device))

    _, losses, weights, random_after = train(watched=False)
    run, watched_losses, watched_weights, watched_random_after = train(watched=True)
    assert run.history["loss"] == watched_losses == losses
    assert not run.record.events
    assert watched_random_after.tobytes() == random_after.tobytes()
    for name, array in weights.items():
        assert watched_weights[name].tobytes() == array.tobytes()


@MODELS
def test_a_sampled_step_makes_one_transfer_and_the_others_none(make, standin):
    task = Task(make, device="cuda")
    task.step()
    standin.reset()
    task.step()
    own_uploads = standin.uploads  # dropout's mask
    with task.watch(every=4) as run:
        for step in range(1, 13):
            standin.reset()
            run.log(again=task.step())
            expected = int(step == 1 or step % 4 == 0)
            assert (standin.downloads, standin.waits) == (expected, expected), standin.events
            assert (standin.uploads, standin.float64) == (own_uploads, 0), standin.events
    assert [sample.step for sample in run.record.samples] == [1, 4, 8, 12]
    assert run.history["loss"].steps == list(range(1, 13))
    assert run.history["again"] == run.history["loss"]
    assert not run.record.events


def test_a_model_on_the_second_gpu(standin):
    on_gpu, on_cpu = Task(cnn, device="cuda:1").run(3), Task(cnn).run(3)
    assert on_gpu.history["loss"] == pytest.approx(on_cpu.history["loss"], rel=1e-4)


@pytest.mark.parametrize(
    ("error", "status"), [(ZeroDivisionError, "failed"), (KeyboardInterrupt, "interrupted")]
)
@pytest.mark.parametrize("where", ["loop", "backward", "step"])
def test_an_exception_keeps_the_record_and_leaves_nothing_behind(error, status, where):
    def fail(*_):
        raise error

    task = Task()
    with pytest.raises(error), task.watch() as run:
        task.step()
        task.step()
        if where == "backward":
            task.model[0].weight.register_hook(fail)
        elif where == "step":
            task.optimizer.register_step_pre_hook(fail)
        else:
            fail()
        task.step()
    assert (run.status, run.steps, len(run.history["loss"])) == (status, 2, 2)
    assert observers.state.observers == ()
    recorder = weakref.ref(run._recorder)
    del run
    gc.collect()
    assert recorder() is None  # so neither the model nor the optimizer holds a hook of ours


def test_the_recorder_holds_no_graph_past_its_step():
    task = Task()
    recorder = Recorder(WatchedModel(task.model, task.optimizer), RunRecord("run"), every=1)
    recorder.start()
    graph = weakref.ref(task.step().grad_fn)
    is_freed = graph() is None
    recorder.finish("finished")
    assert is_freed
    assert recorder.record.samples[0].graph


def test_graphs_do_not_pile_up_and_a_run_can_be_freed():
    task, graphs = Task(), []
    with task.watch() as run:
        for _ in range(10):
            graphs.append(weakref.ref(task.step().grad_fn))
            assert all(graph() is None for graph in graphs)
    assert all(graph() is None for graph in graphs)
    record = weakref.ref(run.record)
    del run
    gc.collect()
    assert record() is None


def test_hand_written_updates_on_a_list_of_tensors(device):
    w = mg.tensor([3.0, -4.0], device=device, requires_grad=True)
    with mg.watch([w], show=False, every=1) as run:
        for _ in range(3):
            (w * w).sum().backward()
            with mg.no_grad():
                w -= 0.25 * w.grad
            w.grad = None
    assert run.history["loss"] == [25, 6.25, 1.5625]
    assert "lr" not in run.history
    sizes = [sample.sizes["w"] for sample in run.record.samples]
    size = math.sqrt(12.5)
    assert [s.gradient for s in sizes] == pytest.approx([2 * size, size, size / 2])
    assert [s.update for s in sizes] == pytest.approx([size / 2, size / 4, size / 8])


def test_a_model_of_values():
    a, b = mg.Value(3.0), mg.Value(-4.0)
    with mg.watch([a, b], show=False, every=1) as run:
        for _ in range(2):
            a.grad = b.grad = 0.0
            (a * a + b * b).backward()
            a.data, b.data = a.data - 0.25 * a.grad, b.data - 0.25 * b.grad
    assert run.history["loss"] == [25, 6.25]
    assert run.record.samples[0].sizes["values"].gradient == pytest.approx(math.sqrt(50))
    assert run.record.samples[0].graph.sizes == [6, 1, 8, 1, 1]  # a, a², b, b², the sum


def test_accumulated_passes_make_one_step(device):
    w = mg.tensor([1.0], device=device, requires_grad=True)
    optimizer = optim.SGD([w], lr=0.1)
    with mg.watch([w], optimizer, show=False) as run:
        (2 * w).sum().backward()
        (3 * w).sum().backward()
        optimizer.step()
    assert run.history["loss"] == [5]
    assert run.record.samples[0].sizes["w"].gradient == 5


def test_two_models_are_told_apart():
    maker, judge = nn.Linear(1, 1), nn.Linear(1, 1)
    optimizers = [optim.SGD(model.parameters(), lr=0.01) for model in (maker, judge)]
    x, losses = mg.ones(2, 1), ([], [])
    with (
        mg.watch(maker, optimizers[0], show=False) as makers,
        mg.watch(judge, optimizers[1], show=False) as judges,
    ):
        for _ in range(3):
            for turn, optimizer in enumerate(optimizers):  # the maker's loss reaches the judge too
                loss = (judge(x if turn else maker(x)) - turn).square().mean()
                optimizer.zero_grad()
                loss.backward()
                optimizer.step()
                losses[turn].append(loss.item())
    assert (makers.history["loss"], judges.history["loss"]) == losses


def test_a_spike_and_the_first_nan_are_sampled():
    task = Task(optimizer=optim.SGD, lr=1e-6)
    with task.watch(every=1000) as run:
        for step in range(1, 61):
            task.step({30: 20, 50: math.nan}.get(step, 1))
    surprises = {sample.step: sample.surprise for sample in run.record.samples}
    assert surprises[30] > 0 and surprises[50] == math.inf
    assert math.isnan(run.record.sample_near(50).sizes["0.weight"].gradient)
    assert [(event.step, event.text) for event in run.record.events] == [(50, "loss is NaN")]
    assert len(run.history["loss"]) == 60


def test_a_failing_probe_is_reported_and_training_goes_on():
    class Faulty(Probe):
        def before_update(self):
            raise KeyError("oops")

    task = Task()
    run = task.watch()
    run._recorder.probes.insert(0, Faulty)
    with pytest.warns(ProbeWarning, match="Faulty failed.*oops") as caught, run:
        for _ in range(3):
            task.step()
    assert len(caught) == 1
    assert [event.kind for event in run.record.events] == ["error"]
    assert all(sample.sizes for sample in run.record.samples) and run.steps == 3


def command(run, name, **details):
    run._source.receive({"command": name, **details})


@pytest.mark.parametrize("has_optimizer", [True, False])
def test_pause_step_and_stop(has_optimizer):
    task = Task()
    run = mg.watch(task.model, task.optimizer if has_optimizer else None, show=False, every=1000)
    pauses, commands = [], ["step", "step", "resume", "stop"]

    def while_paused():
        if run.status == "paused":
            pauses.append((run.steps, run.record.samples[-1].step))
            sender = threading.Thread(target=command, args=(run, commands.pop(0)))
            sender.start()
            sender.join()

    run._recorder.between_steps = while_paused
    with run:
        for step in range(1, 100):
            if step in (5, 20):
                command(run, "pause")
            with contextlib.suppress(Exception):  # a loop's own error handling must not eat Stop
                task.step()
    assert pauses == [(5, 5), (6, 6), (7, 7), (20, 20)]
    assert (run.status, run.steps) == ("stopped", 20)
    assert observers.state.observers == ()


def test_the_slider_sets_the_rate_until_it_is_released():
    a, b = mg.zeros(1, requires_grad=True), mg.zeros(1, requires_grad=True)
    optimizer = optim.SGD([{"params": [a]}, {"params": [b], "lr": 0.5}], lr=1.0)
    scheduler = optim.lr_scheduler.LambdaLR(optimizer, lambda step: 1.0)
    with mg.watch([a, b], optimizer, show=False) as run:
        for step in range(1, 6):
            if step in (2, 4):
                command(run, "rate", rate=8 if step == 2 else None)
            optimizer.zero_grad()
            (a + b).sum().backward()
            optimizer.step()
            scheduler.step()
    assert run.history["lr"] == [1, 8, 8, 1, 1]
    assert run.history["lr[1]"] == [0.5, 4, 4, 0.5, 0.5]
    assert (a.item(), b.item()) == (-19, -9.5)
    assert [(e.step, e.text) for e in run.record.events] == [(2, "rate 8"), (4, "rate released")]


@pytest.mark.parametrize("rate", [0, -1, math.nan, "fast"])
def test_a_bad_command_is_shown_and_changes_nothing(rate):
    task = Task()
    with task.watch() as run:
        command(run, "rate", rate=rate)
        task.step()
        assert "ValueError" in run._source.update(whole=True)["run"]["problem"]
    assert run.history["lr"] == [0.01]


def test_a_run_can_go_on_in_a_second_block():
    task = Task()
    run = task.run(2)
    task.step()
    with run:
        task.step()
        with pytest.raises(RuntimeError, match="already"):
            run.__enter__()
    assert run.history["loss"].steps == [1, 2, 3]
    assert np.isfinite(run.history["steps/s"]).all()


def test_a_step_that_is_both_sampled_and_checked_is_read_once(monkeypatch):
    calls = []

    def count(owner, name):
        function = getattr(owner, name)
        monkeypatch.setattr(owner, name, lambda *x: (calls.append(name), function(*x))[1])

    count(forward, "copy_nodes")
    count(SizeProbe, "prepare")
    task = Task()
    with task.watch() as run:
        task.step()
        assert observers.state.observers == (run._recorder,)
    assert sorted(calls) == ["copy_nodes", "prepare"]
    assert len(run.record.samples) == len(run._recorder.checkups.evidence.checkups) == 1


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("is_caught_inside", [False, True])
@pytest.mark.parametrize("has_optimizer", [True, False])
def test_an_interrupt_at_any_moment_leaves_a_usable_run(has_optimizer, is_caught_inside, tmp_path):
    def interrupted(interrupter):
        task = Task(lambda: (nn.Sequential(nn.Linear(2, 3), nn.ReLU()), mg.randn(4, 2)))
        run = mg.watch(task.model, task.optimizer if has_optimizer else None, show=False, every=1)
        with contextlib.suppress(KeyboardInterrupt), run:
            task.step()
            with contextlib.suppress(*[KeyboardInterrupt] * is_caught_inside):
                interrupter.run(lambda: (task.step(), task.step()))
            task.step()
        return task, run

    interrupted(counter := Interrupter(at=0))
    for line in range(1, counter.lines, counter.lines // INTERRUPTS):
        task, run = interrupted(Interrupter(line))
        assert observers.state.observers == ()
        run.save(tmp_path / "run.json")
        steps = mg.load_run(tmp_path / "run.json").steps
        with run:
            task.step()
            task.step()
        assert (run.status, run.steps, run.record.events) == ("finished", steps + 2, [])
        assert [sample.step for sample in run.record.samples[-2:]] == [steps + 1, steps + 2]
        assert run.history["loss"].steps[-2:] == [steps + 1, steps + 2]


def test_an_interrupt_leaves_no_step_without_its_value():
    (counter := Interrupter(at=0)).run(partial(Series().append, 1, 0.5))
    for line in range(1, counter.lines + 1):
        series = Series()
        with pytest.raises(KeyboardInterrupt):
            Interrupter(line).run(partial(series.append, 1, 0.5))
        assert (series.steps, series.values) in [([], []), ([1], [0.5])]


def test_ops_go_unheard_between_checkups_but_another_observer_hears_them_all():
    class Counter(mg.Observer):
        ops = 0

        def on_op(self, name, arguments, output):
            self.ops += name == "linear"

    model = mg.nn.Linear(2, 1)
    optimizer, heard = mg.optim.SGD(model.parameters(), lr=0.01), []
    with mg.watch(model, optimizer, show=False, every=10) as run, Counter() as counter:
        for _ in range(100):
            heard.append(run._recorder in observers.state.op_observers)
            optimizer.zero_grad()
            model(mg.ones(4, 2)).square().mean().backward()
            optimizer.step()
    checked = [checkup.step for checkup in run._recorder.checkups.evidence.checkups]
    assert [step for step, is_heard in enumerate(heard, start=1) if is_heard] == checked
    assert counter.ops == 100 > 5 * len(checked)
    assert all(any(sample.graph.sizes) for sample in run.record.samples)
