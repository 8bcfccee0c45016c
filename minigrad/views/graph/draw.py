"""`mg.draw`: the computation graph, with its values and gradients."""

from typing import Any

from minigrad.engine import Tensor
from minigrad.recording.graph.record import nodes_of, record_graph
from minigrad.scalar import Value
from minigrad.views.graph import text
from minigrad.views.graph.drawing import Drawing
from minigrad.views.graph.opening import open_fused
from minigrad.views.graph.readings import numbers_on, read
from minigrad.views.graph.recomputing import refill_gradients
from minigrad.views.graph.remarks import remarks_on
from minigrad.views.graph.view import GraphView, gc_paused


class GraphPicture(GraphView):
    """What `draw` returns: a snapshot that holds no tensor. It prints as a table."""

    _entry = "graph/draw.js"

    def __init__(self, x: Value | Tensor) -> None:
        nodes = open_fused(nodes_of(x))
        refill_gradients(nodes)
        graph = record_graph(nodes)
        numbers = numbers_on(graph, nodes)
        super().__init__(Drawing(graph), read(graph, numbers))
        self._remarks = remarks_on(self._drawing, nodes, numbers)

    def __repr__(self) -> str:
        return "\n".join(
            [text.graph_table(self._drawing, self._readings), *map(text.in_ascii, self._remarks)]
        )

    def _state(self) -> dict[str, Any]:
        return super()._state() | {"remarks": self._remarks}


def draw(x: Value | Tensor) -> GraphPicture:
    """Draw the graph that computed `x`. After `backward()` it shows the gradients too.

    Modules, composite ops and loops are folded into boxes that open. Nodes take their names from
    your variables, or from `.label`. A graph may have up to 50,000 nodes.

    >>> a, b = mg.Value(2.0), mg.Value(-3.0)
    >>> product = a * b
    >>> loss = product + a
    >>> loss.backward()
    >>> mg.draw(loss)
    Graph of loss: 2 ops
    #  name     op     from  shape  value  gradient
    -  -------  -----  ----  -----  -----  --------
    0  a        input        ()     2      -2
    1  b        input        ()     -3     2
    2  product  mul    0, 1  ()     -6     1
    3  loss     add    2, 0  ()     -4     1
    """
    with gc_paused():
        return GraphPicture(x)
