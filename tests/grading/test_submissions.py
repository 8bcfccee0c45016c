import random
import zipfile

import pytest

from minigrad.course.grading import uploads
from minigrad.course.grading.submissions import collect
from tests.grading.classroom import damaged, sheet, write, zipped

WORK = sheet()


def owners(*paths):
    """Each submission's name, with the number of its notebooks."""
    found = collect(paths, ["week_1", "week_2"])
    return {s.name: sum(bool(upload.notebook) for upload in s.uploads) for s in found}


def problems(path):
    return [u.problem for s in collect([path], []) for u in s.uploads if u.problem]


LAYOUTS = {
    "loose notebooks": (["s-1.ipynb", "s-2.IPYNB", "README.md"], {"s-1": 1, "s-2": 1}),
    "one loose notebook": (["s-1.ipynb"], {"s-1": 1}),
    "saved again": (
        ["s-1.ipynb", "s-1 (1).ipynb", "s-1-Copy1.ipynb", "s-2.ipynb.txt"],
        {"s-1": 1, "s-1 (1)": 1, "s-1-Copy1": 1, "s-2": 1},  # only a roster tells that s-1 is one
    ),
    "not renamed": (["s-1.ipynb", "week_1.ipynb"], {"week_1": 1, "s-1": 1}),
    "attachments": (["week_1.ipynb", "week_1 (1).ipynb"], {"week_1": 1, "week_1 (1)": 1}),
    "folders": (
        ["s-1/a.ipynb", "s-2/x/y/week_1.ipynb", "s-3/a.pdf"],
        {"s-1": 1, "s-2": 1, "s-3": 0},
    ),
    "one folder": (["s-1/sheet/homework.ipynb"], {"s-1": 1}),
    "wrapped": (["x/y/s-1/a.ipynb", "x/y/s-2/a.ipynb", "notes.txt"], {"s-1": 1, "s-2": 1}),
    "nbgrader": (["submitted/s-1/ps1/week_1.ipynb"], {"s-1": 1}),
    "one student's course": (
        ["week_1.ipynb", "exercises/week_1.ipynb", "Untitled2.ipynb", "data/a.csv"],
        {"class": 3},
    ),
    "clutter": (
        [
            "s-1/a.ipynb",
            "s-1/.ipynb_checkpoints/a-checkpoint.ipynb",
            "s-1/._a.ipynb",
            "s-2/a.ipynb",
            "__MACOSX/s-1/a.ipynb",
            ".DS_Store",
        ],
        {"s-1": 1, "s-2": 1},
    ),
    "Moodle, in folders": (
        [
            "Student 01_501_assignsubmission_file_/week_1.ipynb",
            "Student 01_501_assignsubmission_onlinetext_/onlinetext.html",
            "Étudiant 02_502_assignsubmission_file/sub/a.ipynb",
            "Student 03_503_assignsubmission_onlinetext/onlinetext.html",
        ],
        {"Student 01": 1, "Student 03": 0, "Étudiant 02": 1},
    ),
    "Moodle, flat, with namesakes": (
        [
            "Participant_501_assignsubmission_file_week_1.ipynb",
            "Participant_502_assignsubmission_file_week_1.ipynb",
            "Default group_assignsubmission_file_week_1.ipynb",
        ],
        {"Default group": 1, "Participant (501)": 1, "Participant (502)": 1},
    ),
    "Canvas": (
        [
            "01student_4401_90001_week_1.ipynb",
            "01student_4401_90007_week_1-1.ipynb",
            "02student_LATE_4402_90002_hw_3_2048_final.ipynb",
            "03student_4403_text.html",
            "twin_4404_90004_week_1.ipynb",
            "twin_4405_90005_week_1.ipynb",
            "LATE_anon_a1B2c_90006_week_1.ipynb",
        ],
        {
            "01student": 2,
            "02student": 1,
            "03student": 0,
            "anon_a1B2c": 1,
            "twin (4404)": 1,
            "twin (4405)": 1,
        },
    ),
    "numbers that are not Canvas's": (
        ["s-1/hw_3_2048_final.ipynb", "s-2/hw_3_2048_final.ipynb", "s_03_01_sheet.ipynb"],
        {"s-1": 1, "s-2": 1, "s_03_01_sheet": 1},
    ),
}


@pytest.mark.parametrize("as_zip", [False, True], ids=["folder", "zip"])
@pytest.mark.parametrize("layout", LAYOUTS)
def test_files_find_their_students(tmp_path, layout, as_zip):
    names, expected = LAYOUTS[layout]
    files = dict.fromkeys(names, WORK)
    write(tmp_path, {"class.zip": zipped(files)}) if as_zip else write(tmp_path / "class", files)
    assert owners(tmp_path / ("class.zip" if as_zip else "class")) == expected


@pytest.mark.parametrize(
    ("names", "pattern", "expected"),
    [
        (["s-1/a.ipynb", "s-2/b.ipynb"], "*", ["s-1", "s-2"]),
        (["s-1/week_1.ipynb", "s-2/week_1 (2).ipynb"], "*/*", ["s-1", "s-2"]),
        (["s-1/exercises/week_1.ipynb", "s-1/exercises/week_2.ipynb"], "*/*/*", ["s-1"]),
        (["s-1/hw.ipynb", "s-2/hw.ipynb"], "*/*", ["s-1/hw", "s-2/hw"]),
        (
            ["a/s-1/x.ipynb", "a/s-10/x.ipynb", "b/s-2/x.ipynb", "b/s-1/x.ipynb"],
            "*",
            ["a/s-1", "b/s-1", "s-2", "s-10"],
        ),
        (
            ["S_7_assignsubmission_file/a.ipynb", "S_8_assignsubmission_file/a.ipynb"],
            "*",
            ["S (7)", "S (8)"],
        ),
    ],
)
def test_paths_from_a_shell_pattern(tmp_path, names, pattern, expected):
    write(tmp_path, dict.fromkeys(names, WORK))
    assert list(owners(*sorted(tmp_path.glob(pattern)))) == expected


def test_one_name_in_two_moodle_exports_may_be_two_people(tmp_path):
    for week in (1, 2):
        name = f"Student 01_{week}00_assignsubmission_file/week_{week}.ipynb"
        write(tmp_path, {f"{week}.zip": zipped({name: WORK})})
    assert owners(tmp_path / "1.zip", tmp_path / "2.zip") == {
        "Student 01 (100)": 1,
        "Student 01 (200)": 1,
    }


def test_zips_inside_an_export_are_opened_and_lateness_is_kept(tmp_path):
    inner = zipped({"work/week_1.ipynb": WORK, "__MACOSX/work/._week_1.ipynb": b"\0\5"})
    export = {"01student_LATE_41_9001_work.zip": inner, "02student_42_9002_work.zip": inner[:99]}
    late, cut = collect([write(tmp_path, {"all.zip": zipped(export)}) / "all.zip"], [])
    assert [(u.late, bool(u.notebook)) for u in late.uploads] == [(True, True)]
    assert (late.number, cut.name, cut.uploads[0].late) == ("41", "02student", False)
    assert "cut short" in cut.uploads[0].problem


def test_names_in_a_zip_lead_nowhere(tmp_path):
    names = ["../../s-1/a.ipynb", "/s-2/a.ipynb", "C:\\s-3\\a.ipynb", "s-4\\..\\a.ipynb"]
    write(tmp_path, {"in/class.zip": zipped(dict.fromkeys(names, WORK))})
    assert owners(tmp_path / "in/class.zip") == {"s-1": 1, "s-2": 1, "s-3": 1, "s-4": 1}
    assert [path.name for path in tmp_path.rglob("*")] == ["in", "class.zip"]


def test_utf8_names_without_their_flag(tmp_path):
    content = zipped({"XXXtudiant/a.ipynb": WORK}).replace(b"XXX", "e\u0301".encode())
    assert owners(write(tmp_path, {"a.zip": content}) / "a.zip") == {"étudiant": 1}


def test_links_out_of_the_folder_are_not_followed(tmp_path):
    write(tmp_path, {"solved/a.ipynb": WORK, "class/s-1/a.ipynb": WORK, "class/s-2/x.txt": ""})
    (tmp_path / "class/s-2/a.ipynb").symlink_to(tmp_path / "solved/a.ipynb")
    (tmp_path / "class/s-2/loop").symlink_to(tmp_path / "class")
    assert owners(tmp_path / "class") == {"s-1": 1, "s-2": 0}
    assert problems(tmp_path / "class") == ["it is a link, and was not followed"] * 2


def test_size_limits(tmp_path, monkeypatch):
    monkeypatch.setattr(uploads, "MAX_NOTEBOOK", 2 * uploads.MIB)
    monkeypatch.setattr(uploads, "MAX_INNER_ZIP", 3 * uploads.MIB)
    padded = WORK + b" " * (uploads.MIB + 1)
    deep = zipped({"b.zip": zipped({"c.zip": zipped({"a.ipynb": WORK})})})
    export = {
        "s-1/a.ipynb": WORK + b" " * 2 * uploads.MIB,
        "s-2/a.zip": zipped({f"{n}.ipynb": padded for n in range(3)}),
        "s-3/a.zip": deep,
        "s-4/a.zip": zipped({"a.ipynb": WORK}, zipfile.ZIP_BZIP2),
        "s-5/a.ipynb": padded,
    }
    path = write(tmp_path, {"class.zip": zipped(export)}) / "class.zip"
    assert owners(path) == {"s-1": 0, "s-2": 2, "s-3": 0, "s-4": 0, "s-5": 1}
    reasons = ["limit of 2 MiB", "limit of 3 MiB", "3 deep", "unusual method"]
    assert [a in b for a, b in zip(reasons, problems(path), strict=True)] == [True] * 4


@pytest.mark.parametrize("seed", range(3))
def test_a_damaged_zip_is_reported_and_costs_nobody_else(tmp_path, seed):
    rng = random.Random(seed)
    whole = zipped({"a/week_1.ipynb": WORK, "a/in.zip": zipped({"b.ipynb": WORK}), "a/h.py": "x=1"})
    write(tmp_path, {"s-2/a.ipynb": WORK})
    reported = 0
    for _ in range(150):
        write(tmp_path, {"s-1.zip": damaged(whole, rng)})
        hurt, sound = collect([tmp_path], [])
        assert (hurt.name, sound.name, len(sound.uploads[0].notebook.cells)) == ("s-1", "s-2", 3)
        assert all(len(u.notebook.cells) == 3 for u in hurt.uploads if u.notebook)
        reported += any(upload.problem for upload in hurt.uploads)
    assert reported > 100
