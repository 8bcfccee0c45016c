"""Get an op's operands onto one device and into one dtype, and explain it when they do not fit."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from typing import TYPE_CHECKING, Any, TypeAlias

import numpy as np

from minigrad import engine
from minigrad.runtime import backend, dtypes, provenance
from minigrad.runtime.backend import CPU, Array
from minigrad.runtime.dtypes import DType
from minigrad.runtime.errors import DeviceError, DTypeError, MinigradError, ShapeError

if TYPE_CHECKING:
    from minigrad.engine import Tensor
    from minigrad.engine.op import Op

Promotion: TypeAlias = Callable[[Sequence[Any]], DType]


def common(operands: Sequence[Any]) -> DType:
    """Compute in the dtype that PyTorch's promotion gives."""
    arrays = [operand for operand in operands if not isinstance(operand, int | float)]
    if 0 < len(arrays) <= 2 and arrays[0].dtype is arrays[-1].dtype and arrays[0].dtype.kind == "f":
        return arrays[0].dtype  # nearly every call
    return dtypes.promote(operands)


def floating(operands: Sequence[Any]) -> DType:
    """The same, for ops such as `exp` whose result is no integer."""
    dtype = common(operands)
    return dtype if dtype.kind == "f" else dtypes.float32


def prepare(
    op: Op, given: Sequence[Any]
) -> tuple[list[Any], list[Any], DType | None, backend.device]:
    """An op's arguments, the same with arrays for tensors, and the dtype and device to use."""
    arguments = [x if isinstance(x, engine.Tensor) else adopt(x) for x in given]
    device = on_one_device(op.name, arguments)
    arrays = [x.array if isinstance(x, engine.Tensor) else x for x in arguments]
    if op.promotion is None:
        return arguments, arrays, None, device

    positions = [i for i in range(len(arguments)) if op.rule(i) or not op.rules]
    for position in positions:
        require_operand(op.name, arguments[position])
    dtype = op.promotion([arrays[position] for position in positions])
    for position in positions:
        if isinstance(arguments[position], engine.Tensor) and arrays[position].dtype != dtype:
            with backend.using(device):
                arrays[position] = arrays[position].astype(dtype)
    return arguments, arrays, dtype, device


def adopt(argument: Any) -> Any:
    """Let NumPy's things take part: its scalars as Python numbers, its arrays as constants."""
    if isinstance(argument, np.generic):
        return argument.item()
    if backend.is_array(argument):
        if argument.ndim == 0 and not backend.on_gpu(argument):
            return argument.item()
        with backend.using(backend.device_of(argument)):
            return engine.Tensor._wrap(argument.astype(dtypes.nearest(argument.dtype)))
    return argument


def on_one_device(name: str, arguments: list[Any]) -> backend.device:
    """The device of the tensors among the arguments. A 0-d tensor on the CPU is brought along."""
    leader = None
    for argument in arguments:
        if isinstance(argument, engine.Tensor) and backend.on_gpu(argument.array):
            leader = argument
            break
    if leader is None:
        return CPU
    device = leader.device
    for position, argument in enumerate(arguments):
        if isinstance(argument, engine.Tensor) and argument.device is not device:
            if argument.ndim or argument.device is not CPU:
                raise DeviceError(
                    f"{name} needs its tensors on one device, but {describe(leader)} is on "
                    f"{device} and {describe(argument)} is on {argument.device}. Move the model "
                    f"with model.to('{device}'), and each tensor with x = x.to('{device}')."
                )
            arguments[position] = argument.to(device)
    return device


def compute(op: Op, arguments: Sequence[Any], arrays: Sequence[Any], dtype: DType | None) -> Array:
    """Run an op's forward function."""
    try:
        out = op.forward(*arrays)
    except MinigradError:
        raise
    except ValueError as error:
        tensors = [argument for argument in arguments if isinstance(argument, engine.Tensor)]
        raise shape_error(op.name, tensors, str(error)) from error
    return own(op, out, arrays, dtype)


def own(op: Op, out: Any, arrays: Sequence[Any], dtype: DType | None) -> Array:
    """A forward function's result as an array with the right dtype and memory of its own."""
    if isinstance(out, np.generic | int | float):  # NumPy gives a scalar for a 0-d result
        out = np.asarray(out)
    elif not backend.is_array(out):
        raise DTypeError(f"{op.name} must return one array, not a {type(out).__name__}.")
    if dtype is not None and out.dtype != dtype and out.dtype.kind == dtype.kind == "f":
        return out.astype(dtype)
    if not op.is_view:
        for array in arrays:
            if out is array or (out.base is not None and shares_memory(out, array)):
                return out.copy()
    return out


def shares_memory(a: Array, b: Any) -> bool:
    return type(a) is type(b) and bool(backend.xp(a).may_share_memory(a, b))


def name_of(tensor: Tensor) -> str | None:
    label = getattr(tensor, "label", None)
    return label or provenance.member_name(tensor) or provenance.variable_name(tensor)


def describe(tensor: Tensor) -> str:
    """A tensor as errors mention it: `x (64, 784)`."""
    return f"{name_of(tensor) or 'a tensor'} {tensor.shape}"


def require_operand(name: str, argument: Any) -> None:
    if not isinstance(argument, engine.Tensor | int | float):
        raise _not_a_tensor(name, "tensors and numbers", argument)


def require_tensor(name: str, argument: Any) -> None:
    if not isinstance(argument, engine.Tensor):
        raise _not_a_tensor(name, "a tensor", argument)


def require_floats(name: str, tensor: Tensor) -> None:
    require_tensor(name, tensor)
    if tensor.dtype.kind != "f":
        raise DTypeError(
            f"{name} needs floats, but {describe(tensor)} is {tensor.dtype}. "
            "Convert it with .float()."
        )


def _not_a_tensor(name: str, wanted: str, argument: Any) -> DTypeError:
    kind = type(argument)
    fix = "Make one with mg.tensor(...)."
    if argument is None:
        fix = "Is it a .grad that no backward() has filled, or a forward() without `return`?"
    elif isinstance(argument, tuple | list) and argument and isinstance(argument[0], engine.Tensor):
        fix = (
            "Recurrent and attention layers return a pair, as a DataLoader does: write "
            "output, _ = ... To join several tensors, use mg.stack."
        )
    elif kind.__module__.startswith("torch"):
        fix = "That is PyTorch's: convert it with mg.tensor(x.detach().numpy())."
    article = "an" if kind.__name__[0] in "aeiou" or kind is np.ndarray else "a"
    return DTypeError(f"{name} takes {wanted}, and got {article} {kind.__name__}. {fix}")


def shape_error(name: str, tensors: Sequence[Tensor], cause: str) -> ShapeError:
    """Name the first two sizes that keep the tensors from broadcasting, or else the cause."""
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
