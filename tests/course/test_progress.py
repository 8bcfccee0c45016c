import json
import shutil

import pytest

from minigrad import course
from minigrad.course import logbook, registry
from tests.support.teacher import FILE, FILES

RIGHT = {"parameters": 100480, "slope": 0.786, "sign": "positive"}


@pytest.fixture(autouse=True)
def file(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setattr(registry, "loaded", {})
    (tmp_path / "homework.ipynb").touch()
    course.load(FILE)
    return tmp_path / logbook.FILE


def test_keeps_the_best_result(file):
    course.check("own_count", dict.fromkeys(RIGHT, ...))
    assert not file.exists()
    course.check("own_count", RIGHT | {"slope": 1})
    assert "[~] Count and slope (2 of 3)" in course.progress().text
    course.check("own_count", RIGHT)
    course.check("own_count", RIGHT | {"slope": 1})
    assert course.progress().text.splitlines()[:2] == [
        "1 of 5 exercises passed, 3 of 10 points",
        "Next: Shares of a row, in homework.ipynb.",
    ]
    assert json.loads(file.read_text())["exercises"]["own_count"]["attempts"] == 3


def test_hints_come_one_at_a_time_also_after_a_restart():
    first = course.hint("own_shares")
    assert "at no cost" in first.html
    assert "exponent" not in first.text + first.html
    course.load(FILE)
    assert "hint 2 of 2" in course.hint("own_shares").text
    assert "2. Keep every exponent" in course.hint("own_shares").text
    assert "no hints" in course.hint("own_order").text


def test_reads_version_1_even_without_the_teachers_file(file):
    shutil.copy(FILES / "progress_v1.json", file)
    assert "hint 2 of 2" in course.hint("own_shares").text
    registry.loaded.clear()
    text = course.progress().text
    assert text.startswith("1 of 2 exercises passed, 3.93 of 5 points")


def test_a_lesson_sees_the_progress_of_the_exercises_below_it(tmp_path):
    (tmp_path / "exercises").mkdir()
    (tmp_path / "exercises" / "homework.ipynb").touch()
    shutil.copy(FILES / "progress_v1.json", tmp_path / "exercises" / logbook.FILE)
    assert "[x] Count and slope" in course.progress().text


@pytest.mark.parametrize(
    "damage",
    ["", "[]", "[" * 3000, '{"version": 1', '{"version": 1, "exercises": {"a": {"best": 1}}}'],
    ids=len,
)
def test_a_damaged_file_is_kept_aside(file, capsys, damage):
    file.write_text(damage)
    assert course.check("own_count", RIGHT)
    assert "damaged" in capsys.readouterr().err
    assert file.with_suffix(".damaged.json").read_text() == damage
    assert "[x] Count and slope" in course.progress().text


def test_a_newer_file_is_left_alone(file, capsys):
    file.write_text('{"version": 2}')
    assert course.check("own_count", RIGHT)
    assert "a newer minigrad wrote it" in capsys.readouterr().err
    assert file.read_text() == '{"version": 2}'


def test_a_failed_write_loses_nothing_and_stops_no_check(file, capsys, monkeypatch):
    def full_disk(descriptor):
        raise OSError(28, "No space left on device")

    shutil.copy(FILES / "progress_v1.json", file)
    monkeypatch.setattr("os.fsync", full_disk)
    assert course.check("own_count", RIGHT)
    assert "No space left" in capsys.readouterr().err
    assert file.read_bytes() == (FILES / "progress_v1.json").read_bytes()


def test_a_mistyped_id_gets_a_suggestion():
    with pytest.raises(ValueError, match="Did you mean 'own_shares'"):
        course.check("own_share", print)
    with pytest.raises(TypeError, match="in quotes"):
        course.hint(print)


def test_a_students_calls_do_nothing_while_marking(file, monkeypatch):
    monkeypatch.setenv("MINIGRAD_MARKING", "1")
    assert not course.check("own_shares", lambda x: pytest.fail("it ran"))
    assert course.hint("own_shares").text == course.progress().text == ""
    assert course.load("absent.py") == []
    mine = course.assemble({"SignDescent": lambda *_: pytest.fail("it ran")})
    assert mine.train() is mine.explain() is course.investigate(object) is None
    assert not file.exists()


def test_a_right_answer_that_marking_could_stop_is_told_so(monkeypatch):
    exercise = course.catalog()["shapes_by_hand"]
    for seconds in (1, 14):
        monkeypatch.setattr("time.thread_time", iter([0, seconds]).__next__)
        summary = course.check(exercise, exercise.reference).summary
        assert ("It took 14 s, and marking may stop it after 10 s." in summary) == (seconds == 14)
