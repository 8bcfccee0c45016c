"""The bundled exercises in the grader's hands, and the choice of what to mark."""

from dataclasses import replace

import pytest

from minigrad.cli.lessons import shipped_lessons
from minigrad.course import catalog, notebooks
from minigrad.course.grading import pages, records, sheets
from minigrad.course.grading.answers import Marker, Settings
from minigrad.course.grading.cells import Cell, read_notebook
from minigrad.course.grading.marking import Marked, Report, grade
from minigrad.course.grading.process import Cancelled
from minigrad.course.grading.slicing import readings
from minigrad.course.grading.statements import statements_of
from minigrad.course.grading.submissions import Submission
from minigrad.course.grading.uploads import Upload
from minigrad.course.grading.worker import run_program
from minigrad.course.source import PREAMBLE
from tests.grading.classroom import notebook, write
from tests.support import needs

CATALOG = catalog()
LESSONS = sorted({exercise.lesson for exercise in CATALOG.values()})


def exercises_of(lesson):
    return [exercise for exercise in CATALOG.values() if exercise.lesson == lesson]


def written(lesson, form):
    return notebooks.to_bytes(notebooks.notebook(exercises_of(lesson), form))


@pytest.mark.parametrize("lesson", LESSONS)
def test_every_solved_answer_is_found_without_running_a_check_or_a_training(lesson):
    cells = read_notebook(written(lesson, "solved")).cells
    statements = [statement for cell in cells for statement in statements_of(cell)]
    for exercise in exercises_of(lesson):
        program = readings(statements, exercise.answer_name, exercise.id, [])[0]
        assert {statement.cell.role for statement in program} <= {"setup", "given", "answer"}
        names = {"__name__": "__main__"}
        assert run_program(program, names) == [] and exercise.answer_name in names


def test_solved_notebooks_earn_all_and_untouched_ones_nothing(tmp_path):
    needs.module("psutil")
    first, second = LESSONS[:2]
    files = {f"s-1/exercises/{first}.ipynb": written(first, "solved")}
    files[f"s-2/exercises/{first}.ipynb"] = written(first, "starter")
    files[f"s-2/{first}.ipynb"] = notebook(exercises_of(first)[0].solved, ids=None)  # the lesson
    files[f"s-2/exercises/{second}.ipynb"] = written(second, "starter")
    report = grade([write(tmp_path, files)], Settings())
    points = sum(exercise.points for exercise in exercises_of(first))
    assert [marked.total for marked in report.marked] == [points, 0]
    assert {result.status for result in report.marked[1].results} == {"untouched"}
    assert report.warnings == [
        f"Few students worked on {second}. To leave that out, name the rest with --only."
    ]


def test_every_solved_notebook_earns_full_marks_when_confined(tmp_path):
    needs.module("psutil")
    files = {f"s-1/{lesson}.ipynb": written(lesson, "solved") for lesson in LESSONS}
    (marked,) = grade([write(tmp_path, files)], Settings()).marked
    assert len(marked.results) == len(CATALOG)
    assert [result.feedback for result in marked.results if not result.passed] == []


def test_the_lesson_in_place_of_its_exercises_is_named_and_not_marked(tmp_path):
    lesson = shipped_lessons() / "03_tensors.ipynb"
    write(tmp_path, {"s-1/renamed.ipynb": lesson.read_bytes(), "s-2/x.ipynb": notebook("pass")})
    report = grade([tmp_path], Settings(), only=["3"], lessons=[lesson])
    marked = report.marked[0]
    assert all("it is the lesson" in result.feedback for result in marked.results)
    assert records.flags_of(marked) == ["handed in the lesson"]
    assert "renamed.ipynb: it is the lesson" in report.notices()["Problems with files"][0]
    with pytest.raises(ValueError, match="it is the lesson"):
        grade([tmp_path / "s-1"], Settings(), lessons=[lesson])


def test_a_lesson_that_was_played_with_is_still_the_lesson_until_it_has_answers():
    lesson = read_notebook((shipped_lessons() / "03_tensors.ipynb").read_bytes())
    for added, expected in [("x = 1", "03_tensors"), (CATALOG["index_backward"].solved, "")]:
        copy = replace(lesson, cells=(*lesson.cells[2:], Cell(99, added)))
        assert sheets.lesson_copied(copy, {"03_tensors": lesson}, CATALOG) == expected


def test_a_cancelled_run_does_not_wait_for_its_worker():
    needs.module("psutil")
    marker = Marker(exercises := exercises_of(LESSONS[0]), Settings())
    marker.cancel.set()
    with pytest.raises(Cancelled):
        marker.mark((Cell(1, "pass"),), {}, exercises)


def test_a_sheet_is_recognised_without_its_metadata():
    exercise = exercises_of(LESSONS[2])[1]
    for source in (f'course.check("{exercise.id}", mine)', exercise.solved):
        bare = read_notebook(notebook(PREAMBLE, source, ids=None))
        assert sheets.exercises_to_mark([bare], CATALOG) == (exercises_of(LESSONS[2]), [])
    uploads = [Upload(("s-1", "mine.ipynb"), bare)]
    assert sheets.notebooks_for(LESSONS[2], uploads, CATALOG, LESSONS) == uploads
    assert sheets.notebooks_for(LESSONS[0], uploads, CATALOG, LESSONS) == []


def test_lessons_and_exercises_are_chosen_by_number_or_name():
    last = exercises_of(LESSONS[-1])[-1]
    chosen, _ = sheets.exercises_to_mark([], CATALOG, [last.id, "2", f"{LESSONS[0]}.ipynb"])
    assert chosen == [*exercises_of(LESSONS[0]), *exercises_of("02_backpropagation"), last]


def test_every_student_gets_a_page_of_their_own_on_any_system():
    names = ["a b", "A_B", "a/b", "../..", "CON", "é" * 300]
    report = Report([], Settings(), [Marked(Submission(name)) for name in names])
    stems = ["a_b", "A_B_2", "a_b_3", "submission", "CON_", "é" * 50]
    assert pages.page_names(report) == [f"{stem}.html" for stem in stems]
