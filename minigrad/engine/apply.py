"""The forward pass. Every op, of any dtype and on any device, goes through `apply`."""

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import Any, TypeVar, cast

import numpy as np

from minigrad.engine import events, operands, views
from minigrad.engine.graph import Node
from minigrad.engine.op import Op, Rule, respell
from minigrad.engine.samples import Sample
from minigrad.engine.tensor import Tensor
from minigrad.runtime import backend, dtypes
from minigrad.runtime.backend import Array
from minigrad.runtime.errors import DTypeError, MinigradError
from minigrad.runtime.observers import state
from minigrad.runtime.provenance import Scope, user_source

Function = TypeVar("Function", bound=Callable[..., Any])

all_ops: dict[str, Op] = {}  # by module and name; the tests of each are generated from this


def apply(op: Op, arguments: Sequence[Any]) -> Tensor:
    """Compute on the tensors' arrays, and record a node if a gradient will come back."""
    arrays, dtype, device = _unwrap(op, arguments)
    if device is None:
        arguments, arrays, dtype, device = operands.convert(op, arguments)
    try:
        out = backend.run(device, op.forward, *arrays)
    except ValueError as error:
        if isinstance(error, MinigradError):
            raise
        raise operands.shape_error(op.name, arguments, str(error)) from error
    out, vjp = out if op.is_fused else (_own_array(op, out, arrays, dtype), None)

    result = Tensor._wrap(out)
    if op.is_view:
        views.link(result, op, arguments)
    if state.grad_enabled and out.dtype.kind == "f" and (node := record(op, arguments, result)):
        node.context = vjp
        _save(node, op, (*arguments, result), (*arrays, out))
    return result


def record(op: Op, arguments: Sequence[Any], result: Tensor) -> Node | None:
    """Link `result` to the arguments that made it, if any of them wants a gradient."""
    needed, parents = [], list(arguments)
    for position, x in enumerate(arguments):
        if isinstance(x, Tensor) and x.requires_grad and op.rule_at[position]:
            needed.append(position)
    if not needed:
        return None
    for position, x in enumerate(arguments):
        if isinstance(x, Tensor):
            parents[position] = x.node
    result._requires_grad = True
    node = result._new_node()
    node.op, node.arguments, node.needed = op, parents, needed
    node.scope, node.source = state.scope, user_source(skip=3)
    return node


def _save(node: Node, op: Op, tensors: Sequence[Any], arrays: Sequence[Any]) -> None:
    """Keep what the needed rules read, and note its version, so that a later write is noticed."""
    for position in node.needed:
        for name in op.rule_at[position].reads:
            place, is_shape = op.places[name]
            node.saved[name] = arrays[place].shape if is_shape else arrays[place]
            if not is_shape and isinstance(tensor := tensors[place], Tensor):
                node.versions[name] = tensor._version, tensor._version.count


def _unwrap(op: Op, arguments: Sequence[Any]) -> tuple[list[Any], Any, backend.device | None]:
    """The arguments with arrays for tensors, their dtype, and their device.

    The device is None unless they are ready to compute with: floats of one dtype, in one place.
    """
    arrays, dtype, device = list(arguments), None, None
    for position, x in enumerate(arguments):
        if isinstance(x, Tensor):
            array = arrays[position] = x.array
            if dtype is None and array.dtype.kind == "f":
                dtype, device = array.dtype, backend.device_of(array)
            elif array.dtype is not dtype or backend.device_of(array) is not device:
                return arrays, None, None
        elif type(x) not in (operands.NUMBERS if op.rule_at[position] else operands.OPTIONS):
            return arrays, None, None
    return arrays, dtype, device if op.rules else None


def _own_array(op: Op, out: Any, arrays: Sequence[Any], dtype: Any) -> Array:
    """A forward function's result as an array with the right dtype and memory of its own."""
    if type(out) is not np.ndarray and not backend.is_array(out):
        if not isinstance(out, np.generic | int | float):  # NumPy's 0-d results are scalars
            raise DTypeError(f"{op.name} must return one array, not a {type(out).__name__}.")
        out = np.asarray(out)
    if out.dtype is not dtype and op.promotion and out.dtype.kind == "f" == dtype.kind:
        out = backend.run(backend.device_of(out), out.astype, dtype)
    for array in () if op.is_view else arrays:
        if out is array or (out.base is not None and backend.shares_memory(out, array)):
            return backend.run(backend.device_of(out), out.copy)
    return out


def op(
    *,
    samples: Sequence[Sample] = (),
    promotion: dtypes.Promotion | None = dtypes.promote,
    is_view: bool = False,
    **rules: Rule,
) -> Callable[[Callable[..., Array]], Callable[..., Tensor]]:
    """Turn a function on arrays into an op on tensors, with a `Rule` for each input.

    An argument without a rule gets no gradient: an option, an index or a mask.

    >>> @mg.op(x=mg.Rule(lambda g, x: g * 3 * x**2, "{g} * 3 * {x} ** 2"))
    ... def cube(x):
    ...     return x**3
    >>> x = mg.tensor(2.0, requires_grad=True)
    >>> cube(x).backward()
    >>> x.grad
    tensor(12.)

    The other options serve minigrad's own ops: `samples` are the inputs for the generated tests,
    `promotion` picks the dtype to compute in, and `is_view` marks an output that shares memory
    with the first argument.
    """

    def declare(forward: Callable[..., Array]) -> Callable[..., Tensor]:
        declared = Op(forward, rules, samples, promotion, is_view)
        all_ops[f"{forward.__module__}.{declared.name}"] = declared
        return as_function(declared, forward)

    return declare


def as_function(op: Op, definition: Callable[..., Any]) -> Callable[..., Tensor]:
    """The function that users call, with the name and the docstring of the definition."""
    count = len(op.parameters)

    @functools.wraps(definition)
    def call(*arguments: Any, **keywords: Any) -> Tensor:
        if keywords or (len(arguments) != count and not op.is_variadic):
            out = keywords.pop("out", None)
            return _into(out, call(*op.bind(arguments, keywords)))
        for argument in arguments:
            if isinstance(argument, Tensor):
                if state.observers or Tensor._any_forward_hooks:
                    return events.announced(op.name, arguments, lambda: apply(op, arguments))
                return apply(op, arguments)
        if not hasattr(arguments[0], "shape"):
            operands.require_operand(op.name, arguments[0])
        return backend.run(backend.CPU, op.forward, *arguments)  # raw arrays, as a rule has them

    op.function = call
    return call


def composite(function: Function) -> Function:
    """Mark a function built from ops. It needs no rules.

    Its ops run in a scope, so that views draw them as one box and observers hear of one call.
    """
    name, parameters = function.__name__.strip("_"), tuple(inspect.signature(function).parameters)
    takes_tensor = parameters[:1] in (("a",), ("input",))

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if "out" in keywords:
            return _into(keywords.pop("out"), call(*arguments, **keywords))
        if takes_tensor and arguments and not hasattr(arguments[0], "dtype"):
            operands.require_operand(name, arguments[0])
        keywords = keywords and respell(keywords, parameters)
        scope = Scope(name, state.scope)
        run = functools.partial(state.run, {"scope": scope}, function, *arguments, **keywords)
        if state.observers or Tensor._any_forward_hooks:
            return events.announced(name, (*arguments, *keywords.values()), run)
        return run()

    return cast(Function, call)


def _into(out: Tensor | None, result: Tensor) -> Tensor:
    """PyTorch's `out=`: copy the result into a tensor that has its shape."""
    return result if out is None else out._update(lambda _: result.clone())
