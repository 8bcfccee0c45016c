"""Tell a table's title, header and data apart. Only what cannot be data is passed over."""

import re
from collections.abc import Iterable, Iterator

from minigrad.datasets.tables.numerals import is_number
from minigrad.datasets.tables.rows import Row, usual_length


class Layout:
    """What the first rows have in common, and so which is the header and where the data starts."""

    def __init__(self, rows: list[Row], header: bool | None, wanted: set[str], gaps: set[str]):
        """`wanted` are names that the header should have, and `gaps` the marks of missing cells."""
        if not rows:
            raise ValueError("it is empty")
        self.gaps, self.length = gaps, usual_length(rows)
        self.usual = [row.cells for row in rows if len(row.cells) == self.length]
        self.width = max(map(extent, self.usual))
        self.used = [c for c in range(self.width) if any(cells[c] for cells in self.usual)]
        self.numeric = set(filter(self.holds_numbers, self.used))
        self.header = None if header is False else self.find_header(rows, wanted)
        first = next((row for row in rows if not self.is_text(row)), rows[-1])
        if header is not False and not self.header:
            for row in rows:
                is_above = row.number == first.number - 1 and not row.cells[0].startswith("#")
                is_short = is_above and (extent(row.cells) > 1 or self.width == 2)
                if is_short or (header and row is first and not self.is_full(row)):
                    raise ValueError(
                        f"row {row.number} has {sum(map(bool, row.cells))} names for "
                        f"{self.width} columns. If it is the header, name every column, and quote "
                        "numbers that hold the separator. If it is a title, pass skip_rows"
                    )
            if header is None and self.may_be_header(first):
                raise ValueError(
                    f"row {first.number} ({', '.join(first.cells[:5])[:80]}) may be a header. "
                    "Pass header=True if it is, header=False if it is data, or skip_rows if a title"
                )
            self.header = first if header else None
        self.names, self.start = [""] * self.width, first.number
        if self.header:
            names = [" ".join(cell.split()) for cell in self.header.cells]
            names[0] = names[0].removeprefix("# ")  # as numpy.savetxt writes a header
            self.names, self.start = names[: max(self.width, extent(names))], self.header.number + 1

    def holds_numbers(self, column: int) -> bool:
        cells = [cells[column] for cells in self.usual if cells[column].casefold() not in self.gaps]
        later = cells[len(cells) // 2 :]  # past any title and header
        return 2 * sum(map(is_number, later)) >= max(len(later), 1)

    def words(self, row: Row) -> set[int]:
        """The columns in which it has neither a number nor a gap."""
        cells = enumerate(row.cells[: self.width])
        return {c for c, cell in cells if cell.casefold() not in self.gaps and not is_number(cell)}

    def has_numbers(self, row: Row) -> bool:
        return any(is_number(cell) for c, cell in enumerate(row.cells) if c in self.numeric)

    def shares_word(self, row: Row) -> bool:
        """Whether another row has one of its words in the same column, as with a class."""
        others = [cells for cells in self.usual if cells != row.cells]
        return any(cells[c] == row.cells[c] for c in self.words(row) for cells in others)

    def is_full(self, row: Row) -> bool:
        """A title fills a cell or two. A header may leave a few blank, above row labels."""
        blank = [c for c in self.used if c >= len(row.cells) or not row.cells[c]]
        few = blank == [0] or len(blank) <= (len(self.used) - 1) // 3
        return few and len(row.cells) >= self.width

    def is_text(self, row: Row) -> bool:
        """Whether it is words that cannot be a row: of another length, or in place of a number."""
        is_line = self.width > 1 and (is_comment(row) or not any(row.cells[1:]))
        fits = len(row.cells) >= self.width and not any(row.cells[self.width :])
        if fits and not (is_line and 0 in self.numeric):
            return False
        return 0 in self.words(row) and not self.has_numbers(row) and not self.shares_word(row)

    def find_header(self, rows: list[Row], wanted: set[str]) -> Row | None:
        """The row above the data that has a wanted name, or words where the others have numbers."""
        headers = []
        for row in filter(self.is_full, rows):
            if wanted & set(map(simplified, row.cells)) and not self.shares_word(row):
                return row
            if self.words(row) & self.numeric and not self.has_numbers(row):
                headers += [] if self.shares_word(row) else [row]
            elif not is_comment(row):
                break
        filled = {row.number for row in rows}

        def signs_of_title(row: Row) -> tuple[bool, bool, bool]:
            return len(row.cells) != self.length, is_comment(row), row.number + 1 not in filled

        return min(headers, key=signs_of_title, default=None)

    def may_be_header(self, row: Row) -> bool:
        """Words of its own may be names, and so may whole numbers that rise, such as years."""
        if self.words(row):
            return not self.shares_word(row)
        numbers = [int(cell) for cell in row.cells if re.fullmatch("[0-9]{1,9}", cell)]
        return len(numbers) == sum(map(bool, row.cells)) > 1 and numbers == sorted(set(numbers))

    def data_rows(self, rows: Iterable[Row], keep_empty: bool) -> Iterator[Row]:
        """Leave out comments, repeats of the header, and notes below the table."""
        repeat = self.header.cells if self.header and self.words(self.header) else None
        held: list[Row] = []  # If data follows, they are rows after all, with faults to report.
        may_be_note = 0 in self.numeric
        for row in rows:
            if row.number < self.start or row.cells == repeat:
                continue
            if not any(row.cells) and not (keep_empty and (len(row.cells) or 1) >= self.width):
                may_be_note = True
            elif not row.cells:  # an empty cell, in a table of one column
                held.append(Row(row.number, [""]))
            elif may_be_note and not any(row.cells[1:]) and self.is_text(row):
                held += [] if is_comment(row) else [row]
            elif not (is_comment(row) and self.is_text(row)):
                yield from (*held, row)
                held, may_be_note = [], 0 in self.numeric


def extent(cells: list[str]) -> int:
    """The number of cells up to the last that is filled."""
    return max((place for place, cell in enumerate(cells, 1) if cell), default=0)


def is_comment(row: Row) -> bool:
    return (row.cells[0] + " ").startswith(("# ", "##"))


def simplified(name: str) -> str:
    return " ".join(name.replace("_", " ").split()).removeprefix("# ").casefold()
