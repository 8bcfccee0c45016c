"""A fast path for large models on the CPU. `Adam._update` is its definition: read that.

The formula is the same, rearranged to need one division and one scratch array. The loop around it
is `ElementwiseOptimizer._step_one` in a straight line.
"""

import functools
import math
from typing import Any

import numpy as np

from minigrad.engine import Tensor
from minigrad.engine.fast_forward import quiet_context
from minigrad.kernels.cpu import threads
from minigrad.optim.fast_arrays import FLUSH_EVERY, flush_denormals
from minigrad.optim.optimizer import Group
from minigrad.runtime.backend import Array
from minigrad.runtime.observers import state

MIN_SIZE = 1024  # elements of a group's largest parameter


def step(group: Group, states: dict[Tensor, dict[str, Any]]) -> list[Tensor]:
    """Update the usual parameters, and return the others, which the definition must update."""
    parameters = group["params"]
    if group["amsgrad"] or group["maximize"] or not state.fast_paths or not _is_large(parameters):
        return parameters
    beta1, beta2 = group["betas"]
    numbers = group["lr"], beta1, beta2, group["eps"], group["weight_decay"]
    options = *map(float, numbers), group["decoupled_weight_decay"]

    others, quietly = [], quiet_context().run
    for parameter in parameters:
        if (grad := parameter._grad) is None:
            continue
        kept: Any = states.get(parameter, {})
        count, first, second = kept.get("step"), kept.get("exp_avg"), kept.get("exp_avg_sq")
        if type(count) is not Tensor or not _are_plain(parameter, first, second):
            others.append(parameter)
            continue
        t = int(count.array.item()) + 1
        for tensor in (parameter, first, second):
            tensor._version.count += 1  # as `inplace.writable_array` does
        w, m, v = parameter.array, first.array, second.array
        function: Any = update if w.size < 2 * threads.BLOCK else _update_in_blocks
        quietly(function, w, grad.array, m, v, t, *options)
        if t % FLUSH_EVERY == 0:
            quietly(flush_denormals, (m, v))
        count.array.fill(t)
    return others


def _is_large(parameters: list[Tensor]) -> bool:
    for parameter in parameters:  # noqa: SIM110 - a generator takes three times as long
        if parameter.array.size >= MIN_SIZE:
            return True
    return False


def _are_plain(*tensors: Any) -> bool:
    """Whether all are on the CPU, of one dtype, with no gaps, and free to be written."""
    dtype = tensors[0].array.dtype
    for tensor in tensors:
        if tensor is None or type(array := tensor.array) is not np.ndarray or not array.ndim:
            return False
        if array.dtype != dtype or tensor._version.refusal:
            return False
        if not (array.flags.carray or array.flags.farray):
            return False
    return True


def _update_in_blocks(w: Array, g: Array, m: Array, v: Array, *options: Any) -> None:
    threads.in_blocks(lambda rows: update(w[rows], g[rows], m[rows], v[rows], *options), w)


def update(
    w: Array,
    g: Array,
    m: Array,
    v: Array,
    t: int,
    lr: float,
    beta1: float,
    beta2: float,
    eps: float,
    weight_decay: float,
    decoupled_weight_decay: bool,
) -> None:
    if weight_decay and decoupled_weight_decay:
        w *= 1 - lr * weight_decay
    elif weight_decay:
        g = g + weight_decay * w
    old1, new1, old2, new2 = _shares(beta1, beta2, w.dtype)
    scratch = g * new1
    m *= old1
    m += scratch
    np.square(g, scratch)
    scratch *= new2
    v *= old2
    v += scratch

    root_of_correction = math.sqrt(1 - beta2**t)
    np.sqrt(v, scratch)
    scratch += eps * root_of_correction
    np.divide(m, scratch, scratch)
    scratch *= lr * root_of_correction / (1 - beta1**t)
    w -= scratch


@functools.lru_cache(maxsize=16)
def _shares(beta1: float, beta2: float, dtype: np.dtype[Any]) -> list[Array]:
    """As arrays, since converting a Python float takes NumPy as long as a small product."""
    return [np.array(share, dtype) for share in (beta1, 1 - beta1, beta2, 1 - beta2)]
