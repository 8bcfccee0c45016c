"""The process that runs one notebook's answers: `python -m minigrad.course.grading.worker FOLDER`.

It reads `job.json` there, and reports each step as a line of `messages`.
"""

import contextlib
import itertools
import json
import linecache
import os
import sys
import threading
import traceback
from collections.abc import Callable, Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import numpy as np

from minigrad.course import Exercise, Result, catalog
from minigrad.course.grading.cells import Cell
from minigrad.course.grading.slicing import readings
from minigrad.course.grading.statements import Statement, file_name, statements_of
from minigrad.course.running import seed_all
from minigrad.course.source import PREAMBLE
from minigrad.runtime.observers import state

MAX_FILE = 2**28  # bytes, where the system can hold a process to it
LONGEST_ERROR = 300


def main(folder: Path) -> None:
    job = json.loads((folder / "job.json").read_text(encoding="utf-8"))
    threading.Thread(target=_end_with, args=[job["parent"]], daemon=True).start()
    _limit_files()
    with (folder / "messages").open("a", encoding="utf-8") as messages:

        def tell(**message: Any) -> None:
            print(json.dumps(message), file=messages, flush=True)

        try:
            exercises = catalog(*job["exercise_files"], bundled=job["bundled"])
        except Exception as error:
            tell(cannot_start=_described(error))
            return
        sys.path.append(os.getcwd())  # last, so that a student's random.py hides nothing
        _mark_all(job, exercises, tell)
        tell(done=True)


def _mark_all(
    job: dict[str, Any], exercises: dict[str, Exercise], tell: Callable[..., None]
) -> None:
    cells, theirs = [Cell(*cell) for cell in job["cells"]], None
    for id, first_reading in job["tasks"]:
        tell(begin=id, reading=first_reading, more=False)  # even parsing may hit a limit
        if theirs is None:
            theirs = [statement for cell in cells for statement in statements_of(cell)]
        exercise = exercises[id]
        # What the teacher gave stands in for any of those cells that the student has deleted.
        given = "\n".join([PREAMBLE, exercise.imports, *exercise._given_sources])
        starter = statements_of(Cell(0, exercise.starter))
        statements = statements_of(Cell(0, given)) + theirs
        programs = readings(statements, exercise.answer_name, id, starter)
        for place, program in itertools.islice(enumerate(programs), first_reading, None):
            tell(begin=id, reading=place, more=place + 1 < len(programs))
            with _fresh_state(job["seed"]):
                result = _mark(exercise, program, job["seed"])
            tell(result=result.to_dict())
            if result.passed:
                break


def _mark(exercise: Exercise, program: list[Statement], seed: int) -> Result:
    names: dict[str, Any] = {"__name__": "__main__", "display": print}
    errors = run_program(program, names)
    if exercise.answer_name not in names:
        reason = errors[0] if errors else f"The notebook does not define {exercise.answer_name}."
        return exercise._zero("error", reason, seed)
    try:
        result = exercise.check(names[exercise.answer_name], seed=seed)
    except BaseException as error:  # even a KeyboardInterrupt is the answer's own here
        return exercise._zero("error", f"The answer raised {_described(error)}", seed)
    if errors and not result.passed:
        return replace(result, summary=f"{errors[0]} {result.summary}")
    return result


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


def _end_with(parent: int) -> None:
    """An endless loop must not outlive a grader that was killed."""
    import psutil

    with contextlib.suppress(psutil.Error):
        grader, pause = psutil.Process(parent), threading.Event()
        while grader.is_running() and grader.status() != psutil.STATUS_ZOMBIE:
            pause.wait(1)
    os._exit(1)


def _limit_files() -> None:
    if sys.platform != "win32":
        import resource

        for kind, most in ((resource.RLIMIT_CORE, 0), (resource.RLIMIT_FSIZE, MAX_FILE)):
            with contextlib.suppress(ValueError, OSError):
                resource.setrlimit(kind, (most, most))


if __name__ == "__main__":
    main(Path(sys.argv[1]))
