"""NumPy or CuPy: the one place that knows where an array lives.

The rest of minigrad asks `xp(array)` for the right array module and is otherwise the same code
on both devices. CuPy is imported only when someone asks for a GPU.
"""

from __future__ import annotations

import contextvars
import functools
import importlib
import math
import re
import sys
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext
from typing import Any, TypeAlias

import numpy as np
from numpy import ndarray

from minigrad.runtime.errors import DeviceError, OutOfMemoryError
from minigrad.runtime.observers import state

Array: TypeAlias = Any  # a NumPy or a CuPy array; the two share no type
Shape: TypeAlias = tuple[int, ...]


class device:
    """Where a tensor lives: `"cpu"`, `"cuda"` (the first GPU) or `"cuda:N"`.

    >>> mg.device("cuda:1")
    device(type='cuda', index=1)
    """

    def __init__(self, type: str | int | device, index: int | None = None) -> None:
        name = f"cuda:{type}" if isinstance(type, int) else str(type)
        match = re.fullmatch(r"(cpu|cuda)(?::(\d+))?", name if index is None else f"{name}:{index}")
        if match is None:
            raise DeviceError(
                f"{name!r} is not a device of minigrad. Use 'cpu', 'cuda' or 'cuda:N'; "
                "mg.best_device() picks one that works."
            )
        self.type = match[1]
        self.index = int(match[2]) if match[2] and self.type == "cuda" else None

    def __str__(self) -> str:
        return self.type if self.index is None else f"{self.type}:{self.index}"

    def __repr__(self) -> str:
        index = "" if self.index is None else f", index={self.index}"
        return f"device(type={self.type!r}{index})"

    def __eq__(self, other: object) -> bool:
        return isinstance(other, device) and (self.type, self.index) == (other.type, other.index)

    def __hash__(self) -> int:
        return hash((self.type, self.index))


DeviceLike: TypeAlias = device | str | int | None

CPU = device("cpu")


@functools.cache
def _gpu(index: int) -> device:
    return device("cuda", index)


def resolve(where: DeviceLike) -> device:
    """The one object that stands for a usable device, so that devices compare with `is`."""
    if where is None or where is CPU or (asked := device(where)).type == "cpu":
        return CPU
    if problem := gpu_problem():
        raise DeviceError(f"cannot use {asked}: {problem} To stay on the CPU, use 'cpu'.")
    index, count = asked.index or 0, sys.modules["cupy"].cuda.runtime.getDeviceCount()
    if index >= count:
        raise DeviceError(f"cannot use {asked}: the last GPU of this machine is cuda:{count - 1}.")
    return _gpu(index)


@functools.cache
def gpu_problem() -> str | None:
    """Why no GPU can be used and what to do about it, or None where one works."""
    install = 'pip install "cupy-cuda12x[ctk]" (or "cupy-cuda13x[ctk]" for CUDA 13, never both)'
    try:
        cupy = importlib.import_module("cupy")
    except Exception as error:
        if isinstance(error, ModuleNotFoundError) and error.name == "cupy":
            return f"CuPy is not installed. With an NVIDIA GPU, run {install}."
        return f"CuPy is installed but fails to import ({error}). Uninstall it and run {install}."
    try:
        if cupy.cuda.runtime.driverGetVersion() == 0:
            return "there is no NVIDIA driver. Install it, and check that nvidia-smi runs."
        count = cupy.cuda.runtime.getDeviceCount()
    except Exception as error:
        if "NoDevice" not in str(error):
            return f"the NVIDIA driver does not suit this CuPy ({error}). Update the driver."
        count = 0
    if count == 0:
        return "the NVIDIA driver sees no device. Check nvidia-smi and CUDA_VISIBLE_DEVICES."
    try:  # CUDA's libraries load on first use, so only a real computation proves them.
        ones = cupy.ones((2, 2), dtype=np.float32)
        cupy.asnumpy(ones @ ones)
    except MemoryError:
        return "the GPU's memory is full. See with nvidia-smi what else is using it."
    except Exception as error:
        return f"a CUDA library is missing or broken ({error}). Run {install}."
    return None


def on_gpu(array: object) -> bool:
    if type(array) is ndarray:
        return False
    cupy = sys.modules.get("cupy")
    return cupy is not None and isinstance(array, cupy.ndarray)


def is_array(thing: object) -> bool:
    return isinstance(thing, ndarray) or on_gpu(thing)


def xp(*arrays: Array) -> Any:
    """The module, NumPy or CuPy, that computes with these arrays."""
    for array in arrays:
        if type(array) is not ndarray and on_gpu(array):
            return sys.modules["cupy"]
    return np


def device_of(array: Array) -> device:
    return CPU if type(array) is ndarray or not on_gpu(array) else _gpu(array.device.id)


_NOTHING_TO_SELECT = nullcontext(np)


def using(where: device) -> AbstractContextManager[Any]:
    """Compute on a resolved device inside this block. It gives the device's array module."""
    return _NOTHING_TO_SELECT if where is CPU else _using_gpu(where)


@contextmanager
def _using_gpu(where: device) -> Iterator[Any]:
    cupy = sys.modules["cupy"]
    try:
        with cupy.cuda.Device(where.index):
            yield cupy
    except cupy.cuda.memory.OutOfMemoryError as error:
        raise OutOfMemoryError(
            f"{where} is out of memory ({error}). Try a smaller batch, evaluate under "
            "mg.no_grad(), and keep loss.item() rather than loss."
        ) from None


# NumPy keeps its warning settings in a context variable, so running in a prepared context
# silences it for a tenth of what `np.errstate` costs.
_QUIET = contextvars.Context()
_QUIET.run(np.seterr, all="ignore")


def run(where: device, function: Callable[..., Any], arguments: Sequence[Any] = ()) -> Any:
    """Call a function with a device selected. As in PyTorch, log(0) is quietly -inf."""
    if where is CPU:
        return _QUIET.copy().run(function, *arguments)
    with using(where):
        return _QUIET.copy().run(function, *arguments)


def quietly(function: Callable[..., Any], *arguments: Any) -> Any:
    """Silence NumPy for a call that may run users' code, which keeps its other settings."""
    context = contextvars.copy_context()
    context.run(np.seterr, all="ignore")
    return context.run(function, *arguments)


def shares_memory(a: Array, b: Any) -> bool:
    return type(a) is type(b) and (a.base is b or bool(xp(a).may_share_memory(a, b)))


def laid_out(array: Array, operands: Sequence[Any] = ()) -> Array:
    """The array in the memory order of the first operand that has its shape, or else row by row.

    That is PyTorch's rule, and NumPy has others. It decides whether a later `reshape` is a view.
    """
    for model in operands:
        if type(model) is type(array) and model.shape == array.shape and 0 not in model.strides:
            if model.flags.c_contiguous:
                break
            with using(device_of(array)) as module:
                copy = module.empty_like(model, dtype=array.dtype)
                if copy.strides == array.strides:
                    return array
                copy[...] = array
            return copy
    return array if array.flags.c_contiguous else run(device_of(array), array.copy)


SHORT_SUM = 256  # terms, which float32 can add one by one


def accumulator(a: Array, terms: int) -> Any:
    """The dtype in which to add up so many of an array's elements one by one.

    A float32 total loses a digit for each tenfold of terms, and stops growing at 2²⁴ of them.
    A GPU adds in a tree, which loses next to nothing.
    """
    if a.dtype.kind != "f":
        return np.int64
    return np.float64 if terms > SHORT_SUM and not on_gpu(a) else np.promote_types(a.dtype, "f")


def sum(a: Array, axes: Shape, keepdims: bool = False, divisor: int = 1) -> Array:
    """`a.sum(axes) / divisor`, to the precision of its dtype at any length."""
    # NumPy adds in a tree too, but only along the axes that are last in memory.
    is_tree = a.flags.c_contiguous and min(axes, default=a.ndim) == a.ndim - len(axes)
    terms = 0 if is_tree else math.prod([a.shape[axis] for axis in axes])
    if divisor != 1:  # normalizing would magnify any error in the mean of equal numbers
        terms = sys.maxsize
    total = a.sum(axis=axes, keepdims=keepdims, dtype=accumulator(a, terms))
    total = total if divisor == 1 else total / divisor
    return total.astype(a.dtype, copy=False) if a.dtype.kind == "f" else total


def one_like(array: Array) -> Array:
    """A 1 with the shape, dtype and device of an array that has one element."""
    if type(array) is ndarray:
        return np.array(1, array.dtype, ndmin=array.ndim)
    with using(device_of(array)) as cupy:
        return cupy.ones(array.shape, dtype=array.dtype)


def move(array: Array, target: device, settle: bool = True) -> Array:
    """The array on a resolved device: itself if it is there already, else a copy."""
    source = device_of(array)
    if source is target:
        return array
    for observer in state.observers:
        observer.on_transfer(source, target, array.nbytes)
    if source is not CPU:
        array = _download(array)
        if settle:
            raise_deferred_errors()
    if target is CPU:
        return array
    with using(target) as cupy:
        return cupy.asarray(array)


def to_host(array: Array, settle: bool = True) -> Array:
    """The array as a NumPy array. On a GPU this waits for the device.

    An observer passes `settle=False`, so that watching never moves an error to another line.
    """
    return move(array, CPU, settle)


def _download(array: Array) -> Array:
    with using(device_of(array)) as cupy:
        return cupy.asnumpy(array)


# The extremes of the indices seen on a GPU since the last wait, for each range that they must fit.
_deferred: dict[tuple[device, str, int, int, type[Exception]], tuple[Array, Array]] = {}
_MAX_DEFERRED = 64


def check_range(
    indices: Array, low: int, high: int, message: str, error: type[Exception] = IndexError
) -> None:
    """Raise the error unless `low <= indices < high`. `message` holds `{value}`.

    CuPy wraps a bad index around silently, and reading an index back would stall the GPU at
    every step. So there the extremes stay on the device until something waits for it anyway.
    """
    if indices.size == 0:
        return
    where = device_of(indices)
    with using(where) as module:
        least, most = indices.min(), indices.max()
        if where is CPU:
            _raise_if_outside(int(least), int(most), low, high, message, error)
            return
        key = (where, message, low, high, error)
        if key in _deferred:
            least = module.minimum(least, _deferred[key][0])
            most = module.maximum(most, _deferred[key][1])
        _deferred[key] = (least, most)
    if len(_deferred) > _MAX_DEFERRED:
        raise_deferred_errors()


def raise_deferred_errors() -> None:
    """Settle the checks that `check_range` put off."""
    checks = list(_deferred.items())
    _deferred.clear()
    if not checks:
        return
    where = checks[0][0][0]
    with using(where) as cupy:  # One download settles all checks of a device.
        pairs = [pair for key, pair in checks if key[0] is where]
        extremes = iter(_download(cupy.stack([end for pair in pairs for end in pair])).tolist())
    for (checked_on, message, low, high, error), pair in checks:
        if checked_on is where:
            late = f"{message} (On a GPU this is reported at the next wait, after the op itself.)"
            _raise_if_outside(next(extremes), next(extremes), low, high, late, error)
        else:
            _deferred[checked_on, message, low, high, error] = pair
    raise_deferred_errors()


def _raise_if_outside(
    least: int, most: int, low: int, high: int, message: str, error: type[Exception]
) -> None:
    if least < low or most >= high:
        raise error(message.replace("{value}", str(least if least < low else most)))


def keep_freed_memory() -> None:
    """Get the allocator to reuse large blocks, rather than fetch fresh pages at every step.

    glibc gives any block above a threshold straight back to the system, and faulting those pages
    in again can double a step's time. Freeing one block raises the threshold to its size, up to
    32 MB. The block is never touched, so this costs nothing, and other allocators ignore it.
    """
    np.empty(31 * 2**20, dtype=np.uint8)
