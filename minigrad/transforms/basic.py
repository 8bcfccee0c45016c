"""Chain transforms, convert between the kinds of picture, and normalize."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.ops.creation import from_numpy, tensor
from minigrad.runtime import backend, dtypes
from minigrad.runtime.errors import DTypeError, ShapeError
from minigrad.transforms.pictures import (
    Numbers,
    Picture,
    is_pillow,
    per_channel,
    require_probability,
    uniform,
)


@dataclass(eq=False)
class Compose:
    """Apply each of a list of transforms, in order.

    >>> mg.transforms.Compose([abs, str])(-3)
    '3'
    """

    transforms: Sequence[Callable[[Any], Any]]

    def __post_init__(self) -> None:
        if callable(self.transforms):
            raise TypeError("the transforms go in a list, as in Compose([ToTensor()]).")
        for transform in self.transforms:
            require_transform(transform)

    def __call__(self, picture: Any) -> Any:
        for transform in self.transforms:
            picture = transform(picture)
        return picture


def require_transform(transform: object) -> None:
    if isinstance(transform, type) and transform.__module__.startswith("minigrad.transforms"):
        name = transform.__name__
        raise TypeError(f"{name} is a class. Make a transform from it with brackets: {name}().")
    if not callable(transform):
        hint = " Wrap a list in Compose." if isinstance(transform, list | tuple) else ""
        raise TypeError(
            f"a transform is something to call, not a {type(transform).__name__}.{hint}"
        )


@dataclass(eq=False)
class RandomApply(Compose):
    """Apply a list of transforms with probability `p`, and otherwise none of them."""

    p: float = 0.5

    def __post_init__(self) -> None:
        super().__post_init__()
        require_probability(self.p)

    def __call__(self, picture: Any) -> Any:
        return super().__call__(picture) if uniform() < self.p else picture


@dataclass(eq=False)
class Lambda:
    """A function of your own as a transform."""

    lambd: Callable[[Any], Any]

    def __post_init__(self) -> None:
        require_transform(self.lambd)

    def __call__(self, picture: Any) -> Any:
        return self.lambd(picture)


@dataclass(eq=False)
class ToTensor:
    """A Pillow image or `(height, width, channels)` array as a `(channels, height, width)` tensor.

    Bytes become float32 in [0, 1]. Other kinds of number keep their values.

    >>> mg.transforms.ToTensor()(np.array([[0, 51, 255]], np.uint8))
    tensor([[[0.0000, 0.2000, 1.0000]]])
    """

    def __call__(self, picture: Picture) -> Tensor:
        if is_pillow(picture):
            picture = np.asarray(picture.convert("L") if picture.mode == "1" else picture)
        if not isinstance(picture, np.ndarray):
            hint = " Leave it out: this is a tensor already." if isinstance(picture, Tensor) else ""
            raise DTypeError(
                f"ToTensor takes a Pillow image or an array, not a {type(picture).__name__}.{hint}"
            )
        if picture.ndim not in (2, 3):
            raise ShapeError(
                "ToTensor takes one picture, (height, width) or (height, width, channels), "
                f"not the shape {picture.shape}. For other data, use mg.tensor."
            )
        planes = np.atleast_3d(picture).transpose(2, 0, 1)
        if planes.dtype == np.uint8:
            return from_numpy(np.divide(planes, 255, dtype=np.float32, order="C"))
        return from_numpy(planes.astype(planes.dtype.newbyteorder("="), order="C"))


@dataclass(eq=False)
class PILToTensor:
    """A Pillow image as a `(channels, height, width)` tensor, with its numbers as they are."""

    def __call__(self, picture: Picture) -> Tensor:
        if not is_pillow(picture):
            raise DTypeError(f"PILToTensor takes a Pillow image, not a {type(picture).__name__}.")
        return tensor(np.atleast_3d(np.asarray(picture)).transpose(2, 0, 1))


@dataclass(eq=False)
class ConvertImageDtype:
    """Change a tensor's dtype and keep its colors: white is 1 in floats, and 255 in bytes.

    >>> mg.transforms.ConvertImageDtype(mg.float32)(mg.tensor([0, 51], dtype=mg.uint8))
    tensor([0.0000, 0.2000])
    """

    dtype: Any

    def __call__(self, picture: Tensor) -> Tensor:
        require_tensor("ConvertImageDtype", picture)
        old, new = picture.dtype, dtypes.as_dtype(self.dtype)
        if new.kind == "f":
            return picture.to(new) if old.kind == "f" else picture.to(new) / np.iinfo(old).max
        levels = np.iinfo(new).max + 1
        if old.kind == "f":  # each level gets an equal share of [0, 1], and 1 itself the last
            return (picture.double() * (levels - max(1e-3, levels * 1e-15))).to(new)
        had = np.iinfo(old).max + 1
        if had > levels:
            return (picture // (had // levels)).to(new)
        return picture.to(new) * (levels // had)


@dataclass(eq=False)
class ToPILImage:
    """A `(channels, height, width)` tensor or a `(height, width, channels)` array as an image.

    Floats are taken to be in [0, 1], and are clipped to that, unless `mode` is "F".
    """

    mode: str | None = None

    def __call__(self, picture: Picture) -> Picture:
        from PIL import Image

        if isinstance(picture, Tensor):
            pixels = backend.to_host(picture.array)
            pixels = pixels.transpose(1, 2, 0) if pixels.ndim == 3 else pixels
        elif isinstance(picture, np.ndarray):
            pixels = picture
        else:
            kind = type(picture).__name__
            raise DTypeError(f"ToPILImage takes a tensor or an array, not a {kind}.")
        if pixels.ndim not in (2, 3) or np.atleast_3d(pixels).shape[2] not in (1, 2, 3, 4):
            raise ShapeError(
                "ToPILImage takes one picture with 1 to 4 channels, which come first in a tensor "
                f"and last in an array, not the shape {picture.shape}."
            )
        height, width, channels = np.atleast_3d(pixels).shape
        if self.mode == "F":
            pixels = pixels.astype(np.float32)
        elif pixels.dtype.kind in "fb":
            pixels = (pixels.clip(0, 1) * 255).astype(np.uint8)
        elif pixels.dtype != np.uint8:
            if channels > 1:
                raise DTypeError(f"a color picture is floats or uint8, not {pixels.dtype}.")
            pixels = pixels.astype(np.int32)
        image = Image.fromarray(pixels.reshape(height, width) if channels == 1 else pixels)
        if self.mode in (None, image.mode):
            return image.copy()
        if self.mode not in {"RGB": ("YCbCr", "HSV"), "RGBA": ("CMYK", "RGBX")}.get(image.mode, ()):
            raise ValueError(f"{channels} channel(s) of {pixels.dtype} are no {self.mode} image.")
        return Image.frombytes(self.mode, image.size, image.tobytes())


@dataclass(eq=False)
class Normalize:
    """`(picture - mean) / std`, with one number for all channels or one for each.

    With `inplace`, it changes the picture itself.

    >>> mg.transforms.Normalize((0.5,), (0.5,))(mg.tensor([[[0.0, 0.5, 1.0]]]))
    tensor([[[-1., 0., 1.]]])
    """

    mean: Numbers | Tensor
    std: Numbers | Tensor
    inplace: bool = False

    def __post_init__(self) -> None:
        if not np.all(self.std.tolist() if isinstance(self.std, Tensor) else self.std):
            raise ValueError(f"Normalize divides by std, so it cannot hold 0: {self.std}.")

    def __call__(self, picture: Tensor) -> Tensor:
        if not isinstance(picture, Tensor) or not picture.is_floating_point():
            kind = (
                f"{picture.dtype} tensor" if isinstance(picture, Tensor) else type(picture).__name__
            )
            raise DTypeError(
                f"Normalize takes a tensor of floats, not this {kind}. "
                "Put ToTensor() before it, or divide a tensor of bytes by 255."
            )
        mean, std = per_channel("mean", self.mean, picture), per_channel("std", self.std, picture)
        return picture.sub_(mean).div_(std) if self.inplace else (picture - mean) / std
