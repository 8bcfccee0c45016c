"""Transforms that change colors and leave each pixel in its place."""

from dataclasses import dataclass

from minigrad.engine.tensor import Tensor
from minigrad.ops.joining import cat
from minigrad.ops.piecewise import where
from minigrad.ops.random import randperm
from minigrad.runtime.errors import ShapeError
from minigrad.transforms.pictures import (
    Numbers,
    Picture,
    as_floats,
    channels_of,
    per_channel,
    restore_dtype,
    size_of,
    span,
    uniform,
)

BRIGHTNESS_OF = (0.2989, 0.587, 0.114)  # red, green and blue, to the eye


@dataclass(eq=False)
class Grayscale:
    """Keep only the brightness, in one channel or in three equal ones.

    >>> mg.transforms.Grayscale()(mg.tensor([0.0, 1.0, 0.0]).reshape(3, 1, 1))
    tensor([[[0.5870]]])
    """

    num_output_channels: int = 1

    def __post_init__(self) -> None:
        if self.num_output_channels not in (1, 3):
            raise ValueError(f"num_output_channels is 1 or 3, not {self.num_output_channels!r}.")

    def __call__(self, picture: Picture) -> Picture:
        size_of(picture)
        if isinstance(picture, Tensor):
            return cat([gray(picture).to(picture.dtype)] * self.num_output_channels, -3)
        return picture.convert("L").convert("L" if self.num_output_channels == 1 else "RGB")


def gray(picture: Tensor) -> Tensor:
    if picture.ndim < 3 or channels_of(picture) not in (1, 3):
        raise ShapeError(
            f"a picture has the shape (..., 1 or 3 channels, height, width), not {picture.shape}."
        )
    if channels_of(picture) == 1:
        return picture
    pixels = as_floats(picture)
    return (pixels * per_channel("gray", BRIGHTNESS_OF, pixels)).sum(-3, keepdim=True)


@dataclass(eq=False)
class ColorJitter:
    """Change brightness, contrast, saturation and hue by random amounts, in a random order.

    Each is `(low, high)`, or one number for how far to go. The first three are factors around 1.
    `hue` is a share of the color wheel, at most 0.5 each way. Floats are taken to be in [0, 1].

    >>> mg.transforms.ColorJitter(brightness=(2, 2))(mg.tensor([[[0.25, 0.75]]]))
    tensor([[[0.5000, 1.0000]]])
    """

    brightness: Numbers = 0
    contrast: Numbers = 0
    saturation: Numbers = 0
    hue: Numbers = 0

    def __post_init__(self) -> None:
        for name in ("brightness", "contrast", "saturation"):
            low, high = span(name, getattr(self, name), around=1)
            setattr(self, name, (max(low, 0), max(high, 0)))
        self.hue = span("hue", self.hue, around=0)
        if max(map(abs, self.hue)) > 0.5:
            raise ValueError(f"hue goes from -0.5 to 0.5, not {self.hue}.")

    def __call__(self, picture: Picture) -> Picture:
        size_of(picture)
        if isinstance(picture, Tensor) and not picture.is_floating_point():
            return (self(picture / 255) * 255).round().to(picture.dtype)
        for choice in randperm(4).tolist():
            name = ("brightness", "contrast", "saturation", "hue")[choice]
            amount = uniform(*getattr(self, name))
            if amount != (0 if name == "hue" else 1):
                picture = adjust(picture, name, amount)
        return picture


def adjust(picture: Picture, name: str, amount: float) -> Picture:
    size_of(picture)
    if abs(amount) > 0.5 if name == "hue" else amount < 0:
        raise ValueError(f"a factor is 0 or more, and a hue from -0.5 to 0.5: {name} is {amount}.")
    if not isinstance(picture, Tensor):
        return adjust_image(picture, name, amount)
    if picture.is_floating_point():
        return adjust_floats(picture, name, amount)
    return restore_dtype(adjust_floats(picture / 255, name, amount) * 255, picture)


def adjust_image(image: Picture, name: str, amount: float) -> Picture:
    """Pillow does the same, but rounds to bytes after each change. Its wheel has 256 steps."""
    from PIL import Image, ImageEnhance

    plain = image.convert("L" if image.mode in ("1", "L", "LA") else "RGB")
    if name == "hue":
        hue, *others = plain.convert("RGB").convert("HSV").split()
        hue = hue.point(lambda step: (step + int(amount * 255)) % 256)
        result = Image.merge("HSV", [hue, *others]).convert("RGB").convert(plain.mode)
    else:
        enhancer = getattr(ImageEnhance, "Color" if name == "saturation" else name.title())
        result = enhancer(plain).enhance(amount)
    if image.mode in ("LA", "RGBA"):
        result.putalpha(image.getchannel("A"))
    return result


def adjust_floats(picture: Tensor, name: str, amount: float) -> Tensor:
    """A factor moves each pixel away from black, from the mean gray, or from its own gray."""
    grays = gray(picture)
    if name == "hue":
        return picture if channels_of(picture) == 1 else turn_hue(picture, amount)
    if name == "contrast":
        grays = grays.mean((-3, -2, -1), keepdim=True)
    dull = 0 if name == "brightness" else grays
    return (dull + amount * (picture - dull)).clamp(0, 1)


def turn_hue(picture: Tensor, turns: float) -> Tensor:
    """The wheel has six sectors, with red at 0, green at 2 and blue at 4."""
    red, green, blue = picture.split(1, -3)
    most = picture.amax(-3, keepdim=True)
    spread = most - picture.amin(-3, keepdim=True)
    step = 1 / spread.masked_fill(spread == 0, 1)
    hue = where(
        most == red,
        (green - blue) * step,
        where(most == green, 2 + (blue - red) * step, 4 + (red - green) * step),
    )
    # A channel is full within one sector of its own place, and fades out over the next.
    distance = ((hue + 6 * turns - per_channel("hue", (0, 2, 4), picture) + 3) % 6 - 3).abs()
    return most - spread * (distance - 1).clamp(0, 1)
