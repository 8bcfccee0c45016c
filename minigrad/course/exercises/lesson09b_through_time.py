"""Lesson 9: the LSTM cell, and backpropagation through time."""

from collections.abc import Callable
from typing import Any

import numpy as np

import minigrad as mg
from minigrad import Tensor, nn
from minigrad.course import Exercise
from minigrad.course.exercises._kit import (
    AUTOGRAD,
    Inputs,
    Pair,
    Parts,
    Rng,
    leaf,
    normal,
    with_gradients,
)
from minigrad.runtime.backend import Array

LESSON = "09_recurrent"

exercise = Exercise(
    "lstm_cell",
    title="An LSTM cell",
    lesson=LESSON,
    points=3,
    level="medium",
    prompt=r"""
    Write one time step of an LSTM with $H$ units, for a batch of $N$ sequences. The input `x` has
    the shape `(N, D)`. The hidden state `h` and the memory `c` have `(N, H)`. The weights of the
    four parts are stacked: `U` has the shape `(4 * H, D)`, `W` has `(4 * H, H)`, and `b` has
    `(4 * H,)`. For each sequence, compute $z = U x + W h + b$, and cut it into four equal pieces,
    in the order $z_i, z_f, z_g, z_o$. With $\odot$ for the elementwise product:

    $$i = \sigma(z_i), \qquad f = \sigma(z_f), \qquad g = \tanh z_g, \qquad o = \sigma(z_o),$$

    $$c' = f \odot c + i \odot g, \qquad h' = o \odot \tanh c'.$$

    Return the pair $(h', c')$. All are tensors. Use `mg.sigmoid` and `mg.tanh`, so that autograd
    can do the backward pass: the check sends a gradient back through $h'$.
    """,
    hints=[
        "The sequences are the rows of x. Which products give z the shape (N, 4 * H)?",
        "`z.chunk(4, dim=1)` cuts the columns into four pieces.",
    ],
    forbidden=[nn.LSTMCell, nn.LSTM],
)


@exercise.solution
def lstm_cell(x: Tensor, h: Tensor, c: Tensor, U: Tensor, W: Tensor, b: Tensor) -> Pair:
    """The next hidden state and the next memory."""
    z_i, z_f, z_g, z_o = (x @ U.T + h @ W.T + b).chunk(4, dim=1)
    c = mg.sigmoid(z_f) * c + mg.sigmoid(z_i) * mg.tanh(z_g)
    h = mg.sigmoid(z_o) * mg.tanh(c)
    return h, c


@exercise.cases(sizes=[1, 2, 3], draws=1)
def cells(rng: Rng, size: int) -> Inputs:
    n, inputs, units = [(1, 1, 1), (2, 1, 2), (4, 3, 2)][size - 1]
    shapes = (n, inputs), (n, units), (n, units), (4 * units, inputs), (4 * units, units)
    return *(normal(rng, *shape) for shape in shapes), normal(rng, 4 * units)


@exercise.trial
def one_step(answer: Any, x: Array, h: Array, c: Array, U: Array, W: Array, b: Array) -> Parts:
    leaves = dict(zip("xhcUWb", map(leaf, (x, h, c, U, W, b)), strict=True))
    new_h, new_c = answer(*leaves.values())
    gradients = with_gradients(new_h, **leaves)["gradients"]
    return {"new h": new_h, "new c": new_c, "gradients through new h": gradients}


def _pieces(x: Tensor, h: Tensor, U: Tensor, W: Tensor, b: Tensor) -> Any:
    return (x @ U.T + h @ W.T + b).chunk(4, dim=1)


@exercise.misconception("Your pieces are in another order: you take the third for the output gate.")
def gate_order(x: Tensor, h: Tensor, c: Tensor, U: Tensor, W: Tensor, b: Tensor) -> Pair:
    i, f, o, g = _pieces(x, h, U, W, b)
    c = f.sigmoid() * c + i.sigmoid() * g.tanh()
    return o.sigmoid() * c.tanh(), c


@exercise.misconception(
    "You treat g as a gate. It is the content to be stored, and may be negative."
)
def sigmoid_content(x: Tensor, h: Tensor, c: Tensor, U: Tensor, W: Tensor, b: Tensor) -> Pair:
    i, f, g, o = _pieces(x, h, U, W, b)
    c = f.sigmoid() * c + i.sigmoid() * g.sigmoid()
    return o.sigmoid() * c.tanh(), c


@exercise.misconception("Your hidden state reads the old memory, from before this step's update.")
def old_memory(x: Tensor, h: Tensor, c: Tensor, U: Tensor, W: Tensor, b: Tensor) -> Pair:
    return _pieces(x, h, U, W, b)[3].sigmoid() * c.tanh(), lstm_cell(x, h, c, U, W, b)[1]


@exercise.misconception(
    "Your hidden state takes the memory unsquashed, so it can grow without limit."
)
def memory_not_squashed(x: Tensor, h: Tensor, c: Tensor, U: Tensor, W: Tensor, b: Tensor) -> Pair:
    _, c = lstm_cell(x, h, c, U, W, b)
    return _pieces(x, h, U, W, b)[3].sigmoid() * c, c


@exercise.runs_as("cell")
def as_cell(answer: Any) -> Callable[..., nn.Module]:
    class MyLSTMCell(nn.LSTMCell):
        def forward(self, input: Tensor, hx: Any = None) -> Any:
            assert self.bias_ih is not None
            h, c = hx or [mg.zeros(len(input), self.hidden_size)] * 2
            return answer(input, h, c, self.weight_ih, self.weight_hh, self.bias_ih + self.bias_hh)

    return MyLSTMCell


exercise = Exercise(
    "rnn_backward",
    title="Backpropagation through time",
    lesson=LESSON,
    points=4,
    level="hard",
    prompt=r"""
    A plain RNN has read one sequence, in the steps $t = 1, \dots, T$:

    $$h_t = \tanh(U x_t + W h_{t-1} + b).$$

    The forward pass has kept all its states in `h`, of shape `(T + 1, H)`, so that `h[t]` is $h_t$,
    from $h_0$ on. `W` has the shape `(H, H)`. The loss looks at the last state only, and `grad`
    is $\partial L / \partial h_T$, of shape `(H,)`.

    Return the pair of NumPy arrays $(\partial L / \partial h_0,\ \partial L / \partial W)$. You
    need neither $U$, $b$ nor the inputs.
    """,
    hints=[
        "Loop from t = T down to 1, and carry dL/dh along. Each step is a tanh and a product.",
        "The slope of tanh can be had from its output, and that is what `h` holds.",
        "W is used in every step. Its share from one step is `np.outer` of two vectors.",
    ],
    forbidden=AUTOGRAD,
    parts=("dL/dh0", "dL/dW"),
)


@exercise.solution
def rnn_backward(grad: Array, h: Array, W: Array) -> Pair:
    """dL/dh[0] and dL/dW, given grad = dL/dh[-1]."""
    grad_W = np.zeros(W.shape)
    for t in range(len(h) - 1, 0, -1):
        grad_z = grad * (1 - h[t] ** 2)
        grad_W += np.outer(grad_z, h[t - 1])
        grad = W.T @ grad_z
    return grad, grad_W


@exercise.cases(draws=2)
def sequences(rng: Rng, size: int) -> Inputs:
    steps, units = [(1, 1), (2, 1), (1, 2), (3, 2), (4, 3)][size - 1]
    states = np.tanh(normal(rng, steps + 1, units) / 2).round(2)
    return normal(rng, units), states, normal(rng, units, units)


def _gradients_of_z(grad: Array, slopes: Array, back: Array) -> Pair:
    """dL/dh[0], and a row of dL/dz for each step, where `back` leads from z to the state before."""
    rows = np.zeros(slopes.shape)
    for t in reversed(range(len(slopes))):
        rows[t] = grad * slopes[t]
        grad = back @ rows[t]
    return grad, rows


@exercise.misconception(
    "The gradient of W is overwritten in each step, although every step uses W."
)
def overwritten(grad: Array, h: Array, W: Array) -> Pair:
    grad, rows = _gradients_of_z(grad, 1 - h[1:] ** 2, W.T)
    return grad, np.outer(rows[0], h[0])


@exercise.misconception(
    "A transpose is missing on the way back. With a square W that raises no error."
)
def missing_transpose(grad: Array, h: Array, W: Array) -> Pair:
    return rnn_backward(grad, h, W.T)


@exercise.misconception("You apply tanh to the states once more. They are its outputs already.")
def tanh_twice(grad: Array, h: Array, W: Array) -> Pair:
    grad, rows = _gradients_of_z(grad, 1 - np.tanh(h[1:]) ** 2, W.T)
    return grad, rows.T @ h[:-1]


@exercise.misconception("In dL/dW you are one step off. Which state does W multiply in the step t?")
def wrong_state(grad: Array, h: Array, W: Array) -> Pair:
    grad, rows = _gradients_of_z(grad, 1 - h[1:] ** 2, W.T)
    return grad, rows.T @ h[1:]
