"""Declaring an op, and what happens when one is called.

An op is a function on arrays together with one `Rule` for each input. The rule holds the calculus
and nothing else: the engine saves what it reads, undoes broadcasting and keeps the dtype.
"""

from __future__ import annotations

import functools
import inspect
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeVar, cast

import numpy as np

from minigrad import engine
from minigrad.engine import fast_forward, graph, operands, views
from minigrad.engine.fast_node import BoundRule
from minigrad.engine.samples import Sample
from minigrad.runtime import backend
from minigrad.runtime.backend import Array
from minigrad.runtime.observers import state
from minigrad.runtime.provenance import Scope

if TYPE_CHECKING:
    from minigrad.engine import Tensor

Function = TypeVar("Function", bound=Callable[..., Any])

registry: dict[str, Op] = {}  # every op, by module and name; its tests are generated from this


class Rule:
    """How the gradient `g` of an op's output becomes the gradient of one of its inputs.

    The function's parameter names say what it needs: `g`, any argument `a` of the op, that
    argument's shape as `a_shape`, or the output as `out`. Only those are saved for the backward
    pass. `formula` is the same rule as text, with these names in braces, for the debugger.

    Write the function with operators and minigrad's ops. It is given raw arrays in a plain
    backward pass, and Tensors when the gradient must be differentiable itself.
    """

    def __init__(self, function: Callable[..., Any], formula: str | None = None) -> None:
        self.function = function
        self.parameters = tuple(inspect.signature(function).parameters)
        self.reads = tuple(name for name in self.parameters if name not in ("g", "position"))
        self.formula = formula or f"rule({', '.join(f'{{{name}}}' for name in self.parameters)})"


class Op:
    """A declared op. See `op`."""

    fast_rules: Sequence[BoundRule]  # where `fast_forward` has a path for it

    def __init__(
        self,
        forward: Callable[..., Array],
        rules: dict[str, Rule],
        samples: Sequence[Sample] = (),
        promotion: operands.Promotion | None = operands.common,
        is_view: bool = False,
    ) -> None:
        self.name = forward.__name__.strip("_")
        self.signature = inspect.signature(forward)
        self.parameters = tuple(self.signature.parameters)
        self.rules, self.samples, self.promotion, self.is_view = rules, samples, promotion, is_view
        kinds = [parameter.kind for parameter in self.signature.parameters.values()]
        self.is_variadic = inspect.Parameter.VAR_POSITIONAL in kinds
        if inspect.Parameter.KEYWORD_ONLY in kinds:
            forward = _by_position(forward, self.parameters)
        # As in PyTorch, log(0) is quietly -inf. `detect_anomaly` finds such things on request.
        self.forward = np.errstate(all="ignore")(forward)
        self._check_rules()

    def parameter(self, position: int) -> str:
        """The name of an argument. A final `*tensors` names all from there on."""
        return self.parameters[min(position, len(self.parameters) - 1)]

    def rule(self, position: int) -> Rule | None:
        return self.rules.get(self.parameter(position))

    def __call__(self, *arguments: Any, **keywords: Any) -> Any:
        if "out" in keywords:
            return _into(keywords.pop("out"), self(*arguments, **keywords))
        if keywords or (len(arguments) != len(self.parameters) and not self.is_variadic):
            arguments = self._bind(arguments, keywords)
        for argument in arguments:
            if isinstance(argument, engine.Tensor):
                return self._apply(arguments)
        if not hasattr(arguments[0], "shape"):
            operands.require_operand(self.name, arguments[0])
        return self.forward(*arguments)  # raw arrays, as in a plain backward pass

    def _apply(self, arguments: Sequence[Any]) -> Tensor:
        """The forward pass: compute on the arrays, and record a node if a gradient will come."""
        arguments, arrays, dtype, device = operands.prepare(self, arguments)
        for observer in state.observers:
            observer.on_op_start(self, arguments)
        with backend.using(device):
            out = operands.compute(self, arguments, arrays, dtype)
        result = engine.Tensor._wrap(out)
        if self.is_view:
            views.link(result, self, arguments)
        if state.grad_enabled and out.dtype.kind == "f":
            graph.record(self, arguments, arrays, result)
        self.announce(arguments, result)
        return result

    def announce(self, arguments: Sequence[Any], result: Tensor) -> None:
        """Tell the observers, and the forward hooks of the tensors that were read."""
        for observer in state.observers:
            if observer.follows_ops:
                observer.on_op(self, arguments, result)
        for argument in arguments:
            if isinstance(argument, engine.Tensor) and argument._forward_hooks:
                _run_forward_hooks(self.name, arguments, result)
                break

    def _bind(self, arguments: Sequence[Any], keywords: dict[str, Any]) -> tuple[Any, ...]:
        try:
            bound = self.signature.bind(*arguments, **_respell(keywords, self.parameters))
        except TypeError as error:
            raise TypeError(f"{self.name}() {error}") from None
        bound.apply_defaults()
        return (*bound.args, *bound.kwargs.values())

    def _check_rules(self) -> None:
        readable = {"out", *self.parameters, *(f"{name}_shape" for name in self.parameters)}
        for name, rule in self.rules.items():
            if name not in self.parameters:
                raise TypeError(
                    f"{self.name} has a rule for {name!r}, which is none of its parameters "
                    f"({', '.join(self.parameters)})."
                )
            if not isinstance(rule, Rule):
                raise TypeError(f"wrap {self.name}'s rule for {name} as mg.Rule(lambda g: ...).")
            if unknown := set(rule.reads) - readable:
                raise TypeError(
                    f"{self.name}'s rule for {name} asks for {', '.join(sorted(unknown))}. "
                    f"A rule may ask for g, {', '.join(sorted(readable))}."
                )
        if reserved := {"g", "out", "position"}.intersection(self.parameters):
            raise TypeError(f"rename {self.name}'s parameter {reserved.pop()}: rules use the name.")


def op(
    *,
    samples: Sequence[Sample] = (),
    promotion: operands.Promotion | None = operands.common,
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
        registry[f"{forward.__module__}.{declared.name}"] = declared

        def call(*arguments: Any, **keywords: Any) -> Tensor:  # a function can also be a method
            return declared(*arguments, **keywords)

        return functools.wraps(forward)(fast_forward.specialize(declared, forward) or call)

    return declare


def composite(function: Function) -> Function:
    """Mark a function built from ops. It needs no rules, and views draw it as one box."""
    name, parameters = function.__name__.strip("_"), tuple(inspect.signature(function).parameters)
    takes_tensor = parameters[:1] in (("a",), ("input",))

    @functools.wraps(function)
    def call(*arguments: Any, **keywords: Any) -> Any:
        if "out" in keywords:
            return _into(keywords.pop("out"), call(*arguments, **keywords))
        is_odd = takes_tensor and arguments and not isinstance(arguments[0], engine.Tensor)
        if is_odd and not hasattr(arguments[0], "shape"):
            operands.require_operand(name, arguments[0])
        outer = state.scope
        state.scope = Scope(name, outer)
        try:
            return function(*arguments, **(keywords and _respell(keywords, parameters)))
        finally:
            state.scope = outer

    return cast(Function, call)


def _respell(keywords: dict[str, Any], parameters: Sequence[str]) -> dict[str, Any]:
    """Accept NumPy's `axis` and `keepdims`, as PyTorch does, and its names for the operands."""
    ours = {"axis": "dim", "keepdims": "keepdim", "input": "a", "other": "b"}
    return {
        ours[name] if ours.get(name) in parameters and name not in parameters else name: value
        for name, value in keywords.items()
    }


def _into(out: Tensor | None, result: Tensor) -> Tensor:
    """PyTorch's `out=`: copy the result into a tensor that has its shape."""
    return result if out is None else engine.inplace.update(out, lambda _: result.clone())


def _by_position(forward: Callable[..., Array], names: Sequence[str]) -> Callable[..., Array]:
    return lambda *arguments: forward(**dict(zip(names, arguments, strict=True)))


def _run_forward_hooks(name: str, arguments: Sequence[Any], result: Tensor) -> None:
    inputs = tuple(argument for argument in arguments if isinstance(argument, engine.Tensor))
    for tensor in dict.fromkeys(inputs):
        # The hook may compute with its own tensor, which must not call it again.
        hooks, tensor._forward_hooks = tensor._forward_hooks, None
        try:
            for hook in hooks or ():
                hook(name, inputs, result)
        finally:
            tensor._forward_hooks = hooks
