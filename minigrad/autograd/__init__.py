"""Gradients on request, ops with a hand-written backward, and the hunt for a NaN."""

import warnings

from minigrad.autograd import functional
from minigrad.autograd.anomaly import detect_anomaly, set_detect_anomaly
from minigrad.autograd.checking import gradcheck
from minigrad.autograd.function import Function
from minigrad.autograd.passes import backward, grad, gradients
from minigrad.engine.tensor import Tensor
from minigrad.runtime import pytorch_names

__all__ = [
    "Function",
    "Variable",
    "backward",
    "detect_anomaly",
    "functional",
    "grad",
    "gradcheck",
    "gradients",
    "set_detect_anomaly",
]

__getattr__ = pytorch_names.module_getattr("torch.autograd")


def Variable(tensor: Tensor, requires_grad: bool = False, volatile: bool = False) -> Tensor:
    """Older PyTorch's way to make a leaf: `tensor.detach().requires_grad_(requires_grad)`."""
    if volatile:
        warnings.warn("volatile has no effect, as in PyTorch. Use no_grad().", stacklevel=2)
    return tensor.detach().requires_grad_(requires_grad)
