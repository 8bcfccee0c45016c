"""`torchvision.transforms.v2`, for one picture at a time: the same transforms, and two more."""

from dataclasses import dataclass
from typing import Any

import numpy as np

from minigrad import transforms
from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.ops.creation import tensor
from minigrad.runtime import pytorch_names
from minigrad.transforms.basic import ConvertImageDtype, PILToTensor
from minigrad.transforms.pictures import Picture

_SHARED = [name for name in transforms.__all__ if name != "functional"]
__all__ = ["ToDtype", "ToImage", *_SHARED]
__getattr__ = pytorch_names.module_getattr("torchvision.transforms.v2")
globals().update({name: getattr(transforms, name) for name in _SHARED})


@dataclass(eq=False)
class ToImage:
    """A Pillow image, or an array with the channels last, as a tensor with the channels first."""

    def __call__(self, picture: Picture) -> Tensor:
        if isinstance(picture, Tensor):
            return picture.unsqueeze(0) if picture.ndim == 2 else picture
        if isinstance(picture, np.ndarray):
            return tensor(np.atleast_3d(picture).transpose(2, 0, 1))
        return PILToTensor()(picture)


@dataclass(eq=False)
class ToDtype:
    """Change a tensor's dtype. With `scale`, white stays white: 255 in bytes, and 1 in floats."""

    dtype: Any
    scale: bool = False

    def __call__(self, picture: Tensor) -> Tensor:
        require_tensor("ToDtype", picture)
        return ConvertImageDtype(self.dtype)(picture) if self.scale else picture.to(self.dtype)
