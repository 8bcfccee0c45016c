"""Hand the lessons to a student without ever losing the student's work.

A record in the student's folder holds the checksum of each lesson as we last delivered it. That
tells a lesson that the student changed from one that we changed.
"""

import hashlib
import itertools
import json
from pathlib import Path

from minigrad.runtime.files import write_atomically

RECORD = ".minigrad-lessons.json"
RECORD_VERSION = 1
LAB = "lab"  # the edition that `minigrad lab` keeps up to date; the others are a teacher's


def shipped_lessons() -> Path:
    """The lessons' folder: beside the package, in a checkout and in an installed wheel alike."""
    beside = Path(__file__).parents[2]
    name = "notebooks" if (beside / "pyproject.toml").is_file() else "minigrad_notebooks"
    if not (beside / name).is_dir():
        raise FileNotFoundError(f"the lessons are missing from {beside / name}. Install again.")
    return beside / name


def read_lessons(source: Path, folder: Path) -> dict[str, bytes]:
    """The files of `source`, by the names that they will have in `folder`."""
    if folder.resolve().is_relative_to(source.resolve()):
        raise ValueError(f"{source} holds the originals. Name another folder for your copies.")
    return {name: (source / name).read_bytes() for name in lesson_names(source)}


def deliver_all(files: dict[str, bytes], folder: Path, edition: str = LAB) -> list[str]:
    """Bring `folder` up to date with `files`, and return what the student should be told."""
    if folder.is_file():
        raise NotADirectoryError(f"{folder} is a file. Name the folder for your notebooks.")
    folder.mkdir(parents=True, exist_ok=True)
    delivered = read_record(folder)
    notes = []
    for name, content in files.items():
        if note := deliver(content, folder, name, delivered.get(name)):
            notes.append(note)
        delivered[name] = checksum(content)
    record = {"version": RECORD_VERSION, "edition": edition, "delivered": delivered}
    write_atomically(folder / RECORD, json.dumps(record, indent=1).encode())
    return notes


def lesson_names(source: Path) -> list[str]:
    paths = (path.relative_to(source) for path in source.rglob("*") if path.is_file())
    return sorted(
        path.as_posix()
        for path in paths
        if not any(part.startswith(".") or part == "__pycache__" for part in path.parts)
    )


def deliver(content: bytes, folder: Path, name: str, last_delivered: str | None) -> str | None:
    target = folder / name
    if not target.exists():
        target.parent.mkdir(parents=True, exist_ok=True)
        write_atomically(target, content)
        return None
    theirs = checksum(target.read_bytes())
    if checksum(content) in (theirs, last_delivered):
        return None
    if theirs == last_delivered:
        write_atomically(target, content)
        return f"Updated {name}."
    beside = place_beside(target, content)
    write_atomically(beside, content)
    return f"Kept your {name}. Its new version is beside it, as {beside.name}."


def place_beside(target: Path, content: bytes) -> Path:
    places = (target.with_stem(f"{target.stem}_v{number}") for number in itertools.count(2))
    return next(place for place in places if not place.exists() or place.read_bytes() == content)


def read_record(folder: Path) -> dict[str, str]:
    """With no record that we can read, every file that differs counts as the student's work."""
    try:
        record = json.loads((folder / RECORD).read_text(encoding="utf-8"))
        return dict(record["delivered"]) if record["version"] == RECORD_VERSION else {}
    except (OSError, ValueError, KeyError, TypeError, RecursionError):
        return {}


def edition_of(folder: Path) -> str | None:
    """Which set of notebooks was last written to `folder`."""
    try:
        return str(json.loads((folder / RECORD).read_text(encoding="utf-8")).get("edition", LAB))
    except (OSError, ValueError, AttributeError, RecursionError):
        return None


def checksum(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()
