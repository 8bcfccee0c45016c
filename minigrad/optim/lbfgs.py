"""L-BFGS: Newton's method, with a Hessian that is estimated from the latest steps."""

import functools
from collections.abc import Callable
from typing import Any

from minigrad.engine.tensor import Tensor
from minigrad.ops.creation import zeros_like
from minigrad.ops.joining import cat
from minigrad.optim.line_search import Trial, strong_wolfe
from minigrad.optim.optimizer import Group, Optimizer, Params
from minigrad.runtime.grad_mode import enable_grad, no_grad


class LBFGS(Optimizer):
    """For small, smooth problems whose whole data fits one batch (Liu and Nocedal, 1989).

    One `step(closure)` makes up to `max_iter` moves, and calls the closure again after each.
    With `line_search_fn="strong_wolfe"`, it searches for the length of each move.

    >>> w = mg.tensor([5.0], requires_grad=True)
    >>> optimizer = optim.LBFGS([w])
    >>> def closure():
    ...     optimizer.zero_grad()
    ...     loss = ((w - 2) ** 2).sum()
    ...     loss.backward()
    ...     return loss
    >>> optimizer.step(closure).item(), w.item()
    (9.0, 2.0)
    """

    def __init__(
        self,
        params: Params,
        lr: float = 1,
        max_iter: int = 20,
        max_eval: int | None = None,
        tolerance_grad: float = 1e-7,
        tolerance_change: float = 1e-9,
        history_size: int = 100,
        line_search_fn: str | None = None,
    ) -> None:
        options = {
            "lr": lr,
            "max_iter": max_iter,
            "max_eval": max_iter * 5 // 4 if max_eval is None else max_eval,
            "tolerance_grad": tolerance_grad,
            "tolerance_change": tolerance_change,
            "history_size": history_size,
            "line_search_fn": line_search_fn,
        }
        super().__init__(params, options)

    def _check_options(self, group: Group) -> None:
        if self.param_groups:
            raise ValueError("LBFGS treats all parameters as one vector, so it takes one group.")
        if not group["lr"] >= 0:
            raise ValueError(f"lr must be at least 0, not {group['lr']}.")
        if group["line_search_fn"] not in (None, "strong_wolfe"):
            raise ValueError(
                f"line_search_fn is None or 'strong_wolfe', not {group['line_search_fn']!r}."
            )

    @no_grad()
    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Move downhill, and return the loss from before."""
        if closure is None:
            raise TypeError(
                "LBFGS computes the loss many times in a step. Pass step() a function that calls "
                "zero_grad(), computes the loss, calls backward() and returns the loss."
            )
        (options,), closure = self.param_groups, enable_grad()(closure)
        state, tolerance = self.state[options["params"][0]], options["tolerance_change"]
        first_loss = closure()
        here, calls = self._trial(0.0, first_loss), 1
        for move in range(1, options["max_iter"] + 1):
            if here.gradient.abs().max() <= options["tolerance_grad"]:
                break
            direction = self._direction(state, here.gradient, options["history_size"])
            length = float(options["lr"])
            if state["n_iter"] == 1:  # nothing is known of the curvature yet
                length *= min(1.0, 1 / here.gradient.abs().sum().item())
            state.update(d=direction, t=length, prev_flat_grad=here.gradient)
            if here.slope(direction) > -tolerance:
                break
            start, before = [parameter.clone() for parameter in self._parameters()], here
            if options["line_search_fn"]:
                measure = functools.partial(self._measure, closure, start, direction)
                budget = options["max_eval"] - calls
                here, count = strong_wolfe(measure, here._replace(t=0.0), direction, length, budget)
                self._move(start, direction, here.t)
                state["t"], calls = here.t, calls + count
            elif move < options["max_iter"]:
                here, calls = self._measure(closure, start, direction, length), calls + 1
            else:
                self._move(start, direction, length)
            is_still = (direction * state["t"]).abs().max() <= tolerance
            if calls >= options["max_eval"] or is_still or abs(here.loss - before.loss) < tolerance:
                break
        return first_loss

    @staticmethod
    def _direction(state: dict[str, Any], gradient: Tensor, history_size: int) -> Tensor:
        """Minus the gradient, times the inverse Hessian that the past moves imply."""
        state["n_iter"] = state.get("n_iter", 0) + 1
        moves, changes = state.setdefault("old_stps", []), state.setdefault("old_dirs", [])
        if state["n_iter"] > 1:
            move, change = state["d"] * state["t"], gradient - state["prev_flat_grad"]
            if change @ move > 1e-10:  # the loss curved upward, as it must for a minimum
                moves[:] = [*moves, move][-history_size:]
                changes[:] = [*changes, change][-history_size:]
        history = [(s, y, 1 / (y @ s)) for s, y in zip(moves, changes, strict=True)]
        direction, shares = -gradient, []
        for s, y, scale in reversed(history):
            shares.append(s @ direction * scale)
            direction = direction - shares[-1] * y
        if history:
            direction = direction * (changes[-1] @ moves[-1] / (changes[-1] @ changes[-1]))
        for s, y, scale in history:
            direction = direction + (shares.pop() - y @ direction * scale) * s
        return direction

    def _move(self, start: list[Tensor], direction: Tensor, length: float) -> None:
        parts = direction.split([x.numel() for x in start])
        for parameter, old, part in zip(self._parameters(), start, parts, strict=True):
            parameter.copy_(old + length * part.reshape(old.shape))

    def _measure(
        self, closure: Callable[[], Any], start: list[Tensor], direction: Tensor, length: float
    ) -> Trial:
        self._move(start, direction, length)
        return self._trial(length, closure())

    def _trial(self, length: float, loss: Any) -> Trial:
        if loss is None:
            raise TypeError("the closure must end with `return loss`.")
        gradients = [zeros_like(x) if x.grad is None else x.grad for x in self._parameters()]
        return Trial(length, float(loss), cat([gradient.flatten() for gradient in gradients]))
