"""The kernels of plain ops against NumPy, on odd values and layouts."""

import numpy as np
import pytest

import minigrad as mg
from minigrad.engine.gradients import add_at
from minigrad.ops.piecewise import _where


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
def test_where_with_a_zero(dtype):
    rng = np.random.default_rng(0)
    values = rng.choice([np.nan, np.inf, -np.inf, -1.5, 2.0], (64, 64)).astype(dtype)
    for a in (values, values.T, np.broadcast_to(values[0], (64, 64))):
        for mask in (rng.random((64, 64)) > 0.5, rng.random((2, 1, 64)) > 0.5):
            for operands in [(a, 0), (0, a)]:
                expected = np.where(mask, *operands)
                np.testing.assert_array_equal(_where(mask, *operands), expected, strict=True)


@pytest.mark.parametrize("shape", [(5,), (5, 7), (5, 2, 3)])
def test_adding_at_repeated_and_negative_rows(shape):
    rng = np.random.default_rng(0)
    rows = rng.integers(-5, 5, (50, 50))
    values, ours, expected = rng.random(rows.shape + shape[1:]), np.ones(shape), np.ones(shape)
    add_at(ours, (rows, ...), values)
    np.add.at(expected, rows, values)
    np.testing.assert_array_equal(ours, expected)


def test_relu():
    values = np.random.default_rng(0).choice([np.nan, np.inf, -np.inf, -1.5, 2.0], (70, 80))
    for a in (values, values.T, values[::-1], np.broadcast_to(values[0], (70, 80))):
        np.testing.assert_array_equal(mg.relu(a), np.maximum(a, 0), strict=True)
        assert mg.relu(a).strides == np.maximum(a, 0).strides
