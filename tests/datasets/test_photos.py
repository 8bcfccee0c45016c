import struct
import sys
import zlib

import numpy as np
import pytest

from minigrad import datasets, transforms
from minigrad.utils.data import DataLoader
from tests.support import needs

Image = needs.module("PIL.Image")


def save(path, image=None, kind=None, **options):
    path.parent.mkdir(parents=True, exist_ok=True)
    (image or Image.new("RGB", (8, 6))).save(path, kind, **options)
    return path


def test_a_folder_from_a_phone_gives_batches(tmp_path):
    save(tmp_path / "dogs" / "IMG_2.JPG", Image.new("CMYK", (40, 30), (0, 255, 255, 0)))
    save(tmp_path / "dogs" / "more" / "a.jpg", Image.new("RGBA", (9, 31), (0, 0, 0, 0)), "PNG")
    save(tmp_path / "cats" / "b.PNG", Image.new("I;16", (20, 20), 51 * 257))
    save(tmp_path / "cats" / "a.gif", Image.new("RGB", (5, 7), "blue").convert("P"))
    for hidden in (".ipynb_checkpoints/a.png", "__MACOSX/cats/a.png", "cats/.thumbnails/a.png"):
        save(tmp_path / hidden)
    for other in ("cats/._a.gif", "cats/.DS_Store", "dogs/Thumbs.db", "dogs/IMG_2.MOV", "read.me"):
        (tmp_path / other).write_text("not a picture")

    steps = [transforms.Resize(4), transforms.CenterCrop(4), transforms.ToTensor()]
    photos = datasets.ImageFolder(tmp_path, transforms.Compose(steps))
    assert (photos.classes, photos.class_to_idx) == (["cats", "dogs"], {"cats": 0, "dogs": 1})
    ((images, labels),) = DataLoader(photos, batch_size=10)
    assert (images.shape, labels.tolist()) == ((4, 3, 4, 4), photos.targets)
    assert photos.targets == [0, 0, 1, 1]
    colours = [[0, 0, 1], [0.2, 0.2, 0.2], [1, 0, 0], [1, 1, 1]]
    np.testing.assert_allclose(images.mean((2, 3)).numpy(), colours, atol=0.01)


@pytest.mark.parametrize(("orientation", "turns"), [(1, 0), (3, 2), (6, 1), (8, 3)])
def test_a_photo_comes_upright(tmp_path, orientation, turns):
    upright = np.zeros((16, 32), np.uint8)
    upright[:8, :8] = 255
    exif = Image.Exif()
    exif[0x0112] = orientation
    save(tmp_path / "a" / "a.jpeg", Image.fromarray(np.rot90(upright, turns)), exif=exif)
    image, _ = datasets.ImageFolder(tmp_path)[0]
    np.testing.assert_allclose(np.asarray(image)[..., 0], upright, atol=3)


RAMP = np.arange(256).reshape(16, 16)


def drawing(color):
    pixels = np.zeros((16, 16, 4), np.uint8)
    pixels[4:12, 4:12] = color
    return pixels


@pytest.mark.parametrize(
    ("name", "pixels", "cause"),
    [
        ("a.tif", np.float32(RAMP / 255), "floats"),
        ("a.tif", np.int32(RAMP), "signed integers"),
        ("a.png", np.uint16(RAMP), "16 bits"),
        ("a.tif", np.uint16(RAMP * 4), "16 bits"),
        ("a.png", drawing(255), "white on transparency"),
    ],
    ids=range(5),
)
def test_a_picture_that_would_come_out_blank_is_refused(tmp_path, name, pixels, cause):
    save(tmp_path / "a" / name, Image.fromarray(pixels))
    with pytest.raises(ValueError, match=f"{name}: .*{cause}.*loader"):
        datasets.ImageFolder(tmp_path)[0]


def test_their_sound_relatives_are_read(tmp_path):
    save(tmp_path / "a" / "1.tif", Image.fromarray(np.uint16(RAMP * 257)))
    save(tmp_path / "a" / "2.png", Image.fromarray(drawing((0, 0, 0, 255))))
    save(tmp_path / "a" / "3.png", Image.new("L", (16, 16), 3))
    ramp, ink, night = (np.asarray(image)[..., 0] for image, _ in datasets.ImageFolder(tmp_path))
    np.testing.assert_equal(ramp, RAMP)
    assert (ink[0, 0], ink[8, 8], night[0, 0]) == (255, 0, 3)


def test_heic_is_read_or_says_what_to_install(tmp_path, monkeypatch):
    heif = needs.module("pillow_heif")
    (tmp_path / "a").mkdir()
    heif.from_pillow(Image.new("RGB", (64, 48), "red")).save(tmp_path / "a" / "IMG_1.HEIC")
    image, _ = datasets.ImageFolder(tmp_path)[0]
    assert image.size == (64, 48)
    np.testing.assert_allclose(image.getpixel((9, 9)), (255, 0, 0), atol=5)

    monkeypatch.setitem(sys.modules, "pillow_heif", None)
    with pytest.raises(ValueError, match=r"IMG_1\.HEIC.*pip install pillow-heif"):
        datasets.ImageFolder(tmp_path)
    (tmp_path / "a" / "IMG_1.HEIC").rename(tmp_path / "a" / "IMG_1.jpg")
    with pytest.raises(ValueError, match="pip install pillow-heif"):
        datasets.ImageFolder(tmp_path)[0]


def test_a_picture_that_claims_a_huge_size_is_refused(tmp_path):
    path = save(tmp_path / "a" / "a.png")
    content = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 20_000, 20_000) + content[24:29]
    path.write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    with pytest.raises(ValueError, match=r"a\.png.*limit.*Scale it down"):
        datasets.ImageFolder(tmp_path)[0]


def test_the_options(tmp_path):
    path = save(tmp_path / "b" / "a.raw", kind="PNG")
    (tmp_path / "a").mkdir()
    with pytest.raises(FileNotFoundError, match="holds no pictures"):
        datasets.ImageFolder(tmp_path)
    photos = datasets.ImageFolder(tmp_path, None, float, str.upper, lambda path: True, True)
    assert list(photos) == [(str(path).upper(), 1.0)]


def test_the_wrong_level_of_folder_is_explained(tmp_path):
    save(tmp_path / "test" / "cats" / "a.png")
    save(tmp_path / "train" / "cats" / "a.png")
    with pytest.raises(ValueError, match=r"splits, not classes.*train"):
        datasets.ImageFolder(tmp_path)
    with pytest.raises(FileNotFoundError, match="a folder of its own"):
        datasets.ImageFolder(tmp_path / "train" / "cats")
    with pytest.raises(FileNotFoundError, match="no folder"):
        datasets.ImageFolder(tmp_path / "photos")
