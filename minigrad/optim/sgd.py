"""Stochastic gradient descent, with momentum as in Sutskever et al. (2013)."""

from typing import Unpack

from minigrad.optim.elementwise import ElementwiseOptimizer, Hints
from minigrad.optim.optimizer import Group, Params
from minigrad.runtime.backend import Array


class SGD(ElementwiseOptimizer):
    """Step against the gradient. With `momentum`, keep a share of the earlier steps' speed.

    >>> w = mg.tensor([1.0, -2.0], requires_grad=True)
    >>> (w * w).sum().backward()
    >>> optim.SGD([w], lr=0.1).step()
    >>> w
    tensor([ 0.8000, -1.6000], requires_grad=True)
    """

    _counts_steps = False

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        momentum: float = 0,
        dampening: float = 0,
        weight_decay: float = 0,
        nesterov: bool = False,
        *,
        maximize: bool = False,
        **hints: Unpack[Hints],
    ) -> None:
        if nesterov and (momentum <= 0 or dampening != 0):
            raise ValueError("nesterov=True needs a momentum, such as 0.9, and no dampening.")
        super().__init__(
            params,
            hints,
            lr=lr,
            momentum=momentum,
            dampening=dampening,
            weight_decay=weight_decay,
            nesterov=nesterov,
            maximize=maximize,
        )

    def _memory(self, group: Group) -> dict[str, str]:
        return {"b": "momentum_buffer"} if group["momentum"] else {}

    @staticmethod
    def _update(
        w: Array,
        g: Array,
        b: Array,
        t: int,
        lr: float,
        momentum: float,
        dampening: float,
        weight_decay: float,
        nesterov: bool,
        maximize: bool,
    ) -> None:
        if maximize:
            g = -g  # gradient, turned uphill
        if weight_decay:
            g = g + weight_decay * w  # gradient with weight decay
        if momentum:
            if t == 1:
                b[...] = g  # velocity
            elif dampening:
                b[...] = momentum * b + (1 - dampening) * g  # velocity
            else:
                b[...] = momentum * b + g  # velocity
        if momentum and nesterov:
            step = lr * (g + momentum * b)  # step, looking ahead
        elif momentum:
            step = lr * b  # step
        else:
            step = lr * g  # step
        w -= step  # new weight
