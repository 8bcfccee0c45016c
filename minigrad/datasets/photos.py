"""A folder of photos, with a subfolder for each class."""

import os
import unicodedata
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Any

import numpy as np

from minigrad.datasets.vision import Pictures, Transform
from minigrad.io import NEEDS_HEIC, can_read_heic, open_picture

if TYPE_CHECKING:
    from PIL.Image import Image

HEIC = (".heic", ".heif")
SUFFIXES = (
    *(".jpg", ".jpeg", ".jfif", ".png", ".webp", ".avif", ".gif", ".bmp", ".tif", ".tiff"),
    *(".ppm", ".pgm", *HEIC),
)
SYSTEM_FOLDERS = ("__MACOSX", "__pycache__", "@eaDir", "$RECYCLE.BIN", "System Volume Information")
SPLITS = {"train", "training", "val", "valid", "validation", "test", "testing"}
SAMPLE_PHOTOS = ("cat", "coffee", "cameraman", "astronaut", "rocket")


def sample_photo(name: str = "cat") -> "Image":
    """A photo that ships with minigrad: "cat", "coffee", "cameraman", "astronaut" or "rocket".

    >>> mg.datasets.sample_photo("rocket").size
    (383, 256)
    """
    if name not in SAMPLE_PHOTOS:
        raise ValueError(f"there is no photo {name!r}. Choose from {', '.join(SAMPLE_PHOTOS)}.")
    return load_photo(str(Path(__file__).with_name("sample_photos") / f"{name}.jpg"))


class ImageFolder(Pictures):
    """The pictures in `root/CLASS/`, at any depth, as upright RGB Pillow images with int labels.

    `classes` are the sorted folder names, `samples` the `(path, label)` pairs and `targets` the
    labels. Hidden files and files that are not pictures are left out; `is_valid_file(path)`
    chooses in place of the suffix. A picture is read when it is asked for, by `loader(path)`.
    A class with no pictures is an error, unless `allow_empty`.
    """

    def __init__(
        self,
        root: str | os.PathLike[str],
        transform: Transform | None = None,
        target_transform: Transform | None = None,
        loader: Callable[[str], Any] | None = None,
        is_valid_file: Callable[[str], bool] | None = None,
        allow_empty: bool = False,
    ) -> None:
        super().__init__(transform, target_transform)
        self.root, self.loader = root, loader or load_photo
        folders = class_folders(Path(root).expanduser())
        self.classes = list(folders)
        self.samples: list[tuple[str, int]] = []
        for label, folder in enumerate(folders.values()):
            paths = sorted(filter(is_valid_file or is_photo, files_in(folder)))
            if not paths and not allow_empty:
                raise FileNotFoundError(
                    f"{folder} holds no pictures ({', '.join(SUFFIXES)}). "
                    "Add some, remove the folder, or pass allow_empty=True."
                )
            self.samples += [(path, label) for path in paths]
        self.imgs, self.targets = self.samples, [label for _, label in self.samples]
        heic = [path for path, _ in self.samples if path.lower().endswith(HEIC)]
        if heic and loader is None and not can_read_heic():
            raise ValueError(f"cannot read {heic[0]}: it is a HEIC photo. {NEEDS_HEIC}")

    def __getitem__(self, index: int) -> tuple[Any, Any]:
        if isinstance(index, slice | list):
            raise TypeError("ImageFolder gives one example at a time. For several, use Subset.")
        path, label = self.samples[index]
        return self._example(self.loader(path), label)

    def __len__(self) -> int:
        return len(self.samples)


def class_folders(root: Path) -> dict[str, Path]:
    if root.is_file():
        raise NotADirectoryError(f"{root} is a file. Name a folder, and unpack an archive first.")
    if not root.is_dir():
        raise FileNotFoundError(f"there is no folder {root.absolute()}.")
    folders = subfolders(root)
    if not folders:
        raise FileNotFoundError(
            f"{root} has no subfolders. Put each class's pictures in a folder of its own, "
            f"as in {root / 'cats' / 'one.jpg'}."
        )
    if all(folder.name.lower() in SPLITS and subfolders(folder) for folder in folders):
        raise ValueError(f"the folders in {root} are splits, not classes. Name one: {folders[-1]}")
    # macOS stores an accent apart from its letter, which would change the order of the classes.
    return dict(sorted((unicodedata.normalize("NFC", folder.name), folder) for folder in folders))


def subfolders(folder: Path) -> list[Path]:
    return sorted(path for path in folder.iterdir() if is_visible(path.name) and path.is_dir())


def files_in(folder: Path, above: tuple[Path, ...] = ()) -> Iterator[str]:
    if (real := folder.resolve()) in above:  # a link back up
        return
    with os.scandir(folder) as listing:
        entries = [entry for entry in listing if is_visible(entry.name)]
    for entry in entries:
        if entry.is_dir():
            yield from files_in(Path(entry.path), (*above, real))
        else:
            yield entry.path


def is_visible(name: str) -> bool:
    return not name.startswith(".") and name not in SYSTEM_FOLDERS


def is_photo(path: str) -> bool:
    return path.lower().endswith(SUFFIXES)


def load_photo(path: str) -> "Image":
    """Turn the picture as its camera noted, and give it as a viewer shows it."""
    from PIL import ImageOps

    with open_picture(path) as image:
        has_16_bits = ";16" in str(image.tile) or image.mode.startswith("I")
        image.load()
        ImageOps.exif_transpose(image, in_place=True)
        rgb = as_rgb(image)
    if reason := why_blank(image, rgb, has_16_bits):
        raise ValueError(f"cannot read {path}: {reason}, or give ImageFolder a loader of your own.")
    return rgb


def why_blank(image: "Image", rgb: "Image", has_16_bits: bool) -> str | None:
    """Why the picture would be lost. To scale each by its own range would make them unlike."""
    if image.mode == "F" or (image.mode == "I" and image.format == "TIFF"):
        return "its pixels are floats or signed integers, which have no set white. Save it as 8-bit"
    if has_16_bits and np.asarray(rgb).max() < 16:
        return "it has 16 bits but uses at most 12, so it would be black. Save it as 8-bit"
    if image.has_transparency_data and np.asarray(rgb).min() >= 240:
        opacity = np.asarray(image.convert("RGBA"))[..., 3]
        if opacity.min() < opacity.max():
            return "it is white on transparency, so it would be blank. Save it with a background"
    return None


def as_rgb(image: "Image") -> "Image":
    """Pillow's own conversion turns 16-bit gray nearly all white, and transparency often black."""
    from PIL import Image

    if image.mode.startswith("I"):
        image = Image.fromarray((np.asarray(image).clip(0, 65535) >> 8).astype(np.uint8))
    if image.has_transparency_data:
        paper = Image.new("RGBA", image.size, "white")
        image = Image.alpha_composite(paper, image.convert("RGBA"))
    return image.convert("RGB")
