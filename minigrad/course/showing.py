"""Write inputs and results as short text, and note where two results differ."""

import inspect
import re
from typing import Any

import numpy as np

from minigrad import Tensor
from minigrad.course.feedback import Shown
from minigrad.course.values import Opaque, as_numbers, differing, freeze

MAX_CHARACTERS = 600
MAX_ELEMENTS = 72
NOISE = 1e-13  # far below any difference that a check minds
NUMBER = re.compile(r"-?(?:\d[\d.]*(?:e[-+]\d+)?|inf|nan)|True|False")


def show(thing: Any, digits: int = 6) -> Shown:
    if isinstance(thing, Tensor):
        thing = freeze(thing)
    shape = f"shape {thing.shape}" if isinstance(thing, np.ndarray) and thing.ndim else ""
    text = _text(thing, digits)
    if len(text) > MAX_CHARACTERS and not shape:
        text = text[:MAX_CHARACTERS] + " ..."
    return Shown(text, shape)


def show_pair(expected: Any, actual: Any, tolerance: float) -> tuple[Shown, Shown]:
    """Both, with as many digits as it takes to tell them apart, and the differences marked."""
    expected, actual = _without_noise(expected), _without_noise(actual)
    ours, theirs = as_numbers(expected), as_numbers(actual)
    if ours is None or theirs is None or ours.shape != theirs.shape:
        return show(expected), show(actual)
    wrong = differing(theirs, ours, tolerance)
    pairs = list(zip(ours[wrong].flat[:MAX_ELEMENTS], theirs[wrong].flat, strict=False))
    digits = next(
        (n for n in (4, 6, 8) if all(_number(a, n) != _number(b, n) for a, b in pairs)), 12
    )
    return _marked(show(expected, digits), wrong), _marked(show(actual, digits), wrong)


def _marked(shown: Shown, wrong: np.ndarray) -> Shown:
    spans = [match.span() for match in NUMBER.finditer(shown.text)]
    if len(spans) != wrong.size:  # too large to be shown in full
        first = tuple(map(int, np.argwhere(wrong)[0])) if wrong.any() else None
        note = f"{wrong.sum()} of {wrong.size} differ, from {first}" if first else ""
        return shown._replace(caption="; ".join(filter(None, [shown.caption, note])))
    return shown._replace(marks=tuple(s for s, bad in zip(spans, wrong.flat, strict=True) if bad))


def _number(number: Any, digits: int) -> str:
    return f"{number + 0.0:.{digits}g}" if isinstance(number, float | np.floating) else str(number)


def _text(thing: Any, digits: int) -> str:
    if isinstance(thing, Opaque):
        return thing.description
    if isinstance(thing, Tensor):
        thing = freeze(thing)
    if isinstance(thing, np.ndarray):
        visible = thing if thing.size <= MAX_ELEMENTS else thing.flat[:MAX_ELEMENTS]
        width = max((len(_number(x, digits)) for x in visible.flat), default=0)
        return np.array2string(
            thing,
            max_line_width=72,
            threshold=MAX_ELEMENTS,
            edgeitems=3 if thing.ndim < 3 else 2,
            formatter={"all": lambda x: _number(x, digits).rjust(width if thing.ndim > 1 else 0)},
            separator=", ",
        )
    if isinstance(thing, float | np.generic):
        return _number(thing, digits)
    if isinstance(thing, dict):
        items = [f"{key!r}: {_text(item, digits)}" for key, item in list(thing.items())[:100]]
        return _joined(items, "{}")
    if isinstance(thing, list) or type(thing) is tuple:
        items = [_text(item, digits) for item in thing[:100]] + ["..."] * (len(thing) > 100)
        if isinstance(thing, list):
            return _joined(items, "[]")
        return f"({items[0]},)" if len(items) == 1 else _joined(items, "()")
    if inspect.isfunction(thing):
        return inspect.getdoc(thing) or thing.__name__
    return repr(thing)


def _without_noise(value: Any) -> Any:
    """A sum that should be 0 often comes out as 5e-17."""
    if isinstance(value, dict):
        return {key: _without_noise(item) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(map(_without_noise, value))
    if isinstance(value, np.ndarray) and value.dtype.kind == "f":
        return np.where(np.abs(value) < NOISE, 0, value)
    return 0.0 if isinstance(value, float) and abs(value) < NOISE else value


def _joined(items: list[str], brackets: str) -> str:
    is_tall = any("\n" in item or len(item) > 24 for item in items)
    inner = ",\n".join(items).replace("\n", "\n ") if is_tall else ", ".join(items)
    return brackets[0] + inner + brackets[1]
