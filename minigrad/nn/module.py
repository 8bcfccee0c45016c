"""`Module`: a function with parameters. Every layer is one, and so is every model."""

from __future__ import annotations

import textwrap
from collections import OrderedDict
from collections.abc import Callable, Mapping
from typing import Any, Self

from minigrad.engine.tensor import Tensor
from minigrad.nn import checks, loading
from minigrad.nn.module_hooks import CallHook, ModuleHooks
from minigrad.nn.tree import Tree
from minigrad.ops.conversion import read_targets
from minigrad.runtime.backend import DeviceLike
from minigrad.runtime.dtypes import float32, float64
from minigrad.runtime.errors import DTypeError, MinigradError
from minigrad.runtime.hooks import RemovableHandle
from minigrad.runtime.observers import state
from minigrad.runtime.provenance import Scope


class Module(Tree):
    """The base of all layers and models. Assign layers in `__init__`, and use them in `forward`.

    >>> class Net(nn.Module):
    ...     def __init__(self):
    ...         super().__init__()
    ...         self.fc = nn.Linear(4, 2)
    ...
    ...     def forward(self, x):
    ...         return self.fc(x).relu()
    >>> Net()(mg.ones(8, 4)).shape
    (8, 2)
    """

    forward: Callable[..., Any]
    _hooks: ModuleHooks | None = None

    def __new__(cls, *arguments: Any, **keywords: Any) -> Self:
        checks.refuse_class_as_function(cls, arguments)
        checks.refuse_old_options(cls, keywords)
        return super().__new__(cls)

    def __init__(self) -> None:
        super().__init__()
        self.training = True

    # Calling

    def __call__(self, *inputs: Any, **keywords: Any) -> Any:
        """Run `forward` with its hooks, in a scope that tells each op which layer it is part of."""
        scope = Scope(type(self).__name__, state.scope, self)
        try:
            if self._hooks:
                return state.run({"scope": scope}, self._hooks.call, self, inputs, keywords)
            return state.run({"scope": scope}, self._observed_forward, inputs, keywords)
        except (MinigradError, IndexError) as error:
            checks.name_the_layer(error, scope, inputs)
            raise

    def _observed_forward(self, inputs: tuple[Any, ...], keywords: dict[str, Any]) -> Any:
        for observer in state.observers:
            observer.on_module_start(self, inputs)
        output = self.forward(*inputs, **keywords)
        for observer in state.observers:
            observer.on_module_end(self, inputs, output)
        return output

    def forward(self, *inputs: Any, **keywords: Any) -> Any:  # type: ignore[no-redef]
        """Compute the output. Subclasses define this, and callers write `module(x)`."""
        raise NotImplementedError(
            f"{type(self).__name__} has no forward method. Define forward(self, x) beside "
            "__init__, and check its spelling and its indentation."
        )

    def _advice(self, input: Tensor) -> str | None:
        """How the layer could be built to fit an input whose shape it has refused."""
        return None

    # Hooks

    def register_forward_pre_hook(
        self, hook: Callable[..., Any], *, prepend: bool = False, with_kwargs: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, inputs)` before each forward. It may return other inputs.

        With `with_kwargs` it is `hook(module, inputs, keywords)`, and may return that pair.
        """
        return self._own_hooks().before_forward.add(CallHook(hook, with_kwargs), prepend)

    def register_forward_hook(
        self,
        hook: Callable[..., Any],
        *,
        prepend: bool = False,
        with_kwargs: bool = False,
        always_call: bool = False,
    ) -> RemovableHandle:
        """Call `hook(module, inputs, output)` after each forward. It may return another output.

        `with_kwargs` passes the keywords before the output. With `always_call` the hook also runs
        when forward raises, and then its output is None.

        >>> layer = nn.ReLU()
        >>> with layer.register_forward_hook(lambda module, inputs, output: 10 * output):
        ...     layer(mg.ones(1))
        tensor([10.])
        """
        return self._own_hooks().after_forward.add(
            CallHook(hook, with_kwargs, always_call), prepend
        )

    def register_full_backward_pre_hook(
        self, hook: Callable[..., Any], prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, grad_output)` as the gradient arrives. It may return another tuple."""
        return self._own_hooks().before_backward.add(hook, prepend)

    def register_full_backward_hook(
        self, hook: Callable[..., Any], prepend: bool = False
    ) -> RemovableHandle:
        """Call `hook(module, grad_input, grad_output)` once the gradient has passed through.

        Both are tuples, with None for what is no tensor. It may return another `grad_input`.
        """
        return self._own_hooks().after_backward.add(hook, prepend)

    def _own_hooks(self) -> ModuleHooks:
        if self._hooks is None:
            self._hooks = ModuleHooks()
        return self._hooks

    # Changing the whole tree

    def apply(self, fn: Callable[[Module], object]) -> Self:
        """Call a function on every module, children first. It often sets the initial weights."""
        for child in self.children():
            child.apply(fn)
        fn(self)
        return self

    def train(self, mode: bool = True) -> Self:
        """Switch to training, in which dropout drops and batch norm uses the batch's statistics."""
        if not isinstance(mode, bool):
            raise ValueError(
                f"train() takes True or False, not a {type(mode).__name__}. It only sets a mode: "
                "the training itself is a loop of forward, backward() and optimizer.step()."
            )
        self.training = mode
        for child in self.children():
            child.train(mode)
        return self

    def eval(self) -> Self:
        """Switch to evaluation. The graph is still recorded: `no_grad` is what stops that."""
        return self.train(False)

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Freeze all parameters, or let them train again."""
        for parameter in self.parameters():
            parameter.requires_grad = requires_grad
        return self

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Clear the gradient of every parameter."""
        for parameter in self.parameters():
            if set_to_none:
                parameter.grad = None
            elif parameter.grad is not None:
                parameter.grad.detach_().zero_()

    def to(
        self,
        *targets: Any,
        device: DeviceLike = None,
        dtype: Any = None,
        non_blocking: bool = False,
    ) -> Self:
        """Move the module to a device, or give its floats another dtype, in place.

        The parameters stay the same objects, so an optimizer that has them keeps working.

        >>> nn.Linear(2, 2).to(mg.float64).weight.dtype
        dtype('float64')
        """
        device, dtype = read_targets(targets, device, dtype)
        if dtype is not None and dtype.kind != "f":
            raise DTypeError(f"a module's parameters need gradients, so they cannot be {dtype}.")

        def converted(tensor: Tensor) -> Tensor:
            return tensor.to(device=device, dtype=dtype if tensor.is_floating_point() else None)

        for parameter in self.parameters():
            gradient = parameter.grad
            parameter.data = converted(parameter.data)
            parameter.grad = None if gradient is None else converted(gradient)
        for module in self.modules():
            for name, buffer in module._buffers.items():
                module._buffers[name] = None if buffer is None else converted(buffer)
        return self

    def cpu(self) -> Self:
        """Move the module to the CPU."""
        return self.to("cpu")

    def cuda(self, device: DeviceLike = None) -> Self:
        """Move the module to a GPU."""
        return self.to("cuda" if device is None else device)

    def type(self, dst_type: Any) -> Self:
        """Give its floats another dtype."""
        return self.to(dtype=dst_type)

    def float(self) -> Self:
        """Make its floats float32."""
        return self.to(float32)

    def double(self) -> Self:
        """Make its floats float64."""
        return self.to(float64)

    # Saving and loading

    def state_dict(
        self,
        *,
        destination: dict[str, Tensor] | None = None,
        prefix: str = "",
        keep_vars: bool = False,
    ) -> dict[str, Tensor]:
        """The parameters and the buffers by path. They share the module's memory.

        To keep the best weights so far, take a `copy.deepcopy` of it.

        >>> list(nn.Linear(2, 3).state_dict())
        ['weight', 'bias']
        """
        found = OrderedDict() if destination is None else destination
        for name, tensor in (self._parameters | self._buffers).items():
            if tensor is not None and not (name in self._buffers and name in self._unsaved_buffers):
                found[prefix + name] = tensor if keep_vars else tensor.detach()
        for name, child in self._modules.items():
            if child is not None:
                child.state_dict(destination=found, prefix=f"{prefix}{name}.", keep_vars=keep_vars)
        return found

    def load_state_dict(
        self, state_dict: Mapping[str, Tensor], strict: bool = True, assign: bool = False
    ) -> loading.IncompatibleKeys:
        """Copy a `state_dict` into the module. If it does not fit, nothing changes.

        Without `strict`, keys may be missing or left over. With `assign`, the module takes the
        given tensors' memory, dtype and device.

        >>> nn.Linear(2, 3).load_state_dict(nn.Linear(2, 3).state_dict())
        <All keys matched successfully>
        """
        return loading.load(self, state_dict, strict, assign)

    # Printing

    def extra_repr(self) -> str:
        """The options to show between the brackets when the module is printed."""
        return ""

    def _child_lines(self) -> list[str]:
        return [f"({name}): {child!r}" for name, child in self._modules.items()]

    def __repr__(self) -> str:
        name, options, children = type(self).__name__, self.extra_repr(), self._child_lines()
        if not children and "\n" not in options:
            return f"{name}({options})"
        body = "\n".join([*options.splitlines(), *children])
        return f"{name}(\n{textwrap.indent(body, '  ')}\n)"
