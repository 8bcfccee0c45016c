"""Adagrad, from Duchi, Hazan and Singer (2011)."""

from typing import Unpack

from minigrad.optim.elementwise import ElementwiseOptimizer, Hints, sqrt
from minigrad.optim.optimizer import Group, Params
from minigrad.runtime.backend import Array


class Adagrad(ElementwiseOptimizer):
    """Give each weight a rate of its own, which falls with all the gradient that it has had.

    >>> w = mg.tensor([1.0, -2.0], requires_grad=True)
    >>> (w * w).sum().backward()
    >>> optim.Adagrad([w], lr=0.1).step()
    >>> w
    tensor([ 0.9000, -1.9000], requires_grad=True)
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-2,
        lr_decay: float = 0,
        weight_decay: float = 0,
        initial_accumulator_value: float = 0,
        eps: float = 1e-10,
        *,
        maximize: bool = False,
        **hints: Unpack[Hints],
    ) -> None:
        if not initial_accumulator_value >= 0:
            raise ValueError("initial_accumulator_value is a sum of squares: make it 0 or more.")
        super().__init__(
            params,
            hints,
            lr=lr,
            lr_decay=lr_decay,
            weight_decay=weight_decay,
            initial_accumulator_value=initial_accumulator_value,
            eps=eps,
            maximize=maximize,
        )
        for group in self.param_groups:  # PyTorch's Adagrad has its state from the start
            for parameter in group["params"]:
                self._arrays(parameter, self._memory(group), group)
                self._set_count(parameter, 0)

    def _memory(self, group: Group) -> dict[str, str]:
        return {"s": "sum"}

    def _first_value(self, group: Group) -> float:
        return float(group["initial_accumulator_value"])

    @staticmethod
    def _update(
        w: Array,
        g: Array,
        s: Array,
        t: int,
        lr: float,
        lr_decay: float,
        weight_decay: float,
        eps: float,
        maximize: bool,
    ) -> None:
        if maximize:
            g = -g  # gradient, turned uphill
        if weight_decay:
            g = g + weight_decay * w  # gradient with weight decay
        if lr_decay:
            lr = lr / (1 + (t - 1) * lr_decay)  # decayed learning rate
        s += g**2  # sum of squared gradients
        rate = lr / (sqrt(s) + eps)  # effective rate
        step = rate * g  # step
        w -= step  # new weight
