"""Pick the statements that an answer needs, so that nothing else in the notebook is run.

Trainings, plots and the student's own checks are left out because no answer depends on them.
"""

import ast
import builtins
from collections import defaultdict
from collections.abc import Sequence

from minigrad.course.grading.statements import DEFINITIONS, Statement

MAX_ANSWER_CELLS = 2  # copies of an answer's cell keep its metadata
MAX_READINGS = MAX_ANSWER_CELLS + 2
IMPORTS = (ast.Import, ast.ImportFrom)
CONDITIONAL = (ast.If, ast.Try)  # these may leave a name as it was


def readings(
    statements: Sequence[Statement], name: str, exercise: str, starter: Sequence[Statement]
) -> list[list[Statement]]:
    """The different programs that a student may have meant as the definition of `name`.

    It may be the answer as it stands after its own cell, after the last cell that defines it, or
    at the end of the notebook, where a helper may have been mended.
    """
    blank = {ast.dump(part.node) for part in starter if part.node and name in part.binds}
    defining = [statement for statement in statements if name in statement.binds]
    untouched = [part for part in defining if part.node and ast.dump(part.node) in blank]
    if len(untouched) < len(defining):  # the student answered in a cell of their own
        statements = [statement for statement in statements if statement not in untouched]
    cells = list(dict.fromkeys(part.cell for part in statements if name in part.binds))
    if not cells:
        return []
    own = [cell for cell in cells if (cell.role, cell.exercise) == ("answer", exercise)]
    ends = {statement.cell: place + 1 for place, statement in enumerate(statements)}
    moments = [ends[cell] for cell in (*own[-MAX_ANSWER_CELLS:], cells[-1])] + [len(statements)]
    graph = Dependencies(statements)
    programs = dict.fromkeys(graph.needed_for(name, moment) for moment in moments)
    return [[statements[place] for place in program] for program in programs]


class Dependencies:
    """Statements are known by their place. A moment is the place of the next one to run."""

    def __init__(self, statements: Sequence[Statement]) -> None:
        self.statements = statements
        self.binders: dict[str, list[int]] = defaultdict(list)
        for place, statement in enumerate(statements):
            # A call of a function with `global` binds names too.
            called = [statements[self.binders[x][-1]] for x in statement.calls if self.binders[x]]
            for name in statement.binds.union(*(function.binds_later for function in called)):
                self.binders[name].append(place)
        self.settings = [place for place, part in enumerate(statements) if _is_setting(part.node)]

    def needed_for(self, name: str, moment: int) -> tuple[int, ...]:
        needed, seen = {place for place in self.settings if place < moment}, set()
        waiting = [(read, place) for place in needed for read in self.statements[place].reads_now]
        waiting.append((name, moment))
        while waiting:
            if (wanted := waiting.pop()) in seen:
                continue
            seen.add(wanted)
            for place in self.makers(*wanted):
                needed.add(place)
                statement = self.statements[place]
                waiting += [(read, place) for read in statement.reads_now]
                # A function may be called where it is asked for, and again by the check.
                times = (wanted[1], moment)
                waiting += [(read, time) for read in statement.reads_later for time in times]
        return tuple(sorted(needed))

    def makers(self, name: str, moment: int) -> list[int]:
        """The statement that last bound `name`, and those that have changed the object since."""
        above = [place for place in self.binders[name] if place < moment]
        if not above and (not self.binders[name] or hasattr(builtins, name)):
            return []
        bound = above[-1] if above else self.binders[name][0]
        node = self.statements[bound].node
        if isinstance(node, IMPORTS):  # `import a.b` adds to what `import a.c` bound
            imports = [place for place in above if isinstance(self.statements[place].node, IMPORTS)]
            return [*imports, bound]
        is_certain = name in self.statements[bound].binds and not isinstance(node, CONDITIONAL)
        earlier = self.makers(name, bound) if above[1:] and not is_certain else []
        # With nothing above, cells were moved or run out of order, and the moment tells nothing.
        since = range(bound + 1, moment) if above else self._rest_of_cell(bound)
        is_data = not isinstance(node, DEFINITIONS)
        return [*earlier, bound] + [
            place
            for place in since
            if name in self.statements[place].alters
            or (is_data and name in self.statements[place].may_alter)
        ]

    def _rest_of_cell(self, place: int) -> list[int]:
        cell, later = self.statements[place].cell, range(place + 1, len(self.statements))
        return [other for other in later if self.statements[other].cell is cell]


def _is_setting(node: ast.stmt | None) -> bool:
    """Statements that any answer may rely on without naming anything that they bind."""
    match node:
        case ast.ImportFrom(names=[ast.alias(name="*")]):
            return True
        case ast.Expr(value=ast.Call(func=ast.Attribute(attr="setrecursionlimit"))):
            return True
    return False
