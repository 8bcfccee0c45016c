"""What the optimizer does: the size of its state, and a few weights followed through its rule."""

from __future__ import annotations

import functools
import math
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np

from minigrad.engine import Tensor
from minigrad.optim.terms import explain_step
from minigrad.recording.training.measure import Later, TransferBatch
from minigrad.recording.training.probes.base import Probe
from minigrad.recording.training.records import MAX_RULES, FollowedWeight, Line, Sample, Update
from minigrad.recording.training.subject import Parameter
from minigrad.runtime import backend
from minigrad.runtime.backend import Array, Shape

MAX_STATES = 9  # of one parameter


class UpdateProbe(Probe):
    """Follows three weights from the middle of each parameter, and one that the user chose."""

    def before_update(self) -> None:
        self._followers = {
            parameter: [
                _Follower(parameter, flat, self.subject.optimizer, self.transfers)
                for flat in _positions(parameter.shape, parameter.chosen)
            ]
            for layer in self.subject.detailed_layers
            for parameter in layer.parameters
            if math.prod(parameter.shape)
        }

    def after_update(self) -> None:
        self._state_sizes = {}
        for parameter, followers in self._followers.items():
            state = dict(list(_state_of(self.subject.optimizer, parameter))[:MAX_STATES])
            self._state_sizes[parameter] = {key: self.transfers.size(x) for key, x in state.items()}
            for follower in followers:
                follower.after_update(state)

    def write(self, sample: Sample) -> None:
        for parameter, followers in self._followers.items():
            rule = self._place_of(followers[0].rule)
            weights: dict[tuple[int, ...], FollowedWeight] = {}
            for follower in followers:
                for weight in follower.weights(with_terms=rule is not None):
                    weights.setdefault(tuple(weight.index), weight)
            sizes = {key: size() for key, size in self._state_sizes[parameter].items()}
            sample.updates[parameter.name] = Update(sizes, rule, list(weights.values()))

    def _place_of(self, rule: list[Line]) -> int | None:
        """A rule's text is the same from step to step, so the record holds it once."""
        rules = self.record.rules
        for place, known in enumerate(rules):
            if known == rule:
                return place
        if rule and len(rules) < MAX_RULES:
            rules.append(rule)
            return len(rules) - 1
        return None


class _Follower:
    """Some weights of one parameter, through one update. It is made just before that update."""

    def __init__(self, parameter: Parameter, flat: range, optimizer: Any, transfers: TransferBatch):
        positions = slice(flat.start, flat.stop, flat.step)  # a slice needs no upload to a GPU
        self._parameter, self._positions, self._transfers = parameter, positions, transfers
        self._indices = _indices(flat, parameter.shape)
        source, gradient = parameter.source, parameter.gradient()
        terms = explain_step(optimizer, source, positions) if isinstance(source, Tensor) else []
        self.rule = [Line(term.key, term.symbol, term.name, term.formula) for term in terms]
        self._terms = [self._later(term.value) for term in terms]
        self._before = self._pick(parameter.weights())
        self._gradient = None if gradient is None else self._pick(gradient)

    def after_update(self, state: dict[str, Array]) -> None:
        self._after = self._pick(self._parameter.weights())
        self._state = {
            key: self._pick(array) if array.shape == self._parameter.shape else self._later(array)
            for key, array in state.items()
            if array.shape == self._parameter.shape or array.size == 1
        }

    def weights(self, with_terms: bool) -> Iterator[FollowedWeight]:
        terms = [term() for term in self._terms] if with_terms else []
        state = {key: numbers() for key, numbers in self._state.items()}
        for i, index in enumerate(self._indices):
            yield FollowedWeight(
                index=list(index),
                before=self._before()[i],
                gradient=self._gradient()[i] if self._gradient else None,
                after=self._after()[i],
                state={key: numbers[i] for key, numbers in state.items()},
                terms=[numbers[i] for numbers in terms],
            )

    def _pick(self, array: Array) -> Later[list[float]]:
        with backend.using(backend.device_of(array)):
            return self._later(array.reshape(-1)[self._positions])

    def _later(self, numbers: Array | float) -> Later[list[float]]:
        """A number for each weight, from an array of them or from one that they share."""
        count = len(self._indices)
        if isinstance(numbers, (int, float)):
            return lambda: [float(numbers)] * count
        array, copies = self._transfers.array(numbers), count // numbers.size
        return lambda: array().astype(float).ravel().tolist() * copies


@functools.lru_cache(maxsize=256)
def _positions(shape: Shape, chosen: Shape | None) -> list[range]:
    """The flat positions to follow.

    The weights for an image's border never get a gradient, so ours lie along the diagonal's middle.
    """
    shape, every = shape or (1,), range(math.prod(shape))
    first = [int(0.378 * size) if size > 3 else 0 for size in shape]
    second = [
        i + (max(1, int(0.141 * n)) if n > 2 else 0) for i, n in zip(first, shape, strict=True)
    ]
    start, following = (int(np.ravel_multi_index(index, shape)) for index in (first, second))
    stride = max(1, following - start)
    usual = every[start : start + 3 * stride : stride]
    if not chosen:
        return [usual]
    position = int(np.ravel_multi_index(chosen, shape))
    return [range(position, position + 1), usual]


@functools.lru_cache(maxsize=256)
def _indices(flat: range, shape: Shape) -> list[Shape]:
    return [tuple(map(int, np.unravel_index(position, shape))) for position in flat]


def _state_of(optimizer: Any, parameter: Parameter) -> Iterator[tuple[str, Array]]:
    """What an optimizer keeps for a parameter: in `state`, or in a list or dict of its own."""
    attributes = getattr(optimizer, "__dict__", {})
    tensor = parameter.source
    for name, holder in attributes.items():
        kept = None
        if isinstance(holder, Mapping) and isinstance(tensor, Tensor):
            kept = holder.get(tensor, holder.get(id(tensor)))
        elif isinstance(holder, list):
            kept = _entry_for(tensor, holder, attributes)
        for key, piece in kept.items() if isinstance(kept, Mapping) else [(name, kept)]:
            array = piece.array if isinstance(piece, Tensor) else piece
            if piece is tensor or key == "step":
                continue
            if backend.is_array(array):
                yield str(key), array
            elif isinstance(array, Real):
                yield str(key), np.array(float(array))


def _entry_for(tensor: object, entries: list[Any], attributes: dict[str, Any]) -> Any:
    """The entry for `tensor`, if the list runs parallel to the optimizer's list of parameters."""
    if entries is attributes.get("param_groups"):
        return None
    in_groups = [p for group in attributes.get("param_groups", []) for p in group["params"]]
    for parameters in [in_groups, *attributes.values()]:
        if isinstance(parameters, list) and len(parameters) == len(entries):
            for parameter, entry in zip(parameters, entries, strict=True):
                if parameter is tensor:
                    return entry
    return None
