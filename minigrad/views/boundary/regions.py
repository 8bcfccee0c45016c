"""Evaluate a classifier of 2-d points on a grid over the plane."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

from minigrad.engine import Tensor
from minigrad.engine.tensor import tensors_in
from minigrad.nn import Module
from minigrad.ops.creation import as_tensor, tensor
from minigrad.runtime import backend, dtypes
from minigrad.runtime.grad_mode import no_grad
from minigrad.runtime.observers import Observer
from minigrad.views.boundary.threshold import PROBABILITY, Evidence, evidence_of, sigmoid
from minigrad.views.common.trial import trial
from minigrad.views.race.racing import Range

GRID = 64  # cells along each side
MAX_CLASSES = 8
MAX_POINTS = 1500  # of more, this many are drawn and scored


@dataclass
class Frame:
    """A model's outputs at one step: a row for each cell, and then for each point."""

    step: int
    outputs: NDArray[np.float64]
    is_finite: bool
    evidence: Evidence | None  # for a single output


@dataclass
class Regions:
    """The likeliest class in each cell, and its margin over the next (0 to 255). Rows go upward."""

    step: int
    accuracy: float
    classes: NDArray[np.uint8]
    margins: NDArray[np.uint8]
    is_finite: bool
    threshold: float | None  # for a single output


class Plane:
    """Labelled points, and a grid around them on which to try a model."""

    def __init__(self, model: Callable[[Tensor], Tensor], x: Any, y: Any) -> None:
        inputs = as_tensor(x).detach()
        points, labels = _on_host(inputs), _on_host(as_tensor(y)).reshape(-1)
        _check(points, labels)
        chosen = np.linspace(0, len(points) - 1, min(len(points), MAX_POINTS)).astype(int)
        self.points = points[chosen].astype(np.float64)
        self.labels = np.maximum(labels[chosen], 0).astype(int)  # -1 and 1 become 0 and 1
        self.xlim, self.ylim = (_around(column) for column in self.points.T)
        self._model = model

        centres = [np.linspace(*limits, 2 * GRID + 1)[1::2] for limits in (self.xlim, self.ylim)]
        cells = np.stack(np.meshgrid(*centres), axis=-1).reshape(-1, 2)
        like = next(model.parameters(), inputs) if isinstance(model, Module) else inputs
        dtype = like.dtype if like.dtype.kind == "f" else dtypes.float32
        self._inputs = tensor(np.vstack([cells, self.points]), dtype=dtype, device=like.device)

    def frame(self, step: int) -> Frame:
        """The model's outputs now. This changes nothing in it."""
        last_op = _LastOp()
        with trial(last_op, evaluating=True), no_grad():
            outputs = _on_host(self._model(self._inputs)).astype(np.float64)
        count = len(self._inputs)
        if outputs.shape[:1] != (count,) or outputs.ndim > 2 or outputs.size > count * MAX_CLASSES:
            raise ValueError(
                f"for {count} points the model must give {count} rows of 1 to {MAX_CLASSES} "
                f"scores, but it gave the shape {outputs.shape}."
            )
        is_finite, evidence = bool(np.isfinite(outputs).all()), None
        if is_finite and outputs.size == count:
            evidence = evidence_of(outputs.reshape(-1), self.labels, last_op.name)
        return Frame(step, outputs.reshape(count, -1), is_finite, evidence)

    def regions(self, frame: Frame, threshold: float | None) -> Regions:
        """The classes that a frame's outputs stand for. A single one is split at `threshold`."""
        outputs = np.nan_to_num(frame.outputs, posinf=1e300, neginf=-1e300)
        if threshold is None:
            classes, probs = outputs.argmax(axis=1), np.sort(_probabilities(outputs), axis=1)
            margins = probs[:, -1] - probs[:, -2]
        else:
            single = outputs[:, 0]
            prob = single.clip(0, 1) if threshold == PROBABILITY else sigmoid(single - threshold)
            classes, margins = single > threshold, np.abs(2 * prob - 1)
        cells = slice(GRID * GRID)
        return Regions(
            frame.step,
            accuracy=float(np.mean(classes[cells.stop :] == self.labels)),
            classes=classes[cells].astype(np.uint8).reshape(GRID, GRID),
            margins=np.rint(255 * margins[cells]).astype(np.uint8).reshape(GRID, GRID),
            is_finite=frame.is_finite,
            threshold=threshold,
        )


def _probabilities(scores: NDArray[np.float64]) -> NDArray[np.float64]:
    """A row of class probabilities for each point, from logits or from probabilities."""
    if scores.min() >= 0 and np.allclose(scores.sum(axis=1), 1):
        return scores
    exps = np.exp(scores - scores.max(axis=1, keepdims=True))
    return exps / exps.sum(axis=1, keepdims=True)


class _LastOp(Observer):
    """Notes the op that made the model's output."""

    name = ""

    def on_op(self, name: str, arguments: Any, output: Any) -> None:
        results = {x._version for x in tensors_in([output])}
        if results.isdisjoint(x._version for x in tensors_in(arguments)):  # it is not just a view
            self.name = name


def _on_host(numbers: Tensor) -> NDArray[Any]:
    return backend.to_host(numbers.array, settle=False)


def _check(points: NDArray[Any], labels: NDArray[Any]) -> None:
    if points.ndim != 2 or points.shape[1] != 2 or not len(points):
        raise ValueError(f"x holds points in a plane, so its shape is (N, 2), not {points.shape}.")
    if not np.isfinite(points).all():
        raise ValueError("x has a NaN or an infinity, which has no place in the plane.")
    if len(labels) != len(points):
        raise ValueError(f"y needs one class for each of {len(points)} points, not {len(labels)}.")
    found = set(np.unique(labels).tolist())
    if not (found <= set(range(MAX_CLASSES)) or found <= {-1, 1}):
        raise ValueError(
            f"classes are 0 to {MAX_CLASSES - 1}, or -1 and 1, but y has {sorted(found)[-10:]}."
        )


def _around(values: NDArray[np.float64]) -> Range:
    room = 0.12 * float(np.ptp(values)) or 1.0
    return float(values.min()) - room, float(values.max()) + room
