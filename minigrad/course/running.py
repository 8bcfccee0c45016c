"""Run one answer on one case, leaving the student's session as it was."""

import contextlib
import io
import os
import random
import traceback
import warnings
import zlib
from collections.abc import Iterator
from typing import Any, NamedTuple

import numpy as np

import minigrad as mg
from minigrad.course.guard import COURSE, Guard, is_library
from minigrad.course.spec import Outcome, Spec
from minigrad.course.values import freeze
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
    ours, pythons, numpys = mg.get_rng_state(), random.getstate(), np.random.get_state()  # noqa: NPY002
    try:
        with unobserved(), warnings.catch_warnings(action="ignore"), np.errstate(all="ignore"):
            yield
    finally:
        mg.set_rng_state(ours)
        random.setstate(pythons)
        np.random.set_state(numpys)  # noqa: NPY002


class _Printed(io.StringIO):
    def write(self, text: str) -> int:
        super().write(text[: max(0, MAX_PRINTED - self.tell())])
        return len(text)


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
