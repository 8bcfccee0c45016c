"""What `draw`, `explain` and `playground` share: a graph, which Graphviz draws as a still."""

import gc
from collections.abc import Iterator
from contextlib import contextmanager
from functools import cached_property
from typing import Any

from minigrad.views.common.view import View
from minigrad.views.graph import still
from minigrad.views.graph.drawing import Drawing
from minigrad.views.graph.readings import Readings


@contextmanager
def gc_paused() -> Iterator[None]:
    """A large view makes many small objects, and searching them for cycles is slow and futile."""
    was_enabled = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if was_enabled:
            gc.enable()


class GraphView(View):
    """A graph with its numbers. Its first picture can be saved as `.svg`, `.png` or `.dot`."""

    _formats = (".html", ".svg", ".png", ".dot")

    def __init__(self, drawing: Drawing, readings: Readings) -> None:
        self._drawing, self._readings = drawing, readings

    @cached_property
    def dot(self) -> str:
        """The first picture, in Graphviz's DOT language."""
        return still.to_dot(self._drawing, self._readings)

    @property
    def svg(self) -> str:
        """The first picture as SVG."""
        return still.to_svg(self.dot)

    def _state(self) -> dict[str, Any]:
        return {"drawing": self._drawing.to_json(), "readings": self._readings._asdict()}

    def _contents(self, suffix: str) -> bytes:
        if suffix == ".png":
            return still.to_png(self.dot, scale=2)
        return (self.svg if suffix == ".svg" else self.dot).encode()

    def _preview(self) -> bytes:
        return still.to_png(self.dot, scale=1)

    def _title(self) -> str:
        return self._drawing.title

    @gc_paused()
    def _repr_mimebundle_(self, **options: Any) -> Any:
        return super()._repr_mimebundle_(**options)
