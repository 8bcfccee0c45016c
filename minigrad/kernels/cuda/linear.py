"""The linear layer, as products of plain matrices: with more axes, CuPy copies both operands."""

from collections.abc import Collection

from minigrad.engine.fused import Vjp
from minigrad.kernels.cuda.program import gpu_kernel
from minigrad.nn.linear import _linear
from minigrad.runtime.backend import Array


def _suits(input: Array, weight: Array, bias: Array | None) -> bool:
    return weight.ndim == 2 and weight.size > 0 and (bias is None or bias.shape == weight.shape[:1])


@gpu_kernel(_linear, when=_suits)
def linear(input: Array, weight: Array, bias: Array | None) -> tuple[Array, Vjp]:
    rows = input.reshape(-1, input.shape[-1])
    out = rows @ weight.T
    if bias is not None:
        out += bias

    def vjp(g: Array, needed: Collection[str]) -> dict[str, Array]:
        g, grads = g.reshape(len(rows), -1), {}
        if "input" in needed:
            grads["input"] = (g @ weight).reshape(input.shape)
        if "weight" in needed:
            grads["weight"] = g.T @ rows
        if "bias" in needed:
            grads["bias"] = g.sum(axis=0)
        return grads

    return out.reshape(*input.shape[:-1], len(weight)), vjp
