"""Read the engine's graph: walk it, and say in plain data what a node did and where."""

import functools
from collections.abc import Iterable, Iterator, Mapping
from pathlib import PurePath
from typing import Any

from minigrad.engine import Tensor
from minigrad.engine.graph import Node
from minigrad.runtime import backend, provenance
from minigrad.runtime.provenance import Scope, Source
from minigrad.scalar import Value

NODES = (Node, Value)
ARRAY = "array"  # stands in an index for an array of positions
LONGEST_OPTION = 24


def walk(roots: Iterable[Tensor | Node | Value]) -> Iterator[Any]:
    """Every node that leads to the roots, once, and in no particular order."""
    unexplored = list({root.node if isinstance(root, Tensor) else root for root in roots})
    seen = set(unexplored)
    while unexplored:
        yield (node := unexplored.pop())
        for argument in node.arguments:
            if isinstance(argument, NODES) and argument not in seen:
                seen.add(argument)
                unexplored.append(argument)


def function_of(node: Node) -> str:
    """What the user or a layer called: a composite such as `mse_loss`, or the op itself."""
    called = composite_call(node.scope) or node.op
    return called.name if called else ""


def layer_of(scope: Scope | None, model_names: Mapping[int, str]) -> tuple[str, str]:
    """The innermost module's path, and its class if it is one of minigrad's."""
    if (call := module_call(scope)) is None:
        return "", ""
    is_ours = call.module is None or is_library_layer(call.module)
    return model_names.get(id(call.module)) or call.name, call.name if is_ours else ""


def is_library_layer(module: Any) -> bool:
    return str(type(module).forward.__module__).startswith("minigrad.")


def module_call(scope: Scope | None) -> Scope | None:
    """The innermost call of a module."""
    while scope is not None and not scope.is_module:
        scope = scope.parent
    return scope


def composite_call(scope: Scope | None) -> Scope | None:
    """The outermost call of a composite op inside the innermost module."""
    outermost = None
    while scope is not None and not scope.is_module:
        outermost, scope = scope, scope.parent
    return outermost


def line_text(source: Source) -> str:
    """A line of the user's code, with its file but without the folder."""
    return _line_text(source, source[0].co_filename)  # equal code may stand in two files


@functools.lru_cache(maxsize=1024)
def _line_text(source: Source, file: str) -> str:
    line = provenance.line_of(source)
    return str(line if provenance.is_cell(file) else line._replace(file=PurePath(file).name))


def plain_option(option: Any) -> Any:
    """An op's option, with `ARRAY` in place of each array."""
    if isinstance(option, tuple | list):
        return tuple(map(plain_option, option))
    return ARRAY if backend.is_array(option) or isinstance(option, Tensor) else option


def option_text(option: Any) -> str:
    if isinstance(option, float):
        return repr(float(option))
    text = _written_out(option)
    return text if len(text) <= LONGEST_OPTION else text[: LONGEST_OPTION - 1] + "…"


def _written_out(option: Any) -> str:
    if isinstance(option, tuple | list):
        return (
            f"({', '.join(map(_written_out, option[:LONGEST_OPTION]))}{',' * (len(option) == 1)})"
        )
    if isinstance(option, slice):
        ends = (option.start, option.stop, *([option.step] if option.step else []))
        return ":".join("" if end is None else str(end) for end in ends)
    if backend.is_array(option) or isinstance(option, Tensor):
        return "[…]"
    return "..." if option is Ellipsis else str(option)
