"""One time step of a recurrent network: a new hidden state from the old one and an input.

Each step function is given its input already multiplied by `weight_ih`. That product does not
depend on the state, so `recurrent.py` computes it for a whole sequence at once.
"""

import math
from collections.abc import Callable, Sequence
from typing import Any, ClassVar, NamedTuple, TypeAlias

from minigrad.engine.apply import composite
from minigrad.engine.tensor import Tensor, require_tensor
from minigrad.nn import checks, init
from minigrad.nn.checks import describe, named
from minigrad.nn.linear import linear
from minigrad.nn.module import Module
from minigrad.nn.parameter import zero_parameter
from minigrad.runtime.backend import DeviceLike, Shape
from minigrad.runtime.errors import DTypeError, ShapeError

State: TypeAlias = tuple[Tensor, ...]  # (h,), or an LSTM's (h, c)


class Weights(NamedTuple):
    """One cell's parameters. The matrices of all its gates are stacked into one."""

    weight_ih: Tensor  # input to hidden
    weight_hh: Tensor  # hidden to hidden
    bias_ih: Tensor | None
    bias_hh: Tensor | None
    weight_hr: Tensor | None  # an LSTM's optional projection of h to a smaller size


@composite
def rnn_cell(from_input: Tensor, state: State, weights: Weights, nonlinearity: str) -> State:
    """Elman's cell. Every step multiplies the gradient by `weight_hh`, so it tends to vanish."""
    (h,) = state
    total = from_input + linear(h, weights.weight_hh, weights.bias_hh)
    return (total.tanh() if nonlinearity == "tanh" else total.relu(),)


@composite
def gru_cell(from_input: Tensor, state: State, weights: Weights) -> State:
    """The gated recurrent unit (Cho et al., 2014). A gate decides how much of `h` to keep."""
    (h,) = state
    x_reset, x_update, x_new = from_input.chunk(3, dim=-1)
    h_reset, h_update, h_new = linear(h, weights.weight_hh, weights.bias_hh).chunk(3, dim=-1)
    reset = named("reset gate", (x_reset + h_reset).sigmoid())
    update = named("update gate", (x_update + h_update).sigmoid())
    candidate = named("candidate", (x_new + reset * h_new).tanh())
    return ((1 - update) * candidate + update * h,)


@composite
def lstm_cell(from_input: Tensor, state: State, weights: Weights) -> State:
    """Long short-term memory (Hochreiter and Schmidhuber, 1997).

    No matrix lies between one cell state `c` and the next, so a gradient can travel far along them.
    """
    h, c = state
    i, f, g, o = (from_input + linear(h, weights.weight_hh, weights.bias_hh)).chunk(4, dim=-1)
    input_gate = named("input gate", i.sigmoid())
    forget_gate = named("forget gate", f.sigmoid())
    candidate = named("candidate", g.tanh())
    output_gate = named("output gate", o.sigmoid())
    c = forget_gate * c + input_gate * candidate
    h = output_gate * c.tanh()
    return (h if weights.weight_hr is None else linear(h, weights.weight_hr)), c


class Recurrent(Module):
    """What the cells share with the layers that run them over a sequence."""

    _step: Callable[..., State]
    _gates: ClassVar[int]
    _state_names: ClassVar[tuple[str, ...]] = ("h",)
    proj_size = 0  # only an LSTM over a sequence can project h to a smaller size

    def __init__(self, input_size: int, hidden_size: int, bias: bool) -> None:
        super().__init__()
        self.input_size = checks.size("input_size", input_size)
        self.hidden_size = checks.size("hidden_size", hidden_size)
        if not isinstance(bias, int):
            raise TypeError(f"bias must be True or False, not {bias!r}.")
        self.bias = bool(bias)

    def _add_weights(self, suffix: str, inputs: int, device: DeviceLike, dtype: Any) -> None:
        rows = self._gates * self.hidden_size
        shapes: dict[str, Shape] = {
            "weight_ih": (rows, inputs),
            "weight_hh": (rows, self.proj_size or self.hidden_size),
        }
        if self.bias:
            shapes |= {"bias_ih": (rows,), "bias_hh": (rows,)}
        if self.proj_size:
            shapes["weight_hr"] = (self.proj_size, self.hidden_size)
        for name, shape in shapes.items():
            self.register_parameter(
                name + suffix, zero_parameter(*shape, device=device, dtype=dtype)
            )

    def _weights(self, suffix: str) -> Weights:
        found: list[Any] = [getattr(self, name + suffix, None) for name in Weights._fields]
        return Weights(*found)

    def reset_parameters(self) -> None:
        """Draw new initial weights, uniform within ±1/√hidden_size."""
        bound = 1 / math.sqrt(self.hidden_size)
        for parameter in self.parameters(recurse=False):
            init.uniform_(parameter, -bound, bound)

    def _require_input(self, input: Tensor, weights: Weights, layouts: dict[int, str]) -> None:
        name = type(self).__name__
        require_tensor(name, input)
        if not input.is_floating_point() and input.shape[-1:] != (self.input_size,):
            raise DTypeError(
                f"{name} takes vectors of floats, but {describe(input)} is {input.dtype}. "
                "Token ids go through nn.Embedding first."
            )
        checks.require_like(name, input, weight_ih=weights.weight_ih)
        if input.ndim not in layouts or input.shape[-1] != self.input_size:
            raise ShapeError(
                f"{name} takes {' or '.join(layouts.values())}, where input_size is "
                f"{self.input_size}, and got {describe(input)}."
            )

    def _initial_state(
        self, hx: Any, input: Tensor, leading: Sequence[int], why: str = ""
    ) -> State:
        """The state that was given, once checked, or else zeros."""
        name, names = type(self).__name__, self._state_names
        sizes = (self.proj_size or self.hidden_size, self.hidden_size)[: len(names)]
        if hx is None:
            return tuple([input.new_zeros(*leading, size) for size in sizes])
        given = tuple(hx) if isinstance(hx, tuple | list) else (hx,)
        if len(given) != len(names) or (len(names) == 1 and given[0] is not hx):
            wanted = "one tensor, h" if len(names) == 1 else "a pair of tensors, (h, c)"
            raise DTypeError(f"the state of {name} is {wanted}, and it got a {type(hx).__name__}.")
        for role, part, size in zip(names, given, sizes, strict=True):
            require_tensor(f"{name}'s state {role}", part)
            checks.require_like(name, input, **{f"state {role}": part})
            if part.shape != (*leading, size):
                raise ShapeError(
                    f"for {describe(input)}, {name} needs its state {role} to be "
                    f"{(*leading, size)}, and got {describe(part, 'state')}. {why}".strip()
                )
        return given

    def _advice(self, input: Tensor) -> str | None:
        if input.ndim == 0 or input.shape[-1] == self.input_size:
            return None
        if self.input_size == 1:
            return "With one feature, the input still needs an axis for it: x.unsqueeze(-1)."
        return f"Did you mean {type(self).__name__}({input.shape[-1]}, {self.hidden_size})?"


class _RNNCellBase(Recurrent):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        device: DeviceLike = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias)
        self._add_weights("", input_size, device, dtype)
        if not bias:
            self.bias_ih = self.bias_hh = None
        self.reset_parameters()

    def forward(self, input: Tensor, hx: Any = None) -> Any:
        """The next state from an input `(N, input_size)` and a state, which is zeros by default."""
        weights = self._weights("")
        self._require_input(input, weights, {2: "(N, input_size)", 1: "(input_size,)"})
        state = self._initial_state(hx, input, input.shape[:-1])
        state = self._step(linear(input, weights.weight_ih, weights.bias_ih), state, weights)
        return state if len(state) > 1 else state[0]

    def extra_repr(self) -> str:
        return f"{self.input_size}, {self.hidden_size}" + checks.non_defaults(self, bias=True)


class RNNCell(_RNNCellBase):
    """One step of `RNN`, for a loop of your own: `h = cell(x, h)`.

    >>> nn.RNNCell(10, 20)(mg.zeros(8, 10), mg.zeros(8, 20)).shape
    (8, 20)
    """

    _gates = 1

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        bias: bool = True,
        nonlinearity: str = "tanh",
        device: DeviceLike = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias, device, dtype)
        self.nonlinearity = checks.one_of("nonlinearity", nonlinearity, ("tanh", "relu"))

    def _step(self, from_input: Tensor, state: State, weights: Weights) -> State:
        return rnn_cell(from_input, state, weights, self.nonlinearity)

    def extra_repr(self) -> str:
        return super().extra_repr() + checks.non_defaults(self, nonlinearity="tanh")


class GRUCell(_RNNCellBase):
    """One step of `GRU`, for a loop of your own: `h = cell(x, h)`.

    >>> nn.GRUCell(10, 20)(mg.zeros(8, 10)).shape
    (8, 20)
    """

    _gates = 3
    _step = staticmethod(gru_cell)


class LSTMCell(_RNNCellBase):
    """One step of `LSTM`, for a loop of your own: `h, c = cell(x, (h, c))`.

    >>> h, c = nn.LSTMCell(10, 20)(mg.zeros(8, 10))
    >>> h.shape, c.shape
    ((8, 20), (8, 20))
    """

    _gates = 4
    _state_names = ("h", "c")
    _step = staticmethod(lstm_cell)
