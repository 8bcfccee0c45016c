"""Read picture files, as `torchvision.io` does."""

import contextlib
import enum
import importlib
import os
import struct
from collections.abc import Iterator
from io import BytesIO
from typing import TYPE_CHECKING

import numpy as np

from minigrad.engine.tensor import Tensor
from minigrad.ops.creation import tensor
from minigrad.runtime import pytorch_names

if TYPE_CHECKING:
    from PIL.ImageFile import ImageFile

__all__ = ["ImageReadMode", "decode_image", "read_file", "read_image"]
__getattr__ = pytorch_names.module_getattr("torchvision.io")

FORMATS = ("JPEG", "PNG", "WEBP", "AVIF", "HEIF", "GIF", "BMP", "TIFF", "PPM")
NEEDS_HEIC = "Run `pip install pillow-heif`, or export the photos as JPEG."
DAMAGE = (OSError, ValueError, SyntaxError, EOFError, TypeError, RuntimeError, struct.error)
FilePath = str | os.PathLike[str]


class ImageReadMode(enum.Enum):
    """Which channels to give: those of the file, or gray or color, with or without opacity."""

    UNCHANGED = 0
    GRAY = 1
    GRAY_ALPHA = 2
    RGB = 3
    RGB_ALPHA = 4
    RGBA = RGB_ALPHA


def read_image(
    path: FilePath,
    mode: ImageReadMode | str = ImageReadMode.UNCHANGED,
    apply_exif_orientation: bool = False,
) -> Tensor:
    """A picture file as a `(channels, height, width)` tensor of bytes, from 0 to 255."""
    return decode_image(path, mode, apply_exif_orientation)


def read_file(path: FilePath) -> Tensor:
    """A file's bytes, as a uint8 vector."""
    return tensor(np.fromfile(path, np.uint8))


def decode_image(
    input: Tensor | FilePath,
    mode: ImageReadMode | str = ImageReadMode.UNCHANGED,
    apply_exif_orientation: bool = False,
) -> Tensor:
    """As `read_image`, from a path or from what `read_file` gave."""
    from PIL import ImageOps

    names = ImageReadMode.__members__
    if isinstance(mode, str) and mode.upper() not in names:
        raise ValueError(f"mode is one of {', '.join(names)}, not {mode!r}.")
    channels = ImageReadMode(names[mode.upper()] if isinstance(mode, str) else mode).value
    with open_picture(input) as image:
        if apply_exif_orientation:
            ImageOps.exif_transpose(image, in_place=True)
        if image.mode.startswith(("I", "F")):  # Pillow's conversion would clip these to 255
            gray = np.asarray(image)
            opacity = [np.full_like(gray, 65535)] * (channels in (2, 4))
            return tensor(np.stack([gray] * (3 if channels > 2 else 1) + opacity))
        unchanged = "RGB" if image.format == "GIF" else {"1": "L"}.get(image.mode, image.mode)
        pixels = np.asarray(image.convert((unchanged, "L", "LA", "RGB", "RGBA")[channels]))
    return tensor(np.atleast_3d(pixels).transpose(2, 0, 1))


@contextlib.contextmanager
def open_picture(source: Tensor | FilePath) -> Iterator["ImageFile"]:
    """Go by the content, not the suffix. Damage that shows while decoding names the file."""
    from PIL import Image, UnidentifiedImageError

    name = "these bytes" if isinstance(source, Tensor) else source
    with (
        BytesIO(source.numpy().tobytes()) if isinstance(source, Tensor) else open(source, "rb")
    ) as file:
        if file.read(12)[4:] in (b"ftypheic", b"ftypheix", b"ftypmif1") and not can_read_heic():
            raise ValueError(f"cannot read {name}: it is a HEIC photo. {NEEDS_HEIC}")
        file.seek(0)
        Image.init()
        try:
            yield Image.open(file, formats=[each for each in FORMATS if each in Image.OPEN])
        except Image.DecompressionBombError as error:
            raise ValueError(f"cannot read {name}: {error} Scale it down.") from None
        except DAMAGE as error:
            detail = "" if isinstance(error, UnidentifiedImageError) else f" ({error})"
            raise ValueError(
                f"cannot read {name}: it is damaged, or not a picture{detail}. "
                "Copy it again, or remove it."
            ) from None


def can_read_heic() -> bool:
    try:
        importlib.import_module("pillow_heif").register_heif_opener()
    except ImportError:
        return False
    return True
