"""Cut a text into rows of cells, finding the separator first."""

import csv
import itertools
import re
from collections import Counter
from collections.abc import Iterator
from typing import NamedTuple

from minigrad.datasets.tables.numerals import is_number

MAX_ROWS = 5_000_000
MAX_COLUMNS = 100_000
SEPARATORS = "\t;|, "  # a tie goes to the earlier, since numbers and words hold the later ones
DECLARATION = re.compile(r'"?sep=(.)"?[,;\t]*$', re.IGNORECASE | re.MULTILINE)
# A line drawn under the header, or the fence around a pasted table.
RULE = re.compile(r"(?=.*[-=]{3})[-=:+|,;\s]+|```.*\n?")


class Row(NamedTuple):
    number: int  # from 1, as a spreadsheet counts
    cells: list[str]  # none for a blank line


def split_rows(text: str, separator: str | None, quoted: bool | None = None) -> Iterator[Row]:
    if text.count("\n") > MAX_ROWS:
        raise ValueError(f"it has more than the limit of {MAX_ROWS:,} rows. Use a part of it")
    if re.match(r"\s*<(!doctype|html|\?xml|head|table)", text, re.IGNORECASE):
        raise ValueError("it is a web page or XML. Download the CSV file itself, or export one")
    if re.match(r'\s*(\[\s*[\[{]|\{\s*")', text):
        raise ValueError("it is JSON. Export it as CSV, or load it with Python's json module")
    if declared := DECLARATION.match(text):  # Excel's way to name the separator
        text, separator = text[declared.end() :], separator or declared[1]
    separator = separator or max(SEPARATORS, key=lambda each: fit(text, each, quoted is not False))
    return rows_of(text, separator, quoted)


def rows_of(text: str, separator: str, quoted: bool | None) -> Iterator[Row]:
    row_lines: list[str] = []

    def lines() -> Iterator[str]:
        for match in re.finditer(r".*\n|.+", text):
            line = match[0].replace("\t", " ").strip() + "\n" if separator == " " else match[0]
            if len(line) > 40 * MAX_COLUMNS or line.count(separator) > MAX_COLUMNS:
                raise ValueError(f"a row passes the limit of {MAX_COLUMNS:,} columns or 4 MB")
            row_lines.append(line)
            yield line

    quote = None if quoted is False else '"'
    reader = csv.reader(lines(), delimiter=separator, quotechar=quote, skipinitialspace=True)
    for number in itertools.count(1):
        try:
            if (cells := next(reader, None)) is None:
                return
            if "\n" in "".join(cells):  # A cell may hold line ends, but must not swallow rows.
                list(csv.reader(row_lines, reader.dialect, strict=True))
                fewest = min(row_lines[0].count(separator), row_lines[-1].count(separator))
                if not quoted and fewest + 1 >= len(cells):
                    raise csv.Error(f"its {len(row_lines)} lines may be one row or several")
        except csv.Error as error:
            raise ValueError(
                f'row {number} cannot be split into cells ({error}). Look for a stray quote ("). '
                "Give read_csv quoted=False if quotes are text, or True if they enclose cells"
            ) from None
        if not RULE.fullmatch(row_lines[0]):
            yield Row(number, list(map(str.strip, cells)) if row_lines[0].strip(" \n") else [])
        row_lines.clear()


def first_rows(rows: Iterator[Row]) -> Iterator[Row]:
    """Enough rows to judge the file by. Empty ones come too, and do not count."""
    count = cells = 0
    for row in rows:
        yield row
        count, cells = count + any(row.cells), cells + len(row.cells)
        if count >= 200 or (cells > 20_000 and count >= 10):
            return


def usual_length(rows: list[Row]) -> int:
    """Titles and notes do not count, however many there are, where any row has several cells."""
    lengths = Counter(len(row.cells) for row in rows if not row.cells[0].startswith("#"))
    return max(lengths, key=lambda n: (n > 1, lengths[n], n), default=len(rows[-1].cells))


def fit(text: str, separator: str, quoted: bool) -> float:
    """The right separator gives rows of one length, whose cells are numbers or plain words."""
    rows: list[Row] = []
    try:
        rows.extend(row for row in first_rows(rows_of(text, separator, quoted)) if any(row.cells))
    except ValueError:
        if not rows:  # Reading it again with this separator will say what is wrong.
            return 1e-6 * text.count(separator, 0, 1000)
    if not rows or (length := usual_length(rows)) == 1:
        return 1e-9 * (separator == ",")

    def worth(cell: str) -> float:
        if is_number(cell):
            return 1
        return 0.02 if separator == " " else 0.1 if re.search("[\t;|,]", cell) else 0.5

    alike = [row.cells[:50] for row in rows if len(row.cells) == length]
    return sum(sum(map(worth, cells)) / len(cells) for cells in alike) / len(rows)
