"""Notice, while an answer runs, a call of the very thing that it was to build.

Python tells a profile function of every call, so an alias or a subclass hides nothing, and a
forbidden name in a comment costs nothing. This keeps students honest. It stops no attacker.
"""

import inspect
import os
import sys
import sysconfig
from collections.abc import Iterable, Iterator
from types import CodeType, FrameType
from typing import Any, NamedTuple, Self

import numpy as np

from minigrad.runtime.provenance import PACKAGE

OTHER_FRAMEWORKS = ("torch", "jax", "tensorflow", "keras", "autograd", "micrograd", "tinygrad")
COURSE = os.path.dirname(__file__) + os.sep
LIBRARIES = (
    PACKAGE,
    os.path.dirname(np.__file__) + os.sep,
    sysconfig.get_path("stdlib") + os.sep,
    "<frozen ",
)


class Call(NamedTuple):
    name: str
    file: str  # of the innermost caller outside the libraries
    line: int


class Guard:
    """Inside `with`, collects in `calls` each use of a forbidden function, class or module."""

    def __init__(self, forbidden: Iterable[Any]) -> None:
        self.calls: dict[Call, None] = {}
        self.prefixes = list(OTHER_FRAMEWORKS)
        self.names: dict[CodeType, str | None] = {}  # the verdict on all code met so far
        for thing in forbidden:
            if isinstance(thing, str):
                self.prefixes.append(thing)
            elif codes := list(_codes(thing)):
                self.names |= dict.fromkeys(codes, thing.__name__.strip("_"))
            elif inspect.isbuiltin(inspect.unwrap(thing)) or inspect.ismethoddescriptor(thing):
                self.prefixes.append(_builtin_name(inspect.unwrap(thing)))
            elif inspect.ismodule(thing):
                self.prefixes.append(thing.__name__)
            else:
                raise TypeError(
                    f"calls of {thing!r} cannot be seen, so it cannot be forbidden. Python "
                    "functions, classes, modules and built-in functions can; NumPy's ufuncs cannot."
                )
        self.dotted = tuple(f"{prefix}." for prefix in self.prefixes)

    def __enter__(self) -> Self:
        self.former = sys.getprofile()
        sys.setprofile(self.on_event)
        return self

    def __exit__(self, *exception: object) -> None:
        sys.setprofile(self.former if callable(self.former) else None)

    def on_event(self, frame: FrameType, event: str, function: Any) -> None:
        if event == "call":
            code = frame.f_code
            if code not in self.names:
                module = frame.f_globals.get("__name__")
                name = self.matching_prefix(f"{module}.{code.co_qualname}")
                is_own = name in OTHER_FRAMEWORKS and not is_library(code.co_filename)
                self.names[code] = None if is_own else name  # a student's own autograd.py
            if (name := self.names[code]) and frame.f_back:
                self.record(name, frame.f_back)
        elif event == "c_call" and (name := self.matching_prefix(_builtin_name(function))):
            self.record(name, frame, directly=True)

    def matching_prefix(self, name: str) -> str | None:
        if not f"{name}.".startswith(self.dotted):
            return None
        return next(prefix for prefix in self.prefixes if f"{name}.".startswith(f"{prefix}."))

    def record(self, name: str, frame: FrameType, directly: bool = False) -> None:
        if directly and is_library(frame.f_code.co_filename):
            return  # that NumPy calls `sorted` somewhere is not the student's doing
        while is_library(frame.f_code.co_filename) and frame.f_back:
            frame = frame.f_back
        self.calls[Call(name, frame.f_code.co_filename, frame.f_lineno)] = None


def is_library(file: str) -> bool:
    is_installed = "site-packages" in file or "dist-packages" in file
    return (is_installed or file.startswith(LIBRARIES)) and not file.startswith(COURSE)


def _builtin_name(function: Any) -> str:
    module = getattr(function, "__module__", None)
    return f"{module}.{function.__name__}" if module else function.__qualname__


def _codes(thing: Any) -> Iterator[CodeType]:
    """The code that runs when `thing` is used. Wrappers are shared, so look inside them."""
    if inspect.isclass(thing):
        for member in vars(thing).values():
            if not inspect.isclass(member):
                yield from _codes(getattr(member, "__func__", member))
    elif callable(thing) and (code := getattr(inspect.unwrap(thing), "__code__", None)):
        yield code
