"""Lesson 10, shortened: attention learns where to look, and the broken models fail as promised."""

import math

import pytest

from tests.support.lessons import run_lesson


@pytest.fixture(scope="module")
def lesson():
    settings = {"REVERSE_STEPS": 80, "TEXT_STEPS": 80, "CHEAT_STEPS": 150}
    settings |= {"CONTEXT": 12, "WIDTH": 32, "SAMPLE_LENGTH": 10}
    after = {"lookup": "[weights, answer, query.grad]"}
    with run_lesson("10_attention", after=after, **settings) as lesson:
        yield lesson


def test_the_lookup_is_as_described(lesson):
    weights, answer, (east, north) = lesson.after["lookup"]
    assert weights[0] == pytest.approx(0.87, abs=0.005)
    assert 10 < answer < 12
    assert east < 0 < north


def test_scaling_keeps_the_softmax_soft(lesson):
    plain, scaled = lesson.value("list(largest.values())")
    assert plain[-1] == pytest.approx(0.9, abs=0.06)
    assert max(scaled) < 0.3


def test_the_layer_is_the_librarys_and_ignores_order(lesson):
    assert "True" in lesson.printed["library"]
    assert "True" in lesson.printed["shuffle"]


def test_reversing_needs_positions(lesson):
    assert lesson.value("accuracy(reverser)") > 0.95
    looks_at = lesson.value("reverser.attention.last_weights.mean(dim=(0, 1)).argmax(dim=1)")
    assert looks_at == [7, 6, 5, 4, 3, 2, 1, 0]
    assert 0.1 < lesson.value("accuracy(lost)") < 0.4


def test_the_transformer_learns_and_one_without_a_mask_does_too_well(lesson):
    size, honest, cheat = lesson.value("[len(vocabulary), honest_loss, cheat_loss]")
    assert honest < 0.65 * math.log(size)
    assert cheat < honest / 2
    assert lesson.codes("cheat") == {"future-leak"}


def test_gradients_show_the_leak(lesson):
    honest, cheat = lesson.value("[influence(model), influence(cheat)]")
    assert honest[11] == 0 < honest[10]
    assert cheat[11] == max(cheat)


def test_it_runs_on_a_gpu():
    settings = {"REVERSE_STEPS": 2, "TEXT_STEPS": 2, "CHEAT_STEPS": 2}
    settings |= {"CONTEXT": 12, "WIDTH": 8, "SAMPLE_LENGTH": 2}
    with run_lesson("10_attention", standin=True, **settings) as lesson:
        assert lesson.value("model.head.weight.is_cuda and reverser.head.weight.is_cuda")
        assert math.isfinite(lesson.value("honest_loss"))
