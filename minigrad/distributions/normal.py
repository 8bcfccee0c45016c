"""The normal distribution."""

import math
from collections.abc import Sequence

from minigrad.distributions.distribution import Distribution, broadcast_all
from minigrad.engine.tensor import Tensor
from minigrad.ops.random import randn

LOG_SQRT_2PI = math.log(2 * math.pi) / 2


class Normal(Distribution):
    """The bell curve with mean `loc` and standard deviation `scale`.

    >>> mg.distributions.Normal(0.0, 1.0).log_prob(mg.tensor([0.0, 2.0]))
    tensor([-0.9189, -2.9189])
    """

    has_rsample = True
    _parameters = ("loc", "scale")

    def __init__(
        self, loc: Tensor | float, scale: Tensor | float, validate_args: bool | None = None
    ) -> None:
        self.loc, self.scale = broadcast_all(loc, scale)
        super().__init__(self.loc.shape, (), validate_args)
        self._require("numbers as loc", self.loc, lambda x: x == x)
        self._require("a positive scale", self.scale, lambda x: x > 0)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """The reparameterization trick: all chance is in the noise, which needs no gradient."""
        dtype = self.loc.dtype if self.loc.is_floating_point() else None
        noise = randn(self._shape(sample_shape), dtype=dtype, device=self.loc.device)
        return self.loc + self.scale * noise

    def log_prob(self, value: Tensor) -> Tensor:
        self._require("numbers as values", value, lambda x: x == x)
        return -(((value - self.loc) / self.scale) ** 2) / 2 - self.scale.log() - LOG_SQRT_2PI

    def cdf(self, value: Tensor) -> Tensor:
        """The probability of a sample below each value."""
        return (1 + ((value - self.loc) / (self.scale * math.sqrt(2))).erf()) / 2

    def entropy(self) -> Tensor:
        return 0.5 + LOG_SQRT_2PI + self.scale.log()

    @property
    def mean(self) -> Tensor:
        return self.loc

    mode = mean

    @property
    def variance(self) -> Tensor:
        return self.scale**2

    @property
    def stddev(self) -> Tensor:
        return self.scale
