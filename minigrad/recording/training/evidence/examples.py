"""An experiment on the data alone: do the inputs say anything about the targets?

We keep some examples from the checkups, and compare them with copies whose targets we have shuffled
ourselves. If similar inputs share their targets no more often in the real ones, and no feature goes
with the targets more closely, then there is nothing plain to learn.
"""

import math

import numpy as np

from minigrad.recording.training.evidence.losses import data_inputs
from minigrad.recording.training.evidence.records import Relation
from minigrad.recording.training.forward import ForwardGraph
from minigrad.recording.training.measure import TransferBatch
from minigrad.runtime import backend
from minigrad.runtime.backend import Array

FEWEST, MOST = 96, 768  # examples
FEATURES = 256  # more are folded into this many
MAX_INPUTS = 64  # a loop over time has one for each step
SHUFFLES = 24
BEYOND_DOUBT = 8  # standard deviations


class Examples:
    """Distinct inputs, each with its target."""

    def __init__(self) -> None:
        self._pairs: dict[bytes, tuple[Array, float]] = {}
        self._relation: Relation | None = None

    def read(
        self, forward: ForwardGraph, targets: Array, transfers: TransferBatch
    ) -> tuple[Array, Array] | None:
        """The first examples of a batch, to `add` once they are fetched."""
        count, room = targets.size, MOST - len(self._pairs)
        is_settled = room <= 0 or (self._relation and self._relation.strength > BEYOND_DOUBT)
        inputs = [] if is_settled else [data for _, data in data_inputs(forward)]
        if not 0 < len(inputs) <= MAX_INPUTS or not count:
            return None
        with backend.using(backend.device_of(targets)) as xp:
            rows = [_rows(data, count) for data in inputs]
            if not (parts := [each[:room] for each in rows if each is not None]):
                return None
            features = _folded(xp.concatenate([*map(_as_numbers, parts)], axis=1))
            return transfers.array(features), transfers.array(targets.reshape(-1)[:room])

    def add(self, features: Array, targets: Array) -> None:
        for row, target in zip(features, targets.tolist(), strict=True):
            self._pairs.setdefault(row.tobytes(), (row, target))

    @np.errstate(all="ignore")
    def relation(self, are_classes: bool) -> Relation | None:
        count = len(self._pairs)
        if count >= FEWEST and not (self._relation and self._relation.examples == count):
            features, targets = map(np.array, zip(*self._pairs.values(), strict=True))
            chance, columns = _in_columns(targets, are_classes)
            self._relation = Relation(count, _strength(features, columns), chance)
        return self._relation


def _rows(data: Array, count: int) -> Array | None:
    """A row for each target, whether that belongs to a position, or to a sequence or an image."""
    if data.ndim > 2 and data.shape[1] == count != data.shape[0]:  # time comes first
        data = data.swapaxes(0, 1)
    fits = any(math.prod(data.shape[: i + 1]) == count for i in range(data.ndim))
    # Single tokens repeat by nature, and without the repeats their pairs would look unrelated.
    is_one_token = data.dtype.kind == "i" and data.size == count
    return data.reshape(count, -1) if fits and data.size and not is_one_token else None


def _as_numbers(rows: Array) -> Array:
    """Of tokens, only equality has a meaning. Each gets a few numbers that look random."""
    numbers = rows.astype(np.float32)
    if rows.dtype.kind == "f":
        return numbers
    xp = backend.xp(rows)
    return xp.concatenate([xp.sin((numbers + 1) * math.sqrt(2 + 3 * i)) for i in range(16)], axis=1)


def _folded(features: Array) -> Array:
    count, width = features.shape
    padded = backend.xp(features).zeros((count, width + -width % FEATURES), dtype=features.dtype)
    padded[:, :width] = features
    return padded.reshape(count, -1, FEATURES).sum(axis=1)


def _in_columns(targets: Array, are_classes: bool) -> tuple[float, Array]:
    """The loss of the best guess that ignores the input, and the targets as centred columns."""
    if not are_classes:
        return float(targets.var()), (targets - targets.mean())[:, None]
    _, classes, counts = np.unique(targets, return_inverse=True, return_counts=True)
    shares = counts / counts.sum()
    return float(-shares @ np.log(shares)), np.eye(len(shares))[classes] - shares


def _strength(features: Array, targets: Array) -> float:
    """By how many standard deviations the real pairs differ from shuffled ones, in either test."""
    features = features[:, features.any(axis=0)]
    spread = features.std(axis=0)
    features = (features - features.mean(axis=0)) / (spread + 0.01 * spread.max(initial=0) + 1e-30)
    products = features @ features.T
    distances = products.diagonal() - 2 * products
    np.fill_diagonal(distances, np.inf)
    neighbours = np.argpartition(distances, 3, axis=1)[:, :3]

    def tests(targets: Array) -> tuple[float, float]:
        alike = (targets * targets[neighbours].sum(axis=1)).sum()
        return alike, np.log(np.square(features.T @ targets).sum() + 1e-30)

    generator = np.random.default_rng(0)
    shuffled = np.array([tests(generator.permutation(targets)) for _ in range(SHUFFLES)])
    alike, linear = (tests(targets) - shuffled.mean(axis=0)) / (shuffled.std(axis=0) + 1e-30)
    return float(max(abs(alike), linear))  # in parity, neighbours differ more often than by chance
