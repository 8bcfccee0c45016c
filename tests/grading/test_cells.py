import json
import random

import pytest

from minigrad.course.grading.cells import read_notebook
from minigrad.course.grading.statements import statements_of
from tests.grading.classroom import IDS, RIGHT, damaged, notebook, sheet

SOURCES = list(RIGHT.values())


def sources(content):
    return [cell.source for cell in read_notebook(content).cells]


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_encodings_and_line_ends(encoding):
    text = notebook("x = 'très bien'").decode().replace("\n", "\r\n")
    assert sources(text.encode(encoding)) == ["x = 'très bien'"]
    assert read_notebook(text.encode(encoding)).damage is None


@pytest.mark.parametrize("encoding", ["utf-16-le", "cp1252"])
def test_another_encoding_is_not_guessed(encoding):
    with pytest.raises(ValueError, match=r"line \d+ is not UTF-8.*Save it as UTF-8"):
        read_notebook(notebook("x = 'très bien'").decode().encode(encoding))


def test_a_cut_inside_a_character_keeps_the_cells_before_it():
    content = notebook("x = 1", "y = 'è'")
    assert sources(content[: content.index("è".encode()) + 1]) == ["x = 1", ""]


def test_every_cut_keeps_the_cells_before_it():
    content = sheet()
    ends = [content.index(json.dumps(s.splitlines()[-1]).encode()) for s in SOURCES]
    ends = [content.index(b"\n   ]", end) + 5 for end in ends]
    for length in range(ends[0], len(content)):
        read = read_notebook(content[:length])
        whole = [source for source, end in zip(SOURCES, ends, strict=True) if end <= length]
        assert [cell.source for cell in read.cells if cell.source] == whole
        assert read.damage and read.exercises[0] == "double"


def test_a_merge_conflict_costs_its_own_cell():
    content = sheet().replace(b'    "def extremes', b'<<<<<<< HEAD\n    "def extremes')
    assert sources(content) == [RIGHT["double"], "", RIGHT["slopes"]]


@pytest.mark.parametrize(
    ("content", "reason"),
    [
        (b" \n", "empty"),
        (b"<!DOCTYPE html><html>", "a web page"),
        (b"%PDF-1.7\n\xe2\xe3", "a PDF"),
        (b'{"cells": 3}', "no code is left"),
        (b"[" * 100_000, "not a notebook"),
        (notebook("#" * (2**20 + 1)), "limit of 1,048,576"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_what_is_no_notebook_is_named(content, reason):
    with pytest.raises(ValueError, match=reason):
        read_notebook(content)


def test_values_of_the_wrong_type_are_passed_over():
    odd = [None, 3, {"cell_type": "code", "source": None, "metadata": {"minigrad": [1]}}]
    document = json.loads(sheet())
    document["cells"][1:1] = odd
    document["metadata"]["minigrad"]["exercises"] = [{}, "double"]
    read = read_notebook(json.dumps(document).encode())
    assert ([cell.number for cell in read.cells], list(read.exercises)) == ([1, 4, 5, 6], IDS)


@pytest.mark.parametrize("seed", range(3))
def test_damage_never_raises_anything_else_and_spares_most_cells(seed):
    rng, spared = random.Random(seed), 0
    for _ in range(300):
        try:
            cells = read_notebook(damaged(sheet(), rng)).cells
        except ValueError as error:
            assert str(error).startswith(("it is ", "line "))
            continue
        assert all(part.code or part.error for cell in cells for part in statements_of(cell))
        spared += sum(cell.source in SOURCES for cell in cells)
    assert spared > 300 * len(SOURCES) / 2
