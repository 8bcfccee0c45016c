"""Max pooling that notes the winning cell of each window, for the backward pass to look up."""

from collections.abc import Collection
from typing import Any

from minigrad.engine.fused import Vjp
from minigrad.kernels.cuda.program import Program, empty, gpu_kernel
from minigrad.kernels.cuda.windows import LOOKUPS, PARAMETERS, lay_out
from minigrad.nn.pooling import _max_pool2d
from minigrad.runtime.backend import Array

FORWARD = Program(
    "max_pool",
    f"const T* input, T* out, int* winners, {PARAMETERS}",
    LOOKUPS
    + """
    T largest = -INF;
    int winner = 0;  // the first of a tie, or the first NaN
    for (int cell = 0; cell < cells && largest == largest; cell++) {
        const Int pixel = pixel_seen(i % windows, cell);
        const T x = pixel < 0 ? -INF : input[i / windows * pixels + pixel];
        if (x > largest || x != x) largest = x, winner = cell;
    }
    out[i] = largest;
    winners[i] = winner;
    """,
)

BACKWARD = Program(
    "max_pool_backward",
    f"const T* g, const int* winners, T* grad, {PARAMETERS}",
    LOOKUPS
    + """
    T sum = 0;
    for (Int cell = 0; cell < cells; cell++) {
        const Int window = window_seeing(i % pixels, cell), place = i / pixels * windows + window;
        if (window >= 0 && winners[place] == cell) sum += g[place];
    }
    grad[i] = sum;
    """,
)


@gpu_kernel(_max_pool2d, FORWARD, BACKWARD)
def max_pool2d(input: Array, grid: Any) -> tuple[Array, Vjp]:
    windows = lay_out(input.shape, grid.kernel, grid.stride, grid.dilation, grid.borders)
    out = empty(input, (*input.shape[:-2], windows.rows, windows.columns))
    FORWARD(out.size, input, out, winners := empty(out, dtype="int32"), *windows)

    def vjp(g: Array, needed: Collection[str]) -> dict[str, Array]:
        BACKWARD(input.size, g, winners, grad := empty(input), *windows)
        return {"input": grad}

    return out, vjp
