"""The pooling layers, which only keep their options. `pooling.py` has the mathematics."""

from typing import Any

from minigrad.engine.tensor import Tensor
from minigrad.nn import pooling
from minigrad.nn.convolution import Sizes
from minigrad.nn.module import Module


class _Pool(Module):
    def __init__(self, kernel_size: Sizes, stride: Sizes | None, padding: Sizes) -> None:
        super().__init__()
        self.kernel_size = kernel_size
        self.stride = kernel_size if stride is None else stride
        self.padding = padding

    def extra_repr(self) -> str:
        return f"kernel_size={self.kernel_size}, stride={self.stride}, padding={self.padding}"


class _MaxPool(_Pool):
    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        dilation: Sizes = 1,
        return_indices: bool = False,
        ceil_mode: bool = False,
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.dilation, self.return_indices, self.ceil_mode = dilation, return_indices, ceil_mode

    def extra_repr(self) -> str:
        return f"{super().extra_repr()}, dilation={self.dilation}, ceil_mode={self.ceil_mode}"


class MaxPool1d(_MaxPool):
    """Keep the largest element of each window along `(N, C, L)`.

    >>> nn.MaxPool1d(2)(mg.zeros(8, 16, 10)).shape
    (8, 16, 5)
    """

    def forward(self, input: Tensor) -> Any:
        window = (self.kernel_size, self.stride, self.padding, self.dilation)
        return pooling.max_pool1d(input, *window, self.ceil_mode, self.return_indices)


class MaxPool2d(_MaxPool):
    """Keep the largest element of each window of `(N, C, H, W)`.

    >>> nn.MaxPool2d(2)(mg.zeros(8, 16, 28, 28)).shape
    (8, 16, 14, 14)
    """

    def forward(self, input: Tensor) -> Any:
        window = (self.kernel_size, self.stride, self.padding, self.dilation)
        return pooling.max_pool2d(input, *window, self.ceil_mode, self.return_indices)


class AvgPool1d(_Pool):
    """Take the mean of each window along `(N, C, L)`.

    >>> nn.AvgPool1d(2)(mg.zeros(8, 16, 10)).shape
    (8, 16, 5)
    """

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
    ) -> None:
        kernel_size, stride, padding = [_as_tuple(x) for x in (kernel_size, stride, padding)]
        super().__init__(kernel_size, stride, padding)
        self.ceil_mode, self.count_include_pad = ceil_mode, count_include_pad

    def forward(self, input: Tensor) -> Tensor:
        window = (self.kernel_size, self.stride, self.padding)
        return pooling.avg_pool1d(input, *window, self.ceil_mode, self.count_include_pad)


def _as_tuple(size: Any) -> Any:
    return (size,) if isinstance(size, int) else size


class AvgPool2d(_Pool):
    """Take the mean of each window of `(N, C, H, W)`.

    >>> nn.AvgPool2d(2)(mg.zeros(8, 16, 28, 28)).shape
    (8, 16, 14, 14)
    """

    def __init__(
        self,
        kernel_size: Sizes,
        stride: Sizes | None = None,
        padding: Sizes = 0,
        ceil_mode: bool = False,
        count_include_pad: bool = True,
        divisor_override: int | None = None,
    ) -> None:
        super().__init__(kernel_size, stride, padding)
        self.ceil_mode, self.count_include_pad = ceil_mode, count_include_pad
        self.divisor_override = divisor_override

    def forward(self, input: Tensor) -> Tensor:
        window = (self.kernel_size, self.stride, self.padding, self.ceil_mode)
        return pooling.avg_pool2d(input, *window, self.count_include_pad, self.divisor_override)
