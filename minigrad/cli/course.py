"""`minigrad course`: write the lessons and the exercise notebooks, for a class."""

import argparse
from collections import Counter
from pathlib import Path
from typing import Any

from minigrad.cli.lessons import LAB, deliver_all, edition_of, read_lessons, shipped_lessons

EDITIONS = {
    "starter": "the students' notebooks",
    "solved": "the solutions",
    "marked": "an assignment for nbgrader",
}


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "course",
        help="write the lessons and the exercise notebooks",
        description=(
            "Write the lessons to DIR, and the exercise notebooks to DIR/exercises, with no "
            "solution in them. A notebook that was changed there is never overwritten."
        ),
    )
    parser.add_argument("folder", metavar="DIR", type=Path)
    forms = parser.add_mutually_exclusive_group()
    forms.add_argument(
        "--solutions",
        dest="form",
        action="store_const",
        const="solved",
        help="fill in every answer",
    )
    forms.add_argument(
        "--nbgrader",
        dest="form",
        action="store_const",
        const="marked",
        help="write only the exercises, straight into DIR, as the source of an nbgrader assignment",
    )
    parser.add_argument(
        "--exercises",
        metavar="FILE",
        action="append",
        default=[],
        help="add the exercises of a Python file; may be repeated",
    )
    parser.add_argument(
        "--no-bundled", action="store_true", help="leave out minigrad's own exercises"
    )
    parser.add_argument(
        "--lesson",
        metavar="NAMES",
        type=comma_separated,
        action="extend",
        default=[],
        help="write only these lessons, by number or name, such as 3,4",
    )
    parser.set_defaults(run=run, form="starter")


def comma_separated(text: str) -> list[str]:
    return [word.strip() for word in text.split(",") if word.strip()] or [text]


def run(arguments: argparse.Namespace) -> int:
    from minigrad.course import catalog, handout
    from minigrad.course.grading.for_nbgrader import assignment_files
    from minigrad.course.style import plural

    folder, form = arguments.folder.expanduser().resolve(), arguments.form
    require_a_fit_folder(folder, form, arguments.exercises)
    if arguments.no_bundled and not arguments.exercises:
        raise ValueError("--no-bundled leaves no exercises. Add yours with --exercises FILE.")
    exercises = list(catalog(*arguments.exercises, bundled=not arguments.no_bundled).values())
    files = read_lessons(shipped_lessons(), folder)
    if arguments.lesson:
        names = {Path(name).stem for name in files if name.endswith(".ipynb")}
        chosen = choose(arguments.lesson, names | {exercise.lesson for exercise in exercises})
        files = {
            name: data for name, data in files.items() if Path(name).stem not in names - chosen
        }
        exercises = [exercise for exercise in exercises if exercise.lesson in chosen]
    lessons = sum(name.endswith(".ipynb") for name in files)
    if form == "marked":
        files, lessons = assignment_files(exercises), 0
    else:
        files |= handout.exercise_files(exercises, form)
    for note in deliver_all(files, folder, edition=form):
        print(note)
    print(
        f"{folder} holds {EDITIONS[form]}: {plural(lessons, 'lesson')}, and "
        f"{plural(len(exercises), 'exercise')} worth "
        f"{plural(sum(exercise.points for exercise in exercises), 'point')}."
    )
    for lesson, count in Counter(exercise.lesson for exercise in exercises).items():
        print(f"  {'exercises/' * (form != 'marked')}{lesson}.ipynb: {plural(count, 'exercise')}")
    return 0


def require_a_fit_folder(folder: Path, form: str, teachers_files: list[str]) -> None:
    """Solutions must never turn up among the notebooks that are handed out."""
    edition = edition_of(folder)
    if edition and form != ("starter" if edition == LAB else edition):
        held = EDITIONS.get(edition, "a student's notebooks")
        raise ValueError(f"{folder} holds {held}. Name another folder for {EDITIONS[form]}.")
    for file in teachers_files:
        if form != "solved" and Path(file).expanduser().resolve().is_relative_to(folder):
            raise ValueError(f"{file} has your solutions, so keep it outside {folder}.")


def choose(wanted: list[str], lessons: set[str]) -> set[str]:
    from minigrad.course.lessons import matching

    chosen: set[str] = set()
    for word in wanted:
        if not (matches := matching(word, lessons)):
            raise ValueError(f"there is no lesson {word}. There are {', '.join(sorted(lessons))}.")
        chosen.update(matches)
    return chosen
