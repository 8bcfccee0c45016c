"""Marks go back to Moodle and Canvas, in files that follow what their importers ask for."""

import csv
import io
import zipfile

import pytest

from minigrad.course.grading.exports import column_for_marks, export_in
from tests.grading.classroom import RIGHT, SQUARED, grade, rows, sheet, write, zipped

WORKSHEET = """\ufeffID,"Vollständiger Name",E-Mail-Adresse,Status,Bewertung,Bestwertung,\
"Bewertung kann geändert werden","Texteingabe online","Zuletzt geändert (Bewertung)"
Teilnehmer/in501,"Anna Müller",am@uni.example,Abgegeben,,"100,00",Ja,"a, b, c, d, e, f, g, h, i
=j, k, l, m, n, o, p, q, r, s",-
Teilnehmer/in502,"Anna Müller",am2@uni.example,Abgegeben,,"100,00",Ja,,-
Teilnehmer/in503,"Ben Okafor",bo@uni.example,"Keine Abgabe","40,00","100,00",Ja,,"1. Mai 2024"
"""
GRADEBOOK = """Student,ID,SIS User ID,SIS Login ID,Section,Sheet 1 (77),Sheet 2 (78),Current Score
,,,,,Manual Posting,,
    Points Possible,,,,,10.00,14.00,(read only)
"Doe, Jane",101,A001,jd,Class,9.00,,90.00
"Roe, Sam",102,A002,sr,Class,EX,,
"Student, Test",199,,f00d,Class,,,
"""
HELPED = sheet(double="import helpers\ndouble = helpers.double")
OURS = ["--exercises", "ours.py", "--roster", "r.csv"]


def table(text):
    return list(csv.reader(io.StringIO(text.removeprefix("\ufeff"))))


def test_moodles_worksheet_and_feedback_go_back(here):
    folder = "Anna Müller_502_assignsubmission_file"
    export = {
        "Anna Müller_501_assignsubmission_file_week_1.ipynb": HELPED,
        "Anna Müller_501_assignsubmission_file_helpers.py": RIGHT["double"],
        f"{folder}/week_1.ipynb": sheet(double=SQUARED + "  # <b>mine</b>"),
        "Cem Kaya_509_assignsubmission_file/week_1.pdf": b"%PDF",
    }
    write(here, {"all.zip": zipped(export), "r.csv": WORKSHEET})
    out = grade(
        "all.zip", *OURS, "--upload", "up.csv", "--feedback-zip", "f.zip", "--gradebook", "b.csv"
    ).out
    assert '2 marks in "Bewertung", scaled from 7 points to 100' in out
    expected = table(WORKSHEET)
    expected[1][4], expected[2][4] = "100,00", "71,43"
    assert table((here / "up.csv").read_text(encoding="utf-8")) == expected
    assert [row["email"].partition("@")[0] for row in rows("b.csv")] == ["am", "am2", "", "bo"]

    with zipfile.ZipFile("f.zip") as archive:
        # Moodle splits a folder's name at its underscores, and takes the second part.
        pages = {name.split("_")[1]: archive.read(name).decode() for name in archive.namelist()}
        assert f"{folder}/feedback.html" in archive.namelist()
    assert pages.keys() == {"501", "502"}
    assert "You squared it." in pages["502"] and "You squared it." not in pages["501"]
    assert "return x ** 2  # &lt;b&gt;mine&lt;/b&gt;" in pages["502"]


def test_canvass_export_goes_back(here):
    export = {
        "doejane_101_90001_week_1.ipynb": HELPED,
        "doejane_101_90002_helpers.py": "double = None",
        "doejane_101_90013_helpers-1.py": RIGHT["double"],
    }
    write(here, {"all.zip": zipped(export), "r.csv": GRADEBOOK})
    out = grade("all.zip", *OURS, "--upload", "up.csv", "--column", "Sheet 2").out
    assert "Left as they were: 1 student with no marked notebook" in out
    expected = table(GRADEBOOK)
    expected[3][6] = "14.00"
    assert table((here / "up.csv").read_text(encoding="utf-8")) == expected


@pytest.mark.parametrize(
    ("grades", "separator"), [(["", ""], ","), (["5.00", "5.00"], ","), (["", "7.00"], ";")]
)
def test_the_column_of_grades_is_found_whatever_it_holds(grades, separator):
    lines = ["Identifier,Status,Grade,Maximum Grade,Grade can be changed,Last modified (grade)"]
    lines += [f"Participant {n},Submitted,{x},20.00,Yes,-" for n, x in enumerate(grades, 501)]
    column = column_for_marks(export_in("\n".join(lines).replace(",", separator)), None)
    assert [row[2] for row in table(column.filled({"502": 3}, 4).decode())] == [
        "Grade",
        grades[0],
        "15.00",
    ]


@pytest.mark.parametrize(("maximum", "mark"), [("20", "15.00"), ("20,0", "15,00")])
@pytest.mark.parametrize("group", ["1.2", "3"])
def test_a_groups_name_is_not_taken_for_the_maximum(group, maximum, mark):
    lines = ["Identifier;ID number;Class;Status;Group;Grade;Maximum Grade;Can change;Modified", " "]
    lines += [f"Participant {n};9{n};{group};Submitted;{group};;{maximum};Yes;-" for n in (1, 2)]
    column = column_for_marks(export_in("\n".join(lines)), None)
    assert [row[5] for row in table(column.filled({"2": 3}, 4).decode())] == ["Grade", "", mark]


def test_canvass_maximum_is_found_by_its_row_and_a_missing_one_is_named(here):
    export = export_in(GRADEBOOK.replace("Points Possible", "Mögliche Punkte"))
    assert column_for_marks(export, "78").maximum == 14
    write(here, {"doejane_101_90001_week_1.ipynb": sheet()})
    write(here, {"r.csv": GRADEBOOK.replace("14.00", "")})
    out = grade("doejane_101_90001_week_1.ipynb", *OURS, "--upload", "up.csv", "--column", "78").out
    assert "out of 7 points, since the roster gives no maximum" in out


@pytest.mark.parametrize(
    ("roster", "options", "message"),
    [
        ("name\nJane Doe", "--upload up.csv", "Give that file as the --roster"),
        (GRADEBOOK, "--upload up.csv", "several assignments. Name one with --column: Sheet"),
        (GRADEBOOK, "--upload up.csv --column 79", "no assignment called 79"),
        (GRADEBOOK, "--column 77", "Add --upload"),
        (WORKSHEET, "--upload up.csv", "another assignment's"),
        (WORKSHEET, "--feedback-zip f.zip", "another assignment's"),
        (WORKSHEET.replace("100,00", "gut"), "--upload up.csv", "no maximum grade"),
        (WORKSHEET, "--upload r.csv", "could overwrite"),
        (WORKSHEET, "--feedback-zip other.zip", "could overwrite"),
        (WORKSHEET, "--feedback-zip pages", "Call it pages.zip"),
    ],
    ids=lambda value: value[-24:],
)
def test_what_could_not_be_uploaded_is_refused_before_marking(here, roster, options, message):
    export = zipped({"Anna Müller_7_assignsubmission_file/week_1.ipynb": sheet()})
    write(here, {"all.zip": export, "other.zip": export, "r.csv": roster})
    before = {path: path.read_bytes() for path in here.iterdir()}
    assert message in grade("all.zip", *OURS, *options.split()).err
    assert {path: path.read_bytes() for path in here.iterdir()} == before


def test_marking_again_leaves_no_stale_page(here):
    write(here, {"a.ipynb": sheet(), "b.ipynb": sheet(), "pages/mine.html": "<title>Feedback for "})
    for name in ("a.ipynb", "b.ipynb"):
        out = grade(name, "--exercises", "ours.py", "--feedback", "pages").out
    assert "removed 1 page of an earlier marking" in out
    assert sorted(path.name for path in (here / "pages").iterdir()) == ["b.html", "mine.html"]
