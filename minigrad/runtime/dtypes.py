"""The types of element, and the rule that picks one when an op mixes several.

A minigrad dtype is a NumPy dtype. The promotion rule is PyTorch's, not NumPy's: NumPy turns
float32 times int64 into float64, which would silently double a model's time and memory.
"""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

from minigrad.runtime.errors import DTypeError

DType: TypeAlias = np.dtype[Any]
Promotion: TypeAlias = Callable[[Sequence[Any]], DType]

bool_: DType = np.dtype("bool")
uint8: DType = np.dtype("uint8")
int8: DType = np.dtype("int8")
int16: DType = np.dtype("int16")
int32: DType = np.dtype("int32")
int64: DType = np.dtype("int64")
float16: DType = np.dtype("float16")
float32: DType = np.dtype("float32")
float64: DType = np.dtype("float64")

# Narrowest first: a mix takes the later one.
ALL = (bool_, uint8, int8, int16, int32, int64, float16, float32, float64)

_CATEGORY = {"b": 0, "u": 1, "i": 1, "f": 2}
_FOR_PYTHON_NUMBER = {bool: bool_, int: int64, float: float32}


def as_dtype(dtype: Any) -> DType:
    """Check a `dtype=` argument."""
    try:
        return ALL[ALL.index(np.dtype(dtype))]
    except (TypeError, ValueError):
        names = ", ".join(f"mg.{known}" for known in ALL)
        raise DTypeError(f"{dtype!r} is not a dtype of minigrad. Use one of {names}.") from None


def nearest(dtype: DType) -> DType:
    """The narrowest of our dtypes that holds every value of a NumPy dtype."""
    for known in ALL:
        if _CATEGORY[known.kind] == _CATEGORY.get(dtype.kind) and np.can_cast(dtype, known):
            return known
    raise DTypeError(
        f"a tensor holds booleans, integers or real numbers, and cannot hold {dtype}. "
        "Convert the data first, for example with .astype('float32')."
    )


def promote(operands: Sequence[Any]) -> DType:
    """The dtype in which to compute with these arrays and Python numbers.

    Floats beat integers, which beat booleans. Within the winning category an array with axes
    beats a 0-d array, which beats a Python number, and only then does the wider type win.
    """
    kinds = {operand.dtype for operand in operands if not isinstance(operand, int | float)}
    if len(kinds) == 1 and (only := kinds.pop()).kind == "f":
        return only

    def strength(operand: Any) -> tuple[int, int, int]:
        if type(operand) in _FOR_PYTHON_NUMBER:
            dtype, standing = _FOR_PYTHON_NUMBER[type(operand)], 0
        else:
            dtype, standing = operand.dtype, 2 if operand.ndim else 1
        return _CATEGORY[dtype.kind], standing, ALL.index(dtype)

    *others, winner = sorted(map(strength, operands))
    dtype = ALL[winner[2]]
    # Neither of these two holds the other.
    return int16 if dtype == int8 and (*winner[:2], ALL.index(uint8)) in others else dtype


def floating(operands: Sequence[Any]) -> DType:
    """The same, for ops such as `exp` whose result is no integer."""
    dtype = promote(operands)
    return dtype if dtype.kind == "f" else float32


def can_store(source: DType, target: DType) -> bool:
    """Whether an in-place op may round its result to `target`: not floats into integers."""
    return _CATEGORY[source.kind] <= _CATEGORY[target.kind]
