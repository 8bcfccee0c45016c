"""`mg.explore`: what the user calls, and the answers to the browser's questions."""

import textwrap
from collections.abc import Callable
from typing import Any

from minigrad.datasets.photos import SAMPLE_PHOTOS
from minigrad.nn import Module
from minigrad.runtime.backend import Array
from minigrad.runtime.errors import GraphError
from minigrad.views.common.names import printable
from minigrad.views.common.table import ReportTable
from minigrad.views.common.trial import trial
from minigrad.views.common.view import View
from minigrad.views.explore import still
from minigrad.views.explore.inputs import Inputs
from minigrad.views.explore.passes import Pass
from minigrad.views.explore.prediction import Target
from minigrad.views.explore.scene import Scene, cards_in

MAX_PRINTED = 48  # cards


class Exploration(View):
    """What `explore` returns. It keeps to the call's own input, whatever the browser tries."""

    values: dict[str, Array]
    """Each layer's output as a NumPy array, by its name in `named_modules()`."""
    gradients: dict[str, Array]
    """The target's gradient at each of those outputs that it depends on."""
    attention: list[Array]
    """The attention weights that were found, in order."""
    error: Exception | None
    """What stopped the pass, or None."""

    _entry = "explore/explore.js"
    _formats = (".html", ".png")

    def __init__(self, model: Module, inputs: Inputs, target: Target, labels: Any) -> None:
        self._model, self._inputs, self._target, self._labels = model, inputs, target, labels
        self._pass, self._scene = self._run(None, target, None, with_weights=True)
        self._latest = self._scene
        layers = self._pass.by_layer()
        self.values = {name: x.value for name, x in layers.items()}
        self.gradients = {name: x.gradient for name, x in layers.items() if x.gradient is not None}
        self.attention = [found.weights.value for found in self._pass.attention]
        self.error = self._pass.error

    def _run(
        self, source: Any, target: Target, position: int | None, with_weights: bool
    ) -> tuple[Pass, Scene]:
        inputs = self._inputs.chosen(source)
        tokens, tokenizer = self._inputs.tokens_of(inputs), self._inputs.tokenizer
        run = Pass(self._model, inputs, target, position)
        with trial():
            scene = Scene(run, tokens, with_weights)
        scene.state |= {
            "prediction": run.prediction and run.prediction.describe(self._labels, tokenizer),
            "has_function": callable(self._target),
            "takes_text": tokenizer is not None,
            "photos": self._inputs.prepare and SAMPLE_PHOTOS,
        }
        return run, scene

    def _state(self) -> dict[str, Any]:
        return self._scene.state

    def _answer(self, question: dict[str, Any]) -> Any:
        """A part of an array, or a whole new pass."""
        if "stamp" in question:
            for scene in (self._scene, self._latest):
                if scene.arrays.stamp == question["stamp"]:
                    return scene.arrays.read(question["key"], question["shape"], question["box"])
            raise GraphError("another copy of this view has moved on. Choose the input again.")
        source, target, position = question["source"], question["target"], question["position"]
        if target is None and (callable(self._target) or (source, position) == (None, None)):
            target = self._target
        _, self._latest = self._run(source, target, position, with_weights=False)
        return self._latest.state

    def _verdict(self) -> list[str]:
        if self.error:
            return f"The pass failed. {self._scene.state['error']}".splitlines()
        prediction, told = self._pass.prediction, self._scene.state["prediction"]
        if prediction is None or told["scores"] is None:
            return []
        numbers, style = prediction.shown(), ".3g" if prediction.reading == "plain" else ".1%"
        best = (f"{label!r} {numbers[i]:{style}}" for i, label in told["choices"][:5])
        return [f"Top: {', '.join(best)}"]

    def _title(self) -> str:
        return f"Inside {printable(type(self._model).__name__)}"

    def _cards(self) -> list[tuple[str, str, Any]]:
        """Each card's name, kind and activation."""
        return [("input", "", self._pass.inputs[0])] + [
            (call.name, "" if call.module is None else type(call.module).__name__, call.output)
            for call in cards_in(self._pass.root)[:MAX_PRINTED]
            if call.output or not call.has_returned
        ]

    def __repr__(self) -> str:
        rows = [
            [printable(name), printable(kind), str(x.value.shape) if x else "failed"]
            for name, kind, x in self._cards()
        ]
        table = ReportTable(["layer", "kind", "output"], rows, (), text_columns=3).text()
        return "\n".join([self._title(), table, *self._verdict()])

    def _contents(self, suffix: str) -> bytes:
        cards = [
            (
                f"{kind}[{name}]" if name[0].isdigit() else name,
                str(x.value.shape) if x else "failed",
                x and x.value.reshape(self._scene.form(x)[1]),
            )
            for name, kind, x in self._cards()
        ]
        return still.strip(cards, [x for line in self._verdict() for x in textwrap.wrap(line, 140)])


def explore(
    model: Module,
    *inputs: Any,
    target: Target = None,
    labels: Any = None,
    tokens: Any = None,
    prepare: Callable[..., Any] | None = None,
) -> Exploration:
    """Follow one input through a model, and the gradient of one answer back. Nothing is changed.

    The model runs in evaluation mode, and may be frozen. If the pass fails, the view shows where.

    `target` is the index of a class or token, or a function from the output to one number; by
    default, the top prediction. `labels` names the classes. `tokens` is a list of strings, or a
    tokenizer, which lets you type another text. `prepare` is a function from a Pillow image to the
    input, which lets you choose or draw another picture. With one of those, the input may itself
    be a string or a Pillow image.

    >>> model = nn.Sequential(nn.Conv2d(1, 4, 3), nn.ReLU(), nn.Flatten(), nn.Linear(144, 10))
    >>> view = mg.explore(model, mg.rand(1, 1, 8, 8), target=3)
    >>> view.values["1"].shape, view.gradients["1"].shape, view.error
    ((1, 4, 6, 6), (1, 4, 6, 6), None)
    """
    if not isinstance(model, Module):
        raise TypeError(
            f"explore takes a module and then its input, and got a {type(model).__name__} first. "
            "For the graph of a result, use mg.draw."
        )
    with trial():  # `prepare` may draw random numbers
        given = Inputs(model, inputs, tokens, prepare)
    return Exploration(model, given, target, labels)
