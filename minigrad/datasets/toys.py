"""Small made-up data sets, which a model learns in seconds and a plot shows whole."""

import math
import numbers

import numpy as np

from minigrad.ops.creation import from_numpy
from minigrad.ops.random import Generator, default_generator
from minigrad.runtime.backend import Array
from minigrad.utils.data import TensorDataset


def moons(n: int = 200, noise: float = 0.1, seed: int | None = None) -> TensorDataset:
    """Two interleaved half circles: `(n, 2)` points in a random order, and labels 0 and 1.

    `noise` is the standard deviation of each coordinate. With no `seed`, `mg.manual_seed` decides.

    >>> mg.datasets.moons(100)
    TensorDataset((100, 2) ...float32, (100,) ...int64)
    """
    rng = start(n, noise, seed)
    labels, along = deal(n, 2, rng)
    upper = np.stack([np.cos(math.pi * along), np.sin(math.pi * along)], axis=1)
    points = np.where(labels[:, None] == 0, upper, [1, 0.5] - upper)
    return as_dataset(points + rng.normal(0, noise, (n, 2)), labels)


def spirals(
    n: int = 300, classes: int = 3, noise: float = 0.1, seed: int | None = None
) -> TensorDataset:
    """One arm for each class: `(n, 2)` points in the unit circle, in a random order, and labels.

    An arm makes one turn from radius 0.1 to 1. `noise` is the standard deviation of a point's
    angle, in radians. With no `seed`, `mg.manual_seed` decides.

    >>> mg.bincount(mg.datasets.spirals(90).tensors[1])
    tensor([30, 30, 30])
    """
    require_count("classes", classes)
    rng = start(n, noise, seed)
    labels, along = deal(n, classes, rng)
    radius = 0.1 + 0.9 * along
    angle = 2 * math.pi * (along + labels / classes) + rng.normal(0, noise, n)
    return as_dataset(np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=1), labels)


def sine(n: int = 100, noise: float = 0.1, seed: int | None = None) -> TensorDataset:
    """`y = sin(x)` plus noise, at `n` evenly spaced `x` from -π to π. Both are `(n, 1)`.

    `noise` is the standard deviation of `y`. With no `seed`, `mg.manual_seed` decides.

    >>> mg.datasets.sine(5, noise=0)[3]
    (tensor([1.5708]), tensor([1.]))
    """
    rng = start(n, noise, seed)
    x = np.linspace(-math.pi, math.pi, n)[:, None]
    return as_dataset(x, (np.sin(x) + rng.normal(0, noise, (n, 1))).astype(np.float32))


def start(n: int, noise: float, seed: int | None) -> "np.random.Generator":
    require_count("n", n)
    if not 0 <= noise < math.inf:
        raise ValueError(f"noise is a standard deviation, so 0 or more, not {noise!r}.")
    return (default_generator if seed is None else Generator().manual_seed(seed)).rng


def require_count(name: str, count: int) -> None:
    if not isinstance(count, numbers.Integral) or count < 1:
        raise ValueError(f"{name} must be a positive integer, not {count!r}.")


def deal(n: int, classes: int, rng: "np.random.Generator") -> tuple[Array, Array]:
    """Each point's class, and how far along its class's curve it lies, from 0 to 1."""
    place, labels = np.divmod(rng.permutation(n), classes)
    return labels.astype(np.int64), place / np.maximum(np.bincount(labels)[labels] - 1, 1)


def as_dataset(inputs: Array, targets: Array) -> TensorDataset:
    return TensorDataset(from_numpy(inputs.astype(np.float32)), from_numpy(targets))
