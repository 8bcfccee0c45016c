"""However long a run is, its record stays bounded and keeps what matters."""

import math
from itertools import pairwise

import numpy as np
import pytest

from minigrad.recording.training import records
from minigrad.recording.training.records import Picture, RunRecord, StepSample
from minigrad.recording.training.schedule import Schedule, Surprise
from minigrad.recording.training.series import MAX_POINTS, Series
from minigrad.views.training import runfile


def test_every_point_is_kept_up_to_the_limit():
    series = Series()
    for step in range(1, MAX_POINTS + 1):
        series.append(step, 1 / step)
    assert series.steps == list(range(1, 100_001))
    series.append(100_001, 0.0)
    assert len(series.steps) < MAX_POINTS


def test_a_long_run_keeps_its_spikes_dips_and_nans():
    rng = np.random.default_rng(0)
    values = 1 + 0.01 * rng.standard_normal(400_000)
    odd = {int(step): 2 + rng.random() for step in rng.integers(0, len(values), 200)}
    odd |= {777: 50.0, 778: 40.0, 779: 30.0, 5000: 0.01, 90_001: math.inf, 90_002: -math.inf}
    values[list(odd)] = list(odd.values())
    values[[123, 250_000]] = math.nan
    series = Series()
    for step, value in enumerate(values.tolist()):
        series.append(step, value)

    kept = dict(zip(series.steps, series.values, strict=True))
    assert len(kept) <= MAX_POINTS
    assert {step: kept.get(step) for step in odd} == odd
    assert math.isnan(kept[123]) and math.isnan(kept[250_000])
    assert (series.steps[0], series.steps[-1]) == (0, 399_999)
    np.testing.assert_array_equal(series.values, values[series.steps])


@pytest.mark.parametrize("seed", range(20))
def test_thinning_keeps_the_extremes_of_any_curve(seed):
    rng = np.random.default_rng(seed)
    count, limit = int(rng.integers(200, 3000)), int(rng.integers(40, 200))
    steps = np.cumsum(rng.integers(0, 1 + seed % 4 * 5, count))  # some are all at one step
    values = rng.standard_cauchy(count)
    values[rng.random(count) < seed / 25] = math.nan
    thin = Series(steps.tolist(), values.tolist()).thinned(limit)
    assert len(thin.steps) <= limit
    assert np.nanmax(thin.values) == np.nanmax(values)
    assert np.nanmin(thin.values) == np.nanmin(values)
    assert np.isnan(thin.values).any() == np.isnan(values).any()


def test_samples_are_thinned_evenly_but_spikes_stay():
    record = RunRecord("long")
    spikes = {17: 0.5, 18: 3.0, 1500: math.inf, 2990: 1.0}
    for step in range(1, 3001):
        picture = Picture([1, 1, 1, 1], "AA==", "conv", "Filters")
        record.add_sample(StepSample(step, spikes.get(step, 0.0), pictures=[picture]))
    steps = [sample.step for sample in record.samples]
    assert len(steps) == records.MAX_SAMPLES
    assert {1, 3000, *spikes} <= set(steps)
    assert max(np.diff(steps)) <= 3 * 3000 / records.MAX_SAMPLES
    assert sum(bool(sample.pictures) for sample in record.samples) <= records.MAX_BULKY_SAMPLES


def test_the_file_stops_growing():
    record, sizes = RunRecord("long"), []
    for step in range(1, 400_001):
        record.steps = step
        record.add_point("loss", step, 1 / 3)
        if step % 100 == 0:
            record.add_event("rate", "rate 0.1")
        if step % 100_000 == 0:
            sizes.append(len(runfile.encode(record)))
    assert max(sizes[1:]) < 1.1 * sizes[0]
    assert len(record.events) == records.MAX_EVENTS
    assert (record.events[0].step, record.events[-1].step) == (100, 400_000)


@pytest.mark.parametrize("step_seconds", [0.0002, 0.01, 0.15, 0.45])
def test_the_schedule_samples_twice_a_second_within_its_budget(step_seconds):
    schedule, now, times = Schedule(), 0.0, []
    for step in range(1, int(30 / step_seconds)):
        now += step_seconds
        if schedule.is_due(step, now, surprise=0.0):
            schedule.note_sample(step, now)
            schedule.charge(0.002)
            times.append(now)
    assert max(np.diff(times)) <= 0.5
    assert 0.002 * len(times) <= 0.03 * now


def test_dear_samples_take_about_a_tenth_of_the_time():
    schedule, now = Schedule(), 0.0
    for step in range(1, 3000):
        now += 0.1
        if schedule.is_due(step, now, surprise=0.0):
            schedule.note_sample(step, now)
            schedule.charge(0.3)
            now += 0.3
    assert 0.09 < 0.3 * schedule.count / now < 0.11


def test_one_slow_sample_does_not_leave_the_run_blank():
    schedule, sampled = Schedule(), []
    for step in range(1, 251):
        if schedule.is_due(step, now := 2 + step * 0.02, surprise=0.0):
            schedule.note_sample(step, now)
            schedule.charge(2 if step == 1 else 0.02)
            sampled.append(step)
    assert all(later <= 2 * earlier for earlier, later in pairwise([*sampled, 250]))


def test_noise_is_no_surprise_but_a_spike_is_to_its_top():
    rng, surprise = np.random.default_rng(0), Surprise()
    assert not any(surprise.of(1 + 0.1 * noise) for noise in rng.uniform(-1, 1, 2000))
    assert [surprise.of(loss) > 0 for loss in (3.0, 3.1, 1.5)] == [True, True, False]
    assert [surprise.of(math.nan), surprise.of(math.nan)] == [math.inf, 0]
