"""Tell which exercises were set, and which of a student's notebooks answer them.

A sheet is the exercises of one lesson, which share a notebook.
"""

import difflib
import re
from collections.abc import Collection, Iterable, Mapping, Sequence

from minigrad.course import Exercise
from minigrad.course.grading.cells import Notebook
from minigrad.course.grading.statements import names_bound_in
from minigrad.course.grading.uploads import Upload
from minigrad.course.lessons import matching

CHECK_CALL = re.compile(r"""\b(?:check|mark|require)\(\s*["'](\w+)["']""")

Catalog = Mapping[str, Exercise]


def _lessons_named(notebook: Notebook, catalog: Catalog) -> set[str]:
    return {catalog[id].lesson for id in notebook.exercises if id in catalog}


def _lessons_checked(notebook: Notebook, catalog: Catalog) -> set[str]:
    """Some editors drop metadata, but the cells that check the answers remain."""
    ids = {id for cell in notebook.cells for id in CHECK_CALL.findall(cell.source)}
    return {catalog[id].lesson for id in ids if id in catalog}


def _lessons_answered(notebook: Notebook, catalog: Catalog) -> set[str]:
    return {exercise.lesson for exercise in _answered(notebook, catalog)}


def _answered(notebook: Notebook, catalog: Catalog) -> set[Exercise]:
    names = {name for cell in notebook.cells for name in names_bound_in(cell.source)}
    return {exercise for exercise in catalog.values() if exercise.answer_name in names}


def lesson_copied(notebook: Notebook, lessons: Mapping[str, Notebook], catalog: Catalog) -> str:
    """The lesson that this notebook is, if it has half of its code and adds no answer to it."""
    if notebook.exercises:
        return ""
    code = {cell.source for cell in notebook.cells}
    for name, lesson in lessons.items():
        if 2 * sum(cell.source in code for cell in lesson.cells) > len(lesson.cells):
            added = _answered(notebook, catalog) - _answered(lesson, catalog)
            return "" if any(exercise.lesson == name for exercise in added) else name
    return ""


def exercises_found(notebooks: Sequence[Notebook], catalog: Catalog) -> list[Exercise]:
    """Every sheet that somebody handed in, judged by the surest sign that anybody left."""
    for sign in (_lessons_named, _lessons_checked, _lessons_answered):
        if lessons := {lesson for notebook in notebooks for lesson in sign(notebook, catalog)}:
            return [exercise for exercise in catalog.values() if exercise.lesson in lessons]
        if any(notebook.exercises for notebook in notebooks):
            break  # they are a teacher's own, and a name in common with ours is chance
    return []


def exercises_chosen(wanted: Iterable[str], catalog: Catalog) -> list[Exercise]:
    """Each of `wanted` is an exercise's id, a lesson's name, or a lesson's number."""
    chosen = set()
    lessons = list(dict.fromkeys(exercise.lesson for exercise in catalog.values()))
    for word in wanted:
        meant = [word] if word in catalog else matching(word, lessons)
        found = {x.id for x in catalog.values() if x.id in meant or x.lesson in meant}
        if not found:
            close = difflib.get_close_matches(word, [*catalog, *lessons], n=1)
            advice = f"Did you mean {close[0]}?" if close else f"Lessons: {', '.join(lessons)}."
            raise ValueError(f"there is no lesson or exercise called {word}. {advice}")
        chosen |= found
    return [exercise for exercise in catalog.values() if exercise.id in chosen]


def notebooks_for(
    lesson: str, uploads: Sequence[Upload], catalog: Catalog, lessons: Collection[str]
) -> list[Upload]:
    """Copies of the sheet, and notebooks of the student's own making that hold answers to it."""
    copies, own = [], []
    for upload in uploads:
        if not (notebook := upload.notebook):
            continue
        if lesson in _lessons_named(notebook, catalog):
            copies.append(upload)
        elif not notebook.exercises and lesson in _lessons_answered(notebook, catalog):
            own.append(upload)
    if copies:  # The lessons themselves may come along, and their worked examples are no answers.
        own = [upload for upload in own if not upload.parts[-1].startswith(tuple(lessons))]
    return copies + own
