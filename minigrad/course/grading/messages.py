"""What the grader and a worker tell each other, as JSON.

The worker runs a student's code, which may write anything in its name. So it reports only what an
answer returned, and the grader checks the type of every field.
"""

import json
from typing import Any, NamedTuple, TypeAlias

import msgspec

from minigrad.course import values
from minigrad.course.grading.cells import Cell
from minigrad.course.spec import Attempt


class Task(NamedTuple):
    exercise: str
    given: str  # the code that the teacher provides
    starter: str
    first_reading: int = 0


class Job(NamedTuple):
    cells: tuple[Cell, ...]
    tasks: list[Task]
    seed: int
    excerpts: list[str]  # of a teacher's files, with no solution and no judge
    imports: str  # that the teacher's notebooks have
    readable: list[str] | None  # None if it is not to be confined


class CannotStart(NamedTuple):
    reason: str
    is_for_confinement: bool = False


class Begin(NamedTuple):
    exercise: str
    reading: int  # -1 while the notebook is parsed
    more: bool = False  # whether another reading follows
    cells: tuple[int, ...] = ()


class Tried(NamedTuple):
    attempt: Attempt | None  # None if there was no answer to try
    error: str = ""  # on the way to the answer


Message: TypeAlias = CannotStart | Begin | Tried
KINDS = {kind.__name__: kind for kind in (Job, CannotStart, Begin, Tried)}


def encode(message: Job | Message) -> str:
    if isinstance(message, Tried):
        message = _with_values(message, values.pack)
    return json.dumps([type(message).__name__, message])


def decode(line: bytes) -> Any:
    """Raises ValueError for anything that `encode` could not have written."""
    try:
        kind, fields = json.loads(line)
        message = msgspec.convert(fields, KINDS[kind])
        if isinstance(message, Tried):
            return _with_values(message, lambda value: values.freeze(values.unpack(value)))
        return message
    except (LookupError, TypeError, OverflowError, RecursionError, msgspec.MsgspecError) as error:
        raise ValueError("it is no message") from error


def _with_values(tried: Tried, change: Any) -> Tried:
    if not tried.attempt:
        return tried
    outcomes = tuple(x._replace(value=change(x.value)) for x in tried.attempt.outcomes)
    return tried._replace(attempt=tried.attempt._replace(outcomes=outcomes))
