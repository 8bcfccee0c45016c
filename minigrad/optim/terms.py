"""An optimizer's coming step as a list of terms with their numbers, for the dashboard.

Nothing here knows an algorithm. The terms are the lines of the optimizer's own `_update`, read
from its source and run on a few weights, so that what is shown cannot drift from what is done.
Where a kernel takes the step, it agrees with these lines up to rounding.
"""

import ast
import functools
import inspect
import textwrap
from collections.abc import Callable, Iterator, Sequence
from types import CodeType
from typing import Any, NamedTuple

import numpy as np

from minigrad.engine.tensor import Tensor
from minigrad.optim import elementwise
from minigrad.optim.elementwise import ElementwiseOptimizer
from minigrad.optim.optimizer import Optimizer
from minigrad.runtime import backend
from minigrad.runtime.backend import Array

FUNCTIONS = {"sqrt": elementwise.sqrt, "maximum": elementwise.maximum}  # all that formulas call

_SYMBOLS = {
    "lr": "η",
    "weight_decay": "λ",
    "momentum": "μ",
    "dampening": "τ",
    "lr_decay": "κ",
    "alpha": "α",
    "rho": "ρ",
    "beta1": "β₁",
    "beta2": "β₂",
    "eps": "ε",
    "m_hat": "m̂",
    "v_hat": "v̂",
    "v_max": "vₘₐₓ",
    "delta": "Δ",
}
_INPUT_NAMES = {"w": "weight", "g": "gradient", "t": "step number", "lr": "learning rate"}


class Term(NamedTuple):
    """An input of the update, or one of its lines."""

    key: str  # an identifier, unique in the list
    symbol: str  # a variable gains a prime each time that it changes
    name: str
    formula: str  # Python, with earlier keys in braces; empty for an input
    value: Any  # a number, or an array on the parameter's device with an element for each weight


class _Line(NamedTuple):
    key: str
    symbol: str
    name: str
    formula: str
    code: CodeType | None  # None for an input


def explain_step(
    optimizer: Optimizer, parameter: Tensor, positions: slice | Sequence[int] | Array
) -> list[Term]:
    """What the coming step will do to the weights at these flat positions. It changes nothing.

    The inputs come first, and the last term is the new weight. There are no terms for a parameter
    that will not be updated, or for an optimizer with a `step` of its own.
    """
    if not isinstance(optimizer, ElementwiseOptimizer) or not _runs_our_update(optimizer):
        return []
    group = next((x for x in optimizer.param_groups if id(parameter) in map(id, x["params"])), None)
    if group is None or parameter.grad is None:
        return []
    options, memory = optimizer._options(group), optimizer._memory(group)
    options["t"] = optimizer._step_number(parameter)
    lines = _lines(optimizer._update, _switches(options), tuple(memory.items()))

    with backend.using(parameter.device) as xp, np.errstate(all="ignore"):
        where = positions if isinstance(positions, slice) else xp.asarray(positions)
        w = _pick(parameter.array, where)
        values = options | {"w": w, "g": _pick(parameter.grad.array, where)}
        for name, key in memory.items():
            kept = optimizer.state.get(parameter, {}).get(key)
            if kept is None:
                values[name] = xp.full_like(w, optimizer._first_value(group))
            else:
                values[name] = _pick(kept.to(parameter.device, parameter.dtype).array, where)
        for line in lines:
            if line.code is not None:
                values[line.key] = eval(line.code, dict(FUNCTIONS), values)
    return [Term(*line[:4], values[line.key]) for line in lines]


def _runs_our_update(optimizer: ElementwiseOptimizer) -> bool:
    is_ours = str(optimizer._update.__module__).startswith("minigrad.")
    return is_ours and getattr(optimizer.step, "__func__", None) is ElementwiseOptimizer.step


def _pick(array: Array, where: slice | Array) -> Array:
    return array.reshape(-1)[where].copy()


def _switches(options: dict[str, Any]) -> tuple[tuple[str, int], ...]:
    """All that an `if` in `_update` may ask: which options are on, and whether `t` is 1."""
    return tuple((name, min(x, 2) if name == "t" else bool(x)) for name, x in options.items())


@functools.cache
def _lines(
    update: Callable[..., None],
    switches: tuple[tuple[str, int], ...],
    memory: tuple[tuple[str, str], ...],
) -> list[_Line]:
    """The inputs that are read and the lines that run, with a new key for each assignment."""
    source = textwrap.dedent(inspect.getsource(update))
    (function,) = ast.parse(source).body
    assert isinstance(function, ast.FunctionDef)
    primes = dict.fromkeys(inspect.signature(update).parameters, 0)
    lines, read = [], set[str]()
    for statement in _taken(function.body, dict(switches)):
        variable, expression = _as_assignment(statement)
        formula = _formula(expression, primes)
        code = compile(formula.replace("{", "").replace("}", ""), "<update>", "eval")
        read.update(code.co_names)
        primes[variable] = primes.get(variable, -1) + 1
        symbol = _SYMBOLS.get(variable, variable) + "′" * primes[variable]
        comment = source.splitlines()[statement.lineno - 1].partition("# ")[2]
        lines.append(_Line(_key(variable, primes), symbol, comment, formula, code))

    names = _INPUT_NAMES | {variable: f"{key} so far" for variable, key in memory}
    inputs = [
        _Line(variable, _SYMBOLS.get(variable, variable), names.get(variable, variable), "", None)
        for variable in inspect.signature(update).parameters
        if variable in read
    ]
    return inputs + lines


def _taken(statements: list[ast.stmt], switches: dict[str, int]) -> Iterator[ast.stmt]:
    for statement in statements:
        if isinstance(statement, ast.If):
            holds = eval(ast.unparse(statement.test), {}, switches)
            yield from _taken(statement.body if holds else statement.orelse, switches)
        else:
            yield statement


def _as_assignment(statement: ast.stmt) -> tuple[str, ast.expr]:
    """The variable and its new value, from `x = ...`, `x[...] = ...` or `x -= ...`."""
    if isinstance(statement, ast.AugAssign):
        expression = ast.BinOp(statement.target, statement.op, statement.value)
        return ast.unparse(statement.target), expression
    assert isinstance(statement, ast.Assign)
    return ast.unparse(statement.targets[0]).removesuffix("[...]"), statement.value


def _formula(expression: ast.expr, primes: dict[str, int]) -> str:
    for node in ast.walk(expression):
        if isinstance(node, ast.Name) and node.id not in FUNCTIONS:
            node.id = "{" + _key(node.id, primes) + "}"
    return ast.unparse(expression)


def _key(variable: str, primes: dict[str, int]) -> str:
    return f"{variable}_{primes[variable]}" if primes[variable] else variable
