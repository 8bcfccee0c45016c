"""Transforms that move whole pixels: crop, pad and flip."""

from dataclasses import dataclass

import numpy as np

from minigrad.engine.tensor import Tensor
from minigrad.ops.creation import tensor
from minigrad.ops.piecewise import where
from minigrad.runtime.errors import ShapeError
from minigrad.transforms.pictures import (
    Numbers,
    Picture,
    Size,
    height_and_width,
    pillow_color,
    require_probability,
    size_of,
    tensor_color,
    uniform,
    up_to,
    whole_numbers,
)

PADDING_MODES = ("constant", "edge", "reflect", "symmetric")


def crop(picture: Picture, top: int, left: int, height: int, width: int) -> Picture:
    if isinstance(picture, Tensor):
        return picture[..., top : top + height, left : left + width]
    return picture.crop((left, top, left + width, top + height))


@dataclass(eq=False)
class Pad:
    """Add a border: one width, `(left and right, top and bottom)` or `(left, top, right, bottom)`.

    It has the color `fill`, or with `padding_mode` "edge", "reflect" or "symmetric" it comes from
    the picture.

    >>> mg.transforms.Pad((2, 0), padding_mode="reflect")(mg.tensor([[1, 2, 3]]))
    tensor([[3, 2, 1, 2, 3, 2, 1]])
    """

    padding: Size
    fill: Numbers | None = 0
    padding_mode: str = "constant"

    def __post_init__(self) -> None:
        self._sides()
        if self.padding_mode not in PADDING_MODES:
            raise ValueError(f"padding_mode is one of {PADDING_MODES}, not {self.padding_mode!r}.")

    def _sides(self) -> list[int]:
        return (whole_numbers("padding", self.padding, (1, 2, 4), least=0) * 4)[:4]

    def __call__(self, picture: Picture) -> Picture:
        height, width = size_of(picture)
        left, top, right, bottom = self._sides()
        rows = self._sources(height, top, bottom)[:, None]
        columns = self._sources(width, left, right)
        if isinstance(picture, Tensor):
            padded = picture[..., rows, columns]
            if self.padding_mode != "constant":
                return padded
            inside = tensor((rows >= 0) & (columns >= 0), device=picture.device)
            return where(inside, padded, tensor_color(self.fill, picture)).to(picture.dtype)

        from PIL import Image, ImageOps

        if self.padding_mode == "constant":
            sides = (left, top, right, bottom)
            return ImageOps.expand(picture, sides, pillow_color(self.fill, picture))
        # A crop of the new size keeps the mode and the palette.
        result = picture.crop((0, 0, len(columns), len(rows)))
        pixels = np.asarray(picture)[rows, columns]
        result.frombytes(Image.fromarray(pixels).tobytes())
        return result

    def _sources(self, length: int, before: int, after: int) -> np.ndarray:
        """The row or column that each one of the result is copied from; -1 for the fill."""
        if self.padding_mode == "constant":
            places = np.arange(-before, length + after)
            return np.where((places >= 0) & (places < length), places, -1)
        return np.pad(np.arange(length), (before, after), self.padding_mode)  # type: ignore[call-overload]


@dataclass(eq=False)
class CenterCrop:
    """Cut `size`, a side or `(height, width)`, from the middle. A smaller picture gets a border.

    >>> mg.transforms.CenterCrop((1, 2))(mg.arange(12).reshape(3, 4))
    tensor([[5, 6]])
    """

    size: Size

    def __post_init__(self) -> None:
        self.size = height_and_width(self.size)

    def __call__(self, picture: Picture) -> Picture:
        height, width = height_and_width(self.size)
        rows, columns = size_of(picture)
        if rows < height or columns < width:
            down, across = max(height - rows, 0), max(width - columns, 0)
            picture = Pad((across // 2, down // 2, (across + 1) // 2, (down + 1) // 2))(picture)
            rows, columns = size_of(picture)
        return crop(
            picture, round((rows - height) / 2), round((columns - width) / 2), height, width
        )


@dataclass(eq=False)
class RandomCrop:
    """Cut `size`, a side or `(height, width)`, from a random place.

    First a border is added as by `Pad`, so `RandomCrop(28, padding=2)` shifts a digit by up to two
    pixels. With `pad_if_needed`, a picture that is too small gets as much border as it needs.
    """

    size: Size
    padding: Size | None = None
    pad_if_needed: bool = False
    fill: Numbers | None = 0
    padding_mode: str = "constant"

    def __post_init__(self) -> None:
        self.size = height_and_width(self.size)
        self._border(self.padding or 0)

    def _border(self, padding: Size) -> Pad:
        return Pad(padding, self.fill, self.padding_mode)

    def __call__(self, picture: Picture) -> Picture:
        height, width = height_and_width(self.size)
        if self.padding:
            picture = self._border(self.padding)(picture)
        rows, columns = size_of(picture)
        if rows < height or columns < width:
            if not self.pad_if_needed:
                raise ShapeError(
                    f"cannot cut {height} × {width} pixels from a picture of {rows} × {columns}. "
                    "Put a Resize first, or pass pad_if_needed=True."
                )
            picture = self._border((max(width - columns, 0), max(height - rows, 0)))(picture)
            rows, columns = size_of(picture)
        return crop(picture, up_to(rows - height), up_to(columns - width), height, width)


@dataclass(eq=False)
class RandomFlip:
    p: float = 0.5

    def __post_init__(self) -> None:
        require_probability(self.p)

    def _flip(self, picture: Picture, axis: int) -> Picture:
        size_of(picture)
        return flip(picture, axis) if uniform() < self.p else picture


def flip(picture: Picture, axis: int) -> Picture:
    size_of(picture)
    if isinstance(picture, Tensor):
        return picture.flip(axis)

    from PIL import ImageOps

    return ImageOps.mirror(picture) if axis == -1 else ImageOps.flip(picture)


class RandomHorizontalFlip(RandomFlip):
    """Swap left and right, with probability `p`.

    >>> mg.transforms.RandomHorizontalFlip(p=1)(mg.tensor([[1, 2, 3]]))
    tensor([[3, 2, 1]])
    """

    def __call__(self, picture: Picture) -> Picture:
        return self._flip(picture, -1)


class RandomVerticalFlip(RandomFlip):
    """Swap top and bottom, with probability `p`."""

    def __call__(self, picture: Picture) -> Picture:
        return self._flip(picture, -2)
