"""Fetch files from the first mirror that has them whole."""

import hashlib
import io
import threading
import zlib
from concurrent.futures import Future
from pathlib import Path
from typing import TYPE_CHECKING, NamedTuple

from minigrad.datasets.content import decompressed
from minigrad.runtime.files import write_atomically

if TYPE_CHECKING:
    from http.client import HTTPResponse

ANSWER_SECONDS = 4.0  # for a mirror to be found and to answer
STALL_SECONDS = 15.0  # of silence once it has answered


class DownloadError(OSError):
    """A data set is not on this machine, and could not be downloaded."""


class RemoteFile(NamedTuple):
    """A file to download. Mirrors compress differently, so we know it by its unpacked content."""

    name: str
    size: int
    sha256: str

    def is_in(self, file: io.BufferedIOBase) -> bool:
        try:
            content = decompressed(file).read(self.size + 1)
        except (EOFError, OSError, zlib.error):
            return False
        return hashlib.sha256(content).hexdigest() == self.sha256


def download(file: RemoteFile, mirrors: list[str], path: Path) -> str:
    """Save `file` as `path`, and return the mirror that had it."""
    from http.client import HTTPException

    failures = []
    for mirror in mirrors:
        try:
            content = fetch(mirror + file.name, file)
        except (OSError, HTTPException) as error:
            failures.append(f"  {mirror}{file.name}: {str(error) or type(error).__name__}")
        else:
            save(content, path)
            return mirror
    raise DownloadError("\n".join(failures))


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
        raise DownloadError(f"cut short after {content.tell():,} of {total:,} bytes")
    content.seek(0)
    if not file.is_in(content):
        raise DownloadError("wrong checksum (a login or error page, or a damaged copy)")
    return content.getvalue()


def open_url(url: str) -> "HTTPResponse":
    """Connect in a thread that we can abandon: no timeout covers a name look-up that hangs."""
    from urllib.error import HTTPError
    from urllib.request import urlopen

    answer: Future[HTTPResponse] = Future()

    def connect() -> None:
        try:
            answer.set_result(urlopen(url, timeout=STALL_SECONDS))
        except HTTPError as refusal:
            refusal.close()
            answer.set_exception(refusal)
        except Exception as error:
            answer.set_exception(error)

    threading.Thread(target=connect, daemon=True).start()
    try:
        return answer.result(ANSWER_SECONDS)
    except TimeoutError:
        raise DownloadError(f"no answer in {ANSWER_SECONDS:g} seconds") from None


def save(content: bytes, path: Path) -> None:
    try:
        write_atomically(path, content)
    except OSError as error:
        raise DownloadError(f"  cannot write {path}: {error}") from None
