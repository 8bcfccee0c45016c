"""`Function`: PyTorch's way to write an op, with one `backward` for all inputs and outputs."""

import functools
import itertools
import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar

from minigrad.engine import Tensor
from minigrad.engine.apply import record
from minigrad.engine.events import announced
from minigrad.engine.gradients import own_copy
from minigrad.engine.graph import Node, Version
from minigrad.engine.op import Op, Rule
from minigrad.engine.tensor import require_tensor
from minigrad.ops.joining import cat
from minigrad.runtime import backend
from minigrad.runtime.backend import Array
from minigrad.runtime.errors import GraphError
from minigrad.runtime.grad_mode import no_grad
from minigrad.runtime.observers import state
from minigrad.runtime.provenance import Scope


class Context:
    """What a Function's `forward` leaves for its `backward`. It takes attributes of any name."""

    def __init__(self, needs_input_grad: tuple[bool, ...]) -> None:
        self.needs_input_grad = needs_input_grad
        self.saved_tensors: tuple[Any, ...] = ()
        self._non_differentiable: tuple[Tensor, ...] = ()

    def save_for_backward(self, *tensors: Tensor | None) -> None:
        """Keep tensors as `saved_tensors`. Backward raises if one has changed by then."""
        for tensor in tensors:
            if tensor is not None:
                require_tensor("save_for_backward", tensor)
        self.saved_tensors = tensors

    def mark_non_differentiable(self, *outputs: Tensor) -> None:
        """Say that no gradient flows through these outputs."""
        self._non_differentiable = outputs


class Function:
    """Subclass this with static `forward(ctx, ...)` and `backward(ctx, ...)`, and call `apply`.

    `backward` gets a gradient for each output, and returns one, or None, for each input.

    >>> class Square(mg.autograd.Function):
    ...     @staticmethod
    ...     def forward(ctx, x):
    ...         ctx.save_for_backward(x)
    ...         return x * x
    ...
    ...     @staticmethod
    ...     def backward(ctx, g):
    ...         (x,) = ctx.saved_tensors
    ...         return g * 2 * x
    >>> x = mg.tensor(3.0, requires_grad=True)
    >>> Square.apply(x).backward()
    >>> x.grad
    tensor(6.)
    """

    forward: ClassVar[Callable[..., Any]]
    backward: ClassVar[Callable[..., Any]]
    # Where this is defined, `forward` takes no ctx, and this gets (ctx, inputs, output).
    setup_context: ClassVar[Callable[..., None] | None] = None
    _op: ClassVar[Op]

    def __init_subclass__(cls) -> None:
        def forward(*inputs: Array) -> Array:
            """The op as the views know it: on arrays, with several outputs laid end to end."""
            tensors = [Tensor._wrap(x) if backend.is_array(x) else x for x in inputs]
            context = Context((False,) * len(inputs))
            return _packed(_differentiable(cls._run(context, tensors), context)).array

        forward.__name__ = cls.__name__
        rule = Rule(lambda g: g, cls.__name__ + ".backward({g})")  # only its text is used
        cls._op = Op(forward, {"inputs": rule})
        cls._op.backward = _backward

    def __init__(self) -> None:
        name = type(self).__name__
        raise TypeError(f"a Function is not instantiated: call {name}.apply(x).")

    @classmethod
    def apply(cls, *inputs: Any) -> Any:
        """Run `forward`, and record it so that `backward` gives its gradient."""
        scope = Scope(cls.__name__, state.scope)
        call = functools.partial(state.run, {"scope": scope}, cls._apply, inputs)
        return announced(cls.__name__, inputs, call)

    @classmethod
    def _apply(cls, inputs: Sequence[Any]) -> Any:
        needs = tuple(getattr(x, "requires_grad", False) and state.grad_enabled for x in inputs)
        context = Context(needs)
        returned = cls._run(context, inputs)
        outputs = _differentiable(returned, context)
        if not outputs or not any(needs):
            return returned
        packed = _packed(outputs)
        node = record(cls._op, inputs, [i for i, need in enumerate(needs) if need], packed, None)
        node.context = _Call(node, cls, context, inputs, returned)
        recorded = dict(zip(outputs, node.context.unpack(packed), strict=True))
        results = [
            recorded[i] if i in recorded else x.detach() if isinstance(x, Tensor) else x
            for i, x in enumerate(_as_tuple(returned))
        ]
        return tuple(results) if isinstance(returned, tuple) else results[0]

    @classmethod
    def _run(cls, context: Context, inputs: Sequence[Any]) -> Any:
        if not hasattr(cls, "forward") or not hasattr(cls, "backward"):
            raise TypeError(
                f"{cls.__name__} needs static methods forward(ctx, x), backward(ctx, g)."
            )
        with no_grad():
            if cls.setup_context is None:
                return cls.forward(context, *inputs)
            returned = cls.forward(*inputs)
            cls.setup_context(context, tuple(inputs), returned)
            return returned


class _Call:
    """One call of a Function. A node has one output, so several are laid end to end."""

    def __init__(
        self,
        node: Node,
        function: type[Function],
        context: Context,
        inputs: Sequence[Any],
        returned: Any,
    ) -> None:
        outputs = _differentiable(returned, context)
        self.function, self.context = function, context
        self.layouts = [
            (x.shape, x.dtype) if isinstance(x, Tensor) else None for x in _as_tuple(returned)
        ]
        self.differentiable = list(outputs)
        # The node must hold no tensor: note each saved one's array, and where it sits in the graph.
        self.origins: list[tuple[str, Node | int | None]] = []
        for number, tensor in enumerate(context.saved_tensors):
            name = f"saved_tensors[{number}]"
            origin = next((i for i, x in enumerate(outputs.values()) if x is tensor), None)
            if tensor is not None:
                node.saved[name] = tensor.array
                node.versions[name] = tensor._version
            is_input = tensor is not None and any(tensor is x for x in inputs)
            self.origins.append((name, tensor.node if is_input else origin))
        context.saved_tensors = context._non_differentiable = ()

    def unpack(self, packed: Tensor) -> list[Tensor]:
        layouts = [layout for i in self.differentiable if (layout := self.layouts[i])]
        if len(layouts) == 1:
            return [packed]
        ends = itertools.accumulate((math.prod(shape) for shape, _ in layouts), initial=0)
        return [
            packed[start:stop].reshape(shape).to(dtype, copy=True)
            for (start, stop), (shape, dtype) in zip(itertools.pairwise(ends), layouts, strict=True)
        ]

    def backward(self, node: Node, g: Any, positions: Sequence[int]) -> dict[int, Tensor]:
        packed = own_copy(g)
        upstream = [
            layout and packed.new_zeros(layout[0], dtype=layout[1]) for layout in self.layouts
        ]
        for i, gradient in zip(self.differentiable, self.unpack(packed), strict=True):
            upstream[i] = gradient
        self.context.saved_tensors = self._saved_tensors(node)
        try:
            results = _as_tuple(self.function.backward(self.context, *upstream))
        finally:
            self.context.saved_tensors = ()
        extra = results[len(node.arguments) :]
        if len(results) < len(node.arguments) or any(result is not None for result in extra):
            raise GraphError(
                f"{self.function.__name__}.backward returned {len(results)} gradients for "
                f"{len(node.arguments)} inputs. Return one for each, None where there is none."
            )
        grads = {i: results[i] for i in positions if results[i] is not None}
        for grad in grads.values():
            require_tensor(f"the result of {self.function.__name__}.backward", grad)
        return grads

    def _saved_tensors(self, node: Node) -> tuple[Tensor | None, ...]:
        tensors: list[Tensor | None] = []
        for name, origin in self.origins:
            if name not in node.versions:
                tensors.append(None)
                continue
            if isinstance(origin, int) and state.grad_enabled:
                # An output: a gradient of a gradient flows through it into this very node.
                with backend.using(node.device) as xp:
                    blank = xp.zeros(node.shape, dtype=node.dtype)
                origin = self.unpack(Tensor._at(node, blank, Version()))[origin].node
            saved = node.saved[name], node.versions[name]
            tensors.append(
                Tensor._at(origin, *saved) if isinstance(origin, Node) else Tensor._wrap(*saved)
            )
        return tuple(tensors)


def _backward(node: Node, g: Any, positions: Sequence[int]) -> dict[int, Tensor]:
    node.check_saved(node.versions)
    return node.context.backward(node, g, positions)


def _as_tuple(returned: Any) -> tuple[Any, ...]:
    return returned if isinstance(returned, tuple) else (returned,)


def _differentiable(returned: Any, context: Context) -> dict[int, Tensor]:
    """The outputs through which a gradient can flow, by position."""
    return {
        position: output
        for position, output in enumerate(_as_tuple(returned))
        if isinstance(output, Tensor)
        and output.is_floating_point()
        and not any(output is other for other in context._non_differentiable)
    }


@no_grad
def _packed(outputs: dict[int, Tensor]) -> Tensor:
    tensors = list(outputs.values())
    return tensors[0].clone() if len(tensors) == 1 else cat([x.flatten() for x in tensors])
