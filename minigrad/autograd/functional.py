"""Jacobians, Hessians and their products at one point: PyTorch's older form of `mg.func`.

`inputs` is a tensor or a tuple of them. With `create_graph`, the result can be differentiated.
`vectorize` and the strategies are PyTorch's speed hints, and change nothing.
"""

from typing import Any

import minigrad.func as transforms
from minigrad.engine.tensor import Tensor
from minigrad.func import Function
from minigrad.ops.creation import ones_like
from minigrad.runtime import pytorch_names
from minigrad.runtime.errors import ShapeError
from minigrad.runtime.grad_mode import enable_grad

__all__ = ["hessian", "hvp", "jacobian", "jvp", "vhp", "vjp"]
__getattr__ = pytorch_names.module_getattr("torch.autograd.functional")


def _of_one(func: Function) -> Function:
    """The function with all its inputs as one argument."""
    return lambda inputs: func(*inputs) if isinstance(inputs, tuple) else func(inputs)


def _scalar(func: Function) -> Function:
    return lambda inputs: _one_number("the function's result", _of_one(func)(inputs)).reshape(())


def _one_number(what: str, x: Any) -> Tensor:
    if not isinstance(x, Tensor) or x.numel() != 1:
        raise ShapeError(f"{what} must be one number. End it with .sum(), or use jacobian.")
    return x


def _direction(v: Any, like: Any) -> Any:
    return ones_like(_one_number("without v, what it multiplies", like)) if v is None else v


def _finished(result: Any, create_graph: bool) -> Any:
    return result if create_graph else transforms._tree_map(Tensor.detach, result)


@enable_grad()
def jacobian(
    func: Function,
    inputs: Any,
    create_graph: bool = False,
    *,
    vectorize: bool = False,
    strategy: str = "reverse-mode",
) -> Any:
    """The derivative of each element of each output with respect to each of each input.

    >>> mg.autograd.functional.jacobian(lambda x: x * x, mg.tensor([3.0]))
    tensor([[6.]])
    """
    return _finished(transforms.jacrev(_of_one(func))(inputs), create_graph)


@enable_grad()
def hessian(
    func: Function,
    inputs: Any,
    create_graph: bool = False,
    *,
    vectorize: bool = False,
    outer_jacobian_strategy: str = "reverse-mode",
) -> Any:
    """The second derivatives of a function that gives one number."""
    return _finished(transforms.hessian(_scalar(func))(inputs), create_graph)


@enable_grad()
def vjp(func: Function, inputs: Any, v: Any = None, create_graph: bool = False) -> Any:
    """The outputs, and `v` times the Jacobian."""
    outputs, pull_back = transforms.vjp(_of_one(func), inputs)
    return _finished((outputs, *pull_back(_direction(v, outputs))), create_graph)


@enable_grad()
def jvp(func: Function, inputs: Any, v: Any = None, create_graph: bool = False) -> Any:
    """The outputs, and the Jacobian times `v`."""
    found = transforms.jvp(_of_one(func), (inputs,), (_direction(v, inputs),))
    return _finished(found, create_graph)


@enable_grad()
def vhp(func: Function, inputs: Any, v: Any = None, create_graph: bool = False) -> Any:
    """The output, and `v` times the Hessian."""
    gradient = transforms.grad(lambda x: (_scalar(func)(x),) * 2, has_aux=True)
    _, pull_back, output = transforms.vjp(gradient, inputs, has_aux=True)
    return _finished((output, *pull_back(_direction(v, inputs))), create_graph)


def hvp(func: Function, inputs: Any, v: Any = None, create_graph: bool = False) -> Any:
    """The output, and the Hessian times `v`. The Hessian is symmetric, so this is `vhp`."""
    return vhp(func, inputs, v, create_graph)
