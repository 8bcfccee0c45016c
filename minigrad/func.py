"""Transforms that take a function and give its derivative as a function. They can be nested.

Inputs and outputs may be tensors, or tuples, lists and dicts of tensors.
"""

import weakref
from collections.abc import Callable, Sequence
from typing import Any

from minigrad.autograd import passes
from minigrad.engine.graph import Node, backward_order
from minigrad.engine.operands import require_floats
from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.ops.creation import eye, ones_like, zeros_like
from minigrad.ops.joining import stack
from minigrad.runtime import pytorch_names
from minigrad.runtime.errors import ShapeError
from minigrad.runtime.grad_mode import enable_grad
from minigrad.runtime.observers import state
from minigrad.runtime.provenance import describe

__all__ = ["grad", "hessian", "jacrev", "jvp", "vjp"]

__getattr__ = pytorch_names.module_getattr("torch.func")

Function = Callable[..., Any]
Positions = int | tuple[int, ...]

_finished_inputs: weakref.WeakSet[Node] = weakref.WeakSet()


def vjp(func: Function, *primals: Any, has_aux: bool = False) -> tuple[Any, ...]:
    """`func(*primals)`, and a function from a gradient of that result to the inputs' gradients.

    This is reverse mode: a vector times the Jacobian. With `has_aux`, `func` returns a pair,
    whose second part is not differentiated and comes back last.

    >>> y, pull_back = mg.func.vjp(lambda x: 3 * x, mg.ones(2))
    >>> pull_back(mg.tensor([1.0, 0.0]))
    (tensor([3., 0.]),)
    """
    with enable_grad():
        inputs = _tree_map(_fresh, primals)
        result = func(*inputs)
    _finished_inputs.update(tensor.node for tensor in _leaves(inputs))
    output, *aux = result if has_aux else [result]

    def pull_back(cotangents: Any) -> Any:
        pairs = zip(_leaves(output), _leaves(cotangents), strict=True)
        live = [(tensor, cotangent) for tensor, cotangent in pairs if tensor.requires_grad]
        roots, seeds = [pair[0] for pair in live], [pair[1] for pair in live]
        gradients = passes.grad(
            roots, _leaves(inputs), seeds, True, state.grad_enabled, materialize_grads=True
        )
        return _tree_map(_detach_if_done, _unflatten(inputs, gradients))

    return _tree_map(_detach_if_done, output), pull_back, *_tree_map(_detach_if_done, aux)


def jvp(
    func: Function, primals: tuple[Any, ...], tangents: tuple[Any, ...], *, has_aux: bool = False
) -> tuple[Any, ...]:
    """`func(*primals)`, and how fast it changes when the inputs move along `tangents`.

    This is forward mode: the Jacobian times a vector. A vjp is linear in its cotangent, and
    going backward through it transposes it, so the vjp of a vjp is a jvp.

    >>> mg.func.jvp(lambda x: x**2, (mg.tensor(3.0),), (mg.tensor(1.0),))
    (tensor(9.), tensor(6.))
    """
    if not isinstance(primals, tuple) or not isinstance(tangents, tuple):
        raise TypeError("jvp takes its primals and tangents as tuples: jvp(f, (x,), (v,)).")
    output, pull_back, *aux = vjp(func, *primals, has_aux=has_aux)
    _, push_forward = vjp(pull_back, _tree_map(zeros_like, output))
    return output, push_forward(tangents)[0], *aux


def grad(func: Function, argnums: Positions = 0, has_aux: bool = False) -> Function:
    """The gradient of a scalar function with respect to the arguments at `argnums`.

    >>> mg.func.grad(mg.func.grad(lambda x: x**3))(mg.tensor(2.0))
    tensor(12.)
    """

    def gradient_of(output: Any, pull_back: Function) -> Any:
        require_tensor("func.grad", output)
        if output.ndim:
            raise ShapeError(
                f"grad needs a function that returns a 0-d tensor, not {describe(output)}. "
                "End it with .sum(), or use jacrev."
            )
        return pull_back(ones_like(output))[0]

    return _transform(func, argnums, has_aux, gradient_of)


def jacrev(func: Function, argnums: Positions = 0, *, has_aux: bool = False) -> Function:
    """The Jacobian: the derivative of each output element with respect to each input element.

    It takes one backward pass for each output element.

    >>> mg.func.jacrev(lambda x: x * x)(mg.tensor([1.0, 3.0]))
    tensor([[2., 0.],
            [0., 6.]])
    """

    def jacobian_of(output: Any, pull_back: Function) -> Any:
        zeros = [zeros_like(tensor) for tensor in _leaves(output)]
        layout = pull_back(zeros)[0]
        blocks = []
        for number, zero in enumerate(zeros):
            units = eye(zero.numel(), dtype=zero.dtype, device=zero.device)
            seeds = ([*zeros[:number], u.reshape(zero.shape), *zeros[number + 1 :]] for u in units)
            rows = [_leaves(pull_back(seed)[0]) for seed in seeds]
            parts = []
            for i, x in enumerate(_leaves(layout)):
                stacked = stack([row[i] for row in rows]) if rows else x.new_zeros(0)
                parts.append(stacked.reshape(zero.shape + x.shape))
            blocks.append(_unflatten(layout, parts))
        return _unflatten(output, blocks)

    return _transform(func, argnums, has_aux, jacobian_of)


def hessian(func: Function, argnums: Positions = 0) -> Function:
    """The matrix of second derivatives: the Jacobian of the Jacobian.

    >>> mg.func.hessian(lambda x: x[0] * x[1] ** 2)(mg.tensor([1.0, 3.0]))
    tensor([[0., 6.],
            [6., 2.]])
    """
    return jacrev(jacrev(func, argnums), argnums)


def _transform(func: Function, argnums: Positions, has_aux: bool, derive: Function) -> Function:
    """Call `derive(output, pull_back)` on `func`, as a function of the chosen arguments alone."""

    def transformed(*arguments: Any, **keywords: Any) -> Any:
        positions = (argnums,) if isinstance(argnums, int) else argnums
        if not all(-len(arguments) <= position < len(arguments) for position in positions):
            raise IndexError(f"argnums is {argnums}, but there are {len(arguments)} arguments.")

        def of_chosen(chosen: Any) -> Any:
            full = list(arguments)
            for number, position in enumerate(positions):
                full[position] = chosen if isinstance(argnums, int) else chosen[number]
            return func(*full, **keywords)

        chosen = tuple(arguments[position] for position in positions)
        primal = chosen[0] if isinstance(argnums, int) else chosen
        output, pull_back, *aux = vjp(of_chosen, primal, has_aux=has_aux)
        return (derive(output, pull_back), *aux) if has_aux else derive(output, pull_back)

    return transformed


def _detach_if_done(tensor: Tensor) -> Tensor:
    """Keep a result's graph only if it leads to a leaf of the caller, or of an outer transform."""
    nodes = backward_order([tensor.node]) if tensor.requires_grad and state.grad_enabled else []
    is_needed = any(node.op is None and node not in _finished_inputs for node in nodes)
    return tensor if is_needed else tensor.detach()


def _fresh(tensor: Tensor) -> Tensor:
    """A new node for an input, so that other uses of the same tensor do not count as this one."""
    require_floats("differentiation", tensor)
    return tensor.clone() if tensor.requires_grad else tensor.clone().requires_grad_()


def _tree_map(function: Function, tree: Any) -> Any:
    if isinstance(tree, dict):
        return {key: _tree_map(function, branch) for key, branch in tree.items()}
    if isinstance(tree, list | tuple):
        branches = [_tree_map(function, branch) for branch in tree]
        return branches if isinstance(tree, list) else tuple(branches)
    require_tensor("a func transform", tree)
    return function(tree)


def _leaves(tree: Any) -> list[Tensor]:
    found: list[Tensor] = []
    _tree_map(found.append, tree)
    return found


def _unflatten(tree: Any, leaves: Sequence[Any]) -> Any:
    remaining = iter(leaves)
    return _tree_map(lambda _: next(remaining), tree)
