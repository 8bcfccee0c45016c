"""The check: compare an attempt with the solution's, and then with each known wrong answer's.

No student's code runs here, so marking does this outside the student's process.
"""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from minigrad.course import slips, values
from minigrad.course.feedback import Diagnosis, Failure, PartResult
from minigrad.course.result import Status
from minigrad.course.running import arguments_of, attempt, cases_of, isolated, run
from minigrad.course.showing import show, show_pair
from minigrad.course.spec import Attempt, ForbiddenCall, Outcome, Spec

SPARE_ITEMS = 5000  # a judge is not shown a result that is this much larger than ten right ones
UNFINISHED = NotImplementedError.__name__

Place: TypeAlias = tuple[int, str]  # a case's number, and a part of its result


class Verdict(NamedTuple):
    """What a check finds. `Exercise.check` turns it into a `Result`."""

    status: Status
    summary: str
    credit: float = 0  # the share of the points
    misconceptions: tuple[Diagnosis, ...] = ()
    failure: Failure | None = None


class Mismatch(NamedTuple):
    """How one part of one result is wrong."""

    value: Any = None
    error: str = ""
    message: str = ""  # the exception's, or the judge's complaint


Mismatches: TypeAlias = dict[Place, Mismatch]


class Suite:
    """One exercise's cases for one seed, with the right results."""

    @isolated()
    def __init__(self, exercise: Spec, seed: int) -> None:
        self.exercise = exercise
        if recording := exercise.recording:
            self.recorded = recording.outcomes[seed % len(recording.outcomes)]
            self.seed = recording.first_seed + seed % len(recording.outcomes)
            self.right = Attempt(
                tuple(self.recorded[0]),
                tuple(ForbiddenCall(name, True) for name in recording.trial_calls),
                returns_none=True,  # it is not recorded, and must not be held against an answer
            )
        else:
            self.seed, self.right = seed, attempt(exercise, exercise.reference, seed)
        self.cases, self.expected = cases_of(exercise, self.seed), self.right.outcomes
        for outcome in self.expected:
            if outcome.error:
                raise RuntimeError(
                    f"the exercise {exercise.id} is faulty, not your answer: with seed {seed}, its "
                    f"own solution raised {outcome.error}: {outcome.message}"
                )
        self.parts = [self.split(outcome.value, i) for i, outcome in enumerate(self.expected)]

    @functools.cached_property
    def wrong(self) -> list[list[Outcome]]:
        """The outcomes of each misconception."""
        if self.exercise.recording:
            return self.recorded[1:]
        answers = [known.answer for known in self.exercise.misconceptions]
        return [[run(self.exercise, answer, case) for case in self.cases] for answer in answers]

    @functools.cached_property
    def known_mismatches(self) -> list[Mismatches]:
        return list(map(self.mismatches, self.wrong))

    def split(self, value: Any, number: int) -> dict[str, Any]:
        if self.exercise.judge_function:
            return {"": value}
        return values.split(value, self.expected[number].value, self.exercise.parts)

    def mismatches(self, outcomes: Sequence[Outcome]) -> Mismatches:
        found = {}
        for number, outcome in enumerate(outcomes):
            for name, actual in self.split(outcome.value, number).items():
                if outcome.error:
                    found[number, name] = Mismatch(error=outcome.error, message=outcome.message)
                elif judge := self.exercise.judge_function:
                    if complaint := self.complaint(judge, actual, number):
                        found[number, name] = Mismatch(actual, message=complaint)
                elif not values.same(actual, self.parts[number][name], self.exercise.tolerance):
                    found[number, name] = Mismatch(actual)
        return found

    def complaint(self, judge: Callable[..., str | None], result: Any, number: int) -> str | None:
        if values.size_of(result) > SPARE_ITEMS + 10 * values.size_of(self.expected[number].value):
            return f"the result is far too large: {values.size_of(result):,} items"
        arguments = arguments_of(self.exercise, self.cases[number])
        try:
            return judge(result, *arguments)
        except (TypeError, ValueError, LookupError, AttributeError):
            return f"this is not the kind of result that was asked for: {values.kind_of(result)}"

    def credit(self, mismatches: Mismatches) -> float:
        """A part that is always right counts in full, and any other by half at most."""
        verdicts: dict[str, list[bool]] = {}
        for number, parts in enumerate(self.parts):
            for name in parts:
                verdicts.setdefault(name, []).append((number, name) not in mismatches)
        shares = [1 if all(right) else sum(right) / len(right) / 2 for right in verdicts.values()]
        return sum(shares) / len(shares)


@isolated()
def assess(suite: Suite, tried: Attempt) -> Verdict:
    outcomes = tried.outcomes
    if tried.not_callable:
        name, kind = suite.exercise.answer_name, tried.not_callable
        return Verdict("error", f"Pass {name} itself, without calling it. This is {kind}.")
    if len(outcomes) != len(suite.cases):
        raise ValueError(f"there are {len(outcomes)} results for {len(suite.cases)} cases")
    if call := _forbidden_call(suite, tried):
        summary = f"Your answer calls {call.name}, which does the work for you. {call.line}"
        return Verdict("forbidden", summary.rstrip())
    if all(map(_is_blank, outcomes)):
        line = outcomes[0].line.partition(":")[0]
        return Verdict("untouched", f"Not written yet{f' ({line})' * bool(line)}.")

    mismatches = suite.mismatches(outcomes)
    if not mismatches:
        return Verdict("passed", _summary(suite, mismatches), credit=1)
    first, _ = min(mismatches)
    return Verdict(
        "error" if outcomes[first].error else "failed",
        _summary(suite, mismatches),
        suite.credit(mismatches),
        _diagnose(suite, mismatches) or _slips(suite, tried, first),
        _failure(suite, first, outcomes[first], mismatches),
    )


def _forbidden_call(suite: Suite, tried: Attempt) -> ForbiddenCall | None:
    """A trial may use what students may not. It then does so with the solution too."""
    allowed = {call.name for call in suite.right.calls}
    calls = sorted(tried.calls, key=lambda call: call.is_by_trial)
    return next((x for x in calls if not (x.is_by_trial and x.name in allowed)), None)


def _is_blank(outcome: Outcome) -> bool:
    entries = outcome.value.values() if isinstance(outcome.value, dict) else ()
    is_empty_table = bool(entries) and all(map(values.is_blank, entries))
    return outcome.error == UNFINISHED or is_empty_table


def _summary(suite: Suite, mismatches: Mismatches) -> str:
    if suite.exercise.is_by_hand:
        total, wrong, things = len(suite.parts[0]), len(mismatches), "entries"
    else:
        total, wrong, things = len(suite.cases), len({number for number, _ in mismatches}), "cases"
    if total == 1:
        return "Not right yet." if wrong else "Right."
    if not wrong:
        return f"All {total} {things} are right."
    summary = f"{total - wrong} of {total} {things} are right."
    failing = {name for _, name in mismatches}
    sound = dict.fromkeys(name for parts in suite.parts for name in parts if name not in failing)
    if sound and not suite.exercise.is_by_hand:
        summary += f" Right in every case: {', '.join(sound)}."
    return summary


def _diagnose(suite: Suite, mismatches: Mismatches) -> tuple[Diagnosis, ...]:
    """The misconceptions whose every mismatch the answer shares. One that is all of it wins."""
    found: list[tuple[Diagnosis, set[Place]]] = []
    for known, theirs in zip(suite.exercise.misconceptions, suite.known_mismatches, strict=True):
        if _explains(suite, theirs, mismatches):
            found.append((Diagnosis(known.code, known.message), set(theirs)))
    named: list[Diagnosis] = []
    explained: set[Place] = set()
    for diagnosis, places in sorted(found, key=lambda pair: -len(pair[1])):
        if not places <= explained:
            named.append(diagnosis)
            explained |= places
    return tuple(dict.fromkeys(named))


def _explains(suite: Suite, known: Mismatches, mismatches: Mismatches) -> bool:
    shared = [(known[place], mismatches[place]) for place in known.keys() & mismatches.keys()]
    if suite.exercise.judge_function:
        # Two answers with one flaw may make different free choices, and be lucky on other cases.
        is_enough = 2 * len(shared) >= max(len(known), len(mismatches))
    else:
        is_enough = len(shared) == len(known) > 0
    if not is_enough or not all(_alike(suite, *pair) for pair in shared):
        return False
    if any(not ours.error or ours.message == theirs.message for ours, theirs in shared):
        return True
    # All kinds of slips raise a ValueError. It tells something only if it comes on the same cases.
    return known.keys() == mismatches.keys() and len(known) < sum(map(len, suite.parts))


def _alike(suite: Suite, known: Mismatch, mismatch: Mismatch) -> bool:
    if known.error or mismatch.error:
        return known.error == mismatch.error
    if suite.exercise.judge_function:
        return known.message.partition(":")[0] == mismatch.message.partition(":")[0]
    if isinstance(known.value, values.Opaque) and isinstance(mismatch.value, values.Opaque):
        return known.value == mismatch.value
    return values.same(mismatch.value, known.value, suite.exercise.tolerance)


def _slips(suite: Suite, tried: Attempt, first: int) -> tuple[Diagnosis, ...]:
    exercise, outcomes = suite.exercise, tried.outcomes
    if exercise.is_by_hand:  # "twice the right number" would give it away
        wrong = [mismatch.value for mismatch in suite.mismatches(outcomes).values()]
        return (slips.IN_QUOTES,) * any(map(slips.is_quoted_numbers, wrong))
    if slips.TENSOR_KEYWORD.search(outcomes[first].message):
        return (slips.MIXED_SPELLING,)
    if _forgets_to_return(suite, tried, outcomes[first]):
        return (slips.RETURNED_NONE,)
    if exercise.judge_function:
        return ()
    results = [
        (suite.split(outcome.value, number), suite.parts[number])
        for number, outcome in enumerate(outcomes)
        if not outcome.error
    ]
    return slips.diagnose(results, exercise.tolerance)


def _forgets_to_return(suite: Suite, tried: Attempt, outcome: Outcome) -> bool:
    if tried.returns_none and not suite.right.returns_none:
        return True
    return not outcome.error and outcome.value is None


def _failure(suite: Suite, number: int, outcome: Outcome, mismatches: Mismatches) -> Failure:
    exercise = suite.exercise
    arguments = arguments_of(exercise, suite.cases[number])
    names = _argument_names(exercise, len(arguments))
    comparisons = []
    for name, actual in suite.split(outcome.value, number).items():
        expected, shown = show_pair(suite.parts[number][name], actual, exercise.tolerance)
        comparisons.append(
            PartResult(
                name,
                None if exercise.is_by_hand else expected,  # here, it would be the solution
                None if outcome.error else shown,
                is_right=(number, name) not in mismatches,
            )
        )
    complaint = "" if outcome.error else mismatches.get((number, ""), Mismatch()).message
    return Failure(
        inputs=tuple((name, show(value)) for name, value in zip(names, arguments, strict=True)),
        comparisons=tuple(comparisons),
        complaint=complaint,
        error=": ".join(filter(None, [outcome.error, outcome.message])),
        line=outcome.line,
        printed=outcome.printed,
    )


def _argument_names(exercise: Spec, count: int) -> list[str]:
    if not count:
        return []
    trial = exercise.trial_function
    parameters = list(inspect.signature(trial or exercise.reference).parameters.values())
    names = [p.name for p in parameters[bool(trial) :] if p.kind is not p.VAR_POSITIONAL]
    return [*names, *(f"argument {i + 1}" for i in range(len(names), count))][:count]
