"""Conversions, colours, and the errors that a beginner meets."""

import colorsys

import numpy as np
import pytest

import minigrad as mg
from minigrad import transforms as T
from tests.support import needs

Image = needs.module("PIL.Image")
ImageEnhance = needs.module("PIL.ImageEnhance")
IMAGE = Image.fromarray(np.random.default_rng(0).integers(256, size=(5, 7, 3), dtype=np.uint8))


def test_to_tensor_worked_by_hand():
    image = Image.fromarray(np.array([[[255, 0, 51], [0, 102, 0]]], np.uint8))
    result = T.ToTensor()(image)
    assert result.dtype == mg.float32
    np.testing.assert_allclose(result.numpy(), [[[1, 0]], [[0, 0.4]], [[0.2, 0]]])
    normalized = T.Normalize((1, 0, 0.2), (2, 0.1, 0.2))(result)
    np.testing.assert_allclose(normalized.numpy(), [[[0, -0.5]], [[0, 4]], [[0, -1]]], atol=1e-6)
    assert T.ToTensor()(Image.new("1", (1, 1), 1)).tolist() == [[[1]]]
    assert T.ToTensor()(Image.new("I;16", (1, 1), 40000)).tolist() == [[[40000]]]
    assert T.ToTensor()(np.array([[2.5]])).tolist() == [[[2.5]]]


@pytest.mark.parametrize("mode", ["L", "LA", "RGB", "RGBA"])
def test_every_byte_survives_the_round_trip(mode):
    image = Image.frombytes(mode, (32, 8), bytes(range(256)) * len(mode))
    assert T.ToPILImage()(T.ToTensor()(image)) == image
    assert T.ToPILImage()(np.asarray(image)) == image


def test_to_pil_image_clips_and_takes_a_mode():
    values = mg.tensor([[-1.0, 0.5, 2.0]], requires_grad=True)
    assert np.asarray(T.ToPILImage()(values)).tolist() == [[0, 127, 255]]
    assert np.asarray(T.ToPILImage("F")(values)).tolist() == values.tolist()
    assert T.ToPILImage("HSV")(mg.ones(3, 1, 1)).mode == "HSV"


def test_grayscale_agrees_with_pillow():
    assert T.Grayscale()(IMAGE) == IMAGE.convert("L")
    expected = T.ToTensor()(T.Grayscale(3)(IMAGE)).numpy()
    np.testing.assert_allclose(T.Grayscale(3)(T.ToTensor()(IMAGE)).numpy(), expected, atol=1 / 255)


@pytest.mark.parametrize("factor", [0.4, 1.5])
@pytest.mark.parametrize(
    ("name", "enhancer"),
    [("brightness", "Brightness"), ("contrast", "Contrast"), ("saturation", "Color")],
)
def test_jitter_agrees_with_pillow(name, enhancer, factor):
    expected = np.asarray(getattr(ImageEnhance, enhancer)(IMAGE).enhance(factor), int)
    result = T.ColorJitter(**{name: (factor, factor)})(IMAGE)
    assert np.abs(np.asarray(result) - expected).max() <= 1


@pytest.mark.parametrize("turns", [-0.5, 0.1, 1 / 3])
def test_hue_agrees_with_colorsys(turns):
    colours = [*mg.rand(30, 3).tolist(), [0.5, 0.5, 0.5], [1, 1, 0]]
    wheel = [colorsys.rgb_to_hsv(*colour) for colour in colours]
    expected = [colorsys.hsv_to_rgb((h + turns) % 1, s, v) for h, s, v in wheel]
    result = T.ColorJitter(hue=(turns, turns))(mg.tensor(colours).T.unsqueeze(1))
    np.testing.assert_allclose(result[:, 0].T.numpy(), expected, atol=1e-5)


@pytest.mark.parametrize(
    ("turns", "expected"),
    [(0.1, [[200, 66, 31], [11, 242, 250]]), (-0.33, [[31, 86, 200], [250, 123, 11]])],
)
def test_hue_of_an_image_has_the_values_of_torchvision(turns, expected):
    image = Image.fromarray(np.uint8([[[200, 30, 90], [10, 250, 120]]]))
    jitter = T.ColorJitter(hue=(turns, turns))
    assert np.asarray(jitter(image)).tolist() == [expected]
    assert jitter(image.convert("L")) == image.convert("L")
    image.putalpha(7)
    assert np.asarray(jitter(image)).tolist() == [[[*color, 7] for color in expected]]


@pytest.mark.parametrize("inplace", [False, True])
def test_normalize_changes_its_input_only_in_place(inplace):
    picture = mg.ones(1, 1, 1)
    assert T.Normalize(0.5, 0.25, inplace)(picture).item() == 2
    assert picture.item() == (2 if inplace else 1)


def test_chains():
    steps = [T.Lambda(lambda x: x + 1), lambda x: x * 10]
    assert T.Compose(steps)(1) == T.RandomApply(steps, p=1)(1) == 20
    assert T.RandomApply(steps, p=0)(1) == 1
    assert "Normalize(mean=0.5, std=2" in repr(T.Compose([T.Normalize(0.5, 2)]))


@pytest.mark.parametrize(
    ("mistake", "message"),
    [
        (lambda: T.Compose([T.ToTensor]), r"brackets: ToTensor\(\)"),
        (lambda: T.Compose(T.ToTensor()), "in a list"),
        (lambda: T.Normalize(0.5, 0.5)(IMAGE), r"Put ToTensor\(\) before"),
        (lambda: T.Normalize((0.5,) * 3, 1)(mg.zeros(1, 2, 2)), "3 values, but .* 1 channel"),
        (lambda: T.Normalize(0, (1, 0, 1)), "cannot hold 0"),
        (lambda: T.ToTensor()(mg.zeros(1, 2, 2)), "a tensor already"),
        (lambda: T.ToPILImage()(mg.zeros(8, 8, 3)), "come first in a tensor"),
        (lambda: T.Resize(32, 32), r"Resize\(\(32, 32\)\)"),
        (lambda: T.Resize(0.5), "whole numbers"),
        (lambda: T.Resize(2)(np.zeros((4, 4))), "For an array"),
        (lambda: T.Resize(2, Image.LANCZOS)(mg.zeros(4, 4)), "for Pillow images"),
        (lambda: T.RandomCrop(6)(IMAGE), "6 × 6 pixels from a picture of 5 × 7"),
        (lambda: T.RandomCrop(6, padding_mode="wrap"), "padding_mode"),
        (lambda: T.RandomHorizontalFlip(50), "probability"),
        (lambda: T.RandomRotation(-5), "degrees"),
        (lambda: T.RandomAffine(0, translate=(2, 2)), "shares from 0 to 1"),
        (lambda: T.ColorJitter(hue=0.6), "hue"),
    ],
)
def test_a_mistake_is_explained(mistake, message):
    with pytest.raises((ValueError, TypeError, mg.MinigradError), match=message):
        mistake()
