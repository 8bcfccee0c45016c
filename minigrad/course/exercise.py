"""`Exercise`: the one declaration behind a prompt, its starter code, its check and its marks."""

import dataclasses
import functools
import hashlib
import inspect
import json
import keyword
import linecache
import math
import sys
from collections.abc import Callable, Iterable, Mapping, Sequence
from typing import Any, TypeVar, overload

from minigrad.course import checking, lessons, source, values
from minigrad.course.parts import SLOTS
from minigrad.course.result import Result, Status
from minigrad.course.running import attempt, fresh_unless_given
from minigrad.course.spec import Attempt, Cases, Misconception, Spec

Thing = TypeVar("Thing", bound=Callable[..., Any])

LEVELS = ("easy", "medium", "hard")
THREE_DIGITS = 5.1e-3


class Exercise(Spec):
    """An exercise. Declare its parts with the decorators, which change nothing that they decorate.

    >>> from minigrad.course import Exercise
    >>> exercise = Exercise("double", title="Twice", prompt="Return $2x$.", lesson="01_derivatives")
    >>> @exercise.solution
    ... def double(x):
    ...     return 2 * x
    >>> @exercise.cases
    ... def whole_numbers(rng, size):
    ...     return int(rng.integers(3, 10 * size))
    >>> @exercise.misconception("You squared it.")
    ... def squared(x):
    ...     return x * x
    >>> exercise.check(lambda x: x + x).passed
    True
    >>> exercise.check(lambda x: x**2).misconceptions
    (Diagnosis(code='double/squared', message='You squared it.'),)
    """

    def __init__(
        self,
        id: str,
        *,
        title: str,
        prompt: str,
        lesson: str | int,
        points: float = 1,
        level: str = "medium",
        hints: Sequence[str] = (),
        forbidden: Sequence[Any] = (),
        parts: Sequence[str] = (),
        tolerance: float = 1e-6,
        imports: str = "",
    ) -> None:
        if not (id.isidentifier() and id.isascii() and len(id) <= 50) or keyword.iskeyword(id):
            raise ValueError(f"an exercise's id is a short ASCII name like my_softmax, not {id!r}.")
        lesson = lessons.full_name(str(lesson))
        if not lesson or not all(c.isalnum() or c in "_- " for c in lesson):
            raise ValueError(f"{id}'s lesson names its notebook, such as '03_tensors': {lesson!r}.")
        if not 0 < points < float("inf"):
            raise ValueError(f"{id}'s points must be a number above 0, not {points}.")
        if level not in LEVELS:
            raise ValueError(f"{id}'s level is one of {', '.join(LEVELS)}, not {level!r}.")
        if isinstance(hints, str) or isinstance(forbidden, str) or callable(forbidden):
            raise TypeError(f"give {id}'s hints and forbidden calls as lists, even of one.")

        frame = sys._getframe(1)
        while frame.f_locals.get("self") is self and frame.f_back:  # a subclass's __init__
            frame = frame.f_back
        file = frame.f_code.co_filename
        super().__init__(id, id, file, tuple(forbidden), tuple(parts), tolerance)
        self.title, self.lesson, self.points, self.level = title, lesson, points, level
        self.prompt, self.imports = inspect.cleandoc(prompt), inspect.cleandoc(imports)
        self.hints, self.hints_shown = tuple(hints), 0
        self.givens: list[Any] = []
        self.adapters: dict[str, Callable[[Any], Any]] = {}
        self._namespace = frame.f_globals
        frame.f_globals.setdefault("__exercises__", []).append(self)

    def solution(self, solution: Thing) -> Thing:
        """Declare the right answer: a function or a class, whose name the student's must have."""
        self.reference, self.answer_name = solution, solution.__name__
        return solution

    def given(self, helper: Thing) -> Thing:
        """Declare a function or class that the notebook provides, in a cell above the answer."""
        self.givens.append(helper)
        return helper

    @overload
    def cases(self, make: Thing) -> Thing: ...
    @overload
    def cases(
        self, *, sizes: Iterable[int] = ..., draws: int = ...
    ) -> Callable[[Thing], Thing]: ...
    def cases(self, make: Any = None, *, sizes: Iterable[int] = range(1, 6), draws: int = 3) -> Any:
        """Declare `make(rng, size)`, which returns the arguments of one case."""
        if make is None:
            return functools.partial(self.cases, sizes=sizes, draws=draws)
        try:
            inspect.signature(make).bind("rng", "size")
        except TypeError:
            raise TypeError(f"{self.id}'s cases must take (rng, size), used or not.") from None
        self.generators.append(Cases(make, tuple(sizes), draws))
        return make

    def trial(self, trial: Thing) -> Thing:
        """Declare `trial(answer, *arguments)`, for answers that one plain call cannot test."""
        self.trial_function = trial
        return trial

    def judge(self, judge: Thing) -> Thing:
        """Declare `judge(result, *arguments)`, for exercises with several right results.

        It returns None, or a complaint of the form `"kind of fault: details"`.
        """
        self.judge_function = judge
        return judge

    def misconception(self, message: str, name: str = "") -> Callable[[Thing], Thing]:
        """Declare a wrong answer. An answer that behaves like it gets this message.

        Several wrong answers may be forms of one misconception: give them one `name` and message.
        """
        if not isinstance(message, str):
            raise TypeError('a misconception needs a message: @exercise.misconception("You ...")')

        def declare(wrong: Thing) -> Thing:
            self._add_misconception(name or wrong.__name__, message, wrong)
            return wrong

        return declare

    def numbers(self, answers: Mapping[str, Any]) -> None:
        """Declare the answers to work out by hand, in place of a solution and cases."""
        self.reference, self.is_by_hand = dict(answers), True
        self.tolerance = max(self.tolerance, THREE_DIGITS)

    def wrong_numbers(self, name: str, message: str, answers: Mapping[str, Any]) -> None:
        """Declare a misconception, by the entries of `numbers` that it gets wrong."""
        if not self.is_by_hand or not answers.keys() <= self.reference.keys():
            raise ValueError(f"{self.id}: declare numbers() first, with every key of {name}.")
        self._add_misconception(name, message, self.reference | dict(answers))

    def _add_misconception(self, name: str, message: str, answer: Any) -> None:
        code, message = f"{self.id}/{name.strip('_')}", " ".join(message.split())
        if any(known.code == code and known.message != message for known in self.misconceptions):
            raise ValueError(f"{self.id} has two misconceptions called {name}. Rename one.")
        self.misconceptions.append(Misconception(code, message, answer))

    def runs_as(self, slot: str) -> Callable[[Thing], Thing]:
        """Declare `adapt(answer)`, which makes an answer into this part of a real training run."""
        if slot not in SLOTS:
            raise ValueError(f"a run has no part {slot!r}. It has {', '.join(SLOTS)}.")

        def declare(adapt: Thing) -> Thing:
            self.adapters[slot] = adapt
            return adapt

        return declare

    def check(self, answer: Any, seed: int | None = None) -> Result:
        """Try an answer on random cases, fresh unless seeded. It shows and saves nothing."""
        self._require_complete()
        seed = fresh_unless_given(seed)
        suite = checking.Suite(self, seed)
        return self._result(suite, seed, self._attempt(answer, suite.seed))

    def _attempt(self, answer: Any, seed: int) -> Attempt:
        """The half of a check that runs the answer."""
        return attempt(self, answer, seed)

    def _assessor(self, seed: int) -> Callable[[Attempt], Result]:
        """The other half, which is ready for any number of attempts with this seed."""
        return functools.partial(self._result, checking.Suite(self, seed), seed)

    def _result(self, suite: checking.Suite, seed: int, tried: Attempt) -> Result:
        status, summary, credit, misconceptions, failure = checking.assess(suite, tried)
        score = math.floor(self.points * credit * 100 + 1e-9) / 100
        return dataclasses.replace(
            self._zero(status, summary, seed),
            score=float(self.points) if status == "passed" else score,
            misconceptions=misconceptions,
            failure=failure,
        )

    def _zero(self, status: Status, summary: str, seed: int = 0) -> Result:
        """A result that scores no points."""
        return Result(self.id, self.title, status, 0.0, self.points, seed, self.version, summary)

    def _require_complete(self) -> None:
        """Raise unless there is a solution, and something to try it on."""
        if self.reference is None:
            raise ValueError(f"{self.id} has no @exercise.solution, nor exercise.numbers(...).")
        if not self.is_by_hand and not any(g.sizes and g.draws > 0 for g in self.generators):
            raise ValueError(f"{self.id} has no cases. Declare some with @exercise.cases.")

    @functools.cached_property
    def version(self) -> str:
        """A checksum of the file that declares the exercise."""
        return hashlib.sha256("".join(linecache.getlines(self.file)).encode()).hexdigest()[:12]

    @property
    def _given_sources(self) -> list[str]:
        """The source of each given helper."""
        return [source.source_of(helper, self.file) for helper in self.givens]

    @property
    def marked(self) -> str:
        """The answer cell, with nbgrader's markers round the solution."""
        if self.is_by_hand:
            return "\n".join([self.starter, source.BEGIN, self.solved, source.END])
        return source.marked(source.source_of(self.reference, self.file))

    @property
    def solved(self) -> str:
        """The answer cell, filled in."""
        if self.is_by_hand:
            return self._table(lambda value: repr(values.as_literal(value)))
        return source.solved(self.marked)

    @property
    def starter(self) -> str:
        """The answer cell as a student gets it."""
        return self._table(lambda _: "...") if self.is_by_hand else source.starter(self.marked)

    def _table(self, write: Callable[[Any], str]) -> str:
        rows = [
            f"    {json.dumps(key, ensure_ascii=False)}: {write(value)},"
            for key, value in self.reference.items()
        ]
        return "\n".join([f"{self.answer_name} = {{", *rows, "}"])

    def __repr__(self) -> str:
        return f"<Exercise {self.id}: {self.title}>"
