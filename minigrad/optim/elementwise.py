"""The loop that our optimizers share, so that each needs to state only its algorithm.

All of them treat every weight by itself, and `_update` does so for a whole array at once. As with
a `Rule`, its parameter names say what it needs: the weights `w`, their gradient `g`, the step's
number `t`, the arrays that `_memory` lists, and any option.

The dashboard shows the very lines of `_update`, each with its comment as its name. So they are
plain assignments and `if`s. `m[...] = ` writes into an array that lasts to the next step.
"""

import functools
import inspect
import math
from collections.abc import Callable
from typing import Any, TypedDict

import numpy as np

from minigrad.engine import Tensor
from minigrad.engine.dispatch import find_kernel
from minigrad.optim.optimizer import Group, Optimizer, Params
from minigrad.runtime import backend, dtypes
from minigrad.runtime.backend import Array
from minigrad.runtime.grad_mode import enable_grad
from minigrad.runtime.provenance import describe


class Hints(TypedDict, total=False):
    """PyTorch's choices among its implementations. They change no result here."""

    foreach: bool | None
    fused: bool | None
    capturable: bool
    differentiable: bool


def sqrt(a: Array) -> Array:
    return backend.xp(a).sqrt(a)


def maximum(a: Array, b: Array) -> Array:
    return backend.xp(a, b).maximum(a, b)


class ElementwiseOptimizer(Optimizer):
    """An optimizer whose whole algorithm is `_update`."""

    _update: Callable[..., None]
    _counts_steps = True

    def __init__(self, params: Params, hints: Hints, **defaults: Any) -> None:
        if unknown := hints.keys() - Hints.__annotations__:
            raise TypeError(
                f"{type(self).__name__} has no option {unknown.pop()!r}. "
                f"Its options are {', '.join(defaults)}."
            )
        if hints.get("differentiable"):
            raise NotImplementedError(
                "minigrad's optimizers record no graph. To differentiate through a step, write "
                "it out: w - lr * mg.autograd.grad(loss, w, create_graph=True)[0]."
            )
        super().__init__(params, defaults)

    def _memory(self, group: Group) -> dict[str, str]:
        """The arrays that last between steps: their names in `_update`, and keys in `state`."""
        raise NotImplementedError

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update every parameter that has a gradient.

        A `closure` computes the loss and its gradients first, and its result is returned.
        """
        if closure is not None and not callable(closure):
            raise TypeError("step() takes no loss. Call loss.backward(), then optimizer.step().")
        loss = None if closure is None else enable_grad(closure)()
        for group in self.param_groups:
            options, memory = self._options(group), self._memory(group)
            for parameter in group["params"]:
                if (grad := parameter.grad) is not None:
                    self._step_one(parameter, grad, options, memory, group)
        return loss

    def _step_one(
        self, parameter: Tensor, grad: Tensor, options: Group, memory: dict[str, str], group: Group
    ) -> None:
        w, t = parameter._writable(), self._step_number(parameter)
        options.update(self._arrays(parameter, memory, group), w=w, g=grad.array, t=t)
        arguments = [*options.values()]
        update = find_kernel(self._update, arguments) or self._update
        backend.run(backend.device_of(w), update, arguments)
        if self._counts_steps:
            self._set_count(parameter, t)

    def _options(self, group: Group) -> dict[str, Any]:
        """An entry for each parameter of `_update`: None, unless it is an option."""
        if "betas" in group:
            beta1, beta2 = group["betas"]
            group = group | {"beta1": beta1, "beta2": beta2}
        # Python's floats, since a NumPy float64 would pull float32 arrays up to float64.
        return {name: kind and kind(group[name]) for name, kind in _option_types(self._update)}

    def _step_number(self, parameter: Tensor) -> int:
        """The number of the coming step, from 1. Where nothing is counted, later ones are all 2."""
        state = self.state.get(parameter, {})
        if (steps := state.get("step")) is None:
            return 2 if any(kept is not None for kept in state.values()) else 1
        return 1 + int(steps.array.item() if isinstance(steps, Tensor) else steps)

    def _set_count(self, parameter: Tensor, steps: int) -> None:
        """PyTorch keeps the count as a float32 on the CPU, where reading it stalls no GPU."""
        state = self.state[parameter]
        if isinstance(state.get("step"), Tensor):
            state["step"].array.fill(steps)
        else:
            state["step"] = Tensor._wrap(np.array(steps, dtypes.float32))

    def _arrays(self, parameter: Tensor, memory: dict[str, str], group: Group) -> dict[str, Array]:
        """The parameter's memory, ready to be written. It follows a parameter that has moved."""
        arrays, device, dtype = {}, backend.device_of(parameter.array), parameter.array.dtype
        for name, key in memory.items():
            state = self.state[parameter]
            if (kept := state.get(key)) is None:
                with backend.using(device) as xp:
                    first = xp.full_like(parameter.array, self._first_value(group))
                state[key] = Tensor._wrap(first)
            elif kept.array.dtype != dtype or backend.device_of(kept.array) is not device:
                state[key] = kept.to(device, dtype)
            arrays[name] = state[key]._writable()
        return arrays

    def _first_value(self, group: Group) -> float:
        """What the memory holds before the first step."""
        return 0.0

    def _check_options(self, group: Group) -> None:
        try:
            options = self._options(group)
        except (TypeError, ValueError) as error:
            raise TypeError(
                f"the options of {type(self).__name__} must be numbers, and betas a pair ({error})."
            ) from None
        for name, value in options.items():
            if value is None or name == "dampening":
                continue
            if not value >= 0:
                raise ValueError(f"{name} must be 0 or more, not {value}.")
            if (name in ("beta1", "beta2") and value >= 1) or (name == "rho" and value > 1):
                raise ValueError(f"{name} is the share of an average that stays: keep it below 1.")

    def _check_loaded(self, groups: list[Group], state: dict[Any, Any]) -> None:
        for group in groups:
            numbers = {name for name, value in self.defaults.items() if type(value) is not bool}
            if missing := sorted(numbers - group.keys()):
                raise ValueError(
                    f"the state_dict is not from {type(self).__name__}: it has no "
                    f"{', '.join(missing)}. Load it into the kind of optimizer that saved it."
                )
            self._check_options(self.defaults | group)
        for group, saved in zip(self.param_groups, groups, strict=True):
            for parameter in group["params"]:
                _check_state(parameter, state.get(parameter, {}), self._memory(group | saved))


def _check_state(parameter: Tensor, state: Any, memory: dict[str, str]) -> None:
    if not isinstance(state, dict):
        raise ValueError(f"the saved state of {describe(parameter)} is no dict.")
    steps = state.get("step", 0)
    if not isinstance(steps, Tensor | int | float) or not 0 <= float(steps) < math.inf:
        raise ValueError(
            f"the saved step of {describe(parameter)} must be a non-negative number, not {steps}."
        )
    for key in memory.values():
        kept = state.get(key)
        if kept is not None and not (isinstance(kept, Tensor) and kept.shape == parameter.shape):
            raise ValueError(
                f"the saved {key} {getattr(kept, 'shape', '')} does not fit {describe(parameter)}. "
                "Build the model as it was when saved."
            )


@functools.cache
def _option_types(update: Callable[..., None]) -> list[tuple[str, type | None]]:
    parameters = inspect.signature(update).parameters.values()
    return [(p.name, p.annotation if p.annotation in (float, bool) else None) for p in parameters]
