"""Changing a tensor in place without corrupting the gradients.

1. Every write counts in the tensor's `Version`, and backward refuses a saved value that changed.
2. An untracked write (under `no_grad`, or through `.data`) just changes the memory.
3. A tracked write is computed out of place and copied in, and the tensor takes the result's place
   in the graph. The op works on a copy, so its rules still find the old value.
4. A tracked write to a leaf that requires grad is refused: its gradient would have no meaning.
5. A tracked write through a view is a write to its base.
"""

from __future__ import annotations

import math
from collections.abc import Callable
from typing import TYPE_CHECKING, Any

from minigrad import engine
from minigrad.engine import views
from minigrad.engine.operands import adopt, describe, require_operand
from minigrad.ops import selection, shapes
from minigrad.runtime import backend, dtypes
from minigrad.runtime.backend import Array
from minigrad.runtime.errors import DTypeError, GraphError, ShapeError
from minigrad.runtime.observers import state

if TYPE_CHECKING:
    from minigrad.engine import Tensor


def writable_array(tensor: Tensor) -> Array:
    """The tensor's array, for an untracked write that follows at once."""
    if reason := refusal(tensor):
        raise GraphError(f"cannot change {describe(tensor)} in place: {reason}")
    tensor._version.count += 1
    return tensor.array


def refusal(tensor: Tensor) -> str | None:
    array = tensor.array
    repeats = 0 in array.strides and any(
        stride == 0 and size > 1 for stride, size in zip(array.strides, array.shape, strict=True)
    )
    if array.size and (repeats or not (backend.on_gpu(array) or array.flags.writeable)):
        return "it comes from expand() or from a read-only array. Change a .clone() instead."
    return tensor._version.refusal


def update(target: Tensor, function: Callable[..., Tensor], *operands: Any) -> Tensor:
    """`target = function(target, *operands)`, in place: this is `+=`, `mul_` and their kin."""
    arguments = [target, *operands]
    if _is_tracked(*arguments):
        arguments = [_copy_if_shared(argument, target) for argument in arguments]
    result = function(*arguments)
    if not dtypes.can_store(result.dtype, target.dtype):
        raise DTypeError(
            f"cannot store a {result.dtype} result in {describe(target)}, which is {target.dtype}. "
            "Convert it first with .float(), or write x = x + y rather than x += y."
        )
    if result.shape != target.shape:
        raise ShapeError(
            f"cannot store a result {tuple(result.shape)} in {describe(target)}: an in-place op "
            "keeps the shape. Write x = x + y rather than x += y."
        )
    return _store(target, result.to(target.dtype))


def write(target: Tensor, values: Any, positions: Array | None = None) -> Tensor:
    """Store values in a tensor: in all of it, or at some distinct flat positions."""
    values = conform(values, target, target.array.shape if positions is None else positions.shape)
    if positions is None and views.current(target) is None and _is_tracked(target, values):
        # The overwritten tensor stays in the graph, and gets a gradient of zero.
        return update(target, selection.overwrite, values)
    return _store(target, values, positions)


def _store(target: Tensor, values: Tensor, positions: Array | None = None) -> Tensor:
    if not _is_tracked(target, values):
        with backend.using(target.device) as xp:
            new = values.array.copy() if values._version is target._version else values.array
            if positions is None:
                writable_array(target)[...] = new
            else:
                xp.put(writable_array(target), positions, new)
        return target

    view = views.current(target)
    base = view.base if view else target
    if base.requires_grad and base.is_leaf:
        raise GraphError(
            f"cannot change {describe(base)} in place: it is a leaf that requires grad. "
            "Update weights inside `with mg.no_grad():`."
        )
    if reason := refusal(target):
        raise GraphError(f"cannot change {describe(target)} in place: {reason}")
    with backend.using(base.device) as xp:
        if view:  # The same view of the numbers 0, 1, 2, ... says where in the base it looks.
            in_base = view.derive(xp.arange(math.prod(base.shape)).reshape(base.array.shape))
            positions = in_base.copy() if positions is None else in_base.reshape(-1)[positions]
        if positions is not None:
            values = selection.put(_copy_if_shared(base, base), values, positions)
        writable_array(base)[...] = values.array
    base._take_place_of(values)
    return target


def conform(values: Any, target: Tensor, shape: tuple[int, ...]) -> Tensor:
    """The values to be assigned, with the dtype, device and shape of the place that they go to."""
    values = adopt(values)
    require_operand("assignment", values)
    if not isinstance(values, engine.Tensor):
        with backend.using(target.device) as xp:
            values = engine.Tensor._wrap(xp.full((), values, dtype=target.dtype))
    given = values
    while values.ndim > len(shape) and values.shape[0] == 1:
        values = shapes.squeeze(values, 0)
    if not shapes.broadcasts_to(values.shape, shape):
        raise ShapeError(
            f"cannot assign {describe(given)} to a part {shape} of {describe(target)}."
        )
    values = values.to(target.device, target.dtype)
    return values if values.shape == shape else shapes.expand(values, shape)


def _is_tracked(*operands: Any) -> bool:
    return state.grad_enabled and any(
        isinstance(operand, engine.Tensor) and operand.requires_grad for operand in operands
    )


def _copy_if_shared(operand: Any, target: Tensor) -> Any:
    """A stand-in for an operand whose memory is about to change: same node, memory of its own."""
    if not isinstance(operand, engine.Tensor) or operand._version is not target._version:
        return operand
    with backend.using(operand.device):
        copy = engine.Tensor._wrap(operand.array.copy())
    copy._node, copy._requires_grad = operand.node, operand.requires_grad
    copy._forward_hooks = operand._forward_hooks
    operand.node.remember(copy)
    return copy
