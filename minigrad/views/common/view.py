"""What every view can do: show itself in a notebook, go into a layout, and be saved."""

from __future__ import annotations

import os
import sys
from abc import ABC, abstractmethod
from pathlib import Path
from typing import TYPE_CHECKING, Any

from minigrad.runtime.files import write_atomically
from minigrad.views.common.trial import trial

if TYPE_CHECKING:
    from minigrad_widgets.notebook import Answer

OTHER_SPELLINGS = {".htm": ".html", ".gv": ".dot"}


class View(ABC):
    """The browser draws it from plain data. As the last line of a cell, it shows itself."""

    _entry: str  # the JavaScript module that draws it
    _answer: Answer | None = None  # for a view that has questions for the kernel
    _formats: tuple[str, ...]  # the suffixes that `save` takes

    @abstractmethod
    def _state(self) -> dict[str, Any]:
        """All that the JavaScript needs, as it is now."""

    @abstractmethod
    def _contents(self, suffix: str) -> bytes:
        """The view as a file in one of `_formats`, other than HTML."""

    def _preview(self) -> bytes:
        """The PNG that a notebook shows where it runs no scripts."""
        return self._contents(".png")

    def _title(self) -> str:
        return repr(self)

    def _answerer(self) -> Answer | None:
        """An answer may run the user's code, which must not change what their next cell sees."""
        return self._answer and trial()(self._answer)

    @property
    def widget(self) -> Any:
        """The view as a new ipywidgets widget, for a layout of your own."""
        from minigrad_widgets import notebook

        return notebook.widget(self._entry, self._state(), self._answerer())

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the whole view as one offline `.html` page, or a picture such as `.png` or `.svg`.

        A page with a graph quotes the statements of your code that built it.
        """
        suffix = Path(path).suffix.lower()
        suffix = OTHER_SPELLINGS.get(suffix, suffix)
        if suffix not in self._formats:
            formats = ", ".join(self._formats)
            raise ValueError(f"cannot save {path}: its name must end in {formats}.")
        write_atomically(path, self._page() if suffix == ".html" else self._contents(suffix))

    def _page(self) -> bytes:
        from minigrad_widgets import page

        html = page.document(self._entry, {"state": self._state()}, self._title(), self._preview())
        return html.encode(errors="replace")

    def _repr_mimebundle_(self, **options: Any) -> Any:
        """HTML rather than a widget, so that the saved notebook still has the view."""
        from minigrad_widgets import notebook, page

        notebook.until_rerun(notebook.history_eraser(self))
        answer = self._answerer()
        if answer and "google.colab" in sys.modules:  # its outputs cannot share a link
            data, metadata = self.widget._repr_mimebundle_(**options)
            return data | page.picture(self._preview(), repr(self)), metadata
        model = {"state": self._state(), "link": answer and notebook.link(answer)}
        return page.output(self._entry, model, self._preview(), repr(self))
