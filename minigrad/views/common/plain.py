"""Turn dataclasses into JSON's plain values."""

import math
from typing import Any

from minigrad.views.common.summary import plain

_PLAIN = (int, str, type(None))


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
