"""Hand a teacher's checks to students without the solutions.

A check needs the results of the solution and of the wrong answers, not their code. So students get
the file with that code cut out, and beside it those results, recorded for a few seeds.
"""

import ast
import gzip
import json
import tokenize
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np

from minigrad.course import source
from minigrad.course.checking import Suite, trial_calls
from minigrad.course.exercise import Exercise
from minigrad.course.running import isolated
from minigrad.course.spec import Outcome, Recording
from minigrad.course.values import Opaque

FORMAT = 1
SEEDS = 20
SUFFIX = ".results"
WITHHELD = "SOLUTIONS_WITHHELD"


def for_students(exercises: Sequence[Exercise]) -> dict[str, bytes]:
    """The two files that stand in for the one that declares these exercises."""
    path = Path(exercises[0].file)
    with tokenize.open(path) as file:
        code = _without_solutions(file.read())
    results = {
        "version": FORMAT,
        "exercises": {exercise.id: _record(exercise) for exercise in exercises},
    }
    packed = gzip.compress(json.dumps(results).encode(), mtime=0)
    return {path.name: code.encode(), path.with_suffix(SUFFIX).name: packed}


def _record(exercise: Exercise) -> dict[str, Any]:
    by_seed = []
    with isolated():
        for seed in range(1 if exercise.is_by_hand else SEEDS):
            suite = Suite(exercise, seed)
            runs = [suite.expected, *(suite.outcomes(x.answer) for x in exercise.misconceptions)]
            by_seed.append([[[_pack(x.value), x.error, x.message] for x in run] for run in runs])
        return {"version": exercise.version, "calls": trial_calls(suite), "outcomes": by_seed}


def _without_solutions(text: str) -> str:
    """The file less its comments, its solutions and wrong answers, and what only they use."""
    tree = ast.parse(text)
    used_before = _names(tree)
    for node in ast.walk(tree):
        if isinstance(node, source.Definition) and _is_an_answer(node):
            _strip_body(node)
        elif isinstance(node, ast.Expr) and isinstance(node.value, ast.Call):
            _drop_numbers(node.value)
    while unused := [x for x in tree.body if _is_unused(x, used_before - _names(tree))]:
        tree.body = [statement for statement in tree.body if statement not in unused]
    return f"{ast.unparse(tree)}\n\n{WITHHELD} = True\n"


def _drop_numbers(call: ast.Call) -> None:
    kept = {"numbers": 0, "wrong_numbers": 2}.get(getattr(call.func, "attr", ""))
    if kept is not None:
        call.args = call.args[:kept]
        call.keywords = [word for word in call.keywords if word.arg != "answers"]
        call.keywords.append(ast.keyword("answers", ast.Dict([], [])))


def _names(tree: ast.AST) -> set[str]:
    return {x.id for x in ast.walk(tree) if isinstance(x, ast.Name) and type(x.ctx) is ast.Load}


def _is_an_answer(node: source.Definition) -> bool:
    return any(
        source.is_ours(decorator) and not ast.unparse(decorator).endswith(".given")
        for decorator in node.decorator_list
    )


def _strip_body(node: source.Definition) -> None:
    hole = ast.parse("raise NotImplementedError").body
    if isinstance(node, ast.FunctionDef):
        node.body = hole
        return
    node.body = [part for part in node.body if isinstance(part, ast.FunctionDef)] or [ast.Pass()]
    for method in node.body:
        if isinstance(method, ast.FunctionDef):
            method.body = hole


def _is_unused(statement: ast.stmt, unused: set[str]) -> bool:
    if isinstance(statement, source.Definition):
        declares = any(
            isinstance(getattr(d, "func", d), ast.Attribute) for d in statement.decorator_list
        )
        return statement.name in unused and not declares
    if isinstance(statement, ast.Assign | ast.AnnAssign):
        stored = [
            x for x in ast.walk(statement) if isinstance(x, ast.Name) and type(x.ctx) is ast.Store
        ]
        return bool(stored) and all(name.id in unused for name in stored)
    return False


def attach(exercises: Sequence[Exercise], path: Path) -> None:
    """Give exercises whose solutions were cut out their recorded results."""
    file = path.with_suffix(SUFFIX)
    try:
        results = json.loads(gzip.decompress(file.read_bytes()))
        if results["version"] != FORMAT:
            raise ValueError(
                f"its format is {results['version']}, and this minigrad reads {FORMAT}"
            )
        for exercise in exercises:
            recorded = results["exercises"][exercise.id]
            outcomes = [
                [[Outcome(_unpack(value), *error) for value, *error in run] for run in runs]
                for runs in recorded["outcomes"]
            ]
            exercise.recording = Recording(outcomes, recorded["calls"])
            exercise.version = recorded["version"]
    except (OSError, EOFError, zlib.error, ValueError, KeyError, TypeError) as error:
        raise ValueError(
            f"{path.name} needs {file.name} beside it, which cannot be read ({error}). "
            "Get both files from your teacher again."
        ) from None


def _pack(value: Any) -> Any:
    if isinstance(value, np.ndarray):
        return {"array": [value.ravel().tolist(), value.dtype.name, value.shape]}
    if isinstance(value, Opaque):
        return {"opaque": value.description}
    if isinstance(value, dict):
        return {"dict": {key: _pack(item) for key, item in value.items()}}
    if isinstance(value, tuple):
        return {"tuple": [_pack(item) for item in value]}
    return [_pack(item) for item in value] if isinstance(value, list) else value


def _unpack(value: Any) -> Any:
    match value:
        case {"array": [numbers, dtype, shape]}:
            return np.array(numbers, dtype).reshape(shape)
        case {"opaque": description}:
            return Opaque(description)
        case {"dict": items}:
            return {key: _unpack(item) for key, item in items.items()}
        case {"tuple": items}:
            return tuple(map(_unpack, items))
        case list():
            return list(map(_unpack, value))
    return value
