"""Two texts to train character models on. Each is downloaded the first time."""

import os
import sys
from collections.abc import Iterable
from pathlib import Path
from typing import NamedTuple

from minigrad.datasets.download import DownloadError, RemoteFile, download_all
from minigrad.datasets.folders import folders_for
from minigrad.datasets.text import read_text


class Corpus(NamedTuple):
    title: str
    saved_as: str
    file: RemoteFile


SHAKESPEARE = Corpus(
    "tiny Shakespeare",
    "tinyshakespeare.txt",
    RemoteFile(
        "char-rnn/master/data/tinyshakespeare/input.txt",
        1_115_394,
        "86c4e6aa9db7c042ec79f339dcb96d42b0075e16b8fc2e86bf0ca57e2dc565ed",
    ),
)
NAMES = Corpus(
    "the list of names",
    "names.txt",
    RemoteFile(
        "makemore/master/names.txt",
        228_145,
        "0a30b5557f192f32ab962680889aac5f6fda0f4cecf40a6d0b5694f58ea8cc4d",
    ),
)
MIRROR = "https://raw.githubusercontent.com/karpathy/"


def tiny_shakespeare(root: str | os.PathLike[str] | None = None, fallback: bool = False) -> str:
    """Return 1,115,394 characters of Shakespeare's plays, as collected in `karpathy/char-rnn`.

    `root` is the folder that holds `tinyshakespeare.txt`, or the folder to download it to. By
    default it is `$MINIGRAD_DATA/text`, or else the user's cache.

    With `fallback=True`, a failed download gives the text of Python's own help, and says so.
    """
    try:
        return read_text(find_or_download(SHAKESPEARE, folders_for("text", root)))
    except DownloadError as error:
        if not fallback:
            raise DownloadError(f"{error}\nOr pass fallback=True for another text.") from None
        print(
            "Using the text of Python's own help in place of Shakespeare, "
            f"so expect other losses and other prose.\n{error}",
            file=sys.stderr,
        )
        return python_help()


def names(root: str | os.PathLike[str] | None = None) -> list[str]:
    """Return 32,033 first names in lower case: US Social Security data, from `karpathy/makemore`.

    `root` is the folder that holds `names.txt`, or the folder to download it to. By default it is
    `$MINIGRAD_DATA/text`, or else the user's cache.
    """
    lines = read_text(find_or_download(NAMES, folders_for("text", root))).split("\n")
    return [line.strip() for line in lines if line.strip()]


def python_help() -> str:
    from pydoc_data.topics import topics

    # Several topics repeat a section, which would leak training text into a held-out part.
    paragraphs = (
        part.strip("\n") for name in sorted(topics) for part in topics[name].split("\n\n")
    )
    return "\n\n".join(dict.fromkeys(filter(None, paragraphs))) + "\n"


def find_or_download(corpus: Corpus, folders: Iterable[Path]) -> Path:
    searched = []
    for folder in folders:
        searched.append(folder)
        for path in (folder / corpus.saved_as, folder / "text" / corpus.saved_as):
            if path.is_file():
                return path
    files = {corpus.saved_as: corpus.file}
    return download_all(corpus.title, files, [MIRROR], searched) / corpus.saved_as
