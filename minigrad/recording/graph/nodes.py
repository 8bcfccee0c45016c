"""Small questions about a node of the engine's graph."""

from minigrad.engine.graph import Node
from minigrad.runtime.provenance import Scope


def parents_of(node: Node) -> list[Node]:
    """Those of its arguments that are nodes too."""
    return [argument for argument in node.arguments if isinstance(argument, Node)]


def op_of(node: Node) -> str:
    """The name of its op, or "" for a leaf."""
    return node.op.name if node.op else ""


def function_of(node: Node) -> str:
    """What the user or a layer called: a composite such as `cross_entropy`, or the op itself."""
    composite = composite_call(node.scope)
    return composite.name if composite else op_of(node)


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
