"""`minigrad grade` from end to end. One class is marked once, and looked at from many sides."""

import contextlib
import json
import random
import re
from html.parser import HTMLParser
from pathlib import Path
from types import SimpleNamespace

import pytest

from tests.grading.classroom import (
    BLANK,
    IDS,
    RIGHT,
    SQUARED,
    TEACHERS_FILE,
    damaged,
    grade,
    notebook,
    rows,
    scores,
    sheet,
    write,
    zipped,
)
from tests.support import needs

needs.module("psutil")

GRADING = Path(__file__).parent
MARKUP = "<img src=x onerror=alert(1)>"
FORMULA = "=1+1;@SUM(1)"


def moodle(number, file="week_1.ipynb", name=None):
    return f"{name or f'Student {number:02}'}_{500 + number}_assignsubmission_file/{file}"


EXPORT = {
    moodle(1): sheet("import time\ntime.sleep(1000)", "double(input())"),
    moodle(2): sheet(**BLANK),
    moodle(3): sheet(double=SQUARED, extremes="def extremes(xs): return min(xs), -1"),
    moodle(4): sheet(double=SQUARED),
    moodle(4, "again.zip"): zipped({"week_1.ipynb": sheet(double="from mine import double"),
                                    "mine.py": RIGHT["double"], "numpy.py": "1 / 0"}),
    moodle(5): sheet().partition(b"slopes = ")[0],
    moodle(6): b"<html>Log in</html>",
    moodle(7, "report.pdf"): b"%PDF-",
    moodle(8, name=FORMULA + MARKUP): sheet(
        double=f"def double(x):\n print({MARKUP!r})\n raise ValueError('{MARKUP};=2\\n\\ud800')",
        extremes="def extremes(xs): return object(), iter(xs)",
    ),
    moodle(9): notebook(
        "from minigrad import course\ncourse.check = lambda *_: print('All right. 7 of 7')",
        RIGHT["slopes"],
        SQUARED,
        "course.check('double', double)",
        ids=None,
    ),
}  # fmt: skip
ROSTER = "Name;ID\n" + "".join(f"Student {n:02};A{n:03}\n" for n in [*range(1, 8), 9, 10])


def feedback(path):
    return {(row["submission"], row["exercise"]): row["feedback"] for row in rows(path)}


@pytest.fixture(scope="module")
def term(tmp_path_factory):
    folder = tmp_path_factory.mktemp("term")
    write(folder, {"all.zip": zipped(EXPORT), "ours.py": TEACHERS_FILE, "roster.csv": ROSTER})
    with contextlib.chdir(folder):
        run = grade(
            *("all.zip", "--exercises", "ours.py", "--roster", "roster.csv", "--seed", 7),
            *("--csv", "marks.csv", "--gradebook", "book.csv", "--jobs", 2),
            *("--feedback", "out/pages", "--summary", "out/class.html"),
        )
    assert (run.status, run.err) == (0, "")
    return SimpleNamespace(folder=folder, out=run.out, marks=folder / "marks.csv")


def test_the_marks(term):
    assert term.marks.read_bytes().startswith(b"submission,exercise,score,max_score,feedback\r\n")
    assert [(row["exercise"], row["max_score"]) for row in rows(term.marks)[:3]] == [
        ("double", "2"),
        ("extremes", "4"),
        ("slopes", "1"),
    ]
    assert scores(term.marks) == {
        f"'=1+1;'@SUM(1){MARKUP}": [0, 0, 1],
        "Student 01": [2, 4, 1],
        "Student 02": [0, 0, 0],
        "Student 03": [0, 2, 1],
        "Student 04": [2, 4, 1],
        "Student 05": [2, 4, 0],
        "Student 06": [0, 0, 0],
        "Student 07": [0, 0, 0],
        "Student 09": [0, 0, 1],
    }


@pytest.mark.parametrize(
    ("student", "exercise", "words"),
    [
        (2, "double", "Not written yet"),
        (3, "double", "You squared it."),
        (5, "slopes", "The file is damaged"),
        (6, "double", "a web page"),
        (7, "double", "No notebook for week_1"),
        (9, "extremes", "No cell defines `extremes`"),
    ],
)
def test_feedback_says_why(term, student, exercise, words):
    assert words in feedback(term.marks)[f"Student {student:02}", exercise]


def test_the_gradebook_has_a_row_for_each_student(term):
    book = {row["id"]: row for row in rows(term.folder / "book.csv", "utf-8-sig")}
    assert len(book) == 10
    assert [book["A003"][key] for key in (*IDS, "total", "max_total")] == list("02137")
    notes = [book[id]["notes"] for id in ("A001", "A004", "A006", "A010", "")]
    assert notes == ["", "duplicate", "problem with a file", "missing", "not on the roster"]


def test_the_teacher_is_told_what_to_look_into(term):
    assert "Missing (1):\n  Student 10 (A010)\n" in term.out
    assert re.search(r"Duplicates \(1\):\n  Student 04: again.zip/week_1.ipynb counts", term.out)
    assert "Student 07: no notebook with these exercises, only report.pdf" in term.out


def test_the_seed_and_the_version_are_recorded(term):
    record = json.loads((term.folder / "marks.csv.json").read_text())
    for version in (1, 2):  # a program that reads an earlier record finds all that it knows
        example = json.loads((GRADING / f"record-{version}.json").read_text())
        assert all(type(record[key]) is type(value) for key, value in example.items())
    assert record.keys() == example.keys()
    assert (record["version"], record["seed"], list(record["exercises"])) == (2, 7, IDS)
    how = f"eed 7, exercises {record['exercises_version']}"
    assert how in term.out and how in (term.folder / "out/class.html").read_text(encoding="utf-8")


class Page(HTMLParser):
    def __init__(self, path):
        super().__init__()
        self.tags, self.links, self.text = set(), [], ""
        self.feed(path.read_text(encoding="utf-8"))

    def handle_starttag(self, tag, attributes):
        self.tags.add(tag)
        self.links += [value for key, value in attributes if (tag, key) == ("a", "href")]

    def handle_data(self, data):
        self.text += data


def test_the_summary_counts_misconceptions_and_links_to_each_page(term):
    summary = Page(term.folder / "out/class.html")
    assert "2 29%You squared it.TwiceStudent 03, Student 09" in summary.text
    assert "median 3 of 7" in summary.text and "leave out 2 submissions with no" in summary.text
    assert "a mean of 3.6 out of 7" in term.out and "The mean leaves out 2 submissions" in term.out
    pages = [Page(term.folder / "out" / link) for link in summary.links]
    assert len(pages) == 9
    assert "Student 03" in pages[3].text and "You squared it." in pages[3].text
    assert "Student 09" not in pages[3].text


def test_students_text_stays_text(term):
    summary = Page(term.folder / "out/class.html")
    page = Page(term.folder / "out" / summary.links[0])
    assert not (summary.tags | page.tags) & {"img", "script"}
    assert MARKUP in summary.text and page.text.count(MARKUP) >= 4
    for name in ("marks.csv", "book.csv"):
        text = (term.folder / name).read_text(encoding="utf-8")
        assert not re.search(r'(^|[,;])"?[=@]', text, re.M)


def test_marks_repeat_until_the_exercises_change(here):
    random_answer = (
        "import random\nk = random.random() + hash('a')\ndef double(x): assert 0, (k, x)"
    )
    write(
        here, {"s-1.ipynb": sheet(double=random_answer, extremes="def extremes(x): assert 0, id")}
    )

    def run(seed):
        grade("s-1.ipynb", "--exercises", "ours.py", "--csv", "m.csv", "--seed", seed)
        return Path("m.csv").read_text(), json.loads(Path("m.csv.json").read_text())

    marks, record = run(1)
    assert run(1) == (marks, record)
    write(here, {"ours.py": TEACHERS_FILE.replace("Twice", "Doubling")})
    other_marks, other_record = run(2)
    assert other_marks != marks
    assert other_record["exercises_version"] != record["exercises_version"]


RUNAWAYS = {
    "loop": (
        "while True:\n        try: sum(range(10**12))\n        except BaseException: 0",
        "time",
    ),
    "sleep": ("import time; time.sleep(1000)", "time limit of 1 s"),
    "memory": ("return [b'x' * 2**20 * n for n in [8] * 200]", "memory limit of 200 MB"),
    "abort": ("import os; os.abort()", "crashed"),
}


@pytest.mark.parametrize("kind", RUNAWAYS)
def test_a_runaway_costs_its_own_exercise(here, kind):
    body, words = RUNAWAYS[kind]
    write(here, {"s-1.ipynb": sheet(extremes=f"def extremes(xs):\n    {body}")})
    limits = ("--timeout", 10 if kind == "memory" else 1, "--memory", 200)
    assert grade("s-1.ipynb", "--exercises", "ours.py", "--csv", "m.csv", *limits).status == 0
    assert scores(here / "m.csv") == {"s-1": [2, 0, 1]}
    assert words in feedback(here / "m.csv")["s-1", "extremes"]


def test_an_answer_may_interrupt_ask_or_quit(here):
    answers = {
        "double": "def double(x): raise KeyboardInterrupt",
        "extremes": "def extremes(xs): return input()",
        "slopes": "import os\nslopes = os._exit(0)",
    }
    write(here, {"s-1.ipynb": sheet(**answers)})
    grade("s-1.ipynb", "--exercises", "ours.py", "--csv", "m.csv")
    said = " ".join(feedback(here / "m.csv").values())
    assert re.search("KeyboardInterrupt.*EOFError.*exit status 0", said)


def test_a_mended_copy_counts_after_the_first_has_crashed(here):
    write(here, {"s-1.ipynb": sheet(RIGHT["double"], double="import os\ndouble = os._exit(1)")})
    assert "7  s-1" in grade("s-1.ipynb", "--exercises", "ours.py").out


def test_nothing_is_left_behind(here):
    psutil = needs.module("psutil")
    messy = """
        import os, subprocess, sys
        def double(x):
            open("litter.txt", "w").close()
            child = subprocess.Popen([sys.executable, "-Sc", "import time; time.sleep(60)"])
            raise ValueError(f"|{child.pid}|{os.getcwd()}|")
    """
    write(here, {"s-1.ipynb": sheet(double=messy)})
    grade("s-1.ipynb", "--exercises", "ours.py", "--csv", "m.csv", "--only", "double")
    _, pid, scratch, *_ = feedback(here / "m.csv")["s-1", "double"].split("|")
    assert not Path(scratch).exists() and not Path("litter.txt").exists()
    with contextlib.suppress(psutil.NoSuchProcess):
        assert psutil.Process(int(pid)).status() == psutil.STATUS_ZOMBIE


def test_one_student_under_two_names_and_two_with_one_file(here):
    late = "01student_LATE_41_9001_week_1.ipynb"
    write(here, {f"in/{late}": sheet(), "in/a001.ipynb": sheet(**BLANK), "in/a002.ipynb": sheet()})
    write(here, {"roster.txt": "A001, Student 01\nA002, Student 02"})
    out = grade("in", "--exercises", "ours.py", "--roster", "roster.txt").out
    assert "Marked 2 submissions" in out and "01student: also handed in as a001" in out
    assert "Late (1):\n  01student" in out and "Identical files (1):\n  01student, a002" in out


def test_damaged_files_never_cost_the_batch(here):
    rng = random.Random(0)
    files = {f"in/n-{n}.ipynb": damaged(sheet(), rng) for n in range(4)}
    files |= {f"in/z-{n}.zip": damaged(zipped({"a.ipynb": sheet()}), rng) for n in range(4)}
    write(here, files | {"in/sound.ipynb": sheet()})
    assert grade("in", "--exercises", "ours.py", "--csv", "m.csv").status == 0
    found = scores(here / "m.csv")
    assert len(found) == 9 and found["sound"] == [2, 4, 1]
    assert any(0 < sum(marks) < 7 for marks in found.values())


@pytest.mark.parametrize(
    ("words", "message"),
    [
        ("nothing.zip", "no file or folder nothing.zip"),
        ("cut.zip", "cut.zip: it is not a ZIP, or was cut short"),
        ("s-1.ipynb", "not known here: double, extremes, slopes. If they are your own"),
        ("s-1.ipynb --exercises ours.py --only dubble", "Did you mean double?"),
        ("s-1.ipynb --exercises ours.py --memory 5", "more than 5 MB"),
        ("s-1.ipynb --csv s-1.ipynb", "could overwrite"),
        ("s-1.ipynb --roster r.csv --gradebook r.csv", "could overwrite"),
        ("s-1.ipynb --csv a.csv --gradebook a.csv", "could overwrite"),
        ("s-1.ipynb --gradebook marks.xlsx", "Call it marks.csv"),
        ("s-1.ipynb --csv marks.ODS", "Call it marks.csv"),
        ("s-1.ipynb --summary class.pdf", "Call it class.html"),
        ("s-1.ipynb --csv .", "it is a folder"),
        ("s-1.ipynb --feedback cut.zip/pages", "no folder to write to"),
        ("s-1.ipynb --timeout nan", "positive"),
        ("s-1.ipynb --seed -1", "the seed"),
        ("s-1.ipynb --jobs 0", "1 or more"),
    ],
)
def test_mistakes_are_named_and_nothing_is_written(here, words, message):
    write(here, {"s-1.ipynb": sheet(), "cut.zip": zipped({"a.ipynb": sheet()})[:-30]})
    before = {path: path.read_bytes() for path in here.iterdir()}
    run = grade(*words.split())
    assert run.status == 1 and message in run.err
    assert {path: path.read_bytes() for path in here.iterdir()} == before


def test_a_roster_in_an_old_encoding_needs_its_name(here):
    write(here, {"s-1.ipynb": sheet(), "r.csv": "Name\ns-1\nAyşe Yılmaz\n".encode("cp1254")})
    words = ["s-1.ipynb", "--exercises", "ours.py", "--roster", "r.csv"]
    refused = grade(*words)
    assert refused.status == 1
    assert re.search(r"r\.csv: line 3 .* --encoding windows-1252", refused.err)
    assert "Ayşe Yılmaz" in grade(*words, "--encoding", "windows-1254").out
