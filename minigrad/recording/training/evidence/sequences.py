"""An experiment for models that predict tokens: which inputs does the first prediction depend on?

We send a gradient back from that one prediction, in a pass of our own that writes no `.grad`. A
causal model lets it reach the first token alone. Batch norm lets a little reach all tokens, so
those of the other sequences are the control.
"""

import math
from collections.abc import Iterator
from itertools import islice

import numpy as np

from minigrad.engine.backward import edges_to, propagate
from minigrad.engine.gradients import Totals, raw
from minigrad.engine.graph import Node
from minigrad.recording.graph.record import GraphNode
from minigrad.recording.training.evidence.losses import Choice, data_inputs
from minigrad.recording.training.evidence.records import Reach
from minigrad.recording.training.forward import ForwardGraph
from minigrad.recording.training.measure import TransferBatch
from minigrad.runtime import backend
from minigrad.runtime.backend import Array

MAX_LOOKUPS = 4
MAX_TOKENS = 2**16
AGREEING = 0.97  # of the labels
VARIED = 6  # changes from one label to the next, at least: a run of equal ones agrees with anything


def reaches_of(forward: ForwardGraph, choice: Choice, transfers: TransferBatch) -> list[Reach]:
    """One for each lookup of tokens that may match the labels. Call this before the real pass."""
    if choice.labels.size > MAX_TOKENS:
        return []
    classes = choice.scores.shape[choice.dim]
    lookups = {
        forward.live[node]: tokens
        for node, tokens in islice(_lookups(forward, classes), MAX_LOOKUPS)
        if choice.labels.size <= tokens.size <= MAX_TOKENS
    }
    if not lookups:
        return []
    gradients = _gradients_of_first(forward.live[choice.scores], choice.dim, set(lookups))
    reaches = []
    for node, gradient in gradients.items():
        with backend.using(node.device) as xp:
            tokens = lookups[node]
            sizes = xp.abs(raw(gradient)).reshape(tokens.size, -1).max(axis=1).reshape(tokens.shape)
            arrays = map(transfers.array, (tokens, choice.labels, sizes))
            reaches.append(transfers.then(_reach, *arrays, choice.line))
    return reaches


def _lookups(forward: ForwardGraph, classes: int) -> Iterator[tuple[GraphNode, Array]]:
    """Each op that turns tokens into vectors, by a table or from one-hot rows, with the tokens."""
    for node, data in data_inputs(forward):
        if data.dtype.kind == "i":
            yield node, data
        elif data.ndim > 1 and data.shape[-1] == classes:
            if node.op == "lstm":  # which holds its last cell state too, until it is taken apart
                node = next(x for x in forward.nodes if node in x.inputs)
            if node.shape[:-1] != data.shape[:-1]:
                continue
            with backend.using(backend.device_of(data)) as xp:
                is_one_hot = (data != 0).sum(axis=-1) == 1
                tokens = xp.where(is_one_hot, data.argmax(axis=-1), -1)
            yield node, tokens


def _gradients_of_first(scores: Node, dim: int, wanted: set[Node]) -> dict[Node, Array]:
    edges = edges_to(wanted, [scores])
    # Hooks and a Function's backward are the user's code, which must not run an extra time.
    is_custom = any(x.hooks or (x.op and x.op.backward and not x.op.is_fused) for x in edges)
    if is_custom or any(node.released for node in edges):
        return {}
    with backend.using(scores.device) as xp:
        seed = xp.zeros(scores.shape, dtype=scores.dtype)
        first = tuple(slice(None) if i == dim else 0 for i in range(seed.ndim))
        seed[first] = xp.cos(xp.arange(scores.shape[dim]).astype(scores.dtype))  # any uneven mix
    totals = Totals(create_graph=False)
    totals.add(scores, seed)
    return propagate(edges, totals, wanted)


def _reach(tokens: Array, labels: Array, sizes: Array, line: str) -> Reach:
    """Try both places of time, in the tokens and in the labels."""
    tokens, sizes = (x.reshape(-1, x.shape[-1] if x.ndim else 1) for x in (tokens, sizes))
    labels = labels.reshape(-1)
    if labels.size == len(tokens) and _agree(labels, tokens[:, -1]):  # one label for each window
        return Reach(line, shift=0, own=1.0)
    for shift in (1, 0):
        for ids, size in (tokens, sizes), (tokens.T, sizes.T):
            if any(_is_shifted(ids, each, shift) for each in _layouts(labels, *ids.shape)):
                own, others = size[0, 0], size[1:].max(initial=0)
                return Reach(line, shift, float(own), float(size[0, 1:].max()), float(others))
    return Reach(line, shift=None)


def _layouts(labels: Array, count: int, length: int) -> list[Array]:
    """The labels as a row for each sequence. The last token may have none."""
    if length < 2 or labels.size not in (count * length, count * (length - 1)):
        return []
    return [labels.reshape(count, -1), labels.reshape(-1, count).T]


def _is_shifted(tokens: Array, labels: Array, shift: int) -> bool:
    length = min(labels.shape[1], tokens.shape[1] - shift)
    labels, ahead = labels[:, :length], tokens[:, shift : shift + length]
    # The first position must count. Padding and a prompt may rightly see ahead.
    begins = labels[0, 0] == ahead[0, 0] and not (shift and tokens[0, 0] == tokens[0, 1])
    return bool(begins) and _agree(labels, ahead, may_skip=bool(shift))


def _agree(labels: Array, tokens: Array, may_skip: bool = False) -> bool:
    counted = labels >= (0 if may_skip else -math.inf)
    labels, tokens = labels[counted], tokens[counted]
    return bool(
        np.count_nonzero(np.diff(labels)) >= VARIED and np.mean(labels == tokens) >= AGREEING
    )
