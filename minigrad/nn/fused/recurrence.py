"""The kernel for an LSTM over a whole sequence: backpropagation through time, written out.

Each step waits for the one before, so the loops over time cannot be shared among cores. They do
only what has to wait. The rest is done for a span of steps at once, meanwhile, on another thread.
"""

from __future__ import annotations

import functools
from collections.abc import Callable
from typing import Any, ClassVar, NamedTuple

import numpy as np

from minigrad.engine import Tensor
from minigrad.kernels.cpu import threads
from minigrad.kernels.cpu.threads import Task
from minigrad.nn.cells import State, Weights, lstm_cell
from minigrad.nn.fused.kernel import Kernel
from minigrad.nn.linear import linear
from minigrad.ops.joining import stack
from minigrad.runtime.backend import Array
from minigrad.runtime.observers import state

# PyTorch's order is write, keep, candidate, read. Ours puts read first, so that the three sigmoids
# are together, and so are the three gates that reach the loss through `c`.
OUR_ORDER, PYTORCH_ORDER = [3, 0, 1, 2], [1, 2, 3, 0]
MAX_SPANS = 8
MIN_ROWS = 256  # steps × batch of a span; with fewer, its products are slow

Run = Callable[[Any, Tensor, State, str], tuple[Tensor, State]]


class _Slopes(NamedTuple):
    """The local derivatives of a span of steps."""

    gates: Array  # of `h` by the read gate, and of `c` by the others, before their nonlinearities
    h_by_c: Array
    c_by_earlier_c: Array


class _Gradients(NamedTuple):
    input: Array
    weights: Array  # the columns of `weight_ih`, then the bias, then those of `weight_hh`
    h: Array
    c: Array


class LSTM(Kernel):
    """Its result is `h` at every step, and then the last `c`."""

    name = "lstm"
    formulas: ClassVar = {
        "input": "through_time({g}) @ {weight_ih}",
        "h": "through_time({g})[0] @ {weight_hh}",
        "c": "memory_through_time({g})[0]",
        "weight_ih": "through_time({g}).mT @ {input}",
        "weight_hh": "through_time({g}).mT @ earlier_h",
        "bias_ih": "sum(through_time({g}), (0, 1))",
        "bias_hh": "sum(through_time({g}), (0, 1))",
    }
    least_size = 1
    unread = ("bias_ih", "bias_hh")

    @staticmethod
    def accepts(input: Array, h: Array, *_: Any) -> bool:
        return input.ndim == 3 and len(input) * h.size >= 32_768

    def __init__(
        self,
        input: Array,
        h: Array,
        c: Array,
        weight_ih: Array,
        weight_hh: Array,
        bias_ih: Array | None,
        bias_hh: Array | None,
    ) -> None:
        (steps, batch, self.features), hidden, dtype = input.shape, h.shape[1], input.dtype
        self.weight_ih, self.weight_hh = [
            w.reshape(4, hidden, -1)[OUR_ORDER] for w in (weight_ih, weight_hh)
        ]
        # All that a step reads: its input, a 1 for the bias, and the earlier `h`.
        self.reads = np.empty((steps, batch, self.features + 1 + hidden), dtype)
        inputs = self.reads[..., : self.features + 1]
        inputs[..., :-1], inputs[..., -1] = input, 1
        bias = np.zeros(4 * hidden, dtype) if bias_ih is None else bias_ih + bias_hh
        from_input = np.hstack([self.weight_ih.mT, bias.reshape(4, 1, hidden)[OUR_ORDER]])
        # sigmoid(x) = (1 + tanh(x / 2)) / 2, so one tanh serves all four gates.
        halves = np.array([0.5, 0.5, 0.5, 1], dtype).reshape(4, 1, 1)
        from_input, from_hidden = (
            _aligned(from_input * halves),
            _aligned(self.weight_hh.mT * halves),
        )

        count = steps * batch // max(MIN_ROWS, self.reads.shape[2])
        self.spans = threads.cut(steps, min(count, MAX_SPANS))
        projections = [Task(np.matmul, inputs[s, None], from_input) for s in self.spans]
        self.out = np.empty((steps + 1, batch, hidden), dtype)
        self.slopes: list[Task[_Slopes]] = []
        for span, projection in zip(self.spans, projections, strict=True):
            gates, hs = projection.result(), self.out[span]
            cs, tanh_cs = np.empty((len(hs) + 1, batch, hidden), dtype), np.empty_like(hs)
            first_h, cs[0] = h, c
            for t, now in enumerate(gates):
                now += h @ from_hidden
                np.tanh(now, out=now)
                sigmoids = now[:3]
                sigmoids *= 0.5
                sigmoids += 0.5
                c = np.multiply(now[2], c, out=cs[t + 1])  # keep * c
                c += now[1] * now[3]  # write * candidate
                h = np.multiply(now[0], np.tanh(c, out=tanh_cs[t]), out=hs[t])  # read * tanh(c)
            if state.grad_enabled:
                earlier_h = self.reads[span, :, self.features + 1 :]
                earlier_h[0], earlier_h[1:] = first_h, hs[:-1]
                self.slopes.append(Task(_slopes, gates, cs, tanh_cs))
        self.out[-1] = c

    def start(self, g: Array) -> _Gradients:
        by_h, by_c = np.zeros_like(g[0]), g[-1].copy()
        by_input = np.empty((*self.reads.shape[:2], self.features), g.dtype)
        self.through_time, to_hidden = np.empty(len(self.reads)), _aligned(self.weight_hh)

        def finish(span: slice, by_gates: Array, by_hs: Array) -> Array:
            wide = by_hs.reshape(len(by_hs), -1).astype(np.float64)  # tiny squares need its range
            self.through_time[span] = np.sqrt(np.vecdot(wide, wide) / wide.shape[1])
            rows = by_gates.swapaxes(1, 2).reshape(-1, 4 * by_gates.shape[3])
            to_input = self.weight_ih.reshape(-1, self.features)
            np.matmul(rows, to_input, out=by_input[span].reshape(len(rows), -1))
            return rows.T @ self.reads[span].reshape(len(rows), -1)

        shares = []
        for span, task in zip(self.spans[::-1], self.slopes[::-1], strict=True):
            slopes, upstream = task.result(), g[span]
            by_gates, by_hs = np.empty_like(slopes.gates), np.empty_like(slopes.h_by_c)
            for t in reversed(range(len(by_gates))):
                by_h = np.add(by_h, upstream[t], out=by_hs[t])
                by_c += by_h * slopes.h_by_c[t]
                np.multiply(slopes.gates[t, 0], by_h, out=by_gates[t, 0])
                np.multiply(slopes.gates[t, 1:], by_c, out=by_gates[t, 1:])
                by_c *= slopes.c_by_earlier_c[t]
                by_h = np.add.reduce(by_gates[t] @ to_hidden)
            shares.append(Task(finish, span, by_gates, by_hs))
        total, *others = threads.results(shares)
        for share in others:
            total += share
        by_weights = total.reshape(4, -1, total.shape[1])[PYTORCH_ORDER].reshape(total.shape)
        return _Gradients(by_input, by_weights, by_h, by_c)

    def by_input(self, shared: _Gradients) -> Array:
        return shared.input

    def by_h(self, shared: _Gradients) -> Array:
        return shared.h

    def by_c(self, shared: _Gradients) -> Array:
        return shared.c

    def by_weight_ih(self, shared: _Gradients) -> Array:
        return shared.weights[:, : self.features]

    def by_weight_hh(self, shared: _Gradients) -> Array:
        return shared.weights[:, self.features + 1 :]

    def by_bias_ih(self, shared: _Gradients) -> Array:
        return shared.weights[:, self.features]

    by_bias_hh = by_bias_ih


def _slopes(gates: Array, cs: Array, tanh_cs: Array) -> _Slopes:
    """`gates` is (time, gate, batch, hidden), and `cs` starts one step earlier."""
    read, write, keep, candidate = gates.swapaxes(0, 1)
    slopes = 1 - gates
    slopes[:, :3] *= gates[:, :3]  # a sigmoid's
    slopes[:, 3] *= 1 + candidate  # tanh's
    for gate, factor in enumerate([tanh_cs, candidate, cs[:-1], write]):
        slopes[:, gate] *= factor
    return _Slopes(slopes, read * (1 - tanh_cs * tanh_cs), keep.copy())


def _aligned(array: Array) -> Array:
    """A copy that starts on a cache line, where small products read it faster."""
    spare = np.empty(array.nbytes + 64, np.uint8)
    start = -spare.ctypes.data % 64
    copy = spare[start : start + array.nbytes].view(array.dtype).reshape(array.shape)
    copy[...] = array
    return copy


@LSTM.replaces
def _lstm(
    input: Tensor,
    h: Tensor,
    c: Tensor,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias_ih: Tensor | None,
    bias_hh: Tensor | None,
) -> Tensor:
    weights, hidden = Weights(weight_ih, weight_hh, bias_ih, bias_hh, None), []
    for from_input in linear(input, weight_ih, bias_ih).unbind():
        h, c = lstm_cell(from_input, (h, c), weights)
        hidden.append(h)
    return stack([*hidden, c])


def over_sequence(run: Run) -> Run:
    """Give `LSTM._run`, which is one layer in one direction, this fast path."""

    @functools.wraps(run)
    def fast_run(layer: Any, sequence: Tensor, first: State, suffix: str) -> tuple[Tensor, State]:
        *weights, projection = layer._weights(suffix)
        if projection is not None or not LSTM.takes(sequence, *first):
            return run(layer, sequence, first, suffix)
        is_reverse = suffix.endswith("reverse")
        packed = _lstm(sequence[::-1] if is_reverse else sequence, *first, *weights)
        return packed[-2::-1] if is_reverse else packed[:-1], (packed[-2], packed[-1])

    return fast_run
