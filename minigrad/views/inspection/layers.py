"""The name of the layer in which something runs."""

from minigrad.recording.graph.nodes import module_call
from minigrad.runtime.provenance import Scope


class LayerNames:
    """Names such as `encoder.fc1 (Linear)`. Finding one searches the model, so they are kept."""

    def __init__(self) -> None:
        self._known: dict[int, tuple[Scope, str]] = {}

    def __call__(self, scope: Scope | None) -> str | None:
        scope = module_call(scope)
        if scope is None:
            return None
        # A module has one weak reference, which outlives it for as long as we hold this scope.
        key = id(scope._module)
        if key not in self._known:
            path = scope.path()
            self._known[key] = scope, path if path == scope.name else f"{path} ({scope.name})"
        return self._known[key][1]
