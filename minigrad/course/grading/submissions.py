"""Group files into submissions, by the names of files and folders.

Files are grouped only where they are certainly one person's: under one account of Moodle or Canvas,
or in one folder. Who that is, `matching` says.
"""

import os
import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from minigrad.course.grading.names import is_about_the_work, simplified
from minigrad.course.grading.roster import Roster
from minigrad.course.grading.uploads import NOTEBOOK_SUFFIXES, Parts, Upload, tidy, uploads_in

# Full Name_12345_assignsubmission_file[_][/]upload.ipynb; the default group has no number.
MOODLE = re.compile(
    r"(?P<name>.+?)(?:_(?P<number>\d+))?_assignsubmission_[a-z]+(?:_(?P<upload>.*))?"
)
# lastfirst[_LATE]_USER_FILE_upload.ipynb, and [LATE_]anon_USER_FILE_upload.ipynb
CANVAS = re.compile(
    r"(?:(?P<name>[^\s.,()-]+?)_)??(?P<late>(?i:late)_)?(?P<number>anon_[a-zA-Z0-9]{5}|[1-9]\d*)"
    r"_(?:(?:question_\d+_)?(?P<file>[1-9]\d{2,})_(?P<upload>.*\..+)|(?:text|link)\.html)"
)
SUFFIX = re.compile(r"(?i)\.(zip|ipynb(\.txt|\.json)?)$")
COPY = re.compile(r"(?i)( ?\(\d+\)|( -)?[ -]copy ?\d*|_v\d+){1,4}$")
NAMELESS_FOLDERS = {"exercises", "notebooks", "submissions", "submitted"}


class Owner(NamedTuple):
    name: str
    place: Parts = ()  # the file or folder, where no system names the student
    number: str = ""  # that Moodle or Canvas knows the student by
    system: str = ""


@dataclass
class Submission:
    """Files that one person handed in."""

    name: str  # no other has it
    text: str = ""  # in which to look for the student
    number: str = ""
    system: str = ""
    uploads: list[Upload] = field(default_factory=list)
    export: Path | None = None  # that it came in
    place: Parts = ()

    @property
    def is_folder(self) -> bool:
        return bool(self.place) and not _is_notebook(self.place[-1])


def collect(
    paths: Sequence[Path],
    lessons: Collection[str],
    ignored: Collection[Path] = (),
    roster: Roster | None = None,
) -> list[Submission]:
    """A notebook that is still called after one of the `lessons` belongs to its folder."""
    for path in paths:
        if not path.exists():
            raise FileNotFoundError(f"there is no file or folder {path}.")
    absolute = dict.fromkeys(Path(os.path.abspath(path)) for path in paths)
    read = {path: uploads_in(path, ignored) for path in absolute}
    layout = Layout(lessons, [upload for each in read.values() for upload in each], roster)
    loose = [path for path in read if path.is_file() and not _is_zip(path.name)]
    found = []
    for path, uploads in read.items():
        if path in loose:
            beside = [other.name for other in loose if other.parent == path.parent]
            owned = [(layout.owner_of_file(path, beside), upload) for upload in uploads]
        else:
            owned = list(layout.owners(uploads, path, is_one_of_many=len(read) > 1))
        is_export = any(o.system and u.parts[1:] and not _moodle(u.parts[:1]) for o, u in owned)
        found += [(path if is_export else path.parent, owner, upload) for owner, upload in owned]
    return _gather(found)


class Layout:
    def __init__(
        self, lessons: Collection[str], uploads: Sequence[Upload], roster: Roster | None
    ) -> None:
        self.usual_names = {lesson.lower() for lesson in lessons}
        self.canvas_accounts = self._canvas_accounts(uploads, roster or Roster())

    def _canvas_accounts(self, uploads: Sequence[Upload], roster: Roster) -> set[tuple[str, str]]:
        """`week_3_1001_anna.ipynb` has Canvas's pattern too, so look at all such names together."""
        notebooks: dict[tuple[str, str], list[str]] = defaultdict(list)
        sure, refuted = set(), set()
        for upload in uploads:
            if not (match := next(filter(None, map(CANVAS.fullmatch, upload.parts)), None)):
                continue
            name, number = account = match["name"] or "", match["number"]
            own_name = match["upload"] if match[0] == upload.parts[-1] else upload.path
            notebooks[account] += [own_name] * _is_notebook(upload.parts[-1])
            if number.startswith("anon") or simplified(name) in roster.by_name:
                sure.add(account)
            elif is_about_the_work(name) or match["file"] in roster.by_id:
                refuted.add(account)
            elif match["late"]:
                sure.add(account)
        names_with = Counter(number for _, number in notebooks)
        has_a_class = len({name for name, _ in notebooks.keys() - refuted}) > 1
        for (name, number), files in notebooks.items():
            signs = [has_a_class, len(number) > 2]  # a week's number is shorter than most users'
            is_plausible = all(signs) if files[1:] else any(signs)
            is_plausible |= all(self.names_nobody(file) for file in files)
            # In an export, a number has one name, and a student's files have different names.
            if is_plausible and names_with[number] == 1 and len(set(files)) == len(files):
                sure |= {(name, number)} - refuted
        return sure

    def canvas(self, name: str) -> Owner | None:
        match = CANVAS.fullmatch(name)
        if not match or (match["name"] or "", match["number"]) not in self.canvas_accounts:
            return None
        return Owner(match["name"] or match["number"], (), match["number"], "Canvas")

    def names_nobody(self, name: str) -> bool:
        if _is_notebook(name):  # a name such as 03_tensors_student-07 does name somebody
            plain = re.sub(r"-\d$", "", _stem(name).lower())  # Canvas numbers repeated uploads
            return plain in self.usual_names or plain.rstrip("0123456789") == "untitled"
        return name.lower() in NAMELESS_FOLDERS

    def are_one_persons(self, names: Iterable[str]) -> bool:
        """Attachments that are saved to one folder become `x.ipynb`, `x (1).ipynb` and so on."""
        notebooks = list(filter(_is_notebook, names))
        is_numbered = any(re.search(r"\(\d+\)", name) for name in notebooks)
        return all(map(self.names_nobody, notebooks)) and not (is_numbered and notebooks[1:])

    def owner_of_file(self, path: Path, beside: Collection[str]) -> Owner:
        if owner := _moodle(path.parts) or self.canvas(tidy(path.name)):
            return owner
        if self.are_one_persons(beside):
            return _owner_of_folder(path.parent)
        return Owner(_stem(tidy(path.name)), path.parts)

    def owners(
        self, uploads: list[Upload], path: Path, is_one_of_many: bool
    ) -> Iterator[tuple[Owner, Upload]]:
        rest = []
        for upload in uploads:
            if owner := _moodle(upload.parts) or self.canvas(upload.parts[0]):
                yield owner, upload
            else:
                rest.append(upload)
        whole = _owner_of_folder(path)
        if len(rest) < len(uploads):  # beside an export, only work counts, and not its index page
            rest = [upload for upload in rest if _is_work(upload)]
        if rest and len(rest[0].parts) == 1:  # an empty folder, or a ZIP that does not open
            yield whole, rest[0]
            return

        depth = self.depth_of_class(rest)
        entries = _by_part(rest, depth)
        work = [name for name in entries if any(map(_is_work, entries[name]))]
        students = [name for name in work if not self.names_nobody(name)]
        if is_one_of_many and len(students) <= 1:
            is_a_class = any(map(self.canvas, students))
        else:
            is_a_class = bool(students) or not self.are_one_persons(work)
        for name, inside in entries.items():
            is_folder = _is_folder(inside, depth) or _is_zip(name)
            owner = self.canvas(name) if is_a_class else whole
            if not owner and (_is_notebook(name) or (is_folder and not self.names_nobody(name))):
                owner = Owner(_stem(name), (*path.parent.parts, *inside[0].parts[: depth + 1]))
            if owner or name in work:
                yield from ((owner or whole, upload) for upload in inside)

    def depth_of_class(self, uploads: list[Upload]) -> int:
        """Go down through lone folders, as far as one that holds several students."""
        depth = best = 1
        while True:
            entries = _by_part(uploads, depth)
            folders = [name for name in entries if _is_folder(entries[name], depth)]
            holders = [name for name in entries if any(map(_is_work, entries[name]))]
            students = [name for name in holders if not self.names_nobody(name)]
            if len(students) > 1 or any(map(self.canvas, students)):
                return depth
            if len(folders) != 1 or holders != folders:
                return best
            uploads, depth = entries[folders[0]], depth + 1
            if self.names_nobody(folders[0]):
                best = depth


def _owner_of_folder(path: Path) -> Owner:
    if path.name.lower() in ("exercises", "notebooks"):
        path = path.parent
    return Owner(_stem(tidy(path.name)), path.parts)


def _moodle(parts: Iterable[str]) -> Owner | None:
    if match := next(filter(None, map(MOODLE.fullmatch, parts)), None):
        return Owner(tidy(match["name"].strip()), (), match["number"] or "", "Moodle")
    return None


def _gather(found: list[tuple[Path, Owner, Upload]]) -> list[Submission]:
    submissions: dict[Owner, Submission] = {}
    for export, owner, upload in found:
        name, place, number, system = owner
        one = submissions.setdefault(
            owner, Submission(name, name, number, system, [], export, place)
        )
        pattern = {"Moodle": MOODLE, "Canvas": CANVAS}.get(system)
        if match := pattern and next(filter(None, map(pattern.fullmatch, upload.parts)), None):
            own_name = match["upload"] if match[0] == upload.parts[-1] else ""
            late = bool(match.groupdict().get("late"))
            upload = replace(upload, late=late, name_when_sent=own_name or "")
        one.uploads.append(upload)
    namesakes = defaultdict(list)
    for submission in submissions.values():
        namesakes[submission.name].append(submission)
    for group in namesakes.values():
        choices = list(zip(*map(_labels, group), strict=True))
        labels = next((x for x in choices if len(set(x)) == len(group)), choices[-1])
        for submission, label in zip(group, labels, strict=True):
            submission.name = label
    return sorted(submissions.values(), key=lambda submission: in_order(submission.name))


def _labels(submission: Submission) -> list[str]:
    """From short to long. The first that tells namesakes apart is used."""
    name, place = submission.name, [tidy(part) for part in submission.place]
    if submission.system:
        numbered = f"{name} ({submission.number})"
        return [name, *[numbered] * 3, f"{name} ({submission.system} {submission.number})"]
    above, entry = ["", *place][-2], place[-1]
    return [
        name,
        SUFFIX.sub("", entry),
        entry,
        f"{above}/{SUFFIX.sub('', entry)}",
        str(Path(*place)),
    ]


def split_up(
    folder: Submission, is_foreign: Callable[[str], bool], wholly: bool
) -> list[Submission]:
    """Take out each notebook whose path in the folder is foreign. If one is, `wholly` takes all."""
    name, paths = tidy(folder.place[-1]), {}
    for upload in filter(_is_work, folder.uploads):
        start = upload.parts.index(name) + 1 if name in upload.parts[:-1] else 0
        paths["/".join(upload.parts[start:])] = upload
    foreign = [path for path in paths if is_foreign(_stem(path))]
    pieces = []
    for path in paths if wholly and foreign else foreign:
        home = paths[path].parts[:-1]
        modules = [x for x in folder.uploads if x.module and x.parts[:-1] == home]
        text = f"{folder.text}/{_stem(path)}"
        pieces.append(Submission(f"{folder.name}/{path}", text, uploads=[paths[path], *modules]))
    taken = {id(piece.uploads[0]) for piece in pieces}
    rest = [upload for upload in folder.uploads if id(upload) not in taken]
    return [replace(folder, uploads=rest)] * (not pieces or any(map(_is_work, rest))) + pieces


def in_order(name: str) -> tuple[list[str], str]:
    """A key that sorts student-2 before student-10."""
    return [
        run.zfill(20) if run.isdigit() else run for run in re.split(r"(\d+)", name.lower())
    ], name


def _by_part(uploads: list[Upload], depth: int) -> dict[str, list[Upload]]:
    entries = defaultdict(list)
    for upload in uploads:
        if len(upload.parts) > depth:
            entries[upload.parts[depth]].append(upload)
    return dict(entries)


def _is_folder(inside: list[Upload], depth: int) -> bool:
    return any(upload.is_folder or len(upload.parts) > depth + 1 for upload in inside)


def _is_work(upload: Upload) -> bool:
    return not upload.is_folder and (_is_notebook(upload.parts[-1]) or _is_zip(upload.parts[-1]))


def _is_notebook(name: str) -> bool:
    return name.lower().endswith(NOTEBOOK_SUFFIXES)


def _is_zip(name: str) -> bool:
    return name.lower().endswith(".zip")


def _stem(name: str) -> str:
    return (COPY.sub("", SUFFIX.sub("", name)) if SUFFIX.search(name) else name) or name
