"""Against Pillow, PyTorch, NumPy, values worked by hand, and values from torchvision 0.29."""

import numpy as np
import pytest

import minigrad as mg
from minigrad import transforms as T
from tests.support import needs

Image = needs.module("PIL.Image")
Mode = T.InterpolationMode
PIXELS = np.random.default_rng(0).integers(256, size=(9, 14, 3), dtype=np.uint8)


def on_both(transform, pixels=PIXELS):
    """The result for a Pillow image, once it is seen to equal the result for a tensor."""
    mg.manual_seed(1)
    image = np.asarray(transform(Image.fromarray(pixels)))
    mg.manual_seed(1)
    tensor = transform(mg.tensor(np.atleast_3d(pixels)).permute(2, 0, 1))
    assert tensor.dtype == mg.uint8
    np.testing.assert_array_equal(tensor.permute(1, 2, 0).numpy(), np.atleast_3d(image))
    return image


@pytest.mark.parametrize("size", [(4, 5), (9, 14), (20, 31), (2, 30), (1, 1)])
@pytest.mark.parametrize(
    ("mode", "antialias"),
    [(m, a) for m in ("bilinear", "bicubic") for a in (True, False)]
    + [("nearest", False), ("nearest-exact", False)],
)
def test_resizing_tensors_as_pytorch_does(size, mode, antialias):
    torch = needs.module("torch")
    batch = np.random.default_rng(0).random((2, 3, 9, 14))
    expected = torch.nn.functional.interpolate(
        torch.tensor(batch), size, mode=mode, antialias=antialias
    )
    result = T.Resize(size, Mode(mode), antialias=antialias)(mg.tensor(batch))
    np.testing.assert_allclose(result.numpy(), expected.numpy(), atol=1e-9)


def test_resizing_images_as_pillow_does():
    image = Image.fromarray(PIXELS)
    assert T.Resize((4, 5))(image) == image.resize((5, 4), Image.BILINEAR)
    assert T.Resize((4, 5), Image.LANCZOS)(image) == image.resize((5, 4), Image.LANCZOS)
    as_bytes = T.Resize((4, 5))(mg.tensor(PIXELS).permute(2, 0, 1)).permute(1, 2, 0).numpy()
    assert np.abs(as_bytes - np.asarray(T.Resize((4, 5))(image), int)).max() <= 1


def test_one_number_sets_the_shorter_side():
    assert T.Resize(6)(mg.zeros(1, 9, 14)).shape == (1, 6, 9)
    assert T.Resize([6])(Image.new("L", (9, 14))).size == (6, 9)
    assert T.Resize(6, max_size=10)(mg.zeros(1, 10, 40)).shape == (1, 2, 10)


@pytest.mark.parametrize("mode", ["constant", "edge", "reflect", "symmetric"])
@pytest.mark.parametrize(
    ("padding", "widths"),
    [(2, [(2, 2), (2, 2)]), ((1, 3), [(3, 3), (1, 1)]), ((1, 2, 3, 0), [(2, 0), (1, 3)])],
)
def test_padding(mode, padding, widths):
    fill = {"constant_values": 7} if mode == "constant" else {}
    for pixels, channels in ((PIXELS, [(0, 0)]), (PIXELS[..., 0], [])):
        expected = np.pad(pixels, widths + channels, mode, **fill)
        np.testing.assert_array_equal(on_both(T.Pad(padding, 7, mode), pixels), expected)


def test_crops_and_flips():
    np.testing.assert_array_equal(on_both(T.CenterCrop((4, 7))), PIXELS[2:6, 4:11])
    taller = np.pad(PIXELS[:, 6:8], [(1, 2), (0, 0), (0, 0)])
    np.testing.assert_array_equal(on_both(T.CenterCrop((12, 2))), taller)
    np.testing.assert_array_equal(on_both(T.RandomHorizontalFlip(1)), PIXELS[:, ::-1])
    np.testing.assert_array_equal(on_both(T.RandomVerticalFlip(1)), PIXELS[::-1])
    assert on_both(T.Pad(1, fill=(1, 2, 3)))[0, 0].tolist() == [1, 2, 3]
    assert on_both(T.RandomCrop(12, pad_if_needed=True)).shape == (12, 12, 3)


def test_a_random_crop_reaches_every_place():
    crop, picture = T.RandomCrop((1, 2), padding=(1, 0), fill=9), mg.tensor([[1, 2], [3, 4]])
    seen = {tuple(crop(picture).flatten().tolist()) for _ in range(60)}
    assert seen == {(9, 1), (1, 2), (2, 9), (9, 3), (3, 4), (4, 9)}


def test_flips_come_with_their_probability_and_follow_the_seed():
    def flips():
        mg.manual_seed(3)
        return [T.RandomHorizontalFlip(0.25)(mg.tensor([[0, 1]]))[0, 0].item() for _ in range(400)]

    assert flips() == flips()
    assert 70 < sum(flips()) < 130


def test_a_resized_crop_keeps_to_its_scale_and_ratio():
    places = mg.tensor(np.mgrid[:60, :80])
    transform = T.RandomResizedCrop(90, (0.2, 0.3), (1.5, 2), Mode.NEAREST)
    for _ in range(20):
        height, width = np.ptp(transform(places).numpy(), axis=(1, 2)) + 1
        assert 0.19 < height * width / 4800 < 0.31 and 1.45 < width / height < 2.05
    strip = T.RandomResizedCrop(2, (1, 1), (1, 1))(mg.arange(20.0).reshape(2, 10))
    assert strip.tolist() == [[4, 5], [14, 15]]


@pytest.mark.parametrize("angle", [0, 17, -100, 180])
@pytest.mark.parametrize("options", [{}, {"expand": True}, {"center": (2, 3)}])
def test_rotation_as_pillow_does(angle, options):
    expected = Image.fromarray(PIXELS).rotate(angle, fillcolor=(5, 5, 5), **options)
    result = on_both(T.RandomRotation((angle, angle), fill=5, **options))
    np.testing.assert_array_equal(result, np.asarray(expected))


def test_a_quarter_turn_loses_nothing():
    turn = T.RandomRotation((90, 90), expand=True)
    np.testing.assert_array_equal(on_both(turn, PIXELS[:8]), np.rot90(PIXELS[:8]))
    np.testing.assert_array_equal(turn(Image.fromarray(PIXELS)), np.rot90(PIXELS))


def test_turning_an_odd_by_even_tensor_as_torchvision_does():
    picture = mg.arange(1.0, 13).reshape(1, 3, 4)
    upper, lower = [3, 3, 11, 11], [1, 1, 9, 9]
    assert T.RandomRotation((90, 90))(picture).tolist() == [[upper, upper, lower]]
    expanded = T.RandomRotation((90, 90), expand=True)(picture)
    assert expanded.tolist() == [[[0] * 4, upper, upper, lower, lower]]
    off_center = T.RandomRotation((30, 30), expand=True, center=(1, 1))(picture)
    assert (off_center.shape, off_center[0, 2].tolist()) == ((1, 6, 6), [0, 1, 6, 7, 12, 0])
    wide = T.RandomRotation((90, 90))(mg.arange(126.0).reshape(1, 9, 14))
    assert wide[0, :, 5].tolist() == [38, 38, 36, 36, 34, 34, 32, 31, 30]


@pytest.mark.parametrize(
    ("fill", "top_row"),
    [
        (0, [0.3304, 1.9227, 4.5958, 3.5617]),
        (None, [0.3304, 1.9227, 4.5958, 3.5617]),
        (5, [3.0316, 2.5108, 4.5958, 4.9721]),
    ],
)
def test_the_border_of_a_bilinear_turn_as_torchvision_has_it(fill, top_row):
    turn = T.RandomRotation((25, 25), Mode.BILINEAR, fill=fill)
    result = turn(mg.arange(1.0, 13).reshape(1, 3, 4))
    np.testing.assert_allclose(result[0, 0].numpy(), top_row, atol=1e-4)


def test_no_fill_is_black_and_a_size_may_be_a_whole_float():
    for make in (T.RandomRotation, T.RandomAffine, T.Pad):
        np.testing.assert_array_equal(on_both(make(20, fill=None)), on_both(make(20)))
    np.testing.assert_array_equal(on_both(T.CenterCrop(20.0)), on_both(T.CenterCrop(20)))


def test_bilinear_rotation_as_grid_sample_does():
    torch = needs.module("torch")
    picture, angle = torch.rand(1, 2, 8, 8, dtype=torch.float64), np.radians(25)
    back = torch.tensor([[[np.cos(angle), -np.sin(angle), 0], [np.sin(angle), np.cos(angle), 0]]])
    places = torch.nn.functional.affine_grid(back, picture.shape, align_corners=False)
    expected = torch.nn.functional.grid_sample(picture, places, align_corners=False)
    expected *= torch.nn.functional.grid_sample(picture * 0 + 1, places, align_corners=False)
    result = T.RandomRotation((25, 25), Mode.BILINEAR)(mg.tensor(picture.numpy()))
    np.testing.assert_allclose(result.numpy(), expected.numpy(), atol=1e-9)


def test_affine_maps_worked_by_hand():
    square = np.arange(1, 10, dtype=np.uint8).reshape(3, 3)
    assert on_both(T.RandomAffine((90, 90)), square).tolist() == np.rot90(square, -1).tolist()
    assert on_both(T.RandomAffine(0, scale=(3, 3)), square).tolist() == [[5] * 3] * 3
    sheared = on_both(T.RandomAffine(0, shear=(45, 45)), square)
    assert sheared.tolist() == [[0, 1, 2], [4, 5, 6], [8, 9, 0]]
    shift = T.RandomAffine(0, translate=(1 / 3, 0))
    rows = {tuple(shift(mg.tensor(square))[0].tolist()) for _ in range(40)}
    assert rows == {(0, 1, 2), (1, 2, 3), (2, 3, 0)}


def test_a_batch_on_any_device_gets_one_draw_and_keeps_its_gradient(device):
    chain = T.Compose(
        [
            T.RandomCrop(8, padding=1),
            T.RandomAffine(20, (0.1, 0.1), interpolation=Mode.BILINEAR),
            T.RandomHorizontalFlip(1),
            T.ColorJitter(0.2, 0.2, 0.2, 0.2),
            T.Resize(5),
            T.Grayscale(3),
            T.Normalize((0.1, 0.2, 0.3), 0.5),
        ]
    )
    pictures = mg.rand(2, 3, 9, 9)
    batch = pictures.to(device).clone().requires_grad_()
    mg.manual_seed(2)
    result = chain(batch)
    result.sum().backward()
    assert (result.device.type, result.dtype) == (device, mg.float32)
    assert batch.grad.abs().sum() > 0
    mg.manual_seed(2)
    np.testing.assert_allclose(result[1].tolist(), chain(pictures[1]).numpy(), atol=1e-4)
