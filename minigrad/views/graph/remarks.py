"""What a reader must know if a graph's numbers are not those of one forward and backward pass."""

from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import reduce
from operator import add
from typing import Any

import numpy as np

from minigrad.engine.graph import Node
from minigrad.runtime import backend
from minigrad.views.graph.captions import shortened
from minigrad.views.graph.drawing import Drawing
from minigrad.views.graph.readings import Numbers
from minigrad.views.graph.recomputing import has_changed

MAX_LISTED = 3


def remarks_on(drawing: Drawing, nodes: Sequence[Any], numbers: Numbers) -> list[str]:
    remarks = [_on_gradients(drawing, nodes, numbers)]
    changed = {
        source
        for source, target, _ in (drawing.graph.edges if isinstance(nodes[-1], Node) else ())
        if has_changed(nodes[source], nodes[target])
    }
    if changed:
        names = _listed(drawing, changed)
        remarks.append(f"Changed since the forward pass, and shown with the new value: {names}.")
    if any(value is None for value in numbers.values):
        remarks.append(
            "Some numbers are gone, with the inputs that they came from. To see them all, compute "
            "the loss again, and draw it before the optimizer's step."
        )
    return [remark for remark in remarks if remark]


def _on_gradients(drawing: Drawing, nodes: Sequence[Any], numbers: Numbers) -> str:
    result, own = shortened(drawing.title), numbers.grads[-1]
    if not nodes[-1].op or all(grad is None for grad in numbers.grads):
        return ""
    if own is None and not getattr(nodes[-1], "released", False):
        return (
            f"These gradients are left over from another backward pass. None has come through "
            f"{result}."
        )
    if own is None or getattr(own, "size", 1) != 1 or np.any(_host(own) != 1):
        return (
            f"These are not the gradients of {result} itself: they are from the backward pass of a "
            "later result, or have added up over several passes."
        )
    if mismatched := _mismatched(drawing, nodes, numbers):
        return (
            "Not from this backward pass alone, but added up over several, or changed since: the "
            f"gradient of {_listed(drawing, mismatched)}."
        )
    return ""


@np.errstate(all="ignore")
def _mismatched(drawing: Drawing, nodes: Sequence[Any], numbers: Numbers) -> list[int]:
    """The nodes whose gradient is not the sum of what this graph's edges sent them."""
    graph = drawing.graph
    arrivals = defaultdict(list)
    for (source, target, position), sent in zip(graph.edges, numbers.edge_grads, strict=True):
        if position in graph.nodes[target].needed:
            arrivals[source].append(sent)
    errors, sizes = {}, {}
    for i, sent in arrivals.items():
        grad = numbers.grads[i]
        if grad is None or any(x is None for x in sent) or getattr(nodes[i], "hooks", None):
            continue
        if len(sent) > 1 or sent[0] is not grad:
            errors[i] = _largest(_host(grad) - reduce(add, map(_host, sent)))
            sizes[i] = max(_largest(_host(x)) for x in (grad, *sent))
    # A gradient that should be zero is only rounding, and differs from one run to the next.
    noise = 1e-4 * max(sizes.values(), default=0) if isinstance(nodes[-1], Node) else 0
    return [i for i, error in errors.items() if error > max(noise, 1e-2 * sizes[i])]


def _host(number: Any) -> Any:
    return number if isinstance(number, float) else backend.to_host(number)


def _largest(array: Any) -> float:
    if isinstance(array, float):
        return abs(array)
    return float(max(array.max(initial=0), -array.min(initial=0)))


def _listed(drawing: Drawing, nodes: Iterable[int]) -> str:
    names = [shortened(drawing.names[i].text) for i in sorted(nodes)]
    more = len(names) - MAX_LISTED
    return ", ".join(names[:MAX_LISTED]) + (f" and {more:,} more" if more > 0 else "")
