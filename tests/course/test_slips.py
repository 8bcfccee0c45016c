"""Mistakes that no exercise declares, and which are named all the same."""

import numpy as np
import pytest

from minigrad import course
from minigrad.course import Exercise
from minigrad.course.verifying import answer_from


def slips(solution, answer):
    exercise = Exercise("made", title="Made", prompt="", lesson="tests")
    exercise.solution(solution)
    exercise.cases(lambda rng, size: rng.normal(0, 3, (size, size + 1)), draws=1)
    result = exercise.check(answer, seed=0)
    assert not result.passed
    return [known.code.removeprefix("general/") for known in result.misconceptions]


@pytest.mark.parametrize(
    ("solution", "answer", "expected"),
    [
        (np.sin, print, ["returned_none"]),
        (lambda x: (x, x.T), lambda x: (x.T, x), ["wrong_order"]),
        (lambda x: (x.min(), x.max()), lambda x: (x.max(), x.min()), ["wrong_order"]),
        (lambda x: x.sum(1, keepdims=True), lambda x: x.sum(1), ["unit_axes"]),
        (np.sin, lambda x: np.sin(x.T), ["transposed"]),
        (np.sin, lambda x: np.sin(x).ravel(), ["reshaped"]),
        (lambda x: 0 * x + x[:, :1], lambda x: x[:, 0], ["not_repeated"]),
        (np.sum, lambda x: -x.sum(), ["wrong_sign"]),
        (np.sin, lambda x: np.sin(x, dtype=np.float32) / 2, ["constant_factor"]),
        (lambda x: x / len(x), lambda x: x, ["changing_factor"]),
        (lambda x: x, lambda x: x.astype(int), ["cut_off"]),
        (lambda x: x / 2, lambda x: x // 2, ["cut_off"]),
        (lambda x: (x, x + 1), lambda x: (-x, x.T + 1), ["wrong_sign", "transposed"]),
        (np.sin, np.cos, []),
        (np.sin, np.zeros_like, ["all_zero"]),
        (lambda x: x.sum(0), lambda x: x.sum(dim=0), ["mixed_spelling"]),
        (np.sin, np.ones_like, []),
        (np.sin, lambda x: x * np.nan, []),
        (np.sum, np.max, []),
        (lambda x: 3.0, lambda x: 6.0, []),
        (lambda x: x, np.abs, []),
        (lambda x: x > 0, lambda x: x < 0, []),
    ],
)
def test_a_slip_is_named_only_where_it_fits(solution, answer, expected):
    assert slips(solution, answer) == expected


def messages(id, answer):
    return " ".join(known.message for known in course.catalog()[id].check(answer, 0).misconceptions)


def test_a_missing_return_is_seen_through_a_trial():
    assert "returns None" in messages("attention", lambda q, k, v: print(q))


def test_sums_that_are_cut_off_at_every_step():
    def in_integers(grad, index, n):
        total = np.zeros(n, int)
        for share, i in zip(grad, index, strict=True):
            total[i] += share
        return total

    assert "whole numbers" in messages("index_backward", in_integers)


def test_numbers_worked_by_hand_are_not_given_away():
    exercise = Exercise("made", title="Made", prompt="", lesson="tests")
    exercise.numbers({"a": [3, 4], "b": [5, 6]})
    assert exercise.check({"a": [6, 8], "b": [-5, -6]}).misconceptions == ()


@pytest.mark.parametrize("typed", ["[4, 5]", "(4, 5)", ["4", "5"], "4,5"])
def test_a_shape_in_quotes(typed):
    exercise = course.catalog()["shapes_by_hand"]
    assert exercise.check(exercise.reference | {"x @ w": [4, 5]})
    assert "Leave the quotes out" in messages(exercise.id, exercise.reference | {"x @ w": typed})


def test_saved_tensors_that_are_not_unpacked():
    exercise = course.catalog()["swish"]
    cell = exercise.solved.replace("(x, s)", "(x)").replace(
        "x, s = ctx.saved_tensors", "x = ctx.saved_tensors; s = mg.sigmoid(x)"
    )
    error = exercise.check(answer_from(exercise, cell)).failure.error
    assert "(x,) = ctx.saved_tensors" in error and "ecurrent" not in error
