"""Layers that read their first size from their first input, and are ordinary layers from then on.

Their parameters exist from the start, without elements, so an optimizer can take them at once.
"""

import inspect
from collections.abc import Mapping
from typing import Any, ClassVar

from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.nn.checks import describe
from minigrad.nn.conv_layers import Conv1d, Conv2d, ConvTranspose2d
from minigrad.nn.linear import Linear
from minigrad.nn.module import Module
from minigrad.nn.normalization import BatchNorm1d, BatchNorm2d
from minigrad.nn.parameter import UninitializedParameter
from minigrad.runtime.errors import ShapeError


class _Lazy(Module):
    """The first base of a lazy layer. The second is the layer that it becomes."""

    _size_name: ClassVar[str]  # the option that is left out
    _input_dim: ClassVar[int]  # where an input has that size

    def __init__(self, *options: Any, **keywords: Any) -> None:
        self._options = options, keywords
        bases: tuple[Any, ...] = type(self).__mro__
        self._kind = next(x for x in bases if not issubclass(x, _Lazy))
        given = inspect.signature(self._kind).bind(None, *options, **keywords).arguments
        least = given.get("groups", 1)  # the smallest size that fits
        self._kind.__init__(self, least, *options, **keywords)
        setattr(self, self._size_name, 0)
        for name, parameter in list(self.named_parameters()):
            setattr(self, name, UninitializedParameter(parameter.data))

    def forward(self, input: Tensor, *more: Any, **keywords: Any) -> Any:
        require_tensor(type(self).__name__, input)
        if not -input.ndim <= self._input_dim < input.ndim:
            raise ShapeError(f"{describe(input)} has too few axes to give {self._size_name}.")
        self._build(input.shape[self._input_dim])
        return self.forward(input, *more, **keywords)

    def _prepare_to_load(self, given: Mapping[str, Tensor], prefix: str) -> None:
        saved = given.get(f"{prefix}weight", given.get(f"{prefix}running_mean"))
        if isinstance(saved, Tensor) and saved.ndim:
            is_first = saved.ndim == 1 or getattr(self, "transposed", False)
            self._build(len(saved) if is_first else saved.shape[1] * getattr(self, "groups", 1))

    def _build(self, size: int) -> None:
        options, keywords = self._options
        layer = self._kind(size, *options, **keywords)
        for tensor in [*self.parameters(), *self.buffers()][:1]:  # it may have been moved since
            layer.to(tensor.device, tensor.dtype)
        for name, parameter in layer.named_parameters():
            if isinstance(own := getattr(self, name), UninitializedParameter):
                own.fill_from(parameter)
        self._buffers.update(layer._buffers)
        setattr(self, self._size_name, size)
        self.__class__ = vars(self).pop("_kind")
        del self._options


class LazyLinear(_Lazy, Linear):
    """A `Linear` without `in_features`.

    >>> layer = nn.LazyLinear(10)
    >>> layer(mg.zeros(64, 784)).shape, layer
    ((64, 10), Linear(in_features=784, out_features=10, bias=True))
    """

    _size_name, _input_dim = "in_features", -1


class LazyConv1d(_Lazy, Conv1d):
    """A `Conv1d` without `in_channels`.

    >>> nn.LazyConv1d(8, 3)(mg.zeros(2, 4, 10)).shape
    (2, 8, 8)
    """

    _size_name, _input_dim = "in_channels", -2


class LazyConv2d(_Lazy, Conv2d):
    """A `Conv2d` without `in_channels`.

    >>> nn.LazyConv2d(8, 3)(mg.zeros(2, 4, 5, 5)).shape
    (2, 8, 3, 3)
    """

    _size_name, _input_dim = "in_channels", -3


class LazyConvTranspose2d(_Lazy, ConvTranspose2d):
    """A `ConvTranspose2d` without `in_channels`.

    >>> nn.LazyConvTranspose2d(8, 3)(mg.zeros(2, 4, 5, 5)).shape
    (2, 8, 7, 7)
    """

    _size_name, _input_dim = "in_channels", -3


class LazyBatchNorm1d(_Lazy, BatchNorm1d):
    """A `BatchNorm1d` without `num_features`.

    >>> nn.LazyBatchNorm1d()(mg.randn(8, 5)).shape
    (8, 5)
    """

    _size_name, _input_dim = "num_features", 1


class LazyBatchNorm2d(_Lazy, BatchNorm2d):
    """A `BatchNorm2d` without `num_features`.

    >>> nn.LazyBatchNorm2d()(mg.randn(8, 5, 2, 2)).shape
    (8, 5, 2, 2)
    """

    _size_name, _input_dim = "num_features", 1
