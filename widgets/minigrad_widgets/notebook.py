"""Widgets that answer a view's questions, and that are freed when their cell is run again."""

import secrets
import weakref
from collections.abc import Callable
from functools import cache
from typing import Any, TypeAlias

import anywidget
import traitlets
from IPython.core.getipython import get_ipython

from minigrad_widgets import bundle

__all__ = ["Answer", "history_eraser", "link", "output", "running_cell", "until_rerun", "widget"]

Answer: TypeAlias = Callable[[Any], Any]  # from a question to its answer, both as JSON

MAX_RUNS = 64  # some front ends do not say which cell is running, so the oldest runs go too

# For each cell: the request that last ran it, and how to free what that run made.
_runs: dict[str, tuple[str, list[Callable[[], object]]]] = {}


class _Answering(anywidget.AnyWidget):
    """The other end of `ask` in kernel.js."""

    def __init__(self, answer: Answer | None, **traits: Any) -> None:
        super().__init__(**traits)
        self._answer = answer
        self.on_msg(self._reply)
        until_rerun(self.close)

    def _reply(self, _widget: object, message: dict[str, Any], _buffers: object) -> None:
        if self._answer is None:
            return
        try:
            self.send({"id": message["id"], "answer": self._answer(message["question"])})
        except Exception as error:  # It may be the user's own code, and has no cell to print in.
            self.send({"id": message["id"], "error": f"{type(error).__name__}: {error}"})

    def close(self) -> None:
        self._answer = None
        if self.comm is not None:
            self.layout.close()  # a widget in its own right
        super().close()


class _Link(_Answering):
    _esm = (bundle.FOLDER / "common" / "link.js").read_text(encoding="utf-8")
    name = traitlets.Unicode().tag(sync=True)


def widget(entry: str, state: dict[str, Any], answer: Answer | None) -> anywidget.AnyWidget:
    """The view in `entry` as a widget. It reads `model.get("state")`."""
    return _widget_class(entry)(answer, state=state)


def output(shown: anywidget.AnyWidget) -> dict[str, Any]:
    """A notebook output that shows a widget."""
    view = {"model_id": shown.model_id, "version_major": 2, "version_minor": 0}
    return {"application/vnd.jupyter.widget-view+json": view}


def link(answer: Answer) -> str:
    """The name by which a view that is plain HTML can ask questions, as `model.get("link")`."""
    return _Link(answer, name=secrets.token_hex(8)).name


@cache
def _widget_class(entry: str) -> type[_Answering]:
    class View(_Answering):
        _esm = bundle.esm(entry)
        state = traitlets.Dict().tag(sync=True)

    return View


def running_cell() -> dict[str, str]:
    """The `id` and `source` of the cell that is running, as far as the front end has told."""
    request = _request()
    return {
        "id": request.get("metadata", {}).get("cellId", ""),
        "source": request.get("content", {}).get("code", ""),
    }


def _request() -> dict[str, Any]:
    return getattr(get_ipython(), "parent_header", None) or {}


def until_rerun(free: Callable[[], object]) -> None:
    """Call `free` when a later run of the current cell makes a view, which replaces this one."""
    run = _request().get("header", {}).get("msg_id", "")
    cell = running_cell()["id"] or run
    if not run:
        return
    if cell in _runs and _runs[cell][0] != run:
        _free(cell)
    _runs.setdefault(cell, (run, []))[1].append(free)
    if len(_runs) > MAX_RUNS:
        _free(next(iter(_runs)))


def _free(cell: str) -> None:
    for free in _runs.pop(cell)[1]:
        free()


def history_eraser(view: object) -> Callable[[], None]:
    """A function that takes a view out of `Out`, where IPython keeps every cell's result."""
    reference = weakref.ref(view)

    def erase() -> None:
        shell, old = get_ipython(), reference()
        if shell is None or old is None:
            return
        history = shell.user_ns.get("_oh", {})
        for count in [count for count, result in history.items() if result is old]:
            del history[count]
            for namespace in (shell.user_ns, shell.user_ns_hidden):
                namespace.pop(f"_{count}", None)

    return erase
