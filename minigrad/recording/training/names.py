"""What the user's code calls the tensors and modules in a list that it gave to `watch`.

The best name is a variable, such as `W1`, in the function that calls `watch` or in one that led
there. Next comes an attribute, such as `layers[0].weight`, and then a place, such as `params[2]`.
"""

from collections import deque
from collections.abc import Iterator
from itertools import islice
from types import FrameType, SimpleNamespace
from typing import Any

from minigrad.engine import Tensor
from minigrad.nn import Module
from minigrad.optim import Optimizer
from minigrad.runtime import provenance

MAX_DEPTH = 4  # of attributes and indices
MAX_MEMBERS = 1000  # that are looked at in one list or dict
MAX_VISITS = 50_000
# `for p in parameters:` leaves `p` behind, as a second name for the last of them.
LOOP_VARIABLES = ("p", "param", "parameter")


def names_of(members: list[Any]) -> list[str]:
    """A name for each member. One that no variable refers to is numbered, as `#2`."""
    wanted = {id(member) for member in members if isinstance(member, Tensor | Module | Optimizer)}
    best: dict[int, str] = {}
    for name, value in islice(_reachable(provenance.user_frame()), MAX_VISITS if wanted else 0):
        if id(value) in wanted:
            best[id(value)] = min(best.get(id(value), name), name, key=_rank)
            if len(best) == len(wanted) and not any(map(_rank, best.values())):
                break
    labels = [member.label if isinstance(member, Tensor) else None for member in members]
    return [label or best.get(id(members[i]), f"#{i}") for i, label in enumerate(labels)]


def _rank(name: str) -> int:
    """Lower is better."""
    return 2 if name in LOOP_VARIABLES else 1 if name.endswith("]") and name[-2].isdigit() else 0


def _reachable(frame: FrameType) -> Iterator[tuple[str, Any]]:
    """The user's variables and what they hold, each with its path, the shortest first."""
    scopes, outer = [frame.f_locals, frame.f_globals], frame
    while outer.f_back and outer.f_code.co_name != "<module>":  # no further than a script or a cell
        outer = outer.f_back
        scopes.append(outer.f_locals)
    variables = [pair for scope in scopes for pair in list(scope.items()) if _is_public(pair[0])]
    yield from variables
    waiting, seen = deque((name, value, 1) for name, value in variables), set[int]()
    while waiting:
        path, holder, depth = waiting.popleft()
        if id(holder) not in seen and depth <= MAX_DEPTH:
            seen.add(id(holder))
            for suffix, value in _parts(holder, frame.f_globals.get("__name__")):
                yield path + suffix, value
                waiting.append((path + suffix, value, depth + 1))


def _parts(holder: Any, user_module: object) -> list[tuple[str, Any]]:
    """What a container or a model holds. Other libraries' objects are left unopened."""
    kind = type(holder)
    if issubclass(kind, Module):
        return [
            (f".{name}", x) for name, x in (*holder.named_parameters(), *holder.named_children())
        ]
    if issubclass(kind, list | tuple):
        return [(f"[{i}]", x) for i, x in enumerate(holder[:MAX_MEMBERS])]
    if issubclass(kind, dict):
        items = list(islice(holder.items(), MAX_MEMBERS))
        return [(f"[{key!r}]", x) for key, x in items if isinstance(key, str | int)]
    if kind.__module__ == user_module or kind is SimpleNamespace or hasattr(kind, "parameters"):
        attributes = vars(holder) if kind.__dictoffset__ else {}
        return [(f".{name}", x) for name, x in attributes.items() if _is_public(name)]
    return []


def _is_public(name: object) -> bool:
    """IPython keeps the results of cells in `Out`, and under names such as `_3`."""
    return (
        isinstance(name, str) and name.isidentifier() and not name.startswith("_") and name != "Out"
    )
