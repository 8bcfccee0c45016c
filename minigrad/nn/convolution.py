"""Convolution: one small linear layer, applied to every window of the input.

`unfold` lays each window out as a column, so that all of them take a single matrix product. The
same code serves one axis and two. `conv_layers.py` has the layers.
"""

import math
from collections.abc import Sequence
from typing import TypeAlias

from minigrad.engine.apply import composite
from minigrad.engine.fused import fused
from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.nn import checks
from minigrad.nn.checks import describe
from minigrad.nn.padding import Borders, pad_borders
from minigrad.ops import windows
from minigrad.runtime.backend import Shape
from minigrad.runtime.errors import ShapeError

Sizes: TypeAlias = int | Sequence[int]  # one number, or one for each axis


@composite
def conv1d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Slide filters `(out, in / groups, width)` along sequences `(N, in, L)`. See `conv2d`.

    >>> F.conv1d(mg.tensor([[[1.0, 2.0, 4.0]]]), mg.tensor([[[-1.0, 1.0]]]))
    tensor([[[1., 2.]]])
    """
    return _convolve(1, input, weight, bias, stride, padding, dilation, groups)


@composite
def conv2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes | str = 0,
    dilation: Sizes = 1,
    groups: int = 1,
) -> Tensor:
    """Slide filters `(out, in / groups, height, width)` over images `(N, in, H, W)`.

    `stride` is the window's step, and `dilation` the distance between its cells. `padding` may be
    `"valid"` (none) or `"same"` (keep the size). With `groups`, each filter sees only its share
    of the channels.

    >>> F.conv2d(mg.ones(1, 1, 3, 3), mg.ones(1, 1, 2, 2))
    tensor([[[[4., 4.],
              [4., 4.]]]])
    """
    return _convolve(2, input, weight, bias, stride, padding, dilation, groups)


def _convolve(
    rank: int,
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Sizes,
    padding: Sizes | str,
    dilation: Sizes,
    groups: int,
) -> Tensor:
    name = f"conv{rank}d"
    _require_filters(name, rank, input, weight, bias, groups)
    _require_channels(name, rank, input, weight, weight.shape[1] * groups)
    checks.require_shape(name, "bias", bias, weight.shape[:1])
    kernel = weight.shape[2:]
    stride = checks.sizes("stride", stride, rank)
    dilation = checks.sizes("dilation", dilation, rank)
    borders = read_padding(padding, kernel, stride, dilation)
    require_window_fits(name, input, borders, windows.spans(kernel, dilation))
    correlate = _conv2d if rank == 2 else _correlate
    return correlate(input, weight, bias, stride, borders, dilation, groups)


def _correlate(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None,
    stride: Shape,
    borders: Borders,
    dilation: Shape,
    groups: int,
) -> Tensor:
    """Mathematicians call this a correlation: a true convolution would flip the filters."""
    rank, kernel = weight.ndim - 2, weight.shape[2:]
    padded = pad_borders(_channels_first(input, rank), borders)  # (in, N, H, W)
    patches = windows.unfold(padded, kernel, stride, dilation)  # (*kernel, in, N, rows, columns)
    positions = patches.shape[rank + 1 :]
    output = _as_matrices(weight, groups) @ _as_columns(patches, rank, groups)
    return _as_output(output.reshape(len(weight), *positions), bias, like=input)


_conv2d = fused("conv2d", input=["weight"], weight=["input"], bias=[])(_correlate)


@composite
def conv_transpose2d(
    input: Tensor,
    weight: Tensor,
    bias: Tensor | None = None,
    stride: Sizes = 1,
    padding: Sizes = 0,
    output_padding: Sizes = 0,
    groups: int = 1,
    dilation: Sizes = 1,
) -> Tensor:
    """`conv2d` run backward: each pixel adds a scaled filter `(in, out / groups, height, width)`.

    So a stride enlarges the image, and padding crops it. `output_padding` adds rows and columns
    at the end, since a strided `conv2d` maps several sizes to one.

    >>> F.conv_transpose2d(mg.tensor([[[[1.0, 2.0]]]]), mg.ones(1, 1, 1, 2), stride=2)
    tensor([[[[1., 1., 2., 2.]]]])
    """
    name = "conv_transpose2d"
    _require_filters(name, 2, input, weight, bias, groups)
    _require_channels(name, 2, input, weight, len(weight))
    kernel, channels = weight.shape[2:], weight.shape[1] * groups
    checks.require_shape(name, "bias", bias, [channels])
    stride, dilation = checks.sizes("stride", stride, 2), checks.sizes("dilation", dilation, 2)
    size = transposed_size(input.shape[-2:], kernel, stride, dilation)
    crops = _read_crops(input, size, padding, output_padding, tuple(map(max, stride, dilation)))

    planes = _channels_first(input, 2)
    positions = planes.shape[1:]
    pixels = planes.reshape(groups, len(planes) // groups, math.prod(positions))
    patches = (_as_matrices(weight, groups).mT @ pixels).reshape(
        groups, *kernel, weight.shape[1], *positions
    )
    patches = patches.permute(1, 2, 0, 3, 4, 5, 6).reshape(*kernel, channels, *positions)
    output = windows.fold(patches, kernel, stride, dilation, (channels, positions[0], *size))
    return _as_output(pad_borders(output, crops), bias, like=input)


def transposed_size(size: Shape, kernel: Shape, stride: Shape, dilation: Shape) -> Shape:
    """The size of a transposed convolution's output, before its padding is cropped."""
    axes = zip(size, stride, windows.spans(kernel, dilation), strict=True)
    return tuple([(count - 1) * step + span for count, step, span in axes])


# The layouts. With the channels in front, the batch is just more positions for the window.


def _channels_first(input: Tensor, rank: int) -> Tensor:
    return input.transpose(0, 1) if input.ndim == rank + 2 else input.unsqueeze(1)


def _as_matrices(weight: Tensor, groups: int) -> Tensor:
    """`(groups, filters, cells * channels)`: a row for each filter."""
    filters = weight.permute(0, *range(2, weight.ndim), 1)
    return filters.reshape(groups, len(weight) // groups, math.prod(weight.shape[1:]))


def _as_columns(patches: Tensor, rank: int, groups: int) -> Tensor:
    """`(groups, cells * channels, positions)`: a column for each window."""
    cells, channels = math.prod(patches.shape[:rank]), patches.shape[rank] // groups
    positions = math.prod(patches.shape[rank + 1 :])
    by_group = patches.reshape(cells, groups, channels, positions).transpose(0, 1)
    return by_group.reshape(groups, cells * channels, positions)


def _as_output(output: Tensor, bias: Tensor | None, like: Tensor) -> Tensor:
    """Add the bias to `(out, N, ...)`, and put the batch back in front, if there was one."""
    if bias is not None:
        output = output + bias.reshape(len(bias), *[1] * (output.ndim - 1))
    return (output.transpose(0, 1) if like.ndim == output.ndim else output.squeeze(1)).contiguous()


# Reading and checking the arguments


def read_padding(padding: Sizes | str, kernel: Shape, stride: Shape, dilation: Shape) -> Borders:
    if not isinstance(padding, str):
        return [
            (width, width) for width in checks.sizes("padding", padding, len(kernel), minimum=0)
        ]
    if checks.one_of("padding", padding, ("valid", "same")) == "valid":
        return [(0, 0)] * len(kernel)
    if max(stride) > 1:
        raise ValueError("padding='same' needs a stride of 1. With a stride, give it as a number.")
    return [((span - 1) // 2, span // 2) for span in windows.spans(kernel, dilation)]


def _read_crops(
    input: Tensor, size: Shape, padding: Sizes, output_padding: Sizes, limits: Shape
) -> Borders:
    extras = checks.sizes("output_padding", output_padding, 2, minimum=0)
    if any(extra >= limit for extra, limit in zip(extras, limits, strict=True)):
        raise ValueError(f"output_padding {extras} must be below the stride or the dilation.")
    widths = checks.sizes("padding", padding, 2, minimum=0)
    crops = [(-width, extra - width) for width, extra in zip(widths, extras, strict=True)]
    if any(length + sum(crop) < 1 for length, crop in zip(size, crops, strict=True)):
        raise ShapeError(
            f"conv_transpose2d makes {size} from {describe(input)}, and padding {widths} would "
            "crop all of that. Use less padding."
        )
    return crops


def require_images(name: str, rank: int, input: Tensor) -> None:
    """Check for channels and `rank` more axes, with or without a batch in front."""
    require_tensor(name, input)
    if input.ndim not in (rank + 1, rank + 2) or 0 in input.shape[-rank:]:
        axes = "C, L" if rank == 1 else "C, H, W"
        fix = " If it was flattened, reshape it; a missing axis takes unsqueeze()."
        raise ShapeError(
            f"{name} takes (N, {axes}) or ({axes}), and got {describe(input)}."
            + (fix if input.ndim <= rank else "")
        )


def require_window_fits(name: str, input: Tensor, borders: Borders, spans: Shape) -> None:
    axes = zip(input.shape[-len(spans) :], borders, strict=True)
    padded = tuple([size + sum(border) for size, border in axes])
    if any(size < span for size, span in zip(padded, spans, strict=True)):
        raise ShapeError(
            f"{name}'s window {spans} does not fit into {describe(input)}, which is {padded} with "
            "its padding. Use a smaller kernel, more padding, or fewer layers that shrink it."
        )


def _require_filters(
    name: str, rank: int, input: Tensor, weight: Tensor, bias: Tensor | None, groups: int
) -> None:
    require_images(name, rank, input)
    checks.require_like(name, input, weight=weight, bias=bias)
    if weight.ndim != rank + 2 or 0 in weight.shape:
        raise ShapeError(
            f"{name} needs a weight with two axes of channels and {rank} for the kernel, and got "
            f"{describe(weight, 'weight')}."
        )
    if len(weight) % checks.size("groups", groups):
        raise ShapeError(f"{name} cannot split {describe(weight, 'weight')} into {groups} groups.")


def _require_channels(name: str, rank: int, input: Tensor, weight: Tensor, wanted: int) -> None:
    dim = input.ndim - rank - 1
    if input.shape[dim] != wanted:
        raise ShapeError(
            f"{name} cannot apply {describe(weight, 'weight')} to {describe(input)}: the weight "
            f"takes {wanted} channels, and dim {dim} of the input has {input.shape[dim]}."
        )
