"""An LSTM or a GRU over a whole sequence.

In either pass, a step is one matrix product and one program for all its gates. What does not have
to wait for the step before is done for all steps at once.
"""

from collections.abc import Collection
from typing import Any

from minigrad.engine.fused import Vjp
from minigrad.kernels.cuda.program import Program, empty, gpu_kernel
from minigrad.nn.recurrent import _gru, _lstm
from minigrad.runtime.backend import Array, xp

# Each `i` is a unit of one sequence. A state is `h`, and after it an LSTM's `c`. `saved` holds four
# such planes for the backward pass.
_FORWARD = (
    "const T* from_input, const T* from_hidden, const T* bias_ih, const T* bias_hh, "
    "const T* before, T* after, T* saved, Int hidden, Int gates"
)
_TERMS = """
    auto term = [&](const T* product, const T* bias, Int gate) {
        const Int row = gate * hidden + i % hidden;
        return product[i / hidden * gates * hidden + row] + (bias ? bias[row] : 0);
    };
    auto x = [&](Int gate) { return term(from_input, bias_ih, gate); };
    auto h = [&](Int gate) { return term(from_hidden, bias_hh, gate); };
    T* kept = saved + i;
"""
# The gradient comes from the output in `g`, and from the next step on two ways: `through` the
# matrix, and `carried` past it.
_BACKWARD = (
    "const T* g, const T* through, T* carried, const T* before, const T* after, const T* saved, "
    "T* grad_from_input, T* grad_from_hidden, Int hidden, Int gates"
)
_SEND = """
    auto send = [&](Int gate, T grad, T share_of_hidden) {
        const Int place = (i / hidden * gates + gate) * hidden + i % hidden;
        grad_from_input[place] = grad;
        grad_from_hidden[place] = grad * share_of_hidden;
    };
    const T* kept = saved + i;
"""

LSTM = Program(
    "lstm_gates",
    _FORWARD,
    _TERMS
    + """
    const T input = kept[0] = sigmoid(x(0) + h(0));
    const T forget = kept[count] = sigmoid(x(1) + h(1));
    const T candidate = kept[2 * count] = tanh(x(2) + h(2));
    const T output = kept[3 * count] = sigmoid(x(3) + h(3));
    const T c = after[count + i] = forget * before[count + i] + input * candidate;
    after[i] = output * tanh(c);
    """,
)

LSTM_BACKWARD = Program(
    "lstm_gates_backward",
    _BACKWARD,
    _SEND
    + """
    const T input = kept[0], forget = kept[count], candidate = kept[2 * count];
    const T output = kept[3 * count], tanh_c = tanh(after[count + i]);
    const T grad_h = g[i] + through[i];
    const T grad_c = carried[i] + grad_h * output * (1 - square(tanh_c));
    send(0, grad_c * candidate * input * (1 - input), 1);
    send(1, grad_c * before[count + i] * forget * (1 - forget), 1);
    send(2, grad_c * input * (1 - square(candidate)), 1);
    send(3, grad_h * tanh_c * output * (1 - output), 1);
    carried[i] = grad_c * forget;
    """,
)

GRU = Program(
    "gru_gates",
    _FORWARD,
    _TERMS
    + """
    const T reset = kept[0] = sigmoid(x(0) + h(0));
    const T update = kept[count] = sigmoid(x(1) + h(1));
    const T h_new = kept[2 * count] = h(2);
    const T candidate = kept[3 * count] = tanh(x(2) + reset * h_new);
    after[i] = (1 - update) * candidate + update * before[i];
    """,
)

GRU_BACKWARD = Program(
    "gru_gates_backward",
    _BACKWARD,
    _SEND
    + """
    const T reset = kept[0], update = kept[count], h_new = kept[2 * count];
    const T candidate = kept[3 * count], grad_h = g[i] + through[i] + carried[i];
    const T grad_new = grad_h * (1 - update) * (1 - square(candidate));
    send(0, grad_new * h_new * reset * (1 - reset), 1);
    send(1, grad_h * (before[i] - candidate) * update * (1 - update), 1);
    send(2, grad_new, reset);
    carried[i] = grad_h * update;
    """,
)


@gpu_kernel(_lstm, LSTM, LSTM_BACKWARD)
def lstm(input: Array, h: Array, c: Array, *others: Any) -> tuple[Array, Vjp]:
    return _through_time(input, h, c, *others)


@gpu_kernel(_gru, GRU, GRU_BACKWARD)
def gru(input: Array, h: Array, *others: Any) -> tuple[Array, Vjp]:
    return _through_time(input, h, None, *others)


def _through_time(
    input: Array,
    h: Array,
    c: Array | None,
    weight_ih: Array,
    weight_hh: Array,
    bias_ih: Array | None,
    bias_hh: Array | None,
    suffix: str,
) -> tuple[Array, Vjp]:
    forward, backward, first = (
        (GRU, GRU_BACKWARD, [h]) if c is None else (LSTM, LSTM_BACKWARD, [h, c])
    )
    cupy, steps, hidden = xp(input), len(input), h.shape[-1]
    batch, sizes = h.size // hidden, (hidden, len(weight_hh) // hidden)
    in_time = slice(None, None, -1 if suffix.endswith("reverse") else 1)
    rows = input[in_time].reshape(steps * batch, -1)
    from_inputs = (rows @ weight_ih.T).reshape(steps, batch, -1)
    states, saved = empty(h, (steps + 1, len(first), batch, hidden)), empty(h, (steps, 4, h.size))
    for place, state in enumerate(first):
        states[0, place] = state
    for t in range(steps):
        products = from_inputs[t], states[t, 0] @ weight_hh.T
        forward(h.size, *products, bias_ih, bias_hh, states[t], states[t + 1], saved[t], *sizes)

    def vjp(g: Array, needed: Collection[str]) -> dict[str, Array]:
        grad_ih, grad_hh = empty(h, (2, steps, batch, len(weight_hh)))
        through = cupy.zeros((batch, hidden), h.dtype)
        carried = cupy.zeros(h.shape, h.dtype) if c is None else g[-1].copy()
        upstream = cupy.ascontiguousarray(g[:steps][in_time])
        for t in reversed(range(steps)):
            step = states[t], states[t + 1], saved[t], grad_ih[t], grad_hh[t]
            backward(h.size, upstream[t], through, carried, *step, *sizes)
            through = grad_hh[t] @ weight_hh
        through = through.reshape(h.shape)
        grads = {"h": through + carried} if c is None else {"h": through, "c": carried}
        grad_ih, grad_hh = grad_ih.reshape(len(rows), -1), grad_hh.reshape(len(rows), -1)
        return grads | {
            "input": (grad_ih @ weight_ih).reshape(input.shape)[in_time],
            "weight_ih": grad_ih.T @ rows,
            "weight_hh": grad_hh.T @ states[:-1, 0].reshape(-1, hidden),
            "bias_ih": grad_ih.sum(axis=0),
            "bias_hh": grad_hh.sum(axis=0),
        }

    out = cupy.concatenate([states[1:, 0][in_time], states[-1, 1:]])
    return out.reshape(-1, *h.shape), vjp
