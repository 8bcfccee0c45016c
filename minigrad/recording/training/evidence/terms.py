"""Take a loss apart into the terms that it adds up, and ask the backward pass for their signs.

An error belongs in a loss with a plus. However the sum is written, the gradient that arrives at a
term is its factor in that sum.
"""

from collections.abc import Iterator
from itertools import islice
from typing import Any

from minigrad.engine import Tensor
from minigrad.recording.graph.nodes import function_of, line_text
from minigrad.recording.training.evidence.losses import LOSSES
from minigrad.recording.training.evidence.records import Term
from minigrad.recording.training.measure import TransferBatch
from minigrad.runtime import backend
from minigrad.scalar import Value

MAX_TERMS = 32
EVEN = 0.9  # a policy gradient weighs each example differently, and that is no error
SQUARE, EXPONENTIAL, LOG_PROBABILITY = "a square", "an exponential", "a log-probability"
LAYER_OUTPUTS = {"linear", "conv2d", "add", "index", "where", "reshape"}
LINEAR = {"add", "sub", "neg", "sum", "mean", "index", "where", "cat", "expand"}
LINEAR |= {"reshape", "transpose", "permute", "clone", "contiguous", "cast", "move"}


def terms_of(loss: Tensor | Value, transfers: TransferBatch) -> list[Term]:
    """Call this after the backward pass. Penalties, such as squared weights, are left out."""
    root = loss.node if isinstance(loss, Tensor) else loss
    named = ((node, _name(node)) for node in _summands(root))
    terms = []
    for node, (name, bend) in islice((each for each in named if each[1][0]), MAX_TERMS):
        line = line_text(node.source) if node.source else ""
        terms.append(transfers.then(_term, name, line, bend, bend and _factor(node, transfers)))
    return terms


def _term(name: str, line: str, bend: int, factor: float) -> Term:
    sign = round(bend * factor) if abs(factor) > EVEN else 0
    is_no_error = name in (SQUARE, EXPONENTIAL) and sign > 0  # it may be a reward to climb
    return Term(name, line, 0 if is_no_error else sign)


def _summands(root: Any) -> Iterator[Any]:
    """Go back from the loss for as long as the ops are linear."""
    found, seen = [root], {root}
    for node in found:  # which grows meanwhile
        if node.op and _is_linear(node):
            new = [x for x in dict.fromkeys(_inputs(node)) if x not in seen]
            found += new
            seen.update(new)
        elif node.op:
            yield node


def _inputs(node: Any) -> list[Any]:
    """The arguments that were computed from parameters."""
    if isinstance(node, Value):
        return [x for x in node.arguments if isinstance(x, Value) and x.op]
    return [node.arguments[position] for position in node.needed]


def _is_linear(node: Any) -> bool:
    if function_of(node) in LOSSES:
        return False
    if node.op.name == "div":
        return _inputs(node) == [node.arguments[0]]
    return node.op.name in LINEAR or (node.op.name == "mul" and len(_inputs(node)) == 1)


def _name(node: Any) -> tuple[str, int]:
    """With it comes 1 if it can grow without limit, -1 if it can fall so, and else 0."""
    op, inputs = node.op.name, _inputs(node)
    if function_of(node) in LOSSES:
        return function_of(node), 1
    before = inputs[0].op.name if inputs and inputs[0].op else ""
    is_square = op == "mul" and node.arguments[0] is node.arguments[1]
    if is_square or op in ("pow", "abs", "sqrt", "relu"):
        if not before or function_of(node) == "norm":
            return "", 0
        return "an error" if before in ("sub", "add") else SQUARE, 1
    if op == "log_softmax" or (op == "log" and _is_probability(inputs)):
        return LOG_PROBABILITY, -1
    return (EXPONENTIAL, 1) if op == "exp" and before in LAYER_OUTPUTS else (op, 0)


def _is_probability(inputs: list[Any]) -> bool:
    while len(inputs) == 1 and inputs[0].op and _is_linear(inputs[0]):
        inputs = _inputs(inputs[0])
    return any(x.op and x.op.name in ("softmax", "sigmoid", "div") for x in inputs)


def _factor(node: Any, transfers: TransferBatch) -> float:
    """1 or -1 if the elements that count all have one factor, and nearer to 0 otherwise."""
    if isinstance(node, Value):
        return (node.grad > 0) - (node.grad < 0)
    if (gradient := node.grad) is None or not gradient.size:
        return 0.0
    with backend.using(node.device) as xp:
        count = (gradient != 0).astype(gradient.dtype).sum()
        return transfers.number(gradient.sum() / (xp.abs(gradient).max() * count))
