"""The round trip through nbgrader's own commands and a real kernel."""

import csv
import json
import os
import shutil
import subprocess
import sys
import sysconfig

from minigrad.cli import main
from minigrad.course import catalog
from minigrad.course.grading.for_nbgrader import assignment_files
from tests.grading.classroom import RIGHT, SQUARED, TEACHERS_FILE, write
from tests.support import needs

# One process for all steps, since importing nbgrader takes longer than they do.
STEPS = """
import sys
from nbgrader.apps import NbGraderAPI
from nbgrader.apps.exportapp import ExportApp
api = NbGraderAPI()
if sys.argv[1] == "release":
    outcomes = [api.generate_assignment("ps1")]
else:
    outcomes = [api.autograde("ps1", student) for student in sys.argv[2:]]
    ExportApp.launch_instance([])
assert all(outcome["success"] for outcome in outcomes), outcomes
"""


def nbgrader(course, *words):
    folders = {name: str(course / ".home") for name in ("JUPYTER_CONFIG_DIR", "IPYTHONDIR")}
    folders |= {"JUPYTER_DATA_DIR": str(course / ".data")}
    kernel = {
        "argv": [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"],
        "display_name": "Python 3",
        "language": "python",
    }
    write(course, {".data/kernels/python3/kernel.json": json.dumps(kernel)})
    # nbgrader runs the program `alembic`, and the environment need not be activated.
    folders["PATH"] = os.pathsep.join([sysconfig.get_path("scripts"), os.environ["PATH"]])
    command = [sys.executable, "-c", STEPS, *words]
    done = subprocess.run(command, cwd=course, env=os.environ | folders, capture_output=True)
    assert done.returncode == 0, done.stderr.decode()


def hand_in(course, student, answers):
    folder = shutil.copytree(course / "release/ps1", course / "submitted" / student / "ps1")
    notebook = json.loads((folder / "week_1.ipynb").read_text(encoding="utf-8"))
    for cell in notebook["cells"]:
        about = cell["metadata"]["minigrad"]
        if about["role"] == "answer" and about["exercise"] in answers:
            cell["source"] = answers[about["exercise"]]
        elif about["role"] == "check":
            cell["source"] = "1.0"  # nbgrader puts the teacher's test back
    write(folder, {"week_1.ipynb": json.dumps(notebook)})


def test_nbgrader_and_minigrad_give_the_same_marks(tmp_path, monkeypatch):
    needs.module("psutil")
    needs.module("nbgrader")
    monkeypatch.chdir(write(tmp_path, {"ours.py": TEACHERS_FILE}))
    ours = ["--exercises", "ours.py", "--no-bundled"]
    assert main(["course", "source/ps1", "--nbgrader", *ours]) == 0
    nbgrader(tmp_path, "release")
    released = b"".join(path.read_bytes() for path in (tmp_path / "release/ps1").iterdir())
    for secret in (b"2 * x", b"np.max(xs)", b'"b\\": 5', b"marking_seed = 0"):
        assert secret in (tmp_path / "source/ps1/week_1.ipynb").read_bytes()
        assert secret not in released

    half_right = "extremes = lambda xs: (smallest(xs), -1)"
    hand_in(tmp_path, "s-1", RIGHT | {"double": SQUARED, "extremes": half_right})
    nbgrader(tmp_path, "mark", "s-1")
    with open("grades.csv", encoding="utf-8") as file:
        theirs = {r["student_id"]: (r["score"], r["max_score"]) for r in csv.DictReader(file)}
    assert theirs == {"s-1": ("3.0", "7.0")}  # none of 2, half of 4, and all of 1
    assert b"You squared it." in (tmp_path / "autograded/s-1/ps1/week_1.ipynb").read_bytes()

    assert main(["grade", "submitted", *ours, "--gradebook", "book.csv"]) == 0
    with open("book.csv", encoding="utf-8-sig") as file:
        assert {r["student"]: r["total"] for r in csv.DictReader(file)} == {"s-1": "3"}


def test_nbgrader_accepts_every_bundled_notebook_and_clears_its_solutions():
    nbformat = needs.module("nbformat")
    steps = needs.module("nbgrader.preprocessors")
    exercises, points = catalog(), 0
    for content in assignment_files(exercises.values()).values():
        notebook = nbformat.reads(content.decode(), as_version=4)
        for step in (steps.CheckCellMetadata, steps.ClearSolutions, steps.ClearHiddenTests):
            notebook, _ = step().preprocess(notebook, {})
        for cell in notebook.cells:
            points += cell.metadata.nbgrader.get("points", 0)
            assert ".train()" not in cell.source or cell.metadata.minigrad.role != "real"
            if cell.metadata.nbgrader.solution:
                starter = exercises[cell.metadata.minigrad.exercise].starter
                left = cell.source.replace("NotImplementedError()", "NotImplementedError")
                assert left.partition("\n# Answer above")[0].split() == starter.split()
    assert points == sum(exercise.points for exercise in exercises.values())
