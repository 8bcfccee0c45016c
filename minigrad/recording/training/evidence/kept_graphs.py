"""Notice that the graphs of earlier steps are still alive, as after `total += loss`."""

import itertools
import traceback
import weakref
from collections import deque

from minigrad.engine import Tensor
from minigrad.engine.graph import Node
from minigrad.recording.graph.nodes import walk
from minigrad.recording.training.evidence.records import Loop
from minigrad.recording.training.model import tensors_in
from minigrad.runtime import provenance

STEPS = 16  # a graph that outlives this many is being kept
CALLERS = 3  # of backward(), whose variables are searched


class KeptGraphs:
    """Holds a weak reference into the graph of each recent step."""

    def __init__(self, loop: Loop) -> None:
        self._loop = loop
        self._recent: deque[weakref.ref[Node]] = deque(maxlen=STEPS)
        self._step = -1

    def note(self, loss: Tensor, step: int) -> None:
        if step == self._step or self._loop.graphs_alive:
            return
        self._step, recent = step, self._recent
        if len(recent) == STEPS and (oldest := recent[0]()):
            alive = {node for reference in recent if (node := reference())}
            if len(alive) == STEPS:
                self._loop.graphs_alive, self._loop.graph_holder = STEPS, _holder(oldest)
        recent.append(weakref.ref(_unscaled(loss.node)))


def _unscaled(node: Node) -> Node:
    """The loss before any scaling or penalty, which stays alive whichever of them is kept."""
    for _ in range(3):
        parent = node.arguments[node.needed[0]] if node.needed else None
        if parent is None or parent.shape or parent.op is None:
            break
        node = parent
    return node


def _holder(node: Node) -> str | None:
    """The user's variable through which `node` can still be reached."""
    for frame, _ in itertools.islice(traceback.walk_stack(provenance.user_frame()), CALLERS):
        for name, value in {**frame.f_globals, **frame.f_locals}.items():
            roots = (tensor for _, tensor in tensors_in(name, value) if tensor.grad_fn)
            if not name.startswith("_") and node in walk(roots):
                return name
    return None
