"""Count what a loop does to each parameter: gives it a gradient, updates it, clears the gradient.

Every write to a tensor stamps its version. So comparing stamps tells what has happened
between two events, with no look at the numbers and whether or not an optimizer did it.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping
from typing import Any
from weakref import WeakKeyDictionary

from minigrad import nn
from minigrad.diagnose.evidence.operations import LineNames
from minigrad.diagnose.evidence.records import Loop, ParameterHistory
from minigrad.engine import Tensor
from minigrad.nn.module import TABLES
from minigrad.recording.training.subject import Parameter
from minigrad.runtime import backend, provenance

Stamp = Any  # equal for as long as nothing is written


def weight_stamp(source: Tensor | list[Any]) -> Stamp:
    if isinstance(source, list):
        return [value.data for value in source]
    return source._version, source._version.written_at


def gradient_stamp(source: Tensor | list[Any]) -> Stamp:
    if isinstance(source, list):
        gradients = [value.grad for value in source]
        return gradients if any(gradients) else None
    return (
        None if source._grad is None else (source._grad._version, source._grad._version.written_at)
    )


class Account:
    """One parameter: its history, and how it looked at the last event."""

    def __init__(self, parameter: Parameter, hidden_in: str | None = None) -> None:
        self.parameter, self.source = parameter, parameter.source
        self.history = ParameterHistory(parameter.name, parameter.shape, hidden_in=hidden_in)
        self.has_distinct_units = False  # once they have come apart, they are not compared again
        self.restart()

    def restart(self) -> None:
        self.weights, self.gradient = weight_stamp(self.source), gradient_stamp(self.source)
        self.is_pending = False  # .grad holds something that no update has used
        self.is_spent = False  # .grad holds something that an update has used

    def before_pass(self) -> None:
        history = self.history
        if (weights := weight_stamp(self.source)) != self.weights:
            self.weights, history.has_moved = weights, True
            if self.is_pending and not history.in_optimizer:
                self._count_update()
        if (gradient := gradient_stamp(self.source)) != self.gradient:
            history.discarded += self.is_pending
            self.gradient, self.is_pending, self.is_spent = gradient, False, False

    def after_pass(self) -> None:
        if (gradient := gradient_stamp(self.source)) != self.gradient:
            self.gradient, self.is_pending = gradient, True
            self.history.gradients += 1

    def after_step(self) -> None:
        self.gradient = gradient_stamp(self.source)  # clipping is not clearing
        if self.is_pending and self.gradient is not None:
            self._count_update()
        self.is_pending = False

    def _count_update(self) -> None:
        history = self.history
        history.updates += 1
        history.piled = history.piled + 1 if self.is_spent else 0
        history.discarded = 0
        self.is_pending, self.is_spent = False, True


class Ledger:
    """Keeps the counts in `loop` for a model's parameters and for those that hide in it."""

    def __init__(
        self, parameters: list[Parameter], modules: dict[str, nn.Module], optimizer: Any
    ) -> None:
        self.accounts = [Account(parameter) for parameter in parameters]
        self.by_id = {id(account.source): account for account in self.accounts}
        for attribute, name, tensor in _hidden(modules):
            if id(tensor) not in self.by_id:
                self.by_id[id(tensor)] = Account(Parameter(name, tensor), hidden_in=attribute)
                self.accounts.append(self.by_id[id(tensor)])
        self.loop = Loop([account.history for account in self.accounts])
        self._watched = optimizer
        self._last_gradients: WeakKeyDictionary[Any, list[Stamp]] = WeakKeyDictionary()
        self._passes_at_last_step = 0
        self._lines = LineNames()

    def restart(self) -> None:
        """Begin to count again, after some steps that were not looked at."""
        self._last_gradients.clear()
        for account in self.accounts:
            account.restart()

    def before_pass(self) -> None:
        for account in self.accounts:
            account.before_pass()

    def after_pass(self, is_ours: bool) -> None:
        if not is_ours:
            self.loop.other_passes += 1
            return
        self.loop.passes += 1
        self.loop.backward_line = self._lines[provenance.user_source()]
        for account in self.accounts:
            account.after_pass()

    def before_step(self, optimizer: Any) -> None:
        loop, tensors = self.loop, _held_by(optimizer)
        last = self._last_gradients.get(optimizer, [])
        last += [None] * (len(tensors) - len(last))
        pairs = list(zip(tensors, last, strict=False))
        is_useful = any(self._is_fresh(tensor, stamp) for tensor, stamp in pairs)
        is_ours = optimizer is self._watched or any(id(x) in self.by_id for x in tensors)
        if not is_ours and (is_useful or self._watched is not None):
            return  # it trains some other model
        loop.optimizer = type(optimizer).__name__
        loop.step_line = self._lines[provenance.user_source()]
        loop.strangers = sum(
            id(x) not in self.by_id and x.requires_grad and gradient_stamp(x) in (None, stamp)
            for x, stamp in pairs
        )
        passes, self._passes_at_last_step = loop.passes - self._passes_at_last_step, loop.passes
        loop.useful_steps += is_useful
        loop.idle_steps = 0 if is_useful else loop.idle_steps + 1
        loop.passes_while_idle = loop.passes_while_idle + passes if loop.idle_steps > 1 else 0

    def after_step(self, optimizer: Any) -> None:
        tensors = _held_by(optimizer)
        self._last_gradients[optimizer] = [gradient_stamp(tensor) for tensor in tensors]
        for tensor in tensors:
            if account := self.by_id.get(id(tensor)):
                account.history.in_optimizer = True
                if account.gradient is None and weight_stamp(tensor) != account.weights:
                    self.loop.idle_steps = 0  # it moves them with no gradient, as a random search
                account.after_step()

    def note_flags(self) -> None:
        """Bring up to date what seldom changes."""
        for account in self.accounts:
            account.history.is_trainable = getattr(account.source, "requires_grad", True)

    def _is_fresh(self, tensor: Tensor, at_last_step: Stamp) -> bool:
        stamp = gradient_stamp(tensor)
        if stamp is None or stamp == at_last_step:
            return False
        account = self.by_id.get(id(tensor))
        if account and account.is_pending and stamp == account.gradient:
            return True
        # Something else wrote it: clipping, the user, or zero_grad(set_to_none=False).
        assert tensor._grad is not None
        return backend.on_gpu(tensor.array) or bool(tensor._grad.array.any())


def _held_by(optimizer: Any) -> list[Tensor]:
    return [tensor for group in optimizer.param_groups for tensor in group["params"]]


def _hidden(modules: dict[str, nn.Module]) -> Iterator[tuple[str, str, Tensor]]:
    """Trainable tensors in plain attributes, each with the attribute and a name."""
    for path, module in modules.items():
        for attribute, value in vars(module).items():
            if attribute not in TABLES:
                full = f"{path}.{attribute}" if path else attribute
                yield from ((full, name, tensor) for name, tensor in _trainable(full, value))


def _trainable(name: str, value: Any, depth: int = 2) -> Iterator[tuple[str, Tensor]]:
    if isinstance(value, Tensor):
        if value.requires_grad and value.is_leaf:
            yield name, value
    elif isinstance(value, nn.Module):
        yield from value.named_parameters(prefix=name)
    elif depth and isinstance(value, list | tuple | Mapping) and len(value) <= 1000:
        for key, member in value.items() if isinstance(value, Mapping) else enumerate(value):
            yield from _trainable(f"{name}[{key!r}]", member, depth - 1)
