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
    uniform,
)


@dataclass(eq=False)
class RandomRotation:
    """Turn anticlockwise by an angle within `degrees`: `(low, high)`, or one number for ±.

    The corners that this uncovers get the color `fill`. `expand` enlarges the result to hold the
    whole picture. `center` is the `(x, y)` to turn around, by default the middle.

    >>> mg.transforms.RandomRotation((90, 90))(mg.tensor([[1, 2], [3, 4]]))
    tensor([[2, 4],
            [1, 3]])
    """

    degrees: Numbers
    interpolation: InterpolationMode | int = InterpolationMode.NEAREST
    expand: bool = False
    center: Sequence[float] | None = None
    fill: Numbers = 0

    def __post_init__(self) -> None:
        self.degrees = span("degrees", self.degrees, around=0)
        self.interpolation = InterpolationMode(self.interpolation)

    def __call__(self, picture: Picture) -> Picture:
        size = np.array(size_of(picture)[::-1])
        matrix = clockwise(-uniform(*span("degrees", self.degrees)))
        pivot = size / 2 if self.center is None or self.expand else np.array(self.center)
        new_size = size
        if self.expand:  # by as much on each side, so that the pixels stay aligned
            needed = (np.abs(matrix) @ size).round(6)
            is_quarter_turn = np.isclose(np.abs(matrix).max(), 1, rtol=0, atol=1e-15)
            new_size = needed if is_quarter_turn else size + 2 * np.ceil((needed - size) / 2)
        shift = (new_size - size) / 2
        return warp(picture, matrix, pivot, shift, new_size, self.interpolation, self.fill)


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
    fill: Numbers = 0
    center: Sequence[float] | None = None

    def __post_init__(self) -> None:
        self.degrees = span("degrees", self.degrees, around=0)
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
        turn = clockwise(uniform(*span("degrees", self.degrees)))
        shift = np.array([round(uniform(-most, most)) for most in size * (self.translate or 0)])
        scale = uniform(*(self.scale or (1, 1)))
        along_x, along_y = (math.tan(math.radians(uniform(*each))) for each in self._shears())
        shear = np.array([[1, 0], [-along_y, 1]]) @ np.array([[1, -along_x], [0, 1]])
        pivot = size / 2 if self.center is None else np.array(self.center)
        matrix = scale * turn @ shear
        return warp(picture, matrix, pivot, shift, size, self.interpolation, self.fill)


def clockwise(degrees: float) -> Array:
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    return np.array([[cos, -sin], [sin, cos]]).round(15)  # so that a quarter turn is exact


def warp(
    picture: Picture,
    matrix: Array,
    pivot: Array,
    shift: Array,
    new_size: Array,
    interpolation: InterpolationMode | int,
    fill: Numbers,
) -> Picture:
    """Move each place `p` to `matrix @ (p - pivot) + pivot + shift`."""
    mode = InterpolationMode(interpolation).value
    allowed = ("nearest", "bilinear") + (() if isinstance(picture, Tensor) else ("bicubic",))
    if mode not in allowed:
        raise ValueError(f"this picture is turned with {' or '.join(allowed)}, not with {mode}.")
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


def look_up(picture: Tensor, x: Array, y: Array, mode: str, fill: Numbers) -> Tensor:
    """The picture's colors at the places `(x, y)`. Outside it is `fill`."""
    framed = Pad(1, fill)(picture)
    height, width = size_of(framed)

    def at(rows: Array, columns: Array) -> Tensor:
        rows, columns = (rows + 1).clip(0, height - 1), (columns + 1).clip(0, width - 1)
        return framed[..., rows.astype(np.int64), columns.astype(np.int64)]

    if mode == "nearest":
        return at(np.floor(y), np.floor(x))
    framed = as_floats(framed)
    (top, down), (left, across) = np.divmod(y - 0.5, 1), np.divmod(x - 0.5, 1)
    down, across = beside(framed, down), beside(framed, across)
    upper = at(top, left) * (1 - across) + at(top, left + 1) * across
    lower = at(top + 1, left) * (1 - across) + at(top + 1, left + 1) * across
    return restore_dtype(upper * (1 - down) + lower * down, picture)
