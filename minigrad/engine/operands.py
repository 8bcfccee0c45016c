"""Get an op's operands onto one device and into one dtype, and explain it when they do not fit."""

from collections.abc import Sequence
from typing import Any

import numpy as np

from minigrad.engine.op import Op
from minigrad.engine.tensor import Tensor, not_a_tensor, require_tensor
from minigrad.runtime import backend, dtypes
from minigrad.runtime.backend import CPU
from minigrad.runtime.errors import DeviceError, DTypeError, ShapeError
from minigrad.runtime.provenance import describe

# What needs no conversion beside a tensor of floats: as an operand, and as an option.
NUMBERS = frozenset([int, float])
OPTIONS = NUMBERS | {bool, tuple, str, type(None)}


def convert(op: Op, given: Sequence[Any]) -> tuple[list[Any], list[Any], Any, backend.device]:
    """An op's arguments, the same with arrays for tensors, and the dtype and device to use."""
    arguments = [x if type(x) in OPTIONS or isinstance(x, Tensor) else adopt(x) for x in given]
    device = on_one_device(op.name, arguments)
    arrays = [x.array if isinstance(x, Tensor) else x for x in arguments]
    if op.promotion is None:
        return arguments, arrays, None, device

    positions = [i for i in range(len(arguments)) if op.rule_at[i] or not op.rules]
    for position in positions:
        require_operand(op.name, arguments[position])
    dtype = op.promotion([arrays[position] for position in positions])
    for position in positions:
        if isinstance(arguments[position], Tensor) and arrays[position].dtype != dtype:
            arrays[position] = backend.run(device, arrays[position].astype, [dtype])
    return arguments, arrays, dtype, device


def adopt(argument: Any) -> Any:
    """Let NumPy's things take part: its scalars as Python numbers, its arrays as constants."""
    if isinstance(argument, np.generic):
        return argument.item()
    if backend.is_array(argument):
        if argument.ndim == 0 and not backend.on_gpu(argument):
            return argument.item()
        with backend.using(backend.device_of(argument)):
            return Tensor._wrap(argument.astype(dtypes.nearest(argument.dtype)))
    return argument


def on_one_device(name: str, arguments: list[Any]) -> backend.device:
    """The device of the tensors among the arguments. A 0-d tensor on the CPU is brought along."""
    leader = None
    for argument in arguments:
        if isinstance(argument, Tensor) and backend.on_gpu(argument.array):
            leader = argument
            break
    if leader is None:
        return CPU
    device = leader.device
    for position, argument in enumerate(arguments):
        if isinstance(argument, Tensor) and argument.device is not device:
            if argument.ndim or argument.device is not CPU:
                raise DeviceError(
                    f"{name} needs its tensors on one device, but {describe(leader)} is on "
                    f"{device} and {describe(argument)} is on {argument.device}. Move the model "
                    f"with model.to('{device}'), and each tensor with x = x.to('{device}')."
                )
            arguments[position] = argument.to(device)
    return device


def require_operand(name: str, argument: Any) -> None:
    if not isinstance(argument, Tensor | int | float):
        raise not_a_tensor(name, "tensors and numbers", argument)


def require_floats(name: str, tensor: Tensor) -> None:
    require_tensor(name, tensor)
    if tensor.dtype.kind != "f":
        raise DTypeError(
            f"{name} needs floats, but {describe(tensor)} is {tensor.dtype}. "
            "Convert it with .float()."
        )


def shape_error(name: str, arguments: Sequence[Any], cause: str) -> ShapeError:
    """Name the first two sizes that keep the tensors from broadcasting, or else the cause."""
    tensors = [argument for argument in arguments if isinstance(argument, Tensor)]
    operands = " and ".join(map(describe, tensors))
    for axis in range(-1, -1 - max(tensor.ndim for tensor in tensors), -1):
        sizes = list(dict.fromkeys(t.shape[axis] for t in tensors if t.ndim >= -axis))
        sizes = [size for size in sizes if size != 1]
        if len(sizes) > 1 and "broadcast" in cause:
            return ShapeError(
                f"{name} cannot broadcast {operands}: at dim {axis}, {sizes[0]} and {sizes[1]} "
                "must match, or one must be 1. Shapes line up from the right, so a missing axis "
                "may need unsqueeze(), or a swapped one transpose()."
            )
    return ShapeError(f"{name} cannot work on {operands}: {cause}")
