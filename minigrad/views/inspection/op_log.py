"""`log_ops`: a line for every op, gradient, optimizer step and transfer between devices."""

import logging
import reprlib
import sys
from collections.abc import Sequence
from contextlib import ExitStack
from typing import Any, Self

from minigrad.engine import Tensor
from minigrad.engine.graph import Node
from minigrad.engine.tensor import tensors_in
from minigrad.runtime import backend
from minigrad.runtime.backend import Array
from minigrad.runtime.observers import Observer, state
from minigrad.runtime.provenance import Scope
from minigrad.views.common.table import as_bytes
from minigrad.views.inspection.layers import LayerNames


class log_ops:
    """Log every op, gradient, optimizer step and device transfer in a block, as it happens.

    The lines go to the `logging` logger `"minigrad.ops"`, or to the one given. Where logging has
    not been set up, they are printed. No element is read, so a GPU never waits for the log.

    >>> import logging
    >>> x = mg.ones(2, 3, requires_grad=True)
    >>> with mg.log_ops(logging.Logger("example")):
    ...     (x * 2).sum().backward()
    forward   mul(tensor (2, 3), 2) -> (2, 3) float32, 24 B
    ...
    gradient  of a leaf: (2, 3) float32, 24 B
    """

    def __init__(self, logger: logging.Logger | None = None, level: int = logging.INFO) -> None:
        self._logger, self._level = logger or logging.getLogger("minigrad.ops"), level
        self._undo = ExitStack()

    def __enter__(self) -> Self:
        logger = self._logger
        if logger.getEffectiveLevel() > self._level:
            self._undo.callback(logger.setLevel, logger.level)
            logger.setLevel(self._level)
        if not logger.hasHandlers():
            handler = logging.StreamHandler(sys.stdout)  # a notebook paints stderr red
            self._undo.callback(logger.removeHandler, handler)
            logger.addHandler(handler)
        self._undo.enter_context(_OpLogger(logger, self._level))
        return self

    def __exit__(self, *exception: object) -> None:
        self._undo.close()


class _OpLogger(Observer):
    def __init__(self, logger: logging.Logger, level: int) -> None:
        self._logger, self._level = logger, level
        self._layer_of = LayerNames()

    def on_op(self, name: str, arguments: Sequence[Any], output: Any) -> None:
        call = f"{name}({', '.join(map(_brief, arguments))})"
        kind = "rule" if state.in_backward else "forward"
        results = "; ".join(_layout(x.array) for x in tensors_in([output])) or _brief(output)
        self._log(kind, f"{call} -> {results}", state.scope)

    def on_gradient(self, node: Any, gradient: Array) -> None:
        if isinstance(node, Node):
            name = node.label or (node.op.name if node.op else "a leaf")
            self._log("gradient", f"of {name}: {_layout(gradient)}", node.scope)

    def on_step_end(self, optimizer: Any) -> None:
        self._log("step", type(optimizer).__name__, None)

    def on_transfer(self, source: backend.device, target: backend.device, nbytes: int) -> None:
        self._log("transfer", f"{source} -> {target}, {as_bytes(nbytes)}", state.scope)

    def _log(self, kind: str, text: str, scope: Scope | None) -> None:
        layer = self._layer_of(scope)
        self._logger.log(self._level, "%-9s %s%s", kind, text, f", in {layer}" if layer else "")


def _brief(argument: Any) -> str:
    """A tensor or an array by its shape alone, also inside an index."""
    if isinstance(argument, Tensor):
        return f"{argument.label or 'tensor'} {argument.shape}"
    if backend.is_array(argument):
        return f"array {argument.shape}"
    if isinstance(argument, tuple | list):
        items = [*map(_brief, argument[:8]), *["..."] * (len(argument) > 8)]
        return f"({', '.join(items)}{',' * (len(items) == 1)})"
    if isinstance(argument, slice):
        parts = (argument.start, argument.stop, argument.step)
        return ":".join("" if part is None else str(part) for part in parts).removesuffix(":")
    return "..." if argument is ... else reprlib.repr(argument)


def _layout(array: Array) -> str:
    where = f" on {backend.device_of(array)}" if backend.on_gpu(array) else ""
    return f"{array.shape} {array.dtype}{where}, {as_bytes(array.nbytes)}"
