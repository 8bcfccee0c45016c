"""Gradient clipping, for use between `backward()` and `optimizer.step()`."""

from collections.abc import Iterable

from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.nn import checks
from minigrad.nn.module import Module
from minigrad.ops.creation import tensor
from minigrad.ops.joining import stack
from minigrad.runtime.errors import MinigradError
from minigrad.runtime.grad_mode import no_grad


def _gradients(name: str, parameters: Tensor | Iterable[Tensor]) -> list[Tensor]:
    if isinstance(parameters, Module) or not isinstance(parameters, Iterable):
        raise TypeError(f"{name} takes tensors: pass model.parameters(), with the brackets.")
    tensors = [parameters] if isinstance(parameters, Tensor) else list(parameters)
    if not tensors:
        checks.warn(f"{name} got no parameters. Call model.parameters() anew for each step.")
    for parameter in tensors:
        require_tensor(name, parameter)
    return [parameter.grad for parameter in tensors if parameter.grad is not None]


@no_grad
def clip_grad_norm_(
    parameters: Tensor | Iterable[Tensor],
    max_norm: float,
    norm_type: float | str = 2.0,
    error_if_nonfinite: bool = False,
    foreach: bool | None = None,
) -> Tensor:
    """Shrink all gradients by one factor, so that their total norm is at most `max_norm`.

    The step keeps its direction. The result is the norm before clipping.

    >>> w = mg.zeros(2, requires_grad=True)
    >>> w.grad = mg.tensor([30.0, 40.0])
    >>> nn.utils.clip_grad_norm_(w, 5), w.grad
    (tensor(50.), tensor([3., 4.]))
    """
    gradients, p = _gradients("clip_grad_norm_", parameters), float(norm_type)
    if not gradients:
        return tensor(0.0)
    total = stack([gradient.norm(p).to(gradients[0].device) for gradient in gradients]).norm(p)
    if error_if_nonfinite and not total.isfinite():
        raise MinigradError(
            f"the gradients' norm is {total.item()}, so they cannot be clipped. "
            "mg.autograd.detect_anomaly() finds the op that caused it."
        )
    factor = (max_norm / (total + 1e-6)).clamp(max=1.0)  # an `if` would make a GPU wait
    for gradient in gradients:
        gradient.mul_(factor.to(gradient.device))
    return total


@no_grad
def clip_grad_value_(
    parameters: Tensor | Iterable[Tensor], clip_value: float, foreach: bool | None = None
) -> None:
    """Limit each element of each gradient to between `-clip_value` and `clip_value`.

    >>> w = mg.zeros(2, requires_grad=True)
    >>> w.grad = mg.tensor([-30.0, 1.0])
    >>> nn.utils.clip_grad_value_(w, 5)
    >>> w.grad
    tensor([-5.,  1.])
    """
    for gradient in _gradients("clip_grad_value_", parameters):
        gradient.clamp_(-clip_value, clip_value)
