"""Record a forward pass as a tree of calls, with a copy of all that each one gave.

The engine's graph would not do: it has only what a gradient can pass, and nothing of a pass that
failed. So this listens to the events, and uses the graph only for the gradients.
"""

from __future__ import annotations

from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any

import numpy as np

from minigrad.engine import Tensor
from minigrad.engine.graph import Node, Version
from minigrad.nn import Module
from minigrad.runtime import backend
from minigrad.runtime.backend import Array
from minigrad.runtime.errors import GraphError
from minigrad.runtime.observers import Observer, state

MAX_ACTIVATIONS = 5000
MAX_BYTES = 2**29


class TooLargeError(GraphError):
    """A limit of the view, which is no fault of the model."""


@dataclass(eq=False)
class Activation:
    """An input, or what an op or a layer gave. Its arrays are NumPy's."""

    value: Array
    node: Node | None = None  # until the gradient is known
    op: str = ""
    arguments: Sequence[Any] = ()  # the op's, with an Activation for each tensor that is one
    is_from_input: bool = False
    gradient: Array | None = None

    @property
    def sources(self) -> list[Activation]:
        return list(leaves(self.arguments, Activation))


@dataclass(eq=False)
class Call:
    """One call of a module or of an op."""

    name: str  # the module's path, or the op
    module: Module | None = None
    reads: list[Activation] = field(default_factory=list)
    children: list[Call] = field(default_factory=list)
    output: Activation | None = None  # the first, if there are several
    has_returned: bool = False

    def walk(self) -> Iterator[Call]:
        yield self
        for child in self.children:
            yield from child.walk()


def leaves(thing: Any, kind: type) -> Iterator[Any]:
    """The things of one kind in any nest of tuples, lists and dicts."""
    if isinstance(thing, kind):
        yield thing
    elif isinstance(thing, tuple | list | Mapping):
        for part in thing.values() if isinstance(thing, Mapping) else thing:
            yield from leaves(part, kind)


class Tracer(Observer):
    """It leaves out the ops on weights and constants alone, such as `weight.T`."""

    def __init__(self, model: Module, inputs: Sequence[Any]) -> None:
        self.activations: list[Activation] = []
        self.paths = {id(module): path for path, module in model.named_modules()}
        self._outside = Call("")
        self._calls: dict[Any, Call] = {}  # by scope
        self._known: dict[object, Activation] = {}
        self._memory: dict[Version, list[Array]] = {}  # held, so that no id is used again
        self._op: tuple[Call, Sequence[Any]] | None = None  # that is running
        self._bytes = 0
        self.inputs = [self._add(x, is_from_input=True) for x in _tensors(inputs)]

    @property
    def root(self) -> Call:
        """The model's own call."""
        return next((call for call in self._outside.children if call.module), self._outside)

    def on_module_start(self, module: Module, inputs: tuple[Any, ...]) -> None:
        call = Call(self.paths.get(id(module)) or type(module).__name__, module)
        call.reads = [*filter(None, map(self.find, _tensors(inputs)))]
        self._running().children.append(call)
        self._calls[state.scope] = call

    def on_module_end(self, module: Module, inputs: tuple[Any, ...], output: Any) -> None:
        call = self._calls[state.scope]
        results = [self.find(x) or self._add(x) for x in _tensors(output)]
        call.output, call.has_returned = next(iter(results), None), True

    def on_op_start(self, name: str, arguments: Sequence[Any]) -> None:
        arguments = self._recorded(arguments)  # now, since the op may write to them
        self._op = Call(name, reads=[*leaves(arguments, Activation)]), arguments
        self._running().children.append(self._op[0])

    def on_op(self, name: str, arguments: Sequence[Any], output: Any) -> None:
        if self._op is None:  # it had others inside, which stand for it
            return
        (call, recorded), self._op = self._op, None
        is_from_input = any(x.is_from_input for x in call.reads)
        for x in _tensors(output) if call.reads else ():
            if _key(x) not in self._known:  # else it is an argument, handed on
                made = self._add(x, op=name, arguments=recorded, is_from_input=is_from_input)
                call.output = call.output or made
        call.has_returned = True
        if call.output is None:
            self._running().children.remove(call)

    def find(self, tensor: Tensor) -> Activation | None:
        if (key := _key(tensor)) not in self._known and tensor._version in self._memory:
            # It has been written in place, most likely with the result of the latest op.
            latest = self.activations[-1]
            is_latest = np.array_equal(latest.value, backend.to_host(tensor.array))
            self._known[key] = latest if is_latest else self._add(tensor, is_from_input=True)
        return self._known.get(key)

    def _running(self) -> Call:
        scope = state.scope
        while scope is not None and scope not in self._calls:
            scope = scope.parent
        return self._calls.get(scope, self._outside)

    def _recorded(self, thing: Any) -> Any:
        if isinstance(thing, Tensor):
            return self.find(thing) or thing.detach()
        return [*map(self._recorded, thing)] if isinstance(thing, tuple | list) else thing

    def _add(self, tensor: Tensor, **origin: Any) -> Activation:
        self._bytes += tensor.array.nbytes
        if len(self.activations) >= MAX_ACTIVATIONS or self._bytes > MAX_BYTES:
            raise TooLargeError(
                f"explore holds at most {MAX_ACTIVATIONS:,} results of ops, of "
                f"{MAX_BYTES // 2**20} MB in all, and this pass has more. Use a shorter or "
                "smaller input, or explore one part of the model."
            )
        node = tensor.node if tensor.requires_grad else None
        made = Activation(np.array(backend.to_host(tensor.array), order="C"), node, **origin)
        self.activations.append(made)
        self._known[_key(tensor)] = self._known[_key(tensor.detach())] = made
        self._memory.setdefault(tensor._version, []).append(tensor.array)
        return made


def _tensors(thing: Any) -> list[Tensor]:
    return [x for x in leaves(thing, Tensor) if x.numel()]


def _key(tensor: Tensor) -> object:
    """What tells a tensor's contents from those that it had before a write in place."""
    return tensor.node if tensor.requires_grad else (id(tensor.array), tensor._version.written_at)
