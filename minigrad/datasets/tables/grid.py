"""Gather a table's data rows. Each distinct cell is kept once, and so is interpreted once."""

import array
import difflib
import itertools
import numbers
import unicodedata
from collections import defaultdict
from collections.abc import Iterable

import numpy as np

from minigrad.datasets.tables.layout import Layout, extent, simplified
from minigrad.datasets.tables.rows import Row

MAX_CELLS = 64_000_000
MAX_DISTINCT = 10_000_000
TOTALS = {"total", "totals", "grand total", "sum"}
MEANS = {"mean", "average"}


class Grid:
    """The cell in data row `r` and column `c` is `texts[codes[r, c]]`."""

    def __init__(self, rows: Iterable[Row], layout: Layout) -> None:
        self.layout, self.names = layout, layout.names
        width = len(self.names)
        code_of: dict[str, int] = defaultdict(itertools.count().__next__)
        codes, row_numbers = array.array("i"), array.array("i")
        for row in rows:
            if len(row.cells) < width or any(row.cells[width:]):
                raise ValueError(self.wrong_length(row))
            codes.extend(map(code_of.__getitem__, row.cells[:width]))
            row_numbers.append(row.number)
            if len(codes) > MAX_CELLS or len(code_of) > MAX_DISTINCT:
                raise ValueError(
                    f"at row {row.number:,} it passes the limit of {MAX_CELLS:,} cells, or of "
                    f"{MAX_DISTINCT:,} different ones. Use a part of it"
                )
        if not codes:
            raise ValueError("it has no rows of data")
        self.texts = list(code_of)
        self.codes = np.asarray(codes).reshape(-1, width)
        self.row_numbers = np.asarray(row_numbers)
        blank = np.array([not text for text in self.texts])
        # A margin, or a separator at the end of each row, makes no column.
        self.columns = [
            c for c in range(width) if self.names[c] or not blank[self.codes[:, c]].all()
        ]
        for column in self.columns:
            word = simplified(self.text(-1, column)).rstrip(":")
            sums_up = word in TOTALS or (word in MEANS and column == self.columns[0])
            if sums_up and self.codes[-1, column] not in self.codes[:-1, column]:
                raise ValueError(f"{self.cell(-1, column)}, so it sums up the rest. Delete it")

    def wrong_length(self, row: Row) -> str:
        width = len(self.names)
        if len(row.cells) < width:
            return (
                f"row {row.number} ends before {self.title(len(row.cells))}: it has "
                f"{len(row.cells)} of {width} cells. Complete the row, or delete it"
            )
        return (
            f"row {row.number} goes on to column {letters(extent(row.cells) - 1)}, but the table "
            f"ends at {self.title(width - 1)}. Put quotes around a cell that holds the separator"
        )

    def find(self, key: str | int) -> int:
        """The column with this name, or at this position."""
        if isinstance(key, numbers.Integral) and not isinstance(key, bool):
            if not -len(self.columns) <= int(key) < len(self.columns):
                raise ValueError(
                    f"it has no column at position {key}: they are 0 to {len(self.columns) - 1}"
                )
            return self.columns[int(key)]
        if not isinstance(key, str):
            raise TypeError(f"a column is given by its name or its position, not by {key!r}.")
        key = unicodedata.normalize("NFC", key)
        found = [c for c in self.columns if self.name(c) == key] or [
            c for c in self.columns if simplified(self.name(c)) == simplified(key)
        ]
        if len(found) > 1:
            raise ValueError(
                f"columns {letters(found[0])} and {letters(found[1])} are both called {key!r}. "
                "Rename one, or give a position"
            )
        if not found:
            raise ValueError(self.no_such_column(key))
        return found[0]

    def no_such_column(self, key: str) -> str:
        if not self.layout.header:
            return f"it has no header with {key!r}. Give a position: 0 is the first, -1 the last"
        names = [self.name(column) for column in self.columns]
        close = difflib.get_close_matches(key, names, 1)
        listed = ", ".join(map(shown, names[:12])) + (", ..." if len(names) > 12 else "")
        hint = f" The nearest is {shown(close[0])}." if close else ""
        return f"it has no column {key!r}.{hint} Row {self.layout.header.number} names {listed}"

    def name(self, column: int) -> str:
        return self.names[column] or f"column {letters(column)}"

    def key(self, column: int) -> str | int:
        """What a caller writes for this column."""
        return self.names[column] or self.columns.index(column)

    def title(self, column: int) -> str:
        name = self.names[column]
        return f"column {letters(column)}" + (f" ({shown(name)})" if name else "")

    def text(self, row: int, column: int) -> str:
        return self.texts[self.codes[row, column]]

    def cell(self, row: int, column: int) -> str:
        """The start of an error about one cell."""
        text = self.text(row, column)
        content = f"holds {shown(text)}" if text else "is empty"
        return f"row {self.row_numbers[row]}, {self.title(column)} {content}"

    def clash(self, column: int, one: int, another: int, fix: str) -> str:
        """An error about two cells of a column."""
        earlier, later = sorted((one, another))
        other = f"row {self.row_numbers[earlier]} holds {shown(self.text(earlier, column))}"
        return f"{self.cell(later, column)}, but {other}. {fix}"


def letters(column: int) -> str:
    """A column's name in a spreadsheet.

    >>> letters(0), letters(25), letters(26)
    ('A', 'Z', 'AA')
    """
    return (letters(column // 26 - 1) if column >= 26 else "") + chr(ord("A") + column % 26)


def shown(text: str) -> str:
    return repr(text if len(text) <= 40 else text[:37] + "...")
