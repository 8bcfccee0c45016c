"""Follow one axis, such as the batch, through the ops of a graph.

An axis is known by its place in row-major order: how far apart its neighbours lie, and how many
there are. A reshape changes neither, which is just why it cannot stand in for a transpose.
"""

import math
from typing import Any, NamedTuple

from minigrad.recording.graph.nodes import ARRAY
from minigrad.recording.graph.record import GraphNode
from minigrad.recording.training.evidence.records import LossGraph
from minigrad.runtime.backend import Shape

Pairs = list[tuple[int, int]]  # an axis of an input, and the axis of the output that it becomes

REDUCTIONS = {"sum", "mean", "amax", "amin", "logsumexp"}
RESIZING = {"index", "cat", "lstm", "gru"}  # an axis stays itself, although its length changes
UNKNOWN = {"place", "put", "fold", "sum_to"}
MOVING = {"transpose", "permute", "matmul", "linear", "conv2d"} | RESIZING | UNKNOWN


class Axis(NamedTuple):
    stride: int
    length: int


def axis_of(shape: Shape, dim: int) -> Axis:
    return Axis(math.prod(shape[dim + 1 :]), shape[dim])


def dim_of(shape: Shape, axis: Axis) -> int | None:
    """Which of a shape's axes this is, if it is a whole one."""
    return next((dim for dim in range(len(shape)) if axis_of(shape, dim) == axis), None)


def boundaries(shape: Shape) -> set[int]:
    """The strides at which one axis ends and the next begins."""
    return {math.prod(shape[dim:]) for dim in range(len(shape) + 1)}


def carry(axis: Axis, operation: GraphNode, position: int, backward: bool = False) -> Axis | None:
    """Where an axis of the input at `position` is in the output, or the other way round."""
    source, target = operation.inputs[position].shape, operation.shape
    if operation.op == "reshape" or (source == target and operation.op not in MOVING):
        return axis
    pairs = _pairs(operation, position)
    if backward:
        source, target, pairs = target, source, [(new, old) for old, new in pairs]
    for old_dim, new_dim in pairs:
        old, new = axis_of(source, old_dim), axis_of(target, new_dim)
        if old == axis and operation.op in RESIZING:
            return new if new.length > 1 else None
        if old.length == new.length and _contains(old, axis):
            return Axis(axis.stride // old.stride * new.stride, axis.length)
    return None


def follow(graph: LossGraph, start: GraphNode, axis: Axis) -> dict[GraphNode, Axis]:
    """Where an axis of `start` is in each later op that still has it."""
    found = {start: axis}
    for operation in graph.operations:
        for position, source in enumerate(operation.inputs):
            if source in found and (moved := carry(found[source], operation, position)):
                found.setdefault(operation, moved)
    return found


def follow_back(graph: LossGraph, end: GraphNode, axis: Axis) -> dict[GraphNode, Axis]:
    """Where an axis of `end` was in each earlier op that had it."""
    found = {end: axis}
    for operation in reversed(graph.operations):
        for position, source in enumerate(operation.inputs if operation in found else ()):
            if source.is_weights:
                continue
            if moved := carry(found[operation], operation, position, backward=True):
                found.setdefault(source, moved)
    return found


def _contains(outer: Axis, inner: Axis) -> bool:
    span = inner.stride * inner.length
    return span > 0 and inner.stride % outer.stride == 0 and math.prod(outer) % span == 0


def _pairs(operation: GraphNode, position: int) -> Pairs:
    op, options = operation.op, operation.options
    rank, new_rank = len(operation.inputs[position].shape), len(operation.shape)
    aligned = [(rank - i, new_rank - i) for i in range(1, min(rank, new_rank) + 1)]  # last first
    if op in UNKNOWN or 0 in operation.shape or 0 in operation.inputs[position].shape:
        return []
    if op == "transpose":
        first, second = options["dim0"] % max(rank, 1), options["dim1"] % max(rank, 1)
        return [(dim, {first: second, second: first}.get(dim, dim)) for dim in range(rank)]
    if op == "permute":
        return [(old % rank, new) for new, old in enumerate(options["dims"])]
    if op in REDUCTIONS and rank != new_rank:
        kept = [dim for dim in range(rank) if dim not in options["dim"]]
        return [(old, new) for new, old in enumerate(kept)]
    if op == "matmul":  # it sums over the left one's last axis, and the right one's last but one
        return aligned[:position] + aligned[position + 1 :]
    if op in ("linear", "lstm", "gru"):
        return aligned[1:] if position == 0 else []
    if op == "conv2d":
        return [(0, 0)] if position == 0 else []
    if op == "index":
        return _indexed(options["key"], rank)
    return aligned  # elementwise, with broadcasting


def _indexed(key: tuple[Any, ...], rank: int) -> Pairs:
    if ARRAY in key:
        return []
    named = sum(part is not None and part is not ... for part in key)
    parts: list[Any] = []
    for part in key if ... in key else (*key, ...):
        parts += [slice(None)] * (rank - named) if part is ... else [part]
    pairs, old, new = [], 0, 0
    for part in parts:
        if isinstance(part, slice):
            pairs.append((old, new))
        old += part is not None
        new += part is None or isinstance(part, slice)
    return pairs
