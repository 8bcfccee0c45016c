"""The process that runs one notebook's answers: `python -m minigrad.course.grading.worker FOLDER`.

It reads `job.json` there, confines itself, and reports each step as a line of `messages`. It has no
teacher's solution and no judge, and gives no score.
"""

import contextlib
import itertools
import linecache
import os
import sys
import threading
import traceback
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from minigrad.course import Exercise, catalog
from minigrad.course.grading import confinement, messages
from minigrad.course.grading.cells import Cell
from minigrad.course.grading.messages import Begin, CannotStart, Job, Message, Tried
from minigrad.course.grading.process import DONE
from minigrad.course.grading.slicing import readings
from minigrad.course.grading.statements import Statement, file_name, statements_of
from minigrad.course.running import seed_all
from minigrad.runtime.observers import state

MAX_FILE = 2**28  # bytes, where the system can hold a process to it
LONGEST_ERROR = 300


def main(folder: Path) -> None:
    with (folder / "messages").open("a", encoding="utf-8") as file:
        for message in _work(folder):
            print(messages.encode(message), file=file, flush=True)
        print(DONE, file=file, flush=True)


def _work(folder: Path) -> Iterator[Message]:
    job: Job = messages.decode((folder / "job.json").read_bytes())
    try:
        exercises = _exercises(job, folder)
    except Exception as error:
        yield CannotStart(_described(error))
        return
    _limit_files()
    try:
        if job.readable is not None:
            confinement.confine(job.readable, folder / "scratch", bait=folder / "job.json")
    except Exception as error:
        yield CannotStart(_described(error), is_for_confinement=True)
        return
    _end_with_the_grader()  # only now, since a thread that is older than the limits escapes them
    sys.path.append(os.getcwd())  # last, so that a student's random.py hides nothing
    yield from _try_all(job, exercises)


def _exercises(job: Job, folder: Path) -> dict[str, Exercise]:
    exec(job.imports, {})  # while the folder above a package can still be listed
    files = [folder / f"exercises_{number}.py" for number in range(len(job.excerpts))]
    for file, text in zip(files, job.excerpts, strict=True):
        file.write_text(text, encoding="utf-8")
    own = catalog(*files, bundled=False)
    return own if all(task.exercise in own for task in job.tasks) else catalog() | own


def _try_all(job: Job, exercises: dict[str, Exercise]) -> Iterator[Message]:
    theirs = None
    for id, given, starter, first_reading in job.tasks:
        yield Begin(id, reading=-1)  # even parsing may hit a limit
        if theirs is None:
            theirs = [statement for cell in job.cells for statement in statements_of(cell)]
        exercise = exercises[id]
        # What the teacher gave stands in for any of those cells that the student has deleted.
        statements = statements_of(Cell(0, given)) + theirs
        programs = readings(statements, exercise.answer_name, id, statements_of(Cell(0, starter)))
        for place, program in itertools.islice(enumerate(programs), first_reading, None):
            cells = tuple(sorted({statement.cell.number for statement in program}))
            yield Begin(id, place, place + 1 < len(programs), cells)
            with _fresh_state(job.seed):
                tried = _try(exercise, program, job.seed)
            yield tried


def _try(exercise: Exercise, program: list[Statement], seed: int) -> Tried:
    names: dict[str, Any] = {"__name__": "__main__", "display": print}
    error = next(iter(run_program(program, names)), "")
    if exercise.answer_name not in names:
        return Tried(None, error or f"The notebook does not define {exercise.answer_name}.")
    try:
        return Tried(exercise._attempt(names[exercise.answer_name], seed), error)
    except BaseException as raised:  # even a KeyboardInterrupt is the answer's own here
        return Tried(None, f"The answer raised {_described(raised)}")


def run_program(program: list[Statement], names: dict[str, Any]) -> list[str]:
    """Run in the notebook's order. What lacks a name waits, as its cell may have been moved up."""
    for cell in {statement.cell for statement in program}:
        lines = cell.source.splitlines(keepends=True)
        linecache.cache[file_name(cell)] = (len(cell.source), None, lines, file_name(cell))
    errors = {statement: statement.error for statement in program if statement.error}
    waiting = [statement for statement in program if statement.code]
    while waiting:
        postponed = []
        for statement in waiting:
            try:
                exec(statement.code or "", names)
                errors.pop(statement, None)
            except BaseException as error:
                errors[statement] = f"{_place_of(statement)} raised {_described(error)}"
                if isinstance(error, NameError):
                    postponed.append(statement)
        waiting = postponed if len(postponed) < len(waiting) else []
    return [errors[statement] for statement in program if statement in errors]


def _place_of(statement: Statement) -> str:
    return f"Cell {statement.cell.number}, line {getattr(statement.node, 'lineno', 1)}"


def _described(error: BaseException) -> str:
    text = " ".join(traceback.format_exception_only(error)[-1].split())
    return text[:LONGEST_ERROR].rstrip(".") + "."


@contextlib.contextmanager
def _fresh_state(seed: int) -> Iterator[None]:
    """Undo what one answer may commonly leave behind for the next."""
    folder, depth, streams = os.getcwd(), sys.getrecursionlimit(), (sys.stdout, sys.stderr)
    seed_all(seed)
    with np.errstate(**np.geterr()), np.printoptions():
        yield
    state.reset()
    os.chdir(folder)
    sys.setrecursionlimit(depth)
    sys.stdout, sys.stderr = streams


def _end_with_the_grader() -> None:
    """An endless loop must not outlive a grader that was killed. Its pipe to us then closes."""
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)  # so that `input()` does not wait

    def wait() -> None:
        os.read(pipe, 1)
        os._exit(1)

    threading.Thread(target=wait, daemon=True).start()


def _limit_files() -> None:
    if sys.platform != "win32":
        import resource

        for kind, most in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_FSIZE, MAX_FILE)):
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(kind, (most, most))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
