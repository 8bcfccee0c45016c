"""Adam, from Kingma and Ba (2015), and AdamW, from Loshchilov and Hutter (2019)."""

from typing import Unpack

from minigrad.optim.elementwise import ElementwiseOptimizer, Hints, maximum, sqrt
from minigrad.optim.optimizer import Group, Params
from minigrad.runtime.backend import Array


class Adam(ElementwiseOptimizer):
    """Momentum and RMSprop together. Both averages start at zero, which is corrected for.

    `amsgrad` (Reddi et al., 2018) divides by the largest second moment so far.

    >>> w = mg.tensor([1.0, -2.0], requires_grad=True)
    >>> (w * w).sum().backward()
    >>> optim.Adam([w], lr=0.1).step()
    >>> w
    tensor([ 0.9000, -1.9000], requires_grad=True)
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 0,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        decoupled_weight_decay: bool = False,
        **hints: Unpack[Hints],
    ) -> None:
        super().__init__(
            params,
            hints,
            lr=lr,
            betas=betas,
            eps=eps,
            weight_decay=weight_decay,
            amsgrad=amsgrad,
            maximize=maximize,
            decoupled_weight_decay=decoupled_weight_decay,
        )

    def _memory(self, group: Group) -> dict[str, str]:
        memory = {"m": "exp_avg", "v": "exp_avg_sq"}
        if group["amsgrad"]:
            memory["v_max"] = "max_exp_avg_sq"
        return memory

    @staticmethod
    def _update(
        w: Array,
        g: Array,
        m: Array,
        v: Array,
        v_max: Array,
        t: int,
        lr: float,
        beta1: float,
        beta2: float,
        eps: float,
        weight_decay: float,
        decoupled_weight_decay: bool,
        amsgrad: bool,
        maximize: bool,
    ) -> None:
        if maximize:
            g = -g  # gradient, turned uphill
        if weight_decay and decoupled_weight_decay:
            w *= 1 - lr * weight_decay  # weight after weight decay
        elif weight_decay:
            g = g + weight_decay * w  # gradient with weight decay
        m[...] = beta1 * m + (1 - beta1) * g  # first moment
        v[...] = beta2 * v + (1 - beta2) * g**2  # second moment
        m_hat = m / (1 - beta1**t)  # bias-corrected first moment
        if amsgrad:
            v_max[...] = maximum(v_max, v)  # largest second moment
            v_hat = v_max / (1 - beta2**t)  # bias-corrected second moment
        else:
            v_hat = v / (1 - beta2**t)  # bias-corrected second moment
        rate = lr / (sqrt(v_hat) + eps)  # effective rate
        step = rate * m_hat  # step
        w -= step  # new weight


class AdamW(Adam):
    """Adam whose weight decay shrinks the weights directly, and stays out of the moments.

    >>> w = mg.tensor([1.0, -2.0], requires_grad=True)
    >>> (w * w).sum().backward()
    >>> optim.AdamW([w], lr=0.1, weight_decay=0.5).step()
    >>> w
    tensor([ 0.8500, -1.8000], requires_grad=True)
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1e-3,
        betas: tuple[float, float] = (0.9, 0.999),
        eps: float = 1e-8,
        weight_decay: float = 1e-2,
        amsgrad: bool = False,
        *,
        maximize: bool = False,
        **hints: Unpack[Hints],
    ) -> None:
        super().__init__(
            params,
            lr,
            betas,
            eps,
            weight_decay,
            amsgrad,
            maximize=maximize,
            decoupled_weight_decay=True,
            **hints,
        )

    def _options(self, group: Group) -> Group:
        # Even with options that were loaded from a plain Adam.
        return super()._options(group | {"decoupled_weight_decay": True})
