"""Training in `eval()`, or evaluating in `train()`."""

from minigrad.diagnose.numbers.data import validation_names
from minigrad.diagnose.registry import Report, detector
from minigrad.recording.training.evidence.records import Evidence

UPDATES_IN_EVAL = 5


@detector("wrong-mode", explains=["overfitting"])
def wrong_mode(evidence: Evidence) -> Report | None:
    return _trains_in_eval(evidence) or _evaluates_in_train(evidence)


def _trains_in_eval(evidence: Evidence) -> Report | None:
    loop = evidence.loop
    if loop.updates_in_eval < UPDATES_IN_EVAL:
        return None
    return Report(
        message=f"The model was trained in eval() mode for {loop.updates_in_eval} steps in a row.",
        where=f"layer {loop.modal_layer}",
        why="In eval() mode dropout drops nothing, and batch norm neither uses the batch's "
        "statistics nor learns them.",
        fix="Call model.train() before training, and again after each evaluation.",
    )


def _evaluates_in_train(evidence: Evidence) -> Report | None:
    """A call under no_grad at every step is usually part of training, as in a GAN."""
    loop, count = evidence.loop, evidence.loop.steps_evaluating_in_train
    is_occasional = count > 0 and evidence.step >= max(4 * count, 10)
    is_validated = any(evidence.curve(name).values for name in validation_names(evidence))
    if is_occasional:
        message = "The model was evaluated under no_grad, but still in train() mode."
    elif is_validated and not loop.calls_in_eval and (count or loop.calls_without_pass > 0):
        message = "A validation result is logged, but the model was never in eval() mode."
    else:
        return None
    return Report(
        message=message,
        where=f"layer {loop.modal_layer}" + (f", from {loop.evaluation_line}" if count else ""),
        why="In train() mode dropout makes results random and worse, and batch norm learns its "
        "statistics from the test data. no_grad() does not change the mode.",
        fix="Call model.eval() before evaluating, and model.train() afterwards.",
    )
