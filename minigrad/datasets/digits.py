"""MNIST: 70,000 handwritten digits, by Yann LeCun, Corinna Cortes and Christopher Burges."""

import os
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

import numpy as np

from minigrad.datasets.download import DownloadError, RemoteFile, download_all
from minigrad.datasets.folders import can_write_to, folders_for
from minigrad.datasets.idx import read_array
from minigrad.datasets.search import find_parts
from minigrad.ops.creation import from_numpy
from minigrad.runtime.backend import Array
from minigrad.utils.data import TensorDataset

SAMPLE_FOLDER = Path(__file__).parent / "sample"
MIRRORS = (
    "https://ossci-datasets.s3.amazonaws.com/mnist/",
    "https://storage.googleapis.com/cvdf-datasets/mnist/",
)
FILES = {
    "train images": RemoteFile(
        "train-images-idx3-ubyte.gz",
        47_040_016,
        "ba891046e6505d7aadcbbe25680a0738ad16aec93bde7f9b65e87a2fc25776db",
    ),
    "train labels": RemoteFile(
        "train-labels-idx1-ubyte.gz",
        60_008,
        "65a50cbbf4e906d70832878ad85ccda5333a97f0f4c3dd2ef09a8a9eef7101c5",
    ),
    "test images": RemoteFile(
        "t10k-images-idx3-ubyte.gz",
        7_840_016,
        "0fa7898d509279e482958e8ce81c8e77db3f2f8254e26661ceb7762c4d494ce7",
    ),
    "test labels": RemoteFile(
        "t10k-labels-idx1-ubyte.gz",
        10_008,
        "ff7bcfd416de33731a308c3f266cc351222c34898ecbeaf847f06e48f7ec33f2",
    ),
}


class Source(NamedTuple):
    """A data set of four files in MNIST's form, and where to download them."""

    title: str
    folder: str
    files: dict[str, RemoteFile]
    mirrors: Sequence[str]


def source() -> Source:
    return Source("MNIST", "mnist", FILES, MIRRORS)


def mnist(
    root: str | os.PathLike[str] | None = None, fallback: bool = False
) -> tuple[TensorDataset, TensorDataset]:
    """Return the `(train, test)` digits, downloading them (11 MB) the first time.

    Each is a `TensorDataset` of images, `(N, 1, 28, 28)` float32 in [0, 1], and int64 labels.

    `root` is a folder with the four files in it or below it, or the folder to download them to.
    By default it is `$MINIGRAD_DATA/mnist`, or else the user's cache. A look-alike of MNIST,
    such as Fashion-MNIST, loads too.

    With `fallback=True`, a failed download gives the bundled sample of 5,000 training and
    1,000 test digits, and says so.
    """
    try:
        files = find_or_download(source(), folders_for("mnist", root))
    except DownloadError as error:
        if not fallback:
            raise DownloadError(f"{error}\nOr pass fallback=True for a small sample.") from None
        print(
            "Using the bundled sample of MNIST: 5,000 training and 1,000 test digits, "
            f"so expect a lower accuracy.\n{error}",
            file=sys.stderr,
        )
        files = find_parts(SAMPLE_FOLDER)
    return (
        load_split(files["train images"], files["train labels"]),
        load_split(files["test images"], files["test labels"]),
    )


def find_or_download(source: Source, folders: Iterable[Path]) -> dict[str, Path]:
    searched = {}
    for folder in folders:
        searched[folder] = find_parts(folder)
        if len(searched[folder]) == len(source.files):
            return searched[folder]

    for folder, found in searched.items():
        missing = {file.name: file for part, file in source.files.items() if part not in found}
        for part, path in found.items():
            # Completing half of a look-alike with our files would give its images wrong labels.
            with path.open("rb") as file:
                if not source.files[part].is_in(file):
                    raise FileNotFoundError(
                        f"{folder} lacks {', '.join(missing)}, and {path.name} is not "
                        f"{source.title}'s own. Add what is missing, or remove what is there "
                        f"to download {source.title}."
                    )
        if can_write_to(folder):
            break
    folder = download_all(source.title, missing, source.mirrors, list(searched))
    return {part: found.get(part, folder / file.name) for part, file in source.files.items()}


def load_split(images_path: Path, labels_path: Path) -> TensorDataset:
    images, labels = read_split(images_path, labels_path)
    pixels = np.divide(images[:, None], 255, dtype=np.float32)
    return TensorDataset(from_numpy(pixels), from_numpy(labels))


def read_split(images_path: Path, labels_path: Path) -> tuple[Array, Array]:
    images, labels = read_array(images_path), read_array(labels_path)
    if images.ndim != 3 or images.dtype != np.uint8:
        raise ValueError(
            f"{images_path} should hold images, as bytes of shape (N, height, width), "
            f"but holds {images.dtype} of shape {images.shape}."
        )
    if labels.shape != (len(images),) or labels.dtype.kind not in "iu":
        raise ValueError(
            f"{labels_path} should hold an integer label for each of the {len(images):,} images "
            f"in {images_path.name}, but holds {labels.dtype} of shape {labels.shape}."
        )
    return images, labels.astype(np.int64)
