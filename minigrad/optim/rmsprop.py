"""RMSprop, from Tieleman and Hinton (2012), with the centering and momentum of Graves (2013)."""

from typing import Unpack

from minigrad.optim.elementwise import ElementwiseOptimizer, Hints, sqrt
from minigrad.optim.optimizer import Group, Params
from minigrad.runtime.backend import Array


class RMSprop(ElementwiseOptimizer):
    """Divide each gradient by its recent size. Unlike in Adagrad, old gradients are forgotten.

    >>> w = mg.tensor([1.0, -2.0], requires_grad=True)
    >>> (w * w).sum().backward()
    >>> optim.RMSprop([w], lr=0.01).step()
    >>> w
    tensor([ 0.9000, -1.9000], requires_grad=True)
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        alpha: float = 0.99,
        eps: float = 1e-8,
        weight_decay: float = 0,
        momentum: float = 0,
        centered: bool = False,
        *,
        maximize: bool = False,
        **hints: Unpack[Hints],
    ) -> None:
        super().__init__(
            params,
            hints,
            lr=lr,
            alpha=alpha,
            eps=eps,
            weight_decay=weight_decay,
            momentum=momentum,
            centered=centered,
            maximize=maximize,
        )

    def _memory(self, group: Group) -> dict[str, str]:
        memory = {"v": "square_avg"}
        if group["momentum"]:
            memory["b"] = "momentum_buffer"
        if group["centered"]:
            memory["m"] = "grad_avg"
        return memory

    @staticmethod
    def _update(
        w: Array,
        g: Array,
        v: Array,
        m: Array,
        b: Array,
        t: int,
        lr: float,
        alpha: float,
        eps: float,
        weight_decay: float,
        momentum: float,
        centered: bool,
        maximize: bool,
    ) -> None:
        if maximize:
            g = -g  # gradient, turned uphill
        if weight_decay:
            g = g + weight_decay * w  # gradient with weight decay
        v[...] = alpha * v + (1 - alpha) * g**2  # mean square of the gradient
        if centered:
            m[...] = alpha * m + (1 - alpha) * g  # mean of the gradient
            v = v - m**2  # variance of the gradient
        if momentum:
            b[...] = momentum * b + g / (sqrt(v) + eps)  # velocity
            step = lr * b  # step
        else:
            rate = lr / (sqrt(v) + eps)  # effective rate
            step = rate * g  # step
        w -= step  # new weight
