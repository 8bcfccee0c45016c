"""Lesson 7: what its text says is true of what its cells show."""

import math

import pytest

from tests.support.lessons import run_lesson

DEPTH = 7


@pytest.fixture(scope="module")
def lesson():
    with run_lesson("07_gradient_flow", DEPTH=DEPTH, STEPS=140, TOWER_STEPS=45) as lesson:
        yield lesson


def factor_per_layer(sizes):
    return (sizes[-1] / sizes[0]) ** (1 / (len(sizes) - 1))


def test_deep_sigmoids_keep_a_quarter_of_the_gradient_and_learn_nothing(lesson):
    _, gradients = lesson.value("flows['sigmoid']")
    assert factor_per_layer(gradients[::-1]) == pytest.approx(1 / 4, rel=0.15)
    assert lesson.value("accuracy(deep)") < 0.2
    assert lesson.value("accuracy(shallow)") > 0.6


@pytest.mark.parametrize(("name", "gain"), [("gain 1", 1), ("gain √2", 2**0.5), ("gain 2", 2)])
def test_a_relu_layer_scales_both_ways_by_the_gain_over_root_two(lesson, name, gain):
    signals, gradients = lesson.value("by_gain")[name]
    assert len(signals) == len(gradients) == DEPTH
    for sizes in (signals, gradients[::-1]):
        assert factor_per_layer(sizes) == pytest.approx(gain / math.sqrt(2), rel=0.15)


def test_a_good_start_or_batch_norm_lets_the_deep_network_learn(lesson):
    assert lesson.value("accuracy(kaiming)") > 0.8
    assert lesson.value("accuracy(faint)") < 0.2
    assert lesson.value("accuracy(normalized)") > 0.8
    for signals, _ in lesson.value("normalized_flows").values():
        assert signals == pytest.approx([1] * DEPTH, abs=0.01)


def test_residual_connections_tame_the_gradient_and_the_tower_learns(lesson):
    flows = lesson.value("tower_flows")
    assert factor_per_layer(flows["plain"][1][::-1]) == pytest.approx(1.2, abs=0.05)
    assert factor_per_layer(flows["residual"][1][::-1]) < 1.07
    assert lesson.value("accuracy(plain)") < 0.2
    assert lesson.value("accuracy(resnet)") > 0.4


def test_only_the_residual_tower_survives_a_cut(lesson):
    after_cut = lesson.value("after_cut")
    assert after_cut["deep ReLU"] < 0.3
    assert after_cut["residual"] == pytest.approx(lesson.value("accuracy(resnet)"), abs=0.05)


@pytest.mark.parametrize(
    ("cell", "code"),
    [
        ("deep-sigmoid", "vanishing-gradient"),
        ("plain-tower", "exploding-gradient"),
        ("symmetric", "symmetric-init"),
        ("dead", "dead-units"),
    ],
)
def test_a_broken_run_gets_its_finding(lesson, cell, code):
    assert lesson.codes(cell) == {code}


def test_it_runs_on_a_gpu():
    sizes = {"DEPTH": 2, "STEPS": 4, "BLOCKS": 2, "TOWER_STEPS": 2}
    with run_lesson("07_gradient_flow", standin=True, **sizes) as lesson:
        assert lesson.value("resnet[0].weight.is_cuda")
