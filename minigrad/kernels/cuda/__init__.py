"""Kernels for NVIDIA GPUs. A definition that has none here runs as it is, on CuPy.

Starting a program on a GPU takes longer than most of a small model's arithmetic. So these kernels
do in a few launches what a definition does in dozens. Importing a file registers its kernels.
"""

from minigrad.kernels.cuda import (  # noqa: F401
    batch_norm,
    conv,
    dropout,
    embedding,
    gelu,
    layer_norm,
    linear,
    loss,
    optimizers,
    pool,
    recurrent,
    softmax,
)
