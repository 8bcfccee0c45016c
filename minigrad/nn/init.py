"""Initial weights. Each function fills a tensor in place, outside the graph, and returns it.

A sum of `n` independent terms has `n` times their variance. So weights with a variance of about
`1 / n` keep the signal from growing or dying out on its way through the layers. `n` is the fan-in
for the forward pass and the fan-out for the backward pass.
"""

import math
import statistics

import numpy as np

from minigrad.engine.operands import require_floats
from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.nn import checks
from minigrad.ops import creation, random
from minigrad.ops.random import Generator
from minigrad.runtime import pytorch_names
from minigrad.runtime.errors import DTypeError, ShapeError
from minigrad.runtime.grad_mode import no_grad
from minigrad.runtime.provenance import describe

__all__ = [
    "calculate_gain",
    "constant_",
    "eye_",
    "kaiming_normal_",
    "kaiming_uniform_",
    "normal_",
    "ones_",
    "orthogonal_",
    "trunc_normal_",
    "uniform_",
    "xavier_normal_",
    "xavier_uniform_",
    "zeros_",
]

__getattr__ = pytorch_names.module_getattr("torch.nn.init")

_LINEAR = ("linear", *(f"conv{kind}{n}d" for kind in ("", "_transpose") for n in (1, 2, 3)))
_GAINS = dict.fromkeys(_LINEAR, 1.0) | {"sigmoid": 1.0, "tanh": 5 / 3, "relu": 2**0.5, "selu": 0.75}


def calculate_gain(nonlinearity: str, param: float | None = None) -> float:
    """The factor that makes up for how much an activation shrinks its input.

    `param` is the slope of `"leaky_relu"`.

    >>> nn.init.calculate_gain("relu") ** 2  # it zeroes half of its inputs
    2.0000...
    """
    if checks.one_of("nonlinearity", nonlinearity, [*_GAINS, "leaky_relu"]) == "leaky_relu":
        return math.sqrt(2 / (1 + (0.01 if param is None else param) ** 2))
    return _GAINS[nonlinearity]


@no_grad
def constant_(tensor: Tensor, val: float) -> Tensor:
    """Fill with one value.

    >>> nn.init.constant_(mg.empty(2), 0.5)
    tensor([0.5000, 0.5000])
    """
    if tensor is None:
        raise DTypeError("cannot fill None. A layer with bias=False has None as its bias.")
    require_tensor("constant_", tensor)
    return tensor.fill_(val)


def zeros_(tensor: Tensor) -> Tensor:
    """Fill with zeros.

    >>> nn.init.zeros_(mg.empty(2))
    tensor([0., 0.])
    """
    return constant_(tensor, 0)


def ones_(tensor: Tensor) -> Tensor:
    """Fill with ones.

    >>> nn.init.ones_(mg.empty(2))
    tensor([1., 1.])
    """
    return constant_(tensor, 1)


@no_grad
def eye_(tensor: Tensor) -> Tensor:
    """Fill a matrix with ones on its diagonal and zeros elsewhere.

    >>> nn.init.eye_(mg.empty(1, 2))
    tensor([[1., 0.]])
    """
    require_tensor("eye_", tensor)
    if tensor.ndim != 2:
        raise ShapeError(f"eye_ fills a matrix, and got {describe(tensor)}.")
    return tensor.copy_(creation.eye(tensor.shape[0], tensor.shape[1]))


@no_grad
def uniform_(
    tensor: Tensor, a: float = 0.0, b: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Fill with numbers spread evenly from `a` up to `b`.

    >>> bool(nn.init.uniform_(mg.empty(9), -0.1, 0.1).abs().max() <= 0.1)
    True
    """
    require_floats("uniform_", tensor)
    return tensor.uniform_(a, b, generator=generator)


@no_grad
def normal_(
    tensor: Tensor, mean: float = 0.0, std: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Fill with numbers from a normal distribution.

    >>> round(nn.init.normal_(mg.empty(10_000), std=0.02).std().item(), 2)
    0.02
    """
    require_floats("normal_", tensor)
    return tensor.normal_(mean, std, generator=generator)


@no_grad
def trunc_normal_(
    tensor: Tensor,
    mean: float = 0.0,
    std: float = 1.0,
    a: float = -2.0,
    b: float = 2.0,
    generator: Generator | None = None,
) -> Tensor:
    """Fill with numbers from the part of a normal distribution that lies between `a` and `b`.

    >>> bool(nn.init.trunc_normal_(mg.empty(999)).abs().max() <= 2)
    True
    """
    require_floats("trunc_normal_", tensor)
    normal = statistics.NormalDist(mean, std)
    if normal.cdf(b) - normal.cdf(a) < 0.01:
        raise ValueError(
            f"trunc_normal_ needs at least 1% of the distribution between a={a} and b={b}. "
            f"They are values, not multiples of std={std}."
        )
    values = np.full(tensor.shape, np.nan)
    while (outside := ~((a <= values) & (values <= b))).any():  # draw those again
        values[outside] = random.stream(generator).normal(mean, std, outside.sum())
    return tensor.copy_(creation.tensor(values, dtype=tensor.dtype))


def _fans(tensor: Tensor) -> dict[str, int]:
    """How many inputs feed one output, and how many outputs one input feeds."""
    require_floats("an initializer", tensor)
    if tensor.ndim < 2:
        raise ShapeError(
            f"{describe(tensor)} has no fan-in or fan-out: that takes a weight with at least 2 "
            "axes. For a bias, use zeros_."
        )
    outputs, inputs, *kernel = tensor.shape
    window = math.prod(kernel)
    return {"fan_in": max(inputs * window, 1), "fan_out": max(outputs * window, 1)}


def _xavier_std(tensor: Tensor, gain: float) -> float:
    return gain * math.sqrt(2 / sum(_fans(tensor).values()))


def _kaiming_std(tensor: Tensor, a: float, mode: str, nonlinearity: str) -> float:
    fans = _fans(tensor)
    fan = fans[checks.one_of("mode", str(mode).lower(), fans)]
    return calculate_gain(nonlinearity, a) / math.sqrt(fan)


def _uniform_with_std(tensor: Tensor, std: float, generator: Generator | None) -> Tensor:
    bound = math.sqrt(3) * std
    return uniform_(tensor, -bound, bound, generator)


def xavier_uniform_(
    tensor: Tensor, gain: float = 1.0, generator: Generator | None = None
) -> Tensor:
    """Uniform, with variance `gain² * 2 / (fan_in + fan_out)` (Glorot and Bengio, 2010).

    >>> round(nn.init.xavier_uniform_(mg.empty(100, 100)).var().item(), 2)
    0.01
    """
    return _uniform_with_std(tensor, _xavier_std(tensor, gain), generator)


def xavier_normal_(tensor: Tensor, gain: float = 1.0, generator: Generator | None = None) -> Tensor:
    """Normal, with the variance of `xavier_uniform_`.

    >>> round(nn.init.xavier_normal_(mg.empty(100, 100)).var().item(), 2)
    0.01
    """
    return normal_(tensor, 0.0, _xavier_std(tensor, gain), generator)


def kaiming_uniform_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Uniform, with variance `gain² / fan`: for ReLU, `2 / fan_in` (He et al., 2015).

    `a` is the slope of the leaky ReLU that follows.

    >>> round(nn.init.kaiming_uniform_(mg.empty(100, 100)).var().item(), 2)
    0.02
    """
    return _uniform_with_std(tensor, _kaiming_std(tensor, a, mode, nonlinearity), generator)


def kaiming_normal_(
    tensor: Tensor,
    a: float = 0,
    mode: str = "fan_in",
    nonlinearity: str = "leaky_relu",
    generator: Generator | None = None,
) -> Tensor:
    """Normal, with the variance of `kaiming_uniform_`.

    >>> round(nn.init.kaiming_normal_(mg.empty(100, 100)).var().item(), 2)
    0.02
    """
    return normal_(tensor, 0.0, _kaiming_std(tensor, a, mode, nonlinearity), generator)


@no_grad
def orthogonal_(tensor: Tensor, gain: float = 1, generator: Generator | None = None) -> Tensor:
    """A random matrix that keeps lengths, times `gain` (Saxe et al., 2014).

    Its rows are orthonormal, or its columns if they are fewer. Further axes count as columns.

    >>> w = nn.init.orthogonal_(mg.empty(2, 5))
    >>> mg.allclose(w @ w.T, mg.eye(2), atol=1e-6)
    True
    """
    require_floats("orthogonal_", tensor)
    if tensor.ndim < 2:
        raise ShapeError(f"orthogonal_ needs at least 2 axes, and got {describe(tensor)}.")
    rows, columns = len(tensor), math.prod(tensor.shape[1:])
    tall = random.stream(generator).standard_normal((max(rows, columns), min(rows, columns)))
    q, r = np.linalg.qr(tall)
    q *= np.sign(np.diag(r))  # QR's own choice of signs would favour some matrices
    matrix = gain * (q if rows >= columns else q.T)
    return tensor.copy_(creation.tensor(matrix.reshape(tensor.shape), dtype=tensor.dtype))


# PyTorch's older spellings, which also work in place
constant, eye, normal, uniform, orthogonal = constant_, eye_, normal_, uniform_, orthogonal_
xavier_normal, xavier_uniform = xavier_normal_, xavier_uniform_
kaiming_normal, kaiming_uniform = kaiming_normal_, kaiming_uniform_
