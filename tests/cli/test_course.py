import json
import shutil

import pytest

from minigrad import course
from minigrad.cli import lab, main
from minigrad.course import recording, registry
from minigrad.course.verifying import answer_from
from tests.support import needs
from tests.support.teacher import FILE, FILES, own

OWN = ["--exercises", str(FILE), "--no-bundled", "--lesson", "homework"]


def write(folder, *options):
    assert main(["course", str(folder), *options]) == 0
    return folder


def cells(path):
    notebook = json.loads(path.read_text(encoding="utf-8"))
    return {cell["id"]: "".join(cell["source"]) for cell in notebook["cells"]}


def contents(folder):
    return {path: path.read_bytes() for path in folder.rglob("*") if path.is_file()}


@pytest.fixture(scope="module")
def starters(tmp_path_factory):
    return write(tmp_path_factory.mktemp("starters"))


@pytest.fixture(scope="module")
def homework(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(recording, "SEEDS", 4)
        return write(tmp_path_factory.mktemp("homework"), *OWN) / "exercises"


def test_writes_the_lessons_and_valid_exercise_notebooks(starters):
    nbformat = needs.module("nbformat")
    assert (starters / "00_tour.ipynb").is_file()
    paths = sorted(starters.glob("exercises/*.ipynb"))
    assert {path.stem for path in paths} == {x.lesson for x in course.catalog().values()}
    for path in paths:
        notebook = nbformat.read(path, as_version=4)
        nbformat.validate(notebook)
        assert len(cells(path)) == len(notebook.cells)
        assert not any(cell.get("outputs") for cell in notebook.cells)


def test_the_two_sets_differ_in_the_answer_cells_alone(starters, tmp_path):
    solutions = write(tmp_path, "--solutions")
    for path in starters.glob("exercises/*.ipynb"):
        blank, solved = cells(path), cells(solutions / "exercises" / path.name)
        answers = {id for id in blank if id.endswith("-answer")}
        assert {id for id in solved if solved[id] != blank[id]} == answers
        for id in answers:
            exercise = course.catalog()[id.removesuffix("-answer")]
            assert (blank[id], solved[id]) == (exercise.starter, exercise.solved)
            assert not any(
                json.dumps(hint)[1:-1] in path.read_text("utf-8") for hint in exercise.hints
            )
        assert "SOLUTION" not in path.read_text(encoding="utf-8")


def test_a_teachers_solutions_reach_no_file(homework):
    names = ["homework.ipynb", "own_exercises_homework.py", "own_exercises_homework.results"]
    assert sorted(path.name for path in homework.iterdir()) == names
    handed_out = "".join((homework / name).read_text(encoding="utf-8") for name in names[:2])
    for secret in ["100480", "np.tanh", "lowered", "peak", "np.exp", "b.T", "done", ".sign()"]:
        assert secret in FILE.read_text(encoding="utf-8")
        assert secret not in handed_out


def test_the_checks_that_students_get_agree_with_the_teachers(homework):
    for copy in registry.read(homework / "own_exercises_homework.py"):
        original = own(copy.id.removeprefix("own_"))
        cells = [answer_from(original, cell) for cell in (original.solved, original.starter)]
        for answer in (*cells, *(known.answer for known in original.misconceptions)):
            ours, theirs = original.check(answer, recording.FIRST_SEED + 3), copy.check(answer, 3)
            assert (theirs.feedback, theirs.score) == (ours.feedback, ours.score)
            assert theirs.version == ours.version


def test_a_student_can_work_through_a_teachers_notebook(homework, tmp_path, monkeypatch):
    monkeypatch.chdir(shutil.copytree(homework, tmp_path / "mine"))
    monkeypatch.setattr(registry, "loaded", {})
    work = cells(homework / "homework.ipynb") | {"own_sign-answer": own("sign").solved}
    names = {}
    for id, text in work.items():
        if id.endswith(("setup", "-given", "-answer", "-check", "-assemble")):
            exec(text, names)
    assert names["mine"].yours == {"optimizer": "SignDescent"}
    assert eval(work["progress"], names).text.startswith("1 of 5 exercises passed, 2 of 10 points")


@pytest.mark.parametrize("stem", ["handed_out_v1", "handed_out_v2"])
def test_reads_results_of_every_version(tmp_path, stem):
    shutil.copy(FILES / f"{stem}.txt", tmp_path / f"{stem}.py")
    shutil.copy(FILES / f"{stem}.results", tmp_path)
    [exercise] = registry.read(tmp_path / f"{stem}.py")
    assert all(exercise.check(lambda x: x + x, seed) for seed in range(20))
    assert exercise.check(lambda x: x * x).misconceptions[0].message == "You squared it."
    (tmp_path / f"{stem}.results").write_bytes(b"cut short")
    with pytest.raises(ValueError, match="Get both files from your teacher again"):
        registry.read(tmp_path / f"{stem}.py")


def test_writing_again_changes_nothing_and_keeps_work(tmp_path, capsys):
    write(tmp_path, "--lesson", "11, tour")
    assert "  exercises/11_debugging.ipynb: 2 exercises" in capsys.readouterr().out
    assert [path.name for path in tmp_path.glob("exercises/*")] == ["11_debugging.ipynb"]
    assert {path.name[:2] for path in tmp_path.glob("*.ipynb")} <= {"00", "11"}
    (tmp_path / "exercises" / "11_debugging.ipynb").write_text("my work")
    before = contents(tmp_path)
    write(tmp_path, "--lesson", "11", "--lesson", "tour")
    assert contents(tmp_path) == before


@pytest.mark.parametrize(
    ("options", "message"),
    [
        (["--solutions"], "holds the students' notebooks. Name another folder"),
        (["--lesson", "99"], "there is no lesson 99"),
        (["--no-bundled"], "leaves no exercises"),
        (["--exercises", "absent.py"], "no file of exercises"),
        (["--exercises", "{folder}/mine.py"], "has your solutions, so keep it outside"),
    ],
)
def test_a_mistake_is_one_line_and_changes_nothing(starters, capsys, options, message):
    before = contents(starters)
    assert main(["course", str(starters), *(x.format(folder=starters) for x in options)]) == 1
    assert message in capsys.readouterr().err
    assert contents(starters) == before


def test_lab_brings_the_exercises_but_leaves_a_teachers_folder_alone(
    tmp_path, homework, monkeypatch
):
    needs.module("jupyterlab")
    monkeypatch.setattr(lab, "start_jupyterlab", lambda *arguments: None)
    assert main(["lab", str(tmp_path)]) == 0
    mine = tmp_path / "exercises" / "11_debugging.ipynb"
    assert "dense_lab-answer" in cells(mine)
    mine.write_text("my work")
    before = contents(tmp_path) | contents(homework.parent)
    assert main(["lab", str(tmp_path)]) == main(["lab", str(homework.parent)]) == 0
    assert contents(tmp_path) | contents(homework.parent) == before
