"""Turn exercise notebooks into the source of an nbgrader assignment."""

import json
from collections.abc import Iterable, Mapping
from pathlib import PurePosixPath
from typing import Any

from minigrad.course import Exercise, handout, notebooks

SCHEMA_VERSION = 3

# nbgrader takes the cell's last value as the points. It hides the lines between the markers from
# students, who so get fresh inputs, and puts them back for marking, which so is repeatable.
TEST = """\
marking_seed = None
### BEGIN HIDDEN TESTS
marking_seed = 0
### END HIDDEN TESTS
{hint}course.mark("{id}", {name}, seed=marking_seed)"""
ABOVE_THE_STUB = "# Answer above, and delete the lines below."


def assignment_files(exercises: Iterable[Exercise]) -> dict[str, bytes]:
    """All in one folder: nbgrader would release a subfolder as it is, with its solutions."""
    by_id = {exercise.id: exercise for exercise in exercises}
    files = {}
    for path, content in handout.exercise_files(by_id.values(), "marked").items():
        if path.endswith(".ipynb"):
            content = notebooks.to_bytes(_converted(json.loads(content), by_id))
        files[PurePosixPath(path).name] = content
    return files


def _converted(notebook: dict[str, Any], exercises: Mapping[str, Exercise]) -> dict[str, Any]:
    cells = []
    for cell in notebook["cells"]:
        about, source = cell["metadata"]["minigrad"], "".join(cell["source"])
        role, exercise = about["role"], exercises.get(about.get("exercise", ""))
        # nbgrader runs every cell of every student, and these would train a network each time.
        if cell["id"].startswith(("real-", "progress")) and not exercise:
            continue
        marks = {"grade": role == "check", "solution": role == "answer", "task": False}
        marks |= {"locked": role != "answer"}
        metadata: dict[str, Any] = {"schema_version": SCHEMA_VERSION, "grade_id": cell["id"]}
        if exercise and role == "check":
            hint = "".join(line for line in source.splitlines(True) if line.startswith("#"))
            source = TEST.format(hint=hint, id=exercise.id, name=exercise.answer_name)
            metadata["points"] = exercise.points
        elif exercise and role == "answer" and source.startswith(exercise.starter):
            source = f"{exercise.starter}\n{ABOVE_THE_STUB}{source.removeprefix(exercise.starter)}"
        cell["metadata"]["nbgrader"] = metadata | marks
        cells.append(cell | {"source": source})
    return notebook | {"cells": cells}
