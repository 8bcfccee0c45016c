"""Read a model's output as scores, and choose the number whose gradient flows back."""

import operator
from collections.abc import Callable, Sized
from typing import Any, TypeAlias

import numpy as np

from minigrad.engine import Tensor
from minigrad.runtime.errors import DTypeError
from minigrad.views.explore.arrays import encoded, form_of
from minigrad.views.explore.trace import Activation, leaves

Target: TypeAlias = int | Callable[[Any], Tensor] | None

MAX_CHOICES = 1000


class Prediction:
    """The output as a row of scores for each position. Of maps, all the elements are one row."""

    def __init__(self, output: Activation, target: Target, position: int | None) -> None:
        kind, (_, rows, _) = form_of(output.value.shape)
        self._are_maps = kind == "maps"
        self._table = output.value.reshape(1 if self._are_maps else rows, -1)
        self.position = len(self._table) - 1 if position is None else position
        self.scores = self._table[self.position].astype(np.float64)
        self.ranking = np.argsort(-self.scores, kind="stable")
        self._function = target if callable(target) else None
        self.index = None if callable(target) else self._checked(target)
        is_plain = self._are_maps or output.op == "sigmoid" or len(self.scores) == 1
        self.reading = "plain" if is_plain else "softmax" if output.op == "softmax" else "scores"

    def _checked(self, target: Any) -> int:
        if target is None:
            return int(self.ranking[0])
        if not hasattr(target, "__index__") or not 0 <= operator.index(target) < len(self.scores):
            raise ValueError(
                f"target must be an index from 0 to {len(self.scores) - 1}, or a function from "
                f"the output to one number, and not {target!r}."
            )
        return operator.index(target)

    def goal(self, output: Any) -> Tensor:
        """The number to differentiate: a score as the model gives it, before any softmax here."""
        if self._function is None:
            scores = next(leaves(output, Tensor)).reshape(self._table.shape)
            return scores[self.position, self.index]
        number = self._function(output)
        if not isinstance(number, Tensor) or number.numel() != 1:
            raise DTypeError(
                "the target function must return a tensor of one number, without .item(), and it "
                f"returned a {type(number).__name__} {getattr(number, 'shape', '')}".strip()
                + "."
            )
        return number

    def describe(self, labels: Any, tokenizer: Any) -> dict[str, Any]:
        """For the browser, which applies the temperature and the softmax itself."""
        count = len(self.scores)
        if labels is not None and not self._are_maps and len(labels) != count:
            raise ValueError(f"labels has {len(labels)} names, and the model gives {count} scores.")
        are_tokens = labels is None and isinstance(tokenizer, Sized) and len(tokenizer) == count

        def label(i: int) -> str:
            if self._are_maps:
                return f"element {i}"
            return tokenizer.decode([i]) if are_tokens else str(i if labels is None else labels[i])

        best = self.ranking[: 1 if self._are_maps else MAX_CHOICES].tolist()
        chosen = dict.fromkeys(best if self.index is None else [*best, self.index])
        return {
            "scores": None if self._are_maps else encoded(self.scores),
            "choices": [[i, label(i)] for i in chosen],
            "target": self.index,
            "position": self.position,
            "positions": len(self._table),
            "reading": self.reading,
            "are_tokens": are_tokens,
        }

    def shown(self) -> Any:
        """The probabilities, or else the outputs as they are."""
        if self.reading != "scores":
            return self.scores
        with np.errstate(all="ignore"):
            weights = np.exp(self.scores - self.scores.max())
            return weights / weights.sum()
