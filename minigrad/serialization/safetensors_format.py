"""The format for programs: safetensors, which PyTorch and most other libraries read.

It is a flat table of named arrays. Each name is the tensor's keys joined by dots, so a saved
`state_dict` is exactly what PyTorch expects. The nesting and the plain values go in the metadata.
"""

import json
import reprlib
import zlib
from typing import Any

import numpy as np

from minigrad.engine import Tensor
from minigrad.runtime import dtypes
from minigrad.runtime.backend import Array, Shape
from minigrad.runtime.dtypes import DType
from minigrad.serialization import json_format, tree
from minigrad.serialization.tree import Entry, Locate, Place, Unfit

LARGEST = 4 * 2**30  # bytes; loading needs twice the file's size in memory
MAX_HEADER = 64 * 2**20

_METADATA = "__metadata__"
_NUMPY_TYPES = {"BOOL": "u1", "BF16": "<u2"} | {
    f"{kind}{bits}": f"<{kind.lower()}{bits // 8}"
    for kind, sizes in {"F": (16, 32, 64), "I": (8, 16, 32, 64), "U": (8, 16, 32)}.items()
    for bits in sizes
}


def recognizes(start: bytes) -> bool:
    """A file starts with the size of its JSON header, in 8 bytes."""
    return start[4:9] == b"\0\0\0\0{"


def write(thing: Any) -> bytes:
    import safetensors.numpy

    arrays: dict[str, Array] = {}
    size = 0

    def store(array: Array, place: Place) -> Entry:
        nonlocal size
        size += array.nbytes
        _check_sizes(size, header=0)
        name = ".".join(map(str, place)) if place else "tensor"
        name = name.encode("utf-8", "backslashreplace").decode()
        while name in arrays or name == _METADATA:
            name += "_"
        # The library reads raw memory, and would scramble a transposed or sliced array.
        arrays[name] = np.asarray(array, order="C")
        return {"name": name, "crc32": _checksum(arrays[name])}

    structure = json.dumps(tree.encode(thing, store), separators=(",", ":"), allow_nan=False)
    _check_sizes(size, header=len(structure))
    data = safetensors.numpy.save(arrays, metadata={"minigrad": structure})
    _check_sizes(len(data), _header_size(data))
    return data


def read(data: bytes, locate: Locate) -> Any:
    import safetensors

    header_size = _header_size(data)
    _check_sizes(len(data), header_size)
    try:
        stored = safetensors.deserialize(data)
    except safetensors.SafetensorError as error:
        raise Unfit(f"it is damaged or cut short ({str(error)[:200]}).") from None
    arrays = {name: _as_array(name, record) for name, record in stored}
    # The library has checked the header, but gives its metadata only for a file on disk.
    header = json_format.parse(data[8 : 8 + header_size].decode())
    structure = (header.pop(_METADATA, None) or {}).get("minigrad")
    if structure is None:  # another program's file
        return {name: locate(Tensor._wrap(arrays[name]), "cpu") for name in header}

    def fetch(entry: Entry, dtype: DType, shape: Shape) -> Array:
        array = arrays.pop(str(entry.get("name")), None)
        if array is None or (array.dtype, array.shape) != (dtype, shape):
            raise Unfit("its elements are missing, or have another shape or dtype")
        if _checksum(array) != entry.get("crc32"):
            raise Unfit("its elements have changed since they were saved")
        return array

    thing = tree.decode(json_format.parse(structure), fetch, locate)
    if arrays:
        raise Unfit(f"it is damaged: its metadata leaves out {reprlib.repr(sorted(arrays))}.")
    return thing


def _as_array(name: str, record: dict[str, Any]) -> Array:
    """Types that minigrad lacks, such as uint16, widen to one that holds every value."""
    kind = record["dtype"]
    if kind not in _NUMPY_TYPES:
        raise Unfit(f"{reprlib.repr(name)} holds {kind}, which minigrad lacks. Save it as float32.")
    array = np.frombuffer(record["data"], _NUMPY_TYPES[kind])
    if kind == "BF16":  # the upper half of a float32
        array = (array.astype(np.uint32) << 16).view(np.float32)
    elif kind == "BOOL":
        array = array != 0
    array = array.astype(dtypes.nearest(array.dtype), copy=not array.flags.writeable)
    try:
        return array.reshape(record["shape"])
    except ValueError as error:
        raise Unfit(f"{reprlib.repr(name)} has an impossible shape ({error}).") from None


def _checksum(array: Array) -> int:
    return zlib.crc32(array.reshape(-1).astype(array.dtype.newbyteorder("<"), copy=False))


def _header_size(data: bytes) -> int:
    return int.from_bytes(data[:8], "little")


def _check_sizes(whole: int, header: int) -> None:
    if whole > LARGEST:
        raise Unfit(f"a file holds at most {LARGEST // 2**30} GiB. Save it in parts.")
    if header > MAX_HEADER:
        raise Unfit(
            f"its names and plain values come to more than {MAX_HEADER // 2**20} MiB. "
            "Keep long lists of numbers as tensors."
        )
