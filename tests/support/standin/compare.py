"""List what the stand-in allows and the real CuPy wheel lacks. It needs no GPU.

Run as `python -m tests.support.standin.compare`, in a process of its own.
"""

import functools
import inspect
import re
import sys

from tests.support.standin import allowed
from tests.support.standin.array import ndarray
from tests.support.standin.machine import Device
from tests.support.standin.module import MODULES, WRITTEN_OUT, Generator
from tests.support.standin.raw_kernel import RawKernel

CLASSES = {
    "ndarray": ndarray,
    "cuda.Device": Device,
    "random.Generator": Generator,
    "RawKernel": RawKernel,
}
PYTHON_BOOKKEEPING = {"__dict__", "__weakref__", "__firstlineno__", "__static_attributes__"}


def find(cupy, path):
    return functools.reduce(lambda owner, name: getattr(owner, name, None), path.split("."), cupy)


def exists(cupy, path):
    owner, _, name = path.rpartition(".")
    return hasattr(find(cupy, owner) if owner else cupy, name)


def allowed_names():
    for module_name, module in MODULES.items():
        prefix = f"{module_name}.".removeprefix("cupy.")
        yield from (prefix + name for name in vars(module) if not name.startswith("_"))
    for path, cls in CLASSES.items():
        for name in set(vars(cls)) - PYTHON_BOOKKEEPING:
            if name.startswith("__") or not name.startswith("_"):
                yield f"{path}.{name}"
    yield from ("ndarray.device", "cuda.Device.id", "ufunc.at", "cuda.MemoryPool.free_all_blocks")


def parameters(function):
    """The names in a signature. A compiled function has it in its docstring's first line."""
    try:
        return [name for name in inspect.signature(function).parameters if name != "self"]
    except ValueError:
        listed = re.search(r"\((.*)\)", function.__doc__.strip().splitlines()[0])[1]
        names = [part.partition("=")[0].split()[-1] for part in listed.split(",") if part]
        return [name for name in names if name not in ("self", "*")]


def allowed_signatures():
    yield from {**allowed.FUNCTIONS, **allowed.QUERIES}.items()
    yield from ((f"ndarray.{name}", signature) for name, signature in allowed.METHODS.items())
    for path in ("array", "asarray", "asnumpy", "random.default_rng", "RawKernel"):
        yield path, " ".join(parameters(WRITTEN_OUT[path]))
    for name in ("random", "standard_normal", "integers"):
        yield f"random.Generator.{name}", " ".join(parameters(getattr(Generator, name)))


def signature_faults(path, signature, function):
    real = parameters(function)
    by_position, _, by_keyword = signature.partition("*")
    for position, name in enumerate(by_position.split()):
        if name[0] not in "@~/" and real[position : position + 1] != [name]:
            yield f"{path}: parameter {position} is not {name}"
    for name in by_keyword.split():
        if name not in real and not ("kwargs" in real and name in function.__doc__):
            yield f"{path}: no keyword {name}"


def is_uncounted_wait(path, function):
    name = path.removeprefix("ndarray.")
    # `where` waits only when it is called with one argument, which the stand-in refuses.
    waits = "may synchronize" in (function.__doc__ or "") and name != "where"
    return waits and name not in allowed.WAITING


def faults(cupy):
    missing = [path for path in allowed_names() if not exists(cupy, path)]
    yield from (f"{path}: no such name" for path in missing)
    for path, signature in allowed_signatures():
        if path not in missing:
            yield from signature_faults(path, signature, find(cupy, path))
            if is_uncounted_wait(path, find(cupy, path)):
                yield f"{path}: waits for the device"
    for name in set(allowed.UFUNCS) - set(missing):
        if not isinstance(find(cupy, name), cupy.ufunc):
            yield f"{name}: not a ufunc"
    for keyword in allowed.UFUNC_KEYWORDS:
        if not re.search(rf"^\s+{keyword}\b.*:", cupy.ufunc.__call__.__doc__, re.MULTILINE):
            yield f"ufunc: no keyword {keyword}"


if __name__ == "__main__":
    import cupy

    sys.exit("\n".join(faults(cupy)) or 0)
