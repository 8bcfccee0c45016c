"""A widget for views that change while a cell runs."""

import logging
from collections import deque
from collections.abc import Callable
from typing import Any

import anywidget
import traitlets

from minigrad_widgets import bundle, notebook

__all__ = ["LiveWidget"]

_closed: deque[str] = deque(maxlen=256)  # the ids of the latest widgets to have closed


def _is_worth_a_warning(record: logging.LogRecord) -> bool:
    """A click may still be on its way when a run ends. The kernel would show it as a red box."""
    return record.getMessage().removeprefix("No such comm: ") not in _closed


for _logger in ("Comm", "ipykernel.comm"):
    logging.getLogger(_logger).addFilter(_is_worth_a_warning)


class LiveWidget(anywidget.AnyWidget):
    """Shows the view in `entry`, starting from `state`.

    Updates go out with `send`, and what the view sends back goes to `on_message`. Neither uses
    a synced trait, because those stall while the kernel is busy.
    """

    state = traitlets.Dict().tag(sync=True)
    place = traitlets.Dict().tag(sync=True)  # for a page that has been reloaded: see reload.js

    def __init__(
        self, entry: str, state: dict[str, Any], on_message: Callable[[Any], None]
    ) -> None:
        self._esm = bundle.esm(entry, initializer="common/reload.js")
        super().__init__(state=state)
        self.on_msg(lambda _widget, content, _buffers: on_message(content))
        notebook.until_rerun(self.close)

    def close(self) -> None:
        """Free the widget, here and in the browser."""
        if self.comm is not None:
            _closed.append(self.model_id)
            self._msg_callbacks.callbacks.clear()
            self.layout.close()
        super().close()
