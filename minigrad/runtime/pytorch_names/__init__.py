"""Tell a name that PyTorch has and minigrad lacks from a slip of the finger.

`names.txt` lists PyTorch's public names, one namespace to a line.
`python scripts/list_pytorch_names.py` writes it.
"""

import functools
from collections.abc import Callable
from pathlib import Path
from typing import NoReturn


@functools.cache
def _names() -> dict[str, frozenset[str]]:
    lines = Path(__file__).with_name("names.txt").read_text(encoding="utf-8").splitlines()
    return {namespace: frozenset(names) for namespace, *names in map(str.split, lines)}


def lacking(namespace: str, name: str) -> AttributeError:
    """The error for a name that is missing from our twin of a namespace such as `torch.nn`."""
    ours = namespace.replace("torch", "minigrad", 1)
    if not name.startswith("_") and name in _names()[namespace]:
        return AttributeError(
            f"{namespace}.{name} is a part of PyTorch that minigrad does not have. "
            "The manual's page on coming from PyTorch says what there is."
        )
    return AttributeError(f"{ours} has no attribute {name!r}")


def module_getattr(namespace: str) -> Callable[[str], NoReturn]:
    """A module's `__getattr__`, which Python calls for the names that the module lacks."""

    def missing(name: str) -> NoReturn:
        raise lacking(namespace, name)

    return missing


class _Lacking:
    """A class attribute that explains its own absence."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, instance: object, owner: type) -> NoReturn:
        raise lacking("torch.Tensor", self.name)


class LackingMethods:
    """The last base of `Tensor`. A `__getattr__` there would slow down every attribute."""

    def __dir__(self) -> list[str]:
        members = type(self).__mro__[: type(self).__mro__.index(LackingMethods)]
        return sorted({*vars(self), *dir(object), *(name for x in members for name in vars(x))})


for _name in _names()["torch.Tensor"]:
    setattr(LackingMethods, _name, _Lacking(_name))
