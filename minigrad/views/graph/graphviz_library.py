"""Run Graphviz. The `pygraphviz` wheel has it built in, so no `dot` program is needed."""

import os
import sys
from collections.abc import Iterator
from contextlib import contextmanager


def run(dot: str, program: str, format: str) -> bytes:
    """Lay out DOT text with a Graphviz program, and return it in an output format."""
    try:
        import pygraphviz
    except ModuleNotFoundError:
        raise ModuleNotFoundError(
            "drawing a graph needs pygraphviz, which is missing. Run `pip install pygraphviz`. "
            "On Windows on ARM it has no wheel, so use an x64 Python there."
        ) from None
    graph = pygraphviz.AGraph(string=dot)
    try:
        with _without_warnings():
            return graph.draw(format=format, prog=program)
    finally:
        graph.close()


@contextmanager
def _without_warnings() -> Iterator[None]:
    """The bundled Fontconfig warns about newer settings, which a notebook shows in red."""
    if sys.__stderr__ is None:
        yield
        return
    original = os.dup(2)
    try:
        with open(os.devnull, "wb") as nowhere:
            os.dup2(nowhere.fileno(), 2)
        yield
    finally:
        os.dup2(original, 2)
        os.close(original)
