"""Normalization: shift and scale to mean 0 and variance 1, and then by a learned amount.

Batch norm takes the statistics of each channel across the batch. Layer norm takes those of each
sample across its features, so it is the same in training and in evaluation.
"""

import math
from collections.abc import Sequence
from typing import Any, ClassVar

from minigrad.engine.apply import composite
from minigrad.engine.dispatch import dispatched
from minigrad.engine.fused import fused
from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.nn import checks, init
from minigrad.nn.checks import describe
from minigrad.nn.module import Module
from minigrad.nn.parameter import Parameter, zero_parameter
from minigrad.ops import axes
from minigrad.ops.creation import zeros
from minigrad.runtime import backend
from minigrad.runtime.backend import Array, DeviceLike, Shape
from minigrad.runtime.dtypes import int64
from minigrad.runtime.errors import ShapeError
from minigrad.runtime.grad_mode import no_grad


def _affine(x: Tensor, weight: Tensor | None, bias: Tensor | None) -> Tensor:
    x = x if weight is None else x * weight
    return x if bias is None else x + bias


@composite
def batch_norm(
    input: Tensor,
    running_mean: Tensor | None,
    running_var: Tensor | None,
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    training: bool = False,
    momentum: float | Tensor = 0.1,
    eps: float = 1e-5,
) -> Tensor:
    """Normalize each channel of `(N, C, ...)` (Ioffe and Szegedy, 2015).

    Training uses the batch's own mean and variance, and moves the running ones toward them by the
    share `momentum`, in place. Evaluation uses the running ones.

    >>> F.batch_norm(mg.tensor([[10.0], [30.0]]), None, None, training=True)
    tensor([[-1.],
            [ 1.]])
    """
    _require_channels(
        input, running_mean=running_mean, running_var=running_var, weight=weight, bias=bias
    )
    if training:
        count = _values_per_channel(input)
        output = _batch_norm(input, weight, bias, eps)
        if count and (running_mean is not None or running_var is not None):
            mean, variance = map(Tensor._wrap, backend.run(input.device, _moments, [input.array]))
            _update_running(running_mean, mean, momentum)
            _update_running(running_var, variance, momentum, correction=count / (count - 1))
        return output
    if running_mean is None or running_var is None:
        raise ValueError("batch_norm needs running_mean and running_var, or else training=True.")
    return _scaled(input - _per_channel(running_mean, input), running_var, weight, bias, eps)


@fused(input=["input", "weight"], weight=["input"], bias=[])
def _batch_norm(input: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float) -> Tensor:
    """The mean and the variance are the batch's own, so the gradient goes through them too."""
    others = (0, *range(2, input.ndim))
    centered = input - _per_channel(input.mean(others), input)
    return _scaled(centered, (centered**2).mean(others), weight, bias, eps)


@dispatched
def _moments(batch: Array) -> Array:
    """The mean and the variance of each channel, as two rows."""
    others, count = (0, *range(2, batch.ndim)), batch.size // batch.shape[1]
    mean = backend.sum(batch, others, keepdims=True, divisor=count)
    variance = backend.sum((batch - mean) ** 2, others, divisor=count)
    return backend.xp(batch).stack([mean.reshape(-1), variance])


def _scaled(
    centered: Tensor, variance: Tensor, weight: Tensor | None, bias: Tensor | None, eps: float
) -> Tensor:
    normalized = centered * _per_channel((variance + eps).rsqrt(), centered)
    return _affine(
        normalized, _per_channel(weight, centered), _per_channel(bias, centered)
    ).contiguous()


def _per_channel(vector: Tensor | None, input: Tensor) -> Any:
    """One number for each channel, shaped to broadcast over the input's other axes."""
    if vector is None or input.ndim == 2:
        return vector
    return vector.reshape(1, len(vector), *[1] * (input.ndim - 2))


@no_grad
def _update_running(
    running: Tensor | None, of_batch: Tensor, momentum: float | Tensor, correction: float = 1
) -> None:
    """Bessel's `correction` makes up for a batch lying closer to its mean than to the true one."""
    if running is not None:
        running.copy_((1 - momentum) * running + momentum * correction * of_batch)


def _require_channels(input: Tensor, **vectors: Tensor | None) -> None:
    checks.require_like("batch_norm", input, **vectors)
    if input.ndim < 2:
        raise ShapeError(f"batch_norm takes a batch (N, C, ...), and got {describe(input)}.")
    for role, vector in vectors.items():
        if vector is not None and vector.shape != (input.shape[1],):
            raise ShapeError(
                f"batch_norm finds {input.shape[1]} channels in dim 1 of {describe(input)}, but "
                f"{describe(vector, role)} must have one number for each."
            )


def _values_per_channel(input: Tensor) -> int:
    count = len(input) * math.prod(input.shape[2:])
    if count == 1:
        raise ShapeError(
            f"batch_norm needs more than 1 value per channel in training, and got "
            f"{describe(input)}: one value has no variance. To predict, call model.eval() first. "
            "If this is an epoch's last batch, give the DataLoader drop_last=True."
        )
    return count


@composite
def layer_norm(
    input: Tensor,
    normalized_shape: Sequence[int],
    weight: Tensor | None = None,
    bias: Tensor | None = None,
    eps: float = 1e-5,
) -> Tensor:
    """Normalize over the last axes, whose sizes are `normalized_shape` (Ba et al., 2016).

    >>> F.layer_norm(mg.tensor([[10.0, 30.0]]), (2,))
    tensor([[-1.,  1.]])
    """
    checks.require_like("layer_norm", input, weight=weight, bias=bias)
    shape = axes.sizes([normalized_shape])
    if not shape or input.shape[-len(shape) :] != shape:
        raise ShapeError(f"layer_norm needs the shape of {describe(input)} to end in {shape}.")
    checks.require_shape("layer_norm", "weight", weight, shape)
    checks.require_shape("layer_norm", "bias", bias, shape)
    return _layer_norm(input, weight, bias, len(shape), eps)


@fused(input=["input", "weight"], weight=["input"], bias=[])
def _layer_norm(
    input: Tensor, weight: Tensor | None, bias: Tensor | None, rank: int, eps: float
) -> Tensor:
    last = range(-rank, 0)
    centered = input - input.mean(last, keepdim=True)
    variance = (centered**2).mean(last, keepdim=True)
    return _affine(centered * (variance + eps).rsqrt(), weight, bias).contiguous()


@composite
def normalize(input: Tensor, p: float = 2.0, dim: axes.Dims = 1, eps: float = 1e-12) -> Tensor:
    """Scale each vector along `dim` to length 1, so that a dot product of two is their cosine.

    >>> F.normalize(mg.tensor([[3.0, 4.0]]))
    tensor([[0.6000, 0.8000]])
    """
    require_tensor("normalize", input)
    return input / input.norm(p, dim, keepdim=True).clamp(min=eps)


class _Normalization(Module):
    def __init__(
        self, shape: Shape, affine: bool, bias: bool, device: DeviceLike, dtype: Any
    ) -> None:
        super().__init__()
        self.weight: Parameter | None = (
            zero_parameter(*shape, device=device, dtype=dtype) if affine else None
        )
        self.bias = zero_parameter(*shape, device=device, dtype=dtype) if affine and bias else None

    def reset_parameters(self) -> None:
        """Start from a scale of 1 and a shift of 0."""
        if self.weight is not None:
            init.ones_(self.weight)
        if self.bias is not None:
            init.zeros_(self.bias)


class _ChannelNorm(_Normalization):
    """A scale, a shift and running statistics for each channel."""

    def __init__(
        self,
        num_features: int,
        eps: float = 1e-5,
        momentum: float | None = 0.1,
        affine: bool = True,
        track_running_stats: bool = True,
        device: DeviceLike = None,
        dtype: Any = None,
        *,
        bias: bool = True,
    ) -> None:
        num_features = checks.size("num_features", num_features)
        super().__init__((num_features,), affine, bias, device, dtype)
        self.num_features, self.eps, self.momentum = num_features, eps, momentum
        self.affine, self.track_running_stats = affine, track_running_stats
        buffers = {
            "running_mean": zeros(num_features, device=device, dtype=dtype),
            "running_var": zeros(num_features, device=device, dtype=dtype),
            "num_batches_tracked": zeros((), device=device, dtype=int64),
        }
        for name, buffer in buffers.items():
            self.register_buffer(name, buffer if track_running_stats else None)
        self.reset_parameters()

    def reset_running_stats(self) -> None:
        """Forget the batches seen so far."""
        if self.running_mean is not None:
            self.running_mean.zero_()
            self.running_var.fill_(1)
            self.num_batches_tracked.zero_()

    def reset_parameters(self) -> None:
        """Start from a scale of 1 and a shift of 0, with no batches seen."""
        super().reset_parameters()
        self.reset_running_stats()

    def extra_repr(self) -> str:
        return (
            f"{self.num_features}, eps={self.eps}, momentum={self.momentum}, affine={self.affine}, "
            f"bias={self.bias is not None}, track_running_stats={self.track_running_stats}"
        )


class _BatchNorm(_ChannelNorm):
    _layouts: ClassVar[dict[int, str]]  # what it takes, by the number of axes

    def forward(self, input: Tensor) -> Tensor:
        require_tensor("batch_norm", input)
        if input.ndim not in self._layouts:
            raise ShapeError(
                f"{type(self).__name__} takes {' or '.join(self._layouts.values())}, and got "
                f"{describe(input)}. BatchNorm1d is for vectors and sequences, BatchNorm2d for "
                "images, and one sample needs unsqueeze(0)."
            )
        has_statistics = self.running_mean is not None
        updates = self.training and self.track_running_stats and has_statistics
        mean, var = self.running_mean, self.running_var
        if self.training and not updates:
            mean = var = None
        momentum = self._averaging_factor() if updates else 0.0
        use_batch = self.training or not has_statistics
        output = batch_norm(input, mean, var, self.weight, self.bias, use_batch, momentum, self.eps)
        if updates:
            self.num_batches_tracked.add_(1)
        return output

    def _averaging_factor(self) -> float | Tensor:
        """With `momentum=None`, all batches so far count the same."""
        if self.momentum is not None:
            return self.momentum
        return 1 / (self.num_batches_tracked + 1).to(self.running_mean.dtype)

    def _advice(self, input: Tensor) -> str | None:
        if input.ndim not in self._layouts or input.shape[1] == self.num_features:
            return None
        if input.ndim == 3 and input.shape[2] == self.num_features:
            return "The channels seem to come last. Move them forward with x.transpose(1, 2)."
        return f"Did you mean {type(self).__name__}({input.shape[1]})?"


class BatchNorm1d(_BatchNorm):
    """Normalize each feature of `(N, C)` or `(N, C, L)` across the batch.

    It keeps running statistics in training, and uses those after `eval()`.

    >>> norm = nn.BatchNorm1d(1)
    >>> norm(mg.tensor([[10.0], [30.0]])).tolist(), norm.running_mean
    ([[-1.0], [1.0]], tensor([2.]))
    """

    _layouts: ClassVar = {2: "(N, C)", 3: "(N, C, L)"}


class BatchNorm2d(_BatchNorm):
    """Normalize each channel of `(N, C, H, W)` across the batch and all pixels. See `BatchNorm1d`.

    >>> nn.BatchNorm2d(16)(mg.randn(8, 16, 7, 7)).shape
    (8, 16, 7, 7)
    """

    _layouts: ClassVar = {4: "(N, C, H, W)"}


class LayerNorm(_Normalization):
    """Normalize each sample over its last axes, as a transformer does for each token.

    >>> nn.LayerNorm(2)(mg.tensor([[10.0, 30.0]])).tolist()
    [[-1.0, 1.0]]
    """

    def __init__(
        self,
        normalized_shape: int | Sequence[int],
        eps: float = 1e-5,
        elementwise_affine: bool = True,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: Any = None,
    ) -> None:
        shape = axes.sizes([normalized_shape])
        super().__init__(shape, elementwise_affine, bias, device, dtype)
        self.normalized_shape, self.eps, self.elementwise_affine = shape, eps, elementwise_affine
        self.reset_parameters()

    def forward(self, input: Tensor) -> Tensor:
        return layer_norm(input, self.normalized_shape, self.weight, self.bias, self.eps)

    def extra_repr(self) -> str:
        return (
            f"{self.normalized_shape}, eps={self.eps}, "
            f"elementwise_affine={self.elementwise_affine}, bias={self.bias is not None}"
        )

    def _advice(self, input: Tensor) -> str | None:
        last = input.shape[-len(self.normalized_shape) :]
        return f"Did you mean LayerNorm({last[0] if len(last) == 1 else last})?" if last else None
