"""Recurrent layers: run a cell from `cells.py` over a whole sequence.

There is no special backward pass through time. The loop records one long graph in which every step
uses the same weights, and so their gradients add up.
"""

from collections.abc import Callable
from typing import Any

from minigrad.engine.fused import fused
from minigrad.engine.tensor import Tensor
from minigrad.nn import cells, checks
from minigrad.nn.cells import Recurrent, State, Weights
from minigrad.nn.dropout import dropout
from minigrad.nn.linear import linear
from minigrad.nn.utils import rnn
from minigrad.nn.utils.rnn import PackedSequence
from minigrad.ops.creation import tensor
from minigrad.ops.joining import cat, stack
from minigrad.ops.piecewise import where
from minigrad.runtime.backend import DeviceLike
from minigrad.runtime.errors import ShapeError


def _unroll(
    step: Callable[[Tensor, State, Weights], State],
    sequence: Tensor,
    state: State,
    weights: Weights,
    suffix: str,
    running: Tensor | None = None,
) -> tuple[list[Tensor], State]:
    """`h` at every step, and the last state. It stands still where a sequence is not `running`."""
    from_inputs = linear(sequence, weights.weight_ih, weights.bias_ih).unbind()
    times, hidden = range(len(sequence)), {}
    for t in reversed(times) if suffix.endswith("reverse") else times:
        old, state = state, step(from_inputs[t], state, weights)
        if running is not None:
            state = tuple([where(running[t], *pair) for pair in zip(state, old, strict=True)])
        hidden[t] = checks.named(f"h{suffix}[{t}]", state[0])  # `watch` looks for this name
    return [hidden[t] for t in times], state


def _each_reads(*names: str) -> dict[str, list[str]]:
    return {name: list(names) for name in (*names, "bias_ih", "bias_hh")}


@fused(**_each_reads("input", "h", "weight_ih", "weight_hh"))
def _gru(
    input: Tensor,
    h: Tensor,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias_ih: Tensor | None,
    bias_hh: Tensor | None,
    suffix: str,
) -> Tensor:
    """`h` at every step."""
    weights = Weights(weight_ih, weight_hh, bias_ih, bias_hh, None)
    return stack(_unroll(cells.gru_cell, input, (h,), weights, suffix)[0])


@fused(**_each_reads("input", "h", "c", "weight_ih", "weight_hh"))
def _lstm(
    input: Tensor,
    h: Tensor,
    c: Tensor,
    weight_ih: Tensor,
    weight_hh: Tensor,
    bias_ih: Tensor | None,
    bias_hh: Tensor | None,
    suffix: str,
) -> Tensor:
    """`h` at every step, and after them the last `c`: a node has one output."""
    weights = Weights(weight_ih, weight_hh, bias_ih, bias_hh, None)
    hidden, (_, c) = _unroll(cells.lstm_cell, input, (h, c), weights, suffix)
    return stack([*hidden, c])


def _reordered(state: State, order: Tensor | None) -> State:
    return state if order is None else tuple([part[:, order] for part in state])


class _RNNBase(Recurrent):
    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: DeviceLike = None,
        dtype: Any = None,
    ) -> None:
        super().__init__(input_size, hidden_size, bias)
        self.num_layers = checks.size("num_layers", num_layers)
        self.batch_first, self.bidirectional = batch_first, bidirectional
        self.dropout = float(checks.probability("dropout", dropout))
        if dropout and num_layers == 1:
            checks.warn(
                "dropout acts between stacked layers, so with num_layers=1 it does nothing."
            )
        inputs = input_size
        for layer in range(num_layers):
            for suffix in self._suffixes(layer):
                self._add_weights(suffix, inputs, device, dtype)
            inputs = (self.proj_size or hidden_size) * len(self._suffixes(layer))
        self.reset_parameters()

    def _suffixes(self, layer: int) -> list[str]:
        """How the names of one layer's parameters end, for each direction."""
        return [f"_l{layer}", f"_l{layer}_reverse"] if self.bidirectional else [f"_l{layer}"]

    def forward(self, input: Tensor | PackedSequence, hx: Any = None) -> tuple[Any, Any]:
        """The top layer's `h` at every step, and the last state of every layer and direction.

        The input is `(L, N, input_size)`, or `(N, L, input_size)` with `batch_first`. A state is
        `(num_layers * directions, N, hidden_size)` either way, and `hx` is zeros by default.
        """
        output: Tensor | PackedSequence
        if isinstance(input, PackedSequence):
            output, final = self._forward_packed(input, hx)
        else:
            swapped = self._is_batch_first(input)
            sequence = input.transpose(0, 1) if swapped else input
            top, final = self._layers(sequence, self._initial_states(hx, input, sequence))
            output = top.transpose(0, 1) if swapped else top
        return output, final if len(final) > 1 else final[0]

    def _layers(
        self, sequence: Tensor, first: State, running: Tensor | None = None
    ) -> tuple[Tensor, State]:
        """Each layer reads the whole output of the one below."""
        starts = zip(*[part.unbind() for part in first], strict=True)
        last = []
        for layer in range(self.num_layers):
            if layer > 0:
                sequence = dropout(sequence, self.dropout, self.training)
            outputs = []
            for suffix in self._suffixes(layer):
                output, state = self._run(sequence, next(starts), suffix, running)
                outputs.append(output)
                last.append(state)
            sequence = cat(outputs, dim=-1) if self.bidirectional else outputs[0]
        return sequence, tuple([stack(parts) for parts in zip(*last, strict=True)])

    def _run(
        self, sequence: Tensor, state: State, suffix: str, running: Tensor | None
    ) -> tuple[Tensor, State]:
        """One layer in one direction."""
        hidden, state = _unroll(self._step, sequence, state, self._weights(suffix), suffix, running)
        return stack(hidden), state

    def _forward_packed(self, packed: PackedSequence, hx: Any) -> tuple[PackedSequence, State]:
        self._require_input(packed.data, self._weights("_l0"), {2: "packed (steps, input_size)"})
        sequence = rnn.unpack(packed.data, packed.batch_sizes)
        running = tensor(rnn.running(packed.batch_sizes)[..., None], device=sequence.device)
        first = _reordered(self._initial_states(hx, sequence, sequence), packed.sorted_indices)
        top, final = self._layers(sequence, first, running)
        output = packed._replace(data=rnn.pack(top, packed.batch_sizes))
        return output, _reordered(final, packed.unsorted_indices)

    def _is_batch_first(self, input: Tensor) -> bool:
        batched = "(N, L, input_size)" if self.batch_first else "(L, N, input_size)"
        self._require_input(input, self._weights("_l0"), {3: batched, 2: "(L, input_size)"})
        return self.batch_first and input.ndim == 3

    def _initial_states(self, hx: Any, input: Tensor, sequence: Tensor) -> State:
        """The state to start from, for each layer and direction."""
        if len(sequence) == 0:
            raise ShapeError(
                f"{type(self).__name__} finds no time step in {checks.describe(input)}."
            )
        count = self.num_layers * len(self._suffixes(0))
        why = "A state starts with num_layers * directions, and then any batch size."
        if input.ndim == 3:
            why += f" With batch_first={self.batch_first}, that is {sequence.shape[1]}."
        return self._initial_state(hx, input, (count, *sequence.shape[1:-1]), why)

    @property
    def all_weights(self) -> list[list[Tensor]]:
        """The parameters, in a list for each layer and direction."""
        suffixes = [suffix for layer in range(self.num_layers) for suffix in self._suffixes(layer)]
        return [[x for x in self._weights(suffix) if x is not None] for suffix in suffixes]

    def flatten_parameters(self) -> None:
        """Do nothing. In PyTorch this is a speed hint."""

    def extra_repr(self) -> str:
        usual = {"proj_size": 0, "num_layers": 1, "bias": True, "batch_first": False}
        options = checks.non_defaults(self, **usual, dropout=0, bidirectional=False)
        return f"{self.input_size}, {self.hidden_size}{options}"


class RNN(_RNNBase):
    """The plain recurrent layer: `h = tanh(W_ih x + b_ih + W_hh h + b_hh)` at every step.

    `num_layers` stacks several, with `dropout` between them. `bidirectional` adds a second pass
    from the end, and joins the two outputs.

    >>> output, h = nn.RNN(10, 20, batch_first=True)(mg.zeros(8, 5, 10))
    >>> output.shape, h.shape
    ((8, 5, 20), (1, 8, 20))
    """

    _gates = 1

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        nonlinearity: str = "tanh",
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        device: DeviceLike = None,
        dtype: Any = None,
    ) -> None:
        options = (num_layers, bias, batch_first, dropout, bidirectional, device, dtype)
        super().__init__(input_size, hidden_size, *options)
        self.nonlinearity = checks.one_of("nonlinearity", nonlinearity, ("tanh", "relu"))

    def _step(self, from_input: Tensor, state: State, weights: Weights) -> State:
        return cells.rnn_cell(from_input, state, weights, self.nonlinearity)


class GRU(_RNNBase):
    """A recurrent layer with gates, which remembers for longer. The options are as in `RNN`.

    >>> output, h = nn.GRU(10, 20, bidirectional=True)(mg.zeros(5, 8, 10))
    >>> output.shape, h.shape
    ((5, 8, 40), (2, 8, 20))
    """

    _gates = 3
    _step = staticmethod(cells.gru_cell)

    def _run(
        self, sequence: Tensor, state: State, suffix: str, running: Tensor | None
    ) -> tuple[Tensor, State]:
        if running is not None:
            return super()._run(sequence, state, suffix, running)
        weight_ih, weight_hh, bias_ih, bias_hh, _ = self._weights(suffix)
        hidden = _gru(sequence, state[0], weight_ih, weight_hh, bias_ih, bias_hh, suffix)
        return hidden, (hidden[0 if suffix.endswith("reverse") else -1],)


class LSTM(_RNNBase):
    """A recurrent layer with gates and a cell state `c` beside `h`. The options are as in `RNN`.

    `proj_size` shrinks `h` to that size with one more matrix.

    >>> output, (h, c) = nn.LSTM(10, 20, num_layers=2)(mg.zeros(5, 8, 10))
    >>> output.shape, h.shape, c.shape
    ((5, 8, 20), (2, 8, 20), (2, 8, 20))
    """

    _gates = 4
    _state_names = ("h", "c")
    _step = staticmethod(cells.lstm_cell)

    def __init__(
        self,
        input_size: int,
        hidden_size: int,
        num_layers: int = 1,
        bias: bool = True,
        batch_first: bool = False,
        dropout: float = 0.0,
        bidirectional: bool = False,
        proj_size: int = 0,
        device: DeviceLike = None,
        dtype: Any = None,
    ) -> None:
        self.proj_size = checks.size("proj_size", proj_size, minimum=0)
        if proj_size and proj_size >= hidden_size:
            raise ValueError(f"proj_size={proj_size} must be below hidden_size={hidden_size}.")
        options = (num_layers, bias, batch_first, dropout, bidirectional, device, dtype)
        super().__init__(input_size, hidden_size, *options)

    def _run(
        self, sequence: Tensor, state: State, suffix: str, running: Tensor | None
    ) -> tuple[Tensor, State]:
        if running is not None or self.proj_size:
            return super()._run(sequence, state, suffix, running)
        (h, c), (weight_ih, weight_hh, bias_ih, bias_hh, _) = state, self._weights(suffix)
        both = _lstm(sequence, h, c, weight_ih, weight_hh, bias_ih, bias_hh, suffix)
        return both[:-1], (both[0 if suffix.endswith("reverse") else -2], both[-1])
