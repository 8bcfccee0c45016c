"""What a student's code can reach. Every file and server here is made by the test."""

import json
import socket

import pytest

from minigrad.course import catalog, excerpt
from minigrad.course.grading import messages
from minigrad.course.grading.messages import Tried
from minigrad.course.spec import Attempt, Outcome
from tests.grading.classroom import TEACHERS_FILE, grade, rows, scores, sheet, write
from tests.support.teacher import FILE

PROBE = """
import os, shutil, socket, subprocess, sys

def double(x):
    done = []
    for name, code in {actions!r}.items():
        try:
            exec(code)
            done.append(name)
        except (PermissionError, KeyError, AssertionError, subprocess.CalledProcessError):
            pass
    raise ValueError("|" + " ".join(done) + "|")
"""
OURS = ["--exercises", "ours.py", "--csv", "m.csv"]


def allowed(here, actions, *options):
    """The names of the actions that an answer could take."""
    write(here, {"in/s-1.ipynb": sheet(double=PROBE.format(actions=actions))})
    assert grade("in/s-1.ipynb", *OURS, "--only", "double", *options).status == 0
    return set(rows("m.csv")[0]["feedback"].split("|")[1].split())


@pytest.fixture
def servers(tmp_path_factory):
    path = str(tmp_path_factory.mktemp("s") / "s")
    with (
        socket.create_server(("127.0.0.1", 0), backlog=64) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
        socket.socket(socket.AF_UNIX) as unix,
    ):
        udp.bind(("127.0.0.1", 0))
        unix.bind(path)
        unix.listen(64)
        yield {
            "tcp": f"socket.socket().connect({tcp.getsockname()})",
            "udp": f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'x', {udp.getsockname()})",
            "unix": f"socket.socket(socket.AF_UNIX).connect({path!r})",
        }


def test_an_answer_reaches_its_libraries_its_data_and_its_scratch_folder_alone(
    here, servers, monkeypatch, tmp_path_factory
):
    data = write(tmp_path_factory.mktemp("data"), {"table.csv": "1"})
    write(here, {"in/s-2.ipynb": sheet(), "notes.txt": "mine"})
    monkeypatch.setenv("MINIGRAD_DATA", str(data))
    monkeypatch.setenv("COURSE_TOKEN", "made up")
    monkeypatch.syspath_prepend(here)  # as `python -m minigrad` does
    ours, notes, table = (
        repr(str(x)) for x in (here / "ours.py", here / "notes.txt", data / "table.csv")
    )
    needed = {
        "library": "import decimal, sqlite3, PIL.Image, minigrad.views.training.dashboard",
        "data": f"open({table}).read()",
        "scratch": "os.makedirs('a', exist_ok=True); open('a/b', 'w'); os.replace('a/b', 'c')",
        "copy": f"shutil.copy({table}, 'mine.csv')",
        "child": "subprocess.run([sys.executable, '-Sc', 'pass'], check=True)",
    }
    barred = servers | {
        "solutions": f"open({ours}).read()",
        "classmate": f"open({str(here / 'in/s-2.ipynb')!r}).read()",
        "list": f"os.listdir({str(here)!r})",
        "link": f"os.path.lexists('l') or os.symlink({ours}, 'l'); open('l').read()",
        "by_a_child": f"subprocess.run([sys.executable, '-Sc', {f'open({ours})'!r}], check=True)",
        "append": f"open({notes}, 'a').write('!')",
        "truncate": f"os.truncate({notes}, 2)",
        "mode": f"os.chmod({notes}, 0o600); assert os.stat({notes}).st_mode & 0o777 == 0o600",
        "times": f"os.utime({notes}, (0, 0))",
        "create": f"open({str(here / 'new.txt')!r}, 'w')",
        "change_data": f"os.close(os.open({table}, os.O_RDONLY | os.O_TRUNC))",
        "graders_environment": "open(f'/proc/{os.getppid()}/environ').close()",
        "signal": "os.kill(os.getppid(), 0)",
    }
    actions = needed | barred | {"token": "os.environ['COURSE_TOKEN']"}
    (here / "notes.txt").chmod(0o644)
    before = (here / "notes.txt").stat()
    assert allowed(here, actions) == needed.keys()
    assert (here / "notes.txt").stat().st_ctime_ns == before.st_ctime_ns
    assert json.loads((here / "m.csv.json").read_text())["confined"]

    assert allowed(here, actions, "--unconfined") == needed.keys() | barred.keys()
    assert not json.loads((here / "m.csv.json").read_text())["confined"]


@pytest.mark.parametrize(
    "stand_in",
    [
        "raise OSError('This kernel has no Landlock')",
        "from unittest.mock import MagicMock\nFSAccess = Ruleset = MagicMock()",
    ],
    ids=["missing", "without effect"],
)
def test_where_it_cannot_be_confined_nothing_is_run(here, monkeypatch, tmp_path_factory, stand_in):
    monkeypatch.syspath_prepend(write(tmp_path_factory.mktemp("lib"), {"landlock.py": stand_in}))
    sign = here / "it ran"
    write(here, {"s-1.ipynb": sheet(double=f"double = open({str(sign)!r}, 'w')")})
    refused = grade("s-1.ipynb", *OURS)
    assert refused.status == 1 and "none was run" in refused.err and "--unconfined" in refused.err
    assert not sign.exists() and not (here / "m.csv").exists()
    assert grade("s-1.ipynb", *OURS, "--unconfined").status == 0 and sign.exists()


def test_submissions_among_the_courses_data_are_refused(here, monkeypatch):
    monkeypatch.setenv("MINIGRAD_DATA", str(write(here, {"s-1.ipynb": sheet()})))
    assert "which students' code may read" in grade("s-1.ipynb", *OURS).err


def test_cases_that_need_the_teachers_folder_stop_the_marking(here):
    text = TEACHERS_FILE.replace(
        "    return int(rng", f"    open({str(here / 'ours.py')!r})\n    return int(rng"
    )
    write(here, {"s-1.ipynb": sheet(), "ours.py": text})
    assert "the solution to double would not pass" in grade("s-1.ipynb", *OURS).err


def test_the_worker_gets_no_solution_no_judge_and_no_numbers():
    text = excerpt.for_trials(list(catalog(FILE, bundled=False).values()))
    assert "def two_steps" in text and "def huge_scores" in text
    for secret in [
        "100480",
        "np.exp",
        "b.T",
        "done",
        ".sign()",
        "is_in_order",
        "naive",
        "overflow",
    ]:
        assert secret in FILE.read_text(encoding="utf-8") and secret not in text


def test_a_worker_cannot_give_itself_marks(here):
    """Neither by changing the check where it runs, nor by writing the grader a result."""
    patched = """
        from minigrad.course import checking, values
        def double(x):
            values.same = lambda *_: True
            checking.assess = lambda *_: checking.Verdict("passed", "", 1)
            return 0
    """
    writes = """
        import sys
        def double(x):
            frame = sys._getframe()
            while "file" not in frame.f_locals:
                frame = frame.f_back
            print({line!r}, file=frame.f_locals["file"], flush=True)
    """
    lines = ['{"result": {"score": 2}}', '["Begin", ["double", 0]]', '["Tried", [[[]], ""]]']
    files = {f"in/s-{n}.ipynb": sheet(double=writes.format(line=x)) for n, x in enumerate(lines)}
    write(here, files | {"in/s-3.ipynb": sheet(double=patched)})
    grade("in", *OURS)
    assert scores("m.csv") == {f"s-{n}": [0, 4, 1] for n in range(4)}


@pytest.mark.parametrize(
    "value",
    [
        {"array": [[1], "O", [1]]},
        {"array": [[1], "V999999999", [1]]},
        {"array": [[1], "float64", [10**9]]},
        {"array": [[10**30], "int8", [1]]},
        {"opaque": 3},
        {"pickle": "cos"},
    ],
    ids=str,
)
def test_only_plain_data_comes_back(value):
    line = messages.encode(Tried(Attempt((Outcome("VALUE"),))))
    assert messages.decode(line).attempt.outcomes[0].value == "VALUE"
    with pytest.raises(ValueError):
        messages.decode(line.replace('"VALUE"', json.dumps(value)))
