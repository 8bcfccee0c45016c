"""What is being watched: a model's parameters, grouped into layers, and its optimizers."""

import operator
from collections import deque
from collections.abc import Iterable, Iterator, Mapping
from dataclasses import dataclass, field
from typing import Any, TypeVar

import numpy as np

from minigrad.engine import Tensor
from minigrad.nn import Module
from minigrad.nn.module import TABLES
from minigrad.optim import Optimizer
from minigrad.recording.graph.nodes import is_library_layer, walk
from minigrad.recording.training.names import names_of
from minigrad.recording.training.records import (
    LOSS,
    MAX_OPTIMIZERS,
    MAX_RATES,
    RATE,
    LayerInfo,
    OptimizerInfo,
    ParameterInfo,
)
from minigrad.runtime.backend import Array, device
from minigrad.scalar import Value

T = TypeVar("T")

MAX_LAYERS = 128  # of a deeper model, this many are watched, evenly spread
MAX_DETAILED_LAYERS = 24  # and this many get histograms, pictures and the optimizer's state
MAX_MEMBERS = 1000  # of a list or dict that is searched for tensors


def is_number(value: object) -> bool:
    return isinstance(value, (float, int, np.floating))


@dataclass(eq=False)
class WatchedParameter:
    """A tensor with its name. All the `Value`s of a scalar model count as one vector."""

    name: str
    source: Tensor | list[Value]
    chosen: tuple[int, ...] | None = None  # an element that the user wants to follow
    hidden_in: str | None = None  # the attribute that keeps it out of `model.parameters()`
    # The positions that we follow by ourselves, while it has this size and is on this device
    followed: dict[tuple[int, device], Array] = field(default_factory=dict)

    @property
    def shape(self) -> tuple[int, ...]:
        return (len(self.source),) if isinstance(self.source, list) else tuple(self.source.shape)

    def weights(self) -> Array:
        if isinstance(self.source, list):
            return np.array([value.data for value in self.source])
        return self.source.array

    def gradient(self) -> Array | None:
        if isinstance(self.source, list):
            return np.array([value.grad for value in self.source])
        return None if (grad := self.source._grad) is None else grad.array


@dataclass(eq=False)
class WatchedLayer:
    """Parameters that work together. `module` is None if they are loose tensors."""

    name: str
    kind: str
    parameters: list[WatchedParameter]
    module: Module | None = None

    def describe(self) -> LayerInfo:
        shapes = [ParameterInfo(p.name, list(p.shape)) for p in self.parameters]
        return LayerInfo(self.name, self.kind, shapes)


class WatchedOptimizer:
    """An optimizer, with its share of the parameters and the names of its curves.

    `source` is None for updates by hand. The only optimizer is taken to serve every parameter.
    """

    def __init__(self, source: Any, parameters: list[WatchedParameter], label: str = "") -> None:
        self.source, self.parameters = source, parameters
        groups = getattr(source, "param_groups", [])
        self.held = {id(x) for group in groups for x in group.get("params", [])}
        if label:
            self.parameters = [p for p in parameters if id(p.source) in self.held]
        leaves = (p.source if isinstance(p.source, list) else [p.source] for p in self.parameters)
        self.leaves = {id(leaf) for each in leaves for leaf in each}
        suffix = f"[{label}]" if label else ""
        self.loss_name = LOSS + suffix
        count = MAX_RATES // 2 if label else MAX_RATES
        self.rate_names = [RATE + suffix + (f"[{i}]" if i else "") for i in range(count)]

    def rate_groups(self) -> list[dict[str, Any]]:
        """The dicts that hold an "lr": parameter groups, or a plain object's attributes."""
        groups = getattr(self.source, "param_groups", None) or [
            getattr(self.source, "__dict__", {})
        ]
        return [group for group in groups if is_number(group.get("lr"))]

    def has_gradients(self) -> bool:
        return any(parameter.gradient() is not None for parameter in self.parameters)

    def describe(self, shown: list[WatchedParameter]) -> OptimizerInfo:
        names = [p.name for p in shown if id(p.source) in self.held or not self.held]
        rates = self.rate_names[: len(self.rate_groups())]
        return OptimizerInfo(type(self.source).__name__, names, self.loss_name, rates)


class WatchedModel:
    """A module, or a list or dict of modules, tensors or Values, with any optimizers."""

    def __init__(self, model: Any, optimizer: Any = None) -> None:
        optimizers = _optimizers(optimizer)
        members = _members(model)
        layers = list(_layers_of(members))
        if not layers:
            raise ValueError(
                "there are no parameters to watch. If you passed model.parameters(), the "
                "optimizer may have used that iterator up: pass the model itself."
            )
        self.layers = spread(layers, MAX_LAYERS)
        self.detailed_layers = spread(self.layers, MAX_DETAILED_LAYERS)
        self.parameters = [parameter for layer in layers for parameter in layer.parameters]
        self.optimizers = [WatchedOptimizer(x, self.parameters, name) for name, x in optimizers]
        self.turn = self.optimizers[0]  # the one that is stepping, or stepped last
        # Any object with a step() can be watched, but only an Optimizer tells us when it steps.
        self.announces_steps = isinstance(self.turn.source, Optimizer)
        self.models = {name: member for name, member in members if isinstance(member, Module)}
        modules = [pair for name, x in self.models.items() for pair in x.named_modules(prefix=name)]
        known = {id(parameter.source) for parameter in self.parameters}
        hidden = {id(p.source): p for p in _hidden(modules) if id(p.source) not in known}
        self.with_hidden = [*self.parameters, *hidden.values()]
        self.names = {id(module): path for path, module in modules}  # and parameters, by their ids
        self.names |= {id(parameter.source): parameter.name for parameter in self.with_hidden}

    def rate_groups(self) -> list[dict[str, Any]]:
        return [group for optimizer in self.optimizers for group in optimizer.rate_groups()]

    def describe_optimizers(self) -> list[OptimizerInfo]:
        shown = [parameter for layer in self.layers for parameter in layer.parameters]
        return [each.describe(shown) for each in self.optimizers if each.source is not None]

    def reached_by(self, losses: Iterable[Tensor | Value]) -> tuple[WatchedOptimizer, ...]:
        """The optimizers whose parameters a backward pass from these losses reaches."""
        missing = self.optimizers
        for node in walk(losses):
            if node.op is None:
                leaf = id(node if isinstance(node, Value) else node.owner())
                if not (missing := [x for x in missing if leaf not in x.leaves]):
                    return tuple(self.optimizers)
        return tuple(x for x in self.optimizers if x not in missing)

    def watched(self, optimizer: Any) -> WatchedOptimizer | None:
        """Our wrapper of an optimizer, unless it is not one of ours."""
        for each in self.optimizers:
            if each.source is optimizer:
                return each
        return None

    def optimizer_of(self, parameter: WatchedParameter) -> Any:
        """The optimizer that holds a parameter. Of several, the latest to step."""
        holders = (x for x in (self.turn, *self.optimizers) if id(parameter.source) in x.held)
        return next(holders, self.turn).source

    def detailed_parameters(self) -> list[WatchedParameter]:
        return [parameter for layer in self.detailed_layers for parameter in layer.parameters]

    def follow(self, name: str, index: int | tuple[int, ...]) -> None:
        """Choose one element of a parameter to be followed through the optimizer."""
        known = {parameter.name: parameter for parameter in self.detailed_parameters()}
        if name not in known:
            raise ValueError(f"there is no parameter {name!r}. Choose from {', '.join(known)}.")
        shape, places = known[name].shape, tuple(map(operator.index, np.atleast_1d(index)))
        if len(places) != len(shape) or not all(
            -n <= i < n for i, n in zip(places, shape, strict=True)
        ):
            raise IndexError(f"{name} has the shape {shape}, so it has no element {list(places)}.")
        known[name].chosen = tuple(i % n for i, n in zip(places, shape, strict=True))

    def sort_by_depth(self, used: list[WatchedLayer]) -> None:
        """Put these layers in this order. Others, such as frozen ones, stay where they are."""
        for layers in (self.layers, self.detailed_layers):
            in_order = (layer for layer in used if layer in layers)
            layers[:] = [next(in_order) if layer in used else layer for layer in layers]


def spread(items: list[T], limit: int) -> list[T]:
    """At most `limit` items, evenly spaced from the first to the last."""
    if len(items) <= limit:
        return list(items)
    return [items[round(i * (len(items) - 1) / (limit - 1))] for i in range(limit)]


def _layers_of(members: list[tuple[str, Any]]) -> Iterator[WatchedLayer]:
    """Walk over modules and loose tensors, taking each tensor once and under a name of its own."""
    names: set[str] = set()
    taken: set[int] = set()

    def claim(tensors: Iterable[tuple[str, Tensor]]) -> list[WatchedParameter]:
        parameters = []
        for name, tensor in tensors:
            if id(tensor) not in taken:
                while name in names:
                    name += "′"
                names.add(name)
                taken.add(id(tensor))
                parameters.append(WatchedParameter(name, tensor))
        return parameters

    for prefix, member in members:
        if isinstance(member, Module):
            for path, module in member.named_modules(prefix=prefix):
                own = module.named_parameters(prefix=path, recurse=False)
                yield from _layers_of_module(path, module, claim(own))
    yield from _group(claim(each for each in members if isinstance(each[1], Tensor)))
    if values := [member for _, member in members if isinstance(member, Value)]:
        yield WatchedLayer("values", "Value", [WatchedParameter("values", values)])


def _optimizers(given: Any) -> list[tuple[str, Any]]:
    """Each optimizer with its label. A single one needs none."""
    if isinstance(given, Mapping):
        named = [(str(name), each) for name, each in given.items()]
    elif isinstance(given, list | tuple):
        named = list(zip(names_of(list(given)), given, strict=True))
    else:
        named = [("", given)]
    for _, each in named if given is not None else ():
        if not callable(getattr(each, "step", None)):
            raise TypeError(
                f"watch takes an optimizer after the model, not a {type(each).__name__}. "
                "Put several models or tensors in one list, and several optimizers in another."
            )
        if len(named) > 1 and not isinstance(each, Optimizer):
            raise TypeError(
                f"watch cannot tell when a {type(each).__name__} steps. "
                "Each of several optimizers must be a subclass of optim.Optimizer."
            )
    if not 0 < len({id(each) for _, each in named}) == len(named) <= MAX_OPTIMIZERS:
        raise ValueError(f"watch takes 1 to {MAX_OPTIMIZERS} optimizers, each of them once.")
    return named if len(named) > 1 else [("", named[0][1])]


def _members(model: Any) -> list[tuple[str, Any]]:
    """The modules, tensors and Values that the user passed, with names."""
    if isinstance(model, Module):
        return [("", model)]
    if isinstance(model, Mapping):
        named = [(str(name), member) for name, member in model.items()]
    else:
        if callable(getattr(model, "parameters", None)):
            model = model.parameters()
        is_several = isinstance(model, Iterable) and not isinstance(model, Tensor | str)
        members = list(model) if is_several else [model]
        named = list(zip(names_of(members), members, strict=True))
    for _, member in named:
        if not isinstance(member, Module | Tensor | Value):
            kind = type(member)
            raise TypeError(
                "watch takes a minigrad model, or a list or dict of its tensors, "
                f"but was given a {kind.__module__}.{kind.__qualname__}."
            )
        if isinstance(member, Tensor) and not member.is_leaf:
            raise ValueError(
                "a tensor given to watch was computed from others, so it gets no .grad. "
                "Scale it first and mark it afterwards: (mg.randn(3) * 0.1).requires_grad_()."
            )
    return named


def _layers_of_module(path: str, module: Module, own: list[WatchedParameter]) -> list[WatchedLayer]:
    kind = type(module).__name__
    groups = _group(own)
    is_one_layer = len(groups) == 1 and not list(module.children())
    if own and (is_library_layer(module) or is_one_layer):
        return [WatchedLayer(path or kind, kind, own, module)]
    return groups


def _group(parameters: list[WatchedParameter]) -> list[WatchedLayer]:
    """Make layers of loose tensors: each matrix, with up to three vectors that follow it."""
    layers: list[WatchedLayer] = []
    for parameter in parameters:
        latest = layers[-1].parameters if layers else []
        if len(parameter.shape) < 2 and 0 < len(latest) < 4 and len(latest[0].shape) >= 2:
            latest.append(parameter)
        else:
            layers.append(WatchedLayer(parameter.name, "tensor", [parameter]))
    return layers


def _hidden(modules: list[tuple[str, Module]]) -> Iterator[WatchedParameter]:
    """Trainable tensors in plain attributes, where `model.parameters()` does not look."""
    for path, module in modules:
        for attribute, value in vars(module).items():
            if attribute not in TABLES:
                full = f"{path}.{attribute}" if path else attribute
                for name, tensor in tensors_in(full, value):
                    if tensor.requires_grad and tensor.is_leaf:
                        yield WatchedParameter(name, tensor, hidden_in=full)


def tensors_in(name: str, value: Any, depth: int = 2) -> Iterator[tuple[str, Tensor]]:
    """The tensors in a variable, each with its path. Of a long list or dict, the last ones."""
    if isinstance(value, Tensor):
        yield name, value
    elif isinstance(value, Module):
        yield from value.named_parameters(prefix=name)
    elif depth and isinstance(value, list | tuple | dict):
        members = value.items() if isinstance(value, dict) else enumerate(value)
        for key, member in deque(members, maxlen=MAX_MEMBERS):
            yield from tensors_in(f"{name}[{key!r}]", member, depth - 1)
