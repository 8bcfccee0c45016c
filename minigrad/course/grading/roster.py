"""Read the list of a class."""

import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path

from minigrad.course.grading.exports import Export, export_in
from minigrad.course.grading.names import simplified, spellings, whole_names, words_of
from minigrad.datasets.content import read_all, reading
from minigrad.datasets.tables.rows import split_rows
from minigrad.datasets.text import as_text

MAX_BYTES = 2**24
HEADER_WITHIN = 12  # rows, since titles may stand above it
ID = re.compile(r"[\d@]")
WORD_AND_MORE = re.compile(r"[^\W\d]{2,} ")

# Headings as `simplified` spells them, in English, German, French and Spanish.
HEADINGS = {
    "first": "firstname givenname forename first vorname prenom nombre nombres",
    "last": "lastname surname familyname last nachname nomdefamille apellido apellidos",
    "name": "name student fullname studentname names students sortablename participant "
    "vollstandigername nom nomcomplet nombrecompleto",
    "id": "id studentid idnumber studentnumber studentno userid sisuserid sisloginid sisid loginid "
    "login username user netid sid uid identifier orgdefinedid submission matrikelnummer idnummer "
    "anmeldename identifiant numerodidentification numerodeid identificador",
    "email": "email emailaddress mail studentemail emailadresse adressedecourriel courriel correo "
    "direcciondecorreo",
}
KIND_OF = {heading: kind for kind, headings in HEADINGS.items() for heading in headings.split()}
# Rows of Canvas's gradebook that are not people.
NOT_STUDENTS = {"pointspossible", "studenttest", "teststudent", "total"}


@dataclass(eq=False)
class Student:
    names: Sequence[str]  # each is whole
    ids: Sequence[str]  # with the email addresses
    number: str = ""  # that the roster's system knows them by

    @property
    def name(self) -> str:
        return next(iter([*self.names, *self.ids]), "")

    @property
    def id(self) -> str:
        return next(iter(self.ids), "")

    @property
    def email(self) -> str:
        return next((id for id in self.ids if "@" in id), "")

    @property
    def label(self) -> str:
        return f"{self.name} ({self.id})" if self.id and self.id != self.name else self.name

    def is_known_as(self, text: str) -> bool:
        known = [*self.names, *self.ids, self.email.partition("@")[0]]
        return simplified(text) in map(simplified, filter(None, known))

    @cached_property
    def words(self) -> set[str]:
        """The parts of their name."""
        texts = [spelling for name in self.names for spelling in spellings(name)]
        return {word.text for text in texts for word in words_of(text) if not word.text.isdigit()}


class Roster:
    """The students, and who fits each simplified name or id."""

    def __init__(self, students: Sequence[Student] = (), export: Export | None = None) -> None:
        self.students, self.export = students, export
        self.system = export.system if export else ""
        self.by_number = {student.number: student for student in students if student.number}
        by_name, by_id, by_email, by_word = (defaultdict[str, set[Student]](set) for _ in range(4))
        for student in students:
            for word in student.words:
                by_word[word].add(student)
        for student in students:
            # A login such as `anna` could be anybody's first name, so it counts as a name.
            for name in (*student.names, *(id for id in student.ids if not ID.search(id))):
                for key in whole_names(name):
                    by_name[key] |= {student, *by_word.get(key, ())}
            for id in filter(ID.search, student.ids):
                (by_email[id.casefold()] if "@" in id else by_id[simplified(id)]).add(student)
        self.by_name, self.by_id, self.by_email, self.by_word = map(
            dict, (by_name, by_id, by_email, by_word)
        )


def read_roster(path: Path, encoding: str | None = None) -> Roster:
    with reading(path) as file:
        text = as_text(read_all(file, MAX_BYTES), encoding, "--encoding windows-1252")
        if export := export_in(text):
            students = [_in_export(export, row) for row in export.rows[1:] if export.number_in(row)]
        else:
            # The spaces in a plain list of names separate nothing.
            separator = None if re.search("[\t;,|]", text) else ","
            rows = [_tidy(row.cells) for row in split_rows(text, separator)]
            students = _students([row for row in rows if any(row) and not row[0].startswith("# ")])
        # Lists that were pasted together name some students twice. Only an id tells that.
        unique = {(s.name, *s.ids) if s.ids else place: s for place, s in enumerate(students)}
        students = [s for s in unique.values() if simplified(s.name) not in {"", *NOT_STUDENTS}]
        if not students:
            raise ValueError("it lists no students. Give each a row, with a name or an id")
        return Roster(students, export)


def _tidy(cells: list[str]) -> list[str]:
    return [" ".join(cell.split()) for cell in cells]


def _in_export(export: Export, row: list[str]) -> Student:
    header = export.rows[0]
    if export.system == "Moodle":  # whatever its language calls the first column
        header = ["id", *header[1:]]
    student = _under(header, _tidy(row))
    student.number = export.number_in(row)
    return student


def _students(rows: list[list[str]]) -> list[Student]:
    def known(place: int) -> int:
        count = sum(simplified(cell) in KIND_OF for cell in rows[place])
        others = [row for row in rows[:HEADER_WITHIN] if row is not rows[place]]
        is_data = any(_id_shapes(rows[place]) & _id_shapes(row) for row in others)
        return 0 if count == 1 and is_data else count  # Sid is a heading, and a name too

    top = max(range(min(len(rows), HEADER_WITHIN)), key=known, default=None)
    if top is None or not known(top):
        return _without_header(rows)
    return [_under(rows[top], row) for row in rows[top + 1 :] if row != rows[top]]


def _id_shapes(row: list[str]) -> set[tuple[int, str]]:
    return {
        (column, re.sub(r"\d+", "0", cell)) for column, cell in enumerate(row) if ID.search(cell)
    }


def _under(header: list[str], row: list[str]) -> Student:
    if len(header) == 1:  # Last, First without quotes
        row = [", ".join(filter(None, row))]
    elif sum(map(bool, header)) > 1 and len(row) == 1 and len(row[0].split()) > 3:
        return Student([], [])  # a note below the table
    cells: dict[str, list[str]] = {kind: [] for kind in HEADINGS}
    for heading, cell in zip(header, row, strict=False):
        if cell and (kind := KIND_OF.get(simplified(heading))):
            # Spreadsheets guard leading zeros as ="007" or '007, and turn 7 into 7.0.
            cells[kind].append(re.sub(r'^="(.*)"$|^\'(\d+)$|^(\d+)[.,]0$', r"\1\2\3", cell))
    # Beside a first name, "Name" and "Nom" are the last.
    halves = cells["first"][:1] + (cells["last"] or cells["name"])[:1]
    names = [" ".join(halves)] if cells["first"] else cells["name"] or cells["last"]
    return Student(names + cells["name"] * bool(cells["last"]), cells["id"] + cells["email"])


def _without_header(rows: list[list[str]]) -> list[Student]:
    """The first two cells that are no id are a name. So is the first, if it is in every row."""
    ids = [[x for x in row if ID.search(x) and not WORD_AND_MORE.match(x)] for row in rows]
    texts = [[x for x in row if x and x not in own] for row, own in zip(rows, ids, strict=True)]
    is_first_whole = len(rows) > 2 and all(" " in cells[0] for cells in texts if cells)
    return [
        Student([*cells[:is_first_whole], " ".join(cells[:2])] if cells else [], own)
        for cells, own in zip(texts, ids, strict=True)
    ]
