"""Events: how views, profilers and checks see the engine without the engine knowing them.

An observer only reads. To change a value or a gradient, use a hook.
"""

from __future__ import annotations

import threading
from collections.abc import Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager
from typing import Any, Self


class Observer:
    """Override the events that you need, and observe with `with MyObserver():`.

    It sees the thread that entered it. Gradients arrive as raw arrays, which it must not change.
    """

    # Whether it overrides these events. The engine's fast paths run only if nobody does.
    follows_ops = follows_edges = False
    # These events are frequent, so an observer may switch them off while it has no use for them.
    wants_modules = wants_gradients = True

    def __enter__(self) -> Self:
        state.observers = (*state.observers, self)
        return self

    def __exit__(self, *exception: object) -> None:
        state.observers = tuple(other for other in state.observers if other is not self)

    def on_op_start(self, op: Any, arguments: Sequence[Any]) -> None:
        """An op is about to run on these tensors, numbers and options."""

    def on_op(self, op: Any, arguments: Sequence[Any], output: Any) -> None:
        """An op made the tensor `output`."""

    def on_backward_start(self, roots: Sequence[Any]) -> None:
        """`backward()` was called on these Tensors or Values. `autograd.grad` does not tell."""

    def on_gradient(self, node: Any, gradient: Any) -> None:
        """A node's gradient is complete, and its hooks have run."""

    def on_edge(
        self, node: Any, position: int, upstream: Any, contribution: Any, total: Any
    ) -> None:
        """`node` sent `contribution` to `node.arguments[position]`, which has `total` so far."""

    def on_backward_end(self, roots: Sequence[Any]) -> None:
        """`backward()` succeeded, and every `.grad` is written."""

    def on_module_start(self, module: Any, inputs: tuple[Any, ...]) -> None:
        """A module's `forward` is about to run."""

    def on_module_end(self, module: Any, inputs: tuple[Any, ...], output: Any) -> None:
        """A module's `forward` returned."""

    def on_step_start(self, optimizer: Any) -> None:
        """An optimizer is about to update its parameters."""

    def on_step_end(self, optimizer: Any) -> None:
        """An optimizer has updated its parameters."""

    def on_transfer(self, source: Any, target: Any, nbytes: int) -> None:
        """An array is copied from one device to another."""

    def __init_subclass__(cls) -> None:
        cls.follows_ops = (cls.on_op_start, cls.on_op) != (Observer.on_op_start, Observer.on_op)
        cls.follows_edges = cls.on_edge is not Observer.on_edge


class _State(threading.local):
    """What every op looks at. Each thread has its own."""

    def __init__(self) -> None:
        self.reset()

    def reset(self) -> None:
        self.grad_enabled = True
        self.outer_grad_modes: tuple[bool, ...] = ()
        self.fast_paths = True
        self.in_backward = False  # ops that run now belong to a rule or a hook
        self.scope: Any = None  # the innermost `provenance.Scope`
        self.observers: tuple[Observer, ...] = ()


state = _State()


@contextmanager
def observed_only_by(*observers: Observer) -> Iterator[None]:
    """Run something of our own without a surrounding `watch` or profiler taking it for training."""
    outer, state.observers = state.observers, observers
    try:
        yield
    finally:
        state.observers = outer


def unobserved() -> AbstractContextManager[None]:
    return observed_only_by()
