"""Fetch files from the first mirror that has them whole."""

import hashlib
import io
import sys
import threading
import time
import zlib
from collections.abc import Sequence
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from minigrad.datasets.content import decompressed
from minigrad.datasets.folders import can_write_to
from minigrad.runtime.files import write_atomically

if TYPE_CHECKING:
    from http.client import HTTPResponse

ANSWER_SECONDS = 15.0  # for a mirror to be found and to answer
STALL_SECONDS = 30.0  # of silence once it has answered
PAUSES = (1.0, 3.0)  # seconds before the second try, and before the third


class DownloadError(OSError):
    """A data set is not on this machine, and could not be downloaded."""


class RemoteFile(NamedTuple):
    """A file to download. Mirrors compress differently, so we know it by its unpacked content."""

    name: str
    size: int
    sha256: str
    is_archive: bool = False  # published in one form only, and known by those bytes

    def is_in(self, file: io.BufferedIOBase) -> bool:
        try:
            content = (file if self.is_archive else decompressed(file)).read(self.size + 1)
        except (EOFError, OSError, zlib.error):
            return False
        return hashlib.sha256(content).hexdigest() == self.sha256


def download_all(
    title: str, files: dict[str, RemoteFile], mirrors: Sequence[str], folders: list[Path]
) -> Path:
    """Save files under these names in the first folder that takes them, and return that folder."""
    if (folder := next(filter(can_write_to, folders), None)) is None:
        raise DownloadError(
            f"{title} is not in {' or '.join(map(str, folders))}, and no download can be "
            "saved there. Pass a folder that you can write to as root."
        )
    for done, (name, file) in enumerate(files.items()):
        try:
            working = download(file, list(mirrors), folder / name)
        except DownloadError as error:
            raise DownloadError(
                f"Could not download {title}:\n{error}\n"
                f"To add it by hand, put {', '.join(list(files)[done:])} in {folder}"
            ) from None
        mirrors = sorted(mirrors, key=working.__ne__)
    print(f"Downloaded {title} to {folder}", file=sys.stderr)
    return folder


def download(file: RemoteFile, mirrors: list[str], path: Path) -> str:
    """Save `file` as `path`, and return the mirror that had it."""
    from http.client import HTTPException

    failures: dict[str, Exception] = {}
    for pause in (0, *PAUSES):
        time.sleep(pause)
        for mirror in mirrors:
            if pause:
                print(f"Trying {mirror} again ({failures[mirror]})", file=sys.stderr)
            try:
                content = fetch(mirror + file.name, file)
            except (OSError, HTTPException) as error:
                failures[mirror] = error
            else:
                save(content, path)
                return mirror
        if not (mirrors := [mirror for mirror in mirrors if is_temporary(failures[mirror])]):
            break
    lines = (f"  {m}{file.name}: {str(e) or type(e).__name__}" for m, e in failures.items())
    raise DownloadError("\n".join(lines))


def is_temporary(error: Exception) -> bool:
    """A slow or busy mirror is worth another try. A wrong file or an absent network is not."""
    from urllib.error import HTTPError, URLError

    if isinstance(error, HTTPError):
        return error.code == 429 or error.code >= 500
    cause = error.reason if isinstance(error, URLError) else error
    return isinstance(cause, TimeoutError | ConnectionResetError | ConnectionAbortedError)


def fetch(url: str, file: RemoteFile) -> bytes:
    from tqdm import tqdm

    content = io.BytesIO()
    with open_url(url) as response:
        total = response.length
        name = url.rpartition("/")[2]
        with tqdm(desc=name, total=total, unit="B", unit_scale=True, leave=False) as bar:
            while chunk := response.read1(2**16):
                bar.update(content.write(chunk))
                if content.tell() > file.size + 2**16:
                    raise DownloadError("it is far too large to be the file")
    if total is not None and content.tell() < total:
        raise ConnectionResetError(f"cut short after {content.tell():,} of {total:,} bytes")
    content.seek(0)
    if not file.is_in(content):
        raise DownloadError("wrong checksum (a login or error page, or a damaged copy)")
    return content.getvalue()


def open_url(url: str) -> "HTTPResponse":
    """Connect in a thread that we can abandon: no timeout covers a name look-up that hangs."""
    import ssl
    from urllib.error import HTTPError
    from urllib.request import urlopen

    import truststore

    # The system's root certificates: python.org's Python for macOS comes with none of its own.
    context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    answer: Future[HTTPResponse] = Future()

    def connect() -> None:
        try:
            answer.set_result(urlopen(url, timeout=STALL_SECONDS, context=context))
        except HTTPError as refusal:
            refusal.close()
            answer.set_exception(refusal)
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=connect, daemon=True).start()
    try:
        return answer.result(ANSWER_SECONDS)
    except TimeoutError:
        raise TimeoutError(f"no answer in {ANSWER_SECONDS:g} seconds") from None


def save(content: bytes, path: Path) -> None:
    try:
        write_atomically(path, content)
    except OSError as error:
        raise DownloadError(f"  cannot write {path}: {error}") from None
