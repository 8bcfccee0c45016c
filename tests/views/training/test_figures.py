"""Each panel as a matplotlib figure."""

import math

import numpy as np
import pytest

import minigrad as mg
from minigrad import nn, optim
from tests.support import needs
from tests.support.watched import Task, cnn, lstm, run_with_two_rates

needs.module("matplotlib")
pytestmark = pytest.mark.filterwarnings("error")

PANELS = ["overview", "loss", "gradient flow", "layers", "optimizer", "graph"]
ODD = r"_$\oops{$ <w> 層"


def titles(figure):
    return [axes.get_title("left") for axes in figure.axes]


@pytest.fixture(scope="module")
def run():
    return Task(cnn).run(5)


def test_the_loss_figure_plots_the_history(run):
    figure = run.figure("loss")
    assert titles(figure) == ["Loss", "Learning rate", "Steps a second"]
    np.testing.assert_array_equal(figure.axes[0].lines[0].get_ydata(), run.history["loss"])


def test_the_flow_figure_shows_the_chosen_step(run):
    axes = run.figure("gradient flow", step=2).axes[0]
    sizes = run.record.samples[1].sizes
    assert [label.get_text() for label in axes.get_yticklabels()] == list(sizes)
    assert [bar.get_width() for bar in axes.patches] == [s.gradient for s in sizes.values()]
    assert "lstm, through time" in titles(Task(lstm).run(1).figure("gradient flow"))


def test_the_layer_and_optimizer_figures_have_all_their_parts(run):
    assert {"Activations of 0", "Dead units", "Filters, at step 5"} <= set(
        titles(run.figure("layers"))
    )
    figure = run.figure("optimizer", of="5.bias")
    assert titles(figure)[1:] == ["Weight", "Gradient", "Step taken", "exp_avg", "exp_avg_sq"]
    after = run.record.samples[-1].updates["5.bias"].weights[0].after
    assert any(f"→ {after:.6g}" in text.get_text() for text in figure.axes[0].texts)


def test_figures_of_a_last_step_name_the_step_of_each_number():
    task = Task()
    task.model[0].requires_grad_(False)
    run = task.run(7, every=5)
    flow = titles(run.figure("gradient flow"))
    assert {"Gradient size at step 7", "Update ÷ weight, step 5"} <= set(flow)
    layers = run.figure("layers")
    assert titles(layers)[0] == "Activations of 3"
    assert [axes.get_xlabel() for axes in layers.axes[:6:2]] == [f"at step {n}" for n in (5, 7, 7)]
    title = titles(run.figure("optimizer"))[0]
    assert title.startswith("3.weight[") and title.endswith("at step 5")


@pytest.fixture(scope="module")
def wreck():
    def make():
        model = nn.Sequential(nn.Linear(2, 3), nn.ReLU())
        model.add_module(ODD, nn.Linear(3, 3))
        return model, mg.randn(6, 2)

    task = Task(make, optim.SGD)
    with task.watch(name=ODD) as run:
        for scale in (0, -1e-30, 1, 1e30, math.inf, 1):
            task.step(scale)
            run.log(**{ODD: 1e308 * scale, f"{ODD} loss": math.nan})
    return run


@pytest.mark.parametrize("panel", PANELS)
def test_any_numbers_and_any_names_can_be_drawn(wreck, panel):
    assert wreck.figure(panel, of=ODD)._repr_png_().startswith(b"\x89PNG")


def test_pictures_are_saved_even_of_a_run_without_steps(wreck, tmp_path):
    empty = Task().run(0)
    empty.save(tmp_path / "run.pdf")
    mg.compare(empty, wreck).save(tmp_path / "runs.svg")
    assert (tmp_path / "run.pdf").read_bytes().startswith(b"%PDF")
    assert "<svg" in (tmp_path / "runs.svg").read_text(encoding="utf-8")
    with pytest.raises(ValueError, match="no steps yet"):
        empty.figure("layers")


def test_unknown_names_list_the_known_ones(run):
    with pytest.raises(ValueError, match="Choose from: overview, loss"):
        run.figure("accuracy")
    with pytest.raises(ValueError, match=r"Choose from: 0\.weight"):
        run.figure("layers", of="fc9")


def test_the_rate_of_a_second_group_is_not_smoothed():
    figure = run_with_two_rates().figure("loss")
    (line,) = figure.axes[titles(figure).index("lr[1]")].lines
    assert list(line.get_ydata()) == [0.02 * 0.5 ** (step // 20) for step in range(70)]
