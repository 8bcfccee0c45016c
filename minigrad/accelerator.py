"""Ask for a GPU without naming its maker, with the names of `torch.accelerator`."""

from minigrad.cuda import device_count, is_available, synchronize
from minigrad.runtime import backend, pytorch_names

__all__ = ["current_accelerator", "device_count", "is_available", "synchronize"]

__getattr__ = pytorch_names.module_getattr("torch.accelerator")


def current_accelerator(check_available: bool = False) -> backend.device | None:
    """`cuda` where a GPU works, else None."""
    return backend.device("cuda") if is_available() else None
