"""Convolution as unfold (im2col) and a matrix product. Unfolding adds the padding on its way.

The same two programs serve the ops `unfold` and `fold`, and so every other convolution and pool.
"""

import math
from collections.abc import Collection, Sequence
from typing import Any

from minigrad.engine.fused import Vjp
from minigrad.kernels.cuda.program import Program, empty, gpu_kernel
from minigrad.kernels.cuda.windows import LOOKUPS, PARAMETERS, lay_out
from minigrad.nn.convolution import _conv2d
from minigrad.ops import windows
from minigrad.runtime.backend import Array, Shape, xp

# Images are (batch, channels, pixels), and unfolded they are (channels, cells, batch, windows).
UNFOLD = Program(
    "unfold",
    f"const T* images, T* unfolded, Int batch, Int channels, {PARAMETERS}",
    LOOKUPS
    + """
    const Int image = i / windows % batch, row = i / windows / batch;
    const Int pixel = pixel_seen(i % windows, row % cells);
    unfolded[i] = pixel < 0 ? 0 : images[(image * channels + row / cells) * pixels + pixel];
    """,
)

# Each pixel gathers from the windows that saw it. If they scattered, they would collide.
FOLD = Program(
    "fold",
    f"const T* unfolded, T* images, Int batch, Int channels, {PARAMETERS}",
    LOOKUPS
    + """
    const Int channel = i / pixels % channels, image = i / pixels / channels;
    T sum = 0;
    for (Int cell = 0; cell < cells; cell++) {
        const Int window = window_seeing(i % pixels, cell), row = channel * cells + cell;
        if (window >= 0) sum += unfolded[(row * batch + image) * windows + window];
    }
    images[i] = sum;
    """,
)


def _is_on_images(a: Array, kernel: Shape, *_: Any) -> bool:
    return len(kernel) <= 2


@gpu_kernel(windows.unfold, UNFOLD, when=_is_on_images)
def unfold(a: Array, kernel: Shape, stride: Shape, dilation: Shape) -> Array:
    leading, counts = a.shape[: -len(kernel)], windows.positions(a.shape, kernel, stride, dilation)
    out = empty(a, (*kernel, *leading, *counts))
    UNFOLD(out.size, a, out, math.prod(leading), 1, *lay_out(a.shape, kernel, stride, dilation))
    return out


@gpu_kernel(windows.fold, FOLD, when=_is_on_images)
def fold(a: Array, kernel: Shape, stride: Shape, dilation: Shape, shape: Shape) -> Array:
    out, batch = empty(a, shape), math.prod(shape[: -len(kernel)])
    FOLD(out.size, a, out, batch, 1, *lay_out(shape, kernel, stride, dilation))
    return out


@gpu_kernel(_conv2d, UNFOLD, FOLD, when=lambda input, *_: input.ndim == 4)
def conv2d(
    input: Array,
    weight: Array,
    bias: Array | None,
    stride: Shape,
    borders: Sequence[Shape],
    dilation: Shape,
    groups: int,
) -> tuple[Array, Vjp]:
    grid = lay_out(input.shape, weight.shape[2:], stride, dilation, borders)
    batch, channels = input.shape[:2]
    positions = (batch, grid.rows, grid.columns)
    by_group = (groups,) if groups > 1 else ()  # CuPy is quickest with plain matrices
    filters = weight.reshape(*by_group, len(weight) // groups, -1)

    def unfolded() -> Array:
        """Made again for the backward pass, since it is many times the size of the input."""
        out = empty(input, (*by_group, filters.shape[-1], math.prod(positions)))
        UNFOLD(out.size, input, out, batch, channels, *grid)
        return out

    def vjp(g: Array, needed: Collection[str]) -> dict[str, Array]:
        g, grads = g.swapaxes(0, 1).reshape(*filters.shape[:-1], -1), {}
        if "input" in needed:
            grads["input"] = empty(input)
            FOLD(input.size, filters.mT @ g, grads["input"], batch, channels, *grid)
        if "weight" in needed:
            grads["weight"] = (g @ unfolded().mT).reshape(weight.shape)
        if "bias" in needed:
            grads["bias"] = g.sum(axis=-1).reshape(-1)
        return grads

    out = (filters @ unfolded()).reshape(len(weight), *positions).swapaxes(0, 1)
    out = xp(out).ascontiguousarray(out)
    if bias is not None:
        out += bias[:, None, None]
    return out, vjp
