"""What an answer returned, as plain data that can be compared, shown and saved."""

import itertools
import math
from collections.abc import Iterable, Mapping, Sequence, Set
from numbers import Real
from typing import Any, NamedTuple

import numpy as np

from minigrad import Tensor, Value

MAX_ITEMS = 100_000  # an endless generator must not hang the check
MAX_DEPTH = 12
MAX_BITS = 4096  # Python refuses to print a much longer whole number
FLOAT32_TOLERANCE = 1e-4
MIN_SCALE = 1e-3  # next to zero, a relative tolerance would refuse every rounding error


class Opaque(NamedTuple):
    """Something that is not data, such as a function or a missing entry. It equals nothing."""

    description: str


MISSING = Opaque("missing")
BLANK = Opaque("not filled in")


def freeze(thing: Any, depth: int = 0) -> Any:
    """A copy made of numbers, strings, arrays and built-in containers, which nobody can change."""
    if isinstance(thing, Tensor):
        return np.array(thing.detach().cpu().numpy())
    if isinstance(thing, Value):
        return thing.data
    if isinstance(thing, np.ndarray | np.generic):
        is_numeric = thing.dtype.kind in "biuf"
        return np.array(thing) if is_numeric else freeze(thing.tolist(), depth + 1)
    if isinstance(thing, int) and thing.bit_length() > MAX_BITS:
        return Opaque("a huge number")
    if thing is None or isinstance(thing, bool | int | float | str | Opaque):
        return thing
    if thing is ...:
        return BLANK
    if isinstance(thing, Real):
        return float(thing)
    if depth >= MAX_DEPTH or not isinstance(thing, Iterable):
        return Opaque(f"a {type(thing).__name__}")
    if isinstance(thing, Mapping):
        return {str(key): freeze(item, depth + 1) for key, item in thing.items()}
    items = [freeze(item, depth + 1) for item in itertools.islice(thing, MAX_ITEMS)]
    if isinstance(thing, Set):
        return sorted(items, key=repr)
    return tuple(items) if isinstance(thing, tuple) else items


def is_blank(value: Any) -> bool:
    return isinstance(value, Opaque) and value == BLANK


def pack(value: Any) -> Any:
    """A frozen value as JSON can hold it."""
    if isinstance(value, np.ndarray):
        value = value.astype(float) if value.itemsize > 8 else value
        return {"array": [value.ravel().tolist(), value.dtype.name, value.shape]}
    if isinstance(value, Opaque):
        return {"opaque": value.description}
    if isinstance(value, dict):
        return {"dict": {key: pack(item) for key, item in value.items()}}
    if isinstance(value, tuple):
        return {"tuple": [pack(item) for item in value]}
    return [pack(item) for item in value] if isinstance(value, list) else value


def unpack(value: Any) -> Any:
    """The reverse of `pack`. Whoever wrote the JSON, the result is plain data."""
    match value:
        case {"array": [numbers, str(dtype), shape]} if np.dtype(dtype).kind in "biuf":
            return np.array(numbers, dtype).reshape(shape)
        case {"opaque": str(description)}:
            return Opaque(description)
        case {"dict": dict(items)}:
            return {key: unpack(item) for key, item in items.items()}
        case {"tuple": list(items)}:
            return tuple(map(unpack, items))
        case list():
            return list(map(unpack, value))
        case dict():
            raise ValueError("it holds something that is no result")
    return value


def size_of(value: Any) -> int:
    """How many items a frozen value holds."""
    if isinstance(value, dict):
        value = list(value.values())
    if isinstance(value, list | tuple):
        return 1 + sum(map(size_of, value))
    if isinstance(value, np.ndarray):  # even an empty one may have many rows
        return math.prod(max(size, 1) for size in value.shape)
    return len(value) if isinstance(value, str) else 1


def as_numbers(value: Any) -> np.ndarray | None:
    """The value as one array, if it is a number or an even nest of them."""
    try:
        array = np.asarray(value)
    except (ValueError, OverflowError):
        return None
    return array if array.dtype.kind in "biuf" else None


def differing(actual: np.ndarray, expected: np.ndarray, tolerance: float) -> np.ndarray:
    """Which elements differ by more than rounding. The arrays have one shape."""
    if actual.dtype == np.float32 or expected.dtype == np.float32:
        tolerance = max(tolerance, FLOAT32_TOLERANCE)
    is_count = expected.dtype.kind != "f"
    actual, expected = actual.astype(float), expected.astype(float)
    scale = np.abs(expected[np.isfinite(expected)]).max(initial=MIN_SCALE)
    if is_count:  # 101,632 parameters are not nearly 101,770
        scale = min(scale, 1)
    with np.errstate(all="ignore"):
        return ~np.isclose(actual, expected, rtol=0, atol=tolerance * scale, equal_nan=True)


def same(actual: Any, expected: Any, tolerance: float) -> bool:
    """Whether two frozen values agree. A list and an array of the same numbers do."""
    if isinstance(actual, Opaque) or isinstance(expected, Opaque):
        return False
    if isinstance(expected, dict):
        return (
            isinstance(actual, dict)
            and actual.keys() == expected.keys()
            and all(same(actual[key], expected[key], tolerance) for key in expected)
        )
    if isinstance(expected, list | tuple) and isinstance(actual, list | tuple):
        return len(actual) == len(expected) and all(
            same(one, other, tolerance) for one, other in zip(actual, expected, strict=True)
        )
    ours, theirs = as_numbers(expected), as_numbers(actual)
    if ours is None or theirs is None:
        return ours is None and theirs is None and actual == expected
    return ours.shape == theirs.shape and not differing(theirs, ours, tolerance).any()


def split(value: Any, like: Any, names: Sequence[str]) -> dict[str, Any]:
    """Cut `value` into the named parts that `like` has. If it has other parts, none is cut out."""
    if isinstance(like, dict) and like:
        fits = isinstance(value, dict) and value.keys() <= like.keys()
        return {key: value.get(key, MISSING) if fits else _wrong_structure(value) for key in like}
    holds_arrays = isinstance(like, tuple) and any(getattr(item, "ndim", 0) for item in like)
    if isinstance(like, tuple) and (holds_arrays or len(names) == len(like) > 0):
        if len(names) != len(like):
            names = [f"result {number + 1}" for number in range(len(like))]
        if isinstance(value, np.ndarray) and value.ndim == 1 and not holds_arrays:
            value = value.tolist()
        if isinstance(value, list | tuple) and len(value) == len(like):
            return dict(zip(names, value, strict=True))
        return dict.fromkeys(names, Opaque(f"{kind_of(value)}, not {len(like)} results"))
    return {"": value}


def _wrong_structure(value: Any) -> Opaque:
    if isinstance(value, dict):
        return Opaque(f"a dict with other keys: {', '.join(list(value)[:8])}")
    return Opaque(f"{kind_of(value)}, not a dict")


def kind_of(value: Any) -> str:
    if isinstance(value, Opaque):
        return value.description
    if isinstance(value, np.ndarray):
        return f"an array of shape {value.shape}" if value.ndim else "a number"
    if isinstance(value, list | tuple):
        return f"a {type(value).__name__} of {len(value)}"
    return "None" if value is None else f"a {type(value).__name__}"


def as_literal(value: Any) -> Any:
    """An answer worked by hand, as one would type it."""
    if isinstance(value, np.ndarray | np.generic):
        value = value.tolist()
    if isinstance(value, list | tuple):
        return (tuple if isinstance(value, tuple) else list)(map(as_literal, value))
    return float(f"{value:.6g}") if isinstance(value, float) else value
