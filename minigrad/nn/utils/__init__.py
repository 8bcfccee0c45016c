"""Gradient clipping, and batches of sequences that differ in length."""

from minigrad.nn.utils import rnn
from minigrad.nn.utils.clip_grad import clip_grad_norm_, clip_grad_value_
from minigrad.runtime import pytorch_names

__all__ = ["clip_grad_norm_", "clip_grad_value_", "rnn"]

__getattr__ = pytorch_names.module_getattr("torch.nn.utils")
