"""The uniform distribution."""

import math
from collections.abc import Sequence

from minigrad.distributions.distribution import Distribution, broadcast_all
from minigrad.engine.tensor import Tensor
from minigrad.ops.piecewise import where
from minigrad.ops.random import rand


class Uniform(Distribution):
    """Every number from `low` up to `high` is equally likely.

    >>> mg.distributions.Uniform(0.0, 4.0).cdf(mg.tensor(1.0))
    tensor(0.2500)
    """

    has_rsample = True
    _parameters = ("low", "high")

    def __init__(
        self, low: Tensor | float, high: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.low, self.high = broadcast_all(low, high)
        super().__init__(self.low.shape, (), validate_args)
        self._require("low below high", self.low, lambda x: x < self.high)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        width = self.high - self.low
        noise = rand(self._shape(sample_shape), dtype=width.dtype, device=width.device)
        return self.low + width * noise

    def log_prob(self, value: Tensor) -> Tensor:
        self._require(
            "values from low to high", value, lambda x: (x >= self.low) & (x <= self.high)
        )
        inside = (self.low <= value) & (value < self.high)
        return where(inside, -self.entropy(), -math.inf)

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a sample below each value."""
        return ((value - self.low) / (self.high - self.low)).clamp(0, 1)

    def icdf(self, value: Tensor) -> Tensor:
        """The inverse of `cdf`."""
        return self.low + (self.high - self.low) * value

    def entropy(self) -> Tensor:
        return (self.high - self.low).log()

    @property
    def mean(self) -> Tensor:
        return (self.low + self.high) / 2

    @property
    def variance(self) -> Tensor:
        return (self.high - self.low) ** 2 / 12
