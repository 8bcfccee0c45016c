import base64
import io

import numpy as np
import pytest

from tests.support import needs

Image = needs.module("PIL.Image")

from minigrad.views.common.pictures import COLORS, NOT_FINITE, picture_of  # noqa: E402


def pixels_of(picture):
    data = base64.b64decode(picture.source.removeprefix("data:image/png;base64,"))
    pixels = np.array(Image.open(io.BytesIO(data)).convert("RGBA"))
    assert pixels.shape == (picture.height, picture.width, 4)
    return pixels


SHAPES = [(5000,), (3000, 1), (128, 784), (32, 1, 28, 28), (8, 16, 26, 26), (64, 64, 3, 3)]


@pytest.mark.parametrize("shape", [*SHAPES, (4, 30, 100), (2, 3, 4, 5, 60), (9, 28, 28)], ids=str)
@pytest.mark.parametrize("cells", [3200, 12_800])
def test_a_single_element_shows_wherever_it_is(shape, cells):
    rng = np.random.default_rng(0)
    for number, color in ((-1e-9, COLORS["gradient"][1]), (np.nan, NOT_FINITE)):
        for place in (0, -1, *rng.integers(np.prod(shape), size=3)):
            array = np.zeros(shape, np.float32)
            array.flat[place] = number
            picture = picture_of(array, "gradient", 2 * cells if len(shape) == 4 else cells)
            if "evenly spaced" not in picture.caption:
                assert (pixels_of(picture) == [*color, 255]).all(axis=-1).sum() == 1
            assert picture.width * picture.height <= 2.5 * cells


def test_images_stand_side_by_side_in_order():
    images = np.zeros((8, 1, 28, 28))
    images[5, 0, 3, 20] = 1
    picture = picture_of(images, "input", 32_000)
    assert (picture.caption, picture.height, picture.width) == ("8 images", 57, 115)
    assert np.argwhere(pixels_of(picture)[..., 3] == 255).tolist() == [[29 + 3, 29 + 20]]


def test_a_photo_keeps_its_colors():
    photo = np.zeros((3, 64, 64))
    photo[0, :32], photo[2, 32:] = 1, 1
    pixels = pixels_of(picture_of(photo, "input", 1600))
    assert pixels[[0, -1], 0].tolist() == [[255, 0, 0, 255], [0, 0, 255, 255]]


def test_too_many_images_are_picked_evenly_and_said_to_be():
    picture = picture_of(np.ones((1000, 28, 28), np.uint8), "value", 12_800)
    assert picture.caption.startswith("56 of 1,000 images, evenly spaced")
