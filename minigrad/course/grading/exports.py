"""Moodle's grading worksheet and Canvas's gradebook: recognize them, and fill them in.

Both systems read their own file back, so every cell but the marks stays as it was.
"""

import csv
import difflib
import io
import re
from collections.abc import Mapping
from dataclasses import dataclass

from minigrad.course.grading.names import simplified

# Moodle's first column, such as "Participant 501" or "Teilnehmer/in501".
PARTICIPANT = re.compile(r"(?P<word>[^\W\d]\D*?) ?(?P<number>\d+)")
PARTICIPANT_WORDS = {"participant", "participante", "teilnehmerin", "teilnehmer"}
MOODLE_COLUMNS = 6  # at least
DECIMAL = re.compile(r"\d[\d.,]*[.,]\d+")
CANVAS_STARTS = (["Student", "ID"], ["LastName", "FirstName", "ID"])
CANVAS_ASSIGNMENT = re.compile(r"(?P<title>.+) \((?P<id>\d+)\)")


@dataclass(frozen=True)
class Export:
    system: str  # "Moodle" or "Canvas"
    rows: list[list[str]]  # the first has the headings

    def number_in(self, row: list[str]) -> str:
        """That the system knows this row's student by. Empty in rows that are not people."""
        if self.system == "Canvas":
            return row[self.rows[0].index("ID")].strip()
        match = PARTICIPANT.fullmatch(row[0].strip())
        return match["number"] if match else ""


@dataclass(frozen=True)
class Column:
    """Where marks go."""

    export: Export
    place: int
    maximum: float | None  # None if the system sets none
    decimal_sign: str = "."

    @property
    def heading(self) -> str:
        return self.export.rows[0][self.place]

    def filled(self, totals: Mapping[str, float], out_of: float) -> bytes:
        """`totals` are by the system's numbers. Other students' cells are left alone."""
        text, rows = io.StringIO(), [list(row) for row in self.export.rows]
        for row in rows[1:]:
            if (total := totals.get(self.export.number_in(row))) is not None:
                mark = total * self.maximum / out_of if self.maximum else total
                row[self.place] = f"{mark:.2f}".replace(".", self.decimal_sign)
        csv.writer(text).writerows(rows)
        return text.getvalue().encode()


def export_in(text: str) -> Export | None:
    """None for any other table. A spreadsheet may have saved it with another separator."""
    separator = max(",;\t", key=text.partition("\n")[0].count)
    try:
        table = csv.reader(io.StringIO(text), delimiter=separator)
        rows = [row for row in table if "".join(row).strip()]
    except csv.Error:
        return None
    if len(rows) < 2 or any(len(row) > len(rows[0]) for row in rows):
        return None
    header, *rest = rows = [row + [""] * (len(rows[0]) - len(row)) for row in rows]
    if "Section" in header and any(header[: len(start)] == start for start in CANVAS_STARTS):
        return Export("Canvas", rows)
    found = [PARTICIPANT.fullmatch(row[0].strip()) for row in rest]
    words = {simplified(match["word"]) if match else "" for match in found}
    if len(words) > 1 or "" in words:
        return None
    place = _maximum_column(rows)
    has_its_shape = len(header) >= MOODLE_COLUMNS and place and DECIMAL.fullmatch(rest[0][place])
    return Export("Moodle", rows) if words <= PARTICIPANT_WORDS or has_its_shape else None


def _maximum_column(rows: list[list[str]]) -> int:
    """Headings are in the site's language, so go by this: it has one number in every row.

    The grades stand just before it. They could be all alike too, and so could a group's name
    further left, so the last such column counts. 0 if there is none.
    """
    columns = [{cell.strip() for cell in cells} for cells in zip(*rows[1:], strict=True)]
    has_numbers = [all(_number(x) is not None for x in cells - {""}) for cells in columns]
    for place in reversed(range(2, len(columns) - 1)):
        is_fixed = len(columns[place]) == 1 and columns[place] != {""}
        if is_fixed and has_numbers[place] and has_numbers[place - 1]:
            return place
    return 0


def column_for_marks(export: Export, wanted: str | None) -> Column:
    return (_moodle_column if export.system == "Moodle" else _canvas_column)(export, wanted)


def _moodle_column(export: Export, wanted: str | None) -> Column:
    if wanted:
        raise ValueError("--column is for Canvas. Moodle's worksheet has one column for grades.")
    if not (place := _maximum_column(export.rows)):
        raise ValueError(
            "the worksheet has no maximum grade, such as 100.00. In Moodle, give the assignment "
            "the grade type Point, and use its worksheet as it was downloaded."
        )
    maximum = export.rows[1][place]
    return Column(export, place - 1, _number(maximum), re.findall("[.,]", f".{maximum}")[-1])


def _canvas_column(export: Export, wanted: str | None) -> Column:
    header = export.rows[0]
    names = {
        place: (heading, *match.groups())
        for place, heading in enumerate(header)
        if (match := CANVAS_ASSIGNMENT.fullmatch(heading))
    }
    places = [place for place in names if wanted is None or wanted in names[place]]
    if len(places) != 1:
        headings = [header[place] for place in places or names]
        listed = ", ".join(difflib.get_close_matches(wanted or "", headings, n=30, cutoff=0))
        trouble = "several assignments" if places else "no assignment"
        raise ValueError(
            f"Canvas's export has {trouble}{f' called {wanted}' * bool(wanted)}. "
            + (f"Name one with --column: {listed}." if listed else "Publish it, and export again.")
        )
    # Of the rows that are not people, one has the points possible.
    points = (_number(row[places[0]]) for row in export.rows[1:] if not export.number_in(row))
    return Column(export, places[0], next(filter(None, points), None))


def _number(text: str) -> float | None:
    """The last point or comma is the decimal sign, since both systems always write decimals."""
    digits = re.sub(r"[.,\s](?=.*[.,])", "", text.strip()).replace(",", ".")
    return float(digits) if re.fullmatch(r"\d+(\.\d+)?", digits) else None
