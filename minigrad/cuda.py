"""Ask about the GPU, with the names of `torch.cuda`."""

import sys

from minigrad.ops import random
from minigrad.runtime import backend, pytorch_names
from minigrad.runtime.backend import DeviceLike
from minigrad.runtime.errors import OutOfMemoryError

__all__ = [
    "OutOfMemoryError",
    "device_count",
    "empty_cache",
    "get_device_name",
    "is_available",
    "manual_seed",
    "manual_seed_all",
    "synchronize",
]

__getattr__ = pytorch_names.module_getattr("torch.cuda")


def is_available() -> bool:
    """Whether a GPU works. `minigrad info` says why not."""
    return backend.gpu_problem() is None


def best_device() -> backend.device:
    """`cuda` where a GPU works, else `cpu`."""
    return backend.device("cuda" if is_available() else "cpu")


def device_count() -> int:
    """The number of usable GPUs."""
    return sys.modules["cupy"].cuda.runtime.getDeviceCount() if is_available() else 0


def get_device_name(device: DeviceLike = None) -> str:
    """The product name of a GPU."""
    index = _index(device)
    return sys.modules["cupy"].cuda.runtime.getDeviceProperties(index)["name"].decode()


def synchronize(device: DeviceLike = None) -> None:
    """Wait until a GPU has done all the work that it was given."""
    index = _index(device)
    sys.modules["cupy"].cuda.Device(index).synchronize()
    backend.raise_deferred_errors()


def empty_cache() -> None:
    """Give unused GPU memory back to the driver."""
    for index in range(device_count()):
        with backend.using(backend.resolve(index)) as cupy:
            cupy.get_default_memory_pool().free_all_blocks()


def manual_seed(seed: int) -> None:
    """Seed the random numbers of GPU tensors, which come from the same generator as the CPU's."""
    random.manual_seed(seed)


def manual_seed_all(seed: int) -> None:
    """The same as `manual_seed`: one generator serves every device."""
    random.manual_seed(seed)


def _index(device: DeviceLike) -> int | None:
    where = backend.resolve("cuda" if device is None else device)
    if where is backend.CPU:
        raise ValueError("expected a GPU such as 'cuda:0', and got 'cpu'.")
    return where.index
