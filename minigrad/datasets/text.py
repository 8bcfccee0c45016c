"""Text files, with whichever line ends they were saved."""

import os
import unicodedata
from pathlib import Path

from minigrad.datasets.content import other_format, read_all, reading
from minigrad.runtime.files import decode

MAX_BYTES = 2**28


def read_text(path: str | os.PathLike[str], encoding: str | None = None) -> str:
    """Read a text file of up to 256 MiB, gzipped or not.

    It is UTF-8, or UTF-16 with a byte-order mark, unless `encoding` names another. Every line end
    becomes `"\\n"`, and a letter with an accent becomes one character where Unicode has one.
    """
    with reading(Path(path).expanduser()) as file:
        if not (text := as_text(read_all(file, MAX_BYTES), encoding)):
            raise ValueError("it is empty")
        return text


def as_text(content: bytes, encoding: str | None, example: str = "encoding='windows-1252'") -> str:
    """`example` shows the user how to name an encoding."""
    if reason := other_format(content):
        raise ValueError(reason)
    text = decode(content, encoding, f"Save it as UTF-8, or name its encoding, as in {example}")
    # Files that were joined have a mark at each seam. DOS programs end a file with Ctrl-Z.
    text = text.replace("\ufeff", "").removesuffix("\x1a")
    # Python's csv module writes \r\r\n on Windows, unless it is told otherwise.
    text = text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")
    return unicodedata.normalize("NFC", text)
