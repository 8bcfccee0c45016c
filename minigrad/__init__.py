"""minigrad: PyTorch-style deep learning that you can watch, and whose source you can read."""

import builtins as _builtins
import importlib as _importlib
import typing as _typing
from math import e as e
from math import inf as inf
from math import nan as nan
from math import pi as pi

from numpy import dtype as dtype
from numpy import finfo as finfo
from numpy import iinfo as iinfo

from minigrad.ops import methods as _methods  # noqa: F401  # first: it gives Tensor its methods

# isort: split
from minigrad import accelerator as accelerator
from minigrad import autograd as autograd
from minigrad import backends as backends
from minigrad import cuda as cuda
from minigrad import func as func
from minigrad import random as random
from minigrad._version import __version__ as __version__
from minigrad.autograd.checking import check_gradients as check_gradients
from minigrad.autograd.passes import clear_grads as clear_grads
from minigrad.cuda import best_device as best_device
from minigrad.engine import Tensor as Tensor
from minigrad.engine.apply import op as op
from minigrad.engine.dispatch import no_fast_paths as no_fast_paths
from minigrad.engine.op import Rule as Rule
from minigrad.engine.printing import set_printoptions as set_printoptions
from minigrad.engine.tensor import Size as Size
from minigrad.ops.arithmetic import add as add
from minigrad.ops.arithmetic import div as div
from minigrad.ops.arithmetic import floor_divide as floor_divide
from minigrad.ops.arithmetic import mul as mul
from minigrad.ops.arithmetic import neg as neg
from minigrad.ops.arithmetic import pow as pow
from minigrad.ops.arithmetic import reciprocal as reciprocal
from minigrad.ops.arithmetic import remainder as remainder
from minigrad.ops.arithmetic import square as square
from minigrad.ops.arithmetic import sub as sub
from minigrad.ops.comparison import allclose as allclose
from minigrad.ops.comparison import bitwise_and as bitwise_and
from minigrad.ops.comparison import bitwise_left_shift as bitwise_left_shift
from minigrad.ops.comparison import bitwise_not as bitwise_not
from minigrad.ops.comparison import bitwise_or as bitwise_or
from minigrad.ops.comparison import bitwise_right_shift as bitwise_right_shift
from minigrad.ops.comparison import bitwise_xor as bitwise_xor
from minigrad.ops.comparison import eq as eq
from minigrad.ops.comparison import equal as equal
from minigrad.ops.comparison import ge as ge
from minigrad.ops.comparison import gt as gt
from minigrad.ops.comparison import isclose as isclose
from minigrad.ops.comparison import isfinite as isfinite
from minigrad.ops.comparison import isinf as isinf
from minigrad.ops.comparison import isnan as isnan
from minigrad.ops.comparison import le as le
from minigrad.ops.comparison import logical_and as logical_and
from minigrad.ops.comparison import logical_not as logical_not
from minigrad.ops.comparison import logical_or as logical_or
from minigrad.ops.comparison import logical_xor as logical_xor
from minigrad.ops.comparison import lt as lt
from minigrad.ops.comparison import ne as ne
from minigrad.ops.contraction import einsum as einsum
from minigrad.ops.counting import bincount as bincount
from minigrad.ops.counting import histc as histc
from minigrad.ops.counting import histogram as histogram
from minigrad.ops.counting import unique as unique
from minigrad.ops.creation import BoolTensor as BoolTensor
from minigrad.ops.creation import ByteTensor as ByteTensor
from minigrad.ops.creation import DoubleTensor as DoubleTensor
from minigrad.ops.creation import FloatTensor as FloatTensor
from minigrad.ops.creation import IntTensor as IntTensor
from minigrad.ops.creation import LongTensor as LongTensor
from minigrad.ops.creation import arange as arange
from minigrad.ops.creation import as_tensor as as_tensor
from minigrad.ops.creation import empty as empty
from minigrad.ops.creation import empty_like as empty_like
from minigrad.ops.creation import eye as eye
from minigrad.ops.creation import from_numpy as from_numpy
from minigrad.ops.creation import full as full
from minigrad.ops.creation import full_like as full_like
from minigrad.ops.creation import get_default_device as get_default_device
from minigrad.ops.creation import inclusive_range as _inclusive_range
from minigrad.ops.creation import linspace as linspace
from minigrad.ops.creation import logspace as logspace
from minigrad.ops.creation import ones as ones
from minigrad.ops.creation import ones_like as ones_like
from minigrad.ops.creation import set_default_device as set_default_device
from minigrad.ops.creation import tensor as tensor
from minigrad.ops.creation import zeros as zeros
from minigrad.ops.creation import zeros_like as zeros_like
from minigrad.ops.elementary import cos as cos
from minigrad.ops.elementary import erf as erf
from minigrad.ops.elementary import exp as exp
from minigrad.ops.elementary import expm1 as expm1
from minigrad.ops.elementary import log as log
from minigrad.ops.elementary import log1p as log1p
from minigrad.ops.elementary import log2 as log2
from minigrad.ops.elementary import log10 as log10
from minigrad.ops.elementary import rsqrt as rsqrt
from minigrad.ops.elementary import sigmoid as sigmoid
from minigrad.ops.elementary import sin as sin
from minigrad.ops.elementary import sqrt as sqrt
from minigrad.ops.elementary import tan as tan
from minigrad.ops.elementary import tanh as tanh
from minigrad.ops.indexing import gather as gather
from minigrad.ops.indexing import index_add as index_add
from minigrad.ops.indexing import index_select as index_select
from minigrad.ops.indexing import masked_select as masked_select
from minigrad.ops.indexing import nonzero as nonzero
from minigrad.ops.indexing import scatter as scatter
from minigrad.ops.indexing import scatter_add as scatter_add
from minigrad.ops.joining import cat as cat
from minigrad.ops.joining import chunk as chunk
from minigrad.ops.joining import diag as diag
from minigrad.ops.joining import flip as flip
from minigrad.ops.joining import hstack as hstack
from minigrad.ops.joining import meshgrid as meshgrid
from minigrad.ops.joining import narrow as narrow
from minigrad.ops.joining import repeat_interleave as repeat_interleave
from minigrad.ops.joining import roll as roll
from minigrad.ops.joining import split as split
from minigrad.ops.joining import stack as stack
from minigrad.ops.joining import tril as tril
from minigrad.ops.joining import triu as triu
from minigrad.ops.joining import unbind as unbind
from minigrad.ops.joining import vstack as vstack
from minigrad.ops.layouts import channels_last as channels_last
from minigrad.ops.layouts import contiguous_format as contiguous_format
from minigrad.ops.layouts import preserve_format as preserve_format
from minigrad.ops.matrices import det as det
from minigrad.ops.matrices import inverse as inverse
from minigrad.ops.ordering import argmax as argmax
from minigrad.ops.ordering import argmin as argmin
from minigrad.ops.ordering import argsort as argsort
from minigrad.ops.ordering import max as max
from minigrad.ops.ordering import median as median
from minigrad.ops.ordering import min as min
from minigrad.ops.ordering import sort as sort
from minigrad.ops.ordering import topk as topk
from minigrad.ops.piecewise import abs as abs
from minigrad.ops.piecewise import ceil as ceil
from minigrad.ops.piecewise import clamp as clamp
from minigrad.ops.piecewise import floor as floor
from minigrad.ops.piecewise import masked_fill as masked_fill
from minigrad.ops.piecewise import maximum as maximum
from minigrad.ops.piecewise import minimum as minimum
from minigrad.ops.piecewise import relu as relu
from minigrad.ops.piecewise import round as round
from minigrad.ops.piecewise import sign as sign
from minigrad.ops.piecewise import where as where
from minigrad.ops.probabilities import log_softmax as log_softmax
from minigrad.ops.probabilities import logsumexp as logsumexp
from minigrad.ops.probabilities import softmax as softmax
from minigrad.ops.products import addmm as addmm
from minigrad.ops.products import bmm as bmm
from minigrad.ops.products import cross as cross
from minigrad.ops.products import dot as dot
from minigrad.ops.products import matmul as matmul
from minigrad.ops.products import mm as mm
from minigrad.ops.products import mv as mv
from minigrad.ops.products import outer as outer
from minigrad.ops.products import tensordot as tensordot
from minigrad.ops.random import Generator as Generator
from minigrad.ops.random import bernoulli as bernoulli
from minigrad.ops.random import get_rng_state as get_rng_state
from minigrad.ops.random import initial_seed as initial_seed
from minigrad.ops.random import manual_seed as manual_seed
from minigrad.ops.random import multinomial as multinomial
from minigrad.ops.random import normal as normal
from minigrad.ops.random import rand as rand
from minigrad.ops.random import rand_like as rand_like
from minigrad.ops.random import randint as randint
from minigrad.ops.random import randint_like as randint_like
from minigrad.ops.random import randn as randn
from minigrad.ops.random import randn_like as randn_like
from minigrad.ops.random import randperm as randperm
from minigrad.ops.random import seed as seed
from minigrad.ops.random import set_rng_state as set_rng_state
from minigrad.ops.rearranging import broadcast_to as broadcast_to
from minigrad.ops.rearranging import column_stack as column_stack
from minigrad.ops.rearranging import diagonal as diagonal
from minigrad.ops.rearranging import movedim as movedim
from minigrad.ops.rearranging import ravel as ravel
from minigrad.ops.rearranging import rot90 as rot90
from minigrad.ops.rearranging import swapaxes as swapaxes
from minigrad.ops.rearranging import tile as tile
from minigrad.ops.rearranging import unflatten as unflatten
from minigrad.ops.reductions import all as all
from minigrad.ops.reductions import amax as amax
from minigrad.ops.reductions import amin as amin
from minigrad.ops.reductions import any as any
from minigrad.ops.reductions import count_nonzero as count_nonzero
from minigrad.ops.reductions import cumsum as cumsum
from minigrad.ops.reductions import prod as prod
from minigrad.ops.reductions import sum as sum
from minigrad.ops.sequences import bucketize as bucketize
from minigrad.ops.sequences import cumprod as cumprod
from minigrad.ops.sequences import diff as diff
from minigrad.ops.sequences import quantile as quantile
from minigrad.ops.shapes import clone as clone
from minigrad.ops.shapes import flatten as flatten
from minigrad.ops.shapes import permute as permute
from minigrad.ops.shapes import reshape as reshape
from minigrad.ops.shapes import squeeze as squeeze
from minigrad.ops.shapes import t as t
from minigrad.ops.shapes import transpose as transpose
from minigrad.ops.shapes import unsqueeze as unsqueeze
from minigrad.ops.shorthands import addcdiv as addcdiv
from minigrad.ops.shorthands import addcmul as addcmul
from minigrad.ops.shorthands import exp2 as exp2
from minigrad.ops.shorthands import fmod as fmod
from minigrad.ops.shorthands import frac as frac
from minigrad.ops.shorthands import lerp as lerp
from minigrad.ops.shorthands import logaddexp as logaddexp
from minigrad.ops.shorthands import logit as logit
from minigrad.ops.shorthands import nan_to_num as nan_to_num
from minigrad.ops.shorthands import trunc as trunc
from minigrad.ops.statistics import cdist as cdist
from minigrad.ops.statistics import cosine_similarity as cosine_similarity
from minigrad.ops.statistics import mean as mean
from minigrad.ops.statistics import norm as norm
from minigrad.ops.statistics import std as std
from minigrad.ops.statistics import std_mean as std_mean
from minigrad.ops.statistics import var as var
from minigrad.ops.statistics import var_mean as var_mean
from minigrad.ops.trigonometry import acos as acos
from minigrad.ops.trigonometry import acosh as acosh
from minigrad.ops.trigonometry import asin as asin
from minigrad.ops.trigonometry import asinh as asinh
from minigrad.ops.trigonometry import atan as atan
from minigrad.ops.trigonometry import atan2 as atan2
from minigrad.ops.trigonometry import atanh as atanh
from minigrad.ops.trigonometry import cosh as cosh
from minigrad.ops.trigonometry import deg2rad as deg2rad
from minigrad.ops.trigonometry import rad2deg as rad2deg
from minigrad.ops.trigonometry import sinh as sinh
from minigrad.runtime import exports, pytorch_names
from minigrad.runtime.aliases import as_torch as as_torch
from minigrad.runtime.backend import device as device
from minigrad.runtime.backend import keep_freed_memory as _keep_freed_memory
from minigrad.runtime.dtypes import bool_ as _bool
from minigrad.runtime.dtypes import float16 as float16
from minigrad.runtime.dtypes import float32 as float32
from minigrad.runtime.dtypes import float64 as float64
from minigrad.runtime.dtypes import int8 as int8
from minigrad.runtime.dtypes import int16 as int16
from minigrad.runtime.dtypes import int32 as int32
from minigrad.runtime.dtypes import int64 as int64
from minigrad.runtime.dtypes import uint8 as uint8
from minigrad.runtime.errors import AnomalyError as AnomalyError
from minigrad.runtime.errors import DeviceError as DeviceError
from minigrad.runtime.errors import DTypeError as DTypeError
from minigrad.runtime.errors import GraphError as GraphError
from minigrad.runtime.errors import MinigradError as MinigradError
from minigrad.runtime.errors import ShapeError as ShapeError
from minigrad.runtime.grad_mode import enable_grad as enable_grad
from minigrad.runtime.grad_mode import inference_mode as inference_mode
from minigrad.runtime.grad_mode import is_grad_enabled as is_grad_enabled
from minigrad.runtime.grad_mode import no_grad as no_grad
from minigrad.runtime.grad_mode import set_grad_enabled as set_grad_enabled
from minigrad.runtime.observers import Observer as Observer
from minigrad.scalar import Value as Value

_keep_freed_memory()

# PyTorch's other spellings
bool = _bool
half, float, double, short, int, long = float16, float32, float64, int16, int32, int64
clip, concat, concatenate, range = clamp, cat, cat, _inclusive_range
numel, is_floating_point = Tensor.numel, Tensor.is_floating_point
multiply, divide, true_divide, subtract, negative, absolute = mul, div, div, sub, neg, abs
arcsin, arccos, arctan, arctan2 = asin, acos, atan, atan2
arcsinh, arccosh, arctanh, moveaxis, swapdims = asinh, acosh, atanh, movedim, transpose
greater, greater_equal, less, less_equal, not_equal = gt, ge, lt, le, ne


def is_tensor(thing: object) -> _builtins.bool:
    """Whether this is a `Tensor`."""
    return isinstance(thing, Tensor)


def get_default_dtype() -> dtype[_typing.Any]:
    """The dtype that Python's floats become: always float32."""
    return float32


def set_num_threads(count: _builtins.int, /) -> None:
    """Limit the threads of BLAS. Before the first large op, that limits the kernels' too."""
    _importlib.import_module("threadpoolctl").threadpool_limits(count)


# These load on first use, so that `import minigrad` is quick and needs only NumPy.
_LAZY = {
    "nn": "nn",
    "optim": "optim",
    "utils": "utils",
    "datasets": "datasets",
    "transforms": "transforms",
    "distributions": "distributions",
    "io": "io",
    "models": "models",
    "linalg": "linalg",
    "diagnose": "diagnose",
    "save": "serialization",
    "load": "serialization",
    "profile": "views.inspection.profiler",
    "log_ops": "views.inspection.op_log",
    "summary": "views.inspection.model_summary",
    "draw": "views.graph.draw",
    "explain": "views.explain.view",
    "explore": "views.explore.view",
    "playground": "views.graph.playground",
    "watch": "views.training.dashboard",
    "load_run": "views.training.dashboard",
    "compare": "views.training.comparison",
    "landscape": "views.race.view",
    "decision_boundary": "views.boundary.view",
}


def _tensor_html(tensor: Tensor) -> str | None:
    from minigrad.views.tensor.display import tensor_html

    return tensor_html(tensor)


Tensor._repr_html_ = _tensor_html  # type: ignore[attr-defined]  # Jupyter looks for it there

if _typing.TYPE_CHECKING:
    from minigrad import datasets as datasets
    from minigrad import diagnose as diagnose
    from minigrad import distributions as distributions
    from minigrad import io as io
    from minigrad import linalg as linalg
    from minigrad import models as models
    from minigrad import nn as nn
    from minigrad import optim as optim
    from minigrad import transforms as transforms
    from minigrad import utils as utils
    from minigrad.serialization import load as load
    from minigrad.serialization import save as save
    from minigrad.views.boundary.view import decision_boundary as decision_boundary
    from minigrad.views.explain.view import explain as explain
    from minigrad.views.explore.view import explore as explore
    from minigrad.views.graph.draw import draw as draw
    from minigrad.views.graph.playground import playground as playground
    from minigrad.views.inspection.model_summary import summary as summary
    from minigrad.views.inspection.op_log import log_ops as log_ops
    from minigrad.views.inspection.profiler import profile as profile
    from minigrad.views.race.view import landscape as landscape
    from minigrad.views.training.comparison import compare as compare
    from minigrad.views.training.dashboard import load_run as load_run
    from minigrad.views.training.dashboard import watch as watch
else:

    def __getattr__(name: str) -> object:
        if name not in _LAZY:
            raise pytorch_names.lacking("torch", name)
        module = _importlib.import_module(f"minigrad.{_LAZY[name]}")
        return module if name == _LAZY[name] else getattr(module, name)


def __dir__() -> list[str]:
    return globals()["__all__"]


_SUBMODULES = ("accelerator", "autograd", "backends", "cuda", "func", "random")
exports.set_all(globals(), *_SUBMODULES, *_LAZY, "__version__")
