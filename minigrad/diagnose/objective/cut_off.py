"""A loss that says nothing about the weights: it is cut off from them, or it never changes."""

from minigrad.diagnose.common import TOO_SLOW, is_enough
from minigrad.diagnose.graph.connections import FLAT
from minigrad.diagnose.registry import Report, detector
from minigrad.recording.graph.record import GraphNode
from minigrad.recording.training.evidence.records import Checkup, Evidence

DETACHED_PASSES = 5
STEPS = 100  # a sparse reward may leave the first gradients at zero
NO_LEARNING = ("missing-step", "parameter-not-optimized", "no-gradient", "missing-backward")


@detector("detached-loss", explains=("stale-optimizer", *NO_LEARNING))
def detached_loss(evidence: Evidence) -> Report | None:
    loop = evidence.loop
    if loop.passes or loop.detached_passes < (2 if evidence.ending else DETACHED_PASSES):
        return None
    what = "is a new tensor with no history" if loop.is_loss_a_leaf else "is made from a copy"
    return Report(
        message=f"The loss is cut off from the model: it {what}, so backward() reaches no weight.",
        where=loop.backward_line,
        why="item(), argmax(), a comparison, NumPy, detach(), no_grad() and mg.tensor(...) all "
        "cut the graph. Setting requires_grad=True afterwards only hides the error.",
        fix="Compute the loss from the model's raw output, with tensor ops all the way, and "
        "remove that requires_grad=True. Use argmax only to report accuracy.",
    )


@detector("constant-loss", explains=("symmetric-init", "unshuffled-data", *NO_LEARNING, *TOO_SLOW))
def constant_loss(evidence: Evidence) -> Report | None:
    if not evidence.checkups:
        return None
    is_flat = all(map(_has_no_gradient, evidence.checkups))
    for operation in filter(_has_one_class, evidence.graph.operations):
        if is_flat or operation.op == "cross_entropy":  # attention to a single key is fine
            return Report(
                message=f"{operation.op} is given one score for each example, so its "
                "probability is always 1 and the loss cannot change.",
                where=operation.place,
                why="A softmax compares the classes with each other. A single class wins "
                "whatever the weights are, so every gradient is zero.",
                fix="For yes or no, give the one raw score to binary_cross_entropy_with_logits. "
                "For classes, have an output for each. To predict a number, use mse_loss.",
            )
    if not is_flat or not is_enough(evidence, evidence.loop.passes, STEPS) or _is_blocked(evidence):
        return None
    return Report(
        message="The loss does not depend on the weights: every gradient has been exactly zero.",
        where=evidence.loop.backward_line,
        why="The graph reaches the weights, but their effect cancels or is multiplied by zero.",
        fix="Check that the loss compares the output with the target, and not with itself, and "
        "that no factor or mask is all zeros.",
    )


def _has_no_gradient(checkup: Checkup) -> bool:
    return not any(numbers.gradient for numbers in checkup.parameters.values())


def _has_one_class(operation: GraphNode) -> bool:
    if operation.op == "cross_entropy":
        return operation.inputs[0].shape[1:2] == (1,)
    is_softmax = operation.op in ("softmax", "log_softmax") and bool(operation.shape)
    return is_softmax and all(operation.shape[dim] == 1 for dim in operation.options["dim"])


def _is_blocked(evidence: Evidence) -> bool:
    """Whether something else stops the gradient, such as dead units or a margin that is met."""
    first, operations = evidence.checkups[0], evidence.graph.operations
    matrices = [first.parameters[p.name] for p in evidence.loop.parameters if len(p.shape) > 1]
    is_stuck = any(1 in (layer.dead, layer.saturated) for layer in first.layers)
    compares_with_itself = any(x.op == "sub" and len({*x.arguments}) == 1 for x in operations)
    is_solved = first.loss == 0 and not compares_with_itself
    is_rounded = not operations or any(x.op in FLAT for x in operations)
    return is_stuck or is_solved or is_rounded or not all(each.weight for each in matrices)
