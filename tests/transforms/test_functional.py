"""Each function against the same thing done with NumPy or Pillow."""

import numpy as np
import pytest
from PIL import Image, ImageEnhance

import minigrad as mg
from minigrad.transforms import functional as TF

PIXELS = np.random.default_rng(0).integers(256, size=(6, 6, 3), dtype=np.uint8)
IMAGE = Image.fromarray(PIXELS)
CASES = [
    (TF.hflip, (), PIXELS[:, ::-1]),
    (TF.vflip, (), PIXELS[::-1]),
    (TF.rotate, (90,), np.rot90(PIXELS)),
    (TF.affine, (90, (0, 0), 1, 0), np.rot90(PIXELS, -1)),
    (TF.affine, (0, (2, 0), 1, 0), np.pad(PIXELS, ((0, 0), (2, 0), (0, 0)))[:, :6]),
    (TF.crop, (-1, 4, 3, 5), IMAGE.crop((4, -1, 9, 2))),
    (TF.center_crop, (2,), PIXELS[2:4, 2:4]),
    (TF.pad, (1, 0, "edge"), np.pad(PIXELS, ((1, 1), (1, 1), (0, 0)), "edge")),
    (TF.resize, (3,), IMAGE.resize((3, 3), Image.BILINEAR)),
    (TF.resized_crop, (0, 1, 2, 4, (4, 4)), IMAGE.crop((1, 0, 5, 2)).resize((4, 4), 2)),
    (TF.rgb_to_grayscale, (3,), IMAGE.convert("L").convert("RGB")),
    (TF.adjust_brightness, (1.5,), ImageEnhance.Brightness(IMAGE).enhance(1.5)),
    (TF.adjust_contrast, (0.5,), ImageEnhance.Contrast(IMAGE).enhance(0.5)),
    (TF.adjust_saturation, (0.5,), ImageEnhance.Color(IMAGE).enhance(0.5)),
]


@pytest.mark.parametrize(("function", "arguments", "expected"), CASES)
def test_on_images_and_on_tensors(function, arguments, expected, device):
    np.testing.assert_array_equal(function(IMAGE, *arguments), expected)
    result = TF.to_pil_image(function(TF.pil_to_tensor(IMAGE).to(device), *arguments))
    np.testing.assert_allclose(np.asarray(result, int), np.asarray(expected, int), atol=1)


def test_a_third_of_the_wheel_turns_red_into_green():
    red = mg.tensor([1.0, 0, 0]).reshape(3, 1, 1)
    assert TF.adjust_hue(red, 1 / 3).flatten().tolist() == pytest.approx([0, 1, 0])
    with pytest.raises(ValueError, match=r"hue is 0\.6"):
        TF.adjust_hue(red, 0.6)


@pytest.mark.parametrize("dtype", [mg.float32, mg.float64, mg.int16, mg.int64])
def test_bytes_survive_another_dtype(dtype):
    levels = mg.arange(256).byte()
    assert mg.equal(TF.convert_image_dtype(TF.convert_image_dtype(levels, dtype), mg.uint8), levels)


def test_sizes():
    image = Image.new("LA", (5, 3))
    for picture in (image, TF.to_tensor(image)):
        assert (TF.get_image_size(picture), TF.get_dimensions(picture)) == ([5, 3], [2, 3, 5])


def test_half_a_pixel_outside_is_half_black_unless_a_fill_fades_it_again():
    def shifted(fill):
        return TF.affine(mg.ones(1, 1, 2), 0, (0.5, 0), 1, 0, 2, fill).flatten().tolist()

    assert (shifted(None), shifted(0)) == ([0.5, 1], [0.25, 1])


def test_v2_makes_the_tensor_that_to_tensor_makes():
    from minigrad.transforms import v2

    pixels = np.random.default_rng(0).integers(256, size=(4, 5, 3), dtype=np.uint8)
    convert = v2.Compose([v2.ToImage(), v2.ToDtype(mg.float32, scale=True)])
    for picture in (pixels, v2.ToPILImage()(pixels)):
        np.testing.assert_allclose(convert(picture), pixels.transpose(2, 0, 1) / 255, 1e-6)
