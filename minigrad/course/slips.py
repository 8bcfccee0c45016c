"""Slips that can happen in any exercise, told from how the results differ from the right ones."""

import itertools
import re
from collections.abc import Callable, Iterator, Sequence
from typing import Any, TypeAlias

import numpy as np

from minigrad.course.feedback import Diagnosis
from minigrad.course.values import as_numbers, same

Parts: TypeAlias = dict[str, Any]  # one case's result, by the names of its parts
Pair: TypeAlias = tuple[np.ndarray, np.ndarray]  # the student's numbers, and the right ones

MAX_SHUFFLED = 4

RETURNED_NONE = Diagnosis(
    "general/returned_none",
    "Your code returns None. Is a `return` missing? `print` shows a value, but does not return it.",
)
WRONG_ORDER = Diagnosis("general/wrong_order", "Your results are right, but in the wrong order.")
MIXED_SPELLING = Diagnosis(
    "general/mixed_spelling",
    "This looks like a NumPy array. Where a tensor says `dim` and `keepdim`, an array says `axis` "
    "and `keepdims`.",
)
IN_QUOTES = Diagnosis(
    "general/in_quotes",
    "An entry has numbers in quotes, which makes them text. Leave the quotes out.",
)
QUOTED_NUMBERS = re.compile(r"[-+(\[\s.]*\d[-+\d\s.,e/()\[\]]*")
TENSOR_KEYWORD = re.compile(r"unexpected keyword argument '(dim|keepdim)'")


def is_quoted_numbers(entry: Any) -> bool:
    if isinstance(entry, list | tuple):
        return any(map(is_quoted_numbers, entry))
    return isinstance(entry, str) and bool(QUOTED_NUMBERS.fullmatch(entry))


def diagnose(results: Sequence[tuple[Parts, Parts]], tolerance: float) -> tuple[Diagnosis, ...]:
    """`results` has the student's and the right result for each case that raised nothing."""
    if _are_shuffled(results, tolerance):
        return (WRONG_ORDER,)
    found = []
    for name in dict.fromkeys(name for _, right in results for name in right):
        pairs = _as_pairs([(yours[name], right[name]) for yours, right in results if name in right])
        if slip := _slip_in(pairs, tolerance):
            subject = f"Your `{name}`" if name else "Your result"
            found.append(Diagnosis(f"general/{slip[0]}", f"{subject} {slip[1]}"))
    return tuple(found)


def _are_shuffled(results: Sequence[tuple[Parts, Parts]], tolerance: float) -> bool:
    items = [(_items(yours), _items(right)) for yours, right in results]
    counts = {len(side) for pair in items for side in pair}
    if len(counts) != 1 or not 2 <= min(counts) <= MAX_SHUFFLED:
        return False
    _unchanged, *orders = itertools.permutations(range(min(counts)))
    return any(
        all(same([yours[i] for i in order], right, tolerance) for yours, right in items)
        for order in orders
    )


def _items(parts: Parts) -> list[Any]:
    return list(parts[""] if type(parts.get("")) is tuple else parts.values())


def _as_pairs(results: list[tuple[Any, Any]]) -> list[Pair]:
    """Empty unless all are numbers."""
    pairs = []
    for both in results:
        yours, right = map(as_numbers, both)
        if yours is None or right is None:
            return []
        pairs.append((yours, right))
    return pairs


def _slip_in(pairs: list[Pair], tolerance: float) -> tuple[str, str] | None:
    """A slip is named only if it accounts for every wrong case."""
    wrong = [pair for pair in pairs if not same(*pair, tolerance)]
    if not wrong:
        return None
    for code, layouts, words in LAYOUTS:
        if all(any(same(x, b, tolerance) for x in layouts(a, b.shape)) for a, b in wrong):
            return code, words
    if any(yours.shape != right.shape for yours, right in wrong):
        return None
    if len(wrong) > 1 and not any(yours.any() for yours, _ in pairs):
        return "all_zero", "is 0 throughout. Does what you compute ever get into it?"
    if _are_truncated(pairs):
        return "cut_off", (
            "holds whole numbers where fractions belong. An array of integers cuts the fraction "
            "off whatever is put in it, and so does `//`."
        )
    return _scaling(pairs, tolerance)


def _unit_axes(yours: np.ndarray, shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    if yours.squeeze().shape == tuple(size for size in shape if size != 1):
        yield yours.reshape(shape)


def _transposed(yours: np.ndarray, shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    for axes in itertools.combinations(range(yours.ndim), 2):
        yield yours.swapaxes(*axes)


def _reshaped(yours: np.ndarray, shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    if yours.size == np.prod(shape):
        yield yours.reshape(shape)


def _repeated(yours: np.ndarray, shape: tuple[int, ...]) -> Iterator[np.ndarray]:
    for array in (yours, *(np.expand_dims(yours, axis) for axis in range(yours.ndim + 1))):
        try:
            yield np.broadcast_to(array, shape)
        except ValueError:
            continue


LAYOUTS: list[tuple[str, Callable[..., Iterator[np.ndarray]], str]] = [
    (
        "unit_axes",
        _unit_axes,
        "has the right numbers, but lacks an axis of size 1, or has one more.",
    ),
    ("transposed", _transposed, "has the right numbers, but is transposed."),
    ("reshaped", _reshaped, "has the right numbers, in the wrong shape."),
    (
        "not_repeated",
        _repeated,
        "has the right numbers, but does not repeat them to the full shape.",
    ),
]


def _are_truncated(pairs: list[Pair]) -> bool:
    yours, right = (np.concatenate([x.ravel() for x in side]) for side in zip(*pairs, strict=True))
    yours, right = yours.astype(float), right.astype(float)
    telling = (np.abs(right) > 1) & (right % 1 > 0)  # any answer may have a 0 in place of 0.3
    fits = (yours == np.trunc(right)) | (yours == np.floor(right))
    # Not all of them, since a sum that is cut off at each step drifts further.
    return bool((yours % 1 == 0).all() and fits[telling].sum() > max(1, telling.sum() / 2))


def _scaling(pairs: list[Pair], tolerance: float) -> tuple[str, str] | None:
    factors: list[float] = []
    for yours, right in pairs:
        factor = np.vdot(yours, 1.0 * right) / np.vdot(right, 1.0 * right) if right.any() else 1
        if not (factor and np.isfinite(factor) and same(yours / factor, right, tolerance)):
            return None
        factors += [float(factor)] * bool(right.any())
    variety = [len(np.unique(right[right != 0])) for _, right in pairs]
    if len({x for _, right in pairs for x in right[right != 0]}) < 2:
        return None  # any number is a multiple of any other
    if np.allclose(factors, -1, rtol=1e-3):
        return "wrong_sign", "has the wrong sign."
    if np.allclose(factors, factors[0], rtol=1e-5):
        return "constant_factor", f"is always {factors[0]:.6g} times the right one."
    if sum(count > 1 for count in variety) > 1:
        return "changing_factor", (
            "is right except for a factor, which changes from case to case. "
            "Look at what you multiply or divide the whole of it by."
        )
    return None
