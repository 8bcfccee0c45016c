"""The transforms as functions. They draw nothing, so a picture and its mask can change alike."""

from typing import Any

from minigrad.engine.tensor import Tensor
from minigrad.runtime import dtypes, pytorch_names
from minigrad.transforms import basic, color, cropping, pictures, resizing
from minigrad.transforms.pictures import InterpolationMode, Numbers, Picture, Size
from minigrad.transforms.warping import affine, rotate

__all__ = [
    "adjust_brightness",
    "adjust_contrast",
    "adjust_hue",
    "adjust_saturation",
    "affine",
    "center_crop",
    "convert_image_dtype",
    "crop",
    "get_dimensions",
    "get_image_size",
    "hflip",
    "normalize",
    "pad",
    "pil_to_tensor",
    "resize",
    "resized_crop",
    "rgb_to_grayscale",
    "rotate",
    "to_grayscale",
    "to_pil_image",
    "to_tensor",
    "vflip",
]
__getattr__ = pytorch_names.module_getattr("torchvision.transforms.functional")


def to_tensor(pic: Picture) -> Tensor:
    """`ToTensor`, as a function."""
    return basic.ToTensor()(pic)


def pil_to_tensor(pic: Picture) -> Tensor:
    """`PILToTensor`, as a function."""
    return basic.PILToTensor()(pic)


def to_pil_image(pic: Picture, mode: str | None = None) -> Picture:
    """`ToPILImage`, as a function."""
    return basic.ToPILImage(mode)(pic)


def convert_image_dtype(image: Tensor, dtype: Any = dtypes.float32) -> Tensor:
    """`ConvertImageDtype`, as a function."""
    return basic.ConvertImageDtype(dtype)(image)


def normalize(tensor: Tensor, mean: Numbers, std: Numbers, inplace: bool = False) -> Tensor:
    """`Normalize`, as a function."""
    return basic.Normalize(mean, std, inplace)(tensor)


def get_image_size(img: Picture) -> list[int]:
    """`[width, height]`."""
    return list(pictures.size_of(img)[::-1])


def get_dimensions(img: Picture) -> list[int]:
    """`[channels, height, width]`."""
    size = pictures.size_of(img)
    return [pictures.channels_of(img) if isinstance(img, Tensor) else len(img.getbands()), *size]


def resize(
    img: Picture,
    size: Size,
    interpolation: InterpolationMode | int = InterpolationMode.BILINEAR,
    max_size: int | None = None,
    antialias: bool | None = True,
) -> Picture:
    """`Resize`, as a function."""
    return resizing.Resize(size, interpolation, max_size, antialias)(img)


def pad(img: Picture, padding: Size, fill: Numbers = 0, padding_mode: str = "constant") -> Picture:
    """`Pad`, as a function."""
    return cropping.Pad(padding, fill, padding_mode)(img)


def crop(img: Picture, top: int, left: int, height: int, width: int) -> Picture:
    """Cut out a rectangle. Any part of it that lies outside the picture is black."""
    rows, columns = pictures.size_of(img)
    beyond = [max(n, 0) for n in (-left, -top, left + width - columns, top + height - rows)]
    img = pad(img, beyond) if any(beyond) else img
    return cropping.crop(img, max(top, 0), max(left, 0), height, width)


def center_crop(img: Picture, output_size: Size) -> Picture:
    """`CenterCrop`, as a function."""
    return cropping.CenterCrop(output_size)(img)


def resized_crop(
    img: Picture,
    top: int,
    left: int,
    height: int,
    width: int,
    size: Size,
    interpolation: InterpolationMode | int = InterpolationMode.BILINEAR,
    antialias: bool | None = True,
) -> Picture:
    """`crop`, then `resize`."""
    return resize(crop(img, top, left, height, width), size, interpolation, antialias=antialias)


def hflip(img: Picture) -> Picture:
    """Swap left and right."""
    return cropping.flip(img, -1)


def vflip(img: Picture) -> Picture:
    """Swap top and bottom."""
    return cropping.flip(img, -2)


def rgb_to_grayscale(img: Picture, num_output_channels: int = 1) -> Picture:
    """`Grayscale`, as a function."""
    return color.Grayscale(num_output_channels)(img)


to_grayscale = rgb_to_grayscale


def adjust_brightness(img: Picture, brightness_factor: float) -> Picture:
    """0 gives black, 1 the picture itself, and 2 one that is twice as bright."""
    return color.adjust(img, "brightness", brightness_factor)


def adjust_contrast(img: Picture, contrast_factor: float) -> Picture:
    """0 gives one flat gray, and 1 the picture itself."""
    return color.adjust(img, "contrast", contrast_factor)


def adjust_saturation(img: Picture, saturation_factor: float) -> Picture:
    """0 gives black and white, and 1 the picture itself."""
    return color.adjust(img, "saturation", saturation_factor)


def adjust_hue(img: Picture, hue_factor: float) -> Picture:
    """Turn the color wheel by a share, from -0.5 to 0.5."""
    return color.adjust(img, "hue", hue_factor)
