"""Modules that hold other modules, or parameters. A plain list or dict would hide them."""

from __future__ import annotations

import itertools
import operator
from collections.abc import ItemsView, Iterable, Iterator, KeysView, Mapping, ValuesView
from typing import Any, Self

from minigrad.engine.tensor import Tensor
from minigrad.nn.module import Module
from minigrad.nn.parameter import Parameter


class _ModuleSequence(Module):
    """Modules in order, which behave as a list and are named by their positions."""

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._modules.values())

    def __getitem__(self, index: int | slice) -> Any:
        if isinstance(index, slice):
            return self._new(list(self._modules.items())[index])
        return self._modules[self._name_at(index)]

    def __setitem__(self, index: int, module: Module) -> None:
        self.add_module(self._name_at(index), module)

    def __delitem__(self, index: int | slice) -> None:
        names = list(self._modules)[index] if isinstance(index, slice) else [self._name_at(index)]
        self._renumber([module for name, module in self._modules.items() if name not in names])

    def __add__(self, other: Iterable[Module]) -> Self:
        return self._new([]).extend([*self, *other])

    def __iadd__(self, other: Iterable[Module]) -> Self:
        return self.extend(other)

    def append(self, module: Module) -> Self:
        """Add a module at the end."""
        names = map(str, itertools.count(len(self)))  # a slice of a Sequential starts above 0
        self.add_module(next(name for name in names if name not in self._modules), module)
        return self

    def extend(self, modules: Iterable[Module]) -> Self:
        """Add several modules at the end."""
        for module in list(modules):
            self.append(module)
        return self

    def insert(self, index: int, module: Module) -> Self:
        """Add a module before a position."""
        modules = list(self)
        modules.insert(index, module)
        self.append(module)  # checks that it is a module
        self._renumber(modules)
        return self

    def pop(self, key: int | slice = -1) -> Any:
        """Take a module out, and return it."""
        module = self[key]
        del self[key]
        return module

    def _name_at(self, index: int) -> str:
        if not -len(self) <= operator.index(index) < len(self):
            raise IndexError(f"index {index} is out of range for {len(self)} modules.")
        return list(self._modules)[index]

    def _renumber(self, modules: Iterable[Module]) -> None:
        self._modules = {str(position): module for position, module in enumerate(modules)}

    def _new(self, members: list[tuple[str, Module]]) -> Any:
        raise NotImplementedError


class Sequential(_ModuleSequence):
    """Run modules one after another. They come as arguments, or as one dict that names them.

    >>> nn.Sequential(nn.Linear(784, 128), nn.ReLU())
    Sequential(
      (0): Linear(in_features=784, out_features=128, bias=True)
      (1): ReLU()
    )
    """

    def __init__(self, *modules: Module | Mapping[str, Module]) -> None:
        super().__init__()
        members: Iterable[tuple[Any, Any]] = enumerate(modules)
        if len(modules) == 1 and isinstance(modules[0], Mapping):
            members = modules[0].items()
        for name, module in members:
            self.add_module(str(name), module)

    def forward(self, input: Any) -> Any:
        """Give each module the output of the one before."""
        for module in self:
            input = module(input)
        return input

    def _new(self, members: list[tuple[str, Module]]) -> Sequential:
        return Sequential(dict(members))


class ModuleList(_ModuleSequence):
    """A list of modules that `parameters()` can see into. Your own `forward` loops over it.

    >>> nn.ModuleList(nn.Linear(2, 2) for _ in range(3))
    ModuleList(
      (0-2): 3 x Linear(in_features=2, out_features=2, bias=True)
    )
    """

    def __init__(self, modules: Iterable[Module] | None = None) -> None:
        super().__init__()
        if modules is not None and not isinstance(modules, Iterable):
            raise TypeError("ModuleList takes its modules in one list: nn.ModuleList([a, b]).")
        self.extend(modules or ())

    def forward(self, *inputs: Any, **keywords: Any) -> Any:
        """Refuse: a list has no order of computation."""
        raise NotImplementedError(
            "a ModuleList only holds modules, and has no forward. Loop over it, as in "
            "`for layer in self.layers: x = layer(x)`, or use nn.Sequential."
        )

    def _new(self, members: list[tuple[str, Module]]) -> ModuleList:
        return ModuleList(module for _, module in members)

    def _child_lines(self) -> list[str]:
        lines, start = [], 0
        for printed, run in itertools.groupby(map(repr, self)):
            count = len(list(run))
            heading = f"({start}):" if count == 1 else f"({start}-{start + count - 1}): {count} x"
            lines.append(f"{heading} {printed}")
            start += count
        return lines


class ModuleDict(Module):
    """A dict of modules that `parameters()` can see into. They are attributes too.

    >>> heads = nn.ModuleDict({"digit": nn.Linear(8, 10)})
    >>> heads["digit"] is heads.digit
    True
    """

    def __init__(
        self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]] | None = None
    ) -> None:
        super().__init__()
        self.update(modules or {})

    def __len__(self) -> int:
        return len(self._modules)

    def __iter__(self) -> Iterator[str]:
        return iter(self._modules)

    def __contains__(self, key: str) -> bool:
        return key in self._modules

    def __getitem__(self, key: str) -> Any:
        return self._modules[key]

    def __setitem__(self, key: str, module: Module) -> None:
        self.add_module(key, module)

    def __delitem__(self, key: str) -> None:
        del self._modules[key]

    def keys(self) -> KeysView[str]:
        """The names."""
        return self._modules.keys()

    def values(self) -> ValuesView[Any]:
        """The modules."""
        return self._modules.values()

    def items(self) -> ItemsView[str, Any]:
        """The names with their modules."""
        return self._modules.items()

    def pop(self, key: str) -> Any:
        """Take a module out, and return it."""
        return self._modules.pop(key)

    def clear(self) -> None:
        """Take all modules out."""
        self._modules.clear()

    def update(self, modules: Mapping[str, Module] | Iterable[tuple[str, Module]]) -> None:
        """Add or replace modules, from a dict or from pairs."""
        for key, module in dict(modules).items():
            self[key] = module


class ParameterList(Module):
    """A list of parameters that `parameters()` can see into. Tensors in it become parameters.

    >>> list(nn.ParameterList([mg.ones(2), mg.ones(3)]).state_dict())
    ['0', '1']
    """

    def __init__(self, values: Iterable[Tensor] | None = None) -> None:
        super().__init__()
        self.extend(() if values is None else values)

    def __len__(self) -> int:
        return len(self._parameters)

    def __iter__(self) -> Iterator[Any]:
        return iter(self._parameters.values())

    def __getitem__(self, index: int | slice) -> Any:
        found = list(self)[index]
        return ParameterList(found) if isinstance(index, slice) else found

    def __setitem__(self, index: int, value: Tensor) -> None:
        self._put(range(len(self))[index], value)

    def append(self, value: Tensor) -> Self:
        """Add a parameter at the end."""
        self._put(len(self), value)
        return self

    def extend(self, values: Iterable[Tensor]) -> Self:
        """Add several parameters at the end."""
        for value in list(values):
            self.append(value)
        return self

    def _put(self, position: int, value: Tensor) -> None:
        parameter = value if isinstance(value, Parameter) else Parameter(value)
        self.register_parameter(str(position), parameter)

    def _child_lines(self) -> list[str]:
        return [
            f"({position}): Parameter containing: [{p.dtype} of size {'x'.join(map(str, p.shape))}]"
            for position, p in enumerate(self)
        ]
