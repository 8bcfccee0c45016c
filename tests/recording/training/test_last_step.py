"""However a loop ends, its last step has a sample, with that step's own numbers."""

import contextlib
import gc
import weakref

import pytest

import minigrad as mg
from minigrad import optim
from tests.support.watched import Task, cnn, host, lstm, mlp, rms

RARELY = 1000  # steps between samples, so that only the first is sampled as it happens


def gradient_sizes(model):
    return {name: rms(host(parameter.grad)) for name, parameter in model.named_parameters()}


def check_last(run, steps, expected):
    last = run.record.samples[-1]
    assert (last.step, run.steps, run.record.events) == (steps, steps, [])
    assert {name: x.gradient for name, x in last.sizes.items()} == pytest.approx(expected, rel=1e-4)
    return last


@pytest.mark.parametrize("make", [mlp, cnn, lstm])
def test_it_agrees_with_a_sample_that_was_taken_in_time(make, device, tmp_path):
    full = Task(make, device=device).run(3, every=3).record.samples[-1]
    task = Task(make, device=device)
    run = task.run(3, every=RARELY)
    last = check_last(run, 3, gradient_sizes(task.model))
    assert last.is_partial and not full.is_partial and last.gradients == full.gradients
    for name, weights in task.weights().items():
        if name in last.sizes:
            assert last.sizes[name].weight == pytest.approx(rms(weights), rel=1e-4)
            assert last.updates[name].state_sizes == full.updates[name].state_sizes
            pairs = zip(last.updates[name].weights, full.updates[name].weights, strict=True)
            for ours, theirs in pairs:
                assert vars(ours) == vars(theirs) | {"before": None, "terms": []}
    run.save(tmp_path / "run.json")
    assert mg.load_run(tmp_path / "run.json").record == run.record


@pytest.mark.parametrize("set_to_none", [True, False])
@pytest.mark.parametrize("has_optimizer", [True, False])
def test_a_loop_that_clears_its_gradients_last(has_optimizer, set_to_none, device):
    task = Task(device=device)
    optimizer = task.optimizer if has_optimizer else None
    with mg.watch(task.model, optimizer, show=False, every=RARELY) as run:
        for _ in range(2):
            task.loss().backward()
            expected = gradient_sizes(task.model)
            task.optimizer.step()
            task.optimizer.zero_grad(set_to_none=set_to_none)
    check_last(run, 2, expected)


@pytest.mark.parametrize("set_to_none", [True, False])
@pytest.mark.parametrize("where", ["forward", "backward", "update"])
def test_an_interrupt_in_the_next_step(where, set_to_none):
    class Interrupted(optim.SGD):
        def step(self):
            super().step()
            interrupt("update")

    def interrupt(here):
        if step == 5 and here == where:
            raise KeyboardInterrupt

    task, expected = Task(optimizer=Interrupted), {}
    task.model[0].weight.register_hook(lambda _: interrupt("backward"))
    with contextlib.suppress(KeyboardInterrupt), task.watch(every=RARELY) as run:
        for step in range(1, 9):
            task.optimizer.zero_grad(set_to_none=set_to_none)
            interrupt("forward")
            task.loss().backward()
            task.optimizer.step()
            expected[step] = gradient_sizes(task.model)
    last = check_last(run, 4, expected[4])
    assert bool(last.weights) == bool(last.updates) == (where != "update")


def test_weights_that_were_loaded_afterwards_are_not_the_last_steps():
    task = Task()
    best = {name: tensor.clone() for name, tensor in task.model.state_dict().items()}
    with task.watch(every=RARELY) as run:
        for _ in range(3):
            task.step()
        task.model.load_state_dict(best)
    last = check_last(run, 3, gradient_sizes(task.model))
    assert not last.weights and all(sizes.weight is None for sizes in last.sizes.values())


def test_gradients_that_a_later_pass_has_added_to_are_not_the_last_steps():
    task = Task()
    with task.watch(every=RARELY) as run:
        for _ in range(3):
            task.step()
        task.loss().backward()
    assert [sample.step for sample in run.record.samples] == [1]


def test_a_model_of_values():
    w = mg.Value(8.0)
    with mg.watch([w], show=False, every=RARELY) as run:
        for _ in range(3):
            (w * w).backward()
            w.data, w.grad = w.data - 0.25 * w.grad, 0.0
    assert check_last(run, 3, {"values": 4}).sizes["values"].weight == 1


def test_only_one_steps_gradients_are_held_and_only_while_it_watches():
    task, arrays = Task(), []
    with task.watch(every=RARELY) as run:
        for _ in range(5):
            task.step()
            arrays.append(weakref.ref(task.model[0].weight.grad.array))
            assert all(array() is None for array in arrays[:-1])
    task.optimizer.zero_grad()
    gc.collect()
    assert arrays[-1]() is None
    with run:
        pass
    assert [sample.step for sample in run.record.samples] == [1, 5]
