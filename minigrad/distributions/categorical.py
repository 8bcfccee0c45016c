"""The categorical distribution."""

import math
from collections.abc import Sequence

import numpy as np

from minigrad.distributions.distribution import (
    Distribution,
    broadcast_all,
    clamp_probs,
    require_one,
)
from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.ops.creation import tensor
from minigrad.ops.random import stream
from minigrad.runtime import backend
from minigrad.runtime.errors import ShapeError


class Categorical(Distribution):
    """A die: index `k` has probability `probs[..., k]`, which is `softmax(logits)`.

    `probs` may be any weights. They are divided by their sum.

    >>> mg.distributions.Categorical(mg.tensor([[0.0, 3.0], [1.0, 0.0]])).sample()
    tensor([1, 0])
    """

    _parameters = ("probs",)

    def __init__(
        self,
        probs: Tensor | None = None,
        logits: Tensor | None = None,
        validate_args: bool | None = None,
    ) -> None:
        require_one(probs, logits)
        given: Tensor = logits if probs is None else probs  # type: ignore[assignment]
        require_tensor("Categorical", given)
        if given.ndim == 0:
            raise ShapeError("Categorical needs a last axis, with a number for each choice.")
        super().__init__(given.shape[:-1], (), validate_args)
        if probs is None:
            self.logits = given - given.logsumexp(-1, keepdim=True)
            self.probs = self.logits.softmax(-1)
        else:
            self._require("probs of 0 or more (are these logits=?)", given, lambda x: x >= 0)
            self.probs = given / given.sum(-1, keepdim=True)
            self.logits = clamp_probs(self.probs).log()
        self._require("a choice that is possible", given, lambda _: self.probs.sum(-1) > 0)

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Lay the probabilities end to end, and see in which one a random point falls."""
        ends = backend.to_host(self.probs.array).cumsum(-1, dtype=np.float64)
        points = stream(None).random((*self._shape(sample_shape), 1)) * ends[..., -1:]
        return tensor((ends[..., :-1] <= points).sum(-1, np.int64), device=self.probs.device)

    def log_prob(self, value: Tensor) -> Tensor:
        count = self.probs.shape[-1]
        rule = f"whole numbers from 0 to {count - 1}"
        self._require(rule, value, lambda x: (x >= 0) & (x < count) & (x % 1 == 0))
        index, logits = broadcast_all(value.long().unsqueeze(-1), self.logits)
        return logits.gather(-1, index[..., :1]).squeeze(-1)

    def entropy(self) -> Tensor:
        # An impossible choice adds nothing, where 0 * -inf would be NaN.
        return -(self.probs * self.logits.masked_fill(self.logits == -math.inf, 0)).sum(-1)

    @property
    def mode(self) -> Tensor:
        """The most likely index."""
        return self.probs.argmax(-1)
