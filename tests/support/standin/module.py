"""The modules `cupy`, `cupy.cuda`, `cupy.random` and so on, put together from the allow-list."""

import functools
from types import ModuleType

import numpy as np

from tests.support.standin import allowed, calls, indexing
from tests.support.standin.array import UFUNCS, ndarray, ufunc
from tests.support.standin.machine import (
    CUDARuntimeError,
    Device,
    Misuse,
    OutOfMemoryError,
    machine,
)
from tests.support.standin.raw_kernel import CompileException, RawKernel

MODULES = {}


class StrictModule(ModuleType):
    def __getattr__(self, name):
        raise AttributeError(
            f"{self.__name__}.{name} is not in the stand-in's allow-list. If CuPy 14.0 has it, "
            "add it to tests/support/standin/allowed.py"
        )


def module(name):
    if name not in MODULES:
        MODULES[name] = StrictModule(name)
        if "." in name:
            export(name, MODULES[name])
    return MODULES[name]


def export(path, value):
    parent, _, name = path.rpartition(".")
    setattr(module(parent), name, value)


def poisoned(make):
    """`empty`, with values that spoil any result that reads them."""

    def function(*args, **kwargs):
        data = make(*args, **kwargs)
        data[...] = np.nan if data.dtype.kind == "f" else 123
        return data

    return function


def sorting(sort):
    def function(data, axis=-1, kind=None):
        if kind not in (None, "stable"):
            raise ValueError("kind can only be None or 'stable'")
        if data.ndim == 0:
            raise Misuse("CuPy cannot sort a 0-d array")
        return sort(data, axis, kind="stable")

    return function


def inverse(a):
    """CuPy does not check its pivots, so a singular matrix gives infinities and no error."""
    try:
        return np.linalg.inv(a)
    except np.linalg.LinAlgError:
        return np.full_like(a, np.inf)


UNLIKE_NUMPY = {
    "linalg.inv": inverse,
    "empty": poisoned(np.empty),
    "empty_like": poisoned(np.empty_like),
    "sort": sorting(np.sort),
    "argsort": sorting(np.argsort),
    "take": indexing.take,
    "take_along_axis": indexing.take_along_axis,
    "put_along_axis": indexing.put_along_axis,
    "where": lambda condition, x, y: np.asarray(np.where(condition, x, y), order="C"),
}


def query(name, signature):
    def function(*args):
        calls.check_arguments(name, signature, args, {})
        return getattr(np, name)(*calls.unwrap(args))

    return function


def array(obj, dtype=None, copy=True, order="K"):
    if not isinstance(obj, ndarray):
        return calls.upload(obj, dtype, order)
    if obj.device == Device():
        return obj.astype(dtype or obj.dtype, order, copy=bool(copy))
    data = np.array(obj._data, dtype=dtype, order=order)  # from another device to the current one
    machine.launch("a copy between devices", data)
    return calls.wrap(data)


def asarray(a, dtype=None, order=None):
    return array(a, dtype, copy=False, order=order or "K")


def asnumpy(a):
    return a.get() if isinstance(a, ndarray) else np.asarray(a)


def result_type(*arrays_and_dtypes):
    return np.result_type(*calls.unwrap(arrays_and_dtypes))


def get_array_module(*args):
    return MODULES["cupy"] if any(isinstance(arg, ndarray) for arg in args) else np


class Generator:
    """Belongs to the device that was current when it was made. Its numbers are not the host's."""

    def __init__(self, seed=None):
        if not isinstance(seed, int | np.integer | None):
            raise TypeError("seed a device generator with an integer")
        self.device = Device()
        self._numpy = np.random.Generator(np.random.SFC64(seed))

    def _draw(self, name, *args):
        machine.require_current([self])
        return calls.run(name, getattr(self._numpy, name), args, {})

    def random(self, size=None, dtype=np.float64):
        return self._draw("random", size, dtype)

    def standard_normal(self, size=None, dtype=np.float64):
        return self._draw("standard_normal", size, dtype)

    def integers(self, low, high=None, size=None, dtype=np.int64):
        return self._draw("integers", low, high, size, dtype)


class MemoryPool:
    def free_all_blocks(self):
        machine.require_device()


def device_count():
    machine.require_device()
    return machine.device_count


def device_properties(device):
    with Device(device):
        return {"name": b"Stand-in GPU", "totalGlobalMem": 16 * 2**30, "major": 8, "minor": 0}


WRITTEN_OUT = {
    "__version__": "14.0.0",
    "ndarray": ndarray,
    "ufunc": ufunc,
    "RawKernel": RawKernel,
    "cuda.compiler.CompileException": CompileException,
    "array": array,
    "asarray": asarray,
    "asnumpy": asnumpy,
    "result_type": result_type,
    "get_array_module": get_array_module,
    "get_default_memory_pool": MemoryPool,
    "cuda.MemoryPool": MemoryPool,
    "random.Generator": Generator,
    "random.default_rng": lambda seed=None: Generator(seed),
    "cuda.Device": Device,
    "cuda.memory.OutOfMemoryError": OutOfMemoryError,
    "cuda.runtime.CUDARuntimeError": CUDARuntimeError,
    "cuda.runtime.driverGetVersion": lambda: 0 if machine.fault == "no driver" else 12080,
    "cuda.runtime.runtimeGetVersion": lambda: 12090,
    "cuda.runtime.getDeviceCount": device_count,
    "cuda.runtime.getDevice": lambda: Device().id,
    "cuda.runtime.getDeviceProperties": device_properties,
    "cuda.runtime.deviceSynchronize": lambda: Device().synchronize(),
}


def build():
    names = {**WRITTEN_OUT, **UFUNCS}
    names |= {name: getattr(np, name) for name in allowed.SHARED}
    names |= {name: query(name, signature) for name, signature in allowed.QUERIES.items()}
    for path, signature in allowed.FUNCTIONS.items():
        compute = UNLIKE_NUMPY.get(path) or functools.reduce(getattr, path.split("."), np)
        names[path] = calls.checked(path, signature, compute)
    for path, value in names.items():
        export(f"cupy.{path}", value)


build()
