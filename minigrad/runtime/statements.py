"""Quote one statement of the user's code, and nothing that stands beside it.

Views and findings are saved and shared, and a notebook may have a password on the next line.
"""

import ast
import itertools
import linecache
import re
import tokenize
import warnings
from functools import lru_cache
from types import CodeType

BLOCKS = (ast.stmt, ast.excepthandler, ast.match_case)


def statement_at(code: CodeType, offset: int) -> dict[int, str]:
    """The lines of the statement that an instruction belongs to, by their numbers.

    Comments and other statements are blanked. Of an `if`, a `for` or the like, the body is too.
    There are no lines where Python has no source text, or the file has changed at that place.
    """
    if (found := _find(code, offset)) is None:
        return {}
    statement, _, lines = found
    first, left = _start(statement)
    last, right = max([(first, left), *map(_end, _without_body(statement))])
    quoted = {number: lines[number - 1] for number in range(first, last + 1)}
    quoted[last] = quoted[last][:right]
    quoted[first] = re.sub(rb"\S", b" ", quoted[first][:left]) + quoted[first][left:]
    return {number: text.decode().rstrip() for number, text in quoted.items()}


def syntax_at(code: CodeType, offset: int) -> ast.stmt | ast.expr | None:
    """The node of the syntax tree that an instruction computes."""
    found = _find(code, offset)
    return None if found is None else found[1]


def _find(code: CodeType, offset: int) -> tuple[ast.stmt, ast.stmt | ast.expr, list[bytes]] | None:
    """An instruction's statement, its own part of that, and the lines of the file."""
    line, end_line, column, end_column = next(
        itertools.islice(code.co_positions(), offset // 2, None)
    )
    # Everything given to `exec` has this name, and Python 3.13 files the text of `-c` under it.
    if code.co_filename == "<string>" or line is None or column is None:
        return None
    statements, lines = _parse(tuple(linecache.getlines(code.co_filename)))
    earlier = [each for each in statements if _start(each) <= (line, column)]
    if not earlier:
        return None
    statement = max(earlier, key=_start)
    # Python may report a later start than the node's own, as for a method on a line of its own.
    around = [
        part
        for part in (*reversed(_without_body(statement)), statement)
        if _end(part) == (end_line, end_column) and _start(part) <= (line, column)
    ]
    return (statement, max(around, key=_start), lines) if around else None


@lru_cache(maxsize=16)
def _parse(lines: tuple[str, ...]) -> tuple[list[ast.stmt], list[bytes]]:
    """A file's statements, and its lines without comments. Python counts columns in bytes."""
    bare = list(lines)
    try:
        with warnings.catch_warnings(action="ignore"):  # Python gave them when it ran the code.
            tree = ast.parse("".join(lines))
        for token in tokenize.generate_tokens(iter(lines).__next__):
            if token.type == tokenize.COMMENT:
                bare[token.start[0] - 1] = lines[token.start[0] - 1][: token.start[1]]
    except (SyntaxError, ValueError, RecursionError, tokenize.TokenError):
        return [], []
    statements = [node for node in ast.walk(tree) if isinstance(node, ast.stmt)]
    return statements, [line.encode() for line in bare]


def _without_body(statement: ast.stmt) -> list[ast.stmt | ast.expr]:
    """A statement and its expressions. If it holds other statements, only those in its heading."""
    children = list(ast.iter_child_nodes(statement))
    heading = [child for child in children if not isinstance(child, BLOCKS)]
    expressions = [node for c in heading for node in ast.walk(c) if isinstance(node, ast.expr)]
    return [statement, *expressions] if heading == children else [*expressions]


def _start(node: ast.stmt | ast.expr) -> tuple[int, int]:
    first = (getattr(node, "decorator_list", None) or [node])[0]
    return first.lineno, node.col_offset


def _end(node: ast.stmt | ast.expr) -> tuple[int, int]:
    return node.end_lineno or 0, node.end_col_offset or 0
