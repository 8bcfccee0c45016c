"""`save` and `load`: choose the format, reach the file, and put tensors on their devices."""

import contextlib
import functools
import io
import os
import warnings
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import IO, Any, TypeAlias

from minigrad.engine import Tensor
from minigrad.runtime import backend, files
from minigrad.runtime.backend import DeviceLike
from minigrad.runtime.errors import DeviceError
from minigrad.serialization import json_format, safetensors_format
from minigrad.serialization.tree import Unfit

File: TypeAlias = str | os.PathLike[str] | IO[Any]
MapLocation: TypeAlias = DeviceLike | Mapping[str, str] | Callable[[Tensor, str], Tensor | None]

_START = 512  # bytes, which are enough to tell the formats apart
_CHUNK = 2**24


def save(obj: Any, path: File | None = None, *, f: File | None = None) -> None:
    """Save a tensor, or dicts, lists and tuples of tensors and plain values.

    A name that ends in `.json` gives JSON that a person can read, and any other gives safetensors.
    The old file stays whole until the new one is. `path` may be an open file; PyTorch calls it `f`.

    >>> import io
    >>> file = io.BytesIO()
    >>> mg.save({"weights": mg.ones(2), "epoch": 3}, file)
    >>> mg.load(io.BytesIO(file.getvalue()))
    {'weights': tensor([1., 1.]), 'epoch': 3}
    """
    file = _one_file(path, f, "mg.save(obj, path) takes the object first and the path second")
    name = _name_of(file)
    is_text = isinstance(file, io.TextIOBase)
    form = json_format if is_text or name.lower().endswith(".json") else safetensors_format
    try:
        data = form.write(obj)
    except (TypeError, ValueError) as error:
        kind = TypeError if isinstance(error, TypeError) else ValueError
        raise kind(f"cannot save {name}: {error}") from None
    if isinstance(file, str | os.PathLike):
        files.write_atomically(file, data)
    else:
        file.write(data.decode() if is_text else data)
        file.flush()


def load(
    path: File | None = None,
    map_location: MapLocation = None,
    *,
    weights_only: bool | None = None,
    f: File | None = None,
) -> Any:
    """Load what `save` wrote, or any safetensors file. The contents tell the format.

    Tensors return to the device that they were saved from, unless `map_location` names another.
    No file can run code, so `weights_only` makes no difference. A damaged file is a `ValueError`.
    """
    file = _one_file(path, f, "mg.load(path) takes a path or an open file")
    name, absent = _name_of(file), set[str]()
    locate = functools.partial(_locate, map_location, absent)
    try:
        data = _contents(file, name)
        form = safetensors_format if safetensors_format.recognizes(data) else json_format
        thing = form.read(data, locate)
    except Unfit as error:
        raise ValueError(f"cannot load {name}: {error}") from None
    if absent:
        warnings.warn(
            f"{name} was saved from {', '.join(sorted(absent))}, which cannot be used here, so its "
            "tensors are on the CPU. Pass map_location='cpu' to ask for that.",
            stacklevel=2,
        )
    return thing


def _one_file(path: File | None, f: File | None, usage: str) -> File:
    file = f if path is None else path
    is_file = isinstance(file, str | os.PathLike) or hasattr(file, "read")
    if file is None or not is_file or (path is not None and f is not None):
        raise TypeError(f"{usage}, and got a {type(file).__name__} as the path.")
    return file


def _name_of(file: File) -> str:
    name = file if isinstance(file, str | os.PathLike) else getattr(file, "name", None)
    return os.fspath(name) if isinstance(name, str | os.PathLike) else "the file"


def _contents(file: File, name: str) -> bytes:
    """All of the file, unless its start shows that it is no checkpoint, or it is too large."""
    with contextlib.ExitStack() as stack:
        size = 0
        if isinstance(file, str | os.PathLike):
            file = stack.enter_context(Path(file).expanduser().open("rb"))
            size = os.fstat(file.fileno()).st_size
        chunks = [_read(file, _START)]
        largest = _largest_for(chunks[0], name)
        while size <= largest and (chunk := _read(file, _CHUNK)):
            chunks.append(chunk)
            size = max(size, sum(map(len, chunks)))
    if size > largest:
        raise Unfit(f"it is larger than the {largest // 2**20:,} MiB that its format may hold.")
    return b"".join(chunks)


def _read(file: IO[Any], count: int) -> bytes:
    try:
        chunk = file.read(count)
    except UnicodeDecodeError:
        raise Unfit("it is open as text. Open it with 'rb', or pass its path.") from None
    return chunk.encode() if isinstance(chunk, str) else chunk


def _largest_for(start: bytes, name: str) -> int:
    if safetensors_format.recognizes(start):
        return safetensors_format.LARGEST
    if not start:
        raise Unfit("it is empty. If it is an open file that was just written, call .seek(0).")
    if start.startswith(b"\x80") or (start.startswith(b"PK") and b"data.pkl" in start):
        raise Unfit(_about_pickles(name))
    if start.startswith(b"\x93NUMPY") or (start.startswith(b"PK") and b".npy" in start):
        raise Unfit("it is a NumPy file. Read it with np.load, and give an array to mg.from_numpy.")
    if start.startswith((b"PK\3\4", b"\x1f\x8b")):
        raise Unfit("it is a zip or gzip archive. Unpack it first.")
    if start.startswith(b"\x89HDF"):
        raise Unfit("it is an HDF5 file, as Keras writes. Read its arrays with h5py.")
    # Byte-order marks, white space and UTF-16's zeros may come before the first brace.
    if start.lstrip(b"\xef\xbb\xbf\xff\xfe\0 \t\r\n")[:1] in (b"{", b"[", b""):
        return json_format.LARGEST
    raise Unfit(f"it is neither safetensors nor JSON. It starts with {start[:24]!r}.")


def _about_pickles(name: str) -> str:
    converted = os.path.splitext(name)[0] + ".safetensors"
    return (
        "it is a pickle, as torch.save writes. Pickles can run code, so minigrad never reads them. "
        "Convert a saved state_dict where PyTorch is installed:\n\n"
        "    import torch, safetensors.torch; safetensors.torch.save_file("
        "{key: value.contiguous().clone() for key, value in "
        f"torch.load({name!r}, 'cpu', weights_only=True).items()}}, {converted!r})"
    )


def _locate(map_location: MapLocation, absent: set[str], tensor: Tensor, saved_on: str) -> Tensor:
    """Move a tensor from the CPU to where it belongs, and note a former device that is absent."""
    if isinstance(map_location, Mapping):
        map_location = map_location.get(saved_on)
    elif callable(map_location):
        if (chosen := map_location(tensor, saved_on)) is not None:
            return chosen
        map_location = None
    if map_location is not None:
        return tensor.to(backend.resolve(map_location))
    try:
        device = backend.resolve(saved_on)
    except DeviceError:
        absent.add(saved_on)
        return tensor
    return tensor.to(device)
