"""What an op is: a function on arrays, together with one `Rule` for each input.

The rule holds the calculus and nothing else: the engine saves what it reads, undoes broadcasting
and keeps the dtype. `apply.py` has the decorator `@op`, and what happens when an op is called.
"""

import inspect
from collections import defaultdict
from collections.abc import Callable, Container, Sequence
from typing import Any

from minigrad.engine.samples import Sample
from minigrad.runtime import dtypes


class Rule:
    """How the gradient `g` of an op's output becomes the gradient of one of its inputs.

    The function's parameter names say what it needs: `g`, any argument `a` of the op, that
    argument's shape as `a_shape`, or the output as `out`. Only those are saved for the backward
    pass. `formula` is the same rule as text, with these names in braces, for the debugger.

    Write the function with operators and minigrad's ops. It is given raw arrays in a plain
    backward pass, and Tensors when the gradient must be differentiable itself.
    """

    def __init__(self, function: Callable[..., Any], formula: str | None = None) -> None:
        self.function = function
        self.parameters = tuple(inspect.signature(function).parameters)
        self.reads = tuple(name for name in self.parameters if name not in ("g", "position"))
        # The number of its parameters, if they are `g` and then saved values.
        self.takes = len(self.parameters) if self.parameters == ("g", *self.reads) else None
        self.formula = formula or f"rule({', '.join(f'{{{name}}}' for name in self.parameters)})"


class Op:
    """A declared op. What can be known before its first call is worked out here, once."""

    function: Callable[..., Any]  # what users call

    def __init__(
        self,
        forward: Callable[..., Any],
        rules: dict[str, Rule],
        samples: Sequence[Sample] = (),
        promotion: dtypes.Promotion | None = dtypes.promote,
        is_view: bool = False,
        is_contiguous: bool = False,
    ) -> None:
        self.name, self.signature = forward.__name__.strip("_"), inspect.signature(forward)
        self.parameters = names = tuple(self.signature.parameters)
        self.rules, self.samples, self.promotion, self.is_view = rules, samples, promotion, is_view
        self.is_contiguous = is_contiguous
        kinds = [parameter.kind for parameter in self.signature.parameters.values()]
        self.is_variadic = inspect.Parameter.VAR_POSITIONAL in kinds
        self.is_fused = False  # then `forward` returns a pair: see `fused.py`
        # In place of the rules' functions: all gradients at once, from `(node, g, positions)`.
        self.backward: Callable[..., dict[int, Any]] | None = None
        self.forward = forward
        if inspect.Parameter.KEYWORD_ONLY in kinds:
            self.forward = lambda *arguments: forward(**dict(zip(names, arguments, strict=True)))

        # For each name that a rule may read: where it is in (*arguments, out), and if only a shape.
        self.places = {name: (i, False) for i, name in enumerate(names)} | {"out": (-1, False)}
        self.places |= {f"{name}_shape": (i, True) for i, name in enumerate(names)}
        self._check_rules()
        self.rule_at = _by_position([rules.get(name) for name in names])
        reads = [rules[name].reads if name in rules else () for name in names]
        self.saves = _by_position([[(x, *self.places[x]) for x in each] for each in reads])

    def parameter(self, position: int) -> str:
        """The name of an argument."""
        return self.parameters[min(position, len(self.parameters) - 1)]

    def bind(self, arguments: Sequence[Any], keywords: dict[str, Any]) -> tuple[Any, ...]:
        """All arguments by position, the defaults among them."""
        try:
            bound = self.signature.bind(*arguments, **respell(keywords, self.parameters))
        except TypeError as error:
            raise TypeError(f"{self.name}() {error}") from None
        bound.apply_defaults()
        return (*bound.args, *bound.kwargs.values())

    def _check_rules(self) -> None:
        for name, rule in self.rules.items():
            if name not in self.parameters:
                raise TypeError(
                    f"{self.name} has a rule for {name!r}, which is none of its parameters "
                    f"({', '.join(self.parameters)})."
                )
            if not isinstance(rule, Rule):
                raise TypeError(f"wrap {self.name}'s rule for {name} as mg.Rule(lambda g: ...).")
            if unknown := set(rule.reads) - self.places.keys():
                raise TypeError(
                    f"{self.name}'s rule for {name} asks for {', '.join(sorted(unknown))}. "
                    f"A rule may ask for g, {', '.join(sorted(self.places))}."
                )
        if reserved := {"g", "out", "position"}.intersection(self.parameters):
            raise TypeError(f"rename {self.name}'s parameter {reserved.pop()}: rules use the name.")


def _by_position(items: list[Any]) -> dict[int, Any]:
    """The last item also serves all later positions, as for a final `*tensors`."""
    return defaultdict(lambda: items[-1], enumerate(items))


def respell(keywords: dict[str, Any], parameters: Container[str]) -> dict[str, Any]:
    """Accept NumPy's `axis` and `keepdims`, as PyTorch does, and its names for the operands."""
    ours = {"axis": "dim", "keepdims": "keepdim", "input": "a", "other": "b"}
    return {
        ours[name] if ours.get(name) in parameters and name not in parameters else name: value
        for name, value in keywords.items()
    }
