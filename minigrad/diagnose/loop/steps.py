"""One of `zero_grad()`, `backward()` and `step()` is missing or out of place."""

from minigrad.diagnose.common import TOO_FAST, TOO_SLOW, is_enough, names
from minigrad.diagnose.registry import Report, detector
from minigrad.recording.training.evidence.records import Evidence

PILED_UPDATES = 3
IDLE_STEPS = 5
DISCARDED_PASSES = 16
ORDER = "The order is optimizer.zero_grad(), loss.backward(), optimizer.step()."


@detector("missing-zero-grad", explains=TOO_FAST + TOO_SLOW)
def missing_zero_grad(evidence: Evidence) -> Report | None:
    """Accumulating over several passes is fine. Using a gradient for a second update is not."""
    loop = evidence.loop
    if not evidence.checkups:
        return None
    piled = [
        p
        for p in loop.parameters
        if p.piled >= PILED_UPDATES and evidence.checkups[-1].parameters[p.name].old_gradient != 0
    ]
    if not piled:
        return None
    which = "" if len(piled) == len(loop.parameters) else f" of {names([p.name for p in piled])}"
    return Report(
        message=f"The gradients{which} were not cleared for {piled[0].piled} updates in a row, "
        "so they pile up.",
        where=loop.backward_line,
        why="backward() adds to .grad. Each update then follows the sum of all gradients so far, "
        "and the weights overshoot.",
        fix="Call optimizer.zero_grad() before each backward()."
        if piled[0].in_optimizer
        else "After each update, clear the gradient of every parameter: p.grad = None, "
        "or p.grad = 0 for a Value.",
    )


@detector("missing-backward", explains=("missing-step", "no-gradient", *TOO_FAST, *TOO_SLOW))
def missing_backward(evidence: Evidence) -> Report | None:
    loop = evidence.loop
    if loop.idle_steps < IDLE_STEPS or (loop.passes_while_idle and loop.useful_steps):
        return None
    is_cleared = loop.passes_while_idle > 0
    return Report(
        message=f"{loop.optimizer} took {loop.idle_steps} steps in a row with no fresh gradient: "
        + ("it is cleared before the step." if is_cleared else "backward() was not called."),
        where=loop.step_line,
        why="An optimizer only reads .grad. If backward() has not just filled it, a step does "
        "nothing, or repeats an old move.",
        fix=("Move zero_grad(). " if is_cleared else "Call loss.backward(), with the brackets. ")
        + ORDER,
    )


@detector("missing-step", explains=("parameter-not-optimized", "unshuffled-data", *TOO_SLOW))
def missing_step(evidence: Evidence) -> Report | None:
    """Gradients that only accumulate may yet be used, so those are judged when the run ends."""
    loop = evidence.loop
    if not evidence.checkups or evidence.checkups[-1].serves_others:
        return None  # the passes may be for an input's gradient, or for another model's
    discarded = min((p.discarded for p in loop.parameters if p.gradients), default=0)
    has_never_moved = not loop.updates and not any(p.has_moved for p in loop.parameters)
    # An update by hand may be too small to see, once a model has converged.
    if discarded >= DISCARDED_PASSES and (has_never_moved or loop.useful_steps):
        message = f"The gradients of {discarded} backward passes in a row were cleared unused."
    elif has_never_moved and evidence.ending and is_enough(evidence, loop.passes, 100):
        message = f"There were {loop.passes} or more backward passes, but no weight ever changed."
    else:
        return None
    return Report(
        message=message,
        where=loop.backward_line,
        why="backward() only computes gradients. The model learns when an update uses them.",
        fix="Call optimizer.step() after each backward(), inside the loop over batches. By hand, "
        "update in place under no_grad(): p -= lr * p.grad, not p = p - lr * p.grad.",
    )
