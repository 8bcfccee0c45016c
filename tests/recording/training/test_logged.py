"""Images and text in `run.log`."""

import base64

import numpy as np
import pytest
from PIL import Image

import minigrad as mg
from minigrad.recording.training import records
from minigrad.views.training.feed import Feed
from tests.support.watched import Task


def logged(value):
    run = Task().watch()
    run.log(it=value)
    return run.record.frames["it"][0]


def pixels(frame):
    return np.frombuffer(base64.b64decode(frame.pixels), np.uint8).reshape(frame.shape)


COLOR = np.random.default_rng(0).integers(0, 256, (5, 6, 7, 3), dtype=np.uint8)
GREY = COLOR[..., :1]


@pytest.mark.parametrize(
    ("value", "expected"),
    [
        (COLOR, COLOR),
        (mg.tensor(COLOR.transpose(0, 3, 1, 2) / 255, requires_grad=True), COLOR),
        (COLOR.transpose(0, 3, 1, 2) / 127.5 - 1, COLOR),
        (COLOR[0], COLOR[:1]),
        (COLOR[0].transpose(2, 0, 1), COLOR[:1]),
        ([Image.fromarray(each) for each in COLOR], COLOR),
        (GREY[..., 0], GREY),
        (GREY[0, ..., 0], GREY[:1]),
        (list(mg.tensor(GREY.transpose(0, 3, 1, 2))), GREY),
    ],
)
def test_every_usual_form_gives_the_same_pixels(value, expected):
    assert np.array_equal(pixels(logged(value)), expected)


def test_other_ranges_are_stretched_and_named():
    frame = logged(np.array([[-2.0, 0.0], [8.0, np.nan]]))
    assert pixels(frame).ravel().tolist() == [0, 51, 255, 0]
    assert frame.remark == "black is -2, white 8; NaN and ∞ are black"


def test_large_values_are_bounded():
    frame = logged(np.ones((70, 3, 64, 64), np.float32))
    assert frame.shape == [64, 32, 32, 3]
    assert pixels(frame).min() == 255
    assert "the first 64 of 70; reduced from 64 × 64" in frame.remark
    assert logged("ab" * 6000).text == "ab" * 4999 + "a…"
    assert logged(["anna", "bo"]).text == "anna\nbo"


@pytest.mark.parametrize(
    ("value", "message"),
    [
        (mg.ones(4, 8, 5, 5), r"of shape \(4, 8, 5, 5\)"),
        (mg.ones(0, 1, 5, 5), "cannot show"),
        ([mg.ones(4, 4), mg.ones(5, 5)], "of one size"),
        ([], "one or more"),
        (None, "has a NoneType"),
        ("text", "was a number before"),
    ],
)
def test_a_bad_value_is_refused_and_nothing_is_logged(value, message):
    run = Task().watch()
    run.log(it=1)
    with pytest.raises((TypeError, ValueError), match=message):
        run.log(good="fine", it=value)
    assert not run.record.frames


def test_frames_are_thinned_evenly_sent_once_and_saved(monkeypatch, tmp_path):
    monkeypatch.setattr(records, "MAX_LOGGED_CHARACTERS", 20 * 48)
    task, sent = Task(), []
    with task.watch(every=100) as run:
        feed = Feed(run.record)
        for step in range(1, 201):
            task.step()
            run.log(poem="draft")
            run.log(poem=f"poem {step}", digit=np.full((6, 6), step, np.uint8))
            sent += [f for each in feed.update()["frames"] for f in each["new"] if "text" in f]
    assert [frame["text"] for frame in sent] == [f"poem {step}" for step in range(1, 201)]
    run.save(tmp_path / "run.json")
    again = mg.load_run(tmp_path / "run.json")
    assert again.record.frames == run.record.frames
    for name, count in [("poem", 64), ("digit", 20)]:
        steps = [frame.step for frame in again.record.frames[name]]
        assert (len(steps), steps[0], steps[-1]) == (count, 1, 200)
        assert np.diff(steps).max() <= 2 * 200 / count
    assert all(pixels(frame).max() == frame.step for frame in again.record.images["digit"])
    digit, poem = again.figure("samples", step=1).axes
    assert (digit.images[0].get_array()[0, 0, 0], poem.texts[0].get_text()) == (1, "poem 1")
