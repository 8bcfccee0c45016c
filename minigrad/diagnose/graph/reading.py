"""Find the parts of a graph that detectors ask about."""

from minigrad.recording.graph.record import GraphNode
from minigrad.recording.training.evidence.losses import LOSSES, PRODUCTS
from minigrad.recording.training.evidence.records import LossGraph

REARRANGING = {"reshape", "transpose", "permute", "clone", "contiguous", "cast", "move"}


def loss_inputs(graph: LossGraph) -> dict[GraphNode, str]:
    """What is given to one of minigrad's losses, with the name of that loss."""
    return {
        source: operation.function
        for operation in graph.operations
        if operation.function in LOSSES
        for source in operation.inputs
        if source.role == "data" and source.function not in LOSSES
    }


def predictions(graph: LossGraph) -> list[GraphNode]:
    """The inputs of the losses or, if the loss is written by hand, the last layer's product."""
    if given := loss_inputs(graph):
        return list(given)
    products = [each for each in graph.operations if weights_of(each)]
    return [each for each in products[-1:] if not each.inputs[0].is_weights]  # examples in rows


def weights_of(operation: GraphNode) -> GraphNode | None:
    """The matrix, if this op multiplies data by one that is trained."""
    if operation.op not in PRODUCTS or operation.role != "data":
        return None
    return next((x for x in operation.inputs if x.is_weights and len(x.shape) > 1), None)


def origin(operation: GraphNode) -> GraphNode:
    """The op that made these numbers, before they were rearranged."""
    while operation.op in REARRANGING:
        operation = operation.inputs[0]
    return operation


def after(graph: LossGraph, start: GraphNode) -> set[GraphNode]:
    """Every op that depends on `start`."""
    reached = {start}
    for operation in graph.operations:
        if not reached.isdisjoint(operation.inputs):
            reached.add(operation)
    return reached - {start}
