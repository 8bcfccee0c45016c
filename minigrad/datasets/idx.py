"""IDX, the format of MNIST: two zero bytes, a type code, a rank, the sizes, then the elements."""

import io
import math
import os
import struct
from pathlib import Path

import numpy as np

from minigrad.datasets.content import CHUNK_BYTES, other_format, reading
from minigrad.engine.tensor import Tensor
from minigrad.ops.creation import from_numpy
from minigrad.runtime.backend import Array

MAX_BYTES = 2**31

# Type code: (how the file stores an element, the nearest dtype of a tensor).
ELEMENT_TYPES = {
    0x08: ("u1", "uint8"),
    0x09: ("i1", "int32"),
    0x0B: (">i2", "int32"),
    0x0C: (">i4", "int32"),
    0x0D: (">f4", "float32"),
    0x0E: (">f8", "float64"),
}


def read_idx(path: str | os.PathLike[str]) -> Tensor:
    """Read an IDX file of up to 2 GiB, gzipped or not, as a tensor of the shape that it declares.

    Bytes come as uint8, other integers as int32, and floats keep their width.
    """
    return from_numpy(read_array(Path(path).expanduser()))


def read_array(path: Path) -> Array:
    with reading(path) as file:
        return parse(file)


def parse(file: io.BufferedIOBase) -> Array:
    start = file.read(4)
    if len(start) < 4 or start[:2] != b"\0\0" or start[2] not in ELEMENT_TYPES:
        raise ValueError(why_not_idx(start + file.read(4096)))
    stored, dtype = ELEMENT_TYPES[start[2]]
    rank = start[3]
    shape = struct.unpack(f">{rank}I", read_exactly(file, 4 * rank, f"{rank} sizes"))

    size = math.prod(shape) * np.dtype(stored).itemsize
    if size > MAX_BYTES:
        raise ValueError(
            f"its header claims shape {shape}, which is {size:,} bytes. Either it is damaged, "
            f"or it is over the limit of {MAX_BYTES:,}"
        )
    content = read_exactly(file, size, f"shape {shape}")
    if file.read(1):
        raise ValueError(f"it holds more than the shape {shape} in its header. Get the file again")
    return np.frombuffer(content, stored).reshape(shape).astype(dtype, copy=False)


def read_exactly(file: io.BufferedIOBase, size: int, claim: str) -> bytearray:
    """Read in chunks, so that memory follows what the file holds and not what it claims."""
    content = bytearray()
    while len(content) < size:
        chunk = file.read(min(CHUNK_BYTES, size - len(content)))
        if not chunk:
            raise ValueError(
                f"it is cut short. Its header claims {claim}, which is {size:,} bytes, "
                f"but only {len(content):,} follow. Get the file again"
            )
        content += chunk
    return content


def why_not_idx(start: bytes) -> str:
    if not start:
        return "it is empty. Get the file again"
    if start.removeprefix(b"\xef\xbb\xbf").lstrip().startswith(b"<"):
        return "it is a web page. Download the file itself again"
    return other_format(start) or f"it is not an IDX file (it starts with {start[:8]!r})"
