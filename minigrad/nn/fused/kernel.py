"""How a kernel stands in for a definition."""

from __future__ import annotations

import functools
from collections.abc import Callable, Iterator, Sequence
from typing import Any, ClassVar, cast

import numpy as np

from minigrad.autograd.passes import grad
from minigrad.engine import Tensor, graph
from minigrad.engine.fast_forward import attach, quiet_context
from minigrad.engine.fast_node import BlankNode
from minigrad.engine.op import Function, Op, Rule
from minigrad.kernels.cpu.threads import one_blas_thread
from minigrad.runtime.backend import Array
from minigrad.runtime.dtypes import float32, float64
from minigrad.runtime.observers import state, unobserved
from minigrad.speed import no_fast_paths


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
    def suits(cls, first: Array) -> bool:
        """Whether the first argument is large, of floats and on the CPU, with fast paths on."""
        if type(first) is not np.ndarray or first.size < cls.least_size or not state.fast_paths:
            return False
        return first.dtype in (float32, float64)

    @classmethod
    def takes(cls, *tensors: Tensor) -> bool:
        """Whether the kernel would run with these as its first arguments."""
        return cls.suits(tensors[0].array) and cls.accepts(*[x.array for x in tensors])

    @classmethod
    def replaces(cls, definition: Function) -> Function:
        """Decorate a definition, which takes checked arguments by position, with this fast path."""

        @functools.wraps(definition)
        def forward(*arrays: Any) -> Array:
            return cls(*arrays).out

        forward.__name__ = cls.name
        op = Op(forward, {name: Rule(lambda g: g, text) for name, text in cls.formulas.items()})
        names = op.parameters
        gradients = [getattr(cls, f"by_{name}", None) for name in names]

        @functools.wraps(definition)
        def call(*arguments: Any) -> Any:
            if not cls.suits(arguments[0].array):
                return definition(*arguments)
            here = state.__dict__
            arrays, parents, needed, saved, versions = [*arguments], [*arguments], [], {}, []
            for position, x in enumerate(arguments):
                name = names[position]
                if not isinstance(x, Tensor):
                    saved[name] = x
                    continue
                arrays[position] = saved[name] = x.array
                if not here["grad_enabled"]:
                    continue
                parents[position] = x._node if x._node and x._view is None else x.node
                if x._requires_grad:
                    if gradients[position] is None:
                        return definition(*arguments)
                    needed.append(position)
                if name not in cls.unread:
                    versions.append((name, x._version, x._version.count))
            if not cls.accepts(*arrays):
                return definition(*arguments)

            for observer in here["observers"]:
                if observer.follows_ops:
                    observer.on_op_start(op, arguments)
            if cls.uses_blas:
                with one_blas_thread:
                    kernel = quiet_context().run(cls, *arrays)
            else:
                kernel = quiet_context().run(cls, *arrays)
            out = kernel.out
            result = Tensor._wrap(out)
            del kernel.out  # The user may change the result in place, so no gradient may read it.

            if needed:
                node = attach(KernelNode(), op, result, parents, needed, here["scope"])
                node.shape, node.dtype = out.shape, out.dtype
                node.value = out if out.nbytes <= graph.MAX_KEPT_VALUE else None
                node.kernel, node.gradients, node.definition = kernel, gradients, definition
                node.saved, node.versions = saved, versions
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
