"""Every reader of files that we wrote, with sound files for it.

A reader here also puts its result to use, since a file that loads and then breaks is no result.
"""

import contextlib
import gzip
import io
import json
import struct
import zipfile
from collections.abc import Callable
from pathlib import Path
from typing import NamedTuple

import minigrad as mg
from minigrad.course import logbook
from minigrad.course.grading import roster, submissions

TESTS = Path(__file__).parents[1]
CHECKPOINTS = TESTS / "serialization" / "files"

IDX = struct.pack(">4B3I", 0, 0, 0x08, 3, 4, 5, 5) + bytes(range(100))
FLOAT_IDX = struct.pack(">4BI6f", 0, 0, 0x0D, 1, 6, *range(6))
TABLE = "width,height,colour,label\n" + "".join(
    f'{i}.5,{i * i},"{("red", "grün")[i % 2]}",{i % 3}\n' for i in range(12)
)
PROSE = "Über die Brücke, naïve café — “twelve” of 3.5 kinds.\r\n" * 6
ROSTER = "Name,ID,Email\n" + "".join(f"student-0{i},10{i},s{i}@example.org\n" for i in range(5))
ANSWER = {
    "cell_type": "code",
    "metadata": {"minigrad": {"role": "answer", "exercise": "double"}},
    "source": ["def double(x):\n", "    return 2 * x"],
    "outputs": [],
}
NOTEBOOK = json.dumps({"cells": [ANSWER], "metadata": {"minigrad": {"exercises": ["double"]}}})


class Reader(NamedTuple):
    read: Callable[[Path], object]
    files: Callable[[], dict[str, bytes]]  # by name


def kept(*paths):
    return lambda: {path.name: path.read_bytes() for path in paths}


def load_and_save_again(path):
    mg.save(mg.load(path, map_location="cpu"), path.with_name("again" + path.suffix))


def load_and_replay(path):
    run = mg.load_run(path)
    repr(run), run.history, [str(finding) for finding in run.findings]
    run.save(path.with_name("again.html"))
    mg.compare(run, run).save(path.with_name("again.html"))


def show_progress(path):
    with contextlib.chdir(path.parent):
        logbook.view([])
        if logbook.Progress().is_damaged:  # which a student is told, with no error
            raise ValueError(f"{path} is damaged")


def collect_submissions(path):
    """The grader lists what it cannot read, and goes on. Any error at all is a fault."""
    try:
        students = submissions.collect([path], lessons=["homework"])
    except ValueError as error:
        raise AssertionError(error) from error
    for upload in (upload for student in students for upload in student.uploads):
        if upload.problem:
            raise ValueError(f"{path}: {upload.problem}")


def zipped(files):
    archive = io.BytesIO()
    with zipfile.ZipFile(archive, "w") as writer:
        for name, data in files.items():
            writer.writestr(zipfile.ZipInfo(name), data, zipfile.ZIP_DEFLATED)
    return archive.getvalue()


def exports():
    own_zip = zipped({"exercises/homework.ipynb": NOTEBOOK, "exercises/helpers.py": "TWO = 2"})
    moodle = {
        "student-01_11_assignsubmission_file/homework.ipynb": NOTEBOOK,
        "student-02_12_assignsubmission_file/work.zip": own_zip,
    }
    return {"student-03.ipynb": NOTEBOOK.encode(), "export.zip": zipped(moodle)}


READERS = {
    "idx": Reader(
        mg.datasets.read_idx,
        lambda: {
            "bytes.idx": IDX,
            "floats.idx": FLOAT_IDX,
            "bytes.gz": gzip.compress(IDX, mtime=0),
        },
    ),
    "csv": Reader(
        lambda path: repr(mg.datasets.read_csv(path, target=-1, categorical=["colour"])),
        lambda: {
            "commas.csv": TABLE.encode(),
            "excel.csv": TABLE.replace(",", ";").replace(".", ",").encode("utf-8-sig"),
            "tabs.txt": TABLE.replace(",", "\t").encode("utf-16"),
            "commas.csv.gz": gzip.compress(TABLE.encode(), mtime=0),
        },
    ),
    "text": Reader(
        lambda path: mg.datasets.read_text(path).encode(),
        lambda: {f"{each}.txt": PROSE.encode(each) for each in ("utf-8", "utf-16", "utf-8-sig")},
    ),
    "json-checkpoint": Reader(load_and_save_again, kept(CHECKPOINTS / "version-1.json")),
    "safetensors": Reader(load_and_save_again, kept(CHECKPOINTS / "version-1.safetensors")),
    "run": Reader(
        load_and_replay, kept(*sorted(TESTS.glob("recording/training/run_version_*.json")))
    ),
    "progress": Reader(
        show_progress,
        lambda: {logbook.FILE: (TESTS / "course" / "files" / "progress_v1.json").read_bytes()},
    ),
    "submission": Reader(collect_submissions, exports),
    "roster": Reader(roster.read_roster, lambda: {"roster.csv": ROSTER.encode()}),
}
