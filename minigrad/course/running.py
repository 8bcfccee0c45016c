"""Run one answer on one case, leaving the student's session as it was."""

import contextlib
import inspect
import io
import linecache
import os
import random
import traceback
import warnings
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import minigrad as mg
from minigrad.course.guard import COURSE, Call, Guard, is_library
from minigrad.course.spec import Attempt, ForbiddenCall, Outcome, Spec
from minigrad.course.values import freeze, kind_of
from minigrad.ops.random import random_state_kept
from minigrad.runtime.observers import unobserved

MAX_PRINTED = 1000


class Case(NamedTuple):
    """The recipe for one set of arguments. Every run makes its own, and may change them."""

    size: int
    generator: int
    draw: int
    seed: int


def cases_of(exercise: Spec, seed: int) -> list[Case]:
    """From small to large."""
    if exercise.is_by_hand:
        return [Case(0, 0, 0, seed)]
    return sorted(
        Case(size, number, draw, seed)
        for number, generator in enumerate(exercise.generators)
        for size in generator.sizes
        for draw in range(generator.draws)
    )


def arguments_of(exercise: Spec, case: Case) -> tuple[Any, ...]:
    if exercise.is_by_hand:
        return ()
    rng = np.random.default_rng([zlib.crc32(exercise.id.encode()), *case])
    seed_all(int(rng.integers(2**32)))  # so that all runs of a case draw the same dropout masks
    made = exercise.generators[case.generator].make(rng, case.size)
    return made if isinstance(made, tuple) else (made,)


def fresh_unless_given(seed: int | None) -> int:
    return int.from_bytes(os.urandom(4)) if seed is None else seed % 2**64


def seed_all(seed: int) -> None:
    mg.manual_seed(seed)
    random.seed(seed)
    np.random.seed(seed % 2**32)  # noqa: NPY002


@contextlib.contextmanager
def isolated() -> Iterator[None]:
    """Hide the check from a running `watch`, and put every random stream back afterwards."""
    quiet = warnings.catch_warnings(action="ignore")
    with random_state_kept(), unobserved(), quiet, np.errstate(all="ignore"):
        yield


class _Printed(io.StringIO):
    def write(self, text: str) -> int:
        super().write(text[: max(0, MAX_PRINTED - self.tell())])
        return len(text)


@isolated()
def attempt(exercise: Spec, answer: Any, seed: int) -> Attempt:
    """Run an answer on every case. This needs neither the solution nor the judge."""
    if not exercise.is_by_hand and not callable(answer):
        return Attempt(not_callable=kind_of(freeze(answer)))
    guard = Guard([*exercise.forbidden, *filter(inspect.isfunction, [exercise.reference])])
    cases = cases_of(exercise, seed)
    outcomes = tuple(run(exercise, answer, case, guard) for case in cases)
    calls = tuple(_forbidden(call, exercise) for call in guard.calls)
    return Attempt(outcomes, calls, _returns_none(exercise, answer, cases[0]))


def _forbidden(call: Call, exercise: Spec) -> ForbiddenCall:
    if call.file == exercise.file or call.file.startswith(COURSE):
        return ForbiddenCall(call.name, is_by_trial=True)
    text = linecache.getline(call.file, call.line).strip()
    return ForbiddenCall(call.name, False, f"Line {call.line}: {text}" if text else "")


def _returns_none(exercise: Spec, answer: Any, case: Case) -> bool:
    """A trial hides what the function itself returned, so listen in on it."""
    if not (exercise.trial_function and inspect.isfunction(answer)):
        return False
    results = []

    def noted(*arguments: Any, **options: Any) -> Any:
        results.append(answer(*arguments, **options))
        return results[-1]

    run(exercise, noted, case)
    return any(result is None for result in results)


def run(exercise: Spec, answer: Any, case: Case, guard: Guard | None = None) -> Outcome:
    arguments, printed = arguments_of(exercise, case), _Printed()
    try:
        with (
            mg.enable_grad(),
            mg.no_fast_paths(),  # a fused layer would not call the function that is forbidden
            contextlib.redirect_stdout(printed),
            contextlib.redirect_stderr(printed),
            guard or contextlib.nullcontext(),
        ):
            if exercise.is_by_hand:
                value = _without_case(answer)
            elif exercise.trial_function:
                value = exercise.trial_function(answer, *arguments)
            else:
                value = answer(*arguments)
            if isinstance(value, Iterator):  # a generator's code runs only now
                value = freeze(value)
        return Outcome(freeze(value), printed=printed.getvalue())
    except (Exception, SystemExit) as error:
        line = students_line(error, exercise.file)
        return Outcome(None, type(error).__name__, str(error)[:500], line, printed.getvalue())


def _without_case(answer: Any) -> Any:
    if isinstance(answer, dict):
        return {key: _without_case(entry) for key, entry in answer.items()}
    return answer.strip().lower() if isinstance(answer, str) else answer


def students_line(error: BaseException, exercise_file: str) -> str:
    """The innermost line of the traceback that is neither a library's nor the exercise's."""
    for frame in reversed(traceback.extract_tb(error.__traceback__)):
        file = frame.filename
        if not (is_library(file) or file.startswith(COURSE) or file == exercise_file):
            return f"line {frame.lineno}, in {frame.name}" + (f": {frame.line}" * bool(frame.line))
    return ""


def located(error: BaseException, exercise_file: str) -> str:
    """An error, with the last line of a teacher's file that led to it."""
    frames = traceback.extract_tb(error.__traceback__)
    lines = [f", line {frame.lineno}" for frame in frames if frame.filename == exercise_file]
    return f"{exercise_file}{''.join(lines[-1:])}: {type(error).__name__}: {error}"
