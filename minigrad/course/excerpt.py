"""Write a new module that declares some of a teacher's exercises, without any answer.

It starts empty, and gets only what the cases, the trial and so on reach. Functions are copied as
source, and data as its value, so nothing else of the teacher's file comes along.
"""

import ast
import builtins
import contextlib
import copy
import functools
import inspect
import linecache
import math
import pkgutil
from collections.abc import Sequence
from types import FunctionType
from typing import Any

import numpy as np

from minigrad import Tensor
from minigrad.course.exercise import Exercise
from minigrad.course.grading.cells import Cell
from minigrad.course.grading.slicing import IMPORTS, Dependencies
from minigrad.course.grading.statements import DEFINITIONS, Statement, statements_of

DECLARATIONS = ("solution", "given", "misconception", "cases", "trial", "judge", "runs_as")
MAX_ELEMENTS = 200_000  # a larger array is made again, by the statement that made it
HEADER = '''"""Checks that minigrad wrote. They hold no solution."""

from __future__ import annotations

from minigrad.course import Exercise as _Exercise'''


class NoExpression(ValueError):
    """A value that cannot be written down."""


def for_trials(exercises: Sequence[Exercise]) -> str:
    """What it takes to run an answer: the cases, the trial and what is forbidden."""
    excerpt = Excerpt(exercises, with_prose=False)
    for exercise in exercises:
        excerpt.add_trial(exercise)
    return excerpt.text()


def for_students(exercises: Sequence[Exercise]) -> str:
    """That, and what it takes to give feedback and to run an answer for real."""
    excerpt = Excerpt(exercises, with_prose=True)
    for exercise in exercises:
        excerpt.add_trial(exercise)
        if exercise.judge_function:
            excerpt.declare(exercise, "judge({})", exercise.judge_function)
        for code, message, _ in exercise.misconceptions:
            name = code.partition("/")[2]
            excerpt.declare(exercise, "misconception({}, name={})(None)", message, name)
        for slot, adapt in exercise.adapters.items():
            excerpt.declare(exercise, "runs_as({})({})", slot, adapt)
    return excerpt.text()


class Excerpt:
    """The new module, so far. The exercises are from one file."""

    def __init__(self, exercises: Sequence[Exercise], with_prose: bool) -> None:
        self.exercises, self.with_prose = exercises, with_prose
        self.file, self.namespace = exercises[0].file, exercises[0]._namespace
        self.statements = statements_of(Cell(0, "".join(linecache.getlines(self.file))))
        self.graph = Dependencies(self.statements)
        self.nodes = [x for part in self.statements if part.node for x in ast.walk(part.node)]
        self.answers = [
            answer
            for exercise in self.namespace["__exercises__"]
            for answer in (exercise.reference, *(x.answer for x in exercise.misconceptions))
        ]
        self.blocks: dict[str, None] = {HEADER: None}
        self.declarations: list[str] = []
        self.defined: set[str] = set()
        self.variables: dict[int, str] = {}  # by the id of a function or an exercise

    def text(self) -> str:
        return "\n\n".join([*self.blocks, "\n".join(self.declarations)]) + "\n"

    def add_trial(self, exercise: Exercise) -> None:
        if exercise.is_by_hand:
            self.declare(exercise, "numbers({})", {})
            return
        parameters = inspect.signature(exercise.trial_function or exercise.reference).parameters
        names = ", ".join(x.name for x in parameters.values() if x.kind is not x.VAR_POSITIONAL)
        self.declare(exercise, f"solution(lambda {names}: None)")  # feedback names the inputs
        self.declare(exercise, "answer_name = {}", exercise.answer_name)
        for cases in exercise.generators:
            self.declare(exercise, "cases({}, sizes={}, draws={})", *cases)
        if exercise.trial_function:
            self.declare(exercise, "trial({})", exercise.trial_function)

    def declare(self, exercise: Exercise, template: str, *values: Any) -> None:
        try:
            line = f"{self.expression(exercise)}.{template.format(*map(self.expression, values))}"
        except ValueError as error:
            raise ValueError(
                f"the check of {exercise.id}, in {self.file}, cannot be handed out without the "
                f"solutions: {error}."
            ) from None
        self.declarations.append(line)

    def expression(self, value: Any) -> str:
        """Code for the value. What that code needs is added to the module."""
        self._refuse_answer(value, getattr(value, "__name__", "an answer"))
        kind = type(value)
        if value is None or kind in (bool, int, str, bytes, range):
            return repr(value)
        if kind is float:
            return repr(value) if math.isfinite(value) else f"float('{value}')"
        if kind in (list, tuple, set):
            items = [self.expression(item) for item in value]
            listed = ", ".join(sorted(items) if kind is set else items)
            if kind is tuple:
                return f"({listed},)" if len(items) == 1 else f"({listed})"
            return f"[{listed}]" if kind is list else f"set([{listed}])"
        if kind is dict:
            pairs = (f"{self.expression(k)}: {self.expression(v)}" for k, v in value.items())
            return f"{{{', '.join(pairs)}}}"
        if isinstance(value, np.ndarray | np.generic | Tensor):
            return self._array(value)
        if kind is functools.partial:
            self.blocks["import functools"] = None
            function, rest, named = map(self.expression, (value.func, value.args, value.keywords))
            return f"functools.partial({function}, *{rest}, **{named})"
        if id(value) in self.variables:
            return self.variables[id(value)]
        if isinstance(value, Exercise):
            return self._exercise(value)
        if kind is FunctionType and value.__code__.co_filename == self.file:
            return self._function(value)
        return self._reference(value)

    def _refuse_answer(self, value: Any, name: str) -> None:
        if any(value is answer for answer in self.answers):
            raise ValueError(
                f"it uses {name}, which is a solution or a wrong answer. Give cases, trials and "
                "judges helpers of their own"
            )

    def _array(self, value: Any) -> str:
        if isinstance(value, Tensor):
            array = self._array(value.detach().cpu().numpy())
            self.blocks["import minigrad"] = None
            return f"minigrad.tensor({array}, requires_grad={value.requires_grad})"
        if value.dtype.kind not in "biufU" or value.size > MAX_ELEMENTS:
            raise NoExpression(f"it uses an array of {value.size:,} {value.dtype} with no name")
        self.blocks["import numpy"] = None
        items = self.expression(value.ravel().tolist())
        array = f"numpy.array({items}, {str(value.dtype)!r}).reshape({value.shape})"
        return array + "[()]" * isinstance(value, np.generic)

    def _exercise(self, exercise: Exercise) -> str:
        if not any(exercise is other for other in self.exercises):
            raise ValueError(f"it uses the exercise {exercise.id}, which is not handed out with it")
        names = ["lesson", "points", "level", "forbidden", "parts", "tolerance"]
        options = {"title": "", "prompt": ""}
        names += [*options, "hints"] * self.with_prose
        options |= {name: getattr(exercise, name) for name in names}
        lines = "".join(f"    {name}={self.expression(x)},\n" for name, x in options.items())
        variable = self.variables[id(exercise)] = f"_exercise_{exercise.id}"
        self.blocks[f"{variable} = _Exercise(\n    {exercise.id!r},\n{lines})"] = None
        return variable

    def _function(self, function: FunctionType) -> str:
        """Its source, without decorators. Its defaults and its closure go by value."""
        name, code = function.__code__.co_name, function.__code__
        is_global = self.namespace.get(name) is function and not code.co_freevars
        variable = name if is_global else f"_function_{len(self.variables)}"
        self.variables[id(function)] = variable
        self.defined.add(variable)
        node = copy.deepcopy(self._node_of(function))
        node.args.defaults = [ast.Name(self.expression(x)) for x in function.__defaults__ or ()]
        node.args.kw_defaults = [
            ast.Name(self.expression((function.__kwdefaults__ or {})[x.arg])) if default else None
            for x, default in zip(node.args.kwonlyargs, node.args.kw_defaults, strict=True)
        ]
        if isinstance(node, ast.FunctionDef):
            node.decorator_list = []
        if is_global:
            self._add(ast.unparse(node), is_function=True)
            return variable
        cells = dict(zip(code.co_freevars, function.__closure__ or (), strict=True))
        cells.pop(name, None)  # it calls itself
        maker: Any = ast.parse(f"def _make{variable}({', '.join(cells)}): pass")
        maker.body[0].body = (
            [ast.Return(node)]
            if isinstance(node, ast.Lambda)
            else [node, ast.Return(ast.Name(name))]
        )
        closure = ", ".join(self.expression(cell.cell_contents) for cell in cells.values())
        self._add(
            f"{ast.unparse(maker)}\n{variable} = _make{variable}({closure})", is_function=True
        )
        return variable

    def _node_of(self, function: FunctionType) -> ast.FunctionDef | ast.Lambda:
        code = function.__code__
        found = [
            node
            for node in self.nodes
            if isinstance(node, ast.FunctionDef | ast.Lambda)
            and getattr(node, "name", "<lambda>") == code.co_name
            and min(x.lineno for x in (node, *getattr(node, "decorator_list", ())))
            == code.co_firstlineno
        ]
        # Of several lambdas on a line, it is the last whose body starts before all of its code.
        starts = [(line, at) for line, _, at, end in code.co_positions() if line and at and end]
        found = [
            node
            for node in found
            if isinstance(node, ast.FunctionDef)
            or all((node.body.lineno, node.body.col_offset) <= start for start in starts)
        ]
        if not found:
            raise ValueError(f"the source of {code.co_name} cannot be found")
        return max(found, key=lambda node: node.col_offset)

    def _reference(self, value: Any) -> str:
        """A name for the value, if possible as the teacher spelt it: a library's insides move."""
        for node in self.nodes:
            if isinstance(node, ast.Name | ast.Attribute):
                root, *rest = ast.unparse(node).split(".")
                with contextlib.suppress(KeyError, AttributeError):
                    start = self.namespace[root] if root in self.namespace else vars(builtins)[root]
                    is_exercise = isinstance(start, Exercise)
                    if not is_exercise and functools.reduce(getattr, rest, start) is value:
                        self.define(root)
                        return ast.unparse(node)
        for name, other in self.namespace.items():
            if other is value:
                self.define(name)
                return name
        path = getattr(value, "__name__", "")
        if not inspect.ismodule(value):
            path = f"{getattr(value, '__module__', '')}:{getattr(value, '__qualname__', '')}"
        with contextlib.suppress(ValueError, ImportError, AttributeError):
            if pkgutil.resolve_name(path) == value and self.namespace["__name__"] not in path:
                self.blocks["import pkgutil"] = None
                return f"pkgutil.resolve_name({path!r})"
        raise NoExpression(f"it uses a {type(value).__name__}. Name that at the top of the file")

    def define(self, name: str) -> None:
        """Give the new module one of the teacher's global names."""
        if name in self.defined or name not in self.namespace or name.startswith("__"):
            return
        value = self.namespace[name]
        self._refuse_answer(value, name)
        makers = [self.statements[i] for i in self.graph.makers(name, len(self.statements))]
        if not (makers and isinstance(makers[-1].node, IMPORTS)):
            with contextlib.suppress(NoExpression):
                if _is_written_by_value(value, self.file):
                    self.defined.add(name)
                    if (expression := self.expression(value)) != name:
                        self.blocks[f"{name} = {expression}"] = None
                    return
        self.defined.add(name)
        if not makers:  # it may have come with a star
            makers = [x for x in self.statements if "*" in _imported(x)]
        for statement in makers:
            self._add_statement(statement, name)

    def _add_statement(self, statement: Statement, name: str) -> None:
        node = copy.deepcopy(statement.node)
        assert node
        if isinstance(node, IMPORTS):
            node.names = [x for x in node.names if _bound_by(x) in (name, "*")]
        elif isinstance(node, DEFINITIONS) and node.name == name:
            node.decorator_list = [x for x in node.decorator_list if not _is_declaration(x)]
        else:  # what it makes may be random
            above = self.statements[: self.statements.index(statement)]
            for seeding in [x.node for x in above if x.node and _is_seeding(x.node)][-1:]:
                self._add(ast.unparse(seeding))
        self._add(ast.unparse(node))

    def _add(self, text: str, is_function: bool = False) -> None:
        if is_function:  # It needs nothing until it is called, and what it needs may name it.
            self.blocks[text] = None
        for statement in statements_of(Cell(0, text)):
            for name in sorted(statement.reads_now | statement.reads_later):
                self.define(name)
        self.blocks[text] = None


def _is_written_by_value(value: Any, file: str) -> bool:
    if isinstance(value, FunctionType):
        return value.__code__.co_filename == file
    plain = (bool, int, float, str, bytes, range, list, tuple, set, dict, np.ndarray, Tensor)
    return value is None or type(value) in plain or isinstance(value, np.generic | Exercise)


def _imported(statement: Statement) -> list[str]:
    return [x.name for x in statement.node.names] if isinstance(statement.node, IMPORTS) else []


def _bound_by(alias: ast.alias) -> str:
    return alias.asname or alias.name.partition(".")[0]


def _is_declaration(decorator: ast.expr) -> bool:
    return getattr(getattr(decorator, "func", decorator), "attr", "") in DECLARATIONS


def _is_seeding(node: ast.stmt) -> bool:
    match node:
        case ast.Expr(value=ast.Call(func=ast.Attribute(attr="manual_seed" | "seed"))):
            return True
    return False
