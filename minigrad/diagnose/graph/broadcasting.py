"""A column meets a row on the way to the loss, and broadcasting makes a square of them."""

from minigrad.diagnose.common import TOO_FAST, TOO_SLOW
from minigrad.diagnose.graph.reading import after, origin, weights_of
from minigrad.diagnose.registry import Report, detector
from minigrad.recording.graph.record import GraphNode
from minigrad.recording.training.evidence.records import Evidence

SIGNS = {"sub": "-", "add": "+", "mul": "*", "div": "/"}


@detector("silent-broadcast", explains=TOO_FAST + TOO_SLOW, once_per_graph=True)
def silent_broadcast(evidence: Evidence) -> Report | None:
    for operation in evidence.graph.operations:
        if _is_accident(operation) and not any(map(weights_of, after(evidence.graph, operation))):
            left, right = (x.shape for x in operation.inputs)
            return Report(
                message=f"{left} {SIGNS[operation.op]} {right} broadcasts to {operation.shape} "
                "on the way to the loss.",
                where=operation.line,
                why="Every prediction is compared with every target, not only its own. The best "
                "that the model can do is to give the same answer to all.",
                fix="Give both the same shape, with .squeeze(1) on the column or .unsqueeze(1) "
                "on the other.",
            )
    return None


def _is_accident(operation: GraphNode) -> bool:
    if operation.op not in SIGNS or len(operation.inputs) != 2 or len(operation.shape) != 2:
        return False
    row, column = sorted(operation.inputs, key=lambda x: len(x.shape))
    count = operation.shape[0]
    if count == 1 or (row.shape, column.shape) != ((count,), (count, 1)):
        return False
    if row.is_weights or column.is_weights or origin(row) is origin(column):
        return False
    # `a[:, None] - b` asks for all pairs, and so does a sum of squared lengths.
    is_asked_for = column.function == "unsqueeze" or None in column.options.get("key", ())
    is_distance = operation.op == "add" and column.op == "sum"
    return not (is_asked_for or is_distance)
