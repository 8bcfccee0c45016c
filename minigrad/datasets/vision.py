"""MNIST and Fashion-MNIST as torchvision presents them: Pillow images, through a transform."""

import os
import re
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

import numpy as np

from minigrad.datasets import digits
from minigrad.datasets.digits import Source
from minigrad.datasets.download import RemoteFile
from minigrad.datasets.folders import folders_for
from minigrad.datasets.search import find_parts
from minigrad.engine.tensor import Tensor
from minigrad.ops.creation import from_numpy
from minigrad.runtime import backend
from minigrad.transforms.basic import require_transform
from minigrad.utils.data import Dataset

Transform = Callable[[Any], Any]

WORDS = ("zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine")
FASHION_MIRRORS = ("http://fashion-mnist.s3-website.eu-central-1.amazonaws.com/",)
FASHION_FILES = {
    "train images": RemoteFile(
        "train-images-idx3-ubyte.gz",
        47_040_016,
        "c59f468a2f672dc815687fe0f83887768d799fd8a3f3276145d20f83aa44d888",
    ),
    "train labels": RemoteFile(
        "train-labels-idx1-ubyte.gz",
        60_008,
        "bad3541b69d912435c50bb6ba87bec294ff4f6a2e1246121d8633921760443d9",
    ),
    "test images": RemoteFile(
        "t10k-images-idx3-ubyte.gz",
        7_840_016,
        "5b4141f0afbad91edebe8549f8fcffe087ea10ca49f1dbef5c9a5cd8815ce37b",
    ),
    "test labels": RemoteFile(
        "t10k-labels-idx1-ubyte.gz",
        10_008,
        "0402a96d92fd2663957122ceb108a494c5af83dab82d92729df917d7dec38c34",
    ),
}


class Pictures(Dataset[tuple[Any, Any]]):
    """A data set whose examples are `(transform(picture), target_transform(class index))`."""

    classes: list[str]

    def __init__(self, transform: Transform | None, target_transform: Transform | None) -> None:
        for given in (transform, target_transform):
            if given is not None:
                require_transform(given)
        self.transform, self.target_transform = transform, target_transform

    @property
    def class_to_idx(self) -> dict[str, int]:
        """The index of each class, by its name."""
        return {name: index for index, name in enumerate(self.classes)}

    def _example(self, picture: Any, target: int) -> tuple[Any, Any]:
        return (
            picture if self.transform is None else self.transform(picture),
            target if self.target_transform is None else self.target_transform(target),
        )

    def __len__(self) -> int:
        raise NotImplementedError

    def __repr__(self) -> str:
        return (
            f"{type(self).__name__}({len(self):,} pictures of {len(self.classes)} classes, "
            f"transform={self.transform})"
        )


class PicturesInMemory(Pictures):
    """Pictures whose pixels are the rows of `data`, and whose labels are `targets`."""

    data: Any
    targets: Any

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        from PIL import Image

        if not isinstance(index, int) and (isinstance(index, slice) or np.ndim(index)):
            raise TypeError(
                f"{type(self).__name__} gives one example at a time. "
                "For several, use Subset(dataset, indices), or index its .data and .targets."
            )
        pixels, label = row_of(self.data, int(index)), row_of(self.targets, int(index))
        return self._example(Image.fromarray(pixels), int(label))

    def __len__(self) -> int:
        return len(self.data)


class MNIST(PicturesInMemory):
    """The 60,000 training or 10,000 test digits, as 28 × 28 Pillow images with int labels.

    The files are looked for in `root`, then in `$MINIGRAD_DATA` and the user's cache. With
    `download=True`, missing ones go to `root/MNIST/raw`. `data` is the `(N, 28, 28)` uint8 tensor
    and `targets` the labels. Where no transform is needed, `mnist()` gives faster batches.
    """

    classes = [  # noqa: RUF012
        f"{digit} - {word}" for digit, word in enumerate(WORDS)
    ]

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
        files = locate(self._source(), root, download)
        split = "train" if train else "test"
        images, labels = digits.read_split(files[f"{split} images"], files[f"{split} labels"])
        self.data, self.targets = from_numpy(images), from_numpy(labels)

    # torchvision's older names
    train_data = test_data = property(lambda self: self.data)
    train_labels = test_labels = property(lambda self: self.targets)

    def _source(self) -> Source:
        return digits.source()


def row_of(rows: Any, index: int) -> Any:
    """Scripts replace `data` and `targets` with tensors, arrays or lists of their own."""
    if not isinstance(rows, Tensor):
        return rows[index]
    if not -len(rows) <= index < len(rows):
        raise IndexError(f"index {index} is out of range for {len(rows)} examples.")
    return backend.to_host(rows.array[index, ...])


class FashionMNIST(MNIST):
    """Zalando Research's ten kinds of clothing, in the form of `MNIST`. The download is 31 MB."""

    classes = [  # noqa: RUF012
        "T-shirt/top",
        "Trouser",
        "Pullover",
        "Dress",
        "Coat",
        "Sandal",
        "Shirt",
        "Sneaker",
        "Bag",
        "Ankle boot",
    ]

    def _source(self) -> Source:
        return fashion_source()


def fashion_source() -> Source:
    return Source("Fashion-MNIST", "fashion-mnist", FASHION_FILES, FASHION_MIRRORS)


def locate(source: Source, root: str | os.PathLike[str] | None, download: bool) -> dict[str, Path]:
    shared = list(folders_for(source.folder, None))
    named = [] if root is None else list(folders_for(source.folder, root))
    for folder in (*(place for top in named for place in places_in(top, source)), *shared):
        found = find_parts(folder, descend=lambda name: not names_another(name, source))
        if len(found) == len(source.files) and not is_another(found, source):
            return found
    targets = [top / source.title.replace("-", "") / "raw" for top in named] or shared
    if not download:
        raise FileNotFoundError(
            f"{source.title} is not in {' or '.join(map(str, named + shared))}. "
            f"Pass download=True, or put its four files in {targets[0]}"
        )
    return digits.find_or_download(source, targets)


def places_in(root: Path, source: Source) -> Iterator[Path]:
    """One root often holds several of these data sets, whose files all have the same names."""
    if root.is_dir():
        yield from (
            path for path in sorted(root.iterdir()) if plain(path.name) == plain(source.title)
        )
        yield root


def plain(name: str) -> str:
    return re.sub("[-_ ]", "", name.lower())


def names_another(folder_name: str, source: Source) -> bool:
    return plain(folder_name).endswith("mnist") and plain(folder_name) != plain(source.title)


def is_another(found: dict[str, Path], source: Source) -> bool:
    """Whether these are the digits where clothes are wanted, or the other way round."""
    other = fashion_source() if source.title == "MNIST" else digits.source()
    with found["test labels"].open("rb") as file:
        return other.files["test labels"].is_in(file)
