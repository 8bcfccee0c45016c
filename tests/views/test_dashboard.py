"""`mg.watch` and its `Run`, outside a browser."""

import io
import json
import subprocess
import sys

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn, optim
from minigrad.recording.training import series
from minigrad.recording.training.records import RunRecord
from minigrad.views.training.feed import Feed
from tests.support import needs
from tests.support.watched import Task

SCRIPT = """
import sys
for name in ["anywidget", "ipywidgets", "minigrad_widgets", "IPython", "matplotlib", "graphviz",
             "pygraphviz"]:
    sys.modules[name] = None  # importing it now fails

import minigrad as mg
model = mg.nn.Linear(2, 1)
optimizer = mg.optim.Adam(model.parameters())
with mg.watch(model, optimizer) as run:
    for _ in range(3):
        optimizer.zero_grad()
        model(mg.ones(4, 2)).square().mean().backward()
        optimizer.step()
run.save(sys.argv[1])
print(mg.load_run(sys.argv[1]).steps)
"""


def test_a_script_needs_no_drawing_package(tmp_path):
    command = [sys.executable, "-W", "error", "-c", SCRIPT, str(tmp_path / "run.json")]
    done = subprocess.run(command, capture_output=True, text=True, check=False)
    assert (done.returncode, done.stdout.strip()) == (0, "3"), done.stderr
    (line,) = done.stderr.splitlines()
    assert line.startswith("finished after") and "step 3 | loss" in line


class Terminal(io.StringIO):
    def isatty(self):
        return True


def test_a_terminal_gets_a_progress_line_under_what_is_printed(monkeypatch):
    screen, task = Terminal(), Task()
    monkeypatch.setattr(sys, "stderr", screen)
    monkeypatch.setattr(sys, "stdout", screen)
    with task.watch(show=True):
        loss = task.step().item()
        assert f"\rstep 1 | loss {loss:.3g} | lr 0.01" in screen.getvalue()
        print("epoch 1")
    assert sys.stdout is screen
    lines = [line.rpartition("\r")[2] for line in screen.getvalue().split("\n")]
    assert lines[0] == "epoch 1" and lines[1].startswith("finished after") and lines[2:] == [""]


def test_log_takes_any_kind_of_number(device):
    task = Task(device=device)
    with task.watch() as run:
        run.log(score=1)
        task.step()
        run.log(score=mg.tensor([2], device=device), loss=np.float32(0.5))
        run.log(score=mg.Value(3.0))
        assert run.history["score"] == [1, 2, 3]
    run.log(score=np.array([4.0]))
    assert (run.history["score"], run.history["score"].steps) == ([1, 2, 3, 4], [0, 1, 1, 1])
    assert run.history["logged loss"] == [0.5] and len(run.history["loss"]) == 1


def test_a_refused_log_records_nothing():
    run = Task().watch()
    with pytest.raises(TypeError, match=r"errors, of shape \(3,\).*mean"):
        run.log(fine=1.0, errors=mg.zeros(3))
    with pytest.raises(TypeError, match="note has a NoneType"):
        run.log(note=None)
    with pytest.raises(ValueError, match="at most 32 names"):
        run.log(**{f"epoch {i}": i for i in range(33)})
    assert run.history == {"loss": []}


def test_what_cannot_be_watched_is_explained():
    model = nn.Linear(2, 2)
    parameters = model.parameters()
    optimizer = optim.SGD(parameters, lr=0.1)
    with pytest.raises(ValueError, match="used that iterator up"):
        mg.watch(parameters, optimizer)
    with pytest.raises(TypeError, match="an optimizer after the model, not a Linear"):
        mg.watch(optimizer, model)
    with pytest.raises(TypeError, match=r"numpy\.ndarray"):
        mg.watch([np.ones(3)])
    with pytest.raises(ValueError, match="computed from others"):
        mg.watch([mg.randn(3, requires_grad=True) * 0.1])
    with pytest.raises(ValueError, match="every"):
        mg.watch(model, every=0)
    assert "with mg.watch" in repr(mg.watch(model))


def test_saving_under_an_unknown_suffix_is_refused(tmp_path):
    with pytest.raises(ValueError, match=r"\.json, \.html"):
        Task().run(1).save(tmp_path / "run.pkl")
    assert not list(tmp_path.iterdir())


def test_updates_add_up_to_the_record(monkeypatch):
    monkeypatch.setattr(series, "MAX_POINTS", 100)
    record, rng = RunRecord("run"), np.random.default_rng(0)
    feed, steps, means, sent = Feed(record), [], [], 0
    for step in range(1, 1001):
        record.steps = step
        record.add_point("loss", step, float(rng.random()))
        if step % 7 == 0 or step == 1000:
            (points,) = json.loads(json.dumps(feed.update()))["series"]
            steps[points["start"] :] = points["steps"]
            sent += len(points["steps"])
            assert steps == record.series["loss"].steps
            means[points["average"]["start"] :] = points["average"]["values"]
            assert means == pytest.approx(record.series["loss"].average()[1])
    assert feed.update() is None
    assert sent < 2000
    assert feed.update(whole=True)["series"][0]["steps"] == steps


def test_compare_names_its_runs_apart(tmp_path):
    slow, fast = Task(optimizer=optim.SGD).run(2), Task(lr=0.1).run(3)
    fast.save(tmp_path / "fast.json")
    lines = repr(mg.compare(slow, slow, tmp_path / "fast.json", mine=fast)).splitlines()[1:]
    names = [line.strip().partition(":")[0] for line in lines]
    assert names == ["SGD, lr 0.01", "SGD, lr 0.01 (2)", "Adam, lr 0.1", "mine"]
    with pytest.raises(TypeError, match="Unpack a list"):
        mg.compare([slow, fast])
    with pytest.raises(ValueError, match="1 to 8 runs"):
        mg.compare()


def test_a_widget_taken_before_the_run_ends_with_all_of_it():
    widgets = needs.module("ipywidgets")
    task = Task()
    run = task.watch()
    box = widgets.HBox([run.widget])
    with run:
        task.step()
        task.step()
    state = box.children[0].state
    assert (state["run"]["status"], state["kept"]) == ("finished", [1, 2])
