"""The tensor engine. Read `op`, `apply`, `graph` and `backward`, then `tensor` and `inplace`."""

from minigrad.engine.tensor import Tensor

__all__ = ["Tensor"]
