"""Read the list of a class, and find a submission's student on it."""

import re
import unicodedata
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path

from minigrad.course.grading.submissions import Submission
from minigrad.datasets.content import read_all, reading
from minigrad.datasets.tables.rows import split_rows
from minigrad.datasets.text import as_text

MAX_BYTES = 2**24
HEADER_WITHIN = 12  # rows, since titles may stand above it
SHORTEST_FRAGMENT = 4  # an id such as 1 is not looked for inside a file's name
ID = re.compile(r"[\d@]")

# Headings as `simplified` spells them, in English, German, French and Spanish.
HEADINGS = {
    "first": "firstname givenname forename first vorname prenom nombre nombres",
    "last": "lastname surname familyname last nachname nomdefamille apellido apellidos",
    "name": "name student fullname studentname names students sortablename participant "
    "vollstandigername nom nomcomplet nombrecompleto",
    "id": "id studentid idnumber studentnumber studentno userid sisuserid sisloginid sisid loginid "
    "login username user netid sid uid identifier orgdefinedid submission matrikelnummer idnummer "
    "anmeldename identifiant numerodidentification numerodeid",
    "email": "email emailaddress mail studentemail emailadresse adressedecourriel courriel correo "
    "direcciondecorreo",
}
KIND_OF = {heading: kind for kind, headings in HEADINGS.items() for heading in headings.split()}
# Rows of Canvas's gradebook that are not people.
NOT_STUDENTS = {"pointspossible", "studenttest", "teststudent", "total"}


@dataclass(eq=False)
class Student:
    name: str
    id: str = ""
    keys: set[str] = field(default_factory=set)  # what a submission of theirs may be called
    numbers: set[str] = field(default_factory=set)  # their ids, as they are written

    @property
    def label(self) -> str:
        return f"{self.name} ({self.id})" if self.id and self.id != self.name else self.name


def read_roster(path: Path, encoding: str | None = None) -> list[Student]:
    with reading(path) as file:
        text = as_text(read_all(file, MAX_BYTES), encoding, "--encoding windows-1252")
        # The spaces in a plain list of names separate nothing.
        separator = None if re.search("[\t;,|]", text) else ","
        rows = [
            [" ".join(cell.split()) for cell in row.cells] for row in split_rows(text, separator)
        ]
        students = _students([row for row in rows if any(row) and not row[0].startswith("# ")])
        if not students:
            raise ValueError("it lists no students. Give each a row, with a name or an id")
        return students


def _students(rows: list[list[str]]) -> list[Student]:
    def known(place: int) -> int:
        count = sum(simplified(cell) in KIND_OF for cell in rows[place])
        others = [row for row in rows[:HEADER_WITHIN] if row is not rows[place]]
        is_data = any(_id_shapes(rows[place]) & _id_shapes(row) for row in others)
        return 0 if count == 1 and is_data else count  # Sid is a heading, and a name too

    top = max(range(min(len(rows), HEADER_WITHIN)), key=known, default=None)
    if top is None or not known(top):
        found = [_without_header([cell for cell in row if cell]) for row in rows]
    else:
        header = rows[top]
        found = [_under(header, row) for row in rows[top + 1 :] if row != header]
    # Lists that were pasted together name some students twice.
    unique = {(s.name, s.id): s for s in found if s.name and simplified(s.name) not in NOT_STUDENTS}
    return list(unique.values())


def _id_shapes(row: list[str]) -> set[tuple[int, str]]:
    return {
        (column, re.sub(r"\d+", "0", cell)) for column, cell in enumerate(row) if ID.search(cell)
    }


def _under(header: list[str], row: list[str]) -> Student:
    if len(header) == 1:  # Last, First without quotes
        row = [", ".join(filter(None, row))]
    elif sum(map(bool, header)) > 1 and len(row) == 1 and len(row[0].split()) > 3:
        return Student("")  # a note below the table
    cells: dict[str, list[str]] = {kind: [] for kind in HEADINGS}
    for heading, cell in zip(header, row, strict=False):
        if cell and (kind := KIND_OF.get(simplified(heading))):
            # Spreadsheets guard leading zeros as ="007" or '007, and turn 7 into 7.0.
            cells[kind].append(re.sub(r'^="(.*)"$|^\'(\d+)$|^(\d+)[.,]0$', r"\1\2\3", cell))
    # Beside a first name, "Name" and "Nom" are the last.
    halves = cells["first"][:1] + (cells["last"] or cells["name"])[:1]
    names = [" ".join(halves)] if cells["first"] else cells["name"] or cells["last"]
    ids = cells["id"] + cells["email"]
    student = Student(next(iter(names + ids), ""), next(iter(ids), ""))
    student.keys = _keys(names + cells["name"] * bool(cells["last"]) + ids)
    student.numbers = set(cells["id"])
    return student


def _without_header(row: list[str]) -> Student:
    ids = [cell for cell in row if ID.search(cell)]
    name = " ".join([cell for cell in row if cell not in ids][:2])
    first_id = next(iter(ids), "")
    return Student(name or first_id, first_id, _keys([name, *row[:1], *ids]), set(ids))


def _keys(texts: Iterable[str]) -> set[str]:
    """A name may begin at any of its words, since systems differ on where the last name goes."""
    keys = set()
    for text in texts:
        words = text.replace(",", " ").split()[:8]
        keys |= {simplified(" ".join(words[i:] + words[:i])) for i in range(len(words))}
        keys.add(simplified(text.partition("@")[0]))
    return keys - {""}


def simplified(text: str) -> str:
    """Without case, accents, spaces and signs, which file names lose.

    >>> simplified("Étudiant-07"), simplified("student-1_1")
    ('etudiant07', 'student1.1')
    """
    letters = (c for c in unicodedata.normalize("NFKD", text) if not unicodedata.combining(c))
    spaced = re.sub(r"[\W_]+", " ", "".join(letters).casefold())
    return re.sub(r"(?<=\d) (?=\d)", ".", spaced).replace(" ", "")


def candidates(submission: Submission, roster: Sequence[Student]) -> list[Student]:
    """The students whose submission it may be. More than one means that it cannot be told."""
    name = submission.name.removesuffix(f" ({submission.number})")
    has_namesake, key = name != submission.name, simplified(name)
    by_name = [student for student in roster if key in student.keys]
    if submission.system == "Moodle":  # its grading worksheet says "Participant 12345"
        written = re.compile(rf"[^\W\d]\D* ?{submission.number}")
        by_number = [
            student
            for student in roster
            if any(" " in text and written.fullmatch(text) for text in student.numbers)
        ]
    else:
        by_number = [student for student in roster if submission.number in student.numbers]
    if submission.number and by_number and (not by_name or set(by_name) & set(by_number)):
        return by_number
    if has_namesake and len(by_name) == 1:
        return []
    return by_name or _by_fragment(name, roster, only_ids=bool(submission.system))


def _by_fragment(name: str, roster: Sequence[Student], only_ids: bool) -> list[Student]:
    """For names such as `sheet3_student-07_final`. The longest run of words that fits wins."""
    words = re.findall(r"[^\W_]+", name)[:20]
    for length in range(len(words) - 1, 0, -1):
        runs = (" ".join(words[i : i + length]) for i in range(len(words) - length + 1))
        keys = {key for key in map(simplified, runs) if len(key) >= SHORTEST_FRAGMENT}
        if only_ids:  # the rest of a full name is part of it, and no decoration
            keys = {key for key in keys if re.search(r"\d", key)}
        if found := [student for student in roster if keys & student.keys]:
            return found
    return []
