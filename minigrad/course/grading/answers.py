"""Mark one notebook's answers. A worker runs them, and what they returned is judged out here."""

import ast
import contextlib
import signal
import tempfile
import threading
from collections.abc import Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from minigrad.course import Exercise, Result, excerpt
from minigrad.course.debugging import Lab
from minigrad.course.grading import confinement, messages
from minigrad.course.grading.cells import Cell
from minigrad.course.grading.messages import Begin, CannotStart, Job, Task, Tried
from minigrad.course.grading.process import MAX_OUTPUT, Ended, Limits, lines_from
from minigrad.course.grading.slicing import MAX_READINGS
from minigrad.course.notebooks import is_bundled
from minigrad.course.source import PREAMBLE


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    limits: Limits = field(default_factory=Limits)
    exercise_files: Sequence[Path] = ()
    bundled: bool = True
    confined: bool = True

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**32:
            raise ValueError(f"the seed is a whole number from 0 to {2**32 - 1}, not {self.seed}.")


class Answer(NamedTuple):
    result: Result
    cells: tuple[Cell, ...] = ()  # the student's, from which code was run
    lab_id: str = ""  # the student id in a lab's program


class Marker:
    """Marks any number of notebooks, from any thread. Answers can read none of `private`."""

    def __init__(
        self, exercises: Sequence[Exercise], settings: Settings, private: Iterable[Path] = ()
    ) -> None:
        self.settings, self.cancel = settings, threading.Event()
        self.exercises = {exercise.id: exercise for exercise in exercises}
        self.assessors = {x.id: x._assessor(settings.seed) for x in exercises}
        self.assessing = threading.Lock()  # making a case seeds generators that threads share
        self.tasks = {
            x.id: Task(x.id, "\n".join([PREAMBLE, x.imports, *x._given_sources]), x.starter)
            for x in exercises
        }
        own = [exercise for exercise in exercises if not is_bundled(exercise)]
        files = dict.fromkeys(exercise.file for exercise in own)
        excerpts = [excerpt.for_trials([x for x in own if x.file == file]) for file in files]
        imports, readable = "\n".join(dict.fromkeys(x.imports for x in own)), None
        if settings.confined:
            packages = _packages_in("\n".join([PREAMBLE, imports, *excerpts]))
            folders = confinement.readable({*packages, "minigrad_widgets"})
            scratch = Path(tempfile.gettempdir())
            confinement.require_private([*private, *settings.exercise_files, scratch], folders)
            readable = list(map(str, folders))
        self.job = Job((), [], settings.seed, excerpts, imports, readable)
        self._require_full_marks(exercises)

    def _require_full_marks(self, exercises: Sequence[Exercise]) -> None:
        """Or a fault of the exercise, or of this machine, would be taken for every student's."""
        for lesson in dict.fromkeys(exercise.lesson for exercise in exercises):
            sheet = [exercise for exercise in exercises if exercise.lesson == lesson]
            cells = tuple(Cell(n, x.solved, "answer", x.id) for n, x in enumerate(sheet, 1))
            for result, *_ in self.mark(cells, {}, sheet).values():
                if not result.passed:
                    raise ValueError(
                        f"even the solution to {result.exercise} would not pass here, so nothing "
                        f"was marked: {result.feedback} Cases may draw on their `rng` alone, and "
                        "files that an exercise reads belong in the folder MINIGRAD_DATA names."
                    )

    def mark(
        self, cells: tuple[Cell, ...], modules: Mapping[str, bytes], exercises: Sequence[Exercise]
    ) -> dict[str, Answer]:
        """The best reading of each exercise that the cells define an answer to."""
        best: dict[str, Answer] = {}
        tasks = [self.tasks[exercise.id] for exercise in exercises]
        for begun, tried in list(self._tries(cells, modules, tasks)):
            shown = [x for x in cells if x.number in begun.cells and x.role != "setup"]
            exercise = self.exercises[begun.exercise]
            result, lab_id = self._result(exercise, tried), ""
            if isinstance(exercise, Lab) and tried.attempt and result.score:
                lab_id = tried.attempt.outcomes[0].value["student"]
            answer = Answer(result, tuple(shown), lab_id)
            best[begun.exercise] = max(best.get(begun.exercise, answer), answer, key=_merit)
        return best

    def _tries(
        self, cells: tuple[Cell, ...], modules: Mapping[str, bytes], tasks: list[Task]
    ) -> Iterator[tuple[Begin, Tried]]:
        """If a worker has to be ended, another one goes on."""
        limits = self.settings.limits
        while tasks:
            begun, is_running, is_fresh = None, False, True
            try:
                with self._worker(self.job._replace(cells=cells, tasks=tasks), modules) as lines:
                    for message in map(_decoded, lines):
                        if isinstance(message, Begin) and _follows(message, begun, tasks):
                            begun, is_running = message, message.reading >= 0
                        elif isinstance(message, Tried) and begun and is_running:
                            yield begun, message
                            is_running = is_fresh = False
                        elif isinstance(message, CannotStart) and not begun:
                            raise ValueError(_refusal(message))
                        else:
                            raise Ended("crash")
                return
            except Ended as ended:
                if not begun:
                    raise ValueError(_cannot_start(ended, limits)) from None
                task, *tasks = tasks[[x.exercise for x in tasks].index(begun.exercise) :]
                if ended.cause != "time" and not is_fresh and (is_running or begun.reading < 0):
                    # An earlier answer may have left the cause behind.
                    tasks.insert(0, task._replace(first_reading=max(begun.reading, 0)))
                    continue
                yield begun, Tried(None, _why(ended, limits))
                if begun.more and begun.reading >= 0:
                    tasks.insert(0, task._replace(first_reading=begun.reading + 1))

    @contextlib.contextmanager
    def _worker(self, job: Job, modules: Mapping[str, bytes]) -> Iterator[Iterator[bytes]]:
        with tempfile.TemporaryDirectory(prefix="minigrad-", ignore_cleanup_errors=True) as name:
            folder = Path(name).resolve()
            (folder / "job.json").write_text(messages.encode(job), encoding="utf-8")
            (folder / "scratch").mkdir()
            for module, content in modules.items():
                with contextlib.suppress(OSError):  # a name that this system does not allow
                    (folder / "scratch" / f"{module}.py").write_bytes(content)
            worker = "minigrad.course.grading.worker"
            lines = lines_from(worker, folder, self.settings.limits, self.cancel)
            with contextlib.closing(lines):
                yield lines

    def _result(self, exercise: Exercise, tried: Tried) -> Result:
        if not tried.attempt:
            return exercise._zero("error", tried.error, self.settings.seed)
        try:
            with self.assessing:
                result = self.assessors[exercise.id](tried.attempt)
        except Exception as error:  # one student's odd result must not cost the class its marks
            why = f"What it returned cannot be judged: {type(error).__name__}: {error}"[:500]
            return exercise._zero("error", why, self.settings.seed)
        if tried.error and not result.passed:
            return replace(result, summary=f"{tried.error} {result.summary}")
        return result


def _packages_in(code: str) -> Iterator[str]:
    for node in ast.walk(ast.parse(code)):
        if isinstance(node, ast.Import):
            yield from (alias.name.partition(".")[0] for alias in node.names)
        elif isinstance(node, ast.ImportFrom) and node.module:
            yield node.module.partition(".")[0]


def _merit(answer: Answer) -> tuple[float, bool]:
    return answer.result.score, answer.result.status != "untouched"


def _decoded(line: bytes) -> object:
    try:
        return messages.decode(line)
    except ValueError:
        raise Ended("crash") from None


def _follows(message: Begin, begun: Begin | None, tasks: Sequence[Task]) -> bool:
    """Each message starts the clock anew, so a worker may only go forward."""
    steps = [
        (task.exercise, reading)
        for task in tasks
        for reading in (-1, *range(task.first_reading, MAX_READINGS))
    ]
    return message[:2] in steps[steps.index(begun[:2]) + 1 if begun else 0 :]


def _why(ended: Ended, limits: Limits) -> str:
    if ended.cause == "time":
        return (
            f"It was stopped at the time limit of {limits.seconds:g} s. "
            "Look for a loop that never ends."
        )
    if ended.cause == "memory":
        return (
            f"It was stopped at the memory limit of {limits.megabytes:,} MB. "
            "Look for a list that grows without end, or a huge array."
        )
    if ended.cause == "output":
        return f"Its results are larger than the limit of {MAX_OUTPUT // 2**20} MiB."
    return f"Python crashed or quit while running it{_how(ended.status)}."


def _how(status: int | None) -> str:
    names = {-number.value: number.name for number in signal.Signals}
    return "" if status is None else f" ({names.get(status, f'exit status {status}')})"


def _refusal(message: CannotStart) -> str:
    if not message.is_for_confinement:
        return f"marking cannot start: {message.reason}"
    return (
        f"students' code cannot be confined here, so none was run. {message.reason} "
        "Mark on Linux 5.13 or later, or on macOS. Or pass --unconfined to run it with your "
        "rights, best in a virtual machine that holds nothing else."
    )


def _cannot_start(ended: Ended, limits: Limits) -> str:
    if ended.cause == "memory":
        return f"Python and the exercises alone need more than {limits.megabytes} MB. Allow more."
    return f"a process for marking did not start{_how(ended.status)}. Run `minigrad info`."
