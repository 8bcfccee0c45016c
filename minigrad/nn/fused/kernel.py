"""How a kernel stands in for a definition."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, cast

import numpy as np

from minigrad.autograd.passes import grad
from minigrad.backend import Array
from minigrad.dtypes import float32, float64
from minigrad.engine import Tensor, graph
from minigrad.engine.fast_forward import attach, quiet_context
from minigrad.engine.fast_node import BlankNode
from minigrad.engine.op import Function, Op, Rule
from minigrad.observers import state, unobserved
from minigrad.speed import no_fast_paths
from minigrad.threads import one_blas_thread


class Kernel:
    """One call of a layer. `__init__` takes the definition's arguments, with arrays for tensors.

    It sets `out`. For each argument `x` in `formulas`, a method `by_x(g)` gives the gradient.
    """

    name: ClassVar[str]  # what the views call the node
    formulas: ClassVar[dict[str, str]]  # the gradients as text, for the debugger
    least_size: ClassVar[int]  # elements of the first argument; below it, the definition runs
    unread: ClassVar[tuple[str, ...]] = ()  # arguments whose values no gradient depends on
    uses_blas: ClassVar[bool] = True
    out: Array
    through_time: Array = None  # see `Node.through_time`

    @staticmethod
    def accepts(*arguments: Any) -> bool:
        """Whether the kernel handles these options."""
        return True

    def start(self, g: Array) -> Any:
        """The work that the gradients share. Its result is what the `by_` methods are given."""
        return g

    @classmethod
    def arrays_for(cls, *arguments: Any) -> list[Any] | None:
        """The arguments as the kernel takes them, or None where the definition must run."""
        first = arguments[0].array
        if type(first) is not np.ndarray or first.size < cls.least_size or not state.fast_paths:
            return None
        arrays = [x.array if isinstance(x, Tensor) else x for x in arguments]
        is_float = first.dtype is float32 or first.dtype is float64
        return arrays if is_float and cls.accepts(*arrays) else None

    @classmethod
    def replaces(cls, definition: Function) -> Function:
        """Decorate a definition, which takes checked arguments by position, with this fast path."""

        @functools.wraps(definition)
        def forward(*arrays: Any) -> Array:
            return cls(*arrays).out

        forward.__name__ = cls.name
        op = Op(forward, {name: Rule(lambda g: g, text) for name, text in cls.formulas.items()})
        gradients = [getattr(cls, f"by_{name}", None) for name in op.parameters]

        @functools.wraps(definition)
        def call(*arguments: Any) -> Any:
            arrays = cls.arrays_for(*arguments)
            if arrays is None:
                return definition(*arguments)
            parents, needed, versions, is_recording = list(arguments), [], [], state.grad_enabled
            for position, x in enumerate(arguments):
                if x is arrays[position]:
                    continue
                if is_recording and (x._requires_grad if x._view is None else x.requires_grad):
                    if gradients[position] is None:
                        return definition(*arguments)
                    needed.append(position)
                if (name := op.parameters[position]) not in cls.unread:
                    versions.append((name, x._version, x._version.count))

            for observer in state.observers:
                if observer.follows_ops:
                    observer.on_op_start(op, arguments)
            if cls.uses_blas:
                with one_blas_thread:
                    kernel = quiet_context().run(cls, *arrays)
            else:
                kernel = quiet_context().run(cls, *arrays)
            result = Tensor._wrap(kernel.out)
            del kernel.out  # The user may change the result in place, so no gradient may read it.

            if needed:
                for position, x in enumerate(arguments):
                    if x is not arrays[position]:
                        parents[position] = x._node or x.node
                node = attach(KernelNode(), op, result, parents, needed, state.scope)
                node.remember(result)
                node.shape, node.dtype = result.array.shape, result.array.dtype
                node.kernel, node.gradients, node.definition = kernel, gradients, definition
                node.saved, node.versions = dict(zip(op.parameters, arrays, strict=True)), versions
            op.announce(arguments, result)
            return result

        return cast(Function, call)


class KernelNode(BlankNode):
    """A node whose gradients come from its kernel rather than from rules."""

    kernel: Kernel
    gradients: Sequence[Any]  # its `by_` method for each position
    definition: Callable[..., Tensor]

    def differentiate(self, g: Any, positions: Sequence[int]) -> Iterator[tuple[int, Any]]:
        self.check_saved()
        if isinstance(g, Tensor):
            return zip(positions, self._by_definition(g, positions), strict=True)
        if not self.kernel.uses_blas:
            return self._by_kernel(g, positions)
        with one_blas_thread:
            return self._by_kernel(g, positions)

    def _by_kernel(self, g: Array, positions: Sequence[int]) -> Iterator[tuple[int, Array]]:
        kernel, flows = self.kernel, []
        shared = kernel.start(g)
        for position in positions:
            flows.append((position, self.gradients[position](kernel, shared)))
        self.through_time = kernel.through_time
        return iter(flows)

    def reads_values(self) -> bool:
        return True

    def check_saved(self) -> None:
        if not self.saved:
            raise self.freed_error()
        super().check_saved()

    def _by_definition(self, g: Tensor, positions: Sequence[int]) -> Sequence[Tensor]:
        """Run the definition on the saved inputs, for gradients that have a graph."""
        assert self.op is not None
        versions = {name: version for name, version, _ in self.versions}
        inputs = [
            x.as_tensor(self.saved[name], versions.get(name) or graph.Version())
            if isinstance(x, graph.Node)
            else x
            for name, x in zip(self.op.parameters, self.arguments, strict=True)
        ]
        for position in positions:  # a node of its own, even if one tensor was passed twice
            inputs[position] = inputs[position].view(inputs[position].shape)
        # To the observers, this inner pass is not there: it is one rule at work.
        with unobserved():
            with no_fast_paths():
                out = self.definition(*inputs)
            return grad(out, [inputs[position] for position in positions], g, create_graph=True)

    def free_saved(self, is_large: Callable[[Array], bool]) -> None:
        self.saved = {}
        vars(self).pop("kernel", None)
