"""What every scheduler has: a count of epochs, the first rates, and a state to save."""

import copy
import math
import warnings
from collections.abc import Sequence
from typing import Any

from minigrad.optim.optimizer import Group, Optimizer


class LRScheduler:
    """The base of all schedulers. To write your own, give it a `get_lr`.

    `last_epoch` counts the calls of `step`, and `base_lrs` holds each group's first rate.
    """

    _overwritten: Sequence[Group] = ()  # loaded options, which making this scheduler has changed

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        for group in groups_of(optimizer):
            if last_epoch == -1:
                group.setdefault("initial_lr", group["lr"])
            elif "initial_lr" not in group:
                raise KeyError(
                    "last_epoch resumes a schedule, but the optimizer has no 'initial_lr'. "
                    "Load the optimizer's state_dict first."
                )
        self.optimizer, self._overwritten = optimizer, optimizer._loaded_groups
        self.base_lrs = [float(group["initial_lr"]) for group in optimizer.param_groups]
        self.last_epoch = last_epoch
        self._step_count = 0
        self.step()

    def get_lr(self) -> list[float]:
        """Work out each group's rate for `last_epoch`. To read the rates, use `get_last_lr`."""
        raise NotImplementedError(f"{type(self).__name__} needs a get_lr() method.")

    def get_last_lr(self) -> list[float]:
        """The rate that the scheduler last set, for each group."""
        return self._last_lr

    def step(self, *unexpected: Any) -> None:
        """Move on by one epoch, and set the rates."""
        if unexpected:
            raise TypeError(
                f"{type(self).__name__}.step() takes no argument: it counts the epochs itself. "
                "Only ReduceLROnPlateau takes a loss."
            )
        if self._step_count == 1 and not self.optimizer._has_stepped:
            warnings.warn(
                "scheduler.step() came before optimizer.step(), which skips the schedule's first "
                "rate. Call them in the other order.",
                stacklevel=2,
            )
        self._step_count += 1
        self.last_epoch += 1
        self._set_rates(self.get_lr())

    def state_dict(self) -> dict[str, Any]:
        """Where the schedule stands. The present rate is in the optimizer's `state_dict`."""
        return {
            name: value
            for name, value in vars(self).items()
            if name not in ("optimizer", "_overwritten")
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Go on from what `state_dict` gave. The optimizer may be loaded before or after."""
        public = {name for name in self.state_dict() if not name.startswith("_")}
        if missing := sorted(public - state_dict.keys()):
            raise ValueError(
                f"the state_dict is not from {type(self).__name__}: it has no "
                f"{', '.join(missing)}. Load it into the kind of scheduler that saved it."
            )
        vars(self).update(copy.deepcopy(state_dict))
        if self._overwritten is self.optimizer._loaded_groups:  # no load or step has come since
            for group, loaded in zip(self.optimizer.param_groups, self._overwritten, strict=False):
                group.update(loaded)

    def _rates(self) -> list[float]:
        return [float(group["lr"]) for group in self.optimizer.param_groups]

    def _set_rates(self, rates: Sequence[float]) -> None:
        if len(rates) != len(self.optimizer.param_groups):
            raise ValueError(
                f"the scheduler has {len(rates)} rates for {len(self.optimizer.param_groups)} "
                "parameter groups. Add all groups before making the scheduler."
            )
        self._last_lr = [float(rate) for rate in rates]
        for group, rate in zip(self.optimizer.param_groups, self._last_lr, strict=True):
            group["lr"] = rate


def cosine(start: float, end: float, progress: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2


def linear(start: float, end: float, progress: float) -> float:
    return start + (end - start) * progress


def groups_of(optimizer: Optimizer) -> list[Group]:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"a scheduler takes an optimizer first, not a {type(optimizer).__name__}.")
    return optimizer.param_groups


def for_each_group(name: str, option: Any, optimizer: Optimizer) -> list[Any]:
    count = len(groups_of(optimizer))
    if not isinstance(option, list | tuple):
        return [option] * count
    if len(option) != count:
        raise ValueError(f"{name} has {len(option)} entries for {count} parameter groups.")
    return list(option)


def positive(name: str, count: int) -> int:
    if not count > 0:
        raise ValueError(f"{name} must be above 0, not {count}.")
    return count


def one_of(name: str, given: str, *choices: str) -> str:
    if given not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, not {given!r}.")
    return given
