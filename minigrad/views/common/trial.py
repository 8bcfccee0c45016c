"""Call a user's function for a view, and leave their program as it was."""

from collections.abc import Iterator
from contextlib import ExitStack, contextmanager
from typing import Any

from minigrad.nn import Module
from minigrad.ops.random import random_state_kept
from minigrad.runtime.observers import Observer, observed_only_by


@contextmanager
def trial(*observers: Observer, evaluating: bool = False) -> Iterator[None]:
    """Use up no random numbers, change no module's buffers, and be seen by only `observers`.

    With `evaluating`, each module that is called is in evaluation mode meanwhile.
    """
    undo = ExitStack()
    with random_state_kept(), undo, observed_only_by(_ModuleKeeper(undo, evaluating), *observers):
        yield


class _ModuleKeeper(Observer):
    """A function may call any module, so each is found as it starts."""

    def __init__(self, undo: ExitStack, evaluating: bool) -> None:
        self._undo, self._evaluating = undo, evaluating
        self._seen: set[int] = set()

    def on_module_start(self, module: Module, inputs: tuple[Any, ...]) -> None:
        if id(module) in self._seen:
            return
        self._seen.add(id(module))
        self._undo.callback(setattr, module, "training", module.training)
        module.training = module.training and not self._evaluating
        for name, buffer in list(module.named_buffers(recurse=False)):
            self._undo.callback(setattr, module, name, buffer)
            setattr(module, name, buffer.clone())
