"""Grids and picture files, against values worked by hand."""

import numpy as np
import pytest
from PIL import Image

import minigrad as mg
from minigrad.io import ImageReadMode, decode_image, read_file, read_image
from minigrad.utils import make_grid, save_image

PIXELS = np.random.default_rng(0).integers(256, size=(2, 5, 4), dtype=np.uint8)


def test_a_grid_worked_by_hand(device):
    batch = mg.tensor([1.0, 2, 3, 4, 5, 9], device=device, requires_grad=True).reshape(3, 1, 1, 2)
    grid = make_grid(batch, nrow=2, padding=1, pad_value=7)
    line = [7] * 7
    assert grid.tolist() == [[line, [7, 1, 2, 7, 3, 4, 7], line, [7, 5, 9, 7, 7, 7, 7], line]] * 3
    assert not grid.requires_grad

    def stretched(**options):
        return make_grid(list(batch), padding=0, normalize=True, **options)[0, 0].tolist()

    assert stretched() == [0, 0.125, 0.25, 0.375, 0.5, 1]
    assert stretched(scale_each=True) == [0, 1] * 3
    assert stretched(value_range=(2, 4)) == [0, 0, 0.5, 1, 1, 1]
    assert make_grid(batch[0, 0]).tolist() == [[[1, 2]]] * 3


def test_every_byte_survives_saving_and_reading(tmp_path):
    picture = mg.arange(768).reshape(3, 16, 16) % 256
    save_image(picture / 255, tmp_path / "a.png")
    assert mg.equal(read_image(tmp_path / "a.png"), picture.byte())
    assert mg.equal(decode_image(read_file(tmp_path / "a.png")), picture.byte())


def test_modes_and_orientation(tmp_path):
    exif = Image.Exif()
    exif[0x0112] = 6  # the camera was on its side
    Image.fromarray(PIXELS).save(path := tmp_path / "a.png", exif=exif)
    assert read_image(path).permute(1, 2, 0).tolist() == PIXELS.tolist()
    assert [len(read_image(path, mode)) for mode in ImageReadMode] == [4, 1, 2, 3, 4]
    upright = read_image(path, "rgb", apply_exif_orientation=True)
    assert upright.permute(1, 2, 0).tolist() == np.rot90(PIXELS[..., :3], -1).tolist()
    Image.new("I;16", (1, 1), 40000).save(path)
    assert read_image(path, "RGB").flatten().tolist() == [40000] * 3


def test_mistakes_are_named(tmp_path):
    Image.fromarray(PIXELS).save(path := tmp_path / "a.png")
    path.write_bytes(path.read_bytes()[:60])
    with pytest.raises(ValueError, match=r"a\.png: it is damaged"):
        read_image(path)
    with pytest.raises(mg.ShapeError, match=r"\(N, 1, height, width\)"):
        save_image(mg.zeros(64, 28, 28), path)
