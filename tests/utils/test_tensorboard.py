"""What a `SummaryWriter` is given comes back from its saved run."""

import base64

import numpy as np
import pytest

import minigrad as mg
from tests.support import needs

needs.module("matplotlib")
from minigrad.utils.tensorboard import SummaryWriter  # noqa: E402


def pixels_of(frame):
    return np.frombuffer(base64.b64decode(frame.pixels), np.uint8).reshape(frame.shape)


def test_scalars_images_and_text_are_saved_as_a_run(tmp_path):
    image = np.random.default_rng(0).integers(256, size=(3, 3, 5), dtype=np.uint8)
    with SummaryWriter(tmp_path) as writer:
        for step in (0, 5, 10):
            writer.add_scalar("Loss/train", mg.tensor(step / 2, requires_grad=True), step)
            writer.add_scalars("accuracy", {"train": step, "test": np.float32(1)}, step)
        writer.add_text("sample", "<b>hello</b>", 7)
        writer.add_image("first", mg.tensor(image), 3)
        writer.add_image("last", image.transpose(1, 2, 0), 3, dataformats="HWC")
        writer.add_image("grey", image[0], dataformats="HW")
    run = mg.load_run(tmp_path / "run.json")
    assert (run.history["Loss/train"], run.history["Loss/train"].steps) == ([0, 2.5, 5], [0, 5, 10])
    assert (run.history["accuracy/test"], run.steps) == ([1, 1, 1], 10)
    assert [(x.text, x.step) for x in run.record.texts["sample"]] == [("<b>hello</b>", 7)]
    for tag in ("first", "last"):
        assert (pixels_of(run.record.images[tag][0]) == image.transpose(1, 2, 0)).all()
    assert (pixels_of(run.record.images["grey"][0])[0, ..., 0] == image[0]).all()
    assert "<b>hello" not in (tmp_path / "run.html").read_text(encoding="utf-8")


def test_an_earlier_run_stays_and_a_closed_writer_goes_on(tmp_path):
    first, second = SummaryWriter(tmp_path), SummaryWriter(tmp_path)
    for value in (1, 2):
        for writer, sign in ((first, 1), (second, -1)):
            writer.add_scalar("x", sign * value)
            writer.close()
    assert mg.load_run(tmp_path / "run.json").history["x"] == [1, 2]
    assert mg.load_run(tmp_path / "run-2.json").history["x"] == [-1, -2]


def test_steps_that_start_again_lose_no_point(tmp_path):
    with SummaryWriter(tmp_path) as writer, pytest.warns(UserWarning, match="counted on"):
        for value, step in enumerate([0, 10, 0, 10]):
            writer.add_scalar("x", value, step)
    curve = mg.load_run(tmp_path / "run.json").history["x"]
    assert (curve, curve.steps) == ([0, 1, 2, 3], [0, 10, 11, 21])


def test_charts_become_images_and_the_graph_leaves_the_model_alone(tmp_path):
    needs.module("pygraphviz")
    model = mg.nn.Sequential(mg.nn.Linear(2, 2), mg.nn.BatchNorm1d(2))
    with SummaryWriter(tmp_path) as writer:
        writer.add_histogram("weights", model[0].weight, 1)
        writer.add_pr_curve("cats", mg.tensor([True, False]), mg.tensor([0.9, 0.2]), 1)
        writer.add_graph(model, mg.randn(4, 2))
    assert [pixels_of(x[0]).std() > 10 for x in writer.run.record.images.values()] == [True, True]
    assert "BatchNorm1d" in (tmp_path / "run-graph.html").read_text(encoding="utf-8")
    assert model.training and model[1].num_batches_tracked == 0


def test_bad_input_is_named(tmp_path):
    with SummaryWriter(tmp_path) as writer:
        with pytest.raises(ValueError, match=r"loss has the shape \(2,\)"):
            writer.add_scalar("loss", mg.ones(2))
        with pytest.raises(ValueError, match="not 'CHW'"):
            writer.add_image("digit", mg.ones(4, 4))
        with pytest.raises(AttributeError, match="minigrad does not have"):
            writer.add_embedding(mg.ones(2, 2))
        with pytest.warns(UserWarning, match="tag 32 is left out"):
            for number in range(33):
                writer.add_scalar(f"tag {number}", 1)
    assert "tag 31" in mg.load_run(tmp_path / "run.json").history
