"""What the layers check, and how their errors say which layer it was."""

import inspect
import warnings
from collections.abc import Collection, Sequence
from typing import Any

import numpy as np

from minigrad.engine.operands import adopt, on_one_device, require_floats
from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.nn.parameter import Parameter
from minigrad.ops.axes import whole_number
from minigrad.runtime import dtypes, pytorch_names
from minigrad.runtime.errors import DTypeError, ShapeError
from minigrad.runtime.provenance import Scope, name_of, user_frame

_INSTEAD = {
    "device": "Its tensors have one: next(model.parameters()).device.",
    "fit": "Training is a loop of your own: forward, backward() and optimizer.step().",
    "predict": "Call the model itself: model(x).",
    "half": "That is a part of PyTorch that minigrad lacks: its floats are float32 or float64.",
    "register_backward_hook": "Use register_full_backward_hook, which replaced it in PyTorch.",
}


def describe(tensor: Tensor, role: str = "input") -> str:
    """A tensor by its name in the user's code or model, or else by its role: `the bias (10,)`."""
    return f"{name_of(tensor) or f'the {role}'} {tensor.shape}"


def named(label: str, tensor: Tensor) -> Tensor:
    """The same tensor, under the name that a textbook's figure would give it."""
    tensor.label = label
    return tensor


def name_the_layer(error: Exception, scope: Scope, inputs: Sequence[Any]) -> None:
    """Add the innermost layer, and its advice, to the message of an error from its forward."""
    if hasattr(error, "layer") or len(error.args) != 1:
        return
    module, path = scope.module, scope.path()
    vars(error)["layer"] = path
    shown, subject = (f"layer {path}", f"Layer {path}") if path[0].isdigit() else (path, path)
    printed = f"{scope.name}({module.extra_repr()})"
    if vars(module).get("_modules") or not module.extra_repr():
        lines = [f"This happened in {path if path == scope.name else f'{shown} ({scope.name})'}."]
    else:
        lines = [f"{'The layer' if path == scope.name else subject} is {printed}."]
    if isinstance(error, ShapeError) and inputs and isinstance(inputs[0], Tensor):
        lines += filter(None, [module._advice(inputs[0])])
    error.args = (f"{error.args[0]}\n{' '.join(lines)}",)


def refuse_class_as_function(cls: type[Any], arguments: Sequence[Any]) -> None:
    """Catch `nn.ReLU(x)` and `nn.MSELoss(y, target)`, where the data would pass for options."""
    given = [i for i, x in enumerate(arguments) if isinstance(x, Tensor) and x.ndim]
    if not given or not str(cls.__init__.__module__).startswith("minigrad.nn."):
        return
    if given == [0] and list(inspect.signature(cls.__init__).parameters)[1:2] == ["weight"]:
        return  # a loss's class weights
    data = "output, target" if len(arguments) == 2 else "x"
    raise TypeError(
        f"{cls.__name__} is a class, and takes options rather than data. Make one first, and then "
        f"call it: nn.{cls.__name__}(...)({data}). Or use its function in nn.functional."
    )


def not_initialized(module: object) -> AttributeError:
    return AttributeError(
        f"{type(module).__name__} has nowhere to keep its layers and parameters yet. "
        "Make super().__init__() the first line of its __init__."
    )


def no_attribute(module: object, name: str) -> AttributeError:
    message = f"{type(module).__name__!r} object has no attribute {name!r}"
    if name not in _INSTEAD and pytorch_names.has("torch.nn.Module", name):
        return AttributeError(pytorch_names.apology(f"torch.nn.Module.{name}"))
    return AttributeError(f"{message}. {_INSTEAD[name]}" if name in _INSTEAD else message)


def wrong_member(place: str, value: Any, kind: type) -> TypeError:
    """The error for a value that is not the `Parameter`, `Tensor` or `Module` that it must be."""
    given = f"a {type(value).__name__}"
    if kind is Parameter:
        fix = "Wrap it in nn.Parameter(...), or change the values with .copy_() under no_grad()."
    elif kind is Tensor:
        fix = "Make one with mg.tensor(...)."
    elif isinstance(value, list | tuple):
        fix = "Unpack a list of layers, as in nn.Sequential(*layers)."
    elif isinstance(value, type) and issubclass(value, kind):
        given, fix = f"the class {value.__name__}", f"Make one: {value.__name__}(...)."
    elif type(value).__module__.startswith("torch"):
        fix = "That is PyTorch's: import nn from minigrad."
    else:
        fix = "Use a layer such as nn.ReLU(), or call it in the forward of a Module of your own."
    return TypeError(f"{place} must be a {kind.__name__}, not {given}. {fix}")


def require_like(name: str, input: Tensor, **others: Tensor | None) -> None:
    """Check that an input has the device and the dtype of a layer's other tensors, by role."""
    require_tensor(name, input)
    array = input.array
    for role, other in others.items():
        theirs: Any = getattr(other, "array", None)
        is_alike_on_cpu = type(array) is type(theirs) is np.ndarray and array.dtype is theirs.dtype
        if other is not None and not is_alike_on_cpu:
            _compare(name, input, role, other)
    if array.dtype.kind != "f":
        require_floats(name, input)


def _compare(name: str, input: Tensor, role: str, other: Tensor) -> None:
    require_tensor(f"{name}'s {role}", other)
    on_one_device(name, [input, other])
    if other.dtype != input.dtype:
        wrong = [x for x, t in (("input", input), (role, other)) if t.dtype != dtypes.float32]
        raise DTypeError(
            f"{name} needs one dtype, but {describe(input)} is {input.dtype} and "
            f"{describe(other, role)} is {other.dtype}. Convert the {' and the '.join(wrong)} with "
            ".float(); data from NumPy is often float64, int64 or uint8."
        )


def require_shape(name: str, role: str, tensor: Tensor | None, shape: Sequence[int]) -> None:
    if tensor is not None:
        require_tensor(f"{name}'s {role}", tensor)
        if tensor.shape != tuple(shape):
            raise ShapeError(
                f"{name} needs its {role} to be {tuple(shape)}, but got {describe(tensor, role)}."
            )


def one_of(option: str, value: Any, choices: Collection[str]) -> Any:
    if not isinstance(value, str) or value not in choices:
        raise ValueError(f"{option} must be one of {', '.join(map(repr, choices))}, not {value!r}.")
    return value


def size(option: str, value: Any, minimum: int = 1) -> int:
    """An option that counts something."""
    number = whole_number(value, option)
    if number < minimum:
        raise ValueError(f"{option} must be at least {minimum}, not {number}.")
    return number


def sizes(option: str, value: Any, count: int, minimum: int = 1) -> tuple[int, ...]:
    """An option with a size for each of `count` axes. One number stands for all."""
    values = list(value) if isinstance(value, Sequence) and not isinstance(value, str) else [value]
    if len(values) not in (1, count):
        raise ValueError(f"{option} must be one number or {count}, not {value!r}.")
    return tuple([size(option, item, minimum) for item in values]) * (count // len(values))


def probability(option: str, value: float) -> float:
    if not 0 <= value <= 1:
        raise ValueError(f"{option} must be from 0 to 1, not {value}.")
    return adopt(value)


def non_defaults(module: object, **defaults: Any) -> str:
    """For a layer's repr: those of its options that differ from their defaults."""
    options = {name: getattr(module, name) for name in defaults}
    return "".join(f", {name}={x}" for name, x in options.items() if x != defaults[name])


def warn(message: str) -> None:
    """Warn at the user's line, however many layers lie between it and here."""
    frame = user_frame()
    shown = frame.f_globals.setdefault("__warningregistry__", {})
    warnings.warn_explicit(
        message, UserWarning, frame.f_code.co_filename, frame.f_lineno, registry=shown
    )
