"""Interpret a column as numbers or as categories. What could mean two things is an error."""

import re
import unicodedata
from collections.abc import Iterable

import numpy as np

from minigrad.datasets.tables.grid import Grid, shown
from minigrad.datasets.tables.layout import simplified
from minigrad.datasets.tables.numerals import TRUTHS, read_numeral
from minigrad.runtime.backend import Array

# From pasting: terminal colours, HTML tags and invisible characters.
LEFTOVERS = re.compile(r"\x1b\[[0-9;]*m|</?[a-z]+ ?/?>|[\xad\u200b\u200e\u200f]")
SAY_MARK = "decimal='.' or decimal=','"


class Columns:
    """The meaning of a grid's cells. Each array here has an entry for each of `grid.texts`."""

    def __init__(self, grid: Grid, missing_marks: Iterable[object]) -> None:
        self.grid = grid
        marks = {"", *(str(mark).strip().casefold() for mark in missing_marks)}
        self.is_missing = np.fromiter((text.casefold() in marks for text in grid.texts), bool)
        self.is_truth = np.fromiter((text.casefold() in TRUTHS for text in grid.texts), bool)
        numerals = np.fromiter(map(read_numeral, grid.texts), "f8, f8, U1", len(grid.texts))
        self.values, self.units = {".": numerals["f0"], ",": numerals["f1"]}, numerals["f2"]
        for values in self.values.values():
            values[self.is_missing] = np.nan
        point, comma = (~np.isnan(values) for values in self.values.values())
        self.is_number = point | comma
        self.needs = {".": point & ~comma, ",": comma & ~point}
        self.is_ambiguous = point & comma & (self.values["."] != self.values[","])
        self.is_word = ~(self.is_number | self.is_missing)
        for code in np.flatnonzero(self.is_truth & ~self.is_missing):
            for values in self.values.values():
                values[code] = TRUTHS[grid.texts[code].casefold()]

    def first(self, column: int, which: Array) -> int | None:
        """The first row in which a column has one of the texts that `which` marks."""
        if not which.any():
            return None
        found = which[self.grid.codes[:, column]]
        return int(found.argmax()) if found.any() else None

    def marks_in(self, columns: Iterable[int]) -> set[str]:
        """The decimal marks that cells prove, as 0.5, 1.25 and 1,234.5 prove a point."""
        return {
            mark
            for column in columns
            for mark, needs in self.needs.items()
            if self.first(column, needs) is not None
        }

    def numbers(self, column: int, decimal: str | None, marks_in_file: set[str]) -> Array:
        """The column as float64, with NaN where a cell is missing."""
        grid = self.grid
        if (row := self.first(column, self.is_word & ~self.is_truth)) is not None:
            raise ValueError(self.not_a_number(row, column))
        mark = decimal or self.decimal_mark(column, marks_in_file)
        if (row := self.first(column, self.needs[other(mark)])) is not None:
            raise ValueError(f"{grid.cell(row, column)}, which is no number with decimal={mark!r}")
        self.require_one_unit(column)
        values = self.values[mark][grid.codes[:, column]]
        if (too_large := np.abs(values) > np.finfo(np.float32).max).any():
            raise ValueError(f"{grid.cell(too_large.argmax(), column)}, too large for float32")
        return values

    def not_a_number(self, row: int, column: int) -> str:
        grid = self.grid
        start = f"{grid.cell(row, column)}, which is not a number."
        if self.first(column, self.is_number) is None:
            key = grid.names[column] or grid.columns.index(column)
            return (
                f"{start} Leave the column out with drop=[{key!r}], "
                f"or encode its words with categorical=[{key!r}]"
            )
        if row == 0 and not grid.layout.header:
            return f"{start} Correct it, or pass header=True if that row names the columns"
        return f"{start} Correct it, or list it in missing_marks if it stands for no value"

    def decimal_mark(self, column: int, marks_in_file: set[str]) -> str:
        grid = self.grid
        proofs = {mark: self.first(column, needs) for mark, needs in self.needs.items()}
        proven = {mark: row for mark, row in proofs.items() if row is not None}
        if len(proven) == 2:
            raise ValueError(self.clash(column, proven["."], proven[","], "Use one decimal mark"))
        row = self.first(column, self.is_ambiguous)
        if row is None:
            return next(iter(proven), ".")
        marks = set(proven) or marks_in_file
        if len(marks) != 1:
            point, comma = (values[grid.codes[row, column]] for values in self.values.values())
            raise ValueError(
                f"{grid.cell(row, column)}, which is {point:g} if the decimal mark is a point and "
                f"{comma:g} if it is a comma. Pass {SAY_MARK}"
            )
        (mark,) = marks
        if proven:
            self.require_real_grouping(column, mark, proven[mark])
        return mark

    def require_real_grouping(self, column: int, mark: str, proof: int) -> None:
        """One 3,5 typed among 1.234 and 2.345 must not turn those into thousands."""
        codes = self.grid.codes[:, column]
        grouped = [c for c in np.unique(codes) if other(mark) in self.grid.texts[c]]
        if grouped and self.is_ambiguous[grouped].all():
            row = int(np.isin(codes, grouped).argmax())
            raise ValueError(self.clash(column, row, proof, f"Correct one, or pass {SAY_MARK}"))

    def require_one_unit(self, column: int) -> None:
        """A currency sign may be left off some cells, but 5 among percentages is unclear."""
        codes = self.grid.codes[:, column]
        units = self.units[codes]
        counted = self.is_number[codes] if (units == "%").any() else units != ""
        rows = np.flatnonzero(counted)
        if len(rows) and len(odd := rows[units[rows] != units[rows[0]]]):
            raise ValueError(self.clash(column, rows[0], odd[0], "Use one unit"))

    def holds_classes(self, column: int) -> bool:
        """Whether a target is words. Words among numbers are more often slips than classes."""
        word, number = self.first(column, self.is_word), self.first(column, self.is_number)
        if word is not None and number is not None:
            fix = "Correct one, or list the column in categorical if both are classes"
            if word == 0 and not self.grid.layout.header:
                fix = "Correct one, or pass header=True if the first names the column"
            raise ValueError(self.clash(column, word, number, fix))
        return word is not None

    def require_one_spelling(self, column: int, fix: str) -> None:
        seen: dict[str, int] = {}
        for row in np.sort(np.unique(self.grid.codes[:, column], return_index=True)[1]):
            if self.is_missing[self.grid.codes[row, column]]:
                continue
            text = self.grid.text(row, column)
            earlier = seen.setdefault(bare(text), row)
            if self.grid.text(earlier, column) != text:
                raise ValueError(self.clash(column, earlier, row, fix))

    def categories(self, column: int, known: list[str] | None) -> tuple[list[str], Array]:
        """The column's sorted categories, and each row's index in them: -1 where it is missing."""
        grid = self.grid
        codes, rows = np.unique(grid.codes[:, column], return_inverse=True)
        present = {grid.texts[code] for code in codes if not self.is_missing[code]}
        if known is None:
            # Whole numbers go by their value, so that 10 comes after 9.
            whole = all(text.isascii() and text.isdigit() for text in present)
            known = sorted(present, key=lambda text: (len(text) if whole else 0, text))
        index = {category: i for i, category in enumerate(known)}
        indices = np.array([index.get(grid.texts[code], -1) for code in codes], np.int64)[rows]
        if (unknown := (indices < 0) & ~self.is_missing[codes][rows]).any():
            raise ValueError(
                f"{grid.cell(unknown.argmax(), column)}, which the table given as `like` never has"
            )
        return known, indices

    def clash(self, column: int, one: int, another: int, fix: str) -> str:
        grid, (earlier, later) = self.grid, sorted((one, another))
        return (
            f"{grid.cell(later, column)}, but row {grid.row_numbers[earlier]} holds "
            f"{shown(grid.text(earlier, column))}. {fix}"
        )


def bare(word: str) -> str:
    """What two spellings of one category share. In short codes, such as Mb and MB, case counts."""
    word = LEFTOVERS.sub("", unicodedata.normalize("NFKC", word)).strip("*`'\" ") or word
    return word if len(word) <= 2 else simplified(word.rstrip(".,;"))


def other(mark: str) -> str:
    return "," if mark == "." else "."
