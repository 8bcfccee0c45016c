"""Interpret a column as numbers or as categories. What could mean two things is an error."""

import re
import unicodedata

import numpy as np

from minigrad.datasets.tables.grid import Grid
from minigrad.datasets.tables.layout import simplified
from minigrad.datasets.tables.numerals import TRUTHS, read_numeral
from minigrad.runtime.backend import Array
from minigrad.runtime.dtypes import DType

# From pasting: terminal colours, HTML tags and invisible characters.
LEFTOVERS = re.compile(r"\x1b\[[0-9;]*m|</?[a-z]+ ?/?>|[\xad\u200b\u200e\u200f]")
OTHER = {".": ",", ",": "."}
SAY_MARK = "decimal='.' or decimal=','"


class Columns:
    """The meaning of a grid's cells. Each array here has an entry for each of `grid.texts`."""

    def __init__(self, grid: Grid) -> None:
        self.grid = grid
        self.is_missing = np.array([text.casefold() in grid.layout.gaps for text in grid.texts])
        numerals = np.fromiter(map(read_numeral, grid.texts), "f8, f8, U1", len(grid.texts))
        self.values, self.units = {".": numerals["f0"], ",": numerals["f1"]}, numerals["f2"]
        for values in self.values.values():
            values[self.is_missing] = np.nan
        point, comma = (~np.isnan(values) for values in self.values.values())
        self.is_number = point | comma
        self.needs = {".": point & ~comma, ",": comma & ~point}
        self.is_ambiguous = point & comma & (self.values["."] != self.values[","])
        self.is_word = ~(self.is_number | self.is_missing)
        self.truths = np.array([TRUTHS.get(text.casefold(), np.nan) for text in grid.texts])
        self.is_truth = self.is_word & ~np.isnan(self.truths)

    def first(self, column: int, which: Array) -> int | None:
        """The first row in which a column has one of the texts that `which` marks."""
        found = which[self.grid.codes[:, column]]
        return int(found.argmax()) if found.any() else None

    def proofs(self, column: int) -> dict[str, int]:
        """The first row that proves each decimal mark, as 0.5 and 1,234.5 prove a point."""
        rows = {mark: self.first(column, needs) for mark, needs in self.needs.items()}
        return {mark: row for mark, row in rows.items() if row is not None}

    def numbers(self, column: int, decimal: str | None, marks_in_file: set[str]) -> Array:
        """The column as float64, with NaN where a cell is missing."""
        grid, codes = self.grid, self.grid.codes[:, column]
        if (row := self.first(column, self.is_word & ~self.is_truth)) is not None:
            key = [grid.key(column)]
            fix = "Correct it, or list it in missing_marks if it stands for no value"
            if self.first(column, self.is_number) is None:
                fix = f"Leave it out with drop={key}, or encode its words with categorical={key}"
            elif row == 0:
                fix = "Correct it, or delete the row if it gives units or more names"
            raise ValueError(f"{grid.cell(row, column)}, which is not a number. {fix}")
        mark = decimal or self.decimal_mark(column, marks_in_file)
        if (row := self.first(column, self.needs[OTHER[mark]])) is not None:
            raise ValueError(f"{grid.cell(row, column)}, which is no number with decimal={mark!r}")
        self.require_one_unit(column)
        return np.where(self.is_truth[codes], self.truths[codes], self.values[mark][codes])

    def decimal_mark(self, column: int, marks_in_file: set[str]) -> str:
        grid, proofs = self.grid, self.proofs(column)
        if len(proofs) == 2:
            raise ValueError(grid.clash(column, proofs["."], proofs[","], "Use one decimal mark"))
        if (row := self.first(column, self.is_ambiguous)) is None:
            return next(iter(proofs), ".")
        for mark, proof in proofs.items():
            # One 3,5 typed among 1.234 and 2.345 must not turn those into thousands.
            grouped = [c for c in np.unique(grid.codes[:, column]) if OTHER[mark] in grid.texts[c]]
            if grouped and self.is_ambiguous[grouped].all():
                raise ValueError(grid.clash(column, row, proof, f"Correct one, or pass {SAY_MARK}"))
            return mark
        if len(marks_in_file) != 1:
            point, comma = (values[grid.codes[row, column]] for values in self.values.values())
            raise ValueError(
                f"{grid.cell(row, column)}, which is {point:g} if the decimal mark is a point and "
                f"{comma:g} if it is a comma. Pass {SAY_MARK}"
            )
        return next(iter(marks_in_file))

    def floats(self, column: int, values: Array, dtype: DType) -> Array:
        """Rounding may merge values only if it moves none by 1, or by 0.01% of their range."""
        if (too_large := np.abs(values) > np.finfo(dtype).max).any():
            raise ValueError(f"{self.grid.cell(too_large.argmax(), column)}, too large for {dtype}")
        exact = np.unique(values[~np.isnan(values)])
        rounded = exact.astype(dtype)
        merged = (np.diff(rounded) == 0) & (np.diff(exact) > 1e-15 * np.abs(exact[1:]))
        if merged.any() and np.abs(exact - rounded).max() >= min(1, np.ptp(exact) / 10_000):
            one, another = ((values == x).argmax() for x in exact[merged.argmax() :][:2])
            fix = "In float32 they are equal. Drop the column, or pass dtype=mg.float64"
            raise ValueError(self.grid.clash(column, one, another, fix))
        return values.astype(dtype)

    def require_one_unit(self, column: int) -> None:
        """A currency sign may be left off some cells, but 5 among percentages is unclear."""
        codes = self.grid.codes[:, column]
        units = self.units[codes]
        counted = self.is_number[codes] if (units == "%").any() else units != ""
        rows = np.flatnonzero(counted)
        if len(rows) and len(odd := rows[units[rows] != units[rows[0]]]):
            raise ValueError(self.grid.clash(column, rows[0], odd[0], "Use one unit"))

    def holds_classes(self, column: int) -> bool:
        """Whether a target is words. Words among numbers are more often slips than classes."""
        word, number = self.first(column, self.is_word), self.first(column, self.is_number)
        if word is not None and number is not None:
            fix = "Correct one, or list the column in categorical if both are classes"
            raise ValueError(self.grid.clash(column, word, number, fix))
        return word is not None

    def require_one_spelling(self, column: int, fix: str) -> None:
        codes, seen = self.grid.codes[:, column], dict[str, int]()
        for row in np.sort(np.unique(codes, return_index=True)[1]):
            word = bare(self.grid.text(row, column))
            if not self.is_missing[codes[row]] and seen.setdefault(word, row) != row:
                raise ValueError(self.grid.clash(column, seen[word], row, fix))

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
            where = grid.cell(unknown.argmax(), column)
            raise ValueError(f"{where}, which is not among the values from like or categorical")
        return known, indices


def bare(word: str) -> str:
    """What two spellings of one category share."""
    word = LEFTOVERS.sub("", unicodedata.normalize("NFKC", word))
    return simplified(word.strip("*`'\" ").rstrip(".,;")) or word
