"""What the readers share: unpack gzip, keep to a size limit, and recognise the wrong file."""

import contextlib
import gzip
import io
import zlib
from collections.abc import Iterator
from pathlib import Path

CHUNK_BYTES = 2**20
GZIP_MAGIC = b"\x1f\x8b"
SAVE_AS = "Save it as CSV or plain text (File > Save As)"

# What people end up with in place of the file, by its first bytes.
OTHER_FORMATS = {
    (b"PK\x03\x04", b"PK\x05\x06"): "it is a zip archive. Unpack it first",
    (b"\xfd7zXZ", b"BZh91AY&SY", b"7z\xbc\xaf", b"Rar!\x1a", b"\x28\xb5\x2f\xfd"): (
        "it is compressed, and not with gzip. Unpack it first"
    ),
    (GZIP_MAGIC[:1],): "its gzip data is cut short or damaged. Get the file again",
    (b"\xd0\xcf\x11\xe0",): f"it is an Excel or Word file (.xls, .doc). {SAVE_AS}",
    (b"{\\rtf",): f"it is a rich text (RTF) document. {SAVE_AS}",
    (b"%PDF-",): "it is a PDF. Export its content as CSV or plain text",
    (b"\x89PNG", b"\xff\xd8\xff"): "it is a picture. ImageFolder reads folders of those",
    (b"\x93NUMPY",): "it is a NumPy file. Use mg.from_numpy(np.load(path))",
    (b"PAR1\x15",): "it is a Parquet file. Export it as CSV",
    (b"version https://git-lfs",): "it is a Git LFS pointer. Run `git lfs pull`",
}
# Office files are zip archives, which name their parts near the start.
OFFICE_PARTS = (b"[Content_Types].xml", b"_rels/.rels", b"docProps/", b"xl/", b"opendocument")


@contextlib.contextmanager
def reading(path: Path) -> Iterator[io.BufferedIOBase]:
    """Open a file, unpacked. A `ValueError` about its content comes out with the file's name."""
    if path.is_dir():
        raise IsADirectoryError(f"cannot read {path}: it is a folder. Name a file in it.")
    if not path.exists():
        raise FileNotFoundError(f"there is no file {path.absolute()}.{suggestion(path)}")
    with path.open("rb") as file:
        try:
            yield decompressed(file)
        except (EOFError, gzip.BadGzipFile, zlib.error) as error:
            raise ValueError(
                f"cannot read {path}: its gzip data is cut short or damaged ({error}). "
                "Get the file again."
            ) from None
        except ValueError as error:
            raise ValueError(f"cannot read {path}: {error}.") from None


def suggestion(path: Path) -> str:
    """Windows hides suffixes, so `data.csv` is often really `data.csv.txt`."""
    import difflib

    with contextlib.suppress(OSError):
        for name in difflib.get_close_matches(path.name, [p.name for p in path.parent.iterdir()]):
            return f" Did you mean {name}?"
    return ""


def decompressed(file: io.BufferedIOBase) -> io.BufferedIOBase:
    """Go by the content, not the suffix: browsers both unpack downloads and gzip them again."""
    if not file.seekable():
        raise ValueError("it is a pipe or a device. Save its content to a file first")
    for _ in range(2):
        magic = file.read(2)
        file.seek(0)
        if magic == GZIP_MAGIC:
            file = gzip.GzipFile(fileobj=file, mode="rb")
    return file


def read_all(file: io.BufferedIOBase, limit: int) -> bytes:
    """Measure before keeping anything: a small gzip file can unpack to fill the memory."""
    size = 0
    while chunk := file.read(CHUNK_BYTES):
        size += len(chunk)
        if size > limit:
            raise ValueError(f"it holds more than the limit of {limit:,} bytes. Use a part of it")
    file.seek(0)
    return file.read(size)


def other_format(start: bytes) -> str | None:
    """What a file with these first bytes really is, if it is a kind that no reader takes."""
    if start.startswith(b"PK\x03\x04") and any(part in start[:4096] for part in OFFICE_PARTS):
        return f"it is an Excel workbook or another office file (.xlsx, .ods, .docx). {SAVE_AS}"
    if start[257:263] in (b"ustar\0", b"ustar "):
        return "it is a tar archive. Unpack it first"
    return next((why for magic, why in OTHER_FORMATS.items() if start.startswith(magic)), None)
