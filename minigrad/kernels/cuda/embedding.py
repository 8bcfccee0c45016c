"""An embedding's gradient, added up in a fixed order. CuPy's `add.at` adds in any, by atomics."""

from typing import Any

from minigrad.engine import gradients
from minigrad.kernels.cuda.program import WARP, Program, gpu_kernel
from minigrad.runtime.backend import Array

MAX_IDS = 2**14  # each may be compared with all the others

# A warp takes 32 columns of one use of a row. That of the first use adds up all the uses.
ADD_ROWS = Program(
    "add_rows",
    "T* total, const Int* ids, const T* values, Int rows, Int width, Int uses",
    """
    // As in CuPy, a bad id wraps around. `check_range` reports it at the next wait.
    auto row_of = [&](Int use) {
        const Int id = ids[use];
        return 0 <= id && id < rows ? id : (id % rows + rows) % rows;
    };
    const Int mine = i % uses, row = row_of(mine), column = i / uses * 32 + LANE;
    T sum = 0;
    for (Int start = 0; start < uses; start += 32) {
        const bool is_same = start + LANE < uses && row_of(start + LANE) == row;
        for (unsigned lanes = __ballot_sync(ALL_LANES, is_same); lanes; lanes &= lanes - 1) {
            const Int use = start + __ffs(lanes) - 1;
            if (use < mine) return;
            if (column < width) sum += values[use * width + column];
        }
    }
    if (column < width) total[row * width + column] += sum;
    """,
    by_warp=True,
)


def _takes_whole_rows(total: Array, key: tuple[Any, ...], values: Array) -> bool:
    ids, *others = key
    return (
        all(x is ... or (type(x) is slice and x == slice(None)) for x in others)
        and type(ids) is type(total)
        and (ids.dtype, values.dtype) == ("int64", total.dtype)
        and 0 < ids.size <= MAX_IDS
        and values.shape == ids.shape + total.shape[1:]
        and total.flags.c_contiguous
    )


@gpu_kernel(gradients.add_at, ADD_ROWS, when=_takes_whole_rows)
def add_at(total: Array, key: tuple[Any, ...], values: Array) -> None:
    ids, width = key[0], total.size // len(total)
    ADD_ROWS(ids.size * -(-width // WARP), total, ids, values, len(total), width, ids.size)
