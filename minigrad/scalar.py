"""`Value`: all of automatic differentiation, on one number at a time. Read this file first.

Arithmetic on Values gives a new Value that remembers the op and the arguments that made it. Those
links are the computation graph. `backward()` walks it from the result to the inputs and applies
the chain rule on every edge: an argument's gradient grows by the result's gradient times the
local derivative. `Tensor` does the same with arrays.
"""

from __future__ import annotations

import math
import operator
from collections.abc import Callable, Iterator
from numbers import Real
from typing import TYPE_CHECKING, Any, NamedTuple

from minigrad.runtime import floats
from minigrad.runtime.observers import state
from minigrad.runtime.provenance import Scope, Source, next_id, user_source


class ScalarOp(NamedTuple):
    """A function of `a`, or of `a` and `b`, with its local derivative with respect to each."""

    name: str
    forward: Callable[..., float]
    derivatives: tuple[Callable[..., float], ...]  # each takes the operands, then the output
    formulas: tuple[str, ...]  # the same derivatives as text, for the views


ADD = ScalarOp("add", operator.add, (lambda a, b, out: 1.0, lambda a, b, out: 1.0), ("1", "1"))
SUB = ScalarOp("sub", operator.sub, (lambda a, b, out: 1.0, lambda a, b, out: -1.0), ("1", "-1"))
MUL = ScalarOp("mul", operator.mul, (lambda a, b, out: b, lambda a, b, out: a), ("{b}", "{a}"))
DIV = ScalarOp(
    "div",
    floats.divide,
    (lambda a, b, out: floats.divide(1, b), lambda a, b, out: floats.divide(-out, b)),
    ("1 / {b}", "-{out} / {b}"),
)
POW = ScalarOp(
    "pow",
    floats.power,
    (  # a ** 0 and 0 ** b are flat, although their formulas multiply zero by infinity.
        lambda a, b, out: b * floats.power(a, b - 1) if b != 0 else 0.0,
        lambda a, b, out: out * floats.log(a) if a != 0 or b < 0 else 0.0,
    ),
    ("{b} * {a} ** ({b} - 1)", "{out} * log({a})"),
)
NEG = ScalarOp("neg", operator.neg, (lambda a, out: -1.0,), ("-1",))
EXP = ScalarOp("exp", floats.exp, (lambda a, out: out,), ("{out}",))
LOG = ScalarOp("log", floats.log, (lambda a, out: floats.divide(1, a),), ("1 / {a}",))
SIN = ScalarOp("sin", floats.sin, (lambda a, out: floats.cos(a),), ("cos({a})",))
COS = ScalarOp("cos", floats.cos, (lambda a, out: -floats.sin(a),), ("-sin({a})",))
ABS = ScalarOp("abs", abs, (lambda a, out: float(a > 0) - (a < 0),), ("sign({a})",))
TANH = ScalarOp("tanh", math.tanh, (lambda a, out: 1 - out * out,), ("1 - {out} ** 2",))
SIGMOID = ScalarOp(
    "sigmoid", floats.sigmoid, (lambda a, out: out * (1 - out),), ("{out} * (1 - {out})",)
)
RELU = ScalarOp("relu", lambda a: max(a, 0.0), (lambda a, out: float(a > 0),), ("{a} > 0",))


class Value:
    """A number that remembers how it was computed, so that it can be differentiated.

    >>> a, b = mg.Value(2.0, label="a"), mg.Value(-3.0, label="b")
    >>> loss = a * b + a**2
    >>> loss.backward()
    >>> loss.data, a.grad, b.grad
    (-2.0, 1.0, 2.0)
    """

    op: ScalarOp | None = None
    arguments: tuple[Value | float, ...] = ()  # the Values and plain numbers that the op took
    numbers: tuple[float, ...] = ()  # their data and the op's output, as they were then
    scope: Scope | None = None
    source: Source | None = None

    def __init__(self, data: float, label: str | None = None) -> None:
        if type(data) is not float and not isinstance(data, Real):
            raise TypeError(
                f"a Value holds one real number, not a {type(data).__name__}. "
                "For several numbers, use mg.tensor."
            )
        self.data = float(data)
        self.grad = 0.0
        self.label = label
        self.id = next_id()

    def backward(self) -> None:
        """Add this Value's derivative with respect to each Value in its graph to their `.grad`."""
        for observer in state.observers:
            observer.on_backward_start([self])
        # This pass has gradients of its own, so an earlier pass's are never sent on again.
        gradients = {self: 1.0}
        for _ in backward_steps(self, gradients):
            pass
        for value, gradient in gradients.items():
            value.grad += gradient
        for observer in state.observers:
            observer.on_backward_end([self])

    def __add__(self, other: Value | float) -> Value:
        return _apply(ADD, self, other)

    def __radd__(self, other: float) -> Value:
        return _apply(ADD, other, self)

    def __sub__(self, other: Value | float) -> Value:
        return _apply(SUB, self, other)

    def __rsub__(self, other: float) -> Value:
        return _apply(SUB, other, self)

    def __mul__(self, other: Value | float) -> Value:
        return _apply(MUL, self, other)

    def __rmul__(self, other: float) -> Value:
        return _apply(MUL, other, self)

    def __truediv__(self, other: Value | float) -> Value:
        return _apply(DIV, self, other)

    def __rtruediv__(self, other: float) -> Value:
        return _apply(DIV, other, self)

    def __pow__(self, other: Value | float) -> Value:
        return _apply(POW, self, other)

    def __rpow__(self, other: float) -> Value:
        return _apply(POW, other, self)

    def __neg__(self) -> Value:
        return _apply(NEG, self)

    def __abs__(self) -> Value:
        return _apply(ABS, self)

    def __lt__(self, other: Value | float) -> bool:
        return self.data < other

    def __le__(self, other: Value | float) -> bool:
        return self.data <= other

    def __gt__(self, other: Value | float) -> bool:
        return self.data > other

    def __ge__(self, other: Value | float) -> bool:
        return self.data >= other

    def __float__(self) -> float:
        raise TypeError(
            "a plain float has no gradient, so a Value does not become one by itself. Write "
            "x.exp() rather than math.exp(x), or x.data for just the number."
        )

    def exp(self) -> Value:
        """e to the power of this Value."""
        return _apply(EXP, self)

    def log(self) -> Value:
        """The natural logarithm."""
        return _apply(LOG, self)

    def sin(self) -> Value:
        """The sine of an angle in radians."""
        return _apply(SIN, self)

    def cos(self) -> Value:
        """The cosine of an angle in radians."""
        return _apply(COS, self)

    def tanh(self) -> Value:
        """The hyperbolic tangent, between -1 and 1."""
        return _apply(TANH, self)

    def sigmoid(self) -> Value:
        """The logistic function, between 0 and 1."""
        return _apply(SIGMOID, self)

    def relu(self) -> Value:
        """This Value where it is positive, else 0."""
        return _apply(RELU, self)

    if not TYPE_CHECKING:  # or a type checker would accept any name

        def __getattr__(self, name: str) -> None:
            raise AttributeError(
                f"a Value has no {name}. Its number is .data, and its functions are abs(x), "
                "x ** 0.5, exp, log, sin, cos, tanh, sigmoid and relu. A tensor has many more."
            )

    def __repr__(self) -> str:
        label = f", label={self.label!r}" if self.label else ""
        return f"Value(data={self.data}, grad={self.grad}{label})"


def _apply(op: ScalarOp, *arguments: Any) -> Value:
    """The forward pass: compute one op, and record it."""
    operands = []
    for argument in arguments:
        if isinstance(argument, Value):
            operands.append(argument.data)
        elif isinstance(argument, (float, int, Real)):
            operands.append(float(argument))
        else:
            return NotImplemented
    result = Value(op.forward(*operands))
    if state.grad_enabled:
        result.op, result.arguments, result.numbers = op, arguments, (*operands, result.data)
        result.scope, result.source = state.scope, user_source(skip=2)
    return result


def backward_order(root: Value) -> list[Value]:
    """The graph, newest Value first: each then comes after all the Values that used it."""
    found, unexplored = {root}, [root]
    while unexplored:
        for argument in unexplored.pop().arguments:
            if isinstance(argument, Value) and argument not in found:
                found.add(argument)
                unexplored.append(argument)
    return sorted(found, key=operator.attrgetter("id"), reverse=True)


def backward_steps(
    root: Value, gradients: dict[Value, float]
) -> Iterator[tuple[Value, int, float]]:
    """The backward pass: fill `gradients` edge by edge, and yield each local derivative."""
    for value in backward_order(root):
        for position, argument in enumerate(value.arguments):
            if value.op and isinstance(argument, Value):
                local = value.op.derivatives[position](*value.numbers)
                # A Value that was used twice gets a contribution from each use.
                gradients[argument] = gradients.get(argument, 0.0) + gradients[value] * local
                yield value, position, local
