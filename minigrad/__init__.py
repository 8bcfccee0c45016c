"""minigrad: PyTorch-style deep learning that you can watch, and whose source you can read."""

import builtins as _builtins
import importlib as _importlib
import typing as _typing
from math import inf, nan, pi

from minigrad.ops import methods as _methods  # noqa: F401  # first: it gives Tensor its methods

# isort: split
from minigrad import accelerator, autograd, backends, cuda, func, random
from minigrad._version import __version__
from minigrad.autograd.checking import check_gradients
from minigrad.autograd.passes import clear_grads
from minigrad.cuda import best_device
from minigrad.engine import Tensor
from minigrad.engine.apply import op
from minigrad.engine.dispatch import no_fast_paths
from minigrad.engine.op import Rule
from minigrad.engine.tensor import Size
from minigrad.ops.arithmetic import (
    add,
    div,
    floor_divide,
    mul,
    neg,
    pow,
    reciprocal,
    remainder,
    square,
    sub,
)
from minigrad.ops.comparison import (
    allclose,
    eq,
    equal,
    ge,
    gt,
    isclose,
    isfinite,
    isinf,
    isnan,
    le,
    logical_and,
    logical_not,
    logical_or,
    lt,
    ne,
)
from minigrad.ops.contraction import einsum
from minigrad.ops.counting import bincount, histogram, unique
from minigrad.ops.creation import (
    BoolTensor,
    ByteTensor,
    DoubleTensor,
    FloatTensor,
    IntTensor,
    LongTensor,
    arange,
    as_tensor,
    empty,
    empty_like,
    eye,
    from_numpy,
    full,
    full_like,
    linspace,
    ones,
    ones_like,
    tensor,
    zeros,
    zeros_like,
)
from minigrad.ops.elementary import (
    cos,
    erf,
    exp,
    expm1,
    log,
    log1p,
    log2,
    log10,
    rsqrt,
    sigmoid,
    sin,
    sqrt,
    tan,
    tanh,
)
from minigrad.ops.indexing import gather, index_select, masked_select, nonzero, scatter, scatter_add
from minigrad.ops.joining import (
    cat,
    chunk,
    diag,
    flip,
    hstack,
    meshgrid,
    narrow,
    repeat_interleave,
    roll,
    split,
    stack,
    tril,
    triu,
    unbind,
    vstack,
)
from minigrad.ops.matrices import det, inverse
from minigrad.ops.ordering import argmax, argmin, argsort, max, median, min, sort, topk
from minigrad.ops.piecewise import (
    abs,
    ceil,
    clamp,
    floor,
    masked_fill,
    maximum,
    minimum,
    relu,
    round,
    sign,
    where,
)
from minigrad.ops.probabilities import log_softmax, logsumexp, softmax
from minigrad.ops.products import bmm, dot, matmul, mm, mv, outer
from minigrad.ops.random import (
    Generator,
    bernoulli,
    get_rng_state,
    manual_seed,
    multinomial,
    normal,
    rand,
    rand_like,
    randint,
    randn,
    randn_like,
    randperm,
    set_rng_state,
)
from minigrad.ops.reductions import all, amax, amin, any, count_nonzero, cumsum, prod, sum
from minigrad.ops.shapes import clone, flatten, permute, reshape, squeeze, t, transpose, unsqueeze
from minigrad.ops.statistics import mean, norm, std, std_mean, var
from minigrad.runtime import pytorch_names
from minigrad.runtime.backend import device
from minigrad.runtime.backend import keep_freed_memory as _keep_freed_memory
from minigrad.runtime.dtypes import bool_ as bool
from minigrad.runtime.dtypes import float16, float32, float64, int8, int16, int32, int64, uint8
from minigrad.runtime.errors import (
    AnomalyError,
    DeviceError,
    DTypeError,
    GraphError,
    MinigradError,
    ShapeError,
)
from minigrad.runtime.grad_mode import (
    enable_grad,
    inference_mode,
    is_grad_enabled,
    no_grad,
    set_grad_enabled,
)
from minigrad.runtime.observers import Observer
from minigrad.scalar import Value

_keep_freed_memory()

# PyTorch's other spellings
half, float, double, short, int, long = float16, float32, float64, int16, int32, int64
clip, concat, numel = clamp, cat, Tensor.numel


def is_tensor(thing: object) -> _builtins.bool:
    """Whether this is a `Tensor`."""
    return isinstance(thing, Tensor)


# These load on first use, so that `import minigrad` is quick and needs only NumPy.
_LAZY = {
    "nn": "nn",
    "optim": "optim",
    "utils": "utils",
    "datasets": "datasets",
    "transforms": "transforms",
    "diagnose": "diagnose",
    "save": "serialization",
    "load": "serialization",
    "profile": "views.inspection",
    "log_ops": "views.inspection",
    "summary": "views.inspection",
    "draw": "views.graph.draw",
    "explain": "views.explain.view",
    "playground": "views.graph.playground",
    "watch": "views.training.dashboard",
    "load_run": "views.training.dashboard",
    "compare": "views.training.dashboard",
    "landscape": "views.race.view",
    "decision_boundary": "views.boundary.view",
}


def _tensor_html(tensor: Tensor) -> str | None:
    from minigrad.views.tensor.display import tensor_html

    return tensor_html(tensor)


Tensor._repr_html_ = _tensor_html  # type: ignore[attr-defined]  # Jupyter looks for it there

if _typing.TYPE_CHECKING:
    from minigrad import datasets, diagnose, nn, optim, transforms, utils
    from minigrad.serialization import load, save
    from minigrad.views.boundary.view import decision_boundary
    from minigrad.views.explain.view import explain
    from minigrad.views.graph.draw import draw
    from minigrad.views.graph.playground import playground
    from minigrad.views.inspection import log_ops, profile, summary
    from minigrad.views.race.view import landscape
    from minigrad.views.training.dashboard import compare, load_run, watch
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise pytorch_names.lacking("torch", name)
        module = _importlib.import_module(f"minigrad.{_LAZY[name]}")
        return module if name == _LAZY[name] else getattr(module, name)


def __dir__() -> list[str]:
    return __all__


__all__ = [
    "AnomalyError",
    "BoolTensor",
    "ByteTensor",
    "DTypeError",
    "DeviceError",
    "DoubleTensor",
    "FloatTensor",
    "Generator",
    "GraphError",
    "IntTensor",
    "LongTensor",
    "MinigradError",
    "Observer",
    "Rule",
    "ShapeError",
    "Size",
    "Tensor",
    "Value",
    "__version__",
    "abs",
    "accelerator",
    "add",
    "all",
    "allclose",
    "amax",
    "amin",
    "any",
    "arange",
    "argmax",
    "argmin",
    "argsort",
    "as_tensor",
    "autograd",
    "backends",
    "bernoulli",
    "best_device",
    "bincount",
    "bmm",
    "bool",
    "cat",
    "ceil",
    "check_gradients",
    "chunk",
    "clamp",
    "clear_grads",
    "clip",
    "clone",
    "compare",
    "concat",
    "cos",
    "count_nonzero",
    "cuda",
    "cumsum",
    "datasets",
    "decision_boundary",
    "det",
    "device",
    "diag",
    "diagnose",
    "div",
    "dot",
    "double",
    "draw",
    "einsum",
    "empty",
    "empty_like",
    "enable_grad",
    "eq",
    "equal",
    "erf",
    "exp",
    "explain",
    "expm1",
    "eye",
    "flatten",
    "flip",
    "float",
    "float16",
    "float32",
    "float64",
    "floor",
    "floor_divide",
    "from_numpy",
    "full",
    "full_like",
    "func",
    "gather",
    "ge",
    "get_rng_state",
    "gt",
    "half",
    "histogram",
    "hstack",
    "index_select",
    "inf",
    "inference_mode",
    "int",
    "int8",
    "int16",
    "int32",
    "int64",
    "inverse",
    "is_grad_enabled",
    "is_tensor",
    "isclose",
    "isfinite",
    "isinf",
    "isnan",
    "landscape",
    "le",
    "linspace",
    "load",
    "load_run",
    "log",
    "log1p",
    "log2",
    "log10",
    "log_ops",
    "log_softmax",
    "logical_and",
    "logical_not",
    "logical_or",
    "logsumexp",
    "long",
    "lt",
    "manual_seed",
    "masked_fill",
    "masked_select",
    "matmul",
    "max",
    "maximum",
    "mean",
    "median",
    "meshgrid",
    "min",
    "minimum",
    "mm",
    "mul",
    "multinomial",
    "mv",
    "nan",
    "narrow",
    "ne",
    "neg",
    "nn",
    "no_fast_paths",
    "no_grad",
    "nonzero",
    "norm",
    "normal",
    "numel",
    "ones",
    "ones_like",
    "op",
    "optim",
    "outer",
    "permute",
    "pi",
    "playground",
    "pow",
    "prod",
    "profile",
    "rand",
    "rand_like",
    "randint",
    "randn",
    "randn_like",
    "random",
    "randperm",
    "reciprocal",
    "relu",
    "remainder",
    "repeat_interleave",
    "reshape",
    "roll",
    "round",
    "rsqrt",
    "save",
    "scatter",
    "scatter_add",
    "set_grad_enabled",
    "set_rng_state",
    "short",
    "sigmoid",
    "sign",
    "sin",
    "softmax",
    "sort",
    "split",
    "sqrt",
    "square",
    "squeeze",
    "stack",
    "std",
    "std_mean",
    "sub",
    "sum",
    "summary",
    "t",
    "tan",
    "tanh",
    "tensor",
    "topk",
    "transforms",
    "transpose",
    "tril",
    "triu",
    "uint8",
    "unbind",
    "unique",
    "unsqueeze",
    "utils",
    "var",
    "vstack",
    "watch",
    "where",
    "zeros",
    "zeros_like",
]
