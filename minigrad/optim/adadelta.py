"""Adadelta, from Zeiler (2012)."""

from typing import Unpack

from minigrad.optim.elementwise import ElementwiseOptimizer, Hints, sqrt
from minigrad.optim.optimizer import Group, Params
from minigrad.runtime.backend import Array


class Adadelta(ElementwiseOptimizer):
    """Like RMSprop, but the recent size of the steps takes the place of a learning rate.

    >>> w = mg.tensor([1.0, -2.0], requires_grad=True)
    >>> (w * w).sum().backward()
    >>> optim.Adadelta([w]).step()
    >>> w
    tensor([ 0.9968, -1.9968], requires_grad=True)
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1.0,
        rho: float = 0.9,
        eps: float = 1e-6,
        weight_decay: float = 0,
        *,
        maximize: bool = False,
        **hints: Unpack[Hints],
    ) -> None:
        super().__init__(
            params, hints, lr=lr, rho=rho, eps=eps, weight_decay=weight_decay, maximize=maximize
        )

    def _memory(self, group: Group) -> dict[str, str]:
        return {"v": "square_avg", "u": "acc_delta"}

    @staticmethod
    def _update(
        w: Array,
        g: Array,
        v: Array,
        u: Array,
        t: int,
        lr: float,
        rho: float,
        eps: float,
        weight_decay: float,
        maximize: bool,
    ) -> None:
        if maximize:
            g = -g  # gradient, turned uphill
        if weight_decay:
            g = g + weight_decay * w  # gradient with weight decay
        v[...] = rho * v + (1 - rho) * g**2  # mean square of the gradient
        rate = sqrt(u + eps) / sqrt(v + eps)  # effective rate
        delta = rate * g  # update
        u[...] = rho * u + (1 - rho) * delta**2  # mean square of the update
        step = lr * delta  # step
        w -= step  # new weight
