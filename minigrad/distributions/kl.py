"""The Kullback-Leibler divergence, for the pairs of distributions that have a formula."""

import itertools
import math
from collections.abc import Callable
from typing import Any

from minigrad.distributions.bernoulli import Bernoulli
from minigrad.distributions.categorical import Categorical
from minigrad.distributions.distribution import Distribution
from minigrad.distributions.independent import Independent
from minigrad.distributions.normal import Normal
from minigrad.distributions.uniform import Uniform
from minigrad.engine.tensor import Tensor
from minigrad.nn.activations import logsigmoid
from minigrad.ops.piecewise import where

Formula = Callable[[Any, Any], Tensor]
FORMULAS: dict[tuple[type, type], Formula] = {}


def kl_divergence(p: Distribution, q: Distribution) -> Tensor:
    """The mean of `p.log_prob(x) - q.log_prob(x)` over samples `x` of `p`.

    >>> from minigrad.distributions import Normal, kl_divergence
    >>> kl_divergence(Normal(2.0, 1.0), Normal(0.0, 1.0))
    tensor(2.)
    """
    for pair in itertools.product(type(p).__mro__, type(q).__mro__):
        if pair in FORMULAS:
            return FORMULAS[pair](p, q)
    raise NotImplementedError(
        f"minigrad has no formula for the divergence of {type(p).__name__} from "
        f"{type(q).__name__}. Estimate it with samples x of p: p.log_prob(x) - q.log_prob(x)."
    )


def register_kl(type_p: type, type_q: type) -> Callable[[Formula], Formula]:
    """A decorator that gives `kl_divergence` the formula for a pair of classes."""

    def register(formula: Formula) -> Formula:
        FORMULAS[type_p, type_q] = formula
        return formula

    return register


@register_kl(Normal, Normal)
def _normals(p: Normal, q: Normal) -> Tensor:
    ratio = (p.scale / q.scale) ** 2
    return (ratio + ((p.loc - q.loc) / q.scale) ** 2 - 1 - ratio.log()) / 2


@register_kl(Uniform, Uniform)
def _uniforms(p: Uniform, q: Uniform) -> Tensor:
    return where((q.low <= p.low) & (p.high <= q.high), q.entropy() - p.entropy(), math.inf)


@register_kl(Uniform, Normal)
def _uniform_normal(p: Uniform, q: Normal) -> Tensor:
    return p.variance / (2 * q.variance) - q.log_prob(p.mean) - p.entropy()


def _term(p: Tensor, q: Tensor, log_ratio: Tensor) -> Tensor:
    """`p * log(p / q)`, which is 0 where p is, and else infinite where q is 0."""
    finite = p * where((p == 0) | (q == 0), 0, log_ratio)
    return where((q == 0) & (p > 0), math.inf, finite)


@register_kl(Bernoulli, Bernoulli)
def _bernoullis(p: Bernoulli, q: Bernoulli) -> Tensor:
    heads = _term(p.probs, q.probs, logsigmoid(p.logits) - logsigmoid(q.logits))
    return heads + _term(1 - p.probs, 1 - q.probs, logsigmoid(-p.logits) - logsigmoid(-q.logits))


@register_kl(Categorical, Categorical)
def _categoricals(p: Categorical, q: Categorical) -> Tensor:
    return _term(p.probs, q.probs, p.logits - q.logits).sum(-1)


@register_kl(Independent, Independent)
def _independents(p: Independent, q: Independent) -> Tensor:
    if p.reinterpreted_batch_ndims != q.reinterpreted_batch_ndims:
        raise ValueError(f"{p} and {q} must take the same number of axes as one event.")
    return p._sum(kl_divergence(p.base_dist, q.base_dist))
