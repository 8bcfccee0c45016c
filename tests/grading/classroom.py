"""A teacher's file of three exercises, and ways to write what students hand in."""

import contextlib
import csv
import io
import json
import textwrap
import zipfile
from types import SimpleNamespace

from minigrad.cli import main

TEACHERS_FILE = """
import numpy as np
from minigrad.course import Exercise

doubling = Exercise("double", title="Twice", prompt="Return 2x.", lesson="week_1", points=2)

@doubling.solution
def double(x):
    return 2 * x

@doubling.cases(sizes=[1, 2], draws=2)
def numbers(rng, size):
    return int(rng.integers(3, 1000))

@doubling.misconception("You squared it.")
def squared(x):
    return x * x

ranging = Exercise(
    "extremes", title="Both ends", prompt="Ends.", lesson="week_1", points=4, parts=["low", "high"]
)

@ranging.given
def smallest(xs):
    return sorted(xs)[0]

@ranging.solution
def extremes(xs):
    return smallest(xs), float(np.max(xs))

@ranging.cases(sizes=[2, 3], draws=2)
def lists(rng, size):
    return rng.permutation(50)[:size].tolist()

by_hand = Exercise("slopes", title="By hand", prompt="Of 3a + 5b.", lesson="week_1", points=1)
by_hand.numbers({"a": 3, "b": 5})
"""
IDS = ["double", "extremes", "slopes"]
RIGHT = {
    "double": "def double(x):\n    return x + x",
    "extremes": "def extremes(xs):\n    return smallest(xs), np.max(xs)",
    "slopes": 'slopes = {"a": 3, "b": 5}',
}
BLANK = {
    "double": "def double(x):\n    # YOUR CODE HERE\n    raise NotImplementedError",
    "extremes": "def extremes(xs):\n    # YOUR CODE HERE\n    raise NotImplementedError",
    "slopes": 'slopes = {"a": ..., "b": ...}',
}
SQUARED = "def double(x):\n    return x ** 2"


def cell(source, answer_to=None):
    metadata = {"minigrad": {"role": "answer", "exercise": answer_to}} if answer_to else {}
    lines = textwrap.dedent(source).strip("\n").splitlines(keepends=True)
    return {"cell_type": "code", "metadata": metadata, "outputs": [], "source": lines}


def notebook(*cells, ids=IDS):
    """The bytes of a notebook, from cells or their sources."""
    document = {
        "cells": [cell(each) if isinstance(each, str) else each for each in cells],
        "metadata": {"minigrad": {"exercises": ids}} if ids else {},
        "nbformat": 4,
    }
    return json.dumps(document, indent=1, ensure_ascii=False).encode()


def sheet(*added, **answers):
    """Every answer is right unless it is given. `added` cells come last."""
    return notebook(*(cell(source, id) for id, source in (RIGHT | answers).items()), *added)


def zipped(files, method=zipfile.ZIP_DEFLATED):
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", method) as archive:
        for name, data in files.items():
            archive.writestr(zipfile.ZipInfo(name), data, method)
    return content.getvalue()


def write(folder, files):
    for name, content in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_bytes(content.encode() if isinstance(content, str) else content)
    return folder


def damaged(content, rng):
    if rng.random() < 0.3:
        return content[: rng.randrange(len(content))]
    changed = bytearray(content)
    for _ in range(rng.choice([1, 1, 3, 20])):
        at = rng.randrange(len(changed))
        changed[at : at + rng.choice([0, 1, 1, 1, 9])] = rng.randbytes(1)
    return bytes(changed)


def grade(*words):
    with (
        contextlib.redirect_stdout(io.StringIO()) as out,
        contextlib.redirect_stderr(io.StringIO()) as err,
    ):
        status = main(["grade", *map(str, words)])
    return SimpleNamespace(status=status, out=out.getvalue(), err=err.getvalue())


def rows(path, encoding="utf-8-sig"):
    with open(path, encoding=encoding, newline="") as file:
        return list(csv.DictReader(file))


def scores(path):
    found = {}
    for row in rows(path):
        found.setdefault(row["submission"], []).append(float(row["score"]))
    return found


def answered(handout, **answers):
    """The bytes of a notebook that was handed out, with these answers filled in."""
    document = json.loads(handout.read_bytes())
    for one in document["cells"]:
        about = one["metadata"]["minigrad"]
        if about["role"] == "answer" and about["exercise"] in answers:
            one["source"] = answers[about["exercise"]]
    return json.dumps(document).encode()
