"""The marks as files for other programs: two CSV tables, and the record that repeats them."""

import csv
import hashlib
import io
import json
import re
from collections.abc import Iterable, Sequence

from minigrad._version import __version__
from minigrad.course.grading.marking import Marked, Report

RECORD_VERSION = 2
LONGEST_CELL = 2000
# A spreadsheet runs what starts like a formula. Some split cells at a semicolon too.
FORMULA = re.compile(r"""(^|;)(?=[\s"]*[=+\-@＝＋－＠])""")
UNPRINTABLE = re.compile(r"[\0-\x1f\x7f-\x9f\ud800-\udfff]")
ADDRESS = re.compile(r" at 0x[0-9a-fA-F]+")  # in a repr; it differs from run to run


def marks_csv(report: Report) -> bytes:
    rows = [
        [marked.name, r.exercise, r.score, r.max_score, ADDRESS.sub("", r.feedback)]
        for marked in report.marked
        for r in marked.results
    ]
    return _csv([["submission", "exercise", "score", "max_score", "feedback"], *rows]).encode()


def gradebook_csv(report: Report) -> bytes:
    ids = [exercise.id for exercise in report.exercises]
    how = [report.settings.seed, version_of(report)]
    headings = ["student", "id", "submission", *ids, "total", "max_total", "notes"]
    rows: list[list[object]] = [[*headings, "seed", "version", "email"]]
    for marked in report.marked:
        who = marked.student
        # Among a roster's ids, the number of a stranger could be taken for somebody's.
        number = "" if marked.doubt else marked.submission.number
        names = [who.name, who.id] if who else [marked.name, number]
        scores: list[object] = [
            *(result.score for result in marked.results),
            marked.total,
            report.max_total,
        ]
        notes = ", ".join(flags_of(marked))
        rows.append([*names, marked.name, *scores, notes, *how, who.email if who else ""])
    for who in report.missing:
        scores = [*[""] * len(ids), 0, report.max_total]
        rows.append([who.name, who.id, "", *scores, "missing", *how, who.email])
    return _csv(rows).encode("utf-8-sig")  # without the mark, Excel garbles accents in names


def flags_of(marked: Marked) -> list[str]:
    flags = {
        "late": marked.is_late,
        "duplicate": marked.duplicates,
        "not on the roster": marked.doubt,
        "assigned": marked.is_assigned,
        "handed in the lesson": marked.sent_the_lesson,
        "problem with a file": marked.problems and not marked.sent_the_lesson,
    }
    return [flag for flag, holds in flags.items() if holds]


def record_json(report: Report) -> bytes:
    record = {
        "version": RECORD_VERSION,
        "minigrad": __version__,
        "seed": report.settings.seed,
        "seconds": report.settings.limits.seconds,
        "megabytes": report.settings.limits.megabytes,
        "confined": report.settings.confined,
        "exercises_version": version_of(report),
        "exercises": {exercise.id: exercise.version for exercise in report.exercises},
        "marked": {
            marked.name: {u.path: u.notebook.checksum for u in marked.counted if u.notebook}
            for marked in report.marked
        },
        "students": {
            marked.name: marked.student.label for marked in report.marked if marked.student
        },
        "assigned": report.assigned,
        "notices": report.notices(),
    }
    return (json.dumps(record, indent=1) + "\n").encode()


def version_of(report: Report) -> str:
    """One name for the exercises that were marked, as they were then."""
    versions = " ".join(f"{exercise.id}={exercise.version}" for exercise in report.exercises)
    return "v" + hashlib.sha256(versions.encode()).hexdigest()[:10]  # never read as a number


def _csv(rows: Iterable[Sequence[object]]) -> str:
    text = io.StringIO()
    csv.writer(text).writerows([_cell(value) for value in row] for row in rows)
    return text.getvalue()


def _cell(value: object) -> str:
    if isinstance(value, float):
        return f"{value:.10g}"
    return FORMULA.sub(r"\1'", UNPRINTABLE.sub(" ", str(value))[:LONGEST_CELL])
