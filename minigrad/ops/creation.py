"""Make tensors from data, or filled with a pattern. All take `dtype`, `device`, `requires_grad`."""

import math
from collections.abc import Sequence
from typing import Any, TypeAlias, TypedDict, Unpack

import numpy as np

from minigrad.engine import arrays
from minigrad.engine.operands import adopt, require_operand
from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.ops import axes
from minigrad.ops.layouts import MemoryFormat
from minigrad.runtime import backend, dtypes
from minigrad.runtime.backend import Array, DeviceLike, Shape
from minigrad.runtime.dtypes import DType
from minigrad.runtime.errors import DTypeError, ShapeError

Sizes: TypeAlias = int | Sequence[int]


class Options(TypedDict, total=False):
    """The keywords that every function which makes a tensor takes."""

    dtype: Any
    device: DeviceLike
    requires_grad: bool
    memory_format: MemoryFormat
    pin_memory: bool  # a speed hint of PyTorch's, which changes nothing here


_default_device: backend.device | None = None


def set_default_device(device: DeviceLike) -> None:
    """Make new tensors, and so new layers, on this device unless they name another.

    >>> mg.set_default_device(None)  # back to the CPU
    """
    global _default_device
    _default_device = None if device is None else backend.resolve(device)


def get_default_device() -> backend.device:
    """Where new tensors are made.

    >>> mg.get_default_device()
    device(type='cpu')
    """
    return _default_device or backend.CPU


def chosen_device(options: Options) -> backend.device | None:
    return _default_device if options.get("device") is None else backend.resolve(options["device"])


def chosen_dtype(options: Options, default: DType) -> DType:
    if unknown := options.keys() - Options.__annotations__.keys():
        raise TypeError(
            f"unexpected keyword {unknown.pop()!r}: the options of a new tensor are dtype, device "
            "and requires_grad."
        )
    return default if options.get("dtype") is None else dtypes.as_dtype(options["dtype"])


def chosen_shape(sizes: Sequence[Sizes], size: Sequence[int] | None = None) -> Shape:
    shape = axes.sizes(sizes, size)
    if min(shape, default=0) < 0:
        raise ShapeError(f"cannot make a tensor of shape {shape}: a size cannot be negative.")
    return shape


def finish(array: Array, options: Options) -> Tensor:
    """A new leaf around the array, on the device that the options ask for."""
    if device := chosen_device(options):
        array = backend.move(array, device)
    if layout := options.get("memory_format"):
        array = Tensor._wrap(array).contiguous(layout).array
    return Tensor._wrap(array).requires_grad_(options.get("requires_grad", False))


def like(a: Tensor, options: Options) -> Options:
    """The options, with the dtype and the device of `a` for those that are not given."""
    require_tensor("a *_like function", a)
    device = a.device if options.get("device") is None else options["device"]
    return options | {"dtype": chosen_dtype(options, a.dtype), "device": device}


def laid_out_like(a: Tensor, new: Tensor, options: Options) -> Tensor:
    if options.get("memory_format") in (None, MemoryFormat.preserve_format):
        new.array = backend.laid_out(new.array, [a.array] if a.device is new.device else [])
    return new


def tensor(data: Any, *, label: str | None = None, **options: Unpack[Options]) -> Tensor:
    """A new tensor with a copy of the data: a number, nested lists, an array or a tensor.

    Python's floats become float32 and its integers int64. An array keeps its dtype.

    >>> mg.tensor([[1.0, 2.0]], requires_grad=True)
    tensor([[1., 2.]], requires_grad=True)
    """
    dtype = chosen_dtype(options, dtypes.float32)
    result = finish(
        arrays.from_data(data, None if options.get("dtype") is None else dtype), options
    )
    if label is not None:
        result.label = label
    return result


def as_tensor(data: Any, dtype: Any = None, device: DeviceLike = None) -> Tensor:
    """As `tensor`, but with no copy where none is needed; a tensor stays in its graph.

    >>> x = mg.ones(2)
    >>> mg.as_tensor(x) is x
    True
    """
    if backend.is_array(data) and data.dtype in dtypes.ALL:
        data = from_numpy(data)
    if isinstance(data, Tensor):
        return data.to(device=chosen_device({"device": device}), dtype=dtype)
    return tensor(data, dtype=dtype, device=device)


def from_numpy(array: Array, /) -> Tensor:
    """A tensor that shares an array's memory. Writes through the array are unchecked.

    A dtype that minigrad lacks, such as uint16, is widened in a copy.

    >>> mg.from_numpy(np.arange(3.0))
    tensor([0., 1., 2.], dtype=float64)
    """
    if not backend.is_array(array):
        raise DTypeError(f"from_numpy takes an array, not a {type(array).__name__}. Use mg.tensor.")
    if array.dtype not in dtypes.ALL:
        return tensor(array)
    return Tensor._wrap(array if backend.on_gpu(array) else np.asarray(array).view())


class TensorType:
    """PyTorch's older way to name a dtype.

    >>> mg.LongTensor([1, 2]).type(mg.FloatTensor)
    tensor([1., 2.])
    """

    def __init__(self, name: str, dtype: DType) -> None:
        self.name, self.dtype = name, dtype

    def __call__(self, *data: Any) -> Tensor:
        return Tensor._wrap(arrays.from_sizes_or_data(data, self.dtype))

    def __instancecheck__(self, thing: object) -> bool:
        return isinstance(thing, Tensor) and thing.dtype == self.dtype

    def __repr__(self) -> str:
        return f"minigrad.{self.name}"


_TYPE_NAMES = ("Bool", "Byte", "Char", "Short", "Int", "Long", "Half", "Float", "Double")
TYPES = {
    dtype: TensorType(f"{name}Tensor", dtype)
    for name, dtype in zip(_TYPE_NAMES, dtypes.ALL, strict=True)
}
BoolTensor, ByteTensor = TYPES[dtypes.bool_], TYPES[dtypes.uint8]
IntTensor, LongTensor = TYPES[dtypes.int32], TYPES[dtypes.int64]
FloatTensor, DoubleTensor = TYPES[dtypes.float32], TYPES[dtypes.float64]


def full(size: Sequence[int], fill_value: Any, **options: Unpack[Options]) -> Tensor:
    """A tensor with one value everywhere.

    >>> mg.full((2,), 0.5)
    tensor([0.5000, 0.5000])
    """
    require_operand("full", value := adopt(fill_value))
    dtype = chosen_dtype(options, dtypes.promote([value]))
    value = value.item() if isinstance(value, Tensor) else value
    with backend.using(chosen_device(options) or backend.CPU) as xp:
        return finish(xp.full(chosen_shape([size]), value, dtype=dtype), options)


def zeros(*sizes: Sizes, size: Sequence[int] | None = None, **options: Unpack[Options]) -> Tensor:
    """A tensor of zeros.

    >>> mg.zeros(1, 2)
    tensor([[0., 0.]])
    """
    return full(chosen_shape(sizes, size), 0.0, **options)


def ones(*sizes: Sizes, size: Sequence[int] | None = None, **options: Unpack[Options]) -> Tensor:
    """A tensor of ones.

    >>> mg.ones(2, dtype=mg.int64)
    tensor([1, 1])
    """
    return full(chosen_shape(sizes, size), 1.0, **options)


def empty(*sizes: Sizes, size: Sequence[int] | None = None, **options: Unpack[Options]) -> Tensor:
    """A tensor that is yet to be filled. It holds zeros, so that forgetting to is repeatable.

    >>> mg.empty(2, 3).shape
    (2, 3)
    """
    return zeros(*sizes, size=size, **options)


def full_like(input: Tensor, fill_value: Any, **options: Unpack[Options]) -> Tensor:
    """`full`, with the shape, dtype and device of another tensor.

    >>> mg.full_like(mg.zeros(2), 7)
    tensor([7., 7.])
    """
    options = like(input, options)
    return laid_out_like(input, full(input.shape, fill_value, **options), options)


def zeros_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """`zeros`, with the shape, dtype and device of another tensor.

    >>> mg.zeros_like(mg.tensor([4, 5]))
    tensor([0, 0])
    """
    return full_like(input, 0, **options)


def ones_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """`ones`, with the shape, dtype and device of another tensor.

    >>> mg.ones_like(mg.tensor([4, 5]))
    tensor([1, 1])
    """
    return full_like(input, 1, **options)


def empty_like(input: Tensor, **options: Unpack[Options]) -> Tensor:
    """`empty`, with the shape, dtype and device of another tensor.

    >>> mg.empty_like(mg.ones(2, 3)).shape
    (2, 3)
    """
    return zeros_like(input, **options)


def eye(n: int, m: int | None = None, **options: Unpack[Options]) -> Tensor:
    """The identity matrix: ones on the diagonal, zeros elsewhere.

    >>> mg.eye(2)
    tensor([[1., 0.],
            [0., 1.]])
    """
    shape = chosen_shape([n, n if m is None else m])
    return finish(np.eye(*shape, dtype=chosen_dtype(options, dtypes.float32)), options)


def arange(
    start: float = 0, end: float | None = None, step: float = 1, **options: Unpack[Options]
) -> Tensor:
    """Numbers from `start` up to, but without, `end`. With one argument, from 0 up to that.

    >>> mg.arange(3), mg.arange(0, 1, 0.5)
    (tensor([0, 1, 2]), tensor([0.0000, 0.5000]))
    """
    given = (0, start, step) if end is None else (start, end, step)
    first, last, stride = (x.item() if hasattr(x, "item") else x for x in given)
    if stride == 0 or (last - first) * stride < 0 or not math.isfinite(last - first):
        raise ValueError(f"arange cannot get from {first} to {last} in steps of {stride}.")
    numbers = first + stride * np.arange(math.ceil((last - first) / stride))
    dtype = chosen_dtype(options, dtypes.promote([first, last, stride]))
    return finish(numbers.astype(dtype), options)


def linspace(start: float, end: float, steps: int, **options: Unpack[Options]) -> Tensor:
    """Evenly spaced numbers from `start` to `end`, both included.

    >>> mg.linspace(0, 10, 3)
    tensor([ 0.,  5., 10.])
    """
    numbers = np.linspace(float(start), float(end), chosen_shape([steps])[0])
    return finish(numbers.astype(chosen_dtype(options, dtypes.float32)), options)


def logspace(
    start: float, end: float, steps: int, base: float = 10.0, **options: Unpack[Options]
) -> Tensor:
    """`base` to the power of each number of `linspace`.

    >>> mg.logspace(0, 2, 3)
    tensor([  1.,  10., 100.])
    """
    numbers = float(base) ** np.linspace(float(start), float(end), chosen_shape([steps])[0])
    return finish(numbers.astype(chosen_dtype(options, dtypes.float32)), options)


def inclusive_range(
    start: float, end: float, step: float = 1, **options: Unpack[Options]
) -> Tensor:
    """PyTorch's older `range`: as `arange`, but as floats and with `end` included.

    >>> mg.range(1, 3)
    tensor([1., 2., 3.])
    """
    if step == 0 or (end - start) * step < 0 or not math.isfinite(end - start):
        raise ValueError(f"range cannot get from {start} to {end} in steps of {step}.")
    numbers = start + step * np.arange(int((end - start) / step) + 1)
    return finish(numbers.astype(chosen_dtype(options, dtypes.float32)), options)
