"""Schedules of your own: from a function, or from other schedulers."""

import types
from collections.abc import Callable, Sequence
from typing import Any

from minigrad.optim.lr_scheduler.base import (
    LRScheduler,
    for_each_group,
)
from minigrad.optim.lr_scheduler.plateau import ReduceLROnPlateau
from minigrad.optim.optimizer import Optimizer


class LambdaLR(LRScheduler):
    """Set the rate to the first rate times `lr_lambda(epoch)`."""

    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        self.lr_lambdas = for_each_group("lr_lambda", lr_lambda, optimizer)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        pairs = zip(self.base_lrs, self.lr_lambdas, strict=True)
        return [base * factor(self.last_epoch) for base, factor in pairs]

    def state_dict(self) -> dict[str, Any]:
        """A function is code, and is not saved. Of a callable object, the attributes are."""
        attributes = [
            None
            if isinstance(factor, types.FunctionType)
            else dict(getattr(factor, "__dict__", {}))
            for factor in self.lr_lambdas
        ]
        return super().state_dict() | {"lr_lambdas": attributes}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        factors = self.lr_lambdas
        super().load_state_dict(state_dict)
        saved, self.lr_lambdas = self.lr_lambdas, factors
        for factor, attributes in zip(factors, saved, strict=True):
            if attributes:
                vars(factor).update(attributes)


class MultiplicativeLR(LambdaLR):
    """Multiply the rate by `lr_lambda(epoch)` every epoch."""

    def get_lr(self) -> list[float]:
        if self._step_count == 1:
            return self._rates()
        pairs = zip(self._rates(), self.lr_lambdas, strict=True)
        return [rate * factor(self.last_epoch) for rate, factor in pairs]


class _Combination(LRScheduler):
    def __init__(self, optimizer: Optimizer | None, schedulers: Sequence[LRScheduler]) -> None:
        if not schedulers or any(isinstance(each, ReduceLROnPlateau) for each in schedulers):
            raise ValueError("combine one or more schedulers, of which none is ReduceLROnPlateau.")
        self.optimizer, self._schedulers = optimizer or schedulers[0].optimizer, list(schedulers)
        if any(each.optimizer is not self.optimizer for each in schedulers):
            raise ValueError("the schedulers must all belong to one optimizer.")
        self._last_lr = self._rates()

    def state_dict(self) -> dict[str, Any]:
        return super().state_dict() | {"_schedulers": [x.state_dict() for x in self._schedulers]}

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        saved = state_dict.get("_schedulers", [])
        if len(saved) != len(self._schedulers):
            raise ValueError(f"the state_dict is not of {len(self._schedulers)} schedulers.")
        super().load_state_dict({key: x for key, x in state_dict.items() if key != "_schedulers"})
        for scheduler, own in reversed([*zip(self._schedulers, saved, strict=True)]):
            scheduler.load_state_dict(own)


class ChainedScheduler(_Combination):
    """Step several schedulers at once."""

    def __init__(
        self, schedulers: Sequence[LRScheduler], optimizer: Optimizer | None = None
    ) -> None:
        super().__init__(optimizer, schedulers)

    def step(self, *unexpected: Any) -> None:
        for scheduler in self._schedulers:
            scheduler.step(*unexpected)
        self._last_lr = self._rates()


class SequentialLR(_Combination):
    """Follow one scheduler after another. At each milestone the next starts from the first rate."""

    def __init__(
        self,
        optimizer: Optimizer,
        schedulers: Sequence[LRScheduler],
        milestones: Sequence[int],
        last_epoch: int = -1,
    ) -> None:
        super().__init__(optimizer, schedulers)
        if len(milestones) != len(schedulers) - 1:
            raise ValueError(f"{len(schedulers)} schedulers need {len(schedulers) - 1} milestones.")
        self._milestones, self.last_epoch = list(milestones), last_epoch + 1
        self._begin(schedulers[0])

    def step(self, *unexpected: Any) -> None:
        self.last_epoch += 1
        scheduler = self._schedulers[sum(self.last_epoch >= each for each in self._milestones)]
        if self.last_epoch in self._milestones:
            self._begin(scheduler)
        else:
            scheduler.step(*unexpected)
            self._last_lr = self._rates()

    def _begin(self, scheduler: LRScheduler) -> None:
        self._set_rates([group["initial_lr"] for group in self.optimizer.param_groups])
        parts = scheduler._schedulers if isinstance(scheduler, ChainedScheduler) else [scheduler]
        for each in parts:
            if isinstance(each, SequentialLR):
                each.last_epoch = 0
                each._begin(each._schedulers[0])
            else:
                each.last_epoch, each._step_count = -1, 0
                each.step()
        self._last_lr = self._rates()
