"""Probability distributions to sample from and to differentiate, as in `torch.distributions`."""

from minigrad.distributions.bernoulli import Bernoulli as Bernoulli
from minigrad.distributions.categorical import Categorical as Categorical
from minigrad.distributions.distribution import Distribution as Distribution
from minigrad.distributions.independent import Independent as Independent
from minigrad.distributions.kl import kl_divergence as kl_divergence
from minigrad.distributions.kl import register_kl as register_kl
from minigrad.distributions.multinomial import Multinomial as Multinomial
from minigrad.distributions.normal import Normal as Normal
from minigrad.distributions.uniform import Uniform as Uniform
from minigrad.runtime import exports, pytorch_names

exports.set_all(globals())
__getattr__ = pytorch_names.module_getattr("torch.distributions")
