"""Dropout's mask: the very bits of the definition, in one launch."""

from minigrad.kernels.cuda.program import Program, empty, gpu_kernel
from minigrad.nn.dropout import _hashed_mask
from minigrad.runtime.backend import Array, Shape

MASK = Program(
    "dropout_mask",
    "T* mask, Bits seed, Bits threshold, T scale",
    """
    Bits bits = seed + Bits(i + 1) * 0x9E3779B97F4A7C15ULL;
    bits = (bits ^ (bits >> 30)) * 0xBF58476D1CE4E5B9ULL;
    bits = (bits ^ (bits >> 27)) * 0x94D049BB133111EBULL;
    mask[i] = (bits >> 32) >= threshold ? scale : 0;
    """,
)


@gpu_kernel(_hashed_mask, MASK)
def hashed_mask(like: Array, shape: Shape, seed: int, threshold: int, scale: float) -> Array:
    mask = empty(like, shape)
    MASK(mask.size, mask, seed, threshold, scale)
    return mask
