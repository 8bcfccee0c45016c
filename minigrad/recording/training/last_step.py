"""Keep enough of every step to sample it afterwards, should it turn out to be the last.

By then the loop may have cleared the gradients, or begun another step. So we hold on to each step's
gradient arrays until the next step is done, which costs no arithmetic. Only a loop that writes over
them, as `grad.zero_()` does, has them copied.
"""

from operator import attrgetter
from typing import NamedTuple

from minigrad.engine import Tensor
from minigrad.engine.graph import Version
from minigrad.recording.training.model import WatchedModel, WatchedParameter
from minigrad.runtime import backend
from minigrad.runtime.backend import Array
from minigrad.runtime.provenance import next_id

_WRITTEN_AT = attrgetter("written_at")

Gradients = dict[WatchedParameter, Array | None]


class _Held(NamedTuple):
    step: int
    gradients: Gradients
    versions: list[Version]  # of the arrays that are not copies
    time: int  # on the engine's clock

    def is_overwritten(self) -> bool:
        return max(map(_WRITTEN_AT, self.versions), default=0) > self.time


class LastStep:
    """The gradients of the latest step that was completed."""

    def __init__(self, model: WatchedModel) -> None:
        self._parameters = [parameter for layer in model.layers for parameter in layer.parameters]
        self._tensors = [p.source for p in self._parameters if isinstance(p.source, Tensor)]
        self._must_copy = False
        self.forget()

    def forget(self) -> None:
        self._begun = self._done = _Held(0, {}, [], 0)
        self._done_at = 0

    def hold(self, step: int) -> None:
        """Keep the present gradient arrays, for an update that is about to begin."""
        gradients: Gradients = dict.fromkeys(self._parameters)
        versions = []
        for parameter in self._parameters:
            if isinstance(parameter.source, list):
                gradients[parameter] = parameter.gradient()
            elif (grad := parameter.source._grad) is not None:
                gradients[parameter] = grad.array
                versions.append(grad._version)
        if self._must_copy:
            gradients, versions = {p: _copy(array) for p, array in gradients.items()}, []
        self._begun = _Held(step, gradients, versions, next_id())

    def before_update(self, step: int, is_sampled: bool, own: list[WatchedParameter]) -> None:
        """In a later turn of the same step, only the optimizer's `own` gradients are news."""
        self._must_copy = self._must_copy or self._done.is_overwritten()
        self.hold(step)
        gradients = {} if is_sampled else self._begun.gradients
        if self._done.step == step:
            earlier = self.gradients(step).items() if gradients else ()
            gradients = {p: gradients[p] if p in own else array for p, array in earlier}
        self._begun = self._begun._replace(gradients=gradients)

    def after_step(self) -> None:
        self._done, self._done_at = self._begun, next_id()

    def gradients(self, step: int) -> Gradients:
        """Those of `step`, or nothing if they are lost."""
        is_intact = self._done.step == step and not self._done.is_overwritten()
        return self._done.gradients if is_intact else {}

    def has_weights(self) -> bool:
        """Whether the weights are as that step left them, and no other update has begun."""
        is_written = any(x._version.written_at > self._done_at for x in self._tensors)
        return self._begun is self._done and not is_written


def _copy(array: Array | None) -> Array | None:
    return None if array is None else backend.run(backend.device_of(array), array.copy)
