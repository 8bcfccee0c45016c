"""List what was handed in, looking into folders and ZIPs alike.

Nothing is ever unpacked to disk, so a name in a ZIP cannot lead anywhere.
"""

import io
import re
import unicodedata
import zipfile
from collections.abc import Callable, Collection, Iterator
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import IO

from minigrad.course.grading.cells import Notebook, read_notebook

MIB = 2**20
MAX_NOTEBOOK = 64 * MIB
MAX_MODULE = 1 * MIB
MAX_INNER_ZIP = 256 * MIB  # the file itself, and all that is read from it and the ZIPs in it
MAX_ZIP_DEPTH = 3
MAX_ZIP_ENTRIES = 100_000
CLUTTER = {"__macosx", "__pycache__", "site-packages", "node_modules", "thumbs.db", "desktop.ini"}
# Browsers and mail programs add a suffix to a type that they do not know.
NOTEBOOK_SUFFIXES = (".ipynb", ".ipynb.txt", ".ipynb.json")
UTF8_NAMES = 0x800
ENCRYPTED = 0x1

Parts = tuple[str, ...]
Opener = Callable[[], IO[bytes]]


@dataclass(frozen=True)
class Upload:
    """One file, or an empty folder. A ZIP counts as a folder in `parts`."""

    parts: Parts
    notebook: Notebook | None = None
    module: bytes | None = None  # a .py file, which a notebook beside it may import
    problem: str | None = None
    is_folder: bool = False
    late: bool = False
    lesson: str = ""  # the lesson that this is a copy of. It then counts as no notebook
    name_when_sent: str = ""  # if Moodle or Canvas has put the student's name before it

    @property
    def path(self) -> str:
        return "/".join(self.parts)

    @property
    def module_name(self) -> str:
        """What a notebook imports it as. Canvas numbers a file that is uploaded again."""
        return re.sub(r"(-\d+| ?\(\d+\))?\.(?i:py)$", "", self.name_when_sent or self.parts[-1])


@dataclass
class Allowance:
    """How much may still be unpacked from one student's ZIP."""

    left: int


def uploads_in(path: Path, ignored: Collection[Path] = ()) -> list[Upload]:
    """Everything at or under `path`. The first of each upload's parts is the name of `path`."""
    return sorted(_on_disk(path, (tidy(path.name),), path.resolve(), ignored), key=_parts)


def _parts(upload: Upload) -> Parts:
    return upload.parts


def _on_disk(path: Path, parts: Parts, root: Path, ignored: Collection[Path]) -> Iterator[Upload]:
    try:
        target = path.resolve()
        if target in ignored:
            return
        if len(parts) > 1 and path.is_symlink() and not _is_file_in(target, root):
            yield Upload(parts, problem="it is a link, and was not followed")
        elif path.is_dir():
            children = [child for child in path.iterdir() if not _is_clutter(child.name)]
            if not children:
                yield Upload(parts, is_folder=True)
            for child in children:
                yield from _on_disk(child, (*parts, tidy(child.name)), root, ignored)
        elif path.is_file():
            yield from _file(parts, partial(_open, path), depth=0, allowance=None)
    except (OSError, RuntimeError) as error:  # RuntimeError: a loop of links, or endless nesting
        yield Upload(parts, problem=f"it cannot be read ({getattr(error, 'strerror', error)})")


def _open(path: Path) -> IO[bytes]:
    return path.open("rb")


def _is_file_in(target: Path, root: Path) -> bool:
    return target.is_relative_to(root) and target.is_file()


def _file(parts: Parts, opener: Opener, depth: int, allowance: Allowance | None) -> list[Upload]:
    name = parts[-1].lower()
    try:
        if name.endswith(NOTEBOOK_SUFFIXES):
            return [Upload(parts, notebook=read_notebook(_read(opener, MAX_NOTEBOOK, allowance)))]
        if name.endswith(".py"):
            return [Upload(parts, module=_read(opener, MAX_MODULE, allowance))]
        if name.endswith(".zip"):
            return _archive(parts, opener, depth, allowance) or [Upload(parts, is_folder=True)]
    except ValueError as error:
        return [Upload(parts, problem=str(error))]
    return [Upload(parts)]


def _read(opener: Opener, limit: int, allowance: Allowance | None) -> bytes:
    """Sizes in a ZIP's directory may lie, so the limit is held while reading."""
    most = min(limit, allowance.left) if allowance else limit
    try:
        with opener() as file:
            content = file.read(most + 1)
    except OSError as error:
        raise ValueError(f"it cannot be read ({error.strerror or 'it is damaged'})") from None
    except _Refused:
        raise
    except Exception:  # zipfile and zlib have a dozen ways to report damage
        raise ValueError("it is damaged inside the ZIP") from None
    if allowance:
        allowance.left = max(allowance.left - len(content), 0)
    if len(content) > limit:
        raise ValueError(f"it is larger than the limit of {limit // MIB} MiB")
    if len(content) > most:
        raise ValueError(f"its ZIP unpacks to more than the limit of {MAX_INNER_ZIP // MIB} MiB")
    return content


class _Refused(ValueError):
    pass


def _archive(parts: Parts, opener: Opener, depth: int, allowance: Allowance | None) -> list[Upload]:
    if depth == MAX_ZIP_DEPTH:
        raise ValueError(f"ZIPs inside ZIPs are opened only {MAX_ZIP_DEPTH} deep")
    source = io.BytesIO(_read(opener, MAX_INNER_ZIP, allowance)) if depth else opener()
    if len(parts) > 1:  # below the path that the teacher gave, so it is a student's
        allowance = allowance or Allowance(MAX_INNER_ZIP)
    with source:
        try:
            archive = zipfile.ZipFile(source)
        except Exception:
            raise ValueError("it is not a ZIP, or was cut short. Download it again") from None
        if len(archive.infolist()) > MAX_ZIP_ENTRIES:
            raise ValueError(f"it holds more than the limit of {MAX_ZIP_ENTRIES:,} files")
        found = []
        for entry in archive.infolist():
            inside = _entry_parts(entry)
            if not inside or any(map(_is_clutter, inside)):
                continue
            if entry.filename.endswith(("/", "\\")):
                found.append(Upload((*parts, *inside), is_folder=True))
            else:
                member = partial(_open_entry, archive, entry)
                found += _file((*parts, *inside), member, depth + 1, allowance)
        return found


def _open_entry(archive: zipfile.ZipFile, entry: zipfile.ZipInfo) -> IO[bytes]:
    if entry.flag_bits & ENCRYPTED:
        raise _Refused("it is locked with a password")
    # Python unpacks the other methods without any bound on memory, or not at all.
    if entry.compress_type not in (zipfile.ZIP_STORED, zipfile.ZIP_DEFLATED):
        raise _Refused("it is packed by an unusual method. Pack it again as an ordinary ZIP")
    return archive.open(entry)


def _entry_parts(entry: zipfile.ZipInfo) -> Parts:
    name = entry.filename
    if not entry.flag_bits & UTF8_NAMES:
        try:  # macOS and Canvas write UTF-8 without saying so
            name = name.encode("cp437").decode("utf-8")
        except UnicodeError:
            name = entry.filename
    steps = name.replace("\\", "/").split("/")
    return tuple(tidy(step) for step in steps if step.strip(". ") and step[1:] != ":")


def _is_clutter(name: str) -> bool:
    return name.startswith((".", "~$")) or name.lower() in CLUTTER


def tidy(name: str) -> str:
    """One spelling for accents, and nothing that a terminal or UTF-8 would choke on."""
    name = unicodedata.normalize("NFC", name)
    return "".join("?" if unicodedata.category(c) in ("Cc", "Cs") else c for c in name)
