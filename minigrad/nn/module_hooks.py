"""Run a module's hooks around its forward pass, and around its part of the backward pass."""

from __future__ import annotations

from collections.abc import Callable
from dataclasses import dataclass
from typing import TYPE_CHECKING, Any, TypeAlias

from minigrad.autograd.function import Context, Function
from minigrad.engine.tensor import Tensor
from minigrad.ops.creation import zeros_like
from minigrad.runtime.errors import GraphError
from minigrad.runtime.hooks import Hooks
from minigrad.runtime.observers import state

if TYPE_CHECKING:
    from minigrad.nn.module import Module

Values: TypeAlias = tuple[Any, ...]
Keywords: TypeAlias = dict[str, Any]


@dataclass
class CallHook:
    """A forward hook or a pre-forward hook, with its options."""

    function: Callable[..., Any]
    with_kwargs: bool
    always_call: bool = False

    def __post_init__(self) -> None:
        if not callable(self.function):
            kind = type(self.function).__name__
            raise TypeError(f"a hook must be a function, and this is a {kind}.")

    def __call__(self, module: Module, inputs: Values, keywords: Keywords, *output: Any) -> Any:
        if self.with_kwargs:
            return self.function(module, inputs, keywords, *output)
        return self.function(module, inputs, *output)


class ModuleHooks:
    """The four kinds of hook that one module has."""

    def __init__(self) -> None:
        self.before_forward, self.after_forward = Hooks(), Hooks()
        self.before_backward, self.after_backward = Hooks(), Hooks()

    def __len__(self) -> int:
        return sum(map(len, vars(self).values()))

    def call(self, module: Module, inputs: Values, keywords: Keywords) -> Any:
        """The module's forward pass with all hooks."""
        tap = None
        try:
            inputs, keywords = self._prepare(module, inputs, keywords)
            if state.grad_enabled and (self.before_backward or self.after_backward):
                tap = GradientTap(module, self)
                inputs = tap.on_inputs(inputs)
            output = module._observed_forward(inputs, keywords)
        except Exception:
            for hook in self.after_forward:
                if isinstance(hook, CallHook) and hook.always_call:
                    hook(module, inputs, keywords, None)
            raise
        for hook in self.after_forward:
            replacement = hook(module, inputs, keywords, output)
            output = output if replacement is None else replacement
        return output if tap is None else tap.on_output(output)

    def _prepare(
        self, module: Module, inputs: Values, keywords: Keywords
    ) -> tuple[Values, Keywords]:
        for hook in self.before_forward:
            replacement = hook(module, inputs, keywords)
            if replacement is None:
                continue
            if isinstance(hook, CallHook) and hook.with_kwargs:
                if not isinstance(replacement, tuple) or len(replacement) != 2:
                    raise TypeError("with with_kwargs, a hook returns (inputs, keywords) or None.")
                inputs, keywords = replacement
            else:
                inputs = replacement if isinstance(replacement, tuple) else (replacement,)
        return inputs, keywords


class GradientTap:
    """The backward hooks of one call.

    The graph knows ops, not modules. So an op that does nothing is put after the module's outputs
    and another before its inputs, and their backward passes call the hooks.
    """

    def __init__(self, module: Module, hooks: ModuleHooks) -> None:
        self.module, self.hooks = module, hooks
        self.grad_output: Values | None = None

    def on_inputs(self, inputs: Values) -> Values:
        self.input_count, self.inputs_get_gradients = len(inputs), bool(_needing_gradients(inputs))
        return _tapped(inputs, self._leaving)

    def on_output(self, output: Any) -> Any:
        if not isinstance(output, tuple | Tensor):
            raise TypeError(
                f"a backward hook needs {type(self.module).__name__} to return a tensor or a "
                f"tuple, not a {type(output).__name__}. Use register_hook on the tensors in it."
            )
        if isinstance(output, Tensor):
            return _tapped((output,), self._arriving)[0]
        tapped = _tapped(output, self._arriving)
        return type(output)(*tapped) if hasattr(output, "_fields") else tapped

    def _arriving(self, grad_output: Values) -> Values:
        for hook in self.hooks.before_backward:
            grad_output = _replaced(grad_output, hook(self.module, grad_output))
        self.grad_output = grad_output
        if not self.inputs_get_gradients:  # a first layer: nothing will reach the other tap
            self._leaving((None,) * self.input_count)
        return grad_output

    def _leaving(self, grad_input: Values) -> Values:
        grad_output, self.grad_output = self.grad_output, None
        if grad_output is not None:  # None where a gradient of a gradient bypasses the outputs
            for hook in self.hooks.after_backward:
                grad_input = _replaced(grad_input, hook(self.module, grad_input, grad_output))
        return grad_input


class BackwardHook(Function):
    """Pass tensors on unchanged, and their gradients through a function."""

    @staticmethod
    def forward(ctx: Context, change: Callable[[Values], Values], *tensors: Tensor) -> Values:
        ctx.change = change  # type: ignore[attr-defined]
        return tensors

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Values:
        return None, *ctx.change(gradients)


def _needing_gradients(values: Values) -> list[int]:
    return [
        i for i, value in enumerate(values) if isinstance(value, Tensor) and value.requires_grad
    ]


def _tapped(values: Values, change: Callable[[Values], Values]) -> Values:
    """The same values. `change` will get their gradients: None for what is no tensor."""
    positions, count = _needing_gradients(values), len(values)
    constants = {
        i: x for i, x in enumerate(values) if isinstance(x, Tensor) and not x.requires_grad
    }

    def run_hooks(gradients: Values) -> Values:
        known = dict(zip(positions, gradients, strict=True))
        known |= {position: zeros_like(x) for position, x in constants.items()}
        changed = change(tuple(known.get(position) for position in range(count)))
        return tuple(changed[position] for position in positions)

    tensors = BackwardHook.apply(run_hooks, *[values[position] for position in positions])
    tapped = dict(zip(positions, tensors, strict=True))
    return tuple(tapped.get(position, value) for position, value in enumerate(values))


def _replaced(gradients: Values, replacement: Any) -> Values:
    if replacement is None:
        return gradients
    if not isinstance(replacement, tuple | list) or len(replacement) != len(gradients):
        raise GraphError(
            f"a module's backward hook must return None, or a tuple of {len(gradients)} as it was "
            "given. For one gradient, write (gradient,)."
        )
    for old, new in zip(gradients, replacement, strict=True):
        if new is not None and (old is None or getattr(new, "shape", None) != old.shape):
            raise GraphError(
                "a module's backward hook can only replace a gradient with a tensor of its shape, "
                f"and this one was {None if old is None else old.shape}."
            )
    return tuple(replacement)
