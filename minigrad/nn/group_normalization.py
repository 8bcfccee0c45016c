"""Normalize each sample by itself, in groups of channels, so that the batch's size is no matter.

Group norm is layer norm on each group. Instance norm has a group for each channel.
"""

import math
from typing import Any, ClassVar

from minigrad.engine.apply import composite
from minigrad.engine.tensor import Tensor
from minigrad.nn import checks
from minigrad.nn.checks import describe
from minigrad.nn.convolution import require_images
from minigrad.nn.normalization import (
    _affine,
    _ChannelNorm,
    _Normalization,
    _per_channel,
    _update_running,
    batch_norm,
    layer_norm,
)
from minigrad.runtime.backend import DeviceLike
from minigrad.runtime.errors import ShapeError


@composite
def group_norm(
    input: Tensor,
    num_groups: int,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalize each group of channels in each sample of `(N, C, ...)` (Wu and He, 2018).

    >>> F.group_norm(mg.tensor([[10.0, 30.0]]), 1)
    tensor([[-1.,  1.]])
    """
    checks.require_like("group_norm", input, weight=weight, bias=bias)
    if input.ndim < 2 or input.shape[1] % checks.size("num_groups", num_groups):
        raise ShapeError(f"dim 1 of {describe(input)} has no {num_groups} equal groups.")
    checks.require_shape("group_norm", "weight", weight, input.shape[1:2])
    checks.require_shape("group_norm", "bias", bias, input.shape[1:2])
    size = math.prod(input.shape[1:]) // num_groups
    groups = layer_norm(input.reshape(len(input), num_groups, size), (size,), eps=eps)
    scale, shift = _per_channel(weight, input), _per_channel(bias, input)
    return _affine(groups.reshape(input.shape), scale, shift)


@composite
def instance_norm(
    input: Tensor,
    running_mean: Tensor | None = None,
    running_var: Tensor | None = None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    use_input_stats: bool = True,
    momentum: float = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalize each channel of each sample of `(N, C, ...)` (Ulyanov et al., 2016).

    >>> F.instance_norm(mg.tensor([[[10.0, 30.0]]]))
    tensor([[[-1.,  1.]]])
    """
    if not use_input_stats:
        return batch_norm(input, running_mean, running_var, weight, bias, eps=eps)
    if math.prod(input.shape[2:]) == 1:
        raise ShapeError(f"a channel of {describe(input)} is one value, which has no variance.")
    output = group_norm(input, input.shape[1], weight, bias, eps)
    if running_mean is not None or running_var is not None:
        values = input.detach().flatten(2)
        _update_running(running_mean, values.mean(2).mean(0), momentum)
        _update_running(running_var, values.var(2).mean(0), momentum)
    return output


class GroupNorm(_Normalization):
    """`F.group_norm` as a layer. It is the same in training and in evaluation.

    >>> nn.GroupNorm(4, 16)(mg.randn(1, 16, 7, 7)).shape
    (1, 16, 7, 7)
    """

    def __init__(
        self,
        num_groups: int,
        num_channels: int,
        eps: float = 1e-5,
        affine: bool = True,
        device: DeviceLike = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        if checks.size("num_channels", num_channels) % checks.size("num_groups", num_groups):
            raise ValueError(f"num_groups={num_groups} must divide num_channels={num_channels}.")
        super().__init__((num_channels,), affine, bias, device, dtype)
        self.num_groups, self.num_channels = num_groups, num_channels
        self.eps, self.affine = eps, affine
        self.reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        return group_norm(input, self.num_groups, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return (
            f"{self.num_groups}, {self.num_channels}, eps={self.eps}, affine={self.affine}, "
            f"bias={self.bias is not None}"
        )


class _InstanceNorm(_ChannelNorm):
    _rank: ClassVar[int]  # the number of axes of one channel

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = False,
        track_running_stats: bool = False,
        device: DeviceLike = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        options = (eps, momentum, affine, track_running_stats, device, dtype)
        super().__init__(num_features, *options, bias=bias)

    def forward(self, input: Tensor) -> Tensor:
        require_images("instance_norm", self._rank, input)
        if input.ndim == self._rank + 1:
            return self.forward(input.unsqueeze(0)).squeeze(0)
        use_input = self.training or not self.track_running_stats
        tensors = (self.running_mean, self.running_var, self.weight, self.bias)
        return instance_norm(input, *tensors, use_input, self.momentum or 0.0, self.eps)


class InstanceNorm1d(_InstanceNorm):
    """`F.instance_norm` as a layer for `(N, C, L)`.

    >>> nn.InstanceNorm1d(1)(mg.tensor([[[10.0, 30.0]]]))
    tensor([[[-1.,  1.]]])
    """

    _rank = 1


class InstanceNorm2d(_InstanceNorm):
    """`F.instance_norm` as a layer for `(N, C, H, W)`. It removes each image's own contrast.

    >>> nn.InstanceNorm2d(3)(mg.randn(1, 3, 7, 7)).shape
    (1, 3, 7, 7)
    """

    _rank = 2
