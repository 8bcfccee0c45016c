"""A pass as the plain data that the browser draws."""

import math
from typing import Any

import numpy as np

from minigrad.engine import Tensor
from minigrad.runtime.backend import Array, Shape
from minigrad.views.common.pictures import holds_images
from minigrad.views.common.plain import to_plain
from minigrad.views.explore.arithmetic import recipe_of, shape_of
from minigrad.views.explore.arrays import Arrays, form_of
from minigrad.views.explore.fields import bounds, receptive_fields
from minigrad.views.explore.passes import Pass
from minigrad.views.explore.sequences import Attention
from minigrad.views.explore.trace import Activation, Call

MAX_UNFOLDED = 16  # boxes open by themselves while that leaves no more cards than this


def is_box(call: Call) -> bool:
    """One of the library's simple layers is one card, whatever its ops."""
    has_layers = any(child.module is not None for child in call.children)
    is_ours = type(call.module).__module__.startswith("minigrad.nn.")
    return has_layers or (len(call.children) > 1 and not is_ours)


def cards_in(box: Call) -> list[Call]:
    def opens(call: Call) -> bool:
        has_failed_itself = not call.has_returned and all(x.has_returned for x in call.children)
        return is_box(call) and not has_failed_itself

    cards = box.children if is_box(box) else [box]  # a model may be a single layer
    while any(map(opens, cards)):
        inner = [x for card in cards for x in (card.children if opens(card) else [card])]
        if len(inner) > MAX_UNFOLDED:
            break
        cards = inner
    return cards


@np.errstate(all="ignore")
def grad_cam(value: Array, gradient: Array) -> Array:
    """Grad-CAM (Selvaraju et al., 2017): the maps, each weighted by its mean gradient, summed."""
    return np.maximum(np.tensordot(gradient.mean((1, 2)), value, 1), 0)


class Scene:
    """`state` is for the browser, and `arrays` answers its questions."""

    def __init__(self, run: Pass, tokens: list[str] | None, with_weights: bool) -> None:
        self.arrays, self._run, self._tokens = Arrays(), run, tokens
        self._places: dict[Activation, int] = {}
        self._records: list[dict[str, Any]] = []
        first = run.inputs[0]
        is_picture = tokens is None and holds_images(first.value.shape)
        self._fields = receptive_fields(first, run.activations) if is_picture else {}
        for x in filter(None, [first, *(card.output for card in cards_in(run.root)[:1])]):
            self._place(x, is_urgent=True)
        self.state: dict[str, Any] = {
            "stamp": self.arrays.stamp,
            "input": self._place(first),
            "output": run.output and self._place(run.output),
            "tokens": tokens,
            "saliency": self._saliency(len(tokens)) if tokens else None,
            "model": self._card(run.root, is_root=True),
            "attention": [*map(self._attention, run.attention)],
            "recurrences": [
                {"name": name, "series": [[label, self._series(x)] for label, x in series.items()]}
                for name, series in run.recurrences
            ],
            "error": run.error and f"{type(run.error).__name__}: {run.error}",
            "error_line": run.error_line,
            "activations": self._records,
        }
        self.state["arrays"] = self.arrays.pack(with_weights)

    def form(self, activation: Activation) -> tuple[str, Shape]:
        return form_of(activation.value.shape, activation in self._fields)

    def _card(self, call: Call, is_root: bool = False) -> dict[str, Any]:
        module = call.module
        return {
            "name": call.name,
            "kind": "" if module is None else type(module).__name__,
            "options": "" if module is None else module.extra_repr(),
            "reads": [*map(self._place, dict.fromkeys(call.reads))],
            "output": call.output and self._place(call.output),
            "has_failed": self._run.error is not None and not call.has_returned,
            "cards": [*map(self._card, cards_in(call))] if is_root or is_box(call) else [],
        }

    def _attention(self, found: Attention) -> dict[str, Any]:
        """As (heads, queries, keys)."""

        def arranged(array: Array) -> Array:
            array = np.atleast_2d(np.moveaxis(array, found.key_axis, -1))
            return array.reshape(-1, *array.shape[-2:])

        weights = Activation(arranged(found.weights.value))
        if found.weights.gradient is not None:
            weights.gradient = arranged(found.weights.gradient)
        return {"name": found.layer, "weights": self._place(weights, True, weights.value.shape)}

    def _series(self, series: Activation) -> int:
        return self._place(series, True, (1, *series.value.shape))

    def _place(self, x: Activation, is_urgent: bool = False, form: Shape = ()) -> int:
        """The activation's index in the state, where it is added if it is new."""
        if x in self._places:
            return self._places[x]
        kind, form = ("maps", form) if form else self.form(x)
        record: dict[str, Any] = {"shape": x.value.shape, "kind": kind, "form": form, "op": x.op}
        self._places[x] = len(self._records)
        self._records.append(record)
        record["value"] = self.arrays.picture(x.value, form, is_urgent)
        if x.gradient is not None:
            record["gradient"] = self.arrays.picture(x.gradient, form, is_urgent)
        if x in self._fields and kind == "maps":
            record["field"] = bounds(self._fields[x])
            if x.gradient is not None and x.op:
                cam = grad_cam(x.value.reshape(form), x.gradient.reshape(form))
                record["cam"] = self.arrays.picture(cam, (1, *cam.shape))
        if recipe := recipe_of(x):
            record["recipe"] = {name: self._operand(part) for name, part in recipe.items()}
        return self._places[x]

    def _operand(self, thing: Any) -> Any:
        if isinstance(thing, Activation | Tensor):
            key = self.arrays.key(thing.value if isinstance(thing, Activation) else thing)
            return {"key": key, "shape": shape_of(thing)}
        if isinstance(thing, list | tuple):
            return [*map(self._operand, thing)]
        thing = thing.item() if isinstance(thing, np.generic) else thing
        return to_plain(thing) if isinstance(thing, int | float | str | None) else str(thing)

    def _saliency(self, count: int) -> list[Any] | None:
        """The length of the gradient of each token's first vector, which is its embedding."""
        for x in self._run.activations:
            has_rows = math.prod(x.value.shape[:-1]) == count
            if x.is_from_input and has_rows and x.gradient is not None:
                rows = x.gradient.reshape(count, -1).astype(np.float64)
                return to_plain(np.linalg.norm(rows, axis=1).tolist())
        return None
