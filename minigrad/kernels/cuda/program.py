"""A few lines of CUDA C++ that the GPU runs once for each `i`, thousands at a time.

Each `i` writes only its own elements. With no atomics and no shared memory, a result never depends
on which thread came first, and the tests can run the same source on a CPU.
"""

import functools
import textwrap
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.engine.dispatch import Function, kernel
from minigrad.nn import checks
from minigrad.runtime import backend
from minigrad.runtime.backend import Array, Shape

BLOCK, WARP = 256, 32  # threads
MAX_WIDTH = 2**16  # of a row for one warp. Adding up a longer one would be slow and imprecise
FLOATS = {"f": "float", "d": "double"}
NULL = np.uint64(0)

_SOURCE = """\
typedef {float} T;
typedef long long Int;
typedef unsigned long long Bits;
#define INF T(__longlong_as_double(0x7ff0000000000000LL))
__device__ inline T square(T x) {{ return x * x; }}
__device__ inline T sigmoid(T x) {{ return 1 / (1 + exp(-x)); }}
__device__ inline T maximum(T a, T b) {{ return a > b || a != a ? a : b; }}
{helpers}
extern "C" __global__ void {name}(Int count, {parameters}) {{
    const Int i = (Int(blockIdx.x) * blockDim.x + threadIdx.x) / {lanes};
    if (i >= count) return;
{body}
}}
"""

# A warp is 32 threads, its lanes, that can read each other's variables. All must take part in that.
_WARP_HELPERS = """\
#define LANE (threadIdx.x % 32)
#define ALL_LANES 0xffffffff
#define EACH(j, length) for (Int j = LANE; j < (length); j += 32)
__device__ inline T warp_sum(T x) {
    for (int gap = 16; gap; gap /= 2) x += __shfl_xor_sync(ALL_LANES, x, gap);
    return x;
}
__device__ inline T warp_max(T x) {
    for (int gap = 16; gap; gap /= 2) x = maximum(x, __shfl_xor_sync(ALL_LANES, x, gap));
    return x;
}
"""

programs: list["Program"] = []


class Program:
    """Call it with how many `i` there are, and then its arguments. `T` is the first one's dtype.

    A `const` pointer takes any array, or None. The others take contiguous arrays to write into.
    With `by_warp`, each `i` gets a warp, whose lanes share a row by `EACH` and `warp_sum`.
    """

    def __init__(self, name: str, parameters: str, body: str, by_warp: bool = False) -> None:
        self.name, self.parameters, self.body = name, parameters, textwrap.dedent(body).strip()
        self.lanes = WARP if by_warp else 1
        self.types = [parameter.strip().rpartition(" ")[0] for parameter in parameters.split(",")]
        self.failure: str | None = None  # what the compiler said
        programs.append(self)

    def source(self, dtype: Any) -> str:
        return _SOURCE.format(
            float=FLOATS[dtype.char],
            helpers=_WARP_HELPERS if self.lanes == WARP else "",
            name=f"minigrad_{self.name}",
            parameters=self.parameters,
            lanes=self.lanes,
            body=textwrap.indent(self.body, "    "),
        )

    def compiles_for(self, array: Array) -> bool:
        if self.failure is None:
            try:
                _compiled(self, backend.xp(array), array.dtype, array.device.id)
            except MemoryError:
                raise
            except Exception as error:  # the compiler's, or the driver's on loading the result
                self.failure = f"{type(error).__name__}: {error}"
                checks.warn(
                    f"the GPU program {self.name} does not compile on this card, so its slower "
                    "definition runs in its place. `minigrad info --check-gpu` shows why."
                )
        return self.failure is None

    def __call__(self, count: int, *arguments: Any) -> None:
        first = arguments[0]
        cupy, dtype = backend.xp(first), first.dtype
        # CuPy hands over raw bytes, so a number must have just the type that the source declares.
        numbers = {"T": dtype.type, "Int": np.int64, "Bits": np.uint64}
        passed: list[Any] = [np.int64(count)]
        for kind, x in zip(self.types, arguments, strict=True):
            if kind in numbers:
                x = numbers[kind](x)
            elif x is None:
                x = NULL
            elif kind.startswith("const"):
                x = cupy.ascontiguousarray(x)
            passed.append(x)
        blocks = (count * self.lanes + BLOCK - 1) // BLOCK
        _compiled(self, cupy, dtype, first.device.id)((blocks,), (BLOCK,), tuple(passed))


@functools.cache
def _compiled(program: Program, cupy: Any, dtype: Any, device: int) -> Any:
    function = cupy.RawKernel(program.source(dtype), f"minigrad_{program.name}")
    with cupy.cuda.Device(device):
        function.compile()
    return function


def gpu_kernel(
    definition: Callable[..., Any], *needs: Program, when: Callable[..., Any] = lambda *_: True
) -> Callable[[Function], Function]:
    """Register a kernel for float32 and float64. It runs only if the programs it needs compile."""

    def suits(first: Array, *others: Any) -> bool:
        has_floats = first.dtype.char in FLOATS and first.size > 0
        return has_floats and when(first, *others) and all(x.compiles_for(first) for x in needs)

    return kernel(definition, "cuda", when=suits)


def empty(like: Array, shape: Shape | None = None, dtype: Any = None) -> Array:
    """An array for a program to fill: row by row in memory, whatever the layout of `like`."""
    return backend.xp(like).empty(like.shape if shape is None else shape, dtype or like.dtype)
