"""Resize a picture: with Pillow, or for tensors with `F.interpolate`."""

import math
from collections.abc import Sequence
from dataclasses import dataclass

from minigrad.engine.tensor import Tensor
from minigrad.nn.resizing import interpolate, nearest
from minigrad.transforms.cropping import crop
from minigrad.transforms.pictures import (
    PILLOW_FILTERS,
    InterpolationMode,
    Picture,
    Size,
    as_floats,
    height_and_width,
    restore_dtype,
    size_of,
    span,
    uniform,
    up_to,
    whole_numbers,
)


@dataclass(eq=False)
class Resize:
    """Scale to `(height, width)`. One number sets the shorter side, and keeps the proportions.

    `max_size` then limits the longer side. With `antialias`, a picture that shrinks is averaged
    and not just sampled; Pillow images always are.

    >>> mg.transforms.Resize((1, 4))(mg.tensor([[0.0, 4.0]]))
    tensor([[0., 1., 3., 4.]])
    """

    size: Size
    interpolation: InterpolationMode | int = InterpolationMode.BILINEAR
    max_size: int | None = None
    antialias: bool | None = True

    def __post_init__(self) -> None:
        if isinstance(self.interpolation, int) and self.interpolation > 5:
            raise ValueError(
                f"a size is one argument: Resize(({self.size}, {self.interpolation}))."
            )
        self.interpolation = InterpolationMode(self.interpolation)
        sides = whole_numbers("size", self.size, (1, 2), least=1)
        if self.max_size is not None and (len(sides) == 2 or self.max_size <= sides[0]):
            raise ValueError("max_size goes with a size that is one number, and must be larger.")

    def __call__(self, picture: Picture) -> Picture:
        height, width = self._new_size(*size_of(picture))
        mode = InterpolationMode(self.interpolation).value
        if not isinstance(picture, Tensor):
            return picture.resize((width, height), PILLOW_FILTERS[mode])
        rows, columns = size_of(picture)
        if mode.startswith("nearest"):
            down = nearest(rows, height, rows / height, mode)
            return picture[..., down[:, None], nearest(columns, width, columns / width, mode)]
        if mode not in ("bilinear", "bicubic"):
            raise ValueError(f"{mode} is for Pillow images. Put Resize before ToTensor.")
        pixels = as_floats(picture)
        images = pixels.reshape(-1, 1, rows, columns)
        resized = interpolate(images, (height, width), mode=mode, antialias=bool(self.antialias))
        return restore_dtype(resized.reshape(*pixels.shape[:-2], height, width), picture)

    def _new_size(self, height: int, width: int) -> tuple[int, int]:
        if isinstance(self.size, Sequence) and len(self.size) == 2:
            return height_and_width(self.size)
        short = height_and_width(self.size)[0]
        long = short * max(height, width) // min(height, width)
        if self.max_size is not None and long > self.max_size:
            short, long = max(self.max_size * short // long, 1), self.max_size
        return (long, short) if width <= height else (short, long)


@dataclass(eq=False)
class RandomResizedCrop:
    """Cut out a random part, and scale it to `size`, a side or `(height, width)`.

    The part's share of the area is within `scale`, and its width over its height within `ratio`.
    """

    size: Size
    scale: Sequence[float] = (0.08, 1.0)
    ratio: Sequence[float] = (3 / 4, 4 / 3)
    interpolation: InterpolationMode | int = InterpolationMode.BILINEAR
    antialias: bool | None = True

    def __post_init__(self) -> None:
        self.size = height_and_width(self.size)
        self.interpolation = Resize(self.size, self.interpolation).interpolation
        self.scale, self.ratio = span("scale", self.scale), span("ratio", self.ratio)
        if self.scale[0] < 0 or self.ratio[0] <= 0:
            raise ValueError(f"scale and ratio are positive, not {self.scale} and {self.ratio}.")

    def __call__(self, picture: Picture) -> Picture:
        part = crop(picture, *self._choose_part(*size_of(picture)))
        return Resize(self.size, self.interpolation, antialias=self.antialias)(part)

    def _choose_part(self, rows: int, columns: int) -> tuple[int, int, int, int]:
        for _ in range(10):
            area = rows * columns * uniform(*self.scale)
            ratio = math.exp(uniform(*map(math.log, self.ratio)))
            height, width = round(math.sqrt(area / ratio)), round(math.sqrt(area * ratio))
            if 0 < height <= rows and 0 < width <= columns:
                return up_to(rows - height), up_to(columns - width), height, width
        # None fitted, so take the largest part in the middle that has an allowed ratio.
        height = max(min(rows, round(columns / self.ratio[0])), 1)
        width = max(min(columns, round(rows * self.ratio[1])), 1)
        return (rows - height) // 2, (columns - width) // 2, height, width
