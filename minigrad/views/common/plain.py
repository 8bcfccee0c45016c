"""Turn dataclasses into JSON's plain values, and back again with every type checked."""

from __future__ import annotations

import dataclasses
import math
import types
from collections.abc import Callable
from functools import cache, partial
from typing import Any, Literal, TypeVar, get_args, get_origin, get_type_hints

from minigrad.views.common.summary import plain

T = TypeVar("T")
Reader = Callable[[Any], Any]

_PLAIN = (int, str, type(None))
_LARGEST_EXACT_INTEGER = 2**53  # in a browser
_NOT_FINITE = ("NaN", "Infinity", "-Infinity")  # JSON has no such numbers, so we use strings


def to_plain(value: Any, digits: int | None = None) -> Any:
    """Return `value` as dicts, lists, strings and finite numbers, rounded to `digits` if given."""
    if isinstance(value, float):
        if math.isfinite(value):
            return value if digits is None else float(f"{value:.{digits}g}")
        return plain(value)
    if isinstance(value, _PLAIN):
        return value
    if isinstance(value, (list, tuple)):
        return [x if type(x) in _PLAIN else to_plain(x, digits) for x in value]
    fields = value if isinstance(value, dict) else vars(value)
    return {key: x if type(x) in _PLAIN else to_plain(x, digits) for key, x in fields.items()}


class Mismatch(ValueError):
    """Plain data does not fit its type. `path` leads to the place."""

    def __init__(self, problem: str) -> None:
        super().__init__(problem)
        self.path: list[str] = []

    def __str__(self) -> str:
        return f"at {'/'.join(self.path) or 'the top'}, {self.args[0]}"


def from_plain(kind: type[T], data: Any) -> T:
    """Build the dataclass `kind` from what `to_plain` gave, or raise `Mismatch`."""
    hint: Any = kind
    return _reader(hint)(data)


@cache
def _reader(hint: Any) -> Reader:
    origin, arguments = get_origin(hint), get_args(hint)
    if origin is list:
        return partial(_read_list, _reader(arguments[0]))
    if origin is dict:
        return partial(_read_dict, _reader(arguments[1]))
    if origin is Literal:
        return partial(_read_choice, arguments)
    if origin is types.UnionType:  # `X | None`
        read = _reader(arguments[0])
        return lambda data: None if data is None else read(data)
    if isinstance(hint, type) and dataclasses.is_dataclass(hint):
        readers = {name: _reader(field) for name, field in get_type_hints(hint).items()}
        return partial(_read_dataclass, hint, readers)
    simple: dict[Any, Reader] = {int: _read_count, float: _read_number, str: _read_text}
    return (lambda data: data) if hint is Any else simple[hint]


def _read_count(data: Any) -> int:
    if type(data) is float and data.is_integer():
        data = int(data)
    if type(data) is not int or not 0 <= data <= _LARGEST_EXACT_INTEGER:
        raise _expected("a count", data)
    return data


def _read_number(data: Any) -> float:
    if type(data) is float or data in _NOT_FINITE or (type(data) is int and abs(data) < 1e308):
        return float(data)
    raise _expected("a number", data)


def _read_text(data: Any) -> str:
    if not isinstance(data, str):
        raise _expected("text", data)
    return data.encode(errors="replace").decode()  # half a surrogate pair could not be written


def _read_choice(choices: tuple[str, ...], data: Any) -> Any:
    if data not in choices:
        raise _expected(f"one of {', '.join(choices)}", data)
    return data


def _read_list(read: Reader, data: Any) -> list[Any]:
    if not isinstance(data, list):
        raise _expected("a list", data)
    return [_read_part(position, read, item) for position, item in enumerate(data)]


def _read_dict(read: Reader, data: Any) -> dict[str, Any]:
    if not isinstance(data, dict):
        raise _expected("an object", data)
    return {_read_text(key): _read_part(key, read, item) for key, item in data.items()}


def _read_dataclass(kind: type, readers: dict[str, Reader], data: Any) -> Any:
    if not isinstance(data, dict):
        raise _expected("an object", data)
    if missing := [name for name in readers if name not in data]:
        raise Mismatch(f"{missing[0]!r} is missing")
    fields = {name: _read_part(name, read, data[name]) for name, read in readers.items()}
    try:
        return kind(**fields)
    except ValueError as error:
        raise Mismatch(str(error)) from None


def _read_part(key: int | str, read: Reader, data: Any) -> Any:
    try:
        return read(data)
    except Mismatch as mismatch:
        mismatch.path.insert(0, str(key)[:40])
        raise


def _expected(wanted: str, data: Any) -> Mismatch:
    containers: dict[type, str] = {list: "a list", dict: "an object"}
    found = containers.get(type(data)) or repr(data)[:40]
    return Mismatch(f"expected {wanted} but found {found}")
