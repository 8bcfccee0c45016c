"""What the optimizer does: the size of its state, and a few weights followed through its rule."""

import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import islice, pairwise
from numbers import Real
from typing import Any

import numpy as np

from minigrad.engine import Tensor
from minigrad.optim.terms import explain_step
from minigrad.recording.training.last_step import Gradients
from minigrad.recording.training.model import WatchedParameter
from minigrad.recording.training.probes.base import Probe
from minigrad.recording.training.records import (
    MAX_RULES,
    MAX_STATES,
    FollowedWeight,
    RuleLine,
    Update,
)
from minigrad.runtime import backend
from minigrad.runtime.backend import Array, Shape

FOLLOWED = 3  # weights of each parameter
PATIENCE = 3  # samples in which none of them has a gradient, before others are followed
_EXACT = 2**20  # a position leaves a GPU as two float32s, and neither may be rounded


class UpdateProbe(Probe):
    """Follows three weights of each parameter that have a gradient, and one that the user chose."""

    def before_update(self) -> None:
        self._begun: dict[WatchedParameter, tuple[Array, Update]] = {}
        for parameter in self._parameters():
            source, gradient, terms = parameter.source, parameter.gradient(), []
            positions = self._positions(parameter, gradient)
            if isinstance(source, Tensor):
                terms = explain_step(self.model.turn.source, source, positions)
            rule = self._place_of([RuleLine(x.key, x.symbol, x.name, x.formula) for x in terms])
            lines = [self._for_each(term.value, positions) for term in terms if rule is not None]
            before = self._pick(parameter.weights(), positions)
            weights = self._follow(parameter, positions, gradient)
            for i, weight in enumerate(weights):
                weight.before, weight.terms = before[i], [line[i] for line in lines]
            self._begun[parameter] = positions, Update({}, rule, weights)

    def after_update(self) -> None:
        for parameter, (positions, update) in self._begun.items():
            self._complete(parameter, positions, update)

    def after_last_step(self, gradients: Gradients, has_weights: bool) -> None:
        for parameter in self._parameters() if has_weights else ():
            positions = self._positions(parameter, None)
            weights = self._follow(parameter, positions, gradients[parameter])
            self._complete(parameter, positions, Update({}, None, weights))

    def _parameters(self) -> list[WatchedParameter]:
        return [p for p in self.model.detailed_parameters() if math.prod(p.shape)]

    def _positions(self, parameter: WatchedParameter, gradient: Array | None) -> Array:
        """The flat positions to follow. They stay on the device, so choosing costs no transfer.

        Many weights never get a gradient: those of a dead unit, or of an image's border. So in each
        third of the parameter we take the one with the largest, and keep to it while any is alive.
        """
        size, device = math.prod(parameter.shape), backend.device_of(parameter.weights())
        count = min(FOLLOWED, size)
        with backend.using(device) as xp:
            positions = parameter.followed.get((size, device))
            is_new = positions is None
            if positions is None:
                positions = xp.arange(count) * size // count
            if gradient is not None and (is_new or self._is_idle(parameter)):
                sizes = xp.abs(gradient).reshape(-1)
                thirds = pairwise(i * size // count for i in range(count + 1))
                best = xp.stack([start + sizes[start:end].argmax() for start, end in thirds])
                positions = xp.where(sizes[best] > 0, best, positions)
            parameter.followed = {(size, device): positions}
            if parameter.chosen:
                chosen = int(np.ravel_multi_index(parameter.chosen, parameter.shape))
                return xp.concatenate([xp.arange(chosen, chosen + 1), positions])
            return positions

    def _is_idle(self, parameter: WatchedParameter) -> bool:
        updates = (sample.updates.get(parameter.name) for sample in self.record.samples[-PATIENCE:])
        weights = [weight for update in updates if update for weight in update.weights]
        return not any(weight.gradient for weight in weights if not weight.is_chosen)

    def _follow(
        self, parameter: WatchedParameter, positions: Array, gradient: Array | None
    ) -> list[FollowedWeight]:
        """The weights at these positions, with only their indices and their gradients so far."""
        with backend.using(backend.device_of(positions)):
            halves = [self.transfers.numbers(x) for x in (positions // _EXACT, positions % _EXACT)]
        indices = [
            self.transfers.then(_index, *x, parameter.shape) for x in zip(*halves, strict=True)
        ]
        grads = [None] * len(indices) if gradient is None else self._pick(gradient, positions)
        chosen_count = len(indices) - min(FOLLOWED, math.prod(parameter.shape))
        return [
            FollowedWeight(index, None, grads[i], math.nan, {}, [], is_chosen=i < chosen_count)
            for i, index in enumerate(indices)
        ]

    def _complete(self, parameter: WatchedParameter, positions: Array, update: Update) -> None:
        """Add what the update has left, and put it in the sample."""
        state = dict(islice(_state_of(self.model.optimizer_of(parameter), parameter), MAX_STATES))
        sizes = {key: self.transfers.size(array) for key, array in state.items()}
        state = {k: x for k, x in state.items() if x.shape == parameter.shape or x.size == 1}
        pieces = {key: self._pick(array, positions) for key, array in state.items()}
        after = self._pick(parameter.weights(), positions)
        for i, weight in enumerate(update.weights):
            weight.after, weight.state = after[i], {key: x[i] for key, x in pieces.items()}
        weights = self.transfers.then(_each_once, update.weights)
        self.sample.updates[parameter.name] = replace(update, state_sizes=sizes, weights=weights)

    def _pick(self, array: Array, positions: Array) -> list[float]:
        with backend.using(backend.device_of(array)):
            picked = array.reshape(-1)[positions] if array.size > 1 else array
            return self._for_each(picked, positions)

    def _for_each(self, numbers: Array | float, positions: Array) -> list[float]:
        """A number for each weight, from an array of them or from one that they share."""
        if isinstance(numbers, (int, float)):
            return [float(numbers)] * positions.size
        return self.transfers.numbers(numbers) * (positions.size // numbers.size)

    def _place_of(self, rule: list[RuleLine]) -> int | None:
        """A rule's text is the same from step to step, so the record holds it once."""
        rules = self.record.rules
        for place, known in enumerate(rules):
            if known == rule:
                return place
        if rule and len(rules) < MAX_RULES:
            rules.append(rule)
            return len(rules) - 1
        return None


def _index(high: float, low: float, shape: Shape) -> list[int]:
    return [int(i) for i in np.unravel_index(int(high) * _EXACT + int(low), shape)]


def _each_once(weights: list[FollowedWeight]) -> list[FollowedWeight]:
    """The user may have chosen a weight that we follow anyway."""
    return [w for i, w in enumerate(weights) if all(w.index != x.index for x in weights[:i])]


def _state_of(optimizer: Any, parameter: WatchedParameter) -> Iterator[tuple[str, Array]]:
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
