"""Mark a class: match the submissions to the roster, mark each, and note what needs a look."""

import os
import threading
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field, replace
from pathlib import Path

from minigrad.course import Exercise, Result, catalog
from minigrad.course.grading import sheets
from minigrad.course.grading.answers import Settings, mark_notebook
from minigrad.course.grading.cells import Notebook, read_notebook
from minigrad.course.grading.roster import Student, candidates
from minigrad.course.grading.submissions import MOODLE, Submission, collect
from minigrad.course.grading.uploads import Upload
from minigrad.course.style import plural

MAX_VERSIONS = 10  # of one sheet from one student
MAX_JOBS = 8  # unless more are asked for, since each may take the whole memory limit


@dataclass
class Marked:
    """One student's marks."""

    submission: Submission
    student: Student | None = None
    results: list[Result] = field(default_factory=list)
    counted: list[Upload] = field(default_factory=list)  # the notebook that counts for each sheet
    duplicates: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    not_on_roster: str = ""  # why
    sent_the_lesson: bool = False  # in place of its exercises

    @property
    def name(self) -> str:
        return self.submission.name

    @property
    def total(self) -> float:
        return round(sum(result.score for result in self.results), 2)

    @property
    def is_late(self) -> bool:
        return any(upload.late for upload in self.counted or self.submission.uploads)


@dataclass
class Report:
    exercises: list[Exercise]
    settings: Settings
    marked: list[Marked]
    missing: list[Student] = field(default_factory=list)
    warnings: list[str] = field(default_factory=list)

    @property
    def max_total(self) -> float:
        return round(sum(exercise.points for exercise in self.exercises), 2)

    @property
    def with_work(self) -> list[Marked]:
        """Those whom the class's figures are about. Without a notebook, a 0 tells nothing."""
        return [marked for marked in self.marked if marked.counted] or self.marked

    @property
    def left_out(self) -> str:
        count = len(self.marked) - len(self.with_work)
        return f"{plural(count, 'submission')} with no exercise notebook" if count else ""

    def notices(self) -> dict[str, list[str]]:
        """What the teacher should look at, by heading."""
        marked = self.marked
        lists = {
            "Check": self.warnings,
            "Missing": [student.label for student in self.missing],
            "Duplicates": [f"{m.name}: {text}" for m in marked for text in m.duplicates],
            "Not on the roster": [
                f"{m.name}: {m.not_on_roster}" for m in marked if m.not_on_roster
            ],
            "Identical files": self._identical(),
            "Late": [m.name for m in marked if m.is_late],
            "Problems with files": [f"{m.name}: {text}" for m in marked for text in m.problems],
        }
        return {heading: lines for heading, lines in lists.items() if lines}

    def _identical(self) -> list[str]:
        names: dict[str, list[str]] = defaultdict(list)
        for marked in self.marked:
            for upload in marked.counted if marked.total else ():
                if upload.notebook and marked.name not in names[upload.notebook.checksum]:
                    names[upload.notebook.checksum].append(marked.name)
        return list(dict.fromkeys(", ".join(same) for same in names.values() if len(same) > 1))


def grade(
    paths: Sequence[Path],
    settings: Settings,
    *,
    only: Sequence[str] = (),
    roster: Sequence[Student] | None = None,
    jobs: int | None = None,
    lessons: Collection[Path] = (),
    ignored: Collection[Path] = (),
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Report:
    """`lessons` are the other notebooks that every student got. They hold no answers."""
    known = catalog(*settings.exercise_files, bundled=settings.bundled)
    if copy := next((exercise.file for exercise in known.values() if exercise.recording), None):
        raise ValueError(f"{copy} is the students' copy. Mark with the one that has the solutions.")
    exercises = sheets.exercises_chosen(only, known)
    originals = {path.stem: read_notebook(path.read_bytes()) for path in lessons}
    names = {*originals, *(exercise.lesson for exercise in known.values())}
    submissions = [
        replace(one, uploads=[_unless_a_lesson(u, originals, known) for u in one.uploads])
        for one in collect(paths, names, ignored)
    ]
    uploads = [upload for submission in submissions for upload in submission.uploads]
    notebooks = [upload.notebook for upload in uploads if upload.notebook]
    if not notebooks:
        why = next((f" {u.path}: {_trouble(u)}." for u in uploads if _trouble(u)), "")
        raise ValueError(f"there is no notebook to mark in {_listed(map(str, paths))}.{why}")
    exercises = exercises or sheets.exercises_found(notebooks, known)
    unknown = sorted({id for notebook in notebooks for id in notebook.exercises} - known.keys())
    advice = "If they are your own, name their file with --exercises."
    if not exercises:
        named = f" They name {_listed(unknown)}." if unknown else ""
        raise ValueError(f"the notebooks hold no exercise that is known here.{named} {advice}")

    marked = _enrol(submissions, roster)
    report = Report(exercises, settings, marked)
    report.missing = [s for s in roster or () if all(m.student is not s for m in marked)]
    if unknown and not only:
        report.warnings.append(f"Unknown exercises were not marked: {_listed(unknown)}. {advice}")

    cancel = threading.Event()
    with ThreadPoolExecutor(jobs or min(_cores(), MAX_JOBS)) as pool:
        try:
            futures = [pool.submit(_mark, one, report, known, names, cancel) for one in marked]
            for done, future in enumerate(as_completed(futures), 1):
                future.result()
                on_progress(done, len(futures))
        finally:  # after Ctrl-C, this ends the workers
            cancel.set()
            pool.shutdown(cancel_futures=True)
    if not only:
        report.warnings += _rare_sheets(report)
    return report


def _unless_a_lesson(upload: Upload, lessons: dict[str, Notebook], known: sheets.Catalog) -> Upload:
    if upload.notebook and (lesson := sheets.lesson_copied(upload.notebook, lessons, known)):
        return replace(upload, notebook=None, lesson=lesson)
    return upload


def _trouble(upload: Upload) -> str | None:
    if upload.lesson:
        return "it is the lesson. The notebook to hand in is in the exercises folder"
    return upload.problem


def _cores() -> int:
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def _enrol(submissions: list[Submission], roster: Sequence[Student] | None) -> list[Marked]:
    """Submissions under several names that are one student's become one."""
    marked: list[Marked] = []
    for submission in submissions:
        found = candidates(submission, roster or ())
        if len(found) != 1:
            doubt = f"it could be {_listed(student.label for student in found)}"
            why = "" if roster is None else doubt if found else "no student's name or id fits"
            marked.append(Marked(submission, not_on_roster=why))
        elif same := next((other for other in marked if other.student is found[0]), None):
            uploads = same.submission.uploads + submission.uploads
            same.submission = replace(same.submission, uploads=uploads)
            same.duplicates.append(f"also handed in as {submission.name}")
        else:
            marked.append(Marked(submission, found[0]))
    return marked


def _mark(
    marked: Marked,
    report: Report,
    known: sheets.Catalog,
    lessons: Collection[str],
    cancel: threading.Event,
) -> None:
    uploads, seed = marked.submission.uploads, report.settings.seed
    marked.problems = [f"{_short(u)}: {u.problem}" for u in uploads if u.problem]
    unreadable = marked.problems[:3]
    for lesson in dict.fromkeys(exercise.lesson for exercise in report.exercises):
        exercises = [exercise for exercise in report.exercises if exercise.lesson == lesson]
        versions = sheets.notebooks_for(lesson, uploads, known, lessons)
        if not versions:
            instead = [f"{_short(u)}: {_trouble(u)}" for u in uploads if u.lesson == lesson][:1]
            marked.problems += instead
            marked.sent_the_lesson |= bool(instead)
            why = ". ".join([f"No notebook for {lesson} was found", *instead, *unreadable]) + "."
            marked.results += [exercise._zero("untouched", why, seed) for exercise in exercises]
            continue
        if len(versions) > MAX_VERSIONS:
            marked.problems.append(f"only {MAX_VERSIONS} of {len(versions)} versions were marked")
        attempts = [
            (upload, _results(upload, uploads, exercises, report.settings, cancel))
            for upload in versions[:MAX_VERSIONS]
        ]
        upload, results = max(attempts, key=lambda attempt: _merit(*attempt))
        marked.results += results
        marked.counted.append(upload)
        if len(attempts) > 1:
            others = _listed(_short(other) for other, _ in attempts if other is not upload)
            marked.duplicates.append(f"{_short(upload)} counts as the best, and not {others}")
        if upload.notebook and upload.notebook.damage:
            saved = f"{upload.notebook.damage}, and the cells that are left were marked"
            marked.problems.append(f"{_short(upload)}: {saved}")
    if not marked.counted and not marked.problems:
        files = _listed(_short(upload) for upload in uploads if not upload.is_folder)
        marked.problems.append(f"no notebook with these exercises, only {files or 'a folder'}")


def _results(
    upload: Upload,
    uploads: list[Upload],
    exercises: list[Exercise],
    settings: Settings,
    cancel: threading.Event,
) -> list[Result]:
    assert upload.notebook
    beside = {u.parts[-1][:-3]: u.module for u in uploads if u.parts[:-1] == upload.parts[:-1]}
    modules = {name: code for name, code in beside.items() if code and name.isidentifier()}
    found = mark_notebook(upload.notebook, modules, exercises, settings, cancel)
    damage = " The file is damaged, so the answer may have been lost." * bool(
        upload.notebook.damage
    )
    return [
        found[x.id]
        if x.id in found
        else x._zero("untouched", f"No cell defines `{x.answer_name}`.{damage}", settings.seed)
        for x in exercises
    ]


def _merit(upload: Upload, results: list[Result]) -> tuple[float, int, bool]:
    attempted = sum(result.status != "untouched" for result in results)
    return round(sum(result.score for result in results), 2), attempted, not upload.late


def _rare_sheets(report: Report) -> list[str]:
    """One student who hands in the wrong sheet would otherwise lower everybody's share."""
    lesson_of = {exercise.id: exercise.lesson for exercise in report.exercises}
    tried = Counter(dict.fromkeys(lesson_of.values(), 0))
    for marked in report.marked:
        tried.update({lesson_of[r.exercise] for r in marked.results if r.status != "untouched"})
    rare = [lesson for lesson, count in tried.items() if 2 * count < max(tried.values())]
    text = f"Few students worked on {_listed(rare)}. To leave that out, name the rest with --only."
    return [text] * bool(rare)


def _short(upload: Upload) -> str:
    """The path without the part that says whose it is."""
    mine = [place for place, part in enumerate(upload.parts[:-1]) if MOODLE.fullmatch(part)]
    return "/".join(upload.parts[(mine or [0])[0] + 1 :]) or upload.path


def _listed(names: Iterable[str], most: int = 6) -> str:
    names = list(names)
    return ", ".join(names[:most]) + (f" and {len(names) - most} more" if names[most:] else "")
