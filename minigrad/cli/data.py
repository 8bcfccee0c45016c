"""`minigrad data`: download every data set ahead of a class, into a folder that all can read."""

import argparse
import contextlib
import hashlib
import io
import os
import stat
import sys
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

from minigrad.datasets import cifar, corpora, digits, vision
from minigrad.datasets.download import DownloadError, RemoteFile, download
from minigrad.datasets.folders import can_write_to, data_folders
from minigrad.datasets.search import find_parts
from minigrad.models import hub
from minigrad.runtime.files import write_atomically

NAMES = ("mnist", "fashion-mnist", "shakespeare", "names")
ON_REQUEST = ("cifar10",)
MODELS = {  # and the releases that each needs
    "resnet18": ("resnet18", "imagenet-classes"),
    "distilgpt2": ("distilgpt2",),
    "gpt2": ("gpt2",),
}


class Wanted(NamedTuple):
    path: Path
    is_in: Callable[[io.BufferedReader], bool]  # whether an open file is the published one
    download_to: Callable[[Path], object]


def add_parser(subparsers: Any) -> None:
    summary = "download the data sets (44 MB) into a folder that a class can share"
    parser = subparsers.add_parser("data", help=summary, description=summary)
    parser.add_argument(
        "folder",
        nargs="?",
        type=Path,
        metavar="DIR",
        help="default: $MINIGRAD_DATA, or else your own cache",
    )
    parser.add_argument(
        "--only",
        action="append",
        choices=(*NAMES, *ON_REQUEST, *MODELS),
        help="just this one; may be repeated. cifar10 (170 MB) comes only this way",
    )
    parser.add_argument(
        "--models", action="store_true", help="also ResNet-18 and distilgpt2 (401 MB)"
    )
    parser.add_argument(
        "--check", action="store_true", help="verify what is there, and change nothing"
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    folder = (arguments.folder or next(data_folders())).expanduser().absolute()
    if folder.is_file():
        raise NotADirectoryError(f"{folder} is a file. Name a folder.")
    failed = False
    models = ["resnet18", "distilgpt2"] if arguments.models else []
    for name in dict.fromkeys([*(arguments.only or NAMES), *models]):
        files = list(files_of(name, folder))
        problems = verify(files) if arguments.check else verify_or_download(files)
        print(f"{name:<15}{'NOT READY' if problems else 'ready'}", flush=True)
        for problem in problems:
            print(problem, file=sys.stderr, flush=True)
        failed |= bool(problems)
    if failed:
        return 1
    print(f"The data is in {folder}")
    if arguments.folder:
        print("To use it, set the environment variable MINIGRAD_DATA to that folder.")
        if closed := closed_to_others(folder):
            print(f"To share it, let other users enter {closed}, or choose another folder.")
    return 0


def files_of(name: str, folder: Path) -> Iterator[Wanted]:
    if name in MODELS:
        for part in MODELS[name]:
            release = hub.RELEASES[part]
            for file_name, sha256 in release.files.items():
                path = folder / "models" / part / file_name
                yield Wanted(path, partial(has_checksum, sha256), partial(copy_from_hub, release))
        return
    if corpus := {"shakespeare": corpora.SHAKESPEARE, "names": corpora.NAMES}.get(name):
        yield mirrored(corpus.file, [corpora.MIRROR], folder / "text" / corpus.saved_as)
        return
    if name == "cifar10":
        yield mirrored(cifar.ARCHIVE, [cifar.MIRROR], folder / name / cifar.ARCHIVE.name)
        return
    source = digits.source() if name == "mnist" else vision.fashion_source()
    found = find_parts(folder / source.folder)
    for part, file in source.files.items():
        path = found.get(part, folder / source.folder / file.name)
        yield mirrored(file, list(source.mirrors), path)


def mirrored(file: RemoteFile, mirrors: list[str], path: Path) -> Wanted:
    return Wanted(path, file.is_in, partial(download, file, mirrors))


def has_checksum(sha256: str, file: io.BufferedReader) -> bool:
    return hashlib.file_digest(file, "sha256").hexdigest() == sha256


def copy_from_hub(release: hub.Release, path: Path) -> None:
    cached = hub.download(release, path.name, by_hand=path.parent)
    content = cached.read_bytes()
    if hashlib.sha256(content).hexdigest() != release.files[path.name]:
        raise DownloadError(f"  {cached.resolve()} has the wrong checksum. Remove it.")
    write_atomically(path, content)


def verify(files: list[Wanted]) -> list[str]:
    problems = []
    for path, is_in, _ in files:
        if not path.is_file():
            problems.append(f"  {path} is missing.")
            continue
        with path.open("rb") as content:
            if not is_in(content):
                problems.append(f"  {path} is not the published file. Move it away, and run again.")
    return problems


def verify_or_download(files: list[Wanted]) -> list[str]:
    """A file that differs may be somebody's own, so it is neither replaced nor added to."""
    if problems := verify([wanted for wanted in files if wanted.path.is_file()]):
        return problems
    missing = [wanted for wanted in files if not wanted.path.is_file()]
    for done, (path, _, download_to) in enumerate(missing):
        make_shared_folder(path.parent)
        try:
            download_to(path)
        except DownloadError as error:
            left = ", ".join(wanted.path.name for wanted in missing[done:])
            return [str(error), f"  Run again, or put {left} in {path.parent} by hand."]
        let_all_read(path)
    return []


def make_shared_folder(folder: Path) -> None:
    new = [each for each in (folder, *folder.parents) if not each.exists()]
    if not can_write_to(folder):
        raise PermissionError(f"cannot write to {folder}. Name a folder of your own.")
    for each in new:
        let_all_read(each)


def let_all_read(path: Path) -> None:
    """Whatever the umask: all may read what this command made, and only its owner may write."""
    with contextlib.suppress(OSError):  # Some network drives have no permissions to set.
        kept = path.stat().st_mode & stat.S_ISGID
        path.chmod(kept | (0o755 if path.is_dir() else 0o644))


def closed_to_others(folder: Path) -> Path | None:
    if os.name != "posix":
        return None
    closed = (p for p in (folder, *folder.parents) if not p.stat().st_mode & stat.S_IXOTH)
    return next(closed, None)
