"""Answers the questions that PyTorch scripts ask before they choose a device."""

from minigrad.backends import cudnn, mps
from minigrad.runtime import pytorch_names

__all__ = ["cudnn", "mps"]

__getattr__ = pytorch_names.module_getattr("torch.backends")
