"""Changing a tensor in place without corrupting the gradients.

1. Every write is noted in the tensor's `Version`, and backward refuses a saved value that changed.
2. An untracked write (under `no_grad`, or through `.data`) just changes the memory.
3. A tracked write is computed out of place and copied in, and the tensor takes the result's place
   in the graph. The op works on a copy, so its rules still find the old value.
4. A tracked write to a leaf that requires grad is refused: its gradient would have no meaning.
5. A tracked write through a view is a write to its base.
"""

import math
from collections.abc import Callable
from typing import Any

from minigrad.engine import views
from minigrad.engine.apply import all_ops, op, record
from minigrad.engine.events import announced
from minigrad.engine.gradients import Erasure, broadcasts_to
from minigrad.engine.graph import Version
from minigrad.engine.op import Rule
from minigrad.engine.operands import adopt, require_operand
from minigrad.engine.samples import Sample
from minigrad.engine.tensor import Tensor
from minigrad.runtime import backend, dtypes
from minigrad.runtime.backend import Array, xp
from minigrad.runtime.errors import DTypeError, GraphError, ShapeError
from minigrad.runtime.observers import state
from minigrad.runtime.provenance import describe

# A write to a part of a tensor copies the whole, for `draw`, only up to this many bytes.
# Filling a large buffer row by row would otherwise take quadratic time.
MAX_COPIED = 2**18


def _zeros_like(g: Any) -> Array:
    array = g.array if isinstance(g, Tensor) else g
    return xp(array).zeros_like(array)


ZERO_GRADIENT = Rule(_zeros_like, "0 * {g}")


def _erased(g: Any, positions: Any) -> Any:
    is_large = not isinstance(g, Tensor) and g.nbytes > MAX_COPIED
    return Erasure(g, positions) if is_large else put(g, 0, positions)


@op(
    a=Rule(_erased, "put({g}, 0, {positions})"),
    values=Rule(lambda g, positions: g.reshape(-1)[positions], "{g}.flatten()[{positions}]"),
    samples=[Sample((2, 3), (2,), [4, 0])],
    is_contiguous=True,
)
def put(a: Array, values: Array, positions: Array) -> Array:
    """A copy of `a` with `values` at some distinct positions, counted row by row."""
    flat = a.flatten()
    flat[positions] = values
    return flat.reshape(a.shape)


@op(a=ZERO_GRADIENT, values=Rule(lambda g: g, "{g}"), samples=[Sample((2, 3), (2, 3))])
def overwrite(a: Array, values: Array) -> Array:
    """`put` at every position."""
    return values


def update(
    target: Tensor, function: Callable[..., Tensor], /, *operands: Any, **named: Any
) -> Tensor:
    """`target = function(target, *operands)`, in place: this is `+=`, `mul_` and their kin."""
    arguments = [target, *operands]
    if _is_tracked(*arguments, *named.values()):
        arguments = [_copy_if_shared(argument, target) for argument in arguments]
        named = {name: _copy_if_shared(argument, target) for name, argument in named.items()}
    result = function(*arguments, **named)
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
        return update(target, overwrite, values)
    return _store(target, values, positions)


def _store(target: Tensor, values: Tensor, positions: Array | None = None) -> Tensor:
    if target._untracked_base is not None and _is_tracked(target._untracked_base, values):
        raise GraphError(
            f"cannot change {describe(target)} in place: it is a view made under no_grad, so its "
            "base would get a wrong gradient. Make the view and write to it in the same mode."
        )
    if not _is_tracked(target, values):
        _copy_into(target, values, positions)
        return target

    view = views.current(target)
    base = view.base if view else target
    if base.requires_grad and base.is_leaf:
        raise GraphError(
            f"cannot change {describe(base)} in place: it is a leaf that requires grad. "
            "Update weights inside `with mg.no_grad():`."
        )
    if reason := target._read_only_reason():
        raise GraphError(f"cannot change {describe(target)} in place: {reason}")
    if view is None and positions is None:
        _copy_into(target, values, None)
        base._take_place_of(values)
        return target

    return announced("put", (base, values), lambda: _put(target, values, positions))


def _put(target: Tensor, values: Tensor, positions: Array | None) -> Tensor:
    """`base = put(base, values, ...)` for a part of the base, in the base's own memory."""
    view = target._view
    base = view.base if view else target

    def select(whole: Array) -> Array:
        part = view.derive(whole) if view else whole
        return part if positions is None else part.reshape(-1)[positions]

    in_base = flat_positions(base, select) if view else positions
    arguments = base, values, Tensor._wrap(in_base)
    needed = [position for position in (0, 1) if arguments[position].requires_grad]
    if base.array.nbytes <= MAX_COPIED:
        _copy_if_shared(base, base)
    else:
        base.node.value = None
    _copy_into(target, values, positions)
    # The memory now holds what `put` would give, so only its node is still to make.
    result = Tensor._wrap(base.array, base._version)
    record(all_ops[f"{__name__}.put"], arguments, needed, result, None).saved["positions"] = in_base
    base._take_place_of(result)
    return target


def _copy_into(target: Tensor, values: Tensor, positions: Array | None) -> None:
    with backend.using(target.device) as module:
        new = values.array.copy() if values._version is target._version else values.array
        if positions is None:
            target._writable()[...] = new
        else:
            module.put(target._writable(), positions, new)


def flat_positions(tensor: Tensor, select: Callable[[Array], Array]) -> Array:
    """Where the elements are that `select` picks from a tensor, counted row by row.

    It picks from the numbers 0, 1, 2, ... one axis at a time, which broadcasting gives for free.
    """
    shape = tensor.array.shape
    with backend.using(tensor.device) as module:
        total = select(module.broadcast_to(module.zeros((), dtype=dtypes.int64), shape))
        for axis, size in enumerate(shape):
            offsets = module.arange(size) * math.prod(shape[axis + 1 :])
            along = offsets.reshape(size, *[1] * (len(shape) - axis - 1))
            total = total + select(module.broadcast_to(along, shape))
        return module.asarray(total)


def conform(values: Any, target: Tensor, shape: tuple[int, ...]) -> Tensor:
    """The values to be assigned, with the dtype, device and shape of the place that they go to."""
    values = adopt(values)
    require_operand("assignment", values)
    if not isinstance(values, Tensor):
        with backend.using(target.device) as module:
            values = Tensor._wrap(module.full((), values, dtype=target.dtype))
    given = values
    while values.ndim > len(shape) and values.shape[0] == 1:
        values = values.squeeze(0)
    if not broadcasts_to(values.shape, shape):
        raise ShapeError(
            f"cannot assign {describe(given)} to a part {shape} of {describe(target)}."
        )
    values = values.to(target.device, target.dtype)
    return values if values.shape == shape else values.expand(shape)


def _is_tracked(*operands: Any) -> bool:
    return state.grad_enabled and any(
        isinstance(operand, Tensor) and operand.requires_grad for operand in operands
    )


def _copy_if_shared(operand: Any, target: Tensor) -> Any:
    """A copy of an operand whose memory is about to change: same node, memory of its own."""
    if not isinstance(operand, Tensor) or operand._version is not target._version:
        return operand
    copy = Tensor._at(operand.node, backend.run(operand.device, operand.array.copy), Version())
    copy._forward_hooks = operand._forward_hooks
    operand.node.remember(copy.array, copy._version)
    return copy
