"""Lesson 11: each patient shows the symptom, and gets the finding, that the text promises."""

import math

import pytest

from tests.support.lessons import run_lesson


@pytest.fixture(scope="module")
def lesson():
    with run_lesson("11_debugging", STEPS=140, SHORT_STEPS=40) as lesson:
        yield lesson


def test_the_healthy_model_learns_more_than_the_patients(lesson):
    healthy, *patients = lesson.value("[accuracy(m) for m in (healthy, twice, cut, mismatched)]")
    assert healthy > 0.8
    assert max(patients) < healthy - 0.15


@pytest.mark.parametrize(
    ("cell", "first_codes"),
    [
        ("unscaled", ["unscaled-input"]),
        ("double-softmax", ["double-softmax"]),
        ("cut-run", ["no-gradient"]),
        ("mysteries", ["missing-zero-grad", "lr-too-low", "lr-too-high"]),
        ("nan", ["non-finite"]),
    ],
)
def test_a_patient_gets_its_finding_first(lesson, cell, first_codes):
    assert [run[0].code for run in lesson.findings[cell]] == first_codes


def test_the_checks_by_hand_tell_the_patients_from_the_healthy(lesson):
    first = lesson.value("first_losses")
    assert first["0 to 1"] == pytest.approx(math.log(10), abs=0.1)
    assert first["0 to 255"] > 10
    assert lesson.value("sound_losses[-1]") < 0.05
    assert math.log(1 + 9 / math.e) <= lesson.value("min(softmax_losses)") < 1.8
    assert lesson.value("[with_transpose, with_reshape]") == [[0], list(range(8))]
    assert "sqrt" in lesson.printed["anomaly"]
    assert lesson.value("max(careless) < accuracy(dropping)")


def test_mismatched_labels_are_memorized_and_stay_at_chance(lesson):
    assert lesson.value("mismatched_losses[-1]") < 0.05
    assert lesson.codes("mismatched") == {"stuck-at-chance"}


def test_the_last_program_has_three_bugs(lesson):
    assert lesson.codes("your-turn") == {"stale-optimizer", "double-softmax", "no-nonlinearity"}


def test_it_runs_on_a_gpu():
    with run_lesson("11_debugging", standin=True, STEPS=3, SHORT_STEPS=3) as lesson:
        assert lesson.value("healthy[0].weight.is_cuda")
