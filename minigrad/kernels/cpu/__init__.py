"""Kernels for large arrays on the CPU. Importing a file registers its kernels."""

from minigrad.kernels.cpu import (  # noqa: F401
    attention,
    batch_norm,
    conv,
    elementwise,
    gelu,
    layer_norm,
    linear,
    loss,
    lstm,
    optimizers,
    pool,
)
