import re
import runpy
import sys
from types import SimpleNamespace

import pytest

import minigrad as mg
from minigrad.datasets import digits
from minigrad.utils.data import TensorDataset
from tests.support import needs


@pytest.fixture
def run(pytestconfig, monkeypatch, capsys, tmp_path):
    """Run an example in an empty folder, and return its variables and what it printed."""
    pyplot = needs.module("matplotlib.pyplot")
    pyplot.switch_backend("agg")
    monkeypatch.chdir(tmp_path)

    def run(example, *options):
        monkeypatch.setattr(sys, "argv", [example, *options])
        path = pytestconfig.rootpath / "examples" / example
        names = runpy.run_path(str(path), run_name="__main__")
        out, err = capsys.readouterr()
        split, percent = re.search(r"(\w+) accuracy ([\d.]+)%", out).groups()
        return SimpleNamespace(**names, split=split, percent=float(percent), progress=err)

    yield run
    pyplot.close("all")


def use_a_sample(monkeypatch, train_digits, test_digits):
    train, test = mg.datasets.mnist(digits.SAMPLE_FOLDER)
    sample = TensorDataset(*train[:train_digits]), TensorDataset(*test[:test_digits])
    monkeypatch.setattr(mg.datasets, "mnist", lambda: sample)


@pytest.mark.parametrize(("example", "floor"), [("mnist_softmax.py", 91.8), ("mnist_mlp.py", 98.0)])
def test_learns_from_the_full_data(run, tmp_path, example, floor):
    needs.full_data()
    result = run(example)
    assert (result.split, len(result.labels)) == ("test", 10_000)
    assert result.percent >= floor
    assert "epoch 1/" in result.progress
    assert (tmp_path / example).with_suffix(".png").read_bytes().startswith(b"\x89PNG")


def test_the_cnn_learns_and_is_scored_in_evaluation_mode(run, monkeypatch, tmp_path):
    use_a_sample(monkeypatch, 2560, 300)
    result = run("mnist_cnn.py", "--epochs", "1", "--plot", "maps.svg")
    assert result.percent > 80
    assert not result.model.training
    assert "<svg" in (tmp_path / "maps.svg").read_text(encoding="utf-8")


@pytest.mark.parametrize("example", ["mnist_softmax.py", "mnist_mlp.py", "mnist_cnn.py"])
def test_only_the_device_changes_for_a_gpu(run, monkeypatch, cuda, example):
    use_a_sample(monkeypatch, 120, 1)
    monkeypatch.setattr(mg.nn.Dropout, "forward", lambda self, x: x)  # a GPU has masks of its own
    options = ("--validate", "--epochs", "2", "--seed", "1")
    on_cpu, on_gpu = run(example, *options), run(example, *options, "--device", cuda)
    assert next(on_gpu.model.parameters()).is_cuda
    on_cpu_losses, on_gpu_losses = (mg.stack(each.losses).tolist() for each in (on_cpu, on_gpu))
    assert on_gpu_losses == pytest.approx(on_cpu_losses, rel=0.01)

    assert (on_gpu.split, len(on_gpu.train), len(on_gpu.held_out)) == ("validation", 100, 20)
    assert on_gpu.train.dataset is on_gpu.held_out.dataset
    assert not set(on_gpu.train.indices) & set(on_gpu.held_out.indices)
