"""Schedulers change an optimizer's learning rate as training goes on.

Call `scheduler.step()` after `optimizer.step()`: once an epoch, or for `OneCycleLR` once a batch.
"""

import copy
import math
import types
import warnings
from collections.abc import Callable, Sequence
from typing import Any, Literal, SupportsFloat

from minigrad.optim.optimizer import Group, Optimizer
from minigrad.runtime import pytorch_names

__all__ = [
    "CosineAnnealingLR",
    "ExponentialLR",
    "LRScheduler",
    "LambdaLR",
    "OneCycleLR",
    "ReduceLROnPlateau",
    "StepLR",
]


class LRScheduler:
    """The base of all schedulers. To write your own, give it a `get_lr`.

    `last_epoch` counts the calls of `step`, and `base_lrs` holds each group's first rate.
    """

    _overwritten: Sequence[Group] = ()  # loaded options, which making this scheduler has changed

    def __init__(self, optimizer: Optimizer, last_epoch: int = -1) -> None:
        for group in _groups_of(optimizer):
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


_LRScheduler = LRScheduler  # the name that older PyTorch code subclasses


# The next three change the present rate, so they combine with each other and with changes by hand.


class StepLR(LRScheduler):
    """Multiply the rate by `gamma` every `step_size` epochs."""

    def __init__(
        self, optimizer: Optimizer, step_size: int, gamma: float = 0.1, last_epoch: int = -1
    ) -> None:
        self.step_size = _positive("step_size", step_size)
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        is_due = self.last_epoch > 0 and self.last_epoch % self.step_size == 0
        return [rate * self.gamma if is_due else rate for rate in self._rates()]


class ExponentialLR(LRScheduler):
    """Multiply the rate by `gamma` every epoch."""

    def __init__(self, optimizer: Optimizer, gamma: float, last_epoch: int = -1) -> None:
        self.gamma = gamma
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        is_due = self._step_count > 1
        return [rate * self.gamma if is_due else rate for rate in self._rates()]


class CosineAnnealingLR(LRScheduler):
    """Lower the rate to `eta_min` over `T_max` epochs, along half a cosine wave.

    From Loshchilov and Hutter (2017), without the restarts. After `T_max`, the wave rises again.
    """

    def __init__(
        self, optimizer: Optimizer, T_max: int, eta_min: float = 0.0, last_epoch: int = -1
    ) -> None:
        self.T_max = _positive("T_max", T_max)
        self.eta_min = eta_min
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        if self._step_count == 1:
            return self._rates()
        before = _cosine(1, 0, (self.last_epoch - 1) / self.T_max)
        now = _cosine(1, 0, self.last_epoch / self.T_max)
        if before == 0:  # no factor leads up from the very bottom
            pairs = zip(self._rates(), self.base_lrs, strict=True)
            return [rate + (base - self.eta_min) * now for rate, base in pairs]
        return [self.eta_min + (rate - self.eta_min) * now / before for rate in self._rates()]


class LambdaLR(LRScheduler):
    """Set the rate to the first rate times `lr_lambda(epoch)`."""

    def __init__(
        self,
        optimizer: Optimizer,
        lr_lambda: Callable[[int], float] | Sequence[Callable[[int], float]],
        last_epoch: int = -1,
    ) -> None:
        self.lr_lambdas = _for_each_group("lr_lambda", lr_lambda, optimizer)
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


class OneCycleLR(LRScheduler):
    """Warm the rate up to `max_lr` and then lower it to almost nothing. Step it every batch.

    From Smith and Topin (2019). The momentum, or Adam's first beta, moves the opposite way.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        max_lr: float | Sequence[float],
        total_steps: int | None = None,
        epochs: int | None = None,
        steps_per_epoch: int | None = None,
        pct_start: float = 0.3,
        anneal_strategy: Literal["cos", "linear"] = "cos",
        cycle_momentum: bool = True,
        base_momentum: float | Sequence[float] = 0.85,
        max_momentum: float | Sequence[float] = 0.95,
        div_factor: float = 25.0,
        final_div_factor: float = 1e4,
        three_phase: bool = False,
        last_epoch: int = -1,
    ) -> None:
        groups = _groups_of(optimizer)
        if total_steps is None:
            if epochs is None or steps_per_epoch is None:
                raise ValueError("OneCycleLR needs total_steps, or epochs and steps_per_epoch.")
            total_steps = _positive("epochs", epochs) * steps_per_epoch
        if not 0 <= pct_start <= 1:
            raise ValueError(f"pct_start is a share between 0 and 1, not {pct_start}.")
        if cycle_momentum and optimizer.defaults.keys().isdisjoint(("momentum", "betas")):
            name = type(optimizer).__name__
            raise ValueError(f"{name} has no momentum to cycle. Pass cycle_momentum=False.")
        self.total_steps = _positive("the number of steps", total_steps)
        self.cycle_momentum = cycle_momentum
        self._anneal_func_type = _one_of("anneal_strategy", anneal_strategy, "cos", "linear")

        # The schedule joins these corners: a step, and the group's keys for rate and momentum.
        self._corners = [(0.0, "initial_lr", "max_momentum")]
        self._corners.append((pct_start * total_steps - 1, "max_lr", "base_momentum"))
        if three_phase:
            self._corners.append((2 * pct_start * total_steps - 2, "initial_lr", "max_momentum"))
        self._corners.append((total_steps - 1, "min_lr", "max_momentum"))

        peaks = _for_each_group("max_lr", max_lr, optimizer)
        lows = _for_each_group("base_momentum", base_momentum, optimizer)
        highs = _for_each_group("max_momentum", max_momentum, optimizer)
        if last_epoch == -1:
            for group, peak, low, high in zip(groups, peaks, lows, highs, strict=True):
                first = peak / div_factor
                group.update(initial_lr=first, max_lr=peak, min_lr=first / final_div_factor)
                if cycle_momentum:
                    group.update(base_momentum=low, max_momentum=high)
        super().__init__(optimizer, last_epoch)

    def get_lr(self) -> list[float]:
        if self.last_epoch > self.total_steps:
            raise ValueError(
                f"OneCycleLR was planned for {self.total_steps} steps, and this is step "
                f"{self.last_epoch}. To train on, make a new scheduler."
            )
        corners = self._corners
        while len(corners) > 2 and self.last_epoch > corners[1][0]:
            corners = corners[1:]
        (start, from_lr, from_momentum), (end, to_lr, to_momentum) = corners[:2]
        progress = (self.last_epoch - start) / (end - start) if end != start else 1
        blend = _cosine if self._anneal_func_type == "cos" else _linear

        groups = self.optimizer.param_groups
        for group in groups if self.cycle_momentum else ():
            momentum = blend(group[from_momentum], group[to_momentum], progress)
            if "betas" in self.optimizer.defaults:
                group["betas"] = (momentum, *group["betas"][1:])
            else:
                group["momentum"] = momentum
        return [blend(group[from_lr], group[to_lr], progress) for group in groups]


class ReduceLROnPlateau(LRScheduler):
    """Multiply the rate by `factor` when a metric has not improved for over `patience` epochs.

    Call `step(validation_loss)`. For a metric that should rise, pass `mode="max"`.
    """

    def __init__(
        self,
        optimizer: Optimizer,
        mode: Literal["min", "max"] = "min",
        factor: float = 0.1,
        patience: int = 10,
        threshold: float = 1e-4,
        threshold_mode: Literal["rel", "abs"] = "rel",
        cooldown: int = 0,
        min_lr: float | Sequence[float] = 0,
        eps: float = 1e-8,
    ) -> None:
        if not factor < 1:
            raise ValueError(f"factor must be below 1 to reduce the rate, not {factor}.")
        self.min_lrs = _for_each_group("min_lr", min_lr, optimizer)
        self.default_min_lr = None if isinstance(min_lr, Sequence) else min_lr
        self.mode = _one_of("mode", mode, "min", "max")
        self.threshold_mode = _one_of("threshold_mode", threshold_mode, "rel", "abs")
        self.optimizer, self.factor, self.patience = optimizer, factor, patience
        self.threshold, self.cooldown, self.eps = threshold, cooldown, eps
        self.best = math.inf if mode == "min" else -math.inf
        self.last_epoch = self.num_bad_epochs = self.cooldown_counter = 0
        self._last_lr = self._rates()

    def step(self, metrics: SupportsFloat) -> None:
        """Note this epoch's metric, and lower the rates if patience has run out."""
        current = float(metrics)
        self.last_epoch += 1
        if self._is_better(current):
            self.best, self.num_bad_epochs = current, 0
        else:
            self.num_bad_epochs += 1
        if self.cooldown_counter > 0:
            self.cooldown_counter -= 1
            self.num_bad_epochs = 0
        rates = self._rates()
        if self.num_bad_epochs > self.patience:
            rates = self._reduced(rates)
            self.cooldown_counter, self.num_bad_epochs = self.cooldown, 0
        self._set_rates(rates)

    def _is_better(self, current: float) -> bool:
        margin = self.threshold if self.mode == "max" else -self.threshold
        bar = self.best * (1 + margin) if self.threshold_mode == "rel" else self.best + margin
        return current > bar if self.mode == "max" else current < bar

    def _reduced(self, rates: list[float]) -> list[float]:
        if len(self.min_lrs) != len(rates):  # a group was added
            min_lr = self.min_lrs if self.default_min_lr is None else self.default_min_lr
            self.min_lrs = _for_each_group("min_lr", min_lr, self.optimizer)
        reduced = []
        for rate, least in zip(rates, self.min_lrs, strict=True):
            lower = max(rate * self.factor, least)
            reduced.append(lower if rate - lower > self.eps else rate)
        return reduced


def _cosine(start: float, end: float, progress: float) -> float:
    return end + (start - end) * (1 + math.cos(math.pi * progress)) / 2


def _linear(start: float, end: float, progress: float) -> float:
    return start + (end - start) * progress


def _groups_of(optimizer: Optimizer) -> list[Group]:
    if not isinstance(optimizer, Optimizer):
        raise TypeError(f"a scheduler takes an optimizer first, not a {type(optimizer).__name__}.")
    return optimizer.param_groups


def _for_each_group(name: str, option: Any, optimizer: Optimizer) -> list[Any]:
    count = len(_groups_of(optimizer))
    if not isinstance(option, list | tuple):
        return [option] * count
    if len(option) != count:
        raise ValueError(f"{name} has {len(option)} entries for {count} parameter groups.")
    return list(option)


def _positive(name: str, count: int) -> int:
    if not count > 0:
        raise ValueError(f"{name} must be above 0, not {count}.")
    return count


def _one_of(name: str, given: str, *choices: str) -> str:
    if given not in choices:
        raise ValueError(f"{name} must be {' or '.join(map(repr, choices))}, not {given!r}.")
    return given


__getattr__ = pytorch_names.module_getattr("torch.optim.lr_scheduler")
