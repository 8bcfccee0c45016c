"""Turn a file's bytes into text, and write a file so that no crash leaves half of it."""

import codecs
import contextlib
import os
import time
from pathlib import Path

PAUSES = (0.02, 0.1, 0.5)  # seconds


def decode(content: bytes, encoding: str | None = None, fix: str = "Save it as UTF-8") -> str:
    """UTF-8, or UTF-16 with its byte-order mark. Any other encoding must be named.

    Nothing tells the old encodings apart: one byte is þ in Windows-1252 and ş in Windows-1254.
    """
    is_utf16 = content.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    encoding = encoding or ("UTF-16" if is_utf16 else "UTF-8")
    try:
        text = content.decode(encoding)
    except LookupError:
        raise ValueError(f"Python knows no text encoding called {encoding!r}") from None
    except UnicodeDecodeError as error:
        before, byte = error.object[: error.start].decode(encoding), error.object[error.start]
    else:
        if "\0" not in text:  # No text has zeros, but UTF-16 without its mark reads as if it had.
            return text.removeprefix("\ufeff")
        before, byte = text.partition("\0")[0], 0
    line = len(f"{before}.".encode().splitlines())
    raise ValueError(
        f"line {line} is not {encoding} text (byte {byte:#04x}), so the file is in another "
        f"encoding, or damaged. {fix}"
    )


def write_atomically(path: str | os.PathLike[str], data: bytes) -> None:
    """Write beside the file and then rename: the path holds the old content or the new, whole."""
    target = Path(path).expanduser().resolve()  # through a link, to the file that it names
    if not target.parent.is_dir():
        raise FileNotFoundError(f"cannot write {path}: there is no folder {target.parent}.")
    if target.is_dir():
        raise IsADirectoryError(f"cannot write {path}: it is a folder. Add a file name.")
    draft = target.with_name(f".{target.name[:100]}.{os.urandom(4).hex()}.part")
    try:
        with draft.open("xb") as file:
            file.write(data)
            file.flush()
            os.fsync(file.fileno())
        if target.exists() and os.name != "nt":  # there, a read-only draft could not be removed
            draft.chmod(target.stat().st_mode)
        _replace(target, draft)
    finally:
        draft.unlink(missing_ok=True)


def _replace(target: Path, draft: Path) -> None:
    """Windows refuses while a program has either file open, as a virus scanner does briefly."""
    for pause in (0, *PAUSES):
        time.sleep(pause)
        with contextlib.suppress(PermissionError):
            return os.replace(draft, target)
    raise PermissionError(
        f"cannot write {target}: it is read-only, or open in another program. "
        "Close it there, or choose another name."
    )
