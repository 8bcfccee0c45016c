"""Put a `state_dict` into a module: all of it, or nothing."""

from collections.abc import Mapping
from typing import NamedTuple

from minigrad.engine.tensor import Tensor
from minigrad.runtime.errors import MinigradError
from minigrad.runtime.grad_mode import no_grad

MAX_LISTED = 8


class IncompatibleKeys(NamedTuple):
    """The keys that the module wanted and did not get, and those that it had no use for."""

    missing_keys: list[str]
    unexpected_keys: list[str]

    def __repr__(self) -> str:
        if not self.missing_keys and not self.unexpected_keys:
            return "<All keys matched successfully>"
        return f"IncompatibleKeys(missing_keys={self[0]}, unexpected_keys={self[1]})"


def load(
    model: str, own: Mapping[str, Tensor], given: Mapping[str, Tensor], strict: bool, assign: bool
) -> IncompatibleKeys:
    """Fill the `own` tensors of the model that has this name."""
    if not isinstance(given, Mapping):
        raise TypeError(
            f"load_state_dict takes a dict of tensors, not a {type(given).__name__}. "
            "Pass mg.load(path), or another model's .state_dict()."
        )
    keys = IncompatibleKeys(
        [key for key in own if key not in given], [key for key in given if key not in own]
    )
    shared = [key for key in own if key in given]
    problems = [problem for key in shared if (problem := _mismatch(key, own[key], given[key]))]
    problems = problems[:MAX_LISTED] + (_key_problems(keys, given) if strict else [])
    if problems:
        heading = f"cannot load this state_dict into {model}, which is unchanged:"
        raise MinigradError("\n  ".join([heading, *problems]))
    with no_grad():
        for key in shared:
            if assign:
                own[key].grad, own[key].data = None, given[key].detach()
            else:
                own[key].copy_(given[key])
    return keys


def _mismatch(key: str, own: Tensor, given: object) -> str | None:
    if not isinstance(given, Tensor):
        kind = f"{type(given).__module__}.{type(given).__name__}"
        return f"{key} is a {kind}, not a tensor of minigrad's. Convert it with mg.tensor(...)."
    if given.shape != own.shape:
        return f"size mismatch for {key}: {given.shape} was saved, and the model has {own.shape}."
    return None


def _key_problems(keys: IncompatibleKeys, given: Mapping[str, object]) -> list[str]:
    problems = [
        f"{kind} key(s): {', '.join(map(repr, names[:MAX_LISTED]))}"
        + (f" and {len(names) - MAX_LISTED} more." if len(names) > MAX_LISTED else ".")
        for kind, names in zip(("Missing", "Unexpected"), keys, strict=True)
        if names
    ]
    if not problems:
        return []
    for key, value in given.items():
        if isinstance(value, Mapping) and any(name in value for name in keys.missing_keys):
            return [*problems, f"This is a whole checkpoint. Pass checkpoint[{key!r}]."]
    return [*problems, "Build the model as it was saved, or pass strict=False to load what fits."]
