"""An LSTM over a whole sequence: backpropagation through time, written out.

Each step waits for the one before, so the loops over time cannot be shared among cores. They do
only what has to wait. The rest is done for a span of steps at once, meanwhile, on another thread.
"""

from collections.abc import Collection
from typing import Any

import numpy as np

from minigrad.engine.dispatch import kernel
from minigrad.engine.fused import Vjp
from minigrad.kernels.cpu import threads
from minigrad.kernels.cpu.common import is_large, uses_blas
from minigrad.kernels.cpu.threads import Task
from minigrad.nn.recurrent import _lstm
from minigrad.runtime.backend import Array

# PyTorch's order of the gates is input, forget, candidate, output. Ours puts the output gate first,
# so that the three sigmoids are together, and so are the three that reach the loss through `c`.
OUR_ORDER, PYTORCH_ORDER = [3, 0, 1, 2], [1, 2, 3, 0]
MAX_SPANS = 8
MIN_ROWS = 256  # steps × batch of a span; with fewer, its products are slow


def _suits(input: Array, h: Array, *_: Any) -> bool:
    return is_large(input, 1) and input.ndim == 3 and len(input) * h.size >= 32_768


@kernel(_lstm, "cpu", when=_suits)
@uses_blas
def lstm(
    input: Array,
    h: Array,
    c: Array,
    weight_ih: Array,
    weight_hh: Array,
    bias_ih: Array | None,
    bias_hh: Array | None,
    suffix: str,
) -> tuple[Array, Vjp]:
    (steps, batch, features), hidden, dtype = input.shape, h.shape[1], input.dtype
    in_time = slice(None, None, -1 if suffix.endswith("reverse") else 1)
    weight_ih, weight_hh = [w.reshape(4, hidden, -1)[OUR_ORDER] for w in (weight_ih, weight_hh)]
    # All that a step takes in: its input, a 1 for the bias, and the earlier `h`.
    operands = np.empty((steps, batch, features + 1 + hidden), dtype)
    operands[..., :features], operands[..., features] = input[in_time], 1
    bias = np.zeros(4 * hidden, dtype) if bias_ih is None else bias_ih + bias_hh
    # sigmoid(x) = (1 + tanh(x / 2)) / 2, so one tanh serves all four gates.
    halves = np.array([0.5, 0.5, 0.5, 1], dtype).reshape(4, 1, 1)
    from_input = _aligned(np.hstack([weight_ih.mT, bias.reshape(4, 1, hidden)[OUR_ORDER]]) * halves)
    from_hidden = _aligned(weight_hh.mT * halves)

    spans = threads.cut(steps, min(steps * batch // max(MIN_ROWS, operands.shape[2]), MAX_SPANS))
    projections = [Task(np.matmul, operands[s, None, :, : features + 1], from_input) for s in spans]
    out, derivatives = np.empty((steps + 1, batch, hidden), dtype), []
    for span, projection in zip(spans, projections, strict=True):
        gates, hs = projection.result(), out[:-1][in_time][span]
        cs, tanh_cs = np.empty((len(hs) + 1, batch, hidden), dtype), np.empty(hs.shape, dtype)
        first_h, cs[0] = h, c
        for t, now in enumerate(gates):
            now += h @ from_hidden
            np.tanh(now, out=now)
            sigmoids = now[:3]
            sigmoids *= 0.5
            sigmoids += 0.5
            c = np.multiply(now[2], c, out=cs[t + 1])  # forget gate * c
            c += now[1] * now[3]  # input gate * candidate
            h = np.multiply(now[0], np.tanh(c, out=tanh_cs[t]), out=hs[t])  # output gate * tanh(c)
        earlier_h = operands[span, :, features + 1 :]
        earlier_h[0], earlier_h[1:] = first_h, hs[:-1]
        derivatives.append(Task(_local_derivatives, gates, cs, tanh_cs))
    out[-1] = c

    def vjp(g: Array, needed: Collection[str]) -> dict[str, Array]:
        grad_h, grad_c, to_hidden = np.zeros_like(g[0]), g[-1].copy(), _aligned(weight_hh)
        grad_input = np.empty(input.shape, dtype)

        def finish(span: slice, grad_gates: Array) -> Array:
            rows = grad_gates.swapaxes(1, 2).reshape(-1, 4 * hidden)
            part = rows @ weight_ih.reshape(-1, features)
            grad_input[in_time][span] = part.reshape(-1, batch, features)
            return rows.T @ operands[span].reshape(len(rows), -1)

        partial_sums = []
        for span, task in zip(spans[::-1], derivatives[::-1], strict=True):
            (d_gates, dh_dc, forget_gate), upstream = task.result(), g[:-1][in_time][span]
            grad_gates = np.empty_like(d_gates)
            for t in reversed(range(len(grad_gates))):
                grad_h += upstream[t]
                grad_c += grad_h * dh_dc[t]
                np.multiply(d_gates[t, 0], grad_h, out=grad_gates[t, 0])
                np.multiply(d_gates[t, 1:], grad_c, out=grad_gates[t, 1:])
                grad_c *= forget_gate[t]
                grad_h = np.add.reduce(grad_gates[t] @ to_hidden)
            partial_sums.append(Task(finish, span, grad_gates))
        total, *others = threads.results(partial_sums)
        for partial_sum in others:
            total += partial_sum
        total = total.reshape(4, hidden, -1)[PYTORCH_ORDER].reshape(total.shape)
        grads = {"weight_ih": total[:, :features], "weight_hh": total[:, features + 1 :]}
        grads["bias_ih"] = grads["bias_hh"] = total[:, features]
        return grads | {"input": grad_input, "h": grad_h, "c": grad_c}

    return out, vjp


def _local_derivatives(gates: Array, cs: Array, tanh_cs: Array) -> tuple[Array, Array, Array]:
    """The local derivatives of a span. `gates` is (time, gate, batch, hidden); `cs` starts earlier.

    They are: dh/d(output gate) and dc/d(each other gate), before the gates' nonlinearities;
    dh/dc; and dc/d(the earlier c).
    """
    output_gate, input_gate, forget_gate, candidate = gates.swapaxes(0, 1)
    derivatives = 1 - gates
    derivatives[:, :3] *= gates[:, :3]  # a sigmoid's
    derivatives[:, 3] *= 1 + candidate  # tanh's
    for gate, factor in enumerate([tanh_cs, candidate, cs[:-1], input_gate]):
        derivatives[:, gate] *= factor
    return derivatives, output_gate * (1 - tanh_cs * tanh_cs), forget_gate.copy()


def _aligned(array: Array) -> Array:
    """A copy that starts on a cache line, where small products read it faster."""
    spare = np.empty(array.nbytes + 64, np.uint8)
    start = -spare.ctypes.data % 64
    copy = spare[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy
