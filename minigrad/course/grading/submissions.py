"""Tell whose each file is, from the names of files and folders."""

import os
import re
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Sequence
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import NamedTuple

from minigrad.course.grading.uploads import NOTEBOOK_SUFFIXES, Upload, uploads_in

# Full Name_12345_assignsubmission_file[_][/]upload.ipynb; the default group has no number.
MOODLE = re.compile(r"(?P<name>.+?)(?:_(?P<number>\d+))?_assignsubmission_[a-z]+(?:_.*)?")
# lastfirst[_LATE]_USER_FILE_upload.ipynb, and [LATE_]anon_USER_FILE_upload.ipynb
CANVAS = re.compile(
    r"(?:(?P<name>\w+?)_)??(?P<late>(?i:late)_)?(?P<number>anon_[a-zA-Z0-9]{5}|[1-9]\d*)"
    r"_(?:(?:question_\d+_)?[1-9]\d{2,}_.+|(?:text|link)\.html)"
)
COPY_AND_SUFFIX = re.compile(
    r"(?i)( ?\(\d+\)|( -)?[ -]copy ?\d*|_v\d+){0,4}\.(zip|ipynb(\.txt|\.json)?)$"
)
NAMELESS_FOLDERS = {"exercises", "notebooks", "submissions", "submitted"}


class Owner(NamedTuple):
    name: str
    number: str = ""  # that Moodle or Canvas knows the student by
    system: str = ""
    late: bool = False
    loose_in: str = ""  # the folder, if the name is only that of a notebook file


@dataclass
class Submission:
    """All that one student handed in."""

    name: str
    number: str = ""
    system: str = ""
    uploads: list[Upload] = field(default_factory=list)


def collect(
    paths: Sequence[Path], lessons: Collection[str], ignored: Collection[Path] = ()
) -> list[Submission]:
    """A notebook that is still called after one of the `lessons` belongs to its folder."""
    for path in paths:
        if not path.exists():
            raise FileNotFoundError(f"there is no file or folder {path}.")
    paths = list(dict.fromkeys(Path(os.path.abspath(path)) for path in paths))
    layout, found = Layout(lessons), []
    for path in paths:
        uploads = uploads_in(path, ignored)
        if path.is_file() and not _is_zip(path.name):
            owned = [(layout.owner_of_file(path, upload), upload) for upload in uploads]
        else:
            owned = list(layout.owners(uploads, path, is_one_of_many=len(paths) > 1))
        is_export = any(o.system and u.parts[1:] and not _moodle(u.parts[:1]) for o, u in owned)
        found += [(path if is_export else path.parent, owner, upload) for owner, upload in owned]
    return _gather(found)


class Layout:
    def __init__(self, lessons: Collection[str]) -> None:
        self.usual_names = {lesson.lower() for lesson in lessons}

    def names_nobody(self, name: str) -> bool:
        if _is_notebook(name):  # a name such as 03_tensors_student-07 does name somebody
            plain = re.sub(r"-\d$", "", _stem(name).lower())  # Canvas numbers repeated uploads
            return plain in self.usual_names or plain.rstrip("0123456789") == "untitled"
        return name.lower() in NAMELESS_FOLDERS

    def owner_of_file(self, path: Path, upload: Upload) -> Owner:
        name, folder = upload.parts[-1], self.folder_name(path.parent)
        if owner := _moodle([*path.parts[:-1], name]) or _canvas(name):
            return owner
        return Owner(folder) if self.names_nobody(name) else Owner(_stem(name), loose_in=folder)

    def folder_name(self, path: Path) -> str:
        if path.name.lower() in ("exercises", "notebooks"):
            path = path.parent
        return _stem(path.name)

    def owners(
        self, uploads: list[Upload], path: Path, is_one_of_many: bool
    ) -> Iterator[tuple[Owner, Upload]]:
        rest = []
        for upload in uploads:
            if owner := _moodle(upload.parts) or _canvas(upload.parts[0]):
                yield owner, upload
            else:
                rest.append(upload)
        whole = Owner(self.folder_name(path))
        if len(rest) < len(uploads):  # beside an export, only work counts, and not its index page
            rest = [upload for upload in rest if _is_work(upload)]
        if rest and len(rest[0].parts) == 1:  # an empty folder, or a ZIP that does not open
            yield whole, rest[0]
            return

        depth = self.depth_of_class(rest)
        entries = _by_part(rest, depth)
        named = {name: self.owner_of_entry(name, entries[name], depth, whole) for name in entries}
        students = [name for name in entries if named[name] and any(map(_is_work, entries[name]))]
        if is_one_of_many and len(students) == 1 and not _canvas(students[0]):
            students = []
        for name, inside in entries.items():
            if not students:
                yield from ((whole, upload) for upload in inside)
            elif owner := named[name]:
                yield from ((owner, upload) for upload in inside)
            elif any(map(_is_work, inside)):
                yield from ((whole, upload) for upload in inside)

    def depth_of_class(self, uploads: list[Upload]) -> int:
        """Go down through lone folders, as far as one that holds several students."""
        depth = best = 1
        while True:
            entries = _by_part(uploads, depth)
            folders = [name for name in entries if _is_folder(entries[name], depth)]
            holders = [name for name in entries if any(map(_is_work, entries[name]))]
            students = [name for name in holders if not self.names_nobody(name)]
            if len(students) > 1 or any(map(_canvas, students)):
                return depth
            if len(folders) != 1 or holders != folders:
                return best
            uploads, depth = entries[folders[0]], depth + 1
            if self.names_nobody(folders[0]):
                best = depth

    def owner_of_entry(
        self, name: str, inside: list[Upload], depth: int, whole: Owner
    ) -> Owner | None:
        if owner := _canvas(name):
            return owner
        if self.names_nobody(name):
            return None
        if _is_folder(inside, depth) or _is_zip(name):
            return Owner(_stem(name))
        return Owner(_stem(name), loose_in=whole.name) if _is_notebook(name) else None


def _moodle(parts: Iterable[str]) -> Owner | None:
    match = next(filter(None, map(MOODLE.fullmatch, parts)), None)
    return Owner(match["name"].strip(), match["number"] or "", "Moodle") if match else None


def _canvas(name: str) -> Owner | None:
    match = CANVAS.fullmatch(name)
    if not match or not (match["name"] or match["number"].startswith("anon")):
        return None
    return Owner(match["name"] or match["number"], match["number"], "Canvas", bool(match["late"]))


def _gather(found: list[tuple[Path, Owner, Upload]]) -> list[Submission]:
    """Equal names are one student, unless there is a sign that they are two."""
    folders, numbers = defaultdict(set), defaultdict(set)
    for export, owner, _ in found:
        if owner.loose_in:
            folders[owner.name].add(owner.loose_in)
        elif owner.number:
            # Moodle numbers its students anew for each assignment.
            numbers[owner.name, export if owner.system == "Moodle" else None].add(owner.number)
    namesakes = {name for (name, _), seen in numbers.items() if len(seen) > 1}
    submissions: dict[str, Submission] = {}
    for _, owner, upload in found:
        name = owner.name
        if owner.loose_in and len(folders[name]) > 1:  # a/homework.ipynb and b/homework.ipynb
            name = f"{owner.loose_in}/{name}"
        elif owner.number and name in namesakes:
            name = f"{name} ({owner.number})"
        submission = submissions.setdefault(name, Submission(name, owner.number, owner.system))
        submission.uploads.append(replace(upload, late=owner.late))
    return sorted(submissions.values(), key=lambda submission: in_order(submission.name))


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
    return COPY_AND_SUFFIX.sub("", name) or name
