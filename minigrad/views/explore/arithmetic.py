"""What the browser needs to work out any one element of an op's result: its recipe."""

import inspect
from typing import Any

from minigrad.engine.apply import all_ops
from minigrad.nn import activations, functional
from minigrad.nn.checks import sizes
from minigrad.nn.convolution import read_padding
from minigrad.ops import arithmetic, elementary, piecewise
from minigrad.views.explore.trace import Activation

# Each element of the result comes from the same place in each argument.
ELEMENTWISE = {
    name
    for module in (arithmetic, elementary, piecewise, activations)
    for name, function in vars(module).items()
    if inspect.isfunction(function) and function.__module__ == module.__name__
} - {"softmax", "log_softmax", "softmin", "glu", "gumbel_softmax", "prelu"}
WINDOWED = {f"{op}{rank}d" for op in ("conv", "max_pool", "avg_pool") for rank in (1, 2)}


def our_op(activation: Activation) -> str:
    """The op that made it, unless that may be a user's own under one of our names."""
    is_foreign = (
        op.name == activation.op and not key.startswith("minigrad.") for key, op in all_ops.items()
    )
    return "" if any(is_foreign) else activation.op


def options_of(activation: Activation) -> dict[str, Any]:
    """The arguments of one of `nn.functional`'s ops by name, with the defaults."""
    parameters = inspect.signature(getattr(functional, activation.op)).parameters
    given = dict(zip(parameters, activation.arguments, strict=False))
    return {name: parameter.default for name, parameter in parameters.items()} | given


def window_of(activation: Activation) -> dict[str, list[int]]:
    """A convolution's or a pool's window, down and across. Along one axis, it is one cell high."""
    given, rank = options_of(activation), int(activation.op[-2])
    if "weight" in given:
        kernel = tuple(shape_of(given["weight"])[2:])
    else:
        kernel = sizes("kernel_size", given["kernel_size"], rank)
    stride = sizes("stride", given["stride"] or kernel, rank)
    dilation = sizes("dilation", given.get("dilation", 1), rank)
    padding = [before for before, _ in read_padding(given["padding"], kernel, stride, dilation)]
    window = {"kernel": kernel, "stride": stride, "dilation": dilation, "padding": padding}
    return {name: [int(name != "padding"), *axes][-2:] for name, axes in window.items()}


def shape_of(operand: Any) -> tuple[int, ...]:
    return tuple((operand.value if isinstance(operand, Activation) else operand).shape)


def recipe_of(activation: Activation) -> dict[str, Any] | None:
    """Its `kind` names the formula. Tensors are still activations, or else weights."""
    op = our_op(activation)
    if op in ELEMENTWISE:
        return {"kind": "elementwise", "operands": activation.arguments}
    if op not in {*WINDOWED, "linear", "batch_norm", "layer_norm", "adaptive_avg_pool2d"}:
        return None
    given, shape = options_of(activation), activation.value.shape
    recipe = {name: given.get(name) for name in ("input", "weight", "bias")}
    if op == "linear":
        return recipe | {"kind": "linear"} if len(shape_of(given["weight"])) == 2 else None
    if op == "layer_norm":
        axes = given["normalized_shape"]
        is_last_axis = isinstance(axes, int) or len(axes) == 1
        return recipe | {"kind": op, "eps": given["eps"]} if is_last_axis else None
    if op == "batch_norm":
        moments = {"mean": given["running_mean"], "variance": given["running_var"]}
        return None if given["training"] else recipe | moments | {"kind": op, "eps": given["eps"]}
    rank = int(op[-2])
    if len(shape) == rank + 2 and shape[0] > 1:  # a batch that the model has made itself
        return None
    for name, whole in (("from", shape_of(given["input"])), ("to", shape)):
        recipe[name] = [whole[-rank - 1], *[1, *whole[-rank:]][-2:]]
    extras = {name: given.get(name) for name in ("groups", "count_include_pad", "divisor_override")}
    return recipe | extras | {"kind": op[:-2]} | (window_of(activation) if op in WINDOWED else {})
