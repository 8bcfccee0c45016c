"""The convolution layers, which own their filters. `convolution.py` has the mathematics."""

from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from minigrad.engine.tensor import Tensor
from minigrad.nn import checks, convolution
from minigrad.nn.convolution import Sizes
from minigrad.nn.linear import init_by_fan_in
from minigrad.nn.module import Module
from minigrad.nn.padding import pad_borders
from minigrad.nn.parameter import zero_parameter
from minigrad.runtime.backend import DeviceLike, Shape
from minigrad.runtime.errors import ShapeError


class _Conv(Module):
    _rank: ClassVar[int]  # the number of axes that the window slides along
    transposed: ClassVar[bool] = False

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes | str = 0,
        dilation: Sizes = 1,
        groups: int = 1,
        bias: bool = True,
        padding_mode: str = "zeros",
        device: DeviceLike = None,
        dtype: Any = None,
    ) -> None:
        super().__init__()
        self.in_channels = checks.size("in_channels", in_channels)
        self.out_channels = checks.size("out_channels", out_channels)
        self.kernel_size = checks.sizes("kernel_size", kernel_size, self._rank)
        self.stride = checks.sizes("stride", stride, self._rank)
        self.dilation = checks.sizes("dilation", dilation, self._rank)
        borders = convolution.read_padding(padding, self.kernel_size, self.stride, self.dilation)
        self.padding: Any = padding if isinstance(padding, str) else tuple(b[0] for b in borders)
        self.output_padding: Shape = (0,) * self._rank
        modes = ["zeros"] if self.transposed else ["zeros", "reflect", "replicate", "circular"]
        self.padding_mode = checks.one_of("padding_mode", padding_mode, modes)
        self.groups = checks.size("groups", groups)
        if in_channels % groups or out_channels % groups:
            raise ValueError(
                f"groups={groups} must divide in_channels={in_channels} and "
                f"out_channels={out_channels}."
            )
        whole, shared = (
            (in_channels, out_channels) if self.transposed else (out_channels, in_channels)
        )
        self.weight = zero_parameter(
            whole, shared // groups, *self.kernel_size, device=device, dtype=dtype
        )
        self.bias = zero_parameter(out_channels, device=device, dtype=dtype) if bias else None
        self.reset_parameters()

    def reset_parameters(self) -> None:
        """Draw new initial weights."""
        init_by_fan_in(self.weight, self.bias)

    def _apply_filters(self, function: Callable[..., Tensor], input: Tensor) -> Tensor:
        padding = self.padding
        if self.padding_mode != "zeros":
            convolution.require_images(function.__name__, self._rank, input)
            borders = convolution.read_padding(
                padding, self.kernel_size, self.stride, self.dilation
            )
            input, padding = pad_borders(input, borders, self.padding_mode), 0
        return function(
            input, self.weight, self.bias, self.stride, padding, self.dilation, self.groups
        )

    def extra_repr(self) -> str:
        zeros, ones = (0,) * self._rank, (1,) * self._rank
        text = f"{self.in_channels}, {self.out_channels}, kernel_size={self.kernel_size}"
        text += f", stride={self.stride}"
        text += checks.non_defaults(
            self, padding=zeros, dilation=ones, output_padding=zeros, groups=1
        )
        text += ", bias=False" if self.bias is None else ""
        return text + checks.non_defaults(self, padding_mode="zeros")

    def _advice(self, input: Tensor) -> str | None:
        if input.ndim not in (self._rank + 1, self._rank + 2):
            return None
        channels = input.shape[-self._rank - 1]
        if channels == self.in_channels:
            return None
        if input.ndim == self._rank + 1 and self.in_channels == 1:
            return "A batch needs an axis of channels even for one channel: x.unsqueeze(1)."
        if input.ndim == self._rank + 2 and input.shape[-1] == self.in_channels:
            order = ", ".join(map(str, [0, self._rank + 1, *range(1, self._rank + 1)]))
            return f"The channels seem to come last. Move them forward with x.permute({order})."
        return f"Did you mean {type(self).__name__}({channels}, {self.out_channels}, ...)?"


class Conv1d(_Conv):
    """Slide learned filters along sequences: `(N, in_channels, L)` to `(N, out_channels, L')`.

    >>> nn.Conv1d(4, 8, kernel_size=3)(mg.zeros(2, 4, 10)).shape
    (2, 8, 8)
    """

    _rank = 1

    def forward(self, input: Tensor) -> Tensor:
        return self._apply_filters(convolution.conv1d, input)


class Conv2d(_Conv):
    """Slide learned filters over images: `(N, in_channels, H, W)` to `(N, out_channels, H', W')`.

    `H' = (H + 2 * padding - dilation * (kernel_size - 1) - 1) // stride + 1`. `F.conv2d` explains
    the options, and `F.pad` the modes of padding.

    >>> nn.Conv2d(1, 16, kernel_size=3, stride=2, padding=1)(mg.zeros(8, 1, 28, 28)).shape
    (8, 16, 14, 14)
    """

    _rank = 2

    def forward(self, input: Tensor) -> Tensor:
        return self._apply_filters(convolution.conv2d, input)


class ConvTranspose2d(_Conv):
    """The learned way to enlarge images: it undoes the change of shape of a `Conv2d`.

    >>> nn.ConvTranspose2d(16, 1, kernel_size=4, stride=2, padding=1)(mg.zeros(8, 16, 14, 14)).shape
    (8, 1, 28, 28)
    """

    _rank = 2
    transposed = True

    def __init__(
        self,
        in_channels: int,
        out_channels: int,
        kernel_size: Sizes,
        stride: Sizes = 1,
        padding: Sizes = 0,
        output_padding: Sizes = 0,
        groups: int = 1,
        bias: bool = True,
        dilation: Sizes = 1,
        padding_mode: str = "zeros",
        device: DeviceLike = None,
        dtype: Any = None,
    ) -> None:
        padding = checks.sizes("padding", padding, 2, minimum=0)
        options = (stride, padding, dilation, groups, bias, padding_mode, device, dtype)
        super().__init__(in_channels, out_channels, kernel_size, *options)
        self.output_padding = checks.sizes("output_padding", output_padding, 2, minimum=0)

    def forward(self, input: Tensor, output_size: Sequence[int] | None = None) -> Tensor:
        """`output_size`, where given, chooses the `output_padding`."""
        extra = self._output_padding(input, output_size)
        options = (self.stride, self.padding, extra, self.groups, self.dilation)
        return convolution.conv_transpose2d(input, self.weight, self.bias, *options)

    def _output_padding(self, input: Tensor, output_size: Sequence[int] | None) -> Shape:
        if output_size is None:
            return self.output_padding
        convolution.require_images("conv_transpose2d", 2, input)
        wanted = checks.sizes("output_size", output_size[-2:], 2)
        full = convolution.transposed_size(
            input.shape[-2:], self.kernel_size, self.stride, self.dilation
        )
        smallest = tuple([size - 2 * width for size, width in zip(full, self.padding, strict=True)])
        extras = tuple([size - low for size, low in zip(wanted, smallest, strict=True)])
        if not all(0 <= extra < step for extra, step in zip(extras, self.stride, strict=True)):
            raise ShapeError(
                f"cannot reach the output_size {wanted} from {checks.describe(input)}: it gives "
                f"{smallest}, and can add less than its stride {self.stride}."
            )
        return extras
