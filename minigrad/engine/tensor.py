"""`Tensor`: an array, its gradient, and its place in the computation graph."""

from __future__ import annotations

import math
import warnings
import weakref
from collections.abc import Callable, Sequence
from typing import Any, Self

import numpy as np

from minigrad.engine import arrays, backward, views
from minigrad.engine.graph import Node, Version
from minigrad.engine.methods import OpMethods
from minigrad.engine.operands import describe, require_tensor
from minigrad.engine.protocols import PythonProtocols
from minigrad.runtime import backend, dtypes, pytorch_names
from minigrad.runtime.backend import Array
from minigrad.runtime.errors import DTypeError, GraphError, ShapeError
from minigrad.runtime.hooks import Hooks, RemovableHandle

# Every tensor that has had a gradient, by id, for `clear_grads`.
with_gradients: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()


class Size(tuple[int, ...]):
    """A tensor's shape: a tuple of sizes."""

    def numel(self) -> int:
        """The number of elements in a tensor of this shape."""
        return math.prod(self)


class Tensor(OpMethods, PythonProtocols, pytorch_names.LackingMethods):
    """An array that can remember how it was computed, so that it can be differentiated.

    As in PyTorch, `Tensor(data)` is always float32 and `Tensor(2, 3)` has that shape.
    `mg.tensor(data)` is the usual way to make one.

    >>> x = mg.tensor([1.0, 2.0, 3.0], requires_grad=True)
    >>> (x * x).sum().backward()
    >>> x.grad
    tensor([2., 4., 6.])
    """

    array: Array  # the NumPy or CuPy array; writes through it are unchecked
    _version: Version
    _requires_grad = False
    _grad: Tensor | None = None
    _node: Node | None = None  # a leaf gets one when it first takes part in a graph
    _view: views.View | None = None
    _forward_hooks: Hooks | None = None
    _detached = False

    def __init__(self, *data: Any, requires_grad: bool = False, label: str | None = None) -> None:
        self.array, self._version = arrays.from_sizes_or_data(data, dtypes.float32), Version()
        self.requires_grad = requires_grad
        if label is not None:
            self.label = label

    @classmethod
    def _wrap(cls, array: Array, version: Version | None = None) -> Self:
        """A tensor around this very array."""
        tensor = object.__new__(cls)
        tensor.array = np.asarray(array) if isinstance(array, np.generic) else array
        tensor._version = version or Version()
        return tensor

    # What it holds

    @property
    def shape(self) -> Size:
        """The size along each axis."""
        return Size(self.array.shape)

    @property
    def ndim(self) -> int:
        """The number of axes."""
        return self.array.ndim

    @property
    def dtype(self) -> dtypes.DType:
        """The type of the elements."""
        return self.array.dtype

    @property
    def device(self) -> backend.device:
        """Where the elements are stored."""
        return backend.device_of(self.array)

    @property
    def data(self) -> Tensor:
        """The same memory, outside the graph. Assigning to it replaces the tensor's contents."""
        return self.detach()

    @data.setter
    def data(self, new: Tensor) -> None:
        require_tensor("assigning to .data", new)
        if new.array is self.array:
            return
        if self.requires_grad and new.dtype.kind != "f":
            raise DTypeError(f"{describe(self)} requires grad, and cannot hold {new.dtype} data.")
        self._version.count += 1
        self.array, self._version, self._view = new.array, new._version, None
        old = self._node
        if old is None:
            return
        if (old.shape, old.dtype, old.device) == _layout(self):
            old.remember(self)
        else:  # No gradient of the old graph would fit any more.
            self._node = Node(self)
            self._node.label, self._node.hooks = old.label, old.hooks

    @property
    def label(self) -> str | None:
        """A name for views and error messages."""
        return None if self._node is None else self._node.label

    @label.setter
    def label(self, label: str | None) -> None:
        self.node.label = None if label is None else str(label)

    # Its place in the graph

    @property
    def node(self) -> Node:
        """The tensor's record in the graph. It belongs to the engine, and may change."""
        if self._view is not None:
            views.current(self)
        if self._node is None:
            self._node = Node(self)
            self._node.detached = self._detached
        return self._node

    @property
    def grad_fn(self) -> Node | None:
        """The node of the op that made this tensor, or None for a leaf."""
        if self._view is not None:
            views.current(self)
        return self._node if self._requires_grad and self._node and self._node.op else None

    @property
    def is_leaf(self) -> bool:
        """Whether no recorded op made this tensor. Only leaves keep their `.grad` unasked."""
        return self.grad_fn is None

    @property
    def requires_grad(self) -> bool:
        """Whether ops on this tensor are recorded, so that a gradient can come back to it."""
        if self._view is not None:
            views.current(self)
        return self._requires_grad

    @requires_grad.setter
    def requires_grad(self, required: bool) -> None:
        if bool(required) == self.requires_grad:
            return
        if not self.is_leaf:
            raise GraphError(f"{describe(self)} is not a leaf. Use .detach() to leave the graph.")
        if self.dtype.kind != "f":
            raise DTypeError(
                f"only floats can require grad, and {describe(self)} is {self.dtype}. "
                "Write 1.0 rather than 1, or convert it with .float()."
            )
        self._requires_grad, self._view = bool(required), None
        if self._node is not None:
            self._node.requires_grad = self._requires_grad

    def requires_grad_(self, requires_grad: bool = True) -> Self:
        """Set `requires_grad`, and return the tensor."""
        self.requires_grad = requires_grad
        return self

    def detach(self) -> Tensor:
        """The same memory, cut from the graph: no gradient flows back through the result."""
        result = Tensor._wrap(self.array, self._version)
        result._detached = self.requires_grad or self._detached
        return result

    def detach_(self) -> Self:
        """Cut this very tensor from the graph."""
        self._detached = self.requires_grad or self._detached
        self._requires_grad, self._node, self._view = False, None, None
        return self

    def _take_place_of(self, result: Tensor) -> None:
        """Become the output of the op that made `result`, after a write in place."""
        old, new = self._node, result.node
        self._node, self._requires_grad = new, result._requires_grad
        new.owner = weakref.ref(self)
        if old is not None:
            new.label, new.retains_grad, old.retains_grad = old.label, old.retains_grad, False

    # Its gradient

    @property
    def grad(self) -> Tensor | None:
        """The sum of the gradients from every `backward()` since this was last set to None."""
        if self._grad is None and not self.is_leaf and not self.node.retains_grad:
            warnings.warn(
                "only leaves keep their .grad, and this tensor was computed from others. "
                "Call .retain_grad() on it before backward().",
                stacklevel=2,
            )
        return self._grad

    @grad.setter
    def grad(self, gradient: Tensor | None) -> None:
        if gradient is not None:
            require_tensor("assigning to .grad", gradient)
            ours, theirs = _layout(self), _layout(gradient)
            if ours != theirs:
                message = "a tensor {} of {} on {} cannot have a .grad {} of {} on {}."
                raise ShapeError(message.format(*ours, *theirs))
            if id(self) not in with_gradients:
                with_gradients[id(self)] = self
        self._grad = gradient

    def backward(
        self,
        gradient: Tensor | None = None,
        retain_graph: bool | None = None,
        create_graph: bool = False,
        inputs: Tensor | Sequence[Tensor] | None = None,
    ) -> None:
        """Add the gradient of this tensor to the `.grad` of every leaf that it came from.

        A tensor of several numbers needs `gradient`, the gradient of some loss by it.
        `retain_graph` allows a second pass. `create_graph` makes the gradients differentiable.
        """
        inputs = [inputs] if isinstance(inputs, Tensor) else inputs
        backward.backward([self], [gradient], retain_graph, create_graph, inputs)

    def retain_grad(self) -> None:
        """Keep the `.grad` of this tensor although it is not a leaf."""
        self._node_for_gradient("retain_grad").retains_grad = True

    def register_hook(self, hook: Callable[[Tensor], Tensor | None]) -> RemovableHandle:
        """Call `hook(gradient)` in each backward pass. It may return a replacement."""
        node = self._node_for_gradient("register_hook")
        if node.hooks is None:
            node.hooks = Hooks()
        return node.hooks.add(hook)

    def register_forward_hook(
        self, hook: Callable[[str, tuple[Tensor, ...], Tensor], object]
    ) -> RemovableHandle:
        """Call `hook(op_name, inputs, output)` after every op that reads this tensor."""
        if self._forward_hooks is None:
            self._forward_hooks = Hooks()
        return self._forward_hooks.add(hook)

    def _node_for_gradient(self, method: str) -> Node:
        if not self.requires_grad:
            raise GraphError(
                f"{method} needs a gradient, but {describe(self)} does not require one."
            )
        return self.node


def _layout(tensor: Tensor) -> tuple[backend.Shape, dtypes.DType, backend.device]:
    array = tensor.array
    return array.shape, array.dtype, backend.device_of(array)
