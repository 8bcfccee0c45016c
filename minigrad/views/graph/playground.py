"""`mg.playground`: a slider on each input of a function, and its graph following along."""

import hashlib
import math
from collections.abc import Callable
from numbers import Real
from typing import Any, NamedTuple, TypeAlias

from minigrad.engine import Tensor
from minigrad.recording.graph.record import Graph, nodes_of, record_graph
from minigrad.runtime.errors import DTypeError
from minigrad.runtime.grad_mode import enable_grad
from minigrad.scalar import Value
from minigrad.views.explain.steps import read_replay, replay
from minigrad.views.graph import text
from minigrad.views.graph.drawing import Drawing
from minigrad.views.graph.opening import open_fused
from minigrad.views.graph.readings import Readings
from minigrad.views.graph.view import GraphView

Start: TypeAlias = float | Value | Tensor
Input: TypeAlias = Start | tuple[Start, float, float]


class _Slider(NamedTuple):
    name: str
    value: float
    low: float
    high: float
    step: float


class Playground(GraphView):
    """What `playground` returns. Its sliders need a running notebook."""

    _entry = "graph/playground.js"

    def __init__(self, function: Callable[..., Value | Tensor], inputs: dict[str, Input]) -> None:
        if not callable(function) or not inputs:
            raise TypeError(
                "playground takes a function and a number for each of its inputs, as in "
                "mg.playground(lambda a, b: a * b, a=2.0, b=-3.0)."
            )
        self._function = function
        self._sliders = [_slider(name, given) for name, given in inputs.items()]
        starts = (given[0] if isinstance(given, tuple) else given for given in inputs.values())
        self._uses_tensors = any(isinstance(start, Tensor) for start in starts)
        graph, readings, self._slopes = self._run({s.name: s.value for s in self._sliders})
        super().__init__(Drawing(graph), readings)

    def __repr__(self) -> str:
        return text.graph_table(self._drawing, self._readings)

    def _run(self, numbers: dict[str, float]) -> tuple[Graph, Readings, dict[str, Any]]:
        """The graph at these inputs, its numbers, and the gradient of each input."""
        leaves: dict[str, Any] = {
            name: Tensor(float(x), requires_grad=True, label=name)
            if self._uses_tensors
            else Value(x, label=name)
            for name, x in numbers.items()
        }
        with enable_grad():
            result = self._function(**leaves)
        if not isinstance(result, Value | Tensor):
            raise DTypeError(
                f"the function must return a Value or a Tensor, not a {type(result).__name__}. "
                "Compute with the inputs themselves: a.tanh() rather than math.tanh(a.data)."
            )
        nodes = open_fused(nodes_of(result))
        graph = record_graph(nodes)
        if not graph.nodes[-1].name:
            name = getattr(self._function, "__name__", "f")
            graph.nodes[-1].name = name if name.isidentifier() else "f"
        # A replay leaves alone the `.grad` of any weights that the function uses.
        readings, _ = read_replay(graph, nodes, replay(result, graph, nodes))
        grads = dict(zip(nodes, map(readings.summary, readings.grads), strict=True))
        slopes = {name: grads.get(getattr(x, "node", x)) or 0.0 for name, x in leaves.items()}
        return graph, readings, slopes

    def _state(self) -> dict[str, Any]:
        return super()._state() | {
            "sliders": [slider._asdict() for slider in self._sliders],
            "shape": _fingerprint(self._drawing.graph),
            "slopes": self._slopes,
        }

    def _answer(self, question: dict[str, Any]) -> dict[str, Any]:
        """The numbers for new inputs. The layout is sent only if the browser's no longer fits."""
        graph, readings, slopes = self._run(question["inputs"])
        shape = _fingerprint(graph)
        drawing = None if shape == question["shape"] else Drawing(graph).to_json()
        return {
            "readings": readings._asdict(),
            "slopes": slopes,
            "shape": shape,
            "drawing": drawing,
        }


def _fingerprint(graph: Graph) -> str:
    structure = [(node.op, node.arguments, node.site) for node in graph.nodes]
    return hashlib.sha256(repr((structure, graph.sites)).encode()).hexdigest()


def _slider(name: str, given: Input) -> _Slider:
    start, *ends = given if isinstance(given, tuple) and given else (given,)
    number: object = start.data if isinstance(start, Value) else start
    if isinstance(start, Tensor) and start.numel() == 1:
        number = float(f"{start.item():.7g}")
    numbers = [float(x) if isinstance(x, Real) else math.nan for x in (number, *ends)]
    if len(numbers) not in (1, 3) or not all(map(math.isfinite, numbers)):
        raise ValueError(
            f"the slider {name} needs one finite number, or (start, low, high), not {given!r}."
        )
    value = numbers[0]
    reach = float(max(5, math.ceil(2 * abs(value))))
    low, high = numbers[1:] or (-reach, reach)
    if not (low <= value <= high and low < high):
        raise ValueError(f"the slider {name} must have low <= start <= high, and got {given!r}.")
    return _Slider(name, value, low, high, step=10.0 ** math.floor(math.log10((high - low) / 200)))


def playground(fn: Callable[..., Value | Tensor], /, **inputs: Input) -> Playground:
    """Put a slider on each input of `fn`, and redraw its values and gradients as they move.

    An input is a number, or `(start, low, high)`. `fn` is called with a `Value` for each; if any
    start is a tensor of one number, it is called with tensors.

    >>> view = mg.playground(lambda a, b: (a * b).tanh(), a=2.0, b=(-0.3, -1, 1))
    """
    return Playground(fn, inputs)
