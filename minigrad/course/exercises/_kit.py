"""What the exercises share: small random inputs, and ways to put an answer to work."""

from collections.abc import Callable, Sequence
from typing import Any, TypeAlias

import numpy as np

import minigrad as mg
from minigrad import Tensor, nn, optim
from minigrad.runtime.backend import Array

Rng: TypeAlias = np.random.Generator
Inputs: TypeAlias = tuple[Any, ...]
Parts: TypeAlias = dict[str, Any]
Shape: TypeAlias = tuple[int, ...]
Pair: TypeAlias = tuple[Array, Array]

# Forbidden wherever the student is to work out a derivative.
AUTOGRAD: list[Any] = [
    mg.Value.backward,
    Tensor.backward,
    mg.autograd.grad,
    mg.autograd.gradients,
    "minigrad.func",
]
BUILT_IN_OPTIMIZERS = [optim.SGD, optim.Adagrad, optim.RMSprop, optim.Adam, optim.AdamW]


def normal(rng: Rng, *shape: int) -> Array:
    """Numbers with one decimal, to check by hand. None is 0 or ±1, which would hide a factor."""
    numbers = rng.normal(size=shape).round(1)
    return np.where(np.isin(numbers, (-1, 0, 1)), 0.7, numbers)


def number(rng: Rng) -> float:
    """One such number."""
    return float(normal(rng))


def distinct(rng: Rng, *shape: int) -> Array:
    """Numbers of both signs, no two of them equal."""
    count = int(np.prod(shape))
    return ((rng.permutation(count) - count // 2) / 10).reshape(shape)


def described(text: str, function: Callable[..., Any]) -> Callable[..., Any]:
    """A function as an input. The feedback shows it as `text`."""
    function.__doc__ = text
    return function


def leaf(array: Array) -> Tensor:
    """A float64 tensor that collects its gradient."""
    return mg.tensor(array, dtype=mg.float64, requires_grad=True)


def fill(layer: nn.Module, **arrays: Array) -> nn.Module:
    """The layer in float64, with these numbers in its parameters."""
    layer.double()
    with mg.no_grad():
        for name, array in arrays.items():
            getattr(layer, name).copy_(mg.tensor(array, dtype=mg.float64))
    return layer


def with_gradients(output: Any, **leaves: Tensor) -> Parts:
    """An output, and the gradients that flow back through it when it is part of a model."""
    if not (isinstance(output, Tensor) and output.requires_grad):
        return {"output": output, "gradients": "none: the output is cut from the graph"}
    # Uneven weights, since the plain sum of a normalized output is constant.
    weights = np.cos(np.arange(output.numel())).reshape(output.shape)
    (output * mg.tensor(weights, dtype=output.dtype)).sum().backward()
    return {"output": output, "gradients": {name: x.grad for name, x in leaves.items()}}


def as_op(
    name: str, forward: Callable[..., Array], backward: Callable[..., Sequence[Array | None]]
) -> Callable[..., Tensor]:
    """An op on tensors from `forward(*arrays)` and `backward(grad, *arrays)`."""

    def run_forward(ctx: Any, *inputs: Tensor) -> Tensor:
        ctx.save_for_backward(*inputs)
        output = forward(*(x.array.copy() for x in inputs))  # an answer may write to its inputs
        return mg.tensor(output, dtype=inputs[0].dtype)

    def run_backward(ctx: Any, grad: Tensor) -> tuple[Tensor | None, ...]:
        grads = backward(*(x.array.copy() for x in (grad, *ctx.saved_tensors)))
        return tuple(None if g is None else mg.tensor(g, dtype=grad.dtype) for g in grads)

    methods = {"forward": staticmethod(run_forward), "backward": staticmethod(run_backward)}
    function: Any = type(name, (mg.autograd.Function,), methods)
    return function.apply


def descents(rng: Rng, size: int) -> Pair:
    """Starting weights, a row for each parameter, and their gradients in each of `size` steps."""
    shape = (1, 1) if size < 3 else (2, 2)
    return normal(rng, *shape), normal(rng, size, *shape)


def take_steps(answer: Any, start: Array, gradients: Array, options: dict[str, Any]) -> Parts:
    """The trial of an optimizer: hand it these gradients, and see where the weights go."""
    parameters = [leaf(row) for row in start]
    optimizer = answer(list(parameters), **options)
    path = []
    for step in gradients:
        for parameter, row in zip(parameters, step, strict=True):
            parameter.grad = None if row is None else mg.tensor(row, dtype=mg.float64)
        optimizer.step()
        path.append([parameter.tolist() for parameter in parameters])
    return {"weights after each step": np.array(path)}


class Stepper(optim.Optimizer):
    """The frame of a mistaken optimizer. `change` says what to subtract from a parameter."""

    change: Callable[..., Array]  # takes the gradient, the parameter's state and the options

    def __init__(self, params: Any, **options: Any) -> None:
        super().__init__(params, options)

    def step(self, closure: Any = None) -> None:
        for p in self.param_groups[0]["params"]:
            if p.grad is not None:
                p.array[...] -= self.change(p.grad.array, self.state[p], **self.defaults)
