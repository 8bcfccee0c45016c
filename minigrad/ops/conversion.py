"""Change a tensor's dtype or device. Gradients flow back through both."""

from typing import Any

from minigrad.engine.apply import op
from minigrad.engine.op import Rule
from minigrad.engine.samples import Sample
from minigrad.engine.tensor import Tensor
from minigrad.ops.layouts import MemoryFormat
from minigrad.runtime import backend, dtypes
from minigrad.runtime.backend import Array, DeviceLike
from minigrad.runtime.dtypes import DType


@op(
    a=Rule(lambda g: g, "{g}"),  # the engine gives every gradient its input's dtype
    samples=[Sample((2, 3), dtype=dtypes.float64), Sample((3,), dtype=dtypes.int64)],
    promotion=None,
)
def cast(a: Array, dtype: DType) -> Array:
    return a.astype(dtype)


@op(
    a=Rule(lambda g, source, target: move(g, target, source), "move({g}, {target}, {source})"),
    samples=[Sample((2, 3), source=backend.CPU, target=backend.CPU)],
    promotion=None,
)
def move(a: Array, source: backend.device, target: backend.device) -> Array:
    return backend.move(backend.xp(a).asarray(a), target)


def to(
    a: Tensor,
    *targets: Any,
    device: DeviceLike = None,
    dtype: Any = None,
    non_blocking: bool = False,
    copy: bool = False,
    memory_format: MemoryFormat | None = None,
) -> Tensor:
    """The tensor on a device, with a dtype, or like another tensor; itself if nothing changes.

    >>> mg.tensor([1, 2]).to("cpu", mg.float64)
    tensor([1., 2.], dtype=float64)
    """
    flags = [target for target in targets if type(target) is bool]  # non_blocking, and then copy
    copy = flags[1] if len(flags) > 1 else copy
    device, dtype = read_targets(targets, device, dtype)
    result = a if memory_format is None else a.contiguous(memory_format)
    if dtype is not None and dtype != a.dtype:
        result = cast(result, dtype)
    if device is not None and device is not a.device:
        result = move(result, a.device, device)
    return a.clone() if copy and result is a else result


def read_targets(
    targets: tuple[Any, ...], device: DeviceLike = None, dtype: Any = None
) -> tuple[backend.device | None, DType | None]:
    """Sort the arguments of a `.to()` into a device and a dtype."""
    for target in targets:
        if isinstance(target, Tensor):
            device, dtype = target.device, target.dtype
        elif type(target) is bool:
            continue
        elif isinstance(target, str | int | backend.device):
            device = target
        elif target is not None:
            dtype = target
    return (
        None if device is None else backend.resolve(device),
        None if dtype is None else dtypes.as_dtype(dtype),
    )


def constant(number: float, like: Tensor) -> Tensor:
    """A Python number as a 0-d tensor that will not widen the dtype of `like`."""
    with backend.using(like.device) as xp:
        return Tensor._wrap(xp.full((), number, dtype=dtypes.promote([number, like])))
