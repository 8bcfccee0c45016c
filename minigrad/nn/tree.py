"""A model is a tree. Each module holds parameters, buffers and other modules, by name.

Assigning an attribute files it under one of the three. Everything else is a walk over the tree.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import TYPE_CHECKING, Any, TypeVar, cast

from minigrad.engine.tensor import Tensor
from minigrad.nn.parameter import Parameter

if TYPE_CHECKING:
    from minigrad.nn.module import Module

Member = TypeVar("Member")

TABLES = ("_parameters", "_buffers", "_modules")

_INSTEAD = {
    "device": "Its tensors have one: next(model.parameters()).device.",
    "fit": "Training is a loop of your own: forward, backward() and optimizer.step().",
    "predict": "Call the model itself: model(x).",
    "half": "That is a part of PyTorch that minigrad lacks: its floats are float32 or float64.",
    "register_backward_hook": "Use register_full_backward_hook, which replaced it in PyTorch.",
}


class Tree:
    """The part of `Module` that keeps its members."""

    def __init__(self) -> None:
        self._parameters: dict[str, Parameter | None] = {}
        self._buffers: dict[str, Tensor | None] = {}
        self._modules: dict[str, Any] = {}
        self._unsaved_buffers: set[str] = set()

    # Attributes

    def __setattr__(self, name: str, value: Any) -> None:
        own = vars(self)
        if isinstance(value, Parameter) or name in own.get("_parameters", ()):
            self._file("_parameters", name, value, Parameter)
        elif isinstance(value, Tree) or name in own.get("_modules", ()):
            self._file("_modules", name, value, Tree)
        elif name in own.get("_buffers", ()):
            self._file("_buffers", name, value, Tensor)
        else:
            object.__setattr__(self, name, value)

    def __getattr__(self, name: str) -> Any:
        own = vars(self)
        for table in TABLES:
            if name in own.get(table, ()):
                return own[table][name]
        if name in TABLES or name == "training":
            raise self._not_initialized()
        message = f"{type(self).__name__!r} object has no attribute {name!r}"
        raise AttributeError(f"{message}. {_INSTEAD[name]}" if name in _INSTEAD else message)

    def __delattr__(self, name: str) -> None:
        for table in TABLES:
            if name in getattr(self, table):
                del getattr(self, table)[name]
                vars(self).pop(name, None)
                return
        object.__delattr__(self, name)

    def __dir__(self) -> list[str]:
        members = [name for table in TABLES for name in getattr(self, table)]
        return list(filter(str.isidentifier, {*super().__dir__(), *members}))

    def _file(self, table: str, name: str, value: Any, kind: type) -> None:
        if value is not None and not isinstance(value, kind):
            raise _wrong_kind(f"{type(self).__name__}.{name}", value, kind)
        getattr(self, table)[name] = value
        if table == "_parameters":  # every forward reads these, and `__getattr__` is slow
            vars(self)[name] = value
        else:
            vars(self).pop(name, None)
        for other in TABLES:
            if other != table:
                getattr(self, other).pop(name, None)

    def _not_initialized(self) -> AttributeError:
        return AttributeError(
            f"{type(self).__name__} has nowhere to keep its layers and parameters yet. "
            "Make super().__init__() the first line of its __init__."
        )

    # Adding members by name

    def register_parameter(self, name: str, param: Parameter | None) -> None:
        """Hold a parameter under this name, as assigning it to an attribute does."""
        self._register("_parameters", name, param, Parameter)

    def register_buffer(self, name: str, tensor: Tensor | None, persistent: bool = True) -> None:
        """Hold a tensor that moves with the module and, if `persistent`, is saved, but not trained.

        >>> module = nn.Module()
        >>> module.register_buffer("mask", mg.ones(2))
        >>> list(module.state_dict()), list(module.parameters())
        (['mask'], [])
        """
        self._register("_buffers", name, tensor, Tensor)
        if persistent:
            self._unsaved_buffers.discard(name)
        else:
            self._unsaved_buffers.add(name)

    def add_module(self, name: str, module: Module | None) -> None:
        """Hold a child under this name, as assigning it to an attribute does."""
        self._register("_modules", name, module, Tree)

    register_module = add_module

    def _register(self, table: str, name: str, value: Any, kind: type) -> None:
        if not isinstance(name, str):
            raise TypeError(f"a member's name must be a string, not {name!r}.")
        if not name or "." in name:
            raise KeyError(f"{name!r} cannot name a member: dots join the names in a path.")
        if name not in getattr(self, table) and hasattr(self, name):
            raise KeyError(f"{type(self).__name__} already has an attribute {name!r}.")
        self._file(table, name, value, kind)

    # Walking the tree

    def named_children(self) -> Iterator[tuple[str, Module]]:
        """The modules that this one holds directly, with their names."""
        return _once_each(self._modules.items())

    def children(self) -> Iterator[Module]:
        """The modules that this one holds directly."""
        return (child for _, child in self.named_children())

    def named_modules(
        self, memo: set[Module] | None = None, prefix: str = "", remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Module]]:
        """This module and all below it, each with its path, such as `encoder.fc1`."""
        module, seen = cast("Module", self), set() if memo is None else memo
        if module in seen:
            return
        if remove_duplicate:
            seen.add(module)
        yield prefix, module
        for name, child in self._modules.items():
            if child is not None:
                yield from child.named_modules(seen, join(prefix, name), remove_duplicate)

    def modules(self) -> Iterator[Module]:
        """This module and all below it."""
        return (module for _, module in self.named_modules())

    def named_parameters(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Parameter]]:
        """The parameters with their paths. One that several layers share comes once.

        >>> [name for name, _ in nn.Sequential(nn.Linear(2, 3)).named_parameters()]
        ['0.weight', '0.bias']
        """
        return self._named("_parameters", prefix, recurse, remove_duplicate)

    def parameters(self, recurse: bool = True) -> Iterator[Parameter]:
        """The tensors to train: what an optimizer takes."""
        return (parameter for _, parameter in self.named_parameters(recurse=recurse))

    def named_buffers(
        self, prefix: str = "", recurse: bool = True, remove_duplicate: bool = True
    ) -> Iterator[tuple[str, Tensor]]:
        """The buffers with their paths."""
        return self._named("_buffers", prefix, recurse, remove_duplicate)

    def buffers(self, recurse: bool = True) -> Iterator[Tensor]:
        """The tensors that are kept but not trained, such as batch norm's running statistics."""
        return (buffer for _, buffer in self.named_buffers(recurse=recurse))

    def _named(self, table: str, prefix: str, recurse: bool, once: bool) -> Iterator[Any]:
        modules = self.named_modules(None, prefix, once) if recurse else [(prefix, self)]
        members = (
            (join(path, name), member)
            for path, module in modules
            for name, member in getattr(module, table).items()
            if member is not None
        )
        return _once_each(members) if once else members

    # Finding a member by its path

    def get_submodule(self, target: str) -> Module:
        """The module at a path such as `encoder.fc1`."""
        return self._find("module", target, self.named_modules(remove_duplicate=False))

    def get_parameter(self, target: str) -> Parameter:
        """The parameter at a path such as `fc1.weight`."""
        return self._find("parameter", target, self.named_parameters(remove_duplicate=False))

    def get_buffer(self, target: str) -> Tensor:
        """The buffer at a path such as `norm.running_mean`."""
        return self._find("buffer", target, self.named_buffers(remove_duplicate=False))

    def _find(self, kind: str, target: str, members: Iterable[tuple[str, Member]]) -> Member:
        for path, member in members:
            if path == target:
                return member
        raise AttributeError(
            f"{type(self).__name__} has no {kind} {target!r}. named_{kind}s() lists what it has."
        )


def join(prefix: str, name: str) -> str:
    return f"{prefix}.{name}" if prefix else name


def _once_each(members: Iterable[tuple[str, Member | None]]) -> Iterator[tuple[str, Member]]:
    seen = set()
    for name, member in members:
        if member is not None and id(member) not in seen:
            seen.add(id(member))
            yield name, member


def _wrong_kind(place: str, value: Any, kind: type) -> TypeError:
    given = f"a {type(value).__name__}"
    if kind is Parameter:
        fix = "Wrap it in nn.Parameter(...), or change the values with .copy_() under no_grad()."
    elif kind is Tensor:
        fix = "Make one with mg.tensor(...)."
    elif isinstance(value, list | tuple):
        fix = "Unpack a list of layers, as in nn.Sequential(*layers)."
    elif isinstance(value, type) and issubclass(value, Tree):
        given, fix = f"the class {value.__name__}", f"Make one: {value.__name__}(...)."
    elif type(value).__module__.startswith("torch"):
        fix = "That is PyTorch's: import nn from minigrad."
    else:
        fix = "Use a layer such as nn.ReLU(), or call it in the forward of a Module of your own."
    return TypeError(
        f"{place} must be a {'Module' if kind is Tree else kind.__name__}, not {given}. {fix}"
    )
