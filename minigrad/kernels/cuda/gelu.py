"""GELU, exact or by its approximation with tanh."""

from collections.abc import Collection

from minigrad.engine.fused import Vjp
from minigrad.kernels.cuda.program import Program, empty, gpu_kernel
from minigrad.nn.activations import _gelu
from minigrad.runtime.backend import Array

# Given `g`, it writes the input's gradient in place of the output.
GELU = Program(
    "gelu",
    "const T* input, const T* g, T* out, Int is_exact",
    """
    const T x = input[i], root_half = 0.7071067811865476, root_two_over_pi = 0.7978845608028654;
    const T cubic = 0.044715;
    T step, slope;  // from -1 to 1, and its derivative
    if (is_exact) {
        step = erf(x * root_half);
        slope = root_two_over_pi * exp(-x * x / 2);
    } else {
        step = tanh(root_two_over_pi * (x + cubic * x * x * x));
        slope = (1 - step * step) * root_two_over_pi;
        slope += slope * 3 * cubic * x * x;
    }
    out[i] = g ? g[i] * (1 + step + x * slope) / 2 : x / 2 * (1 + step);
    """,
)


@gpu_kernel(_gelu, GELU, when=lambda input, approximate: input.flags.c_contiguous)
def gelu(input: Array, approximate: str) -> tuple[Array, Vjp]:
    def run(g: Array | None) -> Array:
        GELU(input.size, input, g, out := empty(input), approximate == "none")
        return out

    def vjp(g: Array, needed: Collection[str]) -> dict[str, Array]:
        return {"input": run(g)}

    return run(None), vjp
