"""Start a copy of a graph at the user's own data.

The engine records only what a gradient can pass. So it leaves out the ids that an embedding looks
up, the labels of a loss, and the step from a batch of images to its flat rows.
"""

from collections import Counter
from copy import copy as copy_of
from typing import Any

from minigrad.engine import Tensor
from minigrad.engine.apply import all_ops
from minigrad.engine.graph import Node
from minigrad.recording.graph.names import live_variables
from minigrad.recording.graph.nodes import composite_call
from minigrad.runtime import backend


def with_inputs(nodes: list[Node]) -> list[Node]:
    """The nodes with that data put before them. Their ops must be copies, which this changes."""
    nodes = list(dict.fromkeys([*_indices(nodes), *nodes]))
    reshapes = _reshapes(nodes)
    for node in nodes if reshapes else ():
        if node.op:
            node.arguments = [
                reshapes.get(x, x) if isinstance(x, Node) else x for x in node.arguments
            ]
    before = [x for op in reshapes.values() for x in (op.arguments[0], op)]
    return [*before, *(node for node in nodes if node not in reshapes)]


def _indices(nodes: list[Node]) -> list[Node]:
    """Add a call's integer inputs to the arguments of its first lookup, and return them."""
    calls: dict[Any, Any] = {}
    for node in nodes:
        if node.op and node.op.name == "index" and any(map(backend.is_array, node.arguments[1])):
            calls.setdefault(composite_call(node.scope), node)
    calls.pop(None, None)
    for call, node in calls.items():
        node.arguments = [*node.arguments, *call.indices]
    return [x for call in calls for x in call.indices]


def own_arguments(node: Any) -> list[Any]:
    """The arguments that a node's op takes, without such inputs."""
    return list(node.arguments[:2] if node.op.name == "index" else node.arguments)


def _reshapes(nodes: list[Node]) -> dict[Node, Node]:
    """For each leaf that is a variable of the user's in another shape, the op that made it so."""
    leaves = [node for node in nodes if not node.op and not node.requires_grad]
    uses = Counter(leaf.version for leaf in leaves)
    unheld = {x.version: x for x in leaves if uses[x.version] == 1 and x.owner() is None}
    reshapes = {}
    for path, whole in live_variables() if unheld else ():
        if len(path) > 1 or not isinstance(whole, Tensor) or whole._version not in unheld:
            continue
        leaf = unheld[whole._version]
        part = leaf.array()
        if leaf.detached or leaf.label or whole.requires_grad or part is None:
            continue
        if part.size == whole.numel() and part.flags.c_contiguous and whole.is_contiguous():
            op = reshapes[unheld.pop(whole._version)] = copy_of(leaf)
            op.op, op.arguments = all_ops["minigrad.ops.shapes.reshape"], [whole.node, leaf.shape]
    return reshapes
