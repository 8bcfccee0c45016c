"""The registry of kernels: faster arithmetic that replaces a definition on one device.

A kernel takes its definition's arguments, with arrays for tensors, and changes nothing that a user
could notice but time and rounding. Definitions import no kernel: `minigrad.kernels.cpu` is loaded
when the first one is looked for, and registers them all.
"""

import functools
import importlib
import inspect
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any, NamedTuple, TypeVar, cast

from minigrad.runtime import backend
from minigrad.runtime.observers import state

Function = TypeVar("Function", bound=Callable[..., Any])


class Kernel(NamedTuple):
    function: Callable[..., Any]
    when: Callable[..., Any]  # of the same arguments: whether it can do this call, and gains time


kernels: dict[tuple[Callable[..., Any], str], Kernel] = {}  # by definition and type of device


def kernel(
    definition: Callable[..., Any], device: str, when: Callable[..., Any]
) -> Callable[[Function], Function]:
    """Register a function as the kernel of a `@dispatched` or `@fused` definition."""

    def register(function: Function) -> Function:
        kernels[inspect.unwrap(definition), device] = Kernel(function, when)
        return function

    return register


def find_kernel(definition: Callable[..., Any], arguments: Any) -> Callable[..., Any] | None:
    """The kernel for this call, if there is one. The first argument tells the device."""
    if not state.use_kernels:
        return None
    found = kernels.get((definition, _loaded(backend.device_of(arguments[0]).type)))
    return found.function if found and found.when(*arguments) else None


@functools.cache
def _loaded(device: str) -> str:
    importlib.import_module(f"minigrad.kernels.{device}")
    return device


def dispatched(definition: Function) -> Function:
    """Mark a function on arrays that a kernel may replace."""

    @functools.wraps(definition)
    def call(*arguments: Any) -> Any:
        return (find_kernel(definition, arguments) or definition)(*arguments)

    return cast(Function, call)


@contextmanager
def no_fast_paths() -> Iterator[None]:
    """Use no kernel: run every op, layer and optimizer by its definition, at any size.

    Only time and rounding change. Use this to step through a large layer in a debugger.

    >>> layer, x = nn.Linear(784, 10), mg.ones(64, 784)
    >>> with mg.no_fast_paths():
    ...     by_definition = layer(x)
    >>> mg.allclose(by_definition, layer(x), atol=1e-5)
    True
    """
    former = state.use_kernels
    try:
        state.use_kernels = False
        yield
    finally:
        state.use_kernels = former
