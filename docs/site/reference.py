"""Write the API reference into docs/reference: a page for each namespace, from its `__all__`."""

import importlib
import inspect
import re
import shutil
from collections import defaultdict
from collections.abc import Iterator
from functools import cached_property
from pathlib import Path
from types import FunctionType, ModuleType
from typing import Any

from sphinx.application import Sphinx

import minigrad as mg
from minigrad.runtime.observers import Observer

# Every other namespace is reached from these.
ROOTS = ["minigrad", "minigrad.transforms", "minigrad.course"]
# `minigrad` itself has too many names for one page. The first matching package decides.
PAGES_OF_THE_TOP = {
    "Views and inspection": ("minigrad.views",),
    "Tensor and Value": ("minigrad.engine.tensor", "minigrad.scalar"),
    "Ops": ("minigrad.ops",),
    "Gradients, devices and files": ("",),
}
INTRODUCTION = """\
Every name, with its docstring. *[source]* opens its code. The examples assume these
imports, and the tests run them all.

.. code-block:: python

   import numpy as np

   import minigrad as mg
   from minigrad import nn, optim
   from minigrad.nn import functional as F
"""


def write_pages(app: Sphinx) -> None:
    folder = Path(app.srcdir, "reference")
    shutil.rmtree(folder, ignore_errors=True)
    folder.mkdir()
    listed = ""
    for title, module, names in pages():
        stem = re.sub(r"\W+", "-", title.lower())
        (folder / f"{stem}.rst").write_text(page(title, module, names), encoding="utf-8")
        listed += f"   {stem}\n"
    contents = f".. toctree::\n   :maxdepth: 1\n\n{listed}"
    index = "\n".join([heading("API reference", "="), INTRODUCTION, contents])
    (folder / "index.rst").write_text(index, encoding="utf-8")


def pages() -> Iterator[tuple[str, ModuleType, list[str]]]:
    left = own_names(mg)
    for title, packages in PAGES_OF_THE_TOP.items():
        names = [name for name in left if home_of(getattr(mg, name)).startswith(packages)]
        left = [name for name in left if name not in names]
        yield title, mg, names
    found = {each for root in ROOTS for each in namespaces(importlib.import_module(root))}
    for module in sorted(found - {mg}, key=lambda module: module.__name__):
        if names := own_names(module):
            yield module.__name__.removeprefix("minigrad."), module, names


def namespaces(module: ModuleType) -> Iterator[ModuleType]:
    yield module
    for name in module.__all__:
        if inspect.ismodule(member := getattr(module, name)):
            yield from namespaces(member)


def own_names(module: ModuleType) -> list[str]:
    return [name for name in module.__all__ if not inspect.ismodule(getattr(module, name))]


def home_of(thing: Any) -> str:
    """The module that defines a function or class. A constant has none."""
    return thing.__module__ if callable(thing) else ""


def page(title: str, module: ModuleType, names: list[str]) -> str:
    by_file = defaultdict(list)
    for name in names:
        by_file[home_of(getattr(module, name))].append(name)
    parts = [heading(title, "="), f".. currentmodule:: {module.__name__}\n"]
    parts.append(f"These names are in ``{module.__name__}``.\n")
    if module is not mg:
        parts.append(as_restructured_text(inspect.getdoc(module)) + "\n")
    if constants := by_file.pop("", None):
        parts.append(f"Constants: {', '.join(f'``{name}``' for name in constants)}.\n")
    parts += [f".. class:: {name}\n\n   NumPy's own.\n" for name in by_file.pop("numpy", [])]
    for home in sorted(by_file, key=lambda home: ("views" not in home, home)):
        if len(names) > 12 and len(by_file) > 1:
            parts.append(heading(home.rpartition(".")[2].replace("_", " ").capitalize(), "-"))
        things = {name: getattr(module, name) for name in by_file[home]}
        parts += [entry(name, thing) for name, thing in things.items()]
        if module is mg and home.startswith(PAGES_OF_THE_TOP["Views and inspection"]):
            parts += [result_entry(kind) for kind in results_of(things.values(), home)]
    return "\n".join(parts)


def entry(name: str, thing: Any) -> str:
    if thing is mg.Tensor:
        return tensor_entry()
    if inspect.isclass(thing):
        # A layer's `forward` has only the docstring that it inherits, which `Module` shows.
        members = ", ".join(members_of(thing, inherited=thing is mg.nn.Module))
        options = f"   :members: {members}\n" if members else ""
        return f".. autoclass:: {name}{layer_signature(thing)}\n{options}"
    return f".. autofunction:: {name}\n"


def layer_signature(kind: type) -> str:
    """For a layer, autodoc would show the signature of the call instead of the constructor's."""
    if not issubclass(kind, mg.nn.Module):
        return ""
    _self, *parameters = inspect.signature(kind.__init__).parameters.values()
    return str(inspect.Signature([each.replace(annotation=each.empty) for each in parameters]))


def tensor_entry() -> str:
    """Most methods are ops, which have their own page."""
    members = members_of(mg.Tensor, inherited=True)
    functions = {name: getattr(mg, name) for name in mg.__all__}
    ops = [name for name in members if functions.get(name) is getattr(mg.Tensor, name)]
    others = ", ".join(name for name in members if name not in ops)
    links = ", ".join(f":func:`~minigrad.{name}`" for name in ops)
    return f".. autoclass:: Tensor\n   :members: {others}\n\n   These ops are methods: {links}.\n"


def results_of(functions: Any, home: str) -> list[type]:
    """The classes of the views and tables that functions return, which have no public name."""
    hints = {getattr(function, "__annotations__", {}).get("return") for function in functions}
    classes = inspect.getmembers(importlib.import_module(home), inspect.isclass)
    return [kind for name, kind in classes if hints & {name, kind} and kind.__module__ == home]


def result_entry(kind: type) -> str:
    members = ", ".join(members_of(kind, inherited=True))
    return f".. autoclass:: {kind.__module__}.{kind.__name__}()\n   :members: {members}\n"


def members_of(kind: type, inherited: bool) -> list[str]:
    """The public methods and properties that we wrote and documented."""
    owners = [each for each in kind.__mro__ if each.__module__.startswith("minigrad")]
    members = {}
    for owner in reversed(owners if inherited else owners[:1]):
        members |= vars(owner)
    return [
        name
        for name, member in members.items()
        if name[0] != "_"
        and (kind is Observer or not hasattr(Observer, name))
        and isinstance(member, FunctionType | property | cached_property)
        and member.__doc__
    ]


def heading(text: str, rule: str) -> str:
    return f"{text}\n{rule * len(text)}\n"


def as_restructured_text(docstring: str) -> str:
    """Our docstrings are plain text, with `code`, indented blocks and >>> examples."""
    paragraphs = []
    for paragraph in re.split(r"\n\s*\n", docstring.strip("\n")):
        if paragraph.startswith(" "):
            continues_a_block = paragraphs and paragraphs[-1].startswith(("::", " "))
            paragraphs.append(paragraph if continues_a_block else f"::\n\n{paragraph}")
        elif paragraph.startswith(">>>"):
            paragraphs.append(paragraph)
        else:
            paragraphs.append(re.sub(r"`([^`]+)`|[*|_\\]", escape, paragraph))
    return "\n\n".join(paragraphs)


def escape(match: re.Match[str]) -> str:
    return rf"\ ``{match[1].strip()}``\ " if match[1] else f"\\{match[0]}"


def convert_docstring(app: Sphinx, *arguments: Any) -> None:
    lines = arguments[-1]
    lines[:] = [*as_restructured_text("\n".join(lines)).splitlines(), ""]


def setup(app: Sphinx) -> None:
    app.connect("builder-inited", write_pages)
    app.connect("autodoc-process-docstring", convert_docstring)
