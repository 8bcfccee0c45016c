"""What the optimizer does: the size of its state, and a few weights followed through its rule."""

import functools
import math
from collections.abc import Iterator, Mapping
from numbers import Real
from typing import Any

import numpy as np

from minigrad.engine import Tensor
from minigrad.optim.terms import explain_step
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


class UpdateProbe(Probe):
    """Follows three weights from the middle of each parameter, and one that the user chose."""

    def before_update(self) -> None:
        self._followed = {
            p: {flat: self._follow(p, flat) for flat in _positions(p.shape, p.chosen)}
            for p in self.model.detailed_parameters()
            if math.prod(p.shape)
        }

    def after_update(self) -> None:
        for parameter, parts in self._followed.items():
            state = dict(list(_state_of(self.model.optimizer, parameter))[:MAX_STATES])
            sizes = {key: self.transfers.size(array) for key, array in state.items()}
            state = {k: x for k, x in state.items() if x.shape == parameter.shape or x.size == 1}
            weights: dict[Shape, FollowedWeight] = {}
            for flat, part in parts.items():
                after = self._pick(parameter.weights(), flat)
                pieces = {key: self._pick(array, flat) for key, array in state.items()}
                for i, weight in enumerate(part.weights):
                    weight.after, weight.state = after[i], {k: x[i] for k, x in pieces.items()}
                    weights.setdefault(tuple(weight.index), weight)
            self.sample.updates[parameter.name] = Update(sizes, part.rule, list(weights.values()))

    def _follow(self, parameter: WatchedParameter, flat: range) -> Update:
        """The weights at these positions, as far as they are known before the update."""
        source, gradient, optimizer = parameter.source, parameter.gradient(), self.model.optimizer
        terms = explain_step(optimizer, source, _slice(flat)) if isinstance(source, Tensor) else []
        rule = self._place_of([RuleLine(x.key, x.symbol, x.name, x.formula) for x in terms])
        lines = [self._for_each(term.value, flat) for term in terms if rule is not None]
        before = self._pick(parameter.weights(), flat)
        grads = [None] * len(flat) if gradient is None else self._pick(gradient, flat)
        weights = [
            FollowedWeight(list(index), before[i], grads[i], math.nan, {}, [x[i] for x in lines])
            for i, index in enumerate(_indices(flat, parameter.shape))
        ]
        return Update({}, rule, weights)

    def _pick(self, array: Array, flat: range) -> list[float]:
        with backend.using(backend.device_of(array)):
            return self._for_each(
                array.reshape(-1)[_slice(flat)] if array.size > 1 else array, flat
            )

    def _for_each(self, numbers: Array | float, flat: range) -> list[float]:
        """A number for each weight, from an array of them or from one that they share."""
        if isinstance(numbers, (int, float)):
            return [float(numbers)] * len(flat)
        return self.transfers.numbers(numbers) * (len(flat) // numbers.size)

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


def _slice(flat: range) -> slice:
    """Unlike an array of positions, a slice needs no upload to a GPU."""
    return slice(flat.start, flat.stop, flat.step)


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
