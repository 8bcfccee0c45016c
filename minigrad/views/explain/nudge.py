"""Finite differences: nudge one element of one node, and see how far the result moves."""

from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from minigrad.engine.graph import Node
from minigrad.runtime import backend
from minigrad.runtime.errors import GraphError
from minigrad.scalar import Value
from minigrad.views.graph.readings import values_of

EPSILON = 1e-6  # times the element's size, where that is above 1


class Nudge(NamedTuple):
    """The result with the element lowered by `epsilon`, as it is, and raised by `epsilon`."""

    epsilon: float
    below: float
    middle: float
    above: float

    @property
    def slope(self) -> float:
        return (self.above - self.below) / (2 * self.epsilon)


class _Earlier(NamedTuple):
    """An argument that is another node."""

    place: int


class ForwardReplay:
    """A graph that can be run again, on the CPU and in float64. It holds no node or tensor."""

    def __init__(self, nodes: Sequence[Any]) -> None:
        places = {node: _Earlier(i) for i, node in enumerate(nodes)}
        values = values_of(nodes)
        self._result = None if values[-1] is None else _precise(values[-1])
        self._leaves = {i: _precise(values[i]) for i, node in enumerate(nodes) if not node.op}
        self._calls = {
            i: (
                node.op.forward,
                [places[x] if isinstance(x, Value | Node) else _precise(x) for x in node.arguments],
            )
            for i, node in enumerate(nodes)
            if node.op
        }

    @np.errstate(all="ignore")
    def nudge(self, node: int, element: Sequence[int] = ()) -> Nudge:
        if any(value is None for value in self._leaves.values()):
            raise GraphError("an input of this graph was too large to keep. Use a smaller batch.")
        values = self._run(dict(self._leaves), after=-1)
        middle = float(np.sum(values[max(values)]))
        if self._result is not None and not np.isclose(
            middle, np.sum(self._result), rtol=1e-3, atol=1e-4, equal_nan=True
        ):
            raise GraphError(
                "running the graph again gives another result: an input has changed, or an op "
                "is random. Compute the loss again, and explain it before the optimizer's step."
            )
        index = tuple(element)
        epsilon = EPSILON * max(1.0, abs(float(np.asarray(values[node])[index])))

        def result_with(change: float) -> float:
            nudged = np.array(values[node], dtype=np.float64)
            nudged[index] += change
            changed = float(nudged) if isinstance(values[node], float) else nudged
            return float(np.sum(self._run(values | {node: changed}, after=node)[max(values)]))

        return Nudge(epsilon, result_with(-epsilon), middle, result_with(epsilon))

    def _run(self, values: dict[int, Any], after: int) -> dict[int, Any]:
        for i, (forward, arguments) in self._calls.items():
            if i > after:
                out = forward(*(values[x.place] if type(x) is _Earlier else x for x in arguments))
                values[i] = np.asarray(out) if isinstance(out, np.generic) else out
        return values


def _precise(thing: Any) -> Any:
    """A copy for the CPU, with float64 in place of float32, which is too coarse for a nudge."""
    if backend.is_array(thing):
        array = backend.to_host(thing)
        return array.astype(np.float64 if array.dtype.kind == "f" else array.dtype)
    if isinstance(thing, backend.device):
        return backend.CPU
    if type(thing) is tuple:
        return tuple(map(_precise, thing))
    return np.dtype(np.float64) if isinstance(thing, np.dtype) and thing.kind == "f" else thing
