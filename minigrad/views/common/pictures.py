"""A picture of a whole array: a sheet of its images, or else one heat map.

To make it smaller, each block of elements is shown by the one that is largest in size. A mean would
cancel signs out, and taking every n-th element would miss a sparse gradient.
"""

import base64
import io
import math
from typing import NamedTuple

import numpy as np
from PIL import Image

from minigrad.runtime.backend import Array, Shape

# The mid-tones of heatmap.js, for positive and for negative numbers. They suit light and dark.
COLORS = {"value": ((38, 132, 214), (132, 132, 140)), "gradient": ((232, 118, 24), (134, 98, 208))}
NOT_FINITE = (226, 32, 110)
GAP = (132, 132, 140, 70)
LEVELS = 15  # of opacity; few levels pack well
LARGE = 2**15  # elements, beyond which an array is read in the order of its memory
MIN_IMAGE, MIN_MAP = 14, 6  # the least side, in cells, that still shows an image or a feature map


class Picture(NamedTuple):
    source: str  # a PNG, as a data URL
    width: int
    height: int
    limit: float | None  # the size that gets the strongest color; None for photos
    is_clipped: bool  # some elements are beyond that
    caption: str


def holds_images(shape: Shape) -> bool:
    """Whether the last two axes look like the height and the width of images or filters."""
    if len(shape) == 4:
        return min(shape[2:]) > 1
    return len(shape) == 3 and (
        shape[1] == shape[2] > 4 or (shape[0] in (1, 3) and min(shape[1:]) > 23)
    )


def picture_of(array: Array, kind: str, cells: int) -> Picture:
    """About `cells` pixels for a NumPy array that has elements. `kind` picks the colors."""
    kind = "gradient" if kind == "gradient" else "value"
    sheet = _sheet(array, kind, cells) if holds_images(array.shape) else None
    return sheet or _matrix(array, kind, cells)


def _sheet(array: Array, kind: str, cells: int) -> Picture | None:
    """The images side by side. Too many feature maps make no sheet."""
    height, width = array.shape[-2:]
    channels = array.shape[-3] if array.ndim == 4 or len(array) == 3 else 1
    is_color = channels == 3 and kind == "value" and min(height, width) > 4
    are_images = is_color or (channels == 1 and min(height, width) > 7)
    stack = array.reshape(-1, 3 if is_color else 1, height, width)
    count = len(stack)

    def room(block: int) -> int:
        return cells // ((math.ceil(height / block) + 1) * (math.ceil(width / block) + 1))

    largest = max(1, min(height, width) // (MIN_IMAGE if are_images else MIN_MAP))
    block = next((size for size in range(1, largest) if room(size) >= count), largest)
    notes = [f"{count:,} {'image' if are_images else 'map'}{'s' * (count > 1)}"]
    if room(block) < count:
        if not are_images or not room(block):
            return None
        stack = stack[np.linspace(0, count - 1, room(block)).astype(int)]
        notes = [f"{len(stack)} of {count:,} images, evenly spaced"]
    if is_color:
        tiles, limit, is_clipped = photos(stack, block), None, False
        notes.append("channels as red, green and blue")
    else:
        planes = reduced(stack[:, 0], block, block)
        limit, is_clipped = color_limit(planes)
        tiles = heat_map(planes, limit, kind)
    notes += _block_note(block, block) if not is_color else []
    pixels = _side_by_side(tiles)
    return Picture(
        as_png(pixels), pixels.shape[1], len(pixels), limit, is_clipped, ", ".join(notes)
    )


def _matrix(array: Array, kind: str, cells: int) -> Picture:
    """The axes are split into rows and columns where that is nearest to a square."""
    heights = [math.prod(array.shape[:axes]) for axes in range(1, array.ndim)] or [1]
    matrix = array.reshape(min(heights, key=lambda n: abs(math.log(n * n / array.size))), -1)
    height, width = matrix.shape
    tallest = max(1, math.isqrt(cells // 3))
    down, across = math.ceil(height / tallest), math.ceil(width / (3 * tallest))
    across = max(across, min(down, width // tallest))  # a square stays square
    plane = reduced(matrix, down, across)
    limit, is_clipped = color_limit(plane)
    notes = [f"as {height:,} × {width:,}"] * (array.ndim > 2) + _block_note(down, across)
    source = as_png(heat_map(plane, limit, kind))
    return Picture(source, plane.shape[1], len(plane), limit, is_clipped, ", ".join(notes))


def _block_note(down: int, across: int) -> list[str]:
    return [f"a cell is the largest of {down:,} × {across:,}"] * (down * across > 1)


def _blocks(reduction: np.ufunc, array: Array, down: int, across: int) -> Array:
    if array.size > LARGE and array.strides[-1] > array.strides[-2]:
        return _blocks(reduction, array.mT, across, down).mT
    if array.size > LARGE and down > 1:  # `reduceat` would go down one column at a time
        bands = (array[..., start : start + down, :] for start in range(0, array.shape[-2], down))
        array, down = np.stack([reduction.reduce(band, -2) for band in bands], -2), 1
    for axis, step in ((-1, across), (-2, down)):
        if step > 1:
            array = reduction.reduceat(array, np.arange(0, array.shape[axis], step), axis)
    return array.astype(np.float64)


@np.errstate(all="ignore")
def reduced(array: Array, down: int, across: int) -> Array:
    high, low = (_blocks(extreme, array, down, across) for extreme in (np.maximum, np.minimum))
    return np.where(-low > high, low, high)


def color_limit(planes: Array) -> tuple[float, bool]:
    """A few outliers must not leave all the rest blank."""
    sizes = np.abs(planes[np.isfinite(planes) & (planes != 0)])
    limit = float(np.quantile(sizes, 0.98, method="higher")) if sizes.size else 0.0
    return limit, bool((sizes > limit).any())


@np.errstate(all="ignore")
def heat_map(planes: Array, limit: float, kind: str) -> Array:
    """RGBA pixels. The sign is the hue and the size is the opacity, which suits any paper."""
    is_finite = np.isfinite(planes)
    positive, negative = COLORS[kind]
    color = np.where((planes < 0)[..., None], negative, positive)
    color[~is_finite] = NOT_FINITE
    opacity = np.where(is_finite, np.minimum(np.abs(planes), limit) / (limit or 1), 1)
    alpha = 255 // LEVELS * np.round(LEVELS * opacity)
    return np.concatenate([color, alpha[..., None]], axis=-1).astype(np.uint8)


@np.errstate(all="ignore")
def photos(stack: Array, block: int) -> Array:
    """RGBA pixels, with the range of the numbers stretched from black to white."""
    counts = _blocks(np.add, np.ones(stack.shape[-2:]), block, block)
    means = np.moveaxis(_blocks(np.add, stack.astype(np.float64), block, block) / counts, 1, -1)
    is_finite = np.isfinite(means)
    low, high = (
        means.min(where=is_finite, initial=np.inf),
        means.max(where=is_finite, initial=-np.inf),
    )
    colors = np.where(
        is_finite.all(axis=-1, keepdims=True), 255 * (means - low) / (high - low or 1), NOT_FINITE
    )
    return np.concatenate([colors, np.full_like(colors[..., :1], 255)], axis=-1).astype(np.uint8)


def _side_by_side(tiles: Array) -> Array:
    count, height, width, _ = tiles.shape
    rows = max(1, round(math.sqrt(count * width / height / 2)))
    columns = math.ceil(count / rows)
    rows = math.ceil(count / columns)
    grid = np.full((rows * columns, height + 1, width + 1, 4), GAP, np.uint8)
    grid[:count, :height, :width] = tiles
    sheet = grid.reshape(rows, columns, height + 1, width + 1, 4).swapaxes(1, 2)
    return sheet.reshape(rows * (height + 1), columns * (width + 1), 4)[:-1, :-1]


def as_png(pixels: Array) -> str:
    """RGBA pixels as a data URL, with a palette where that can hold their colors."""
    colors, places = np.unique(np.ascontiguousarray(pixels).view(np.uint32), return_inverse=True)
    image = Image.fromarray(pixels)
    if len(colors) <= 256:
        image = Image.fromarray(places.reshape(pixels.shape[:2]).astype(np.uint8))
        image.putpalette(colors.tobytes(), "RGBA")
    file = io.BytesIO()
    image.save(file, "png")
    return f"data:image/png;base64,{base64.b64encode(file.getvalue()).decode()}"
