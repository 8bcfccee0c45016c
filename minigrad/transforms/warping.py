"""Turn, shift, scale and shear. Each new pixel looks up the place in the old picture it came from.

Places are `(x, y)` from the top left corner, so the first pixel's centre is (0.5, 0.5).
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np

from minigrad.engine.tensor import Tensor
from minigrad.runtime.backend import Array
from minigrad.transforms.cropping import Pad
from minigrad.transforms.pictures import (
    PILLOW_FILTERS,
    InterpolationMode,
    Numbers,
    Picture,
    as_floats,
    beside,
    pillow_color,
    restore_dtype,
    size_of,
    span,
    tensor_color,
    uniform,
)


@dataclass(eq=False)
class RandomRotation:
    """Turn anticlockwise by an angle within `degrees`: `(low, high)`, or one number for ±.

    The corners that this uncovers get the color `fill`. `expand` enlarges the result to hold the
    whole picture, if it turns around its middle. `center` is another `(x, y)` to turn around.

    >>> mg.transforms.RandomRotation((90, 90))(mg.tensor([[1, 2], [3, 4]]))
    tensor([[2, 4],
            [1, 3]])
    """

    degrees: Numbers
    interpolation: InterpolationMode | int = InterpolationMode.NEAREST
    expand: bool = False
    center: Sequence[float] | None = None
    fill: Numbers | None = 0

    def __post_init__(self) -> None:
        self.degrees = span("degrees", self.degrees, around=0)
        self.fill = 0 if self.fill is None else self.fill
        self.interpolation = InterpolationMode(self.interpolation)

    def __call__(self, picture: Picture) -> Picture:
        angle = uniform(*span("degrees", self.degrees))
        return rotate(picture, angle, self.interpolation, self.expand, self.center, self.fill)


def rotate(
    img: Picture,
    angle: float,
    interpolation: InterpolationMode | int = InterpolationMode.NEAREST,
    expand: bool = False,
    center: Sequence[float] | None = None,
    fill: Numbers | None = None,
) -> Picture:
    """Turn anticlockwise by an angle in degrees. The options are those of `RandomRotation`."""
    size, mode = np.array(size_of(img)[::-1]), mode_for(img, interpolation)
    if not isinstance(img, Tensor):
        center, color = center and tuple(center), pillow_color(fill, img)
        return img.rotate(angle, PILLOW_FILTERS[mode], expand, center, None, color)
    pivot = size / 2 if center is None else np.array(center)
    new_size = size
    if expand:
        corners = (size * [[0, 0], [0, 1], [1, 0], [1, 1]] - pivot) @ clockwise(-angle) + pivot
        new_size = np.ceil(corners.max(0).round(4)) - np.floor(corners.min(0).round(4))
    return warp(img, clockwise(-angle), pivot, (new_size - size) / 2, new_size, mode, fill)


@dataclass(eq=False)
class RandomAffine:
    """Shear, scale, turn clockwise and shift, each by a random amount.

    `degrees` is `(low, high)`, or one number for ±. `translate` is the largest shift, as shares of
    the width and the height. `scale` is `(low, high)`. `shear` is like `degrees` and acts along x;
    two more numbers act along y. `fill` and `center` are as in `RandomRotation`.
    """

    degrees: Numbers
    translate: Sequence[float] | None = None
    scale: Sequence[float] | None = None
    shear: Numbers | None = None
    interpolation: InterpolationMode | int = InterpolationMode.NEAREST
    fill: Numbers | None = 0
    center: Sequence[float] | None = None

    def __post_init__(self) -> None:
        self.degrees = span("degrees", self.degrees, around=0)
        self.fill = 0 if self.fill is None else self.fill
        self.interpolation = InterpolationMode(self.interpolation)
        self._shears()
        if self.scale is not None and span("scale", self.scale)[0] <= 0:
            raise ValueError(f"scale is a pair of positive factors, not {self.scale!r}.")
        if self.translate is not None and (
            np.shape(self.translate) != (2,) or not all(0 <= t <= 1 for t in self.translate)
        ):
            raise ValueError(f"translate is a pair of shares from 0 to 1, not {self.translate!r}.")

    def _shears(self) -> tuple[tuple[float, float], tuple[float, float]]:
        if isinstance(self.shear, Sequence) and len(self.shear) == 4:
            return span("shear", self.shear[:2]), span("shear", self.shear[2:])
        return span("shear", self.shear or 0, around=0), (0, 0)

    def __call__(self, picture: Picture) -> Picture:
        size = np.array(size_of(picture)[::-1])
        angle = uniform(*span("degrees", self.degrees))
        shift = [round(uniform(-most, most)) for most in size * (self.translate or 0)]
        scale = uniform(*(self.scale or (1, 1)))
        shear = [uniform(*each) for each in self._shears()]
        return affine(
            picture, angle, shift, scale, shear, self.interpolation, self.fill, self.center
        )


def affine(
    img: Picture,
    angle: float,
    translate: Sequence[float],
    scale: float,
    shear: Numbers,
    interpolation: InterpolationMode | int = InterpolationMode.NEAREST,
    fill: Numbers | None = None,
    center: Sequence[float] | None = None,
) -> Picture:
    """Shear by degrees along x and y, scale, turn clockwise, and shift by `(x, y)` pixels."""
    if scale <= 0 or len(translate) != 2:
        raise ValueError(f"scale is positive and translate a pair, not {scale} and {translate}.")
    size = np.array(size_of(img)[::-1])
    along_x, along_y = np.tan(np.radians([*np.ravel(shear), 0][:2]))
    sheared = np.array([[1, 0], [-along_y, 1]]) @ np.array([[1, -along_x], [0, 1]])
    matrix = scale * clockwise(angle) @ sheared
    pivot = size / 2 if center is None else np.array(center)
    return warp(img, matrix, pivot, np.array(translate), size, mode_for(img, interpolation), fill)


def clockwise(degrees: float) -> Array:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]]).round(15)  # so that a quarter turn is exact


def mode_for(picture: Picture, interpolation: InterpolationMode | int) -> str:
    mode = InterpolationMode(interpolation).value
    allowed = ("nearest", "bilinear") + (() if isinstance(picture, Tensor) else ("bicubic",))
    if mode not in allowed:
        raise ValueError(f"this picture is turned with {' or '.join(allowed)}, not with {mode}.")
    return mode


def warp(
    picture: Picture,
    matrix: Array,
    pivot: Array,
    shift: Array,
    new_size: Array,
    mode: str,
    fill: Numbers | None,
) -> Picture:
    """Move each place `p` to `matrix @ (p - pivot) + pivot + shift`."""
    back = np.linalg.inv(matrix)
    back = np.column_stack([back, pivot - back @ (pivot + shift)])
    width, height = map(int, new_size)
    if isinstance(picture, Tensor):
        x, y = np.arange(width) + 0.5, np.arange(height)[:, None] + 0.5
        old_x, old_y = (a * x + b * y + c for a, b, c in back)
        return look_up(picture, old_x, old_y, mode, fill)

    from PIL import Image

    return picture.transform(
        (width, height),
        Image.Transform.AFFINE,
        back.ravel().tolist(),
        PILLOW_FILTERS[mode],
        fillcolor=pillow_color(fill, picture),
    )


def look_up(picture: Tensor, x: Array, y: Array, mode: str, fill: Numbers | None) -> Tensor:
    """The picture's colors at the places `(x, y)`. Outside it is `fill`."""
    height, width = size_of(picture)

    def at(framed: Tensor, rows: Array, columns: Array) -> Tensor:
        rows, columns = (rows + 1).clip(0, height + 1), (columns + 1).clip(0, width + 1)
        return framed[..., rows.astype(np.int64), columns.astype(np.int64)]

    if mode == "nearest":
        return at(Pad(1, fill)(picture), nearest_pixel(y, height), nearest_pixel(x, width))
    pixels = as_floats(picture)
    (top, down), (left, across) = np.divmod(y - 0.5, 1), np.divmod(x - 0.5, 1)
    down, across = beside(pixels, down), beside(pixels, across)

    def blend(framed: Tensor) -> Tensor:
        upper = at(framed, top, left) * (1 - across) + at(framed, top, left + 1) * across
        lower = at(framed, top + 1, left) * (1 - across) + at(framed, top + 1, left + 1) * across
        return upper * (1 - down) + lower * down

    if fill is None:
        return restore_dtype(blend(Pad(1)(pixels)), picture)
    # As in torchvision, the edge fades to black, and then to `fill` by the share that is outside.
    inside = blend(Pad(1)(beside(pixels, np.ones((height, width)))))
    outside = (1 - inside) * tensor_color(fill, pixels)
    return restore_dtype(blend(Pad(1)(pixels)) * inside + outside, picture)


def nearest_pixel(places: Array, length: int) -> Array:
    """PyTorch scales places to [-1, 1] and back in float32, and its rounding settles the ties."""
    scaled = (places - length / 2).astype(np.float32) * np.float32(2 / length)
    return np.rint((scaled + 1) * (length / 2) - 0.5)
