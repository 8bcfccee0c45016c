"""What all distributions share."""

from collections.abc import Callable, Sequence
from typing import Any

import numpy as np

from minigrad.engine.tensor import Size, Tensor, require_tensor
from minigrad.ops.creation import tensor
from minigrad.runtime.errors import ShapeError
from minigrad.runtime.grad_mode import no_grad


class Distribution:
    """A batch of distributions. Samples have the shape `sample_shape + batch_shape + event_shape`.

    Parameters and values are checked unless `validate_args=False`. On a GPU, a check is a wait.
    """

    has_rsample = False
    _validate_args = True
    _parameters: tuple[str, ...] = ()

    def __init__(
        self,
        batch_shape: Sequence[int] = (),
        event_shape: Sequence[int] = (),
        validate_args: bool | None = None,
    ) -> None:
        self.batch_shape, self.event_shape = Size(batch_shape), Size(event_shape)
        if validate_args is not None:
            self._validate_args = validate_args

    @staticmethod
    def set_default_validate_args(value: bool) -> None:
        """Turn the checks on or off for every distribution that does not say."""
        Distribution._validate_args = value

    def sample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draw values, outside the graph."""
        with no_grad():
            return self.rsample(sample_shape)

    def rsample(self, sample_shape: Sequence[int] = ()) -> Tensor:
        """Draw values as a function of the parameters and of noise, so that gradients flow."""
        raise NotImplementedError(
            f"a sample of {type(self).__name__} is no smooth function of its parameters. "
            "Use sample(), and take the gradient of log_prob() of that."
        )

    def log_prob(self, value: Tensor) -> Tensor:
        """The logarithm of the probability, or of the density, at each value."""
        raise NotImplementedError(f"{type(self).__name__} has no log_prob.")

    def entropy(self) -> Tensor:
        """The mean of `-log_prob` over the distribution, in nats."""
        raise NotImplementedError(f"{type(self).__name__} has no entropy.")

    def perplexity(self) -> Tensor:
        """`exp(entropy)`: among how many equally likely values it would be as uncertain."""
        return self.entropy().exp()

    @property
    def mean(self) -> Tensor:
        """The expected value."""
        raise NotImplementedError(f"{type(self).__name__} has no mean.")

    @property
    def variance(self) -> Tensor:
        """The expected squared distance from the mean."""
        raise NotImplementedError(f"{type(self).__name__} has no variance.")

    @property
    def stddev(self) -> Tensor:
        """The standard deviation."""
        return self.variance.sqrt()

    def _shape(self, sample_shape: Sequence[int]) -> tuple[int, ...]:
        if isinstance(sample_shape, int):
            raise TypeError(f"sample takes a shape: write sample(({sample_shape},)).")
        return (*sample_shape, *self.batch_shape, *self.event_shape)

    def _require(self, rule: str, x: Tensor, holds: Callable[[Tensor], Tensor]) -> None:
        require_tensor(type(self).__name__, x)
        if self._validate_args and not (valid := holds(x.detach())).all():
            wrong = x.detach().expand(*valid.shape, *x.shape[valid.ndim :])[~valid][0]
            hint = " A NaN usually means that training diverged." if wrong.isnan().any() else ""
            raise ValueError(f"{type(self).__name__} needs {rule}, and got {wrong.tolist()}.{hint}")

    def __repr__(self) -> str:
        values = {name: getattr(self, name) for name in self._parameters}
        shown = (f"{name}: {x.item() if x.numel() == 1 else x.shape}" for name, x in values.items())
        return f"{type(self).__name__}({', '.join(shown)})"


def broadcast_all(*values: Any) -> list[Tensor]:
    """Tensors of one shape. Numbers take the dtype and the device of the first tensor."""
    first = next((x for x in values if isinstance(x, Tensor)), tensor(0.0))
    dtype = first.dtype if first.is_floating_point() else "float32"
    tensors = [
        x if isinstance(x, Tensor) else tensor(x, dtype=dtype, device=first.device) for x in values
    ]
    shapes = [x.shape for x in tensors]
    try:
        shape = np.broadcast_shapes(*shapes)
    except ValueError:
        raise ShapeError(f"cannot broadcast {' and '.join(map(str, shapes))} together.") from None
    return [x if x.shape == shape else x.expand(shape) for x in tensors]


def require_one(probs: object, logits: object) -> None:
    if (probs is None) == (logits is None):
        raise ValueError("give either probs or logits, and not both.")


def clamp_probs(probs: Tensor) -> Tensor:
    """Keep clear of 0 and 1, so that logarithms stay finite."""
    eps = float(np.finfo(probs.dtype).eps)
    return probs.clamp(eps, 1 - eps)
