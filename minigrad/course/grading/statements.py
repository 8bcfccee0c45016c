"""Split cells into top-level statements, and find which names each one reads and writes."""

import __future__

import ast
import dis
import itertools
import re
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field
from types import CodeType

from minigrad.course.grading.cells import Cell

DEFINITIONS = (ast.FunctionDef, ast.AsyncFunctionDef, ast.ClassDef)
PYTHON_CELL_MAGIC = re.compile(r"\s*%%(time|timeit|capture|prun|debug)\b")
TIMED = re.compile(r"(\s*(?:[\w, ]+=\s*)?)%time\s+(\S.*)")
MAGIC = re.compile(r"(\s*)(?:(?:[\w, ]+=\s*)?[%!?].*|[\w.*]+\?\??\s*)")
STARTS_STATEMENT = re.compile(r"(?!(?:else|elif|except|finally)\b)[\w@]")
LOOKS_BOUND = re.compile(r"^(?:(?:def|class)\s+(\w+)|(\w+)\s*(?::[^=\n]+)?=(?!=))", re.M)
UNPARSABLE = (SyntaxError, ValueError, RecursionError, MemoryError, OverflowError)


@dataclass(eq=False)
class Statement:
    cell: Cell
    node: ast.stmt | None = None
    code: CodeType | None = None
    error: str | None = None  # why there is no code
    binds: set[str] = field(default_factory=set)
    binds_later: set[str] = field(default_factory=set)  # `global name`, in its functions
    calls: set[str] = field(default_factory=set)  # outside its functions
    reads_now: set[str] = field(default_factory=set)
    reads_later: set[str] = field(default_factory=set)  # in the bodies of its functions
    alters: set[str] = field(default_factory=set)  # `name.x = ...` and `name[i] = ...`
    may_alter: set[str] = field(default_factory=set)  # `name.append(...)` and `fill(name)`


def file_name(cell: Cell) -> str:
    return f"<cell {cell.number}>"


def statements_of(cell: Cell) -> list[Statement]:
    """A mistake in the syntax costs the statement that it is in, and not the whole cell."""
    lines = re.split(r"\r\n|\r|\n", cell.source)
    if cell.source.lstrip().startswith("%%") and not PYTHON_CELL_MAGIC.match(cell.source):
        return []
    indent = next((re.match(r"[ \t]*", line) for line in lines if line.strip()), None)
    if indent:  # IPython takes a cell that is indented as a whole
        lines = [line.removeprefix(indent[0]) for line in lines]
    with warnings.catch_warnings(action="ignore"):
        return list(_split(cell, lines))


def _split(cell: Cell, lines: list[str]) -> Iterator[Statement]:
    starts = [
        number
        for number, line in enumerate(lines)
        if STARTS_STATEMENT.match(line) and not (number and lines[number - 1].startswith("@"))
    ]
    begin = 0
    while begin < len(lines):
        # Take the longest run of whole statements from here that Python accepts.
        ends = [start for start in starts if start > begin] + [len(lines)]
        end, first_error = ends[-1], None
        while True:
            try:
                nodes = _parse(lines, begin, end)
            except UNPARSABLE as error:
                first_error = first_error or error
                line = min(getattr(error, "lineno", None) or end, end)
                if shorter := [other for other in ends if other < line]:
                    end = shorter[-1]
                    continue
                text = "\n".join(lines[begin:end][: ends[0] - begin])
                yield _broken(cell, first_error, names_bound_in(text))
                end = ends[0]
            else:
                yield from (_analyse(cell, node) for node in nodes)
            break
        begin = end


def _parse(lines: list[str], begin: int, end: int) -> list[ast.stmt]:
    """Python itself tells which lines are IPython's, so that a `%` in a formula is left alone."""
    while True:
        try:
            return ast.parse("\n" * begin + "\n".join(lines[begin:end]) + "\n").body
        except SyntaxError as error:
            at = min(error.lineno or end, end) - 1
            if timed := TIMED.fullmatch(lines[at]):
                lines[at] = timed[1] + timed[2]
            elif magic := MAGIC.fullmatch(lines[at]):
                lines[at] = f"{magic[1]}pass"
            else:
                raise


def names_bound_in(text: str) -> set[str]:
    """A guess that needs no parsing, for text that may not be Python."""
    return {definition or variable for definition, variable in LOOKS_BOUND.findall(text)}


def _broken(cell: Cell, error: BaseException, binds: set[str]) -> Statement:
    line = f", line {error.lineno}" if isinstance(error, SyntaxError) and error.lineno else ""
    reason = f"{type(error).__name__}: {getattr(error, 'msg', error)}"
    return Statement(cell, error=f"Cell {cell.number}{line} is not Python. {reason}", binds=binds)


def _analyse(cell: Cell, node: ast.stmt) -> Statement:
    try:
        # Annotations are left unevaluated, so they need no names.
        flags = __future__.annotations.compiler_flag
        code = compile(ast.Module([node], []), file_name(cell), "exec", flags, dont_inherit=True)
    except UNPARSABLE as error:
        return _broken(cell, error, {node.name} if isinstance(node, DEFINITIONS) else set())
    if isinstance(node, ast.Delete) and all(isinstance(x, ast.Name) for x in node.targets):
        return _deletion(cell, node)
    statement = Statement(cell, node, code)
    statement.binds = _names(code, "STORE_NAME", "STORE_GLOBAL", "DELETE_NAME")
    statement.reads_now = _read_before_written(code)
    for inner in _inner_code(code):
        statement.reads_later |= _names(inner, "LOAD_GLOBAL")
        statement.binds_later |= _names(inner, "STORE_GLOBAL", "DELETE_GLOBAL")
        statement.reads_now |= _read_before_written(inner)  # the body of a class
    parts = list(_outside_functions(node))
    for part in () if _is_training(parts) else parts:
        if isinstance(part, ast.Attribute | ast.Subscript) and not isinstance(part.ctx, ast.Load):
            statement.alters |= _root(part)
        elif isinstance(part, ast.Expr) and isinstance(part.value, ast.Call):
            _note_call(statement, part.value)
        elif isinstance(part, ast.Call):
            statement.calls |= _root(part.func)
    if isinstance(node, DEFINITIONS):  # `@table.register` and `@attach_to(Value)`
        for decorator in node.decorator_list:
            arguments = decorator.args if isinstance(decorator, ast.Call) else []
            statement.alters.update(*map(_root, [decorator, *arguments]))
    return statement


def _deletion(cell: Cell, node: ast.Delete) -> Statement:
    """`del name`, which does not need the statement that made the name to have run."""
    names = set(map(ast.unparse, node.targets))
    source = "; ".join(f"globals().pop({name!r}, None)" for name in names)
    return Statement(cell, node, compile(source, file_name(cell), "exec"), binds=names)


def _is_training(parts: list[ast.AST]) -> bool:
    """No answer needs what a training does to the things it shares, such as a random generator."""
    loops = any(isinstance(part, ast.For | ast.While) for part in parts)
    return loops and any(getattr(part, "attr", "") in ("backward", "step") for part in parts)


def _note_call(statement: Statement, call: ast.Call) -> None:
    """A call whose result is thrown away was made for its effect."""
    if isinstance(call.func, ast.Attribute):
        statement.may_alter |= _root(call.func)
    elif _root(call.func) == {"setattr"} and call.args:
        statement.alters |= _root(call.args[0])
    elif not _root(call.func) & {"print", "display", "check"}:
        statement.may_alter |= {a.id for a in call.args if isinstance(a, ast.Name)}


def _names(code: CodeType, *operations: str) -> set[str]:
    return {step.argval for step in dis.get_instructions(code) if step.opname in operations}


def _read_before_written(code: CodeType) -> set[str]:
    """`for i in range(n): print(i)` needs `n` from elsewhere, but not `i`."""
    read, written = set(), set()
    for step in dis.get_instructions(code):
        if step.opname == "STORE_NAME":
            written.add(step.argval)
        elif step.opname in ("LOAD_NAME", "DELETE_NAME") and step.argval not in written:
            read.add(step.argval)
    return read


def _inner_code(code: CodeType) -> Iterator[CodeType]:
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            yield from itertools.chain([constant], _inner_code(constant))


def _outside_functions(node: ast.AST) -> Iterator[ast.AST]:
    waiting = [node]
    while waiting:
        yield (part := waiting.pop())
        if not isinstance(part, (*DEFINITIONS, ast.Lambda)):
            waiting += ast.iter_child_nodes(part)


def _root(node: ast.AST) -> set[str]:
    """The `a` of `a.b[0].c`."""
    while isinstance(node, ast.Attribute | ast.Subscript):
        node = node.value
    return {node.id} if isinstance(node, ast.Name) else set()
