"""The check: compare an answer with the solution, and then with each known wrong answer."""

import inspect
import linecache
from collections.abc import Callable, Sequence
from typing import Any, NamedTuple, TypeAlias

from minigrad.course import slips, values
from minigrad.course.feedback import Diagnosis, Failure, PartResult
from minigrad.course.guard import COURSE, Call, Guard
from minigrad.course.result import Status
from minigrad.course.running import Case, arguments_of, cases_of, isolated, run
from minigrad.course.showing import show, show_pair
from minigrad.course.spec import Outcome, Spec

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

    def __init__(self, exercise: Spec, seed: int) -> None:
        self.exercise = exercise
        self.seed = seed % len(exercise.recording.outcomes) if exercise.recording else seed
        self.cases = cases_of(exercise, self.seed)
        self.expected = self.known(0, exercise.reference)
        for outcome in self.expected:
            if outcome.error:
                raise RuntimeError(
                    f"the exercise {exercise.id} is faulty, not your answer: with seed {seed}, its "
                    f"own solution raised {outcome.error}: {outcome.message}"
                )
        self.parts = [self.split(outcome.value, i) for i, outcome in enumerate(self.expected)]

    def known(self, number: int, answer: Any) -> list[Outcome]:
        if self.exercise.recording:
            return self.exercise.recording.outcomes[self.seed][number]
        return self.outcomes(answer)

    def outcomes(self, answer: Any, guard: Guard | None = None) -> list[Outcome]:
        return [run(self.exercise, answer, case, guard) for case in self.cases]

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
                    if complaint := self.complaint(judge, actual, self.cases[number]):
                        found[number, name] = Mismatch(actual, message=complaint)
                elif not values.same(actual, self.parts[number][name], self.exercise.tolerance):
                    found[number, name] = Mismatch(actual)
        return found

    def complaint(self, judge: Callable[..., str | None], result: Any, case: Case) -> str | None:
        arguments = arguments_of(self.exercise, case)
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
def check(exercise: Spec, answer: Any, seed: int) -> Verdict:
    suite = Suite(exercise, seed)
    if not exercise.is_by_hand and not callable(answer):
        name, kind = exercise.answer_name, values.kind_of(values.freeze(answer))
        return Verdict("error", f"Pass {name} itself, without calling it. This is {kind}.")
    guard = _guard(exercise, answer)
    outcomes = suite.outcomes(answer, guard)
    if call := _forbidden_call(suite, guard):
        text = linecache.getline(call.file, call.line).strip()
        where = f" Line {call.line}: {text}" if text and not _is_ours(call, exercise) else ""
        summary = f"Your answer calls {call.name}, which does the work for you.{where}"
        return Verdict("forbidden", summary)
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
        _diagnose(suite, mismatches) or _slips(suite, answer, outcomes, first),
        _failure(suite, first, outcomes[first], mismatches),
    )


def _guard(exercise: Spec, answer: Any) -> Guard:
    own = [] if exercise.is_by_hand or answer is exercise.reference else [exercise.reference]
    return Guard([*exercise.forbidden, *(x for x in own if inspect.isfunction(x))])


def _is_ours(call: Call, exercise: Spec) -> bool:
    return call.file == exercise.file or call.file.startswith(COURSE)


def _forbidden_call(suite: Suite, guard: Guard) -> Call | None:
    """A trial may use what students may not. It then does so with the solution too."""
    exercise = suite.exercise
    if theirs := [call for call in guard.calls if not _is_ours(call, exercise)]:
        return theirs[0]
    if not guard.calls:
        return None
    allowed = trial_calls(suite)
    return next((call for call in guard.calls if call.name not in allowed), None)


def trial_calls(suite: Suite) -> Sequence[str]:
    if suite.exercise.recording:
        return suite.exercise.recording.trial_calls
    guard = _guard(suite.exercise, None)
    suite.outcomes(suite.exercise.reference, guard)
    return sorted({call.name for call in guard.calls})


def _is_blank(outcome: Outcome) -> bool:
    entries = outcome.value.values() if isinstance(outcome.value, dict) else ()
    is_empty_table = bool(entries) and all(entry is values.BLANK for entry in entries)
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
    for number, known in enumerate(suite.exercise.misconceptions, 1):
        theirs = suite.mismatches(suite.known(number, known.answer))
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


def _slips(suite: Suite, answer: Any, outcomes: list[Outcome], first: int) -> tuple[Diagnosis, ...]:
    exercise = suite.exercise
    if exercise.is_by_hand:  # "twice the right number" would give it away
        return ()
    if slips.TENSOR_KEYWORD.search(outcomes[first].message):
        return (slips.MIXED_SPELLING,)
    if _forgets_to_return(suite, answer, outcomes[first], first):
        return (slips.RETURNED_NONE,)
    if exercise.judge_function:
        return ()
    results = [
        (suite.split(outcome.value, number), suite.parts[number])
        for number, outcome in enumerate(outcomes)
        if not outcome.error
    ]
    return slips.diagnose(results, exercise.tolerance)


def _forgets_to_return(suite: Suite, answer: Any, outcome: Outcome, number: int) -> bool:
    exercise = suite.exercise
    if exercise.recording or not (exercise.trial_function and inspect.isfunction(answer)):
        return not outcome.error and outcome.value is None

    def returns_none(function: Callable[..., Any]) -> bool:
        """A trial hides what the function itself returned, so listen in on it."""
        results = []

        def noted(*arguments: Any, **options: Any) -> Any:
            results.append(function(*arguments, **options))
            return results[-1]

        run(exercise, noted, suite.cases[number])
        return any(result is None for result in results)

    return returns_none(answer) and not returns_none(exercise.reference)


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
