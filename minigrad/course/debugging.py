"""A debugging lab: a program that works, with one bug planted in it for each student."""

from __future__ import annotations

import contextlib
import dataclasses
import functools
import hashlib
import io
import json
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, NamedTuple

import minigrad as mg
from minigrad import Tensor
from minigrad.course import source, style
from minigrad.course.assembly import accuracy_of
from minigrad.course.exercise import Exercise, Thing
from minigrad.course.feedback import Failure
from minigrad.course.registry import find, is_marking
from minigrad.course.result import Result
from minigrad.course.running import fresh_unless_given, isolated, seed_all, students_line
from minigrad.course.verifying import answer_from

if TYPE_CHECKING:
    from minigrad.views.training.dashboard import Run

EXAMPLE_STUDENT = "student-01"
TRAINING_DIGITS = 2000


class Bug(NamedTuple):
    """Planting it replaces `right` with `wrong` in the program's source."""

    name: str
    meaning: str
    right: str
    wrong: str
    finding: str = ""  # the code that `watch` reports, for a bug that the accuracy may not show


class NotStarted:
    """Stands for the program until the student has given an id."""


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


class Lab(Exercise):
    """Its solution is a module with `student`, `diagnosis`, `loss`, `make_optimizer` and `fit`."""

    def __init__(self, id: str, *, bugs: Sequence[Bug], accuracy: float, **options: Any) -> None:
        super().__init__(id, **options)
        self.bugs, self.accuracy = tuple(bugs), accuracy
        suspects = "\n".join(f"| `{bug.name}` | {bug.meaning} |" for bug in sorted(bugs))
        self.prompt += (
            f"\n\nMended, it reads at least {accuracy:.0%} of the test digits. Two thirds of the "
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

    def bug_of(self, student: str) -> Bug:
        key = f"{self.id}/{student.strip().casefold()}".encode()
        return self.bugs[int.from_bytes(hashlib.sha256(key).digest()) % len(self.bugs)]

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
        return text.replace('student = ""', f"student = {json.dumps(student, ensure_ascii=False)}")

    @property
    def starter(self) -> str:
        return (
            "# Put your student id between the quotes and run this cell, to get your program.\n"
            f'{self.answer_name} = course.lab("{self.id}", student="")'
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
        student = getattr(answer, "student", "")
        if answer is NotStarted:
            return self._zero("untouched", "Not started: give your student id first.", seed)
        if not isinstance(answer, type) or not isinstance(student, str) or not student.strip():
            summary = f"Pass the class {self.answer_name}, with your id in its `student`."
            return self._zero("error", summary, seed)
        bug, start = self.bug_of(student), f"The program of {student.strip()}"
        try:
            with isolated(), mg.enable_grad(), contextlib.redirect_stdout(io.StringIO()):
                seed_all(seed)
                accuracy, is_seen = _test(answer, bug)
        except (Exception, SystemExit) as error:
            failure = Failure(
                error=f"{type(error).__name__}: {error}"[:500], line=students_line(error, self.file)
            )
            result = self._zero("error", f"{start} does not run.", seed)
            return dataclasses.replace(result, failure=failure)

        start += f" reads {accuracy:.1%} of the test digits"
        if accuracy < self.accuracy:
            return self._zero("failed", f"{start}, short of {self.accuracy:.0%}.", seed)
        if is_seen:
            return self._zero("failed", f"{start}, but its bug is still there.", seed)
        # The diagnosis is judged only now, so that trying every one finds no bug.
        if str(getattr(answer, "diagnosis", "")).strip().lower() != bug.name:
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


def _train(program: type, watch: Callable[..., Any]) -> Investigation:
    pixels, labels, test_pixels, test_labels = _sample()
    by_class = labels.argsort(stable=True)  # as data often comes
    model: Any = program()
    optimizer = model.make_optimizer()
    with watch(model, optimizer) as run:
        model.fit(optimizer, pixels[by_class], labels[by_class])
    return Investigation(model, run, accuracy_of(model, test_pixels.clone(), test_labels.clone()))


def _test(program: type, bug: Bug) -> tuple[float, bool]:
    """The accuracy, and whether `watch` still sees the bug."""
    if not bug.finding:
        return _train(program, lambda *_: contextlib.nullcontext()).accuracy, False
    others = [code for code in mg.diagnose.codes() if code != bug.finding]
    trial = _train(program, functools.partial(mg.watch, show=False, every=1000, silence=others))
    return trial.accuracy, bool(trial.run.findings)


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
    silence = [] if findings else mg.diagnose.codes()
    trial = _train(program, functools.partial(mg.watch, every=5, silence=silence))
    print(f"It reads {trial.accuracy:.0%} of the test digits right.")
    return trial
