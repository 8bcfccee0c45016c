"""Find what the user calls each Value and tensor, by looking through their live variables."""

import inspect
import itertools
import math
import sys
from collections import deque
from collections.abc import Iterable, Iterator, Sequence
from types import FrameType, FunctionType, ModuleType
from typing import Any

from minigrad.engine import Tensor
from minigrad.engine.graph import Node
from minigrad.runtime import provenance
from minigrad.scalar import Value

MAX_OBJECTS = 100_000
MAX_MEMBERS = 2_000  # of one list or dict
DEEPEST = 8

NOTEBOOK_HISTORY = ("In", "Out", "exit", "quit")
NEVER_ENTERED = (type, ModuleType, FunctionType, str, int, float)


class Path(tuple[str, ...]):
    """What one would type to reach a thing, in the parts that dots would join."""

    def __str__(self) -> str:
        return ".".join(self)

    def then(self, step: str) -> "Path":
        """One step further: `.name` or `[key]`."""
        return Path((*self, step[1:]) if step[0] == "." else (*self[:-1], self[-1] + step))

    @property
    def short(self) -> str:
        """`model.layers[0].w[2]` is `w[2]`, and `blocks.0.fc1.weight` is `fc1.weight`."""
        *owners, last = self or ("",)
        if not owners or (owners[-1].endswith("]") and last != "detach()"):
            return last
        kept = owners[-2:] if owners[-1].isdigit() else owners[-1:]  # `mlp.0.weight`
        return ".".join([*kept, last])


def variables_of(models: Sequence[Any]) -> dict[int, str]:
    """What the user calls each model, by its id, if several with weights must be told apart."""
    weighted = [model for model in models if any(True for _ in model.parameters())]
    found = {id(x): provenance.variable_name(x) for x in weighted if len(weighted) > 1}
    return {key: name for key, name in found.items() if name}


def paths_of(
    nodes: Sequence[Any], models: Sequence[Any], variables: dict[int, str]
) -> dict[Any, Path]:
    """Paths to the nodes whose Values or tensors the user still holds."""
    known: dict[int, Path] = {}  # by id, which a copy of a node keeps
    by_memory: dict[object, tuple[Path, int]] = {}
    for path, thing in itertools.chain(_parameters(models, variables), live_variables()):
        node = thing if isinstance(thing, Value) else thing._node
        if isinstance(thing, Tensor):
            by_memory.setdefault(thing._version, (path, thing.array.size))
        if node is None:
            continue
        # A weight's place in its model says more than a `p` left over from a loop.
        is_weight = isinstance(thing, Value) and thing.op is None and len(path) > 1
        if node.id not in known or (is_weight and len(known[node.id]) == 1):
            known[node.id] = path

    # Ops on plain data are not recorded, so `x[:, t]` is a leaf. Its memory tells whose it is.
    for node in nodes:
        is_nameless_leaf = isinstance(node, Node) and node.op is None and node.id not in known
        if is_nameless_leaf and node.version in by_memory:
            whole, size = by_memory[node.version]
            view = " (reshaped)" if math.prod(node.shape) == size else "[…]"
            known[node.id] = whole.then(".detach()" if node.detached else view)
    return {node: known[node.id] for node in nodes if node.id in known}


def live_variables() -> Iterator[tuple[Path, Value | Tensor]]:
    """The Values and tensors in reach of the user's code, by every path, the shortest first."""
    frame = provenance.user_frame()
    notebook = vars(sys.modules["__main__"])  # a slider calls from no frame of the user's
    variables = [*_locals_of(frame), *(notebook | frame.f_globals).items()]
    queue = deque((Path([name]), thing, 0) for name, thing in variables if _is_users(name))
    seen: set[int] = set()
    budget = MAX_OBJECTS
    while queue:
        path, thing, depth = queue.popleft()
        if issubclass(type(thing), Value | Tensor):
            yield path, thing
        elif id(thing) not in seen and depth < DEEPEST and budget > 0:
            seen.add(id(thing))
            members = list(itertools.islice(_members(thing), MAX_MEMBERS))
            budget -= len(members)
            queue.extend(
                (path.then(step), member, depth + 1)
                for step, member in members
                if not issubclass(type(member), NEVER_ENTERED)
            )


def _locals_of(frame: FrameType) -> list[tuple[str, Any]]:
    variables = frame.f_locals
    items = list(variables.items())
    # Before Python 3.13, a function keeps this dict as a copy of its variables, which would keep
    # an old graph alive. It is filled again whenever it is asked for.
    if isinstance(variables, dict) and frame.f_code.co_flags & inspect.CO_OPTIMIZED:
        for name in (*frame.f_code.co_varnames, *frame.f_code.co_cellvars):
            variables.pop(name, None)
    return items


def _parameters(models: Iterable[Any], variables: dict[int, str]) -> Iterator[tuple[Path, Tensor]]:
    """The parameters and buffers of some modules, named as in their `state_dict`."""
    for model in models:
        owner = [variables[id(model)]] if id(model) in variables else []
        for name, tensor in (*model.named_parameters(), *model.named_buffers()):
            yield Path([*owner, *name.split(".")]), tensor


def _is_users(name: object) -> bool:
    return isinstance(name, str) and name[:1] not in "_@." and name not in NOTEBOOK_HISTORY


def _members(thing: Any) -> Iterable[tuple[str, Any]]:
    """What an object holds. None of the object's own code is run to find out."""
    kind = type(thing)
    if kind in (list, tuple):
        return ((f"[{i}]", member) for i, member in enumerate(thing))
    if issubclass(kind, dict):
        items = list(itertools.islice(dict.items(thing), MAX_MEMBERS))
        return ((f"[{key!r}]", member) for key, member in items if type(key) in (str, int))
    if issubclass(kind, NEVER_ENTERED):
        return ()
    try:
        attributes = list(object.__getattribute__(thing, "__dict__").items())
    except AttributeError:
        return ()
    return ((f".{name}", member) for name, member in attributes if _is_users(name))
