"""Gradients on their way back: give each the shape of its input, and add up those of one node.

A gradient travels as a raw array, with `create_graph` as a Tensor, or in one of two forms that keep
loops over slices linear in time: a `Patch` or an `Erasure`.
"""

import math
from operator import add
from typing import Any, NamedTuple

import numpy as np
from numpy import ndarray

from minigrad.engine.apply import op
from minigrad.engine.dispatch import dispatched
from minigrad.engine.graph import Node
from minigrad.engine.op import Rule
from minigrad.engine.samples import Sample
from minigrad.engine.tensor import Tensor
from minigrad.runtime import backend
from minigrad.runtime.backend import CPU, Array, Shape, xp
from minigrad.runtime.errors import DTypeError, ShapeError
from minigrad.runtime.observers import state


@op(
    a=Rule(lambda g: g, "{g}"),  # `unbroadcast` does the rest
    samples=[Sample((3, 1), shape=(2, 3, 4)), Sample((), shape=(2,))],
    promotion=None,
    is_view=True,
)
def expand(a: Array, shape: Shape) -> Array:
    return xp(a).broadcast_to(a, shape)


@op(
    a=Rule(lambda g, a_shape: expand(g, a_shape), "expand({g}, {a_shape})"),
    samples=[Sample((2, 3, 4), shape=(3, 1)), Sample((2,), shape=())],
    promotion=None,
)
def sum_to(a: Array, shape: Shape) -> Array:
    """Undo a broadcast: sum over the axes that it added in front, or stretched from size 1."""
    added = a.ndim - len(shape)
    stretched = [added + dim for dim, size in enumerate(shape) if size == 1]
    return backend.sum(a, (*range(added), *stretched)).reshape(shape)


def broadcasts_to(shape: Shape, target: Shape) -> bool:
    pairs = zip(reversed(shape), reversed(target), strict=False)
    return len(shape) <= len(target) and all(size in (1, wanted) for size, wanted in pairs)


def unbroadcast(grad: Any, input: Node, user: Node) -> Any:
    """Give a rule's result the shape and the dtype of the input that it is for.

    Broadcasting used each element of the input several times, and the chain rule adds over uses.
    So the gradient is summed over the axes that were broadcast.
    """
    if type(grad) is ndarray and grad.shape == input.shape and grad.dtype is input.dtype:
        return grad
    if type(grad) is Erasure:
        return grad
    if not hasattr(grad, "shape"):
        raise DTypeError(
            f"a rule of {user.describe()} returned a {type(grad).__name__}. "
            "It must return the input's gradient: g times the local derivative."
        )
    if isinstance(grad, Tensor) and not state.grad_enabled:
        grad = grad.array  # the rule used a tensor of its own
    if grad.shape != input.shape:
        if not broadcasts_to(input.shape, grad.shape):
            raise ShapeError(
                f"{user.describe()} gave a gradient {tuple(grad.shape)} to an input "
                f"{input.shape}. A gradient has the shape of its input."
            )
        grad = sum_to(grad, input.shape)
    if grad.dtype != input.dtype:
        grad = grad.to(input.dtype) if isinstance(grad, Tensor) else grad.astype(input.dtype)
    return grad


class Patch(NamedTuple):
    """A gradient that is zero outside `key`, without the zeros.

    A loop that reads `x[:, t]` at every step would otherwise make a full array of zeros for each,
    and take quadratic time. The backward pass adds all the patches into one array instead.
    """

    values: Array
    key: tuple[Any, ...]
    shape: Shape

    @property
    def dtype(self) -> Any:
        return self.values.dtype

    @property
    def nbytes(self) -> int:
        return self.values.nbytes

    def add_to(self, total: Array | None) -> Array:
        """Add it in place, to an array or else to new zeros."""
        with backend.using(backend.device_of(self.values)) as module:
            total = module.zeros(self.shape, dtype=self.dtype) if total is None else total
            if any(map(backend.is_array, self.key)):
                add_at(total, self.key, self.values)
            else:
                part = total[self.key]
                part += self.values
        return total


class Erasure(NamedTuple):
    """A large gradient with zeros at some flat positions, which a write has overwritten.

    Along a chain of such writes, the backward pass erases from one array and copies it only once.
    """

    whole: Array
    positions: Array
    nbytes: float = math.inf  # the array will change, so no picture may keep it

    def applied(self, in_place: bool = False) -> Array:
        array = self.whole if in_place else self.whole.copy()
        xp(array).put(array, self.positions, xp(array).zeros((), dtype=array.dtype))
        return array


@dispatched
def add_at(total: Array, key: tuple[Any, ...], values: Array) -> None:
    """`total[key] += values`, where an index that repeats counts each time."""
    xp(total).add.at(total, key, values)


class Totals:
    """The sum of the gradients that each node has been sent so far."""

    def __init__(self, create_graph: bool) -> None:
        self.create_graph = create_graph
        self.sums: dict[Node, Any] = {}
        self.private: set[Node] = set()  # sums that nobody else holds, and that may be changed

    def add(self, node: Node, grad: Any, sender: Node | None = None) -> None:
        sums = self.sums
        if type(grad) is not ndarray or self.create_graph:
            grad = self._summable(node, grad, sender)
        if node not in sums:
            sums[node] = grad
        elif node.device is CPU:
            sums[node] = sums[node] + grad
        else:  # it may have come from another GPU
            sums[node] = backend.run(node.device, add, [sums[node], grad])

    def _summable(self, node: Node, grad: Any, sender: Node | None) -> Any:
        if self.create_graph:
            return grad if isinstance(grad, Tensor) else Tensor._wrap(raw(grad))
        if type(grad) is Erasure:
            grad = grad.applied(in_place=sender in self.private)
        elif type(grad) is Patch:  # it takes in the sum so far
            total = self.sums.pop(node, None)
            if total is not None and (node not in self.private or not node.shape):
                total = own_copy(total).array  # a 0-d sum is a NumPy scalar, and cannot be written
            grad = grad.add_to(total)
        else:
            return grad
        self.private.add(node)
        return grad

    def peek(self, node: Node) -> Array:
        self.private.discard(node)
        return raw(self.sums[node])


def raw(grad: Any) -> Array:
    """A gradient as a plain array, in whichever form it travels."""
    if isinstance(grad, Tensor):
        return grad.array
    if isinstance(grad, Erasure):
        return grad.applied()
    if isinstance(grad, Patch):
        return grad.add_to(None)
    return np.asarray(grad) if isinstance(grad, np.generic) else grad


def own_copy(grad: Any) -> Tensor:
    """A gradient as a tensor that its receiver may change: `add` gives one array to both inputs."""
    if isinstance(grad, Tensor):
        return grad.clone()
    return Tensor._wrap(backend.run(backend.device_of(grad), grad.copy))
