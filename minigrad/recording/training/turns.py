"""Several optimizers, which take turns within one step, as a GAN's two do.

A step is complete when each has had its turn, or else when one of them comes round again. Each
turn is measured alone, because the generator's pass spoils the discriminator's gradients.
"""

from collections.abc import Sequence

from minigrad.recording.training.measure import total
from minigrad.recording.training.model import WatchedModel, WatchedOptimizer
from minigrad.recording.training.records import MAX_PICTURES, StepSample
from minigrad.runtime.backend import Array


class Turns:
    """The step in progress: who has had a turn, and the loss that each is about to use."""

    def __init__(self, model: WatchedModel) -> None:
        self._model = model
        self.taken: list[WatchedOptimizer] = []
        self.sample: StepSample | None = None  # of those turns, if the step is being sampled
        self.losses: dict[WatchedOptimizer, Array | float] = {}  # summed over the passes
        self._outdated: set[WatchedOptimizer] = set()  # some optimizer has stepped since

    @property
    def is_complete(self) -> bool:
        return len(self.taken) == len(self._model.optimizers)

    def before_pass(self, reached: Sequence[WatchedOptimizer]) -> bool:
        """Forget the earlier passes that no longer count, and say if any were thrown away."""
        cleared = [x for x in reached if x in self.losses and not x.has_gradients()]
        for each in reached:
            if each in cleared or each in self._outdated:
                self.losses.pop(each, None)
                self._outdated.discard(each)
        return bool(cleared)

    def after_pass(self, reached: Sequence[WatchedOptimizer], loss: Array | float) -> None:
        for each in reached:
            self.losses[each] = total([self.losses[each], loss]) if each in self.losses else loss

    def take(self, optimizer: WatchedOptimizer) -> Array | float | None:
        """Count its turn, and give the loss that it used."""
        self.taken.append(optimizer)
        loss = self.losses.pop(optimizer, None)
        self._outdated = set(self.losses)
        return loss

    def add_sample(self, turn: StepSample) -> None:
        """The first turn gives all that it saw. Later ones correct their own parameters."""
        if (sample := self.sample) is None:
            self.sample = turn
            return
        own = {parameter.name for parameter in self.taken[-1].parameters}
        for part in ("sizes", "weights", "gradients", "updates"):
            getattr(sample, part).update({k: x for k, x in getattr(turn, part).items() if k in own})
        sample.surprise = max(sample.surprise, turn.surprise)
        sample.activations = turn.activations | sample.activations
        sample.through_time = sample.through_time or turn.through_time
        pictured = {picture.layer for picture in sample.pictures}
        others = [picture for picture in turn.pictures if picture.layer not in pictured]
        sample.pictures = [*sample.pictures, *others][:MAX_PICTURES]
        graphs = [graph for graph in (sample.graph, turn.graph) if graph]
        sample.graph = max(graphs, key=lambda graph: len(graph.sizes), default=None)

    def end_step(self) -> StepSample | None:
        sample, self.sample, self.taken = self.sample, None, []
        return sample
