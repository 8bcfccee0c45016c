"""Arithmetic on Python floats that gives infinity and NaN where arrays do, and never raises.

With these, a `Value` and a `Tensor` agree even on `1 / 0` and `log(-1)`.
"""

import math


def divide(a: float, b: float) -> float:
    if b != 0:
        return a / b
    return a * math.copysign(math.inf, b)


def power(a: float, b: float) -> float:
    if a < 0 and math.isfinite(b) and b != int(b):
        return math.nan  # Python's own answer is a complex number
    try:
        return math.pow(a, b)
    except (OverflowError, ValueError):  # too large, or zero to a negative power
        return math.copysign(math.inf, a) if b % 2 == 1 else math.inf


def exp(a: float) -> float:
    try:
        return math.exp(a)
    except OverflowError:
        return math.inf


def log(a: float) -> float:
    if a > 0:
        return math.log(a)
    return -math.inf if a == 0 else math.nan


def sin(a: float) -> float:
    return math.sin(a) if math.isfinite(a) else math.nan


def cos(a: float) -> float:
    return math.cos(a) if math.isfinite(a) else math.nan


def sigmoid(a: float) -> float:
    return 1 / (1 + exp(-a))
