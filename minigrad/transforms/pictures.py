"""What the transforms share: the two kinds of picture, their arguments, and random draws."""

import enum
import numbers
import sys
from collections.abc import Sequence
from typing import Any, TypeAlias

import numpy as np

from minigrad.engine.tensor import Tensor
from minigrad.ops.creation import from_numpy
from minigrad.ops.random import default_generator
from minigrad.runtime import dtypes
from minigrad.runtime.errors import DTypeError, ShapeError

Picture: TypeAlias = Any  # a Pillow image or a tensor; a transform returns the kind that it got
Size: TypeAlias = int | Sequence[int]
Numbers: TypeAlias = float | Sequence[float]


class InterpolationMode(enum.Enum):
    """How to find a color between pixels. The last three are for Pillow images only."""

    NEAREST = "nearest"
    NEAREST_EXACT = "nearest-exact"
    BILINEAR = "bilinear"
    BICUBIC = "bicubic"
    LANCZOS = "lanczos"
    BOX = "box"
    HAMMING = "hamming"

    @classmethod
    def _missing_(cls, value: object) -> "InterpolationMode | None":
        """Older scripts pass Pillow's constants, such as `Image.BILINEAR`."""
        return next((mode for mode in cls if PILLOW_FILTERS[mode.value] == value), None)


PILLOW_FILTERS = {
    "nearest": 0,
    "nearest-exact": 0,
    "lanczos": 1,
    "bilinear": 2,
    "bicubic": 3,
    "box": 4,
    "hamming": 5,
}


def is_pillow(picture: object) -> bool:
    pillow = sys.modules.get("PIL.Image")  # If it is not imported, this cannot be its image.
    return pillow is not None and isinstance(picture, pillow.Image)


def size_of(picture: Picture) -> tuple[int, int]:
    """`(height, width)`. Each transform asks this first, so it also checks the kind."""
    if is_pillow(picture):
        return picture.height, picture.width
    if not isinstance(picture, Tensor):
        raise DTypeError(
            f"a transform takes a Pillow image or a tensor, not a {type(picture).__name__}. "
            "For an array, put ToTensor() or ToPILImage() first. For a file, use PIL.Image.open."
        )
    if picture.ndim < 2 or 0 in picture.shape[-2:]:
        raise ShapeError(
            f"a picture has the shape (..., channels, height, width), not {picture.shape}."
        )
    return picture.shape[-2], picture.shape[-1]


def channels_of(picture: Tensor) -> int:
    return picture.shape[-3] if picture.ndim > 2 else 1


def as_floats(picture: Tensor) -> Tensor:
    return picture if picture.is_floating_point() else picture.float()


def restore_dtype(result: Tensor, original: Tensor) -> Tensor:
    if original.is_floating_point():
        return result
    result = result.clamp(0, 255) if original.dtype == dtypes.uint8 else result
    return result.round().to(original.dtype)


def beside(picture: Tensor, values: Any) -> Tensor:
    """Numbers as a tensor with the picture's dtype, on its device."""
    return from_numpy(np.array(values, picture.array.dtype)).to(picture.device)


def per_channel(name: str, values: Any, picture: Tensor) -> Tensor | float:
    """One number, or one for each channel, shaped to broadcast over the picture."""
    flat = np.asarray(values.tolist() if isinstance(values, Tensor) else values).ravel()
    if len(flat) not in (1, channels_of(picture)):
        raise ShapeError(
            f"{name} has {len(flat)} values, but a picture of shape {picture.shape} has "
            f"{channels_of(picture)} channel(s). Give one value, or one for each channel."
        )
    return beside(picture, flat.reshape(-1, 1, 1)) if len(flat) > 1 else flat.item()


def tensor_color(fill: Numbers | None, picture: Tensor) -> Tensor | float:
    return per_channel("fill", 0 if fill is None else fill, picture)


def pillow_color(fill: Numbers | None, image: Picture) -> Any:
    """Pillow would read a single number as red alone."""
    bands, values = len(image.getbands()), np.ravel(0 if fill is None else fill).tolist()
    if len(values) not in (1, bands):
        raise ValueError(f"fill has {len(values)} values, but the image has {bands} channel(s).")
    values = [v if image.mode == "F" else int(v) for v in values] * (bands // len(values))
    return tuple(values) if bands > 1 else values[0]


def whole_numbers(name: str, given: Size, counts: tuple[int, ...], least: int) -> list[int]:
    values = list(given) if isinstance(given, Sequence) else [given]
    are_whole = all(isinstance(value, numbers.Real) and value % 1 == 0 for value in values)
    if len(values) not in counts or not are_whole or min(values) < least:
        allowed = " or ".join(map(str, counts))
        raise ValueError(f"{name} takes {allowed} whole numbers of {least} or more, not {given!r}.")
    return [int(value) for value in values]


def height_and_width(size: Size) -> tuple[int, int]:
    values = whole_numbers("size", size, (1, 2), least=1)
    return values[0], values[-1]


def span(name: str, given: Numbers, around: float | None = None) -> tuple[float, float]:
    """A `(low, high)` pair. Where there is a neutral value `around`, one number is a reach."""
    values = np.ravel(given).tolist()
    if len(values) == 1 and around is not None:
        values = [around - values[0], around + values[0]]
    if len(values) != 2 or not values[0] <= values[1]:
        single = "a number of 0 or more, or " if around is not None else ""
        raise ValueError(f"{name} takes {single}a pair (low, high), not {given!r}.")
    return values[0], values[1]


def require_probability(p: float) -> None:
    if not 0 <= p <= 1:
        raise ValueError(f"p is a probability, from 0 to 1, not {p!r}.")


def uniform(low: float = 0.0, high: float = 1.0) -> float:
    return low + (high - low) * default_generator.rng.random()


def up_to(highest: int) -> int:
    return int(default_generator.rng.integers(highest + 1))
