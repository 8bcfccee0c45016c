"""A fast path for calling an op. `Op._apply` and `graph.record` are its definition: read those.

On small tensors, Python's bookkeeping costs more than the arithmetic. These functions do the same
bookkeeping in a straight line for the usual case, float tensors of one dtype on the CPU, and hand
every other case to the definition.
"""

from __future__ import annotations

import contextvars
import sys
from collections.abc import Callable, Sequence
from types import CodeType
from typing import TYPE_CHECKING, Any, TypeVar
from weakref import ref

import numpy as np

from minigrad import engine
from minigrad.engine import freeing, graph, operands, views
from minigrad.engine.fast_node import NEVER_WRITTEN, BlankNode, FastNode, bind_rules
from minigrad.engine.graph import MAX_KEPT_VALUE, Version
from minigrad.runtime.dtypes import float32, float64
from minigrad.runtime.observers import state
from minigrad.runtime.provenance import PACKAGE, Scope, next_id

if TYPE_CHECKING:
    from minigrad.engine import Tensor
    from minigrad.engine.op import Op

Kind = TypeVar("Kind", bound=BlankNode)

PLAIN_OPTIONS = frozenset([int, float, bool, tuple, str, type(None)])
SMALL_BYTES = freeing.SMALL * float32.itemsize  # of all the arrays of a call together

ndarray, new, new_tuple = np.ndarray, object.__new__, tuple.__new__

# NumPy keeps its warning settings in a context variable, so running in a prepared context
# silences it for a tenth of what `np.errstate` costs.
_quiet = contextvars.Context()
_quiet.run(np.seterr, all="ignore")
quiet_context = _quiet.copy

_user_code: CodeType | None = None  # that called the latest op, and will likely call the next


def specialize(op: Op, forward: Callable[..., Any]) -> Callable[..., Tensor] | None:
    """A faster twin of `op.__call__`, where the op has a form that allows one."""
    ruled = tuple(name for name in op.parameters if name in op.rules)
    if op.is_variadic or not str(forward.__module__).startswith("minigrad."):
        return None
    if ruled == op.parameters[:1]:
        return _of_one_tensor(op, forward)
    return _of_two_operands(op, forward) if ruled == op.parameters and len(ruled) == 2 else None


def _ops_are_observed() -> bool:
    return True in [observer.follows_ops for observer in state.observers]


def _of_one_tensor(op: Op, forward: Callable[..., Any]) -> Callable[..., Tensor]:
    count, is_view = len(op.parameters), op.is_view
    op.fast_rules = bind_rules(op)

    def call(*arguments: Any, **keywords: Any) -> Tensor:
        here = state.__dict__  # one look at this thread's state, in place of three
        if keywords or len(arguments) != count or (here["observers"] and _ops_are_observed()):
            return op(*arguments, **keywords)
        a = arguments[0]
        if not isinstance(a, engine.Tensor) or type(x := a.array) is not ndarray:
            return op(*arguments)
        dtype = x.dtype
        if a._forward_hooks or (dtype is not float32 and dtype is not float64 and not is_view):
            return op(*arguments)
        options = arguments[1:] if count > 1 else ()
        if options and not PLAIN_OPTIONS.issuperset(map(type, options)):
            return op(*arguments)

        try:
            if options:
                out = quiet_context().run(forward, x, *options)
            else:
                out = quiet_context().run(forward, x)
        except ValueError:
            return op(*arguments)  # the definition words the error
        is_shared = type(out) is not ndarray or (not is_view and (out is x or out.base is not None))
        if is_shared or out.dtype is not dtype:
            out = operands.own(op, out, (x,), dtype)
        result = new(engine.Tensor)
        result.array = out
        result._version = Version()
        if is_view:
            _link(result, op, a, options)
        if (a._requires_grad if a._view is None else a.requires_grad) and here["grad_enabled"]:
            size = x.nbytes + out.nbytes
            if size > MAX_KEPT_VALUE:
                graph.record(op, arguments, (x, *options), result)
                return result
            parents = (a._node or a.node, *options) if options else (a._node or a.node,)
            node = attach(FastNode(), op, result, parents, (0,), here["scope"])
            node.value, node.dtype, node.is_small = out, dtype, size <= SMALL_BYTES
            node.call = (x, *options, out) if options else (x, out)
            node.first = first = a._version
            node.first_count = first.count
            node.second, node.second_count = NEVER_WRITTEN, 0
            if is_view:
                node.count = result._version.count
        return result

    return call


def _link(result: Tensor, op: Op, source: Tensor, options: Sequence[Any]) -> None:
    """`views.link`, with a short cut for a view of a tensor that owns its memory."""
    if source._view is None and result.array.base is source.array and result.array.size:
        result._version = source._version
        if state.grad_enabled:
            step = new_tuple(views.Step, (None, op, options))
            result._view = new_tuple(views.View, (source, step, source.grad_fn))
    else:
        views.link(result, op, (source, *options))


def _of_two_operands(op: Op, forward: Callable[..., Any]) -> Callable[..., Tensor]:
    op.fast_rules = bind_rules(op)

    def call(*arguments: Any, **keywords: Any) -> Tensor:
        here = state.__dict__
        if keywords or len(arguments) != 2 or (here["observers"] and _ops_are_observed()):
            return op(*arguments, **keywords)
        a, b = arguments
        tensor_type = engine.Tensor
        if isinstance(a, tensor_type):
            x, first = a.array, a._version
            if type(x) is not ndarray or a._forward_hooks:
                return op(a, b)
            dtype, size = x.dtype, x.nbytes
            a_wants = a._requires_grad if a._view is None else a.requires_grad
        elif type(a) is float or type(a) is int:
            x, first, dtype, size, a_wants = a, NEVER_WRITTEN, None, 0, False
        else:
            return op(a, b)
        if isinstance(b, tensor_type):
            y, second = b.array, b._version
            if type(y) is not ndarray or b._forward_hooks:
                return op(a, b)
            if x is a:
                dtype = y.dtype
            elif y.dtype is not dtype:
                return op(a, b)
            size += y.nbytes
            b_wants = b._requires_grad if b._view is None else b.requires_grad
        elif type(b) is float or type(b) is int:
            y, second, b_wants = b, NEVER_WRITTEN, False
        else:
            return op(a, b)
        if dtype is not float32 and dtype is not float64:
            return op(a, b)

        try:
            out = quiet_context().run(forward, x, y)
        except ValueError:
            return op(a, b)
        if type(out) is not ndarray or out.base is not None or out is x or out is y:
            out = operands.own(op, out, (x, y), dtype)
        result = new(tensor_type)
        result.array = out
        result._version = Version()
        if (a_wants or b_wants) and here["grad_enabled"]:
            size += out.nbytes
            if size > MAX_KEPT_VALUE:
                graph.record(op, arguments, (x, y), result)
                return result
            parents = (a if x is a else a._node or a.node, b if y is b else b._node or b.node)
            needed = ((0, 1) if b_wants else (0,)) if a_wants else (1,)
            node = attach(FastNode(), op, result, parents, needed, here["scope"])
            node.value, node.dtype, node.is_small = out, dtype, size <= SMALL_BYTES
            node.call = (x, y, out)
            node.first, node.first_count = first, first.count
            node.second, node.second_count = second, second.count
        return result

    return call


def attach(
    node: Kind,
    op: Op,
    result: Tensor,
    parents: Sequence[Any],
    needed: Sequence[int],
    scope: Scope | None,
) -> Kind:
    """`graph.attach` for a blank node. The caller adds `value`, `dtype`, and a view's `count`."""
    global _user_code
    frame = sys._getframe(2)
    if (code := frame.f_code) is not _user_code:
        while code.co_filename.startswith(PACKAGE) and (outer := frame.f_back):
            frame, code = outer, outer.f_code
        _user_code = code
    result._node = node
    result._requires_grad = True
    node.id = next_id()
    node.op = op
    node.arguments = parents
    node.needed = needed
    node.version = result._version
    node.count = 0
    node.owner = ref(result)
    node.scope = scope
    node.code = code
    node.instruction = frame.f_lasti
    return node
