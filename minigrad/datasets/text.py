"""Text files, in whichever encoding and with whichever line ends they were saved."""

import codecs
import os
import re
import unicodedata
from pathlib import Path

from minigrad.datasets.content import other_format, read_all, reading

MAX_BYTES = 2**28
SAMPLE = 2**20  # characters or bytes that are enough to judge an encoding by

# UTF-32's mark starts with UTF-16's, so it comes first.
MARKS = {
    codecs.BOM_UTF32_LE: "utf-32-le",
    codecs.BOM_UTF32_BE: "utf-32-be",
    codecs.BOM_UTF16_LE: "utf-16-le",
    codecs.BOM_UTF16_BE: "utf-16-be",
    codecs.BOM_UTF8: "utf-8",
}
NAME_IT = "Save it as UTF-8, or name its encoding, as in encoding='cp1251'"
# Read as Windows-1252, other old encodings give runs of accents, or signs in the middle of words.
GARBLED = re.compile(
    r"[^\0-\x7f\xa0]{4,}|(?<=[a-z])[^\0-\x7fß-ÿœšž’‘´“”«»–—…·\xa0\xad](?=[a-z])",
)


def read_text(path: str | os.PathLike[str], encoding: str | None = None) -> str:
    """Read a text file of up to 256 MiB, gzipped or not.

    UTF-8, UTF-16, UTF-32 and Windows-1252 are recognised; name any other as `encoding`. Every line
    end becomes `"\\n"`, and a letter with an accent becomes one character where Unicode has one.
    """
    with reading(Path(path).expanduser()) as file:
        if not (text := decode(read_all(file, MAX_BYTES), encoding)):
            raise ValueError("it is empty")
        return text


def decode(content: bytes, encoding: str | None = None) -> str:
    if reason := other_format(content):
        raise ValueError(reason)
    encoding = encoding or recognise(content)
    try:
        text = content.decode(encoding)
    except LookupError:
        raise ValueError(f"Python knows no text encoding called {encoding!r}") from None
    except UnicodeDecodeError as error:
        place = place_after(content[: error.start].decode(encoding, "replace"))
        raise ValueError(
            f"{place} is not valid {encoding} "
            f"(byte {content[error.start]:#04x}), so the file is damaged or in another encoding. "
            f"{NAME_IT}"
        ) from None
    if (zero := text.find("\0")) >= 0:
        raise ValueError(f"{place_after(text[:zero])} is a zero byte: it is damaged, or not text")
    # Files that were joined have a mark at each seam. DOS programs end a file with Ctrl-Z.
    text = text.replace("\ufeff", "").removesuffix("\x1a")
    return unicodedata.normalize("NFC", with_plain_line_ends(text))


def place_after(start: str) -> str:
    lines = with_plain_line_ends(start)
    line, character = lines.count("\n") + 1, len(lines) - lines.rfind("\n")
    return f"line {line}, character {character}"


def with_plain_line_ends(text: str) -> str:
    # Python's csv module writes \r\r\n on Windows, unless it is told otherwise.
    return text.replace("\r\r\n", "\n").replace("\r\n", "\n").replace("\r", "\n")


def recognise(content: bytes) -> str:
    for mark, encoding in MARKS.items():
        if content.startswith(mark):
            return encoding
    # In UTF-16, spaces, digits and Latin letters each have a zero byte, always on the same side.
    even, odd = content[:SAMPLE:2].count(0), content[1:SAMPLE:2].count(0)
    if max(even, odd) > 10 * min(even, odd) + len(content[:SAMPLE]) / 40:
        return "utf-16-be" if even > odd else "utf-16-le"
    if even or odd:
        return "latin-1"  # takes any byte, so that it is the zeros that are reported
    return "utf-8" if is_mostly_utf8(content) else windows_1252(content)


def is_mostly_utf8(content: bytes) -> bool:
    """Valid sequences hardly arise by chance. With many, a bad byte is damage, to be reported."""
    valid = content.decode("utf-8", "ignore")
    bad_bytes = len(content) - len(valid.encode())
    return len(valid) - len(valid.encode("ascii", "ignore")) >= bad_bytes


def windows_1252(content: bytes) -> str:
    sample = content[:SAMPLE].decode("cp1252", "replace")
    garbled = [found for found in GARBLED.finditer(sample) if not is_underline(found[0])]
    unusual = len(sample) - len(sample.encode("ascii", "ignore"))
    if sum(len(match[0]) for match in garbled) > unusual / 8:
        at = garbled[0].start()
        raise ValueError(
            "it is not Unicode, and as Windows-1252 it reads "
            f"{sample[max(at - 10, 0) : at + 10]!r}. {NAME_IT}"
        )
    return "cp1252"


def is_underline(signs: str) -> bool:
    return len(signs) > 1 and len(set(signs)) == 1
