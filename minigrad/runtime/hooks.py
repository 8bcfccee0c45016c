"""A list of callbacks, each of which can be removed through the handle that adding it returns."""

from collections.abc import Callable, Iterator
from typing import Any, Self


class Hooks:
    """Callbacks, in the order in which they run."""

    def __init__(self) -> None:
        self.entries: dict[object, Callable[..., Any]] = {}

    def add(self, hook: Callable[..., Any], prepend: bool = False) -> "RemovableHandle":
        if not callable(hook):
            raise TypeError(f"a hook must be a function, and this is a {type(hook).__name__}.")
        key = object()
        self.entries = {key: hook} | self.entries if prepend else self.entries | {key: hook}
        return RemovableHandle(self, key)

    def __iter__(self) -> Iterator[Callable[..., Any]]:
        # A copy, so that a running hook may add and remove hooks.
        return iter(list(self.entries.values()))

    def __len__(self) -> int:
        return len(self.entries)


class RemovableHandle:
    """Removes a hook, on `.remove()` or at the end of a `with` block."""

    def __init__(self, hooks: Hooks, key: object) -> None:
        self._hooks = hooks
        self._key = key

    def remove(self) -> None:
        """Stop calling the hook. Removing it twice does no harm."""
        self._hooks.entries.pop(self._key, None)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        self.remove()
