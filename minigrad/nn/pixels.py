"""Layers that move an image's pixels around, and have nothing to learn."""

from collections.abc import Sequence
from typing import ClassVar

from minigrad.engine.apply import composite
from minigrad.engine.tensor import Tensor
from minigrad.nn import checks
from minigrad.nn.module import Module
from minigrad.nn.padding import pad
from minigrad.runtime.errors import ShapeError


class _Pad2d(Module):
    _mode: ClassVar[str]

    def __init__(self, padding: int | Sequence[int]) -> None:
        super().__init__()
        self.padding = tuple(padding) if isinstance(padding, Sequence) else (padding,) * 4

    def forward(self, input: Tensor) -> Tensor:
        return pad(input, self.padding, self._mode)

    def extra_repr(self) -> str:
        return str(self.padding)


class ZeroPad2d(_Pad2d):
    """Add a border of zeros: one width, or `(left, right, top, bottom)`.

    >>> nn.ZeroPad2d(1)(mg.ones(1, 1, 2, 2)).shape
    (1, 1, 4, 4)
    """

    _mode = "constant"


class ReflectionPad2d(_Pad2d):
    """Add a border that mirrors the image.

    >>> nn.ReflectionPad2d((1, 0, 0, 0))(mg.tensor([[[1.0, 2.0]]]))
    tensor([[[2., 1., 2.]]])
    """

    _mode = "reflect"


class ReplicationPad2d(_Pad2d):
    """Add a border that repeats the image's edge.

    >>> nn.ReplicationPad2d((1, 0, 0, 0))(mg.tensor([[[1.0, 2.0]]]))
    tensor([[[1., 1., 2.]]])
    """

    _mode = "replicate"


@composite
def pixel_shuffle(input: Tensor, upscale_factor: int) -> Tensor:
    """Enlarge by `r`: each `r * r` channels become one, with a square for each pixel.

    >>> F.pixel_shuffle(mg.zeros(8, 12, 7, 7), 2).shape
    (8, 3, 14, 14)
    """
    r = checks.size("upscale_factor", upscale_factor)
    if input.ndim < 3 or input.shape[-3] % r**2:
        raise ShapeError(f"the channels of {checks.describe(input)} are no multiple of {r * r}.")
    *batch, channels, height, width = input.shape
    squares = input.unflatten(-3, (channels // r**2, r, r)).movedim((-4, -3), (-3, -1))
    return squares.reshape(*batch, channels // r**2, height * r, width * r).clone()


class PixelShuffle(Module):
    """`F.pixel_shuffle` as a layer (Shi et al., 2016).

    >>> nn.PixelShuffle(2)(mg.zeros(8, 12, 7, 7)).shape
    (8, 3, 14, 14)
    """

    def __init__(self, upscale_factor: int) -> None:
        super().__init__()
        self.upscale_factor = upscale_factor

    def forward(self, input: Tensor) -> Tensor:
        return pixel_shuffle(input, self.upscale_factor)

    def extra_repr(self) -> str:
        return f"upscale_factor={self.upscale_factor}"
