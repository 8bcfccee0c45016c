"""A tensor as text."""

import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.engine.tensor import Tensor
from minigrad.runtime import backend, dtypes
from minigrad.runtime.backend import Array
from minigrad.runtime.provenance import name_of

SAMPLE = 5
DEFAULTS = {"precision": 4, "threshold": 1000, "edgeitems": 3, "linewidth": 80, "sci_mode": None}
PROFILES: dict[str, dict[str, Any]] = {
    "default": DEFAULTS,
    "short": DEFAULTS | {"precision": 2, "edgeitems": 2},
    "full": DEFAULTS | {"threshold": math.inf},
}
options = dict(PROFILES["default"])


def set_printoptions(
    precision: int | None = None,
    threshold: float | None = None,
    edgeitems: int | None = None,
    linewidth: int | None = None,
    profile: str | None = None,
    sci_mode: bool | None = None,
) -> None:
    """Choose how tensors print. `profile` is `"default"`, `"short"` or `"full"`.

    A tensor of more than `threshold` elements shows only `edgeitems` at each end of an axis.
    """
    if profile is not None and profile not in PROFILES:
        raise ValueError(f"profile is one of {', '.join(PROFILES)}, not {profile!r}.")
    given = zip(DEFAULTS, (precision, threshold, edgeitems, linewidth), strict=False)
    options.update(PROFILES.get(profile or "", {}), sci_mode=sci_mode)
    options.update((name, value) for name, value in given if value is not None)


def as_code(tensor: Tensor) -> str:
    """The `repr`, laid out as PyTorch's."""
    array = backend.to_host(tensor.array)
    parts = [
        np.array2string(
            array,
            max_line_width=options["linewidth"],
            threshold=options["threshold"],
            edgeitems=options["edgeitems"],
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
    if array.size > options["threshold"]:
        edge = options["edgeitems"]
        for axis, size in enumerate(array.shape):
            array = array.take(range(-edge, edge), axis) if size > 2 * edge else array
    sizes = np.abs(array[np.isfinite(array) & (array != 0)]).astype(np.float64)
    least, most = (sizes.min(), sizes.max()) if sizes.size else (1, 1)
    is_wide = most > 1e8 or least < 1e-4 or most / least > 1000
    if is_wide if options["sci_mode"] is None else options["sci_mode"]:
        spec = f".{options['precision']}e"
    else:
        spec = "#.0f" if (sizes == np.round(sizes)).all() else f".{options['precision']}f"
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
