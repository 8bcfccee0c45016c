"""What every optimizer has: groups of parameters with their options, state, and step hooks."""

import copy
import functools
import weakref
from collections import defaultdict
from collections.abc import Callable, Iterable, Sequence
from typing import Any, TypeAlias

from minigrad.engine import Tensor
from minigrad.runtime import backend
from minigrad.runtime.hooks import Hooks, RemovableHandle
from minigrad.runtime.observers import Observer
from minigrad.runtime.observers import state as thread_state
from minigrad.runtime.provenance import describe, next_id

Group: TypeAlias = dict[str, Any]  # "params", and the options that apply to them
Params: TypeAlias = Iterable[Tensor] | Iterable[Group] | Iterable[tuple[str, Tensor]]
StepHook: TypeAlias = Callable[[Any, tuple[Any, ...], dict[str, Any]], Any]

# Every optimizer, oldest first, so that `minigrad run --watch` finds those of a script.
alive: weakref.WeakValueDictionary[int, "Optimizer"] = weakref.WeakValueDictionary()


class Optimizer:
    """The base of all optimizers. To write your own, give it a `step`.

    `param_groups` is a list of dicts, each with its `"params"` and its options, which may be
    changed between steps. `state[parameter]` is a dict for what must last from step to step.

    >>> class SignDescent(optim.Optimizer):
    ...     def __init__(self, params, lr=0.1):
    ...         super().__init__(params, {"lr": lr})
    ...
    ...     @mg.no_grad()
    ...     def step(self):
    ...         for group in self.param_groups:
    ...             for p in group["params"]:
    ...                 p -= group["lr"] * p.grad.sign()
    >>> w = mg.tensor([1.0, -2.0], requires_grad=True)
    >>> (w * w).sum().backward()
    >>> SignDescent([w]).step()
    >>> w
    tensor([ 0.9000, -1.9000], requires_grad=True)
    """

    _has_stepped = False
    _is_stepping = False
    _loaded_groups: Sequence[Group] = ()  # as they were loaded, until the next step

    def __init__(self, params: Params, defaults: dict[str, Any]) -> None:
        self.defaults = defaults
        self.state: defaultdict[Tensor, dict[str, Any]] = defaultdict(dict)
        self.param_groups: list[Group] = []
        if isinstance(params, Tensor):
            raise TypeError("an optimizer takes a list of tensors. Write [w] rather than w.")
        given = _as_list(params)
        if not given:
            raise ValueError(
                "the optimizer got an empty parameter list. model.parameters() can be read only "
                "once, and finds layers in an nn.ModuleList but not in a plain list."
            )
        for group in given if isinstance(given[0], dict) else [{"params": given}]:
            self.add_param_group(group)
        alive[next_id()] = self

    def __init_subclass__(cls, **keywords: Any) -> None:
        super().__init_subclass__(**keywords)
        if not hasattr(cls.step, "is_announced") and cls.step is not Optimizer.step:
            cls.step = _announced(cls.step)  # type: ignore[method-assign]

    def step(self, closure: Callable[[], Any] | None = None) -> Any:
        """Update every parameter that has a gradient.

        A `closure` computes the loss and its gradients first, and its result is returned.
        """
        raise NotImplementedError(f"{type(self).__name__} needs a step() method.")

    def zero_grad(self, set_to_none: bool = True) -> None:
        """Forget the gradients, which `backward()` would otherwise add to."""
        for parameter in self._parameters():
            if set_to_none or parameter.grad is None:
                parameter.grad = None
            else:
                with backend.using(parameter.device):
                    parameter.grad.detach_()._writable().fill(0)

    def add_param_group(self, param_group: Group) -> None:
        """Optimize more parameters. The options that the group leaves out take the defaults."""
        if not isinstance(param_group, dict) or "params" not in param_group:
            raise TypeError("a parameter group is a dict such as {'params': [w, b], 'lr': 0.1}.")
        members = _as_list(param_group["params"])
        if members and all(isinstance(member, tuple) and len(member) == 2 for member in members):
            param_group["param_names"], members = map(list, zip(*members, strict=True))
        _check_members(members, taken=set(self._parameters()))
        self._check_options(self.defaults | param_group)
        param_group.update(self.defaults | param_group, params=members)
        self.param_groups.append(param_group)

    def _parameters(self) -> list[Tensor]:
        return [parameter for group in self.param_groups for parameter in group["params"]]

    def _check_options(self, group: Group) -> None:
        """Raise if the algorithm cannot run with these options."""

    # Checkpoints

    def state_dict(self) -> dict[str, Any]:
        """The state and the options, with a number in the place of each parameter."""
        numbers = {parameter: i for i, parameter in enumerate(self._parameters())}
        return {
            "state": {
                numbers[key] if isinstance(key, Tensor) else key: kept
                for key, kept in self.state.items()
                if key in numbers or not isinstance(key, Tensor)
            },
            "param_groups": [
                group | {"params": [numbers[parameter] for parameter in group["params"]]}
                for group in self.param_groups
            ],
        }

    def load_state_dict(self, state_dict: dict[str, Any]) -> None:
        """Go on from a copy of what `state_dict` gave. If that does not fit, nothing changes."""
        groups = self._fitting_groups(state_dict)
        numbers = [number for group in groups for number in group["params"]]
        parameters = dict(zip(numbers, self._parameters(), strict=True))
        state = {
            parameters.get(key, key): _copy_for(parameters.get(key), kept)
            for key, kept in state_dict["state"].items()
        }
        self._check_loaded(groups, state)
        self.state = defaultdict(dict, state)
        for ours, theirs in zip(self.param_groups, copy.deepcopy(groups), strict=True):
            ours.update(theirs, params=ours["params"])
        self._loaded_groups = [dict(group) for group in self.param_groups]

    def _fitting_groups(self, state_dict: dict[str, Any]) -> list[Group]:
        try:
            state_dict["state"].items()
            theirs = [len(group["params"]) for group in state_dict["param_groups"]]
        except (KeyError, TypeError, AttributeError, IndexError):
            raise ValueError(
                "this is no state_dict of an optimizer, which has 'state' and 'param_groups'. "
                "If it is a whole checkpoint, pass only the optimizer's part."
            ) from None
        ours = [len(group["params"]) for group in self.param_groups]
        if ours != theirs:
            raise ValueError(
                f"the state_dict is for groups of {theirs} parameters, but this optimizer has "
                f"groups of {ours}. Build the model and the optimizer as they were when saved."
            )
        return state_dict["param_groups"]

    def _check_loaded(self, groups: list[Group], state: dict[Any, Any]) -> None:
        """Raise if the algorithm cannot go on from these options and this state."""

    # Hooks

    def register_step_pre_hook(self, hook: StepHook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` before each step. It may return new arguments."""
        return self._pre_hooks.add(hook)

    def register_step_post_hook(self, hook: StepHook) -> RemovableHandle:
        """Call `hook(optimizer, args, kwargs)` after each step."""
        return self._post_hooks.add(hook)

    @functools.cached_property
    def _pre_hooks(self) -> Hooks:
        return Hooks()

    @functools.cached_property
    def _post_hooks(self) -> Hooks:
        return Hooks()

    def __getstate__(self) -> dict[str, Any]:
        left_behind = ("_pre_hooks", "_post_hooks", "_is_stepping")
        return {name: value for name, value in vars(self).items() if name not in left_behind}

    def __repr__(self) -> str:
        lines = []
        for i, group in enumerate(self.param_groups):
            lines += ["", f"Parameter Group {i}"]
            lines += [f"    {name}: {group[name]}" for name in sorted(group) if name != "params"]
        return f"{type(self).__name__} (" + "\n".join([*lines, ")"])


def _announced(step: Callable[..., Any]) -> Callable[..., Any]:
    """Surround a class's `step` with the hooks, and tell the observers of it."""

    @functools.wraps(step)
    def announced(self: Optimizer, *args: Any, **kwargs: Any) -> Any:
        if self._is_stepping:  # a subclass's step is calling super().step()
            return step(self, *args, **kwargs)
        args = (self, *args)
        for hook in self._pre_hooks:
            args, kwargs = hook(self, args, kwargs) or (args, kwargs)
        try:
            self._is_stepping, self._has_stepped, self._loaded_groups = True, True, ()
            if thread_state.observers:
                result = _observed(step, *args, **kwargs)
            else:
                result = step(*args, **kwargs)
            self._is_stepping = False
        except BaseException:  # not `finally`, which a KeyboardInterrupt could cut short
            self._is_stepping = False
            raise
        for hook in self._post_hooks:
            hook(self, args, kwargs)
        return result

    announced.is_announced = True  # type: ignore[attr-defined]
    return announced


def _observed(step: Callable[..., Any], optimizer: Optimizer, /, *args: Any, **kwargs: Any) -> Any:
    """For observers, a step starts when its gradients are there: after the closure, if any."""
    waiting = list(thread_state.observers)
    if callable(kwargs.get("closure")):
        kwargs["closure"] = functools.partial(_then_start, waiting, optimizer, kwargs["closure"])
    elif args and callable(args[0]) and not hasattr(args[0], "parameters"):  # a model is no closure
        args = (functools.partial(_then_start, waiting, optimizer, args[0]), *args[1:])
    else:
        _start(waiting, optimizer)
    result = step(optimizer, *args, **kwargs)
    if waiting:  # the closure was never called
        _start(waiting, optimizer)
    for observer in thread_state.observers:
        observer.on_step_end(optimizer)
    return result


def _start(waiting: list[Observer], optimizer: Optimizer) -> None:
    while waiting:  # once for each, however often the closure runs
        waiting.pop(0).on_step_start(optimizer)


def _then_start(
    waiting: list[Observer], optimizer: Optimizer, closure: Any, /, *args: Any, **kwargs: Any
) -> Any:
    loss = closure(*args, **kwargs)
    _start(waiting, optimizer)
    return loss


def _as_list(params: Any) -> list[Any]:
    if isinstance(params, Tensor):
        return [params]
    if hasattr(params, "parameters") or callable(params):
        raise TypeError("give the optimizer model.parameters(), with the parentheses.")
    if isinstance(params, set | frozenset):
        raise TypeError("give the parameters as a list: a set's order changes from run to run.")
    if isinstance(params, dict):
        raise TypeError("give a list: [group] for one group, or list(weights.values()).")
    return list(params)


def _check_members(members: list[Any], taken: set[Tensor]) -> None:
    for member in members:
        if not isinstance(member, Tensor):
            raise TypeError(f"an optimizer updates tensors, and this is a {type(member).__name__}.")
        if not member.is_leaf and not member.node.retains_grad:
            raise ValueError(
                f"cannot optimize {describe(member)}: it was computed from other tensors, so it "
                "is no leaf and keeps no .grad. Scale or move it first, and end with "
                ".requires_grad_()."
            )
        if member in taken:
            raise ValueError(f"{describe(member)} is given twice, and would be updated twice.")
        taken.add(member)


def _copy_for(parameter: Tensor | None, kept: Any) -> Any:
    """A copy of saved state, whose tensors have the device and the precision of the parameter."""
    if parameter is not None and isinstance(kept, Tensor):
        dtype = parameter.dtype if kept.is_floating_point() else kept.dtype
        return kept.detach().to(parameter.device, dtype, copy=True)
    if type(kept) is dict:
        copies = {key: _copy_for(parameter, value) for key, value in kept.items()}
        if isinstance(kept.get("step"), Tensor):  # read at every step, which would stall a GPU
            copies["step"] = kept["step"].detach().to("cpu", copy=True)
        return copies
    if type(kept) in (list, tuple):
        return type(kept)(_copy_for(parameter, item) for item in kept)
    return copy.deepcopy(kept)
