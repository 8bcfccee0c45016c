"""Tell which exercises were set, and which of a student's notebooks answer them.

A sheet is the exercises of one lesson, which share a notebook.
"""

import difflib
import re
from collections import Counter, defaultdict
from collections.abc import Collection, Mapping, Sequence
from typing import NamedTuple

from minigrad.course import Exercise
from minigrad.course.grading.cells import Notebook
from minigrad.course.grading.statements import names_bound_in
from minigrad.course.grading.uploads import Upload
from minigrad.course.lessons import matching
from minigrad.course.notebooks import is_bundled
from minigrad.course.style import listed

CHECK_CALL = re.compile(r"""\b(?:check|mark|require)\(\s*["'](\w+)["']""")
LOAD_CALL = re.compile(r"^course\.load\(", re.MULTILINE)
ADVICE = "If they are your own, name their file with --exercises."

Catalog = Mapping[str, Exercise]


def _lessons_named(notebook: Notebook, catalog: Catalog) -> set[str]:
    return {catalog[id].lesson for id in notebook.exercises if id in catalog}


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


def exercises_to_mark(
    notebooks: Sequence[Notebook], catalog: Catalog, only: Sequence[str] = ()
) -> tuple[list[Exercise], list[str]]:
    """What was set, as the notebooks say, and warnings. `only` names exercises or lessons."""
    sheets = _sheets_set(notebooks, catalog)
    lessons = list(dict.fromkeys([*(x.lesson for x in catalog.values()), *filter(None, sheets)]))
    ids, wanted = {word for word in only if word in catalog}, [] if only else list(sheets)
    for word in (word for word in only if word not in ids):
        if not (meant := matching(word, lessons)):
            raise ValueError(_no_such(word, catalog, lessons, sheets))
        wanted += meant
    most = max((sheet.copies for sheet in sheets.values()), default=0)
    warnings = []
    for lesson in wanted:
        sheet = sheets.get(lesson) or Sheet([x.id for x in catalog.values() if x.lesson == lesson])
        if sheet.unknown:
            text = f"exercises that are not known here: {listed(sheet.unknown)}. {ADVICE}"
            if only or 2 * sheet.copies >= most:
                raise ValueError(f"the notebooks were handed out with {text}")
            warnings.append(f"A few notebooks were not marked on {text}")
        if sheet.others:
            warnings.append(
                f"{sheet.others} of the notebooks for {lesson} came with other exercises than the "
                f"rest. All were marked on {listed(sheet.ids)}."
            )
        ids |= set(sheet.ids) - set(sheet.unknown)
    if not ids:
        raise ValueError(f"the notebooks hold no exercise that is known here. {ADVICE}")
    return [exercise for exercise in catalog.values() if exercise.id in ids], warnings


class Sheet(NamedTuple):
    ids: Sequence[str]
    unknown: Sequence[str] = ()
    copies: int = 0
    others: int = 0  # copies that list other exercises


def _sheets_set(notebooks: Sequence[Notebook], catalog: Catalog) -> dict[str, Sheet]:
    """By lesson, judged by the surest sign that anybody left."""
    copies = defaultdict(list)
    for notebook in (notebook for notebook in notebooks if notebook.exercises):
        lessons = sorted(_lessons_named(notebook, catalog))
        for lesson in [notebook.lesson] if notebook.lesson else lessons or [""]:
            copies[lesson].append(notebook)
    if copies:
        return {lesson: _sheet(lesson, copies[lesson], catalog) for lesson in copies}
    # Some editors drop all metadata, but the cells that check the answers remain.
    seen = {id for one in notebooks for cell in one.cells for id in CHECK_CALL.findall(cell.source)}
    seen = seen or {exercise.id for one in notebooks for exercise in _answered(one, catalog)}
    lessons = sorted({catalog[id].lesson for id in seen if id in catalog})
    unknown = sorted(seen - catalog.keys()) if any(map(_loads_a_file, notebooks)) else []
    return {x: Sheet(_completed(x, seen, catalog), unknown) for x in lessons or [""] * len(unknown)}


def _sheet(lesson: str, copies: Sequence[Notebook], catalog: Catalog) -> Sheet:
    """What most copies list, so that no one student changes what the class is marked on."""
    votes = Counter(copy.listed for copy in copies if copy.listed)
    most = max(votes.values(), default=0)
    ids = list(dict.fromkeys(id for ids, count in votes.items() if count == most for id in ids))
    if not ids:
        seen = {id for copy in copies for id in copy.exercises}
        ids = [*_completed(lesson, seen, catalog), *sorted(seen - catalog.keys())]
    unknown = [id for id in ids if id not in catalog or lesson not in (catalog[id].lesson, "")]
    # A teacher's exercise may have the id of one of ours.
    is_teachers = 2 * sum(map(_loads_a_file, copies)) > len(copies)
    if is_teachers and not unknown and all(is_bundled(catalog[id]) for id in ids):
        unknown = ids
    others = sum(count for listing, count in votes.items() if set(listing) != set(ids))
    return Sheet(ids, unknown, len(copies), others)


def _completed(lesson: str, seen: Collection[str], catalog: Catalog) -> list[str]:
    """Cells may have been deleted. But a sheet has either all of our exercises or none."""
    members = [exercise for exercise in catalog.values() if exercise.lesson == lesson]
    has_ours = any(is_bundled(exercise) and exercise.id in seen for exercise in members)
    return [exercise.id for exercise in members if has_ours or not is_bundled(exercise)]


def _loads_a_file(notebook: Notebook) -> bool:
    return any(LOAD_CALL.search(cell.source) for cell in notebook.cells)


def _no_such(word: str, catalog: Catalog, lessons: list[str], sheets: dict[str, Sheet]) -> str:
    if unknown := [id for sheet in sheets.values() for id in sheet.unknown]:
        advice = f"The notebooks name {listed(unknown)}. {ADVICE}"
    elif close := difflib.get_close_matches(word, [*catalog, *lessons], n=1):
        advice = f"Did you mean {close[0]}?"
    else:
        advice = f"Lessons: {', '.join(lessons)}."
    return f"there is no lesson or exercise called {word}. {advice}"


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
