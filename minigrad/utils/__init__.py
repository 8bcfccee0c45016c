"""Helpers for training, with the names of `torch.utils` and `torchvision.utils`."""

from minigrad.runtime import pytorch_names
from minigrad.utils import data
from minigrad.utils.grids import make_grid, save_image

__all__ = ["data", "make_grid", "save_image"]
__getattr__ = pytorch_names.module_getattr("torch.utils", "tensorboard")
