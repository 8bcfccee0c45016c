"""Where a node came from: when, inside which layer, and on which line of the user's code.

Every node notes these as it is made, so that views and errors need no set-up. Noting is cheap;
turning the notes into names and line numbers waits until someone asks.
"""

from __future__ import annotations

import contextlib
import functools
import itertools
import os
import sys
import weakref
from collections.abc import Sequence
from types import CodeType, FrameType
from typing import Any, NamedTuple, TypeAlias

import numpy as np

from minigrad.runtime.observers import state
from minigrad.runtime.statements import statement_at

Source: TypeAlias = tuple[CodeType, int]  # the user's function, and the instruction being run

# A node is made after its inputs, so sorting by id gives an order for the backward pass.
next_id = itertools.count().__next__

PACKAGE = os.path.dirname(os.path.dirname(__file__)) + os.sep
# The files of the decorators that we use, whose frames come between ours.
_WRAPPERS = (functools.__file__, contextlib.__file__, np.errstate.__call__.__code__.co_filename)


class Scope:
    """One call of a module or of a composite op. Views draw it as a box."""

    __slots__ = ("_module", "id", "indices", "name", "parent")

    def __init__(self, name: str, parent: Scope | None, module: object = None) -> None:
        self.id = next_id()
        self.name = name  # the module's class, or the op
        self.parent = parent
        self.indices: Sequence[Any] = ()  # the nodes of its integer inputs, which no op records
        self._module = None if module is None else weakref.ref(module)

    @property
    def is_module(self) -> bool:
        return self._module is not None

    @property
    def module(self) -> Any:
        """The module that was called, while it lives."""
        return None if self._module is None else self._module()

    def chain(self) -> list[Scope]:
        """The scopes from the outermost down to this one."""
        return [*self.parent.chain(), self] if self.parent else [self]

    def path(self) -> str:
        """The module's name in its model, such as `encoder.fc1`; else the scope's own name."""
        module = self.module
        for outer in self.chain()[:-1] if module is not None else ():
            if (model := outer.module) is not None:
                for name, member in model.named_modules():
                    if member is module and name:
                        return name
        return self.name


def user_frame(skip: int = 0) -> FrameType:
    """The innermost frame of the call stack that is not minigrad's.

    Looking at a frame is slow, so a caller may say how many are surely ours, its own included.
    """
    frame = sys._getframe(1 + skip)
    while _is_ours(frame.f_code.co_filename) and frame.f_back:
        frame = frame.f_back
    return frame


def user_source(skip: int = 0) -> Source:
    frame = sys._getframe(1 + skip)
    if _is_ours((code := frame.f_code).co_filename):
        code = (frame := user_frame(1 + skip)).f_code
    return code, frame.f_lasti


@functools.lru_cache(maxsize=1024)
def _is_ours(file: str) -> bool:
    return file.startswith(PACKAGE) or file in _WRAPPERS


class Line(NamedTuple):
    """A line of the user's code."""

    file: str
    number: int
    text: str

    def __str__(self) -> str:
        file = "cell" if is_cell(self.file) else self.file
        return f"{file}, line {self.number}" + (f": {self.text}" if self.text else "")


def is_cell(path: str) -> bool:
    """IPython runs each cell from a file with a meaningless name."""
    return os.path.basename(os.path.dirname(path)).startswith("ipykernel_") or "<ipython" in path


def line_of(source: Source) -> Line:
    code, offset = source
    lines = (line for start, end, line in code.co_lines() if start <= offset < end and line)
    number = next(lines, code.co_firstlineno)
    return Line(code.co_filename, number, statement_at(code, offset).get(number, "").strip())


def variable_name(thing: object) -> str | None:
    """What the user's running code calls this object, if it has a name there."""
    frame = user_frame()
    for variables in (frame.f_locals, frame.f_globals):
        for name, value in list(variables.items()):
            if value is thing and not name.startswith("_"):
                return name
    return None


def member_name(thing: object) -> str | None:
    """The path of a parameter or a buffer in the model that is running, such as `fc1.weight`."""
    for scope in state.scope.chain() if state.scope else ():
        if (model := scope.module) is not None:
            for name, member in (*model.named_parameters(), *model.named_buffers()):
                if member is thing:
                    return name
    return None


def name_of(tensor: Any) -> str | None:
    return getattr(tensor, "label", None) or member_name(tensor) or variable_name(tensor)


def describe(tensor: Any) -> str:
    """A tensor as errors mention it: `x (64, 784)`."""
    return f"{name_of(tensor) or 'a tensor'} {tensor.shape}"


def describe_call(name: str, scope: Scope | None, source: Source) -> str:
    """An op as errors mention it: with its layer, and the user's line."""
    layers = [outer for outer in scope.chain() if outer.is_module] if scope else []
    layer = f" in {layers[-1].path()}" if layers else ""
    return f"{name}{layer} ({line_of(source)})"
