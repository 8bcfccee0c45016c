"""The view's first picture as a PNG, for where no script runs."""

import io
import math
from collections.abc import Sequence

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from minigrad.runtime.backend import Array
from minigrad.views.common.colors import DANGER, INK, LINE, MUTED
from minigrad.views.common.names import printable
from minigrad.views.common.pictures import color_limit, heat_map, photos, reduced

COLUMNS, WIDTH, HEIGHT, SIDE = 8, 112, 140, 96
LINE_HEIGHT = 18


def strip(cards: Sequence[tuple[str, str, Array | None]], lines: Sequence[str]) -> bytes:
    """Each card has a name, a note and its maps. One without maps is the one that failed."""
    top = math.ceil(len(cards) / COLUMNS) * HEIGHT + 8
    page = Image.new("RGB", (COLUMNS * WIDTH, top + LINE_HEIGHT * len(lines) + 8), "white")
    pen, font = ImageDraw.Draw(page), ImageFont.load_default(12)
    for i, (name, note, maps) in enumerate(cards):
        x, y = 8 + i % COLUMNS * WIDTH, 8 + i // COLUMNS * HEIGHT
        if maps is not None:
            picture = _thumbnail(maps, is_input=i == 0)
            page.paste(picture, (x, y), picture)
        pen.rectangle((x - 1, y - 1, x + SIDE, y + SIDE), outline=DANGER if maps is None else LINE)
        pen.text((x, y + SIDE + 3), printable(name)[-17:], INK, font)
        pen.text((x, y + SIDE + 17), note[:18], MUTED, font)
    for i, line in enumerate(lines):
        pen.text((8, top + i * LINE_HEIGHT), printable(line), INK, font)
    file = io.BytesIO()
    page.quantize(255, Image.Quantize.FASTOCTREE).save(file, "png")
    return file.getvalue()


def _thumbnail(maps: Array, is_input: bool) -> Image.Image:
    blocks = [math.ceil(size / SIDE) for size in maps.shape[1:]]
    if is_input and len(maps) == 3:
        pixels = photos(maps[None], max(blocks))[0]
    else:
        if maps.shape[:2] == (1, 1):  # a vector is wrapped into a square
            side = math.ceil(math.sqrt(maps.size))
            maps = np.pad(maps.ravel(), (0, side**2 - maps.size)).reshape(1, side, side)
            blocks = [math.ceil(side / SIDE)] * 2
        planes = reduced(maps[:4], *blocks)
        plane = np.block([[*planes[:2]], [*planes[2:]]]) if len(planes) == 4 else planes[0]
        pixels = heat_map(plane, color_limit(plane)[0], "value")
    return Image.fromarray(pixels).resize((SIDE, SIDE), Image.Resampling.NEAREST)
