"""Mark a class: match the submissions to the roster, mark each, and note what needs a look."""

import os
import shlex
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Sequence
from concurrent.futures import ThreadPoolExecutor, as_completed
from dataclasses import dataclass, field, replace
from pathlib import Path

from minigrad.course import Exercise, Result, catalog
from minigrad.course.grading import matching, sheets
from minigrad.course.grading.answers import Answer, Marker, Settings
from minigrad.course.grading.cells import Notebook, read_notebook
from minigrad.course.grading.roster import Roster, Student
from minigrad.course.grading.submissions import MOODLE, Submission, collect, in_order
from minigrad.course.grading.uploads import Upload
from minigrad.course.style import listed, plural

MAX_VERSIONS = 10  # of one sheet from one student
MAX_JOBS = 8  # unless more are asked for, since each may take the whole memory limit


@dataclass
class Marked:
    """One student's marks."""

    submission: Submission
    student: Student | None = None
    answers: list[Answer] = field(default_factory=list)
    counted: list[Upload] = field(default_factory=list)  # the notebook that counts for each sheet
    duplicates: list[str] = field(default_factory=list)
    problems: list[str] = field(default_factory=list)
    doubt: str = ""  # why it went to nobody on the roster, and how to settle that
    is_assigned: bool = False  # by the teacher
    sent_the_lesson: bool = False  # in place of its exercises

    @property
    def name(self) -> str:
        return self.submission.name

    @property
    def results(self) -> list[Result]:
        return [answer.result for answer in self.answers]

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
    roster: Roster = field(default_factory=Roster)
    warnings: list[str] = field(default_factory=list)
    assigned: Sequence[tuple[str, str]] = ()

    @property
    def missing(self) -> list[Student]:
        served = {marked.student for marked in self.marked}
        return [student for student in self.roster.students if student not in served]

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
            "For you to decide": [f"{m.name}: {m.doubt}" for m in marked if m.doubt],
            "Missing": [student.label for student in self.missing],
            "Duplicates": [f"{m.name}: {text}" for m in marked for text in m.duplicates],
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
    roster: Roster | None = None,
    assigned: Sequence[tuple[str, str]] = (),
    for_system: str = "",
    jobs: int | None = None,
    lessons: Collection[Path] = (),
    ignored: Collection[Path] = (),
    on_progress: Callable[[int, int], None] = lambda done, total: None,
) -> Report:
    """`lessons` are the other notebooks that every student got. They hold no answers.

    `ignored` are the teacher's other files, and `for_system` is where the marks are to go back to.
    """
    # As in the students' notebooks, a teacher's exercise hides one of ours with its id.
    ids = catalog(bundled=settings.bundled) | catalog(*settings.exercise_files, bundled=False)
    known = dict(sorted(ids.items(), key=lambda item: item[1].lesson))
    if copy := next((exercise.file for exercise in known.values() if exercise.recording), None):
        raise ValueError(f"{copy} is the students' copy. Mark with the one that has the solutions.")
    originals = {path.stem: read_notebook(path.read_bytes()) for path in lessons}
    names = {*originals, *(exercise.lesson for exercise in known.values())}
    submissions = [
        replace(one, uploads=[_unless_a_lesson(u, originals, known) for u in one.uploads])
        for one in collect(paths, names, ignored, roster)
    ]
    uploads = [upload for submission in submissions for upload in submission.uploads]
    notebooks = [upload.notebook for upload in uploads if upload.notebook]
    if not notebooks:
        why = next((f" {u.path}: {_trouble(u)}." for u in uploads if _trouble(u)), "")
        raise ValueError(f"there is no notebook to mark in {listed(map(str, paths))}.{why}")
    exercises, warnings = sheets.exercises_to_mark(notebooks, known, only)
    if for_system == "Moodle":
        _require_moodles_numbers(submissions, roster or Roster())
    marked = _enrol(submissions, roster, assigned)
    report = Report(exercises, settings, marked, roster or Roster(), warnings, assigned)

    marker = Marker(exercises, settings, private=[*paths, *ignored])
    with ThreadPoolExecutor(jobs or min(_cores(), MAX_JOBS)) as pool:
        try:
            futures = [pool.submit(_mark, one, marker, known, names) for one in marked]
            for done, future in enumerate(as_completed(futures), 1):
                future.result()
                on_progress(done, len(futures))
        finally:  # after Ctrl-C, this ends the workers
            marker.cancel.set()
            pool.shutdown(cancel_futures=True)
    if not only:
        report.warnings += _rare_sheets(report)
    report.warnings += _borrowed_labs(report)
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


def _require_moodles_numbers(submissions: Sequence[Submission], roster: Roster) -> None:
    numbers = {one.number for one in submissions if one.system == "Moodle"} - {""}
    if roster.system != "Moodle" and not numbers:
        raise ValueError("--feedback-zip needs Moodle's ZIP, or its worksheet as the --roster.")
    if roster.system == "Moodle" and numbers and not numbers & roster.by_number.keys():
        raise ValueError(
            "the worksheet has none of the submissions' numbers, so it is another assignment's. "
            "Download the worksheet of this one."
        )


def _enrol(
    submissions: list[Submission], roster: Roster | None, assigned: Sequence[tuple[str, str]]
) -> list[Marked]:
    """Submissions under several names that are one student's become one."""
    if roster is None:
        return [Marked(submission) for submission in submissions]
    marked: list[Marked] = []
    for found in matching.match(submissions, roster, assigned):
        submission, student = found.submission, found.student
        if not student:
            marked.append(Marked(submission, doubt=_doubt(found)))
        elif same := next((other for other in marked if other.student is student), None):
            uploads = same.submission.uploads + submission.uploads
            same.submission = replace(same.submission, uploads=uploads)
            same.duplicates.append(f"also handed in as {submission.name}")
            same.is_assigned |= found.by == "teacher"
        else:
            marked.append(Marked(submission, student, is_assigned=found.by == "teacher"))
    shared = Counter(one.name for one in marked)
    for one in marked:
        if one.student and shared[one.name] > 1:  # partners
            one.submission = replace(one.submission, name=f"{one.name}, for {one.student.label}")
    return sorted(marked, key=lambda one: in_order(one.name))


def _doubt(found: matching.Match) -> str:
    def option(who: str) -> str:
        return f"--assign {shlex.quote(f'{found.submission.name}={who}')}"

    ways = [f"For {x.name}, add {option(x.email or x.id or x.name)}" for x in found.suggestions]
    return "\n".join([f"{found.doubt}.", *(ways[:6] or [f"If you know, add {option('ID')}"])])


def _mark(marked: Marked, marker: Marker, known: sheets.Catalog, lessons: Collection[str]) -> None:
    uploads, seed = marked.submission.uploads, marker.settings.seed
    marked.problems = [f"{_short(u)}: {u.problem}" for u in uploads if u.problem]
    unreadable = marked.problems[:3]
    for lesson in dict.fromkeys(exercise.lesson for exercise in marker.exercises.values()):
        exercises = [
            exercise for exercise in marker.exercises.values() if exercise.lesson == lesson
        ]
        versions = sheets.notebooks_for(lesson, uploads, known, lessons)
        if not versions:
            instead = [f"{_short(u)}: {_trouble(u)}" for u in uploads if u.lesson == lesson][:1]
            marked.problems += instead
            marked.sent_the_lesson |= bool(instead)
            why = ". ".join([f"No notebook for {lesson} was found", *instead, *unreadable]) + "."
            marked.answers += [Answer(x._zero("untouched", why, seed)) for x in exercises]
            continue
        if len(versions) > MAX_VERSIONS:
            marked.problems.append(f"only {MAX_VERSIONS} of {len(versions)} versions were marked")
        attempts = [
            (upload, _answers(upload, uploads, exercises, marker))
            for upload in versions[:MAX_VERSIONS]
        ]
        upload, answers = max(attempts, key=lambda attempt: _merit(*attempt))
        marked.answers += answers
        marked.counted.append(upload)
        if len(attempts) > 1:
            others = listed(_short(other) for other, _ in attempts if other is not upload)
            marked.duplicates.append(f"{_short(upload)} counts as the best, and not {others}")
        if upload.notebook and upload.notebook.damage:
            saved = f"{upload.notebook.damage}, and the cells that are left were marked"
            marked.problems.append(f"{_short(upload)}: {saved}")
    if not marked.counted and not marked.problems:
        files = listed(_short(upload) for upload in uploads if not upload.is_folder)
        marked.problems.append(f"no notebook with these exercises, only {files or 'a folder'}")


def _answers(
    upload: Upload, uploads: list[Upload], exercises: list[Exercise], marker: Marker
) -> list[Answer]:
    assert upload.notebook
    beside = [other for other in uploads if other.parts[:-1] == upload.parts[:-1]]
    # Of two uploads of one file, Canvas's name for the later has the higher number.
    beside.sort(key=lambda other: in_order(other.parts[-1].replace(".", " ")))
    modules = {x.module_name: x.module for x in beside if x.module and x.module_name.isidentifier()}
    found = marker.mark(upload.notebook.cells, modules, exercises)
    lost = " The file is damaged, so the answer may have been lost." * bool(upload.notebook.damage)
    seed = marker.settings.seed
    return [
        found.get(x.id)
        or Answer(x._zero("untouched", f"No cell defines `{x.answer_name}`.{lost}", seed))
        for x in exercises
    ]


def _merit(upload: Upload, answers: list[Answer]) -> tuple[float, int, bool]:
    results = [answer.result for answer in answers]
    attempted = sum(result.status != "untouched" for result in results)
    return round(sum(result.score for result in results), 2), attempted, not upload.late


def _rare_sheets(report: Report) -> list[str]:
    """One student who hands in the wrong sheet would otherwise lower everybody's share."""
    lesson_of = {exercise.id: exercise.lesson for exercise in report.exercises}
    tried = Counter(dict.fromkeys(lesson_of.values(), 0))
    for marked in report.marked:
        tried.update({lesson_of[r.exercise] for r in marked.results if r.status != "untouched"})
    rare = [lesson for lesson, count in tried.items() if 2 * count < max(tried.values())]
    text = f"Few students worked on {listed(rare)}. To leave that out, name the rest with --only."
    return [text] * bool(rare)


def _borrowed_labs(report: Report) -> list[str]:
    """With a friend's id, a student gets the bug that the friend has already found."""
    return [
        f"{marked.name}: {answer.result.exercise} was done with another student's id, "
        f"{answer.lab_id}."
        for marked in report.marked
        for answer in marked.answers
        if answer.lab_id and answer.result.score and (student := marked.student)
        if not student.is_known_as(answer.lab_id)
        if any(other.is_known_as(answer.lab_id) for other in report.roster.students)
    ]


def _short(upload: Upload) -> str:
    """The path without the part that says whose it is."""
    mine = [place for place, part in enumerate(upload.parts[:-1]) if MOODLE.fullmatch(part)]
    return "/".join(upload.parts[(mine or [0])[0] + 1 :]) or upload.path
