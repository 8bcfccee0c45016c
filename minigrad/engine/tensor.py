"""`Tensor`: an array, its gradient, and its place in the computation graph."""

from __future__ import annotations

import math
import warnings
import weakref
from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, Self

import numpy as np
from numpy import ndarray

from minigrad.engine import views
from minigrad.engine.graph import Node, Version, new_node
from minigrad.runtime import backend, dtypes
from minigrad.runtime.backend import Array
from minigrad.runtime.errors import DTypeError, GraphError, ShapeError
from minigrad.runtime.hooks import Hooks, RemovableHandle
from minigrad.runtime.provenance import describe, next_id

# Ops make Tensors, and are their methods too. This is the one tie: `ops/methods.py` sets the
# methods on the class once the ops exist, and type checkers read them from there.
if TYPE_CHECKING:
    from minigrad.ops.methods import Methods
else:
    from minigrad.runtime.pytorch_names import LackingMethods as Methods

# Every tensor that has had a gradient, by id, for `clear_grads`.
with_gradients: weakref.WeakValueDictionary[int, Tensor] = weakref.WeakValueDictionary()


class Size(tuple[int, ...]):
    """A tensor's shape: a tuple of sizes."""

    def numel(self) -> int:
        """The number of elements in a tensor of this shape."""
        return math.prod(self)


class Tensor(Methods):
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
    _untracked_base: Tensor | None = None  # of a view that was made under no_grad
    _forward_hooks: Hooks | None = None
    _detached = False
    _any_forward_hooks = False  # on any tensor so far; until then no op looks for them

    @classmethod
    def _wrap(cls, array: Array, version: Version | None = None) -> Self:
        """A tensor around this very array."""
        tensor = object.__new__(cls)
        if type(array) is not ndarray and isinstance(array, np.generic):
            array = np.asarray(array)
        tensor.array, tensor._version = array, version or Version()
        tensor._requires_grad, tensor._node, tensor._view = False, None, None
        return tensor

    @classmethod
    def _at(cls, node: Node, array: Array, version: Version) -> Self:
        """A tensor that sits at a node of the graph, beside the one that owns it."""
        tensor = cls._wrap(array, version)
        tensor._node, tensor._requires_grad = node, node.requires_grad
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
        self._version.written_at = next_id()
        self.array, self._version, self._view = new.array, new._version, None
        self._untracked_base = None
        old = self._node
        if old is None:
            return
        if (old.shape, old.dtype, old.device) == _layout(self):
            old.remember(self.array, self._version)
            old.replaced_at = next_id()
        else:  # No gradient of the old graph would fit any more.
            node = new_node(self)
            node.label, node.hooks = old.label, old.hooks

    def _writable(self) -> Array:
        """The array, for an untracked write that follows at once."""
        if reason := self._read_only_reason():
            raise GraphError(f"cannot change {describe(self)} in place: {reason}")
        self._version.written_at = next_id()
        return self.array

    def _read_only_reason(self) -> str | None:
        array = self.array
        if type(array) is not ndarray or not array.flags.carray:  # else contiguous and writable
            axes = zip(array.strides, array.shape, strict=True)
            repeats = any(stride == 0 and size > 1 for stride, size in axes)
            if array.size and (repeats or (type(array) is ndarray and not array.flags.writeable)):
                return "it is from expand() or from a read-only array. Change a .clone() instead."
        return self._version.read_only_reason

    @property
    def label(self) -> str | None:
        """A name for pictures and error messages."""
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
            new_node(self).detached = self._detached
        return self._node  # type: ignore[return-value]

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
        self._requires_grad, self._view, self._untracked_base = bool(required), None, None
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
        self._requires_grad, self._node, self._view, self._untracked_base = False, None, None, None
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

    def _store_grad(self, total: Tensor) -> None:
        """As in PyTorch, a leaf's `.grad` stays the same tensor if it can."""
        old = self._grad if self._node is None or self._node.op is None else None
        if old is None or old._requires_grad or total._requires_grad or old._read_only_reason():
            if id(self) not in with_gradients:
                with_gradients[id(self)] = self
            self._grad = total
        else:
            backend.run(old.device, old._writable().__setitem__, [..., total.array])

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
            self._forward_hooks, Tensor._any_forward_hooks = Hooks(), True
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


def tensors_in(things: Sequence[Any]) -> list[Tensor]:
    """The tensors among some arguments or results, those in lists and tuples too."""
    found = []
    for thing in things:
        if isinstance(thing, Tensor):
            found.append(thing)
        elif isinstance(thing, (list, tuple)):
            found += tensors_in(thing)
    return found


def require_tensor(name: str, argument: Any) -> None:
    if not isinstance(argument, Tensor):
        raise not_a_tensor(name, "a tensor", argument)


def not_a_tensor(name: str, wanted: str, argument: Any) -> DTypeError:
    kind = type(argument)
    fix = "Make one with mg.tensor(...)."
    if argument is None:
        fix = "Is it a .grad that no backward() has filled, or a forward() without `return`?"
    elif isinstance(argument, tuple | list) and argument and isinstance(argument[0], Tensor):
        fix = (
            "Recurrent and attention layers return a pair, as a DataLoader does: write "
            "output, _ = ... To join several tensors, use mg.stack."
        )
        if len(argument) == 1:
            fix = "It holds one tensor. Unpack it with a comma, as in (x,) = ctx.saved_tensors."
    elif kind.__module__.startswith("torch"):
        fix = "That is PyTorch's: convert it with mg.tensor(x.detach().numpy())."
    article = "an" if kind.__name__[0] in "aeiou" or kind is ndarray else "a"
    return DTypeError(f"{name} takes {wanted}, and got {article} {kind.__name__}. {fix}")
