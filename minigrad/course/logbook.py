"""What a student has done so far: a small file beside the notebooks, and a view of it."""

import dataclasses
import itertools
import json
import sys
from collections.abc import Iterable
from html import escape
from pathlib import Path

from minigrad.course import style
from minigrad.course.exercise import Exercise
from minigrad.course.feedback import COLORS, SIGNS
from minigrad.runtime.files import write_atomically

FILE = ".minigrad-progress.json"
VERSION = 1

PLAIN_SIGNS = {"right": "[x]", "partly": "[~]", "wrong": "[~]", "blank": "[ ]"}  # for any console


@dataclasses.dataclass
class Entry:
    """One exercise. It has the title too, for notebooks that have not loaded a teacher's file."""

    title: str
    lesson: str
    points: float
    best: float = 0
    attempts: int = 0
    hints: int = 0

    @property
    def is_done(self) -> bool:
        return self.best >= round(self.points, 9)

    @property
    def outcome(self) -> str:
        if self.is_done:
            return "right"
        return "blank" if not self.attempts else "partly" if self.best else "wrong"


def folder() -> Path:
    """Beside the exercise notebooks, also for a lesson in the folder above them."""
    here = Path.cwd()
    return here / "exercises" if any(here.glob("exercises/*.ipynb")) else here


class Progress:
    """The progress file, as read just now. Trouble with it never stops a check."""

    def __init__(self) -> None:
        self.path = folder() / FILE
        self.entries: dict[str, Entry] = {}
        self.is_damaged = False
        self.save_error = ""
        try:
            data = json.loads(self.path.read_bytes())
            if data["version"] > VERSION:
                self.save_error = "a newer minigrad wrote it"
            else:
                self.entries = {id: _entry(**fields) for id, fields in data["exercises"].items()}
        except FileNotFoundError:
            pass
        except OSError as error:
            self.save_error = error.strerror or str(error)
        except (ValueError, LookupError, TypeError, AttributeError, OverflowError, RecursionError):
            self.is_damaged = True

    def of(self, exercise: Exercise) -> Entry:
        fresh = Entry(exercise.title, exercise.lesson, exercise.points)
        if old := self.entries.get(exercise.id):
            fresh.attempts, fresh.hints = old.attempts, old.hints
            fresh.best = round(old.best / old.points * exercise.points, 9)  # points may change
        self.entries[exercise.id] = fresh
        return fresh

    def save(self) -> None:
        data = {"version": VERSION, "exercises": {id: vars(x) for id, x in self.entries.items()}}
        try:
            if self.is_damaged:
                aside = self.path.replace(self.path.with_suffix(".damaged.json"))
                print(f"Your progress file was damaged. It is now {aside}.", file=sys.stderr)
            if not self.save_error:
                write_atomically(self.path, json.dumps(data, indent=1).encode())
        except OSError as error:
            self.save_error = error.strerror or str(error)
        if self.save_error:
            print(f"Progress is not saved in {self.path}: {self.save_error}.", file=sys.stderr)


def _entry(title: str, lesson: str, points: float, best: float, attempts: int, hints: int) -> Entry:
    if not (0 <= best <= points + 1e-9 < float("inf") and points > 0 and min(attempts, hints) >= 0):
        raise ValueError
    return Entry(str(title), str(lesson), float(points), float(best), int(attempts), int(hints))


def view(exercises: Iterable[Exercise]) -> style.Page:
    saved = Progress()
    earlier = dict(saved.entries)
    current = {exercise.id: saved.of(exercise) for exercise in exercises}
    everything = current | {id: x for id, x in earlier.items() if id not in current}
    handed_out = _handed_out(everything)
    entries = [
        x for id, x in everything.items() if id in handed_out or x.attempts or not handed_out
    ]
    entries.sort(key=lambda entry: entry.lesson)

    lines, rows = [], []
    for lesson, group in itertools.groupby(entries, lambda entry: entry.lesson):
        members, name = list(group), style.lesson_title(lesson)
        lines += [f"{name}: {_points(members)}", *(f"  {_label(x, PLAIN_SIGNS)}" for x in members)]
        head = f'<div style="white-space:nowrap"><b>{escape(name)}</b></div>'
        chips = " ".join(map(_chip, members))
        rows.append([head + _bar(members) + style.quiet(_points(members)), chips])
    done = f"{sum(x.is_done for x in entries)} of {style.plural(len(entries), 'exercise')} passed"
    todo = next((x for x in entries if not x.is_done), None)
    advice = f"Next: {todo.title}, in {todo.lesson}.ipynb." if todo else "Nothing is left to do."
    body = f'<div style="margin-bottom:6px">{escape(advice)}</div>'
    body += style.table(rows, "6px 20px 6px 0")
    return style.Page(
        "\n".join([f"{done}, {_points(entries)}", advice, "", *lines]),
        style.card(style.BLUE if todo else style.GREEN, done, _points(entries), body),
    )


def _handed_out(entries: dict[str, Entry]) -> set[str]:
    """A teacher may have set only some of the lessons, or only some of a lesson's exercises."""
    paths = list(folder().glob("*.ipynb"))
    ids = {id for path in paths for id in _listed_in(path)} & entries.keys()
    # A notebook that has lost its metadata still has its lesson's name.
    lessons = {path.stem for path in paths} - {entries[id].lesson for id in ids}
    return ids | {id for id, entry in entries.items() if entry.lesson in lessons}


def _listed_in(notebook: Path) -> set[str]:
    try:
        return set(json.loads(notebook.read_bytes())["metadata"]["minigrad"]["exercises"])
    except (OSError, ValueError, LookupError, TypeError, RecursionError):
        return set()


def _points(entries: list[Entry]) -> str:
    best, points = sum(x.best for x in entries), sum(x.points for x in entries)
    return f"{round(best, 2):g} of {style.plural(points, 'point')}"


def _label(entry: Entry, signs: dict[str, str]) -> str:
    label = f"{signs[entry.outcome]} {entry.title}"
    if entry.outcome in ("right", "blank"):
        return label
    return f"{label} ({entry.best:g} of {entry.points:g})"


def _bar(entries: list[Entry]) -> str:
    share = sum(x.best for x in entries) / sum(x.points for x in entries)
    track = f"width:140px;margin-top:4px;background-color:rgba({style.GREY},0.25)"
    filled = f"width:{share:.0%};height:6px;background-color:rgb({style.GREEN})"
    return f'<div style="{track}"><div style="{filled}"></div></div>'


def _chip(entry: Entry) -> str:
    tip = f"{style.plural(entry.attempts, 'check')}, {style.plural(entry.hints, 'hint')}"
    return style.chip(_label(entry, SIGNS), COLORS[entry.outcome], tip)
