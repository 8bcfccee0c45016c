"""What the user's code says at the place where a node was made: its text, and what it assigns."""

import ast
import dis
from functools import lru_cache
from itertools import islice
from pathlib import PurePath
from types import CodeType
from typing import NamedTuple

from minigrad.runtime.provenance import Source, is_cell
from minigrad.runtime.statements import statement_at, syntax_at

CONTEXT = 2  # of a long statement, the lines shown before and after
LONGEST_LINE = 200
ASSIGNMENTS = ("STORE_FAST", "STORE_NAME", "STORE_GLOBAL", "STORE_DEREF")


class Site(NamedTuple):
    """One expression in the user's code."""

    file: str
    line: int
    start: int  # the expression's columns on that line
    end: int
    first_line: int  # the number of `lines[0]`
    lines: list[str]  # of its statement; none where Python has no text, as in its plain prompt
    variable: str  # what the result is assigned to, if anything
    function: str  # the function that it stands in
    is_in_loop: bool = False  # of that function
    code: str = ""  # the whole expression on one line, unless it is long

    @property
    def text(self) -> str:
        return self.lines[self.line - self.first_line] if self.lines else ""

    @property
    def syntax(self) -> ast.expr | None:
        return _parsed(self.code)

    def __str__(self) -> str:
        return f"{self.file}, line {self.line}" + (f": {self.text.strip()}" if self.text else "")


@lru_cache(maxsize=1024)
def _parsed(code: str) -> ast.expr | None:
    try:
        return ast.parse(code, mode="eval").body
    except (SyntaxError, ValueError):
        return None


class Sites:
    """A table of sites, in which each expression has one place."""

    def __init__(self) -> None:
        self.table: list[Site] = []
        self._by_source: dict[tuple[int, int], int] = {}
        self._by_position: dict[tuple[int, object], int] = {}

    def add(self, source: Source | None) -> int | None:
        if source is None:
            return None
        code, offset = source
        if (id(code), offset) not in self._by_source:
            self._by_source[id(code), offset] = self._place_of(code, offset)
        return self._by_source[id(code), offset]

    def _place_of(self, code: CodeType, offset: int) -> int:
        # One expression can be several instructions, and Python may be at any of them.
        instructions = list(dis.get_instructions(code))
        index = sum(instruction.offset <= offset for instruction in instructions) - 1
        key = (id(code), instructions[index].positions)
        if key not in self._by_position:
            self._by_position[key] = len(self.table)
            self.table.append(_read(code, instructions, index))
        return self._by_position[key]


def _read(code: CodeType, instructions: list[dis.Instruction], index: int) -> Site:
    here = instructions[index]
    line, end_line, start, end = here.positions or (None,) * 4
    syntax = syntax_at(code, here.offset)
    line = line or code.co_firstlineno
    statement = statement_at(code, here.offset)
    shown = [n for n in statement if abs(n - line) <= CONTEXT] if line in statement else []
    text = statement.get(line, "").encode()
    # Python counts columns in bytes.
    start, end = (
        len(text[:column].decode(errors="ignore"))
        for column in (start or 0, end if end_line == line else None)
    )
    following = (other for other in instructions[index:] if other.positions != here.positions)
    return Site(
        file=_file_name(code.co_filename),
        line=line,
        start=start,
        end=end,
        first_line=min(shown, default=line),
        lines=[statement[number][:LONGEST_LINE] for number in shown],
        variable=_assigned_by(next(following, here)),
        function=_function_name(code),
        is_in_loop=_is_in_loop(instructions, here.offset),
        code=_on_one_line(syntax) if isinstance(syntax, ast.expr) else "",
    )


def _on_one_line(expression: ast.expr) -> str:
    parts = list(islice(ast.walk(expression), LONGEST_LINE + 1))
    text = ast.unparse(expression) if len(parts) <= LONGEST_LINE else ""
    return text if len(text) <= LONGEST_LINE else ""


def _assigned_by(instruction: dis.Instruction) -> str:
    if not instruction.opname.startswith(ASSIGNMENTS):
        return ""
    names = instruction.argval  # newer Pythons join two instructions, and give both names
    return names if isinstance(names, str) else names[0]


def _is_in_loop(instructions: list[dis.Instruction], offset: int) -> bool:
    jumps = (jump for jump in instructions if "JUMP_BACKWARD" in jump.opname)
    return any(jump.argval <= offset <= jump.offset for jump in jumps)


def _function_name(code: CodeType) -> str:
    *outer, name = code.co_qualname.split(".")
    if name in ("__call__", "forward") and outer and outer[-1] != "<locals>":
        return outer[-1]
    return "" if name.startswith("<") else name


def _file_name(path: str) -> str:
    """Without its folders, which a shared page should not give away."""
    return "notebook cell" if is_cell(path) else PurePath(path).name
