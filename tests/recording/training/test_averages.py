"""A curve's average, and its value under the cursor, are true however long the run is."""

import math

import numpy as np
import pytest

import minigrad as mg
from minigrad.recording.training.records import RunRecord, StepSample
from minigrad.recording.training.series import MAX_POINTS, Series
from minigrad.views.training.dashboard import Run
from tests.support import needs


def series_of(values, steps=None):
    series = Series()
    for step, value in zip(steps or range(1, len(values) + 1), values, strict=True):
        series.append(step, float(value))
    return series


@pytest.mark.parametrize("seed", range(10))
def test_each_stretch_has_the_mean_of_its_values(seed):
    rng = np.random.default_rng(seed)
    values = rng.standard_cauchy(rng.integers(1, 5000))
    values[rng.random(len(values)) < seed / 12] = rng.choice([math.nan, math.inf])
    steps = np.cumsum(rng.integers(0, 9, len(values)))
    end = 0
    for stretch in series_of(values, steps.tolist()).stretches:
        start, end = end, end + stretch.count + stretch.non_finite
        finite = start + np.flatnonzero(np.isfinite(values[start:end]))
        assert stretch.count == len(finite)
        if stretch.count:
            assert stretch.mean == pytest.approx(values[finite].mean())
            assert stretch.step == pytest.approx(steps[finite].mean())
    assert end == len(values)


def test_the_average_of_a_straight_line_is_that_line():
    steps, means = series_of(7 - 0.5 * np.arange(1, 3001)).average()
    np.testing.assert_allclose(means, 7 - 0.5 * np.array(steps), atol=1e-9)
    assert steps[0] == 1 and steps[-1] > 2950 and steps == sorted(steps)


def test_the_average_neither_overflows_nor_remembers_an_explosion():
    values = np.ones(200)
    values[20:40], values[100], values[150] = 1.7e308, math.nan, -math.inf
    _, means = series_of(values).average()
    assert means[30] == pytest.approx(1.7e308)
    assert np.flatnonzero(np.isnan(means)).tolist() == [100, 150]
    assert np.delete(means, [100, 150])[50:] == pytest.approx(1)


@pytest.fixture(scope="module")
def long_run():
    """A run of 250,000 steps, and its losses. Halfway between their extremes is far too high."""
    steps = np.arange(1, 250_001)
    losses = np.random.default_rng(0).exponential(size=len(steps)) ** 2 / (1 + steps / 5000)
    record = RunRecord("long")
    for step, loss in zip(steps.tolist(), losses.tolist(), strict=True):
        record.steps = step
        record.add_point("loss", step, loss)
        if step % 1009 == 0:
            record.add_sample(StepSample(step))
    return Run(record), losses


def check_average(steps, means, losses):
    steps, means = np.array(steps), np.array(means)
    late = (steps > 20_000) & (steps < 0.97 * len(losses))
    truth = [losses[int(0.978 * step) : int(1.022 * step)].mean() for step in steps[late]]
    assert len(truth) > 500
    np.testing.assert_allclose(means[late], truth, rtol=0.05)


def test_views_of_more_steps_than_a_curve_keeps(long_run, tmp_path):
    run, losses = long_run
    assert len(run.history["loss"]) < MAX_POINTS
    run.save(tmp_path / "run.json")
    loaded = mg.load_run(tmp_path / "run.json")
    sampled = np.array([sample.step for sample in run.record.samples])
    for view in (
        run._source.update(whole=True),
        loaded._state(),
        *mg.compare(run)._state()["runs"],
    ):
        (curve,) = view["series"]
        check_average(curve["average"]["steps"], curve["average"]["values"], losses)
        np.testing.assert_allclose(curve["values"], losses[np.array(curve["steps"]) - 1], rtol=1e-6)
        assert np.isin(sampled, curve["steps"]).all()


def test_figures_of_more_steps_than_a_curve_keeps(long_run):
    needs.module("matplotlib")
    run, losses = long_run
    for figure in (run.figure("loss"), mg.compare(run).figure()):
        check_average(*figure.axes[0].lines[1].get_data(), losses)


def test_the_same_steps_have_the_same_average_in_a_longer_run(long_run):
    run, losses = long_run
    short, long = np.array(series_of(losses[:5000]).average()), run.record.series["loss"].average()
    settled = np.count_nonzero(short[0] < 4800)
    np.testing.assert_array_equal(short[:, :settled], np.array(long)[:, :settled])
