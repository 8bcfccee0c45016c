"""Run a module's hooks around its forward pass, and around its part of the backward pass."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, TypeAlias

from minigrad.autograd.function import Context, Function
from minigrad.engine.tensor import Tensor
from minigrad.ops.creation import zeros_like
from minigrad.runtime.errors import GraphError
from minigrad.runtime.hooks import Hooks
from minigrad.runtime.observers import state

Values: TypeAlias = tuple[Any, ...]
Keywords: TypeAlias = dict[str, Any]


@dataclass
class ForwardHook:
    """A forward hook or a pre-forward hook, with its options."""

    function: Callable[..., Any]
    with_kwargs: bool
    always_call: bool = False

    def __post_init__(self) -> None:
        if not callable(self.function):
            kind = type(self.function).__name__
            raise TypeError(f"a hook must be a function, and this is a {kind}.")

    def __call__(self, module: object, inputs: Values, keywords: Keywords, *output: Any) -> Any:
        if self.with_kwargs:
            return self.function(module, inputs, keywords, *output)
        return self.function(module, inputs, *output)


class ModuleHooks:
    """The four kinds of hook that one module has."""

    def __init__(self) -> None:
        self.forward_pre, self.forward = Hooks(), Hooks()
        self.backward_pre, self.backward = Hooks(), Hooks()

    def __len__(self) -> int:
        return sum(map(len, vars(self).values()))

    def call(
        self,
        module: object,
        forward: Callable[[Values, Keywords], Any],
        inputs: Values,
        keywords: Keywords,
    ) -> Any:
        """Run `forward` with all hooks. The module is only passed on to them."""
        backward_hooks = None
        try:
            inputs, keywords = self._run_pre_hooks(module, inputs, keywords)
            if state.grad_enabled and (self.backward_pre or self.backward):
                backward_hooks = _BackwardHookRunner(module, self)
                inputs = backward_hooks.hook_inputs(inputs)
            output = forward(inputs, keywords)
        except Exception:
            for hook in self.forward:
                if isinstance(hook, ForwardHook) and hook.always_call:
                    hook(module, inputs, keywords, None)
            raise
        for hook in self.forward:
            replacement = hook(module, inputs, keywords, output)
            output = output if replacement is None else replacement
        return output if backward_hooks is None else backward_hooks.hook_output(output)

    def _run_pre_hooks(
        self, module: object, inputs: Values, keywords: Keywords
    ) -> tuple[Values, Keywords]:
        for hook in self.forward_pre:
            replacement = hook(module, inputs, keywords)
            if replacement is None:
                continue
            if isinstance(hook, ForwardHook) and hook.with_kwargs:
                if not isinstance(replacement, tuple) or len(replacement) != 2:
                    raise TypeError("with with_kwargs, a hook returns (inputs, keywords) or None.")
                inputs, keywords = replacement
            else:
                inputs = replacement if isinstance(replacement, tuple) else (replacement,)
        return inputs, keywords


class _BackwardHookRunner:
    """The backward hooks of one call.

    The graph knows ops, not modules. So an op that does nothing is put after the module's outputs
    and another before its inputs, and their backward passes call the hooks.
    """

    def __init__(self, module: object, hooks: ModuleHooks) -> None:
        self.module, self.hooks = module, hooks
        self.grad_output: Values | None = None

    def hook_inputs(self, inputs: Values) -> Values:
        self.input_count, self.inputs_get_gradients = len(inputs), bool(_needing_gradients(inputs))
        return _with_grad_hook(inputs, self._on_grad_input)

    def hook_output(self, output: Any) -> Any:
        if not isinstance(output, tuple | Tensor):
            raise TypeError(
                f"a backward hook needs {type(self.module).__name__} to return a tensor or a "
                f"tuple, not a {type(output).__name__}. Use register_hook on the tensors in it."
            )
        if isinstance(output, Tensor):
            return _with_grad_hook((output,), self._on_grad_output)[0]
        hooked = _with_grad_hook(output, self._on_grad_output)
        return type(output)(*hooked) if hasattr(output, "_fields") else hooked

    def _on_grad_output(self, grad_output: Values) -> Values:
        for hook in self.hooks.backward_pre:
            grad_output = _replaced(grad_output, hook(self.module, grad_output))
        self.grad_output = grad_output
        if not self.inputs_get_gradients:  # a first layer: no gradient will reach its inputs
            self._on_grad_input((None,) * self.input_count)
        return grad_output

    def _on_grad_input(self, grad_input: Values) -> Values:
        grad_output, self.grad_output = self.grad_output, None
        if grad_output is not None:  # None where a gradient of a gradient bypasses the outputs
            for hook in self.hooks.backward:
                grad_input = _replaced(grad_input, hook(self.module, grad_input, grad_output))
        return grad_input


class BackwardHook(Function):
    """Pass tensors on unchanged, and their gradients through a function."""

    @staticmethod
    def forward(ctx: Context, hook: Callable[[Values], Values], *tensors: Tensor) -> Values:
        ctx.hook = hook  # type: ignore[attr-defined]
        return tensors

    @staticmethod
    def backward(ctx: Any, *gradients: Tensor) -> Values:
        return None, *ctx.hook(gradients)


def _needing_gradients(values: Values) -> list[int]:
    return [
        i for i, value in enumerate(values) if isinstance(value, Tensor) and value.requires_grad
    ]


def _with_grad_hook(values: Values, hook: Callable[[Values], Values]) -> Values:
    """The same values. `hook` will get the tensors' gradients: None for anything else."""
    positions, count = _needing_gradients(values), len(values)
    constants = {
        i: x for i, x in enumerate(values) if isinstance(x, Tensor) and not x.requires_grad
    }

    def run_hooks(gradients: Values) -> Values:
        known = dict(zip(positions, gradients, strict=True))
        known |= {position: zeros_like(x) for position, x in constants.items()}
        changed = hook(tuple(known.get(position) for position in range(count)))
        return tuple(changed[position] for position in positions)

    tensors = BackwardHook.apply(run_hooks, *[values[position] for position in positions])
    hooked = dict(zip(positions, tensors, strict=True))
    return tuple(hooked.get(position, value) for position, value in enumerate(values))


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
