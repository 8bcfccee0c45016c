"""Several distributions as one."""

from collections.abc import Sequence

from minigrad.distributions.distribution import Distribution
from minigrad.engine.tensor import Tensor


class Independent(Distribution):
    """Take the last axes of a batch as one event, whose log-probability is their sum.

    >>> pixels = mg.distributions.Bernoulli(mg.full((5, 784), 0.5))
    >>> mg.distributions.Independent(pixels, 1).entropy().shape
    (5,)
    """

    def __init__(
        self,
        base_distribution: Distribution,
        reinterpreted_batch_ndims: int,
        validate_args: bool | None = None,
    ) -> None:
        self.base_dist = base = base_distribution
        self.reinterpreted_batch_ndims = count = reinterpreted_batch_ndims
        self.has_rsample, kept = base.has_rsample, len(base.batch_shape) - count
        if not 0 <= kept <= len(base.batch_shape):
            raise ValueError(f"cannot take {count} axes from the batch shape {base.batch_shape}.")
        event_shape = base.batch_shape[kept:] + base.event_shape
        super().__init__(base.batch_shape[:kept], event_shape, validate_args)

    def _sum(self, x: Tensor) -> Tensor:
        count = self.reinterpreted_batch_ndims
        return x.sum(tuple(range(-count, 0))) if count else x

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.base_dist.sample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        return self.base_dist.rsample(sample_shape)

    def log_prob(self, value: Tensor) -> Tensor:
        return self._sum(self.base_dist.log_prob(value))

    def entropy(self) -> Tensor:
        return self._sum(self.base_dist.entropy())

    @property
    def mean(self) -> Tensor:
        return self.base_dist.mean

    @property
    def variance(self) -> Tensor:
        return self.base_dist.variance

    def __repr__(self) -> str:
        return f"Independent({self.base_dist}, {self.reinterpreted_batch_ndims})"
