"""The Bernoulli distribution."""

from collections.abc import Sequence

from minigrad.distributions.distribution import (
    Distribution,
    broadcast_all,
    clamp_probs,
    require_one,
)
from minigrad.engine.tensor import Tensor
from minigrad.nn.losses import binary_cross_entropy_with_logits
from minigrad.ops.random import rand


class Bernoulli(Distribution):
    """A coin that gives 1 with probability `probs`, which is `sigmoid(logits)`, and else 0.

    >>> mg.distributions.Bernoulli(mg.tensor([0.0, 1.0])).sample()
    tensor([0., 1.])
    """

    _parameters = ("probs",)

    def __init__(
        self,
        probs: Tensor | float | None = None,
        logits: Tensor | float | None = None,
        validate_args: bool | None = None,
    ) -> None:
        require_one(probs, logits)
        (given,) = broadcast_all(logits if probs is None else probs)
        super().__init__(given.shape, (), validate_args)
        if probs is None:
            self.probs, self.logits = given.sigmoid(), given
        else:
            clamped = clamp_probs(given)
            self.probs, self.logits = given, clamped.log() - (-clamped).log1p()
        self._require("probabilities from 0 to 1", self.probs, lambda x: (x >= 0) & (x <= 1))

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        probs = self.probs
        noise = rand(self._shape(sample_shape), dtype=probs.dtype, device=probs.device)
        return (noise < probs).to(probs.dtype)

    def log_prob(self, value: Tensor) -> Tensor:
        self._require("values that are 0 or 1", value, lambda x: (x == 0) | (x == 1))
        logits, value = broadcast_all(self.logits, value)
        return -binary_cross_entropy_with_logits(logits, value, reduction="none")

    def entropy(self) -> Tensor:
        return binary_cross_entropy_with_logits(self.logits, self.probs, reduction="none")

    @property
    def mean(self) -> Tensor:
        return self.probs

    @property
    def variance(self) -> Tensor:
        return self.probs * (1 - self.probs)
