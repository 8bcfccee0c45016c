import pytest

from minigrad.course.grading.matching import match
from minigrad.course.grading.roster import read_roster
from minigrad.course.grading.submissions import Submission

CANVAS = """Student,ID,SIS User ID,SIS Login ID,Section,Sheet 1 (77)
    Points Possible,,,,,10.00
"One, Étudiant",4401,A001,s-one,Class,
"Twin, Student",4402,A002,s-two,Class,
"Twin, Student",4403,A003,s-three,Class,
"Student, Test",4499,,f00d,Class,
"""
MOODLE = """Identifier,"Full name","Email address",Status,Grade
"Participant 501","Student One",s-one@example.org,Submitted,
"Participant 502","Student Twin",s-two@example.org,Submitted,
"Participant 503","Student Twin",s-three@example.org,,
"""


@pytest.fixture
def roster(tmp_path):
    def read(text, encoding="utf-8"):
        (tmp_path / "roster.csv").write_bytes(text.encode(encoding))
        return read_roster(tmp_path / "roster.csv", encoding if encoding == "cp1252" else None)

    return read


def student_of(roster, text, *account):
    return match([Submission(text, text, *account)], roster)[0].student


def found(*arguments):
    return (student := student_of(*arguments)) and student.id


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
@pytest.mark.parametrize(
    "text",
    [
        "Étudiant One\nStudent Two\n",
        "# autumn\r\nName\r\n\r\n Étudiant  One \r\nStudent Two",
        "name\nOne, Étudiant\nTwo, Student\n",
        "s-1,Étudiant,One\ns-2,Student,Two\n",
        "sep=;\nClass list;;\n;;\nVorname;Name;Matrikelnummer\nÉtudiant;One;1\nStudent;Two;2\n;;\n",
        "Last name\tFirst name\tGroup\nOne\tÉtudiant\tA\nTwo\tStudent\tA\n",
        "id,name\n1,Étudiant One\nid,name\n2,Student Two\n2,Student Two\nAs of the first week\n",
    ],
    ids=range(7),
)
def test_rosters_as_people_save_them(roster, text, encoding):
    one, two = (students := roster(text, encoding)).students
    for name in ("Étudiant One", "oneetudiant", "sheet3_etudiant-one_final"):
        assert student_of(students, name) is one
    assert student_of(students, "Two, Student") is two
    assert student_of(students, "Student Three") is None


def test_canvas_gradebook(roster):
    students = roster(CANVAS)
    assert len(students.students) == 3
    assert found(students, "oneétudiant", "4401", "Canvas") == "4401"
    assert found(students, "renamed", "4401", "Canvas") == "4401"
    assert found(students, "twinstudent", "4403", "Canvas") == "4403"
    assert found(students, "s-two") == found(students, "a002_sheet") == "4402"
    assert found(students, "Student Twin") is None
    assert found(students, "oneétudiant", "4477", "Canvas") is None


def test_moodle_worksheet(roster):
    students = roster(MOODLE)
    assert found(students, "Student Twin", "503", "Moodle") == "Participant 503"
    assert found(students, "Participant", "501", "Moodle") == "Participant 501"
    assert found(students, "s-two@example.org") == "Participant 502"
    assert found(students, "s-two") is None
    assert found(students, "Group B", "502", "Moodle") is None


def test_nobody_gets_another_students_marks(roster):
    students = roster("id,name\n1,Student One\n501,Student Two\nstudent-1,A\nstudent-11,B\n")
    assert found(students, "Somebody Else", "501", "Moodle") is None
    assert found(students, "Student One", "501", "Canvas") == "1"
    assert found(students, "Student One Junior", "7", "Moodle") is None
    assert found(students, "sheet_1") is found(students, "student-12") is None
    assert found(students, "student-1_1") == "student-1"


@pytest.mark.parametrize(
    ("text", "reason"),
    [("", "no students"), ("id,name\n", "no students"), ("PK\3\4xl/workbook", "Save it as CSV")],
)
def test_a_roster_that_is_none(roster, text, reason):
    with pytest.raises(ValueError, match=f"roster.csv.*{reason}"):
        roster(text)
