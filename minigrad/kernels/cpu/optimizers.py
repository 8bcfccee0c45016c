"""The optimizers' updates of large parameters: in blocks, and with no denormal numbers."""

import inspect
import math
from collections.abc import Callable
from typing import Any

import numpy as np

from minigrad.engine.dispatch import kernel
from minigrad.kernels.cpu import threads
from minigrad.kernels.cpu.common import is_large
from minigrad.optim import SGD, Adadelta, Adagrad, Adam, RMSprop
from minigrad.runtime.backend import Array

FLUSH_EVERY = 16  # steps
MIN_EPS = 1e-10  # beside a smaller one, the numbers that we round to zero would matter


def adam(
    w: Array,
    g: Array,
    m: Array,
    v: Array,
    v_max: Array,
    t: int,
    lr: float,
    beta1: float,
    beta2: float,
    eps: float,
    weight_decay: float,
    decoupled_weight_decay: bool,
    amsgrad: bool,
    maximize: bool,
) -> None:
    """The same formula, rearranged to need one division and one scratch array."""
    if maximize:
        g = -g
    if weight_decay and decoupled_weight_decay:
        w *= 1 - lr * weight_decay
    elif weight_decay:
        g = g + weight_decay * w
    scratch = g * (1 - beta1)
    m *= beta1
    m += scratch
    np.square(g, scratch)
    scratch *= 1 - beta2
    v *= beta2
    v += scratch

    root_of_correction = math.sqrt(1 - beta2**t)
    np.sqrt(np.maximum(v_max, v, out=v_max) if amsgrad else v, scratch)
    scratch += eps * root_of_correction
    np.divide(m, scratch, scratch)
    scratch *= lr * root_of_correction / (1 - beta1**t)
    w -= scratch


def _in_blocks(update: Callable[..., None]) -> Callable[..., None]:
    """Update some rows at a time, so that the temporaries stay in cache and the cores share."""
    names = list(inspect.signature(update).parameters)
    count = names.index("t")  # the arrays come before it

    def update_in_blocks(*arguments: Any) -> None:
        w, t = arguments[0], arguments[count]

        def update_rows(rows: slice) -> None:
            update(*[x if x is None else x[rows] for x in arguments[:count]], *arguments[count:])

        if w.size < 2 * threads.BLOCK:
            update(*arguments)
        else:
            threads.in_blocks(update_rows, w)
        # The average gradient of a dead unit decays into the denormal range and stays there, and
        # many CPUs take a hundred times longer over such a number. So round it to zero before.
        if t % FLUSH_EVERY == 0 and (
            "eps" not in names or arguments[names.index("eps")] >= MIN_EPS
        ):
            for array in [x for x in arguments[2:count] if x is not None]:
                array *= np.abs(array) >= 1e6 * np.finfo(array.dtype).tiny

    return update_in_blocks


for _optimizer in (SGD, Adadelta, Adagrad, Adam, RMSprop):
    _register = kernel(_optimizer._update, "cpu", when=lambda w, *_: is_large(w, 1024))
    _register(_in_blocks(adam if _optimizer is Adam else _optimizer._update))
