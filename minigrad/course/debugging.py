"""A debugging lab: a program that works, with one bug planted in it for each student."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import hashlib
import io
import itertools
import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import msgspec
import numpy as np

import minigrad as mg
from minigrad import Tensor
from minigrad.course import lab_findings, source, style
from minigrad.course.exercise import Exercise, Thing
from minigrad.course.feedback import Failure
from minigrad.course.registry import find, is_marking
from minigrad.course.result import Result
from minigrad.course.running import fresh_unless_given, isolated, seed_all, students_line
from minigrad.course.spec import Attempt, Outcome
from minigrad.course.verifying import answer_from
from minigrad.runtime.observers import unobserved

if TYPE_CHECKING:
    from minigrad.views.training.dashboard import Run

EXAMPLE_STUDENT = "student-01"
TRAINING_DIGITS = 2000
# A sound program may learn slowly. So `fit` is called again until the training digits are learned.
MAX_FITS, LEARNED = 6, 0.9
STEPS_PER_LOOK = 120  # within a `fit`, since a long one could outlast marking's time limit
TRAINING_SEED = 0  # whatever the check's seed, so that the notebook and the marking train alike


class Bug(NamedTuple):
    """Planting it replaces `right` with `wrong` in the program's source."""

    name: str
    meaning: str
    right: str
    wrong: str
    finding: str = ""  # the code that `watch` reports, for a bug that the accuracy may not show


class NotStarted:
    """Stands for the program until the student has given an id."""


class Learned(BaseException):
    """Ends a `fit` from within, past any `except Exception` of the student's."""


class Investigation(NamedTuple):
    """One watched training of a lab's program."""

    model: Any
    run: Run
    accuracy: float

    def loss(self) -> Tensor:
        """The loss on a few digits, for `mg.draw` and `mg.explain`."""
        pixels, labels = (x[:8] for x in _sample()[:2])
        loss = self.model.train().loss(pixels, labels)
        loss.label = "loss"
        return loss


class Training(NamedTuple):
    """What a check takes from a program. The test digits' labels are not needed to make it."""

    student: str = ""
    stamp: str = ""  # that ties the program to the id which it was made for
    diagnosis: str = ""
    predictions: tuple[int, ...] = ()
    shows_bug: bool = False


class Lab(Exercise):
    """Its solution is a module with `student`, `diagnosis`, `loss`, `make_optimizer` and `fit`."""

    def __init__(self, id: str, *, bugs: Sequence[Bug], accuracy: float, **options: Any) -> None:
        super().__init__(id, **options)
        self.bugs, self.accuracy = tuple(bugs), accuracy
        suspects = "\n".join(f"| `{bug.name}` | {bug.meaning} |" for bug in sorted(bugs))
        self.prompt += (
            f"\n\nIt is trained until it reads {LEARNED:.0%} of the training digits, "
            f"with {MAX_FITS} calls of `fit` at most. "
            f"Mended, it then reads at least {accuracy:.0%} of the test digits. Two thirds of the "
            "points are for mending it, and one third for setting `diagnosis` to the right one of "
            f"these:\n\n| Diagnosis | Meaning |\n|:--|:--|\n{suspects}"
        )

    def solution(self, solution: Thing) -> Thing:
        """Declare the program without any bug."""
        super().solution(solution)
        filled = {"student": EXAMPLE_STUDENT, "diagnosis": self.bug_of(EXAMPLE_STUDENT).name}
        self.reference = type(solution.__name__, (solution,), filled)  # type: ignore[arg-type]
        self.healthy = solution
        return solution

    def _digest(self, student: str) -> bytes:
        return hashlib.sha256(f"{self.id}/{student.strip().casefold()}".encode()).digest()

    def _stamp(self, student: str) -> str:
        return self._digest(student)[:3].hex()

    def bug_of(self, student: str) -> Bug:
        return self.bugs[int.from_bytes(self._digest(student)) % len(self.bugs)]

    def _call(self, student: str) -> str:
        quoted = json.dumps(student, ensure_ascii=False)
        return f'{self.answer_name} = course.lab("{self.id}", student={quoted})'

    def program(self, student: str, mended: bool = False) -> str:
        """The source that this student gets, or what it should become."""
        text, bug = source.source_of(self.healthy, self.file), self.bug_of(student)
        if text.count(bug.right) != 1:
            raise ValueError(
                f"{self.id} must hold {bug.right!r} exactly once, to plant {bug.name}."
            )
        if mended:
            text = text.replace('diagnosis = ""', f'diagnosis = "{bug.name}"')
        else:
            text = text.replace(bug.right, bug.wrong)
        lines = [
            f"# Not your id? Run this in place of the cell: {self._call('...')}",
            f"student = {json.dumps(student, ensure_ascii=False)}",
            f'stamp = "{self._stamp(student)}"',
        ]
        return text.replace('student = ""', "\n    ".join(lines))

    @property
    def starter(self) -> str:
        return (
            "# Put your student id between the quotes and run this cell, to get your program.\n"
            + self._call("")
        )

    @property
    def solved(self) -> str:
        return self.program(EXAMPLE_STUDENT, mended=True)

    @property
    def marked(self) -> str:
        return "\n".join([self.starter, source.BEGIN, self.solved, source.END])

    def _require_complete(self) -> None:
        if self.reference is None:
            raise ValueError(f"{self.id} has no program. Declare it with @lab.solution.")

    def check(self, answer: Any, seed: int | None = None) -> Result:
        """Train the program briefly. It must learn, and `watch` must no longer see its bug."""
        seed = fresh_unless_given(seed)
        return self._assess(seed, self._attempt(answer, seed))

    def _attempt(self, answer: Any, seed: int) -> Attempt:
        student = getattr(answer, "student", "")
        if answer is NotStarted:
            return Attempt()
        if not isinstance(answer, type) or not isinstance(student, str) or not student.strip():
            return Attempt(not_callable="no program")
        stamp, diagnosis = (str(getattr(answer, name, "")) for name in ("stamp", "diagnosis"))
        training, printed = Training(student.strip(), stamp, diagnosis), io.StringIO()
        try:
            # nbgrader gives no points to a cell that writes to stderr, as a progress bar does.
            with contextlib.redirect_stdout(printed), contextlib.redirect_stderr(printed):
                predictions, shows_bug = _test(answer, self.bug_of(student))
        except (Exception, SystemExit) as error:
            kind, line = type(error).__name__, students_line(error, self.file)
            return Attempt((Outcome(training._asdict(), kind, str(error)[:500], line),))
        training = training._replace(predictions=tuple(predictions.tolist()), shows_bug=shows_bug)
        return Attempt((Outcome(training._asdict()),))

    def _assessor(self, seed: int) -> Callable[[Attempt], Result]:
        return functools.partial(self._assess, seed)

    def _assess(self, seed: int, tried: Attempt) -> Result:
        if tried.not_callable:
            summary = f"Pass the class {self.answer_name}, with your id in its `student`."
            return self._zero("error", summary, seed)
        if not tried.outcomes:
            return self._zero("untouched", "Not started: give your student id first.", seed)
        outcome = tried.outcomes[0]
        training = msgspec.convert([outcome.value[name] for name in Training._fields], Training)
        student = training.student
        if training.stamp not in ("", self._stamp(student)):  # the first release made none
            summary = (
                "This program was made for another id, and each id has a bug of its own. Put the "
                f"old id back, or get the new program: run `{self._call(student)}`."
            )
            return self._zero("error", summary, seed)
        bug, start = self.bug_of(student), f"The program of {student}"
        if outcome.error:
            failure = Failure(error=f"{outcome.error}: {outcome.message}", line=outcome.line)
            result = self._zero("error", f"{start} does not run.", seed)
            return dataclasses.replace(result, failure=failure)

        if training.shows_bug:
            return self._zero("failed", f"{start} still has its bug.", seed)
        accuracy = _share_right(training.predictions, _sample()[3])
        start += f" reads {accuracy:.1%} of the test digits"
        if accuracy < self.accuracy:
            return self._zero("failed", f"{start}, short of {self.accuracy:.0%}.", seed)
        # The diagnosis is judged only now, so that trying every one finds no bug.
        if training.diagnosis.strip().lower() != bug.name:
            result = self._zero(
                "failed", f"{start}: mended. `diagnosis` does not name the bug.", seed
            )
            return dataclasses.replace(result, score=round(self.points * 2 / 3, 2))
        result = self._zero("passed", f"{start}: mended, and the diagnosis is right.", seed)
        return dataclasses.replace(result, score=float(self.points))


@functools.cache
def _sample() -> tuple[Tensor, ...]:
    """Always the bundled digits, so that marks are the same anywhere. Pixels are from 0 to 255."""
    from minigrad.datasets.digits import SAMPLE_FOLDER

    train, test = (split.tensors for split in mg.datasets.mnist(SAMPLE_FOLDER))
    images, labels = (x[:TRAINING_DIGITS] for x in train)
    return images[:, 0] * 255, labels.clone(), test[0][:, 0] * 255, test[1]


def _train(
    program: type, watch: Callable[..., Any], is_enough: Callable[[Any], bool] = lambda run: False
) -> tuple[Any, Any]:
    """The trained model, and its run."""
    pixels, labels, *_ = _sample()
    by_class = labels.argsort(stable=True)  # as data often comes
    with isolated(), mg.enable_grad():
        seed_all(TRAINING_SEED)
        model: Any = program()
        optimizer = model.make_optimizer()

        def look() -> None:
            if is_enough(run) or _share_right(_predict(model, pixels), labels) >= LEARNED:
                raise Learned

        def before_step(*_: Any) -> None:
            if (taken := next(steps)) and taken % STEPS_PER_LOOK == 0:
                look()
                model.train()

        with (
            optimizer.register_step_pre_hook(before_step),
            watch(model, optimizer) as run,
            contextlib.suppress(Learned),
        ):
            for _ in range(MAX_FITS):
                steps = itertools.count()
                model.train().fit(optimizer, pixels[by_class], labels[by_class])
                look()
    return model, run


def _predict(model: Any, pixels: Tensor) -> np.ndarray:
    with unobserved(), mg.no_grad():
        model.eval()
        return mg.cat([model(batch.clone()).argmax(1) for batch in pixels.split(100)]).numpy()


def _share_right(predictions: Any, labels: Tensor) -> float:
    is_complete = np.shape(predictions) == tuple(labels.shape)
    return float(np.mean(np.asarray(predictions) == labels.numpy())) if is_complete else 0.0


def _test(program: type, bug: Bug) -> tuple[np.ndarray, bool]:
    """The predictions for the test digits, and whether `watch` still sees the bug."""
    if bug.finding:
        others = [code for code in mg.diagnose.codes() if code != bug.finding]
        watch = functools.partial(mg.watch, show=False, every=1000, silence=others)
        model, run = _train(program, watch, is_enough=lambda run: bool(run.findings))
    else:
        model, run = _train(program, lambda *_: contextlib.nullcontext())
    return _predict(model, _sample()[2]).ravel(), bool(bug.finding and run.findings)


def lab(exercise: str, student: str) -> type:
    """Get your program for a debugging lab. In a notebook, its source replaces the cell."""
    found = find(exercise)
    if not isinstance(found, Lab):
        raise ValueError(f"{exercise} is no debugging lab.")
    if not str(student).strip():
        return NotStarted
    text = found.program(str(student).strip())
    if not is_marking():
        if shell := style.notebook_shell():
            shell.set_next_input(text, replace=True)
        style.show(
            style.listing("Your program", "If the cell has not changed, copy this in.", text)
        )
    return answer_from(found, text)


def investigate(program: type, findings: bool = False) -> Investigation | None:
    """Train a lab's program under `mg.watch`. Its findings are off until you ask for them."""
    if is_marking():
        return None
    if program is NotStarted:
        print("Give your student id in the cell above first.")
        return None
    with lab_findings.detectors():
        silence = [] if findings else mg.diagnose.codes()
        model, run = _train(program, functools.partial(mg.watch, every=10, silence=silence))
    accuracy = _share_right(_predict(model, _sample()[2]), _sample()[3])
    print(f"It reads {accuracy:.0%} of the test digits right.")
    return Investigation(model, run, accuracy)
