"""CIFAR-10: 60,000 small photos, by Alex Krizhevsky, Vinod Nair and Geoffrey Hinton."""

import os
import tarfile
from pathlib import Path, PurePosixPath

import numpy as np

from minigrad.datasets.content import other_format, read_all, reading
from minigrad.datasets.download import RemoteFile, download_all
from minigrad.datasets.folders import folders_for
from minigrad.datasets.vision import PicturesInMemory, Transform
from minigrad.runtime.backend import Array

MIRROR = "https://www.cs.toronto.edu/~kriz/"
ARCHIVE = RemoteFile(
    "cifar-10-binary.tar.gz",
    170_052_171,
    "c4a38c50a1bc5f3a1c5537f2155ab9d68f9f25eb1ed8d9ddda3db29a59bca1dd",
    is_archive=True,
)
TRAIN, TEST = [f"data_batch_{n}.bin" for n in range(1, 6)], ["test_batch.bin"]
RECORD_BYTES = 1 + 3 * 32 * 32  # a label, then the red, green and blue planes
MAX_BATCH_BYTES = 2**28


class CIFAR10(PicturesInMemory):
    """The 50,000 training or 10,000 test photos, as 32 × 32 RGB Pillow images with int labels.

    The binary version is looked for in `root`, then in `$MINIGRAD_DATA` and the user's cache. With
    `download=True` it goes to `root` (170 MB). `data` is the `(N, 32, 32, 3)` uint8 array and
    `targets` the list of labels.
    """

    def __init__(
        self,
        root: str | os.PathLike[str] | None = None,
        train: bool = True,
        transform: Transform | None = None,
        target_transform: Transform | None = None,
        download: bool = False,
    ) -> None:
        super().__init__(transform, target_transform)
        self.root, self.train = root, train
        self.classes = "airplane automobile bird cat deer dog frog horse ship truck".split()  # noqa: SIM905
        place, names = locate(root, download), TRAIN if train else TEST
        records = np.concatenate((read_folder if place.is_dir() else read_archive)(place, names))
        self.data = records[:, 1:].reshape(-1, 3, 32, 32).transpose(0, 2, 3, 1)
        self.targets = records[:, 0].tolist()


def locate(root: str | os.PathLike[str] | None, may_download: bool) -> Path:
    """The folder of the six files, or else the archive, which is read without unpacking it."""
    shared = list(folders_for("cifar10", None))
    named = [] if root is None else list(folders_for("cifar10", root))
    for folder in named + shared:
        for below in ("", "cifar-10-batches-bin/", "*/cifar-10-batches-bin/"):
            for file in sorted(folder.glob(below + TEST[0])):
                return file.parent
        for name in (ARCHIVE.name, ARCHIVE.name.removesuffix(".gz")):  # Safari unpacks one layer
            if (folder / name).is_file():
                return folder / name
    targets = named or shared
    if not may_download:
        is_pickled = any(targets[0].glob("cifar-10-*py*"))
        raise FileNotFoundError(
            f"CIFAR-10's binary version is not in {' or '.join(map(str, named + shared))}. "
            + ("The Python version is there, but it is pickled, and is not read. " * is_pickled)
            + f"Pass download=True, or put {MIRROR}{ARCHIVE.name} in {targets[0]}"
        )
    return download_all("CIFAR-10", {ARCHIVE.name: ARCHIVE}, [MIRROR], targets) / ARCHIVE.name


def read_folder(folder: Path, names: list[str]) -> list[Array]:
    batches = []
    for name in names:
        with reading(folder / name) as file:
            batches.append(as_records(read_all(file, MAX_BATCH_BYTES)))
    return batches


def read_archive(path: Path, names: list[str]) -> list[Array]:
    batches = {}
    with reading(path) as file:
        try:
            with tarfile.open(fileobj=file, mode="r:") as archive:
                for member in archive:
                    name = PurePosixPath(member.name).name
                    if member.size > MAX_BATCH_BYTES:
                        raise ValueError(f"its {name} is over {MAX_BATCH_BYTES:,} bytes")
                    if name in names and member.isfile():
                        batches[name] = as_records(archive.extractfile(member).read())  # type: ignore[union-attr]
            file.read(2**20)  # gzip checks its content on reaching the end
        except tarfile.TarError as error:
            raise ValueError(f"it is no whole tar archive ({error}). Get the file again") from None
        if missing := [name for name in names if name not in batches]:
            raise ValueError(f"it lacks {missing[0]}. Get the binary version of CIFAR-10")
    return [batches[name] for name in names]


def as_records(content: bytes) -> Array:
    numbers = np.frombuffer(content, np.uint8)
    if not content or len(content) % RECORD_BYTES or numbers[::RECORD_BYTES].max() > 9:
        raise ValueError(
            other_format(content)
            or f"its {len(content):,} bytes are no whole records of a label from 0 to 9 and "
            f"{RECORD_BYTES - 1:,} pixels. Get the file again"
        )
    return numbers.reshape(-1, RECORD_BYTES)
