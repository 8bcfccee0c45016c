"""Time `minigrad grade` on a class's varied submissions of one exercise notebook.

python benchmarks/grading.py [--students 100] [--lesson 03_tensors] [--keep DIR]

The class comes as Moodle's ZIP. Answers are right, untouched, deleted, mistyped, or one of the
exercise's known wrong answers. Cells are shuffled, and trainings and pictures are added. Of every
50 students, one has an endless loop, one fills the memory, one crashes Python, and one's file is
cut short. Every mark whose value is known in advance is checked.
"""

import argparse
import base64
import csv
import io
import os
import random
import re
import subprocess
import sys
import tempfile
import time
import zipfile
from pathlib import Path

from measure import machine

from minigrad.course import catalog, notebooks
from minigrad.course.source import source_of

TARGET_SECONDS = 120
RUNAWAYS = {
    7: "while True: pass",
    19: "kept = [b'x' * 2**24 * n for n in [1] * 1000]",
    31: "import os; os.abort()",
}
CUT_SHORT = 43
TRAINING = """%%time
model = nn.Linear(784, 10)
for step in range(10**6):
    model(mg.randn(64, 784)).sum().backward()"""


def wrong_answer(exercise, rng):
    known = rng.choice(exercise.misconceptions).answer
    if exercise.is_by_hand:
        return f"{exercise.answer_name} = {known!r}"
    text = f"{exercise.solved}\n{source_of(known, exercise.file)}"  # it may build on the solution
    text = re.sub(rf"(?<!\.)\b{exercise.answer_name}\b", "helper", text)
    return f"{text}\n{exercise.answer_name} = {known.__name__}"


def answer(exercise, skill, rng):
    """A cell's source, and the score that it must get, if that is known."""
    if rng.random() < skill:
        return exercise.solved, exercise.points
    slips = [exercise.starter, "", exercise.solved.replace(":", "", 1)]
    if exercise.misconceptions and rng.random() < 0.75:
        return wrong_answer(exercise, rng), None
    return rng.choice(slips), 0


def submission(number, exercises, rng):
    notebook, scores = notebooks.notebook(list(exercises.values()), "starter"), {}
    skill, unlucky = rng.uniform(0.3, 1), rng.choice(list(exercises))
    for cell in notebook["cells"]:
        about = cell["metadata"]["minigrad"]
        if about["role"] == "answer":
            exercise = exercises[about["exercise"]]
            cell["source"], scores[exercise.id] = answer(exercise, skill, rng)
            if exercise.id == unlucky and number % 50 in RUNAWAYS:
                name, body = exercise.answer_name, RUNAWAYS[number % 50]
                cell["source"] = f"def stuck():\n    {body}\n{name} = stuck()"
                scores[exercise.id] = 0
    picture = {"image/png": base64.b64encode(rng.randbytes(200_000)).decode()}
    outputs = [{"output_type": "display_data", "data": picture, "metadata": {}}]
    training = {"cell_type": "code", "metadata": {}, "outputs": outputs, "source": TRAINING}
    notebook["cells"].insert(rng.randrange(len(notebook["cells"])), training)
    if rng.random() < 0.2:
        rng.shuffle(notebook["cells"])
    content = notebooks.to_bytes(notebook)
    return (content[:-5000], {}) if number % 50 == CUT_SHORT else (content, scores)


def write_class(folder, students, exercises):
    rng, expected, export = random.Random(0), {}, io.BytesIO()
    with zipfile.ZipFile(export, "w", zipfile.ZIP_DEFLATED) as archive:
        for number in range(1, students + 1):
            name = f"student-{number:03}"
            content, expected[name] = submission(number, exercises, rng)
            archive.writestr(f"{name}_{7000 + number}_assignsubmission_file/work.ipynb", content)
    (folder / "class.zip").write_bytes(export.getvalue())
    names = [*expected, f"student-{students + 1:03}"]
    (folder / "roster.csv").write_text("\n".join(["name", *names]), encoding="utf-8")
    return expected


def run(folder, students, lesson):
    exercises = {id: exercise for id, exercise in catalog().items() if exercise.lesson == lesson}
    expected = write_class(folder, students, exercises)
    words = "class.zip --csv marks.csv --gradebook book.csv --feedback pages --summary class.html"
    command = [sys.executable, "-m", "minigrad", "grade", *words.split(), "--roster", "roster.csv"]
    before, start = os.times(), time.perf_counter()
    subprocess.run(command, cwd=folder, check=True, stdout=subprocess.DEVNULL)
    seconds, processor = time.perf_counter() - start, sum(os.times()[2:4]) - sum(before[2:4])

    with (folder / "marks.csv").open(encoding="utf-8", newline="") as file:
        rows = list(csv.DictReader(file))
    assert len(rows) == students * len(exercises)
    known = [r for r in rows if expected[r["submission"]].get(r["exercise"]) is not None]
    wrong = [r for r in known if float(r["score"]) != expected[r["submission"]][r["exercise"]]]
    assert not wrong, wrong
    print(machine())
    print(f"{students} submissions of {lesson}, {len(exercises)} exercises each")
    print(f"{len(known)} of the {len(rows)} marks were known in advance, and all are as expected")
    print(f"{seconds:.0f} s (target for 100: {TARGET_SECONDS} s), {processor:.0f} s of processor")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--students", type=int, default=100)
    parser.add_argument("--lesson", default="03_tensors")
    parser.add_argument("--keep", type=Path, metavar="DIR", help="work here, and keep the files")
    arguments = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        folder = arguments.keep or Path(scratch)
        folder.mkdir(parents=True, exist_ok=True)
        run(folder, arguments.students, arguments.lesson)


if __name__ == "__main__":
    main()
