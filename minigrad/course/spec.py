"""What a check needs to know of an exercise, as plain data. `Exercise` fills it in."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple


class Misconception(NamedTuple):
    """A known way to be wrong: an answer that has it, and what to tell a student who does."""

    code: str
    message: str
    answer: Any


class Cases(NamedTuple):
    make: Callable[..., Any]
    sizes: tuple[int, ...]
    draws: int


class Outcome(NamedTuple):
    value: Any = None
    error: str = ""  # the type of the exception, if there was one
    message: str = ""
    line: str = ""
    printed: str = ""


class ForbiddenCall(NamedTuple):
    name: str
    is_by_trial: bool  # and not by the answer's own code
    line: str = ""


class Attempt(NamedTuple):
    """What an answer did. It is made where the answer runs, and may be judged elsewhere."""

    outcomes: tuple[Outcome, ...] = ()  # one for each case
    calls: tuple[ForbiddenCall, ...] = ()
    returns_none: bool = False  # which a trial would hide
    not_callable: str = ""  # what the answer is instead


class Recording(NamedTuple):
    """What a check needs to know of a solution and of wrong answers whose code is withheld."""

    outcomes: Sequence[list[list[Outcome]]]  # by seed, then the solution and each misconception
    trial_calls: Sequence[str]
    first_seed: int


@dataclass(eq=False, repr=False)
class Spec:
    """The solution, the cases to try it on, and the known wrong answers."""

    id: str
    answer_name: str
    file: str  # that declares it
    forbidden: tuple[Any, ...]
    parts: tuple[str, ...]
    tolerance: float
    reference: Any = None
    is_by_hand: bool = False
    generators: list[Cases] = field(default_factory=list)
    misconceptions: list[Misconception] = field(default_factory=list)
    trial_function: Callable[..., Any] | None = None
    judge_function: Callable[..., str | None] | None = None
    recording: Recording | None = None  # stands in for a withheld solution
