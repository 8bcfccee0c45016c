"""`profile`: where the time and the memory go, by op and by layer."""

import sys
from collections.abc import Sequence
from dataclasses import dataclass
from time import perf_counter
from typing import Any, Self

from minigrad.engine.graph import Node
from minigrad.engine.tensor import tensors_in
from minigrad.recording.graph.nodes import function_of
from minigrad.runtime import backend
from minigrad.runtime.observers import Observer, state
from minigrad.runtime.provenance import Scope
from minigrad.views.common.table import Printable, ReportTable, as_bytes
from minigrad.views.inspection.layers import LayerNames

OUTSIDE = "(outside any layer)"


@dataclass
class Cost:
    """What one row of a profile took. Times are in seconds, and `bytes` is what it made."""

    calls: int = 0
    forward: float = 0.0
    backward: float = 0.0
    bytes: int = 0

    @property
    def seconds(self) -> float:
        """Both passes together."""
        return self.forward + self.backward


class profile(Printable):
    """Count the calls, the time and the bytes of every op and layer in a block. Print it after.

    `by_op` and `by_layer` map names to costs. A layer's cost leaves out that of the layers in it.
    `seconds` is the time of the whole block. On a GPU it waits after each op, so that the time
    goes to the op that took it.

    >>> w = mg.ones(100, 100, requires_grad=True)
    >>> with mg.profile() as profile:
    ...     (w * w * w).sum().backward()
    >>> profile.by_op["mul"].calls, profile.by_op["mul"].bytes
    (2, 80000)
    """

    def __init__(self) -> None:
        self.by_op: dict[str, Cost] = {}
        self.by_layer: dict[str, Cost] = {}
        self.seconds = 0.0
        self._timer = _Timer(self.by_op, self.by_layer)
        self._entered = 0.0

    def __enter__(self) -> Self:
        self._entered = perf_counter()
        self._timer.__enter__()
        return self

    def __exit__(self, *exception: object) -> None:
        self._timer.__exit__(*exception)
        self.seconds += self._timer.now() - self._entered

    def _report(self) -> tuple[list[ReportTable], str]:
        if not self.by_op:
            return [], "No op has run. Use it as: with mg.profile() as profile: ..."
        counted = sum(cost.seconds for cost in self.by_op.values())
        tables = [_table("Op", self.by_op, counted)]
        if self.by_layer.keys() - self.by_op.keys() - {OUTSIDE}:
            tables.append(_table("Layer", self.by_layer, counted))
        whole = f" of the block's {_milliseconds(self.seconds)} ms" if self.seconds else ""
        return tables, f"The ops and steps took {_milliseconds(counted)} ms{whole}."


class _Timer(Observer):
    """Times each op, rule and step, and adds it to its rows in a profile."""

    def __init__(self, by_op: dict[str, Cost], by_layer: dict[str, Cost]) -> None:
        self.by_op, self.by_layer = by_op, by_layer
        self._layer_of = LayerNames()
        self._started = 0.0  # the op, the rules or the step that is running
        self._differentiating: tuple[int, Cost, Cost] | None = None
        self._stepping: Any = None
        self._gpus: set[backend.device] = set()

    def __exit__(self, *exception: object) -> None:
        super().__exit__(*exception)
        self._differentiating = self._stepping = None

    def on_module_start(self, module: Any, inputs: tuple[Any, ...]) -> None:
        _row(self.by_layer, self._layer_of(state.scope) or OUTSIDE).calls += 1

    def on_op_start(self, name: str, arguments: Sequence[Any]) -> None:
        if self._counts_ops():
            self._differentiating = None
            self._started = self.now()

    def on_op(self, name: str, arguments: Sequence[Any], output: Any) -> None:
        if self._counts_ops():
            inputs, outputs = tensors_in(arguments), tensors_in([output])
            self._gpus.update(x.device for x in outputs)
            seconds = self.now() - self._started
            memory = {x._version for x in inputs}  # a view adds none
            by_op, by_layer = self._rows(name, state.scope)
            by_op.calls += 1
            for cost in (by_op, by_layer):
                cost.forward += seconds
                cost.bytes += sum(x.array.nbytes for x in outputs if x._version not in memory)

    def on_gradient(self, node: Node, gradient: Any) -> None:
        """A node's rules run from the moment that its gradient is complete until the next one's."""
        if not isinstance(node, Node):  # a Value has no arrays to measure
            return
        now = self.now(node.device)
        if self._differentiating is not None:
            earlier, *costs = self._differentiating
            for cost in costs if node.id < earlier else ():  # within a pass, the ids fall
                cost.backward += now - self._started
        self._differentiating = None
        if node.op is not None:
            self._differentiating = (node.id, *self._rows(function_of(node), node.scope))
        self._started = perf_counter()

    def on_step_start(self, optimizer: Any) -> None:
        if self._counts_ops():
            self._gpus.update(parameter.device for parameter in optimizer._parameters())
            self._stepping, self._started = optimizer, self.now()

    def on_step_end(self, optimizer: Any) -> None:
        if optimizer is self._stepping:
            seconds = self.now() - self._started
            for rows in (self.by_op, self.by_layer):
                cost = _row(rows, f"{type(optimizer).__name__}.step")
                cost.calls += 1
                cost.forward += seconds
            self._stepping = None

    def _counts_ops(self) -> bool:
        """The ops of a rule or of an optimizer are part of its own time."""
        in_step = self._stepping is not None and self._stepping._is_stepping
        return not (state.in_backward or in_step)

    def _rows(self, op: str, scope: Scope | None) -> tuple[Cost, Cost]:
        return _row(self.by_op, op), _row(self.by_layer, self._layer_of(scope) or OUTSIDE)

    def now(self, device: backend.device = backend.CPU) -> float:
        """The time, once every GPU seen so far has finished its work."""
        self._gpus.add(device)
        self._gpus.discard(backend.CPU)
        for gpu in self._gpus:
            sys.modules["cupy"].cuda.Device(gpu.index).synchronize()
        return perf_counter()


def _row(rows: dict[str, Cost], name: str) -> Cost:
    return rows.get(name) or rows.setdefault(name, Cost())


def _milliseconds(seconds: float) -> str:
    return f"{1000 * seconds:,.2f}" if seconds else ""


def _table(title: str, costs: dict[str, Cost], total: float) -> ReportTable:
    names = sorted((name for name in costs if costs[name].seconds), key=lambda n: -costs[n].seconds)
    shares = [costs[name].seconds / total for name in names]
    rows = [
        [
            name,
            f"{cost.calls:,}" if cost.calls else "",
            _milliseconds(cost.forward),
            _milliseconds(cost.backward),
            as_bytes(cost.bytes) if cost.bytes else "",
            f"{share:.0%}",
        ]
        for name, cost, share in zip(names, map(costs.__getitem__, names), shares, strict=True)
    ]
    return ReportTable(
        [title, "Calls", "Forward ms", "Backward ms", "Output", "Time"], rows, shares
    )
