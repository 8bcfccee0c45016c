"""Write exercises as notebooks, one for each lesson."""

import json
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Literal, TypeAlias

from minigrad.course import source, style
from minigrad.course.debugging import Lab
from minigrad.course.exercise import Exercise
from minigrad.course.guard import COURSE

Form: TypeAlias = Literal["starter", "solved", "marked"]
Cell: TypeAlias = dict[str, Any]

FORMAT = 1

INTRODUCTION = """\
{count}, worth {points}. Run the first cell. Then, for each exercise, fill in its cell, run it, \
and run the check below it.

A check tries your code on fresh random inputs. If something is wrong, it shows the smallest input \
that fails, and names the likely cause if it knows it. Check as often as you like. Keep the names \
that the cells define, and save the notebook before you hand it in."""

FOR_REAL = """\
## Run it for real

Your answers now become parts of a network that learns to read MNIST's digits. minigrad's own \
parts stand in for those that do not pass yet, so you can run this at any time. To see what a \
wrong answer does to training, pass `unfinished=True`."""

INVESTIGATE = """\
Train it, and look. Afterwards, `trial.model` is the trained model, and \
`mg.explain(trial.loss())` steps through its backward pass. Run your program's cell again after \
each change."""


def build(exercises: Iterable[Exercise], form: Form = "starter") -> dict[str, dict[str, Any]]:
    """Each notebook, by its path within the course's folder."""
    lessons: dict[str, list[Exercise]] = {}
    for exercise in exercises:
        lessons.setdefault(exercise.lesson, []).append(exercise)
    return {f"exercises/{name}.ipynb": notebook(members, form) for name, members in lessons.items()}


def to_bytes(notebook: dict[str, Any]) -> bytes:
    """As Jupyter writes it, so that opening and saving changes little."""
    cells = [cell | {"source": _lines(cell["source"])} for cell in notebook["cells"]]
    text = json.dumps(notebook | {"cells": cells}, indent=1, sort_keys=True, ensure_ascii=False)
    return f"{text}\n".encode()


def _lines(text: str | list[str]) -> list[str]:
    return "".join(text).splitlines(keepends=True)


def is_bundled(exercise: Exercise) -> bool:
    return exercise.file.startswith(COURSE)


def checks_file(exercise: Exercise) -> str:
    """Each lesson has its own, so that one week's handout can be copied over another's."""
    return f"{Path(exercise.file).stem}_{exercise.lesson}.py"


def notebook(exercises: Sequence[Exercise], form: Form) -> dict[str, Any]:
    lesson = exercises[0].lesson
    _require_distinct_names(exercises)
    introduction = INTRODUCTION.format(
        count=style.plural(len(exercises), "exercise"),
        points=style.plural(sum(exercise.points for exercise in exercises), "point"),
    )
    cells = [
        _cell("text", "title", f"# {style.lesson_title(lesson)}: exercises\n\n{introduction}"),
        _cell("setup", "setup", _setup(exercises)),
    ]
    provided: set[str] = set()
    for number, exercise in enumerate(exercises, 1):
        cells += _exercise_cells(exercise, number, form, provided)
    if any(exercise.adapters for exercise in exercises):
        cells += [
            _cell("text", "real-text", FOR_REAL),
            _cell("real", "real-assemble", "mine = course.assemble(globals())\nmine"),
            _cell("real", "real-train", "run = mine.train()"),
            _cell(
                "text", "real-explain-text", "Step through the network, forward and then backward."
            ),
            _cell("real", "real-explain", "mine.explain()"),
        ]
    cells += [
        _cell("text", "progress-text", "## Your progress"),
        _cell("progress", "progress", "course.progress()"),
    ]
    metadata = {
        "kernelspec": {"display_name": "Python 3", "language": "python", "name": "python3"},
        "language_info": {"name": "python"},
        "minigrad": {"format": FORMAT, "lesson": lesson, "exercises": [x.id for x in exercises]},
    }
    return {"cells": cells, "metadata": metadata, "nbformat": 4, "nbformat_minor": 5}


def _require_distinct_names(exercises: Sequence[Exercise]) -> None:
    owners: dict[str, Exercise] = {}
    for exercise in exercises:
        name = exercise.answer_name
        if name in ("math", "np", "mg", "Tensor", "course", "nn", "optim", "F"):
            raise ValueError(f"{exercise.id}'s answer would hide the notebook's {name}. Rename it.")
        if (other := owners.setdefault(name, exercise)) is not exercise:
            raise ValueError(
                f"{other.id} and {exercise.id} are in one notebook, and both call their answer "
                f"{name}. Rename one."
            )


def _setup(exercises: Sequence[Exercise]) -> str:
    imports = dict.fromkeys(exercise.imports for exercise in exercises if exercise.imports)
    files = dict.fromkeys(checks_file(x) for x in exercises if not is_bundled(x))
    loads = [f"course.load({json.dumps(name, ensure_ascii=False)})" for name in files]
    return "\n".join([source.PREAMBLE, *imports]) + ("\n\n" + "\n".join(loads) + ";") * bool(loads)


def _exercise_cells(exercise: Exercise, number: int, form: Form, provided: set[str]) -> list[Cell]:
    id, name = exercise.id, exercise.answer_name
    facts = f"*{style.plural(exercise.points, 'point')}, {exercise.level}*"
    prompt = f"## {number}. {exercise.title}\n\n{facts}\n\n{exercise.prompt}"
    cells = [_cell("prompt", "prompt", prompt, id)]
    if givens := [text for text in exercise._given_sources if text not in provided]:
        provided.update(givens)
        cells.append(_cell("given", "given", "\n\n\n".join(givens), id))
    cells.append(_cell("answer", "answer", getattr(exercise, form), id))
    if isinstance(exercise, Lab):
        cells.append(_cell("text", "look-text", INVESTIGATE, id))
        cells.append(_cell("real", "look", f"trial = course.investigate({name})", id))
    stuck = f'# Stuck? Run course.hint("{id}") in a new cell.\n' if exercise.hints else ""
    return [*cells, _cell("check", "check", f'{stuck}course.check("{id}", {name})', id)]


def _cell(role: str, name: str, text: str, exercise: str = "") -> Cell:
    about = {"role": role} | ({"exercise": exercise} if exercise else {})
    id = f"{exercise}-{name}" if exercise else name
    cell = {"id": id, "metadata": {"minigrad": about}, "source": text}
    if role in ("text", "prompt"):
        return cell | {"cell_type": "markdown"}
    return cell | {"cell_type": "code", "execution_count": None, "outputs": []}
