"""The format for people: strict JSON, with a tensor's elements in place, a row to a line."""

import itertools
import json
import reprlib
from collections import Counter
from typing import Any

import numpy as np

from minigrad.runtime import dtypes, files
from minigrad.runtime.backend import Array, Shape
from minigrad.runtime.dtypes import DType
from minigrad.serialization import tree
from minigrad.serialization.tree import Entry, Locate, Place, Unfit

LARGEST = 64 * 2**20  # bytes; Python needs many times that for the lists and numbers
MAX_ELEMENTS = 4_000_000
_USE_SAFETENSORS = "Use a name that ends in .safetensors, which is smaller and faster."


def write(thing: Any) -> bytes:
    elements = 0

    def store(array: Array, place: Place) -> Entry:
        nonlocal elements
        elements += array.size
        if elements > MAX_ELEMENTS:
            raise Unfit(f"JSON holds at most {MAX_ELEMENTS:,} elements. {_USE_SAFETENSORS}")
        return {"values": _as_lists(array)}

    text = _laid_out(tree.encode(thing, store), indent="") + "\n"
    data = text.encode("utf-8", "backslashreplace")  # half a surrogate pair becomes JSON's escape
    if len(data) > LARGEST:
        raise Unfit(f"a JSON file holds at most {LARGEST // 2**20} MiB. {_USE_SAFETENSORS}")
    return data


def _as_lists(array: Array) -> Any:
    if array.size == 0:
        return []
    if array.dtype == dtypes.float32:
        array = _with_few_digits(array)
    if array.dtype.kind == "f" and not (finite := np.isfinite(array)).all():
        array = array.astype(object)
        array[~finite] = [tree.float_name(number) for number in array[~finite]]
    return array.tolist()


@np.errstate(all="ignore")
def _with_few_digits(array: Array) -> Array:
    """Float64s that round to these float32s, and print as 0.1 rather than 0.10000000149011612."""
    short = np.fromiter(map(float, map(str, array.flat)), np.float64).reshape(array.shape)
    return np.where(short.astype(array.dtype) == array, short, array)


def _laid_out(node: Any, indent: str) -> str:
    """JSON with a line for each entry, except that what holds no list or dict stays on one."""
    members = node.values() if isinstance(node, dict) else node if isinstance(node, list) else ()
    if {list, dict}.isdisjoint(map(type, members)):
        return json.dumps(node, ensure_ascii=False, allow_nan=False)
    inner = indent + "  "
    lines = [_laid_out(member, inner) for member in members]
    if isinstance(node, dict):
        lines = [f"{_laid_out(key, inner)}: {line}" for key, line in zip(node, lines, strict=True)]
    opening, closing = "{}" if isinstance(node, dict) else "[]"
    is_short = sum(map(len, lines)) <= 72 and not any("\n" in line for line in lines)
    if is_short and (isinstance(node, dict) or len(node) == 1):
        return opening + ", ".join(lines) + closing
    return f"{opening}\n{inner}" + f",\n{inner}".join(lines) + f"\n{indent}{closing}"


def read(data: bytes, locate: Locate) -> Any:
    try:
        text = files.decode(data)
    except ValueError as error:
        raise Unfit(f"{error}.") from None
    return tree.decode(parse(text), _fetch, locate)


def parse(text: str) -> Any:
    try:
        return json.loads(text, object_pairs_hook=_without_repeats)
    except RecursionError:
        raise Unfit(f"it is nested more than {tree.DEEPEST} levels deep.") from None
    except ValueError as error:
        raise Unfit(f"its JSON is damaged or cut short ({error}).") from None


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    result = dict(pairs)
    if len(result) < len(pairs):
        ((key, _),) = Counter(key for key, _ in pairs).most_common(1)
        raise ValueError(f"the key {reprlib.repr(key)} is repeated")
    return result


def _fetch(entry: Entry, dtype: DType, shape: Shape) -> Array:
    """The array is sized by the elements that are there, never by what the shape claims."""
    if "values" not in entry:
        raise Unfit("it has no values")
    if 0 in shape and entry["values"] == []:
        return np.zeros(0, dtype).reshape(shape)
    level = [entry["values"]]
    for size in shape:
        if not all(isinstance(row, list) and len(row) == size for row in level):
            raise Unfit(f"its values do not have its shape {reprlib.repr(shape)}")
        level = list(itertools.chain.from_iterable(level))
    usual = {"f": float, "b": bool}.get(dtype.kind, int)
    elements = [x if type(x) is usual else _respelled(x, dtype) for x in level]
    try:
        with np.errstate(over="raise"):
            return np.array(elements, dtype).reshape(shape)
    except ArithmeticError:
        raise Unfit(f"one of its values is too large for {dtype}") from None


def _respelled(element: Any, dtype: DType) -> float:
    """NaN and infinity are text, and other programs write 1.0 as 1, or 1 as 1.0."""
    if dtype.kind == "f" and isinstance(element, str) and element in tree.NOT_FINITE:
        return tree.NOT_FINITE[element]
    if dtype.kind == "f" and type(element) is int:
        return element
    if dtype.kind in "iu" and type(element) is float and element.is_integer():
        return int(element)
    raise Unfit(f"{reprlib.repr(element)} is no {dtype}")
