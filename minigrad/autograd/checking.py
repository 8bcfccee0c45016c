"""Check the backward pass against the definition of a derivative."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from minigrad.autograd.passes import grad
from minigrad.engine.tensor import Tensor
from minigrad.ops.creation import tensor
from minigrad.ops.joining import cat
from minigrad.runtime import backend, dtypes
from minigrad.runtime.backend import Array
from minigrad.runtime.errors import GraphError
from minigrad.runtime.grad_mode import enable_grad, no_grad
from minigrad.runtime.provenance import name_of
from minigrad.scalar import Value, backward_steps

MAX_ELEMENTS = 100_000  # each costs two calls of the function


@dataclass(frozen=True)
class GradientCheck:
    """The verdict, and the element that disagrees most. It unpacks as `passed, max_diff`."""

    passed: bool
    max_diff: float
    worst: str  # such as "x[1, 2]"
    backward: float
    finite_difference: float

    def __iter__(self) -> Iterator[Any]:
        return iter((self.passed, self.max_diff))

    def __bool__(self) -> bool:
        return self.passed

    def __repr__(self) -> str:
        return (
            f"{'passed' if self.passed else 'FAILED'}: largest difference {self.max_diff:.3g}. "
            f"Worst at {self.worst}: backward gives {self.backward:.6g}, "
            f"finite differences give {self.finite_difference:.6g}."
        )


def check_gradients(
    fn: Callable[..., Any], *inputs: Any, eps: float = 1e-6, atol: float = 1e-6, rtol: float = 1e-4
) -> GradientCheck:
    """Compare the gradients of `fn(*inputs)` with `(fn(x + eps) - fn(x - eps)) / (2 eps)`.

    Every element of every float Tensor or Value among the inputs is nudged, in a float64 copy;
    no `.grad` changes. A result of several numbers is summed with fixed random weights, since
    a plain sum would hide a gradient that is sent to the wrong element.

    >>> passed, max_diff = mg.check_gradients(lambda a, b: (a @ b).tanh(), mg.eye(2), mg.ones(2))
    >>> passed, max_diff < 1e-8
    (True, True)
    """
    if not eps > 0:
        raise ValueError(f"eps must be positive, and is {eps}.")
    points = {
        position: np.array(x.data if isinstance(x, Value) else x.numpy(force=True), np.float64)
        for position, x in enumerate(inputs)
        if isinstance(x, Value) or (isinstance(x, Tensor) and x.is_floating_point())
    }
    if not 0 < (count := sum(point.size for point in points.values())) <= MAX_ELEMENTS:
        raise ValueError(
            f"check_gradients nudges from 1 to {MAX_ELEMENTS:,} numbers, and the inputs have "
            f"{count:,}. Pass small tensors of floats, or Values."
        )

    def call(*changed: Any) -> Any:
        replaced = dict(zip(points, changed, strict=True))
        return fn(*[replaced.get(position, x) for position, x in enumerate(inputs)])

    def copies() -> list[Any]:
        return [_rebuild(point, inputs[position]) for position, point in points.items()]

    analytic = _by_backward(call, copies())
    elements = []
    for (position, point), gradient in zip(points.items(), analytic, strict=True):
        name = name_of(inputs[position]) or f"input {position}"
        for index in np.ndindex(point.shape):
            centre, sides = point[index], []
            for step in (eps, -eps):
                point[index] = centre + step
                with no_grad():
                    sides.append(_one_number(call(*copies())))
            point[index] = centre
            where = f"{name}{list(index) if index else ''}"
            elements.append((where, float(gradient[index]), (sides[0] - sides[1]) / (2 * eps)))

    by_backward, by_difference = np.array([numbers for _, *numbers in elements]).T
    with np.errstate(all="ignore"):
        differences = np.abs(by_backward - by_difference)
        excess = differences - (atol + rtol * np.abs(by_difference))
    passed = bool((excess <= 0).all())
    worst = np.argmax(differences if passed else excess)  # a NaN counts as the largest
    return GradientCheck(passed, float(differences.max()), *elements[worst])


def _rebuild(point: Array, original: Tensor | Value) -> Tensor | Value:
    if isinstance(original, Value):
        return Value(float(point))
    return tensor(point, dtype=dtypes.float64, device=original.device)


def _weights(result: Tensor) -> Array:
    if result.numel() == 1:
        return np.ones(result.shape)
    return np.random.default_rng(0).uniform(0.5, 1.5, result.shape)


def _one_number(result: Tensor | Value) -> float:
    if isinstance(result, Value):
        return result.data
    return float((backend.to_host(result.array) * _weights(result)).sum())


@enable_grad
def _by_backward(call: Callable[..., Any], inputs: Sequence[Any]) -> list[Array]:
    result = call(*[x if isinstance(x, Value) else x.requires_grad_() for x in inputs])
    if isinstance(result, Value):
        gradients = {result: 1.0}
        for _ in backward_steps(result, gradients):
            pass
        return [np.array(gradients.get(value, 0.0)) for value in inputs]
    if not isinstance(result, Tensor):
        raise TypeError("check_gradients needs a function that returns one Tensor or Value.")
    if not result.requires_grad:
        return [np.zeros(x.shape) for x in inputs]
    weights = tensor(_weights(result), device=result.device)
    found = grad(result, inputs, weights, retain_graph=True, materialize_grads=True)
    return [gradient.numpy(force=True) for gradient in found]


def gradcheck(
    func: Callable[..., Any],
    inputs: Tensor | Sequence[Any],
    *,
    eps: float = 1e-6,
    atol: float = 1e-5,
    rtol: float = 1e-3,
    raise_exception: bool = True,
) -> bool:
    """`check_gradients` in PyTorch's form: for the inputs that require grad, and it raises."""
    given = [inputs] if isinstance(inputs, Tensor) else list(inputs)
    varied = [i for i, x in enumerate(given) if isinstance(x, Tensor) and x.requires_grad]

    def all_outputs(*changed: Tensor) -> Tensor:
        replaced = dict(zip(varied, changed, strict=True))
        result = func(*[replaced.get(i, x) for i, x in enumerate(given)])
        outputs = result if isinstance(result, tuple) else [result]
        return cat([y.flatten() for y in outputs if y.is_floating_point()])

    verdict = check_gradients(
        all_outputs, *[given[i] for i in varied], eps=eps, atol=atol, rtol=rtol
    )
    if raise_exception and not verdict.passed:
        raise GraphError(f"gradcheck {verdict}")
    return verdict.passed
