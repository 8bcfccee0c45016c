"""A tensor as text."""

from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.engine.tensor import Tensor
from minigrad.runtime import backend, dtypes
from minigrad.runtime.backend import Array
from minigrad.runtime.provenance import name_of

MAX_PRINTED = 1000  # elements; a larger tensor shows its corners
SAMPLE = 5


def as_code(tensor: Tensor) -> str:
    """The `repr`, laid out as PyTorch's."""
    array = backend.to_host(tensor.array)
    parts = [
        np.array2string(
            array,
            max_line_width=80,
            threshold=MAX_PRINTED,
            separator=", ",
            prefix="tensor(",
            formatter={"float_kind": _float_format(array)} if array.dtype.kind == "f" else None,
        )
    ]
    if tensor.is_cuda:
        parts.append(f"device='{tensor.device}'")
    if array.size == 0 and array.ndim != 1:
        parts.append(f"size={array.shape}")
    if array.dtype not in (dtypes.float32, dtypes.int64, dtypes.bool_):
        parts.append(f"dtype={array.dtype}")
    if tensor.requires_grad:
        parts.append(f"grad_fn={tensor.grad_fn}" if tensor.grad_fn else "requires_grad=True")
    return f"tensor({', '.join(parts)})"


def _float_format(array: Array) -> Callable[[Any], str]:
    """One format and one width for all the elements that are shown, so that columns line up."""
    if array.size > MAX_PRINTED:
        for axis, size in enumerate(array.shape):
            array = array.take([0, 1, 2, -3, -2, -1], axis) if size > 6 else array
    sizes = np.abs(array[np.isfinite(array) & (array != 0)]).astype(np.float64)
    least, most = (sizes.min(), sizes.max()) if sizes.size else (1, 1)
    if most > 1e8 or least < 1e-4 or most / least > 1000:
        spec = ".4e"
    else:
        spec = "#.0f" if (sizes == np.round(sizes)).all() else ".4f"
    width = max((len(format(x, spec)) for x in array.flat if np.isfinite(x) and x), default=1)
    return lambda x: format(x, spec).rjust(width)


def heading(tensor: Tensor, name: str | None) -> str:
    return (
        f"{name or name_of(tensor) or 'tensor'}: {tensor.shape} {tensor.dtype} on {tensor.device}"
    )


def one_line(tensor: Tensor, name: str | None) -> str:
    values = backend.to_host(tensor.array).reshape(-1).astype(np.float64)
    finite = values[np.isfinite(values)]
    parts = [heading(tensor, name)]
    if finite.size > 1:
        with np.errstate(all="ignore"):
            parts.append(f"mean {finite.mean():.3g}, std {finite.std(ddof=1):.3g}")
        parts.append(f"min {finite.min():.3g}, max {finite.max():.3g}")
    for word, count in (("NaN", np.isnan(values).sum()), ("infinite", np.isinf(values).sum())):
        if count:
            parts.append(f"{count} {word}")
    sample = [f"{x:.3g}" for x in values[:SAMPLE]] + ["..."] * (values.size > SAMPLE)
    return ", ".join([*parts, f"[{', '.join(sample)}]"])
