"""Switch the recording of the computation graph off and on, for the current thread."""

import functools
import inspect
from collections.abc import Callable, Generator
from typing import Any, TypeVar, cast, overload

from minigrad.runtime.observers import state

Function = TypeVar("Function", bound=Callable[..., Any])


class GradMode:
    """A `with` block, or a decorator, inside which the graph is recorded or not."""

    def __init__(self, enabled: bool) -> None:
        self.enabled = enabled

    def __enter__(self) -> None:
        outer = (*state.outer_grad_modes, state.grad_enabled)
        state.outer_grad_modes, state.grad_enabled = outer, self.enabled  # no interrupt parts these

    def __exit__(self, *exception: object) -> None:
        *state.outer_grad_modes, state.grad_enabled = state.outer_grad_modes

    def __call__(self, function: Function) -> Function:
        mode = {"grad_enabled": self.enabled}

        def call(*args: Any, **kwargs: Any) -> Any:
            return state.run(mode, function, *args, **kwargs)

        def generate(*args: Any, **kwargs: Any) -> Generator[Any, Any, Any]:
            # The caller's code runs between two yields, in the caller's own mode.
            generator, sent = function(*args, **kwargs), None
            while True:
                try:
                    item = state.run(mode, generator.send, sent)
                except StopIteration as stop:
                    return stop.value
                sent = yield item

        wrapper = generate if inspect.isgeneratorfunction(function) else call
        return cast(Function, functools.wraps(function)(wrapper))


@overload
def no_grad() -> GradMode: ...
@overload
def no_grad(function: Function) -> Function: ...
def no_grad(function: Any = None) -> Any:
    """Record no graph inside this block or function: for evaluation, and for updating weights.

    >>> w = mg.ones(2, requires_grad=True)
    >>> with mg.no_grad():
    ...     (w * 2).requires_grad
    False
    """
    return GradMode(False) if function is None else GradMode(False)(function)


@overload
def enable_grad() -> GradMode: ...
@overload
def enable_grad(function: Function) -> Function: ...
def enable_grad(function: Any = None) -> Any:
    """Record the graph again, inside a `no_grad` block."""
    return GradMode(True) if function is None else GradMode(True)(function)


@overload
def inference_mode(mode: bool = True) -> GradMode: ...
@overload
def inference_mode(mode: Function) -> Function: ...
def inference_mode(mode: Any = True) -> Any:
    """The same as `no_grad`."""
    return no_grad(mode) if callable(mode) else GradMode(not mode)


class set_grad_enabled(GradMode):
    """Set the mode at once. As a `with` block, it also restores the former mode at the end."""

    def __init__(self, mode: bool) -> None:
        super().__init__(bool(mode))
        self._former, state.grad_enabled = state.grad_enabled, self.enabled

    def __enter__(self) -> None:
        state.grad_enabled = self._former
        super().__enter__()

    def __call__(self, function: Function) -> Function:
        state.grad_enabled = self._former
        return super().__call__(function)


def is_grad_enabled() -> bool:
    """Whether ops record the graph here."""
    return state.grad_enabled
