"""Tell a name that PyTorch has and minigrad lacks from a slip of the finger.

`names.txt` lists the public names of PyTorch and torchvision, one namespace to a line.
`python scripts/list_pytorch_names.py` writes it.
"""

import functools
import importlib
import opcode
import re
import sys
from collections.abc import Callable
from pathlib import Path
from typing import Any, NoReturn


@functools.cache
def _names() -> dict[str, frozenset[str]]:
    lines = Path(__file__).with_name("names.txt").read_text(encoding="utf-8").splitlines()
    return {namespace: frozenset(names) for namespace, *names in map(str.split, lines)}


def has(namespace: str, name: str) -> bool:
    """Whether a namespace such as `torch.nn` has this public name."""
    return name in _names().get(namespace, ())


def ours(path: str) -> str:
    """Where minigrad keeps a part of PyTorch or torchvision."""
    return re.sub(r"^torch(vision)?", "minigrad", path)


def apology(path: str) -> str:
    return (
        f"{path} is a part of PyTorch that minigrad does not have. "
        "The manual's page on coming from PyTorch says what there is."
    )


def lacking(namespace: str, name: str) -> Exception:
    """The error for a `__getattr__` to raise, where our twin of a namespace misses a name."""
    if namespace in ("torch", "torch.utils") and not has(namespace, name):  # ours stand for both
        namespace = namespace.replace("torch", "torchvision")
    if not has(namespace, name):
        return AttributeError(f"{ours(namespace)} has no attribute {name!r}")
    # `from ... import` would replace an AttributeError's message with its own.
    user = sys._getframe(2)
    is_import = user.f_code.co_code[user.f_lasti] == opcode.opmap["IMPORT_FROM"]
    return (ImportError if is_import else AttributeError)(apology(f"{namespace}.{name}"))


def module_getattr(namespace: str, *on_demand: str) -> Callable[[str], Any]:
    """A module's `__getattr__`, which Python calls for the names that the module lacks.

    The submodules `on_demand` are imported when they are first asked for.
    """

    def missing(name: str) -> Any:
        if name in on_demand:
            return importlib.import_module(f"{ours(namespace)}.{name}")
        raise lacking(namespace, name)

    return missing


class LackingModules:
    """The last of Python's finders of modules. It only words the error of `import minigrad.fft`."""

    @staticmethod
    def find_spec(path: str, folders: object, target: object = None) -> None:
        parent, _, name = path.rpartition(".")
        if not path.startswith("minigrad.") or parent not in sys.modules:
            return
        if folders is not vars(sys.modules[parent]).get("__path__"):  # a tool's search, no import
            return
        for library in ("torch", "torchvision"):
            if has(namespace := parent.replace("minigrad", library, 1), name):
                raise ModuleNotFoundError(apology(f"{namespace}.{name}"), name=path)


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
sys.meta_path.append(LackingModules)
