"""Mark one notebook's answers in a worker. If the worker has to be ended, another one goes on."""

import contextlib
import json
import os
import signal
import tempfile
import threading
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any

from minigrad.course import Exercise, Result
from minigrad.course.grading.cells import Notebook
from minigrad.course.grading.process import Ended, Limits, messages_from
from minigrad.course.notebooks import is_bundled


@dataclass(frozen=True)
class Settings:
    seed: int = 0
    limits: Limits = field(default_factory=Limits)
    exercise_files: Sequence[Path] = ()
    bundled: bool = True

    def __post_init__(self) -> None:
        if not 0 <= self.seed < 2**32:
            raise ValueError(f"the seed is a whole number from 0 to {2**32 - 1}, not {self.seed}.")


def mark_notebook(
    notebook: Notebook,
    modules: Mapping[str, bytes],
    exercises: Sequence[Exercise],
    settings: Settings,
    cancel: threading.Event,
) -> dict[str, Result]:
    """A result for each exercise that the notebook defines an answer to."""
    by_id = {exercise.id: exercise for exercise in exercises}
    best: dict[str, Result] = {}
    job = {
        "cells": notebook.cells,
        "seed": settings.seed,
        "exercise_files": [str(path.resolve()) for path in settings.exercise_files],
        "bundled": any(map(is_bundled, exercises)),
        "parent": os.getpid(),
    }

    def keep(result: Result) -> None:
        best[result.exercise] = max(best.get(result.exercise, result), result, key=_merit)

    tasks = [(id, 0) for id in by_id]  # each with the first of its readings that is still to try
    while tasks:
        begun: dict[str, Any] = {}
        is_fresh = True
        try:
            with _messages(job | {"tasks": tasks}, modules, settings.limits, cancel) as messages:
                for message in messages:
                    if message.get("begin") in list(by_id):
                        begun = message
                    elif begun:
                        keep(_result_in(message, by_id[begun["begin"]]))
                        is_fresh = False
                    else:
                        raise ValueError(f"marking cannot start: {message.get('cannot_start')}")
            break
        except Ended as ended:
            if not begun:
                raise ValueError(_cannot_start(ended, settings.limits)) from None
            id, reading = begun["begin"], begun["reading"]
            tasks = tasks[[task[0] for task in tasks].index(id) + 1 :]
            if ended.cause != "time" and not is_fresh:
                tasks.insert(0, (id, reading))  # an earlier answer may have left the cause behind
                continue
            keep(by_id[id]._zero("error", _why(ended, settings.limits), settings.seed))
            if begun["more"]:
                tasks.insert(0, (id, reading + 1))
    return best


def _merit(result: Result) -> tuple[float, bool]:
    return result.score, result.status != "untouched"


@contextlib.contextmanager
def _messages(
    job: dict[str, Any], modules: Mapping[str, bytes], limits: Limits, cancel: threading.Event
) -> Iterator[Iterator[dict[str, Any]]]:
    with tempfile.TemporaryDirectory(prefix="minigrad-", ignore_cleanup_errors=True) as name:
        folder = Path(name)
        (folder / "job.json").write_text(json.dumps(job), encoding="utf-8")
        (folder / "scratch").mkdir()
        for module, content in modules.items():
            with contextlib.suppress(OSError):  # a name that this system does not allow
                (folder / "scratch" / f"{module}.py").write_bytes(content)
        messages = messages_from("minigrad.course.grading.worker", folder, limits, cancel)
        with contextlib.closing(messages):
            yield messages


def _result_in(message: dict[str, Any], exercise: Exercise) -> Result:
    """The student's code ran in the worker, and may have garbled what it says."""
    try:
        result = Result.from_dict(message["result"])
        if result.exercise == exercise.id and 0 <= result.score <= exercise.points:
            return result
    except (LookupError, TypeError, ValueError):
        pass
    raise Ended("crash")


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
    return f"Python crashed or quit while running it{_how(ended.status)}."


def _how(status: int | None) -> str:
    names = {-number.value: number.name for number in signal.Signals}
    return "" if status is None else f" ({names.get(status, f'exit status {status}')})"


def _cannot_start(ended: Ended, limits: Limits) -> str:
    if ended.cause == "memory":
        return f"Python and the exercises alone need more than {limits.megabytes} MB. Allow more."
    return f"a process for marking did not start{_how(ended.status)}. Run `minigrad info`."
