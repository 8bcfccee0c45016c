"""The multinomial distribution."""

import math
from collections.abc import Sequence

import numpy as np

from minigrad.distributions.categorical import Categorical
from minigrad.distributions.distribution import Distribution
from minigrad.engine.tensor import Tensor
from minigrad.ops.creation import tensor
from minigrad.ops.piecewise import where
from minigrad.ops.random import stream
from minigrad.runtime import backend


class Multinomial(Distribution):
    """How often each face comes up in `total_count` throws of a `Categorical` die.

    >>> mg.distributions.Multinomial(10, mg.tensor([0.0, 1.0])).sample()
    tensor([ 0., 10.])
    """

    _parameters = ("probs",)

    def __init__(
        self,
        total_count: int = 1,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        die = Categorical(probs, logits, validate_args)
        self.total_count, self.probs, self.logits = total_count, die.probs, die.logits
        super().__init__(die.batch_shape, die.probs.shape[-1:], validate_args)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        probs = backend.to_host(self.probs.array).astype(np.float64)
        probs /= probs.sum(-1, keepdims=True)
        counts = stream(None).multinomial(self.total_count, probs, self._shape(sample_shape)[:-1])
        return tensor(counts, dtype=self.probs.dtype, device=self.probs.device)

    def log_prob(self, value: Tensor) -> Tensor:
        """The counts are data, so the number of orders in which they can arise has no gradient."""
        rule = f"counts that add up to {self.total_count} at most"
        self._require(rule, value, lambda x: (x >= 0).all(-1) & (x.sum(-1) <= self.total_count))
        log_factorial = np.vectorize(lambda n: math.lgamma(n + 1), otypes=[float])
        counts = backend.to_host(value.array)
        orders = log_factorial(counts.sum(-1)) - log_factorial(counts).sum(-1)
        one_order = (value * where(value == 0, 0, self.logits)).sum(-1)
        return one_order + tensor(orders, dtype=one_order.dtype, device=one_order.device)

    @property
    def mean(self) -> Tensor:
        return self.total_count * self.probs

    @property
    def variance(self) -> Tensor:
        return self.total_count * self.probs * (1 - self.probs)
