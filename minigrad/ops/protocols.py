"""How a tensor behaves as a Python object: lengths, numbers, NumPy, copies and printing."""

import copy
import math
from collections.abc import Callable, Iterator
from typing import Any, overload

import numpy as np

from minigrad.engine import arrays, printing
from minigrad.engine.graph import Version
from minigrad.engine.tensor import Size, Tensor
from minigrad.ops import axes
from minigrad.ops.layouts import MemoryFormat, channels_last, contiguous_format
from minigrad.runtime import backend, dtypes
from minigrad.runtime.errors import DeviceError, DTypeError, GraphError, ShapeError
from minigrad.runtime.observers import state
from minigrad.runtime.provenance import describe


class PythonProtocols:
    """The part of `Tensor` that has nothing to do with calculus."""

    __array_priority__ = 1000  # so that `array * tensor` is our op, not NumPy's

    def __init__(
        self: Tensor,
        *data: Any,
        device: backend.DeviceLike = None,
        requires_grad: bool = False,
        label: str | None = None,
    ) -> None:
        self.array, self._version = arrays.from_sizes_or_data(data, dtypes.float32), Version()
        if device is not None:
            self.array = backend.move(self.array, backend.resolve(device))
        self.requires_grad = requires_grad
        if label is not None:
            self.node.label = str(label)

    # Sizes

    @overload
    def size(self: Tensor, dim: None = None) -> Size: ...
    @overload
    def size(self: Tensor, dim: int) -> int: ...
    def size(self: Tensor, dim: int | None = None) -> Size | int:
        """The shape, or the size along one axis."""
        if dim is not None and self.ndim == 0:
            raise IndexError(f"a 0-d tensor has no dim {dim}.")
        return self.shape if dim is None else self.shape[axes.axis(self, dim)]

    def dim(self: Tensor) -> int:
        """The number of axes."""
        return self.array.ndim

    def numel(self: Tensor) -> int:
        """The number of elements.

        >>> mg.ones(2, 3).numel()
        6
        """
        return self.array.size

    ndimension, nelement = dim, numel

    def element_size(self: Tensor) -> int:
        """The bytes that one element takes."""
        return self.dtype.itemsize

    def is_floating_point(self: Tensor) -> bool:
        """Whether the elements are floats.

        >>> mg.arange(2).is_floating_point()
        False
        """
        return self.dtype.kind == "f"

    def is_contiguous(self: Tensor, memory_format: MemoryFormat = contiguous_format) -> bool:
        """Whether the elements lie in memory row by row, with no gaps."""
        if memory_format is channels_last:
            return self.ndim == 4 and self.array.transpose(0, 2, 3, 1).flags.c_contiguous
        return self.array.flags.c_contiguous

    def stride(self: Tensor, dim: int | None = None) -> Any:
        """How many elements apart in memory the neighbours along each axis are."""
        strides = tuple(stride // self.dtype.itemsize for stride in self.array.strides)
        return strides if dim is None else strides[axes.axis(self, dim)]

    @property
    def is_cuda(self: Tensor) -> bool:
        """Whether the tensor is on a GPU."""
        return backend.on_gpu(self.array)

    @property
    def is_cpu(self: Tensor) -> bool:
        """Whether the tensor is on the CPU."""
        return not self.is_cuda

    is_xpu = is_mps = is_meta = is_sparse = False  # PyTorch's other devices and layouts

    def __len__(self: Tensor) -> int:
        if self.ndim == 0:
            raise TypeError("a 0-d tensor has no length or rows. Its number is .item().")
        return self.array.shape[0]

    def __iter__(self: Tensor) -> Iterator[Tensor]:
        return (self[row] for row in range(len(self)))

    def __reversed__(self: Tensor) -> Tensor:
        return self.flip(0)

    def __contains__(self: Tensor, element: Any) -> bool:
        return bool((self == element).any())

    # Out of the graph, to Python and NumPy

    def item(self: Tensor) -> Any:
        """The only element, as a Python number."""
        if self.array.size != 1:
            raise ShapeError(
                f"{describe(self)} has {self.array.size} elements, so it is not one number. "
                "Reduce it with .mean(), .any() or .all(), or use .tolist()."
            )
        return backend.to_host(self.array).item()

    def tolist(self: Tensor) -> Any:
        """The elements as nested Python lists."""
        return backend.to_host(self.array).tolist()

    def numpy(self: Tensor, *, force: bool = False) -> np.ndarray[Any, Any]:
        """The same memory as a NumPy array. `force` does `.detach().cpu()` first."""
        if not force and self.requires_grad and state.grad_enabled:
            raise GraphError(
                f"{describe(self)} requires grad, and no gradient flows through NumPy. "
                "Use .detach().numpy(), or .item() for one number."
            )
        if not force and self.is_cuda:
            raise DeviceError(f"{describe(self)} is on {self.device}. Use .cpu().numpy().")
        return backend.to_host(self.array).view()

    def map(self: Tensor, function: Callable[[Any], Any]) -> Tensor:
        """Apply a Python function to each element. The result is cut from the graph.

        >>> mg.tensor([1.0, 4.0]).map(lambda x: x**0.5)
        tensor([1., 2.])
        """
        results = [function(x) for x in backend.to_host(self.array).reshape(-1).tolist()]
        mapped = arrays.from_data(results)
        if mapped.shape != (self.numel(),):
            raise ShapeError("the function given to map must return one number for each element.")
        if self.is_floating_point() and mapped.dtype.kind == "f":
            mapped = arrays.from_data(results, self.dtype)
        result = Tensor._wrap(backend.move(mapped.reshape(self.shape), self.device))
        result._detached = self.requires_grad
        return result

    def __array__(self: Tensor, dtype: Any = None, copy: bool | None = None) -> Any:
        return np.array(self.numpy(), dtype=dtype, copy=copy)

    def __bool__(self: Tensor) -> bool:
        return bool(self.item())

    def __float__(self: Tensor) -> float:
        return float(self.item())

    def __int__(self: Tensor) -> int:
        return int(self.item())

    def __index__(self: Tensor) -> int:
        if self.is_floating_point() or math.prod(self.shape) != 1:
            raise DTypeError(f"an index is one integer, but {describe(self)} is {self.dtype}.")
        return int(self.item())

    # Copies keep the values, the gradient and the label, and leave the graph and hooks behind.

    def __getstate__(self: Tensor) -> dict[str, Any]:
        transient = ("_version", "_node", "_view", "_untracked_base", "_forward_hooks")
        kept = {name: value for name, value in vars(self).items() if name not in transient}
        return kept | {"_requires_grad": self.requires_grad, "label": self.label}

    def __setstate__(self: Tensor, kept: dict[str, Any]) -> None:
        vars(self).update({name: value for name, value in kept.items() if name != "label"})
        self._version = Version()
        self.grad = self._grad
        if kept["label"] is not None:
            self.node.label = kept["label"]

    def __copy__(self: Tensor) -> Tensor:
        twin = object.__new__(type(self))
        twin.__setstate__(self.__getstate__())
        twin._version = self._version
        return twin

    def __deepcopy__(self: Tensor, memo: dict[int, Any]) -> Tensor:
        if not self.is_leaf:
            raise GraphError(
                f"cannot deepcopy a tensor {self.shape} that was computed in a graph. "
                "Use .clone() to stay in the graph, or .detach().clone() to leave it."
            )
        twin = memo[id(self)] = object.__new__(type(self))
        kept = self.__getstate__()
        with backend.using(self.device):
            array = kept.pop("array").copy("K")
        twin.__setstate__(
            {name: copy.deepcopy(kept[name], memo) for name in kept} | {"array": array}
        )
        return twin

    # Looking at it

    def __repr__(self: Tensor) -> str:
        return printing.as_code(self)

    def __format__(self: Tensor, spec: str) -> str:
        if self.ndim == 0 or (spec and self.numel() == 1):
            return format(self.item(), spec)
        if spec:
            raise TypeError(f"the format {spec!r} is for one number, not for {describe(self)}.")
        return repr(self)

    def show(self: Tensor, name: str | None = None) -> None:
        """Print one line with the shape, the statistics and the first few elements.

        >>> mg.tensor([1.0, 2.0, 3.0]).show("x")
        x: (3,) float32 on cpu, mean 2, std 1, min 1, max 3, [1, 2, 3]
        """
        print(printing.one_line(self, name))

    def show_shape(self: Tensor, name: str | None = None) -> None:
        """Print the shape, the dtype and the device.

        >>> mg.zeros(2, 3).show_shape("x")
        x: (2, 3) float32 on cpu
        """
        print(printing.heading(self, name))
