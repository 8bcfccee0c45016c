"""Keep a view up to date while a cell runs, and leave a lasting one behind when it ends.

A thread sends what is new at intervals. So training spends no time on the view however fast it
runs, and the last update arrives even if the loop then turns to something slow. Drawing takes a
core from training, so once the first seconds are over, and the picture changes less, it slows down.
With nothing new it sends a heartbeat, since only silence tells a view that its kernel is gone.
"""

import sys
import threading
import time
import traceback
from typing import Any, Protocol

from minigrad.views.common.view import View

UPDATE_SECONDS = [0.5] * 10 + [1.0] * 10 + [2.0]  # before each update; the last one repeats
POLL_SECONDS = 0.05
_SETTLE_SECONDS = 0.03  # for the loop to act on a command before we report back


def in_notebook() -> bool:
    """Whether this code runs in a kernel. A script never imports IPython to find out."""
    ipython = sys.modules.get("IPython")
    return hasattr(ipython and ipython.get_ipython(), "kernel")


class LiveSource(Protocol):
    """The Python half of a live view."""

    entry: str  # its JavaScript

    def update(self, whole: bool) -> dict[str, Any] | None:
        """What is new, or everything; None if nothing is. Called from the sending thread."""

    def receive(self, message: dict[str, Any]) -> None:
        """Take a command from the view. Called from any thread."""


class LiveOutput:
    """A widget that follows a `LiveSource`, between `start` and `finish`."""

    def __init__(self, source: LiveSource) -> None:
        from minigrad_widgets import busy_kernel
        from minigrad_widgets.live import LiveWidget

        self._source, self._kernel = source, busy_kernel
        self.widget = LiveWidget(source.entry, source.update(whole=True) or {}, self._on_message)
        self.can_hear = False
        self._handle: Any = None
        self._place: dict[str, Any] = {}
        self._thread: threading.Thread | None = None
        self._wake = threading.Event()
        self._wants_all = False
        self._has_answered = False
        self._polled_at = 0.0

    def listen(self) -> None:
        """Start hearing the view's commands, if this kernel allows it."""
        self.can_hear = self._kernel.listen(
            self.widget.model_id, self._on_message, self._on_new_page
        )

    def start(self, show: bool) -> None:
        """Start sending updates, and with `show` put the widget in the cell's output."""
        from IPython.display import display

        from minigrad_widgets import notebook

        self._settle()
        self.widget.place = {}
        if show:
            self._place = {"cell": notebook.running_cell(), "output": notebook.output(self.widget)}
            self._handle = display(self.widget, display_id=True)
        self._thread = threading.Thread(target=self._keep_sending, name="minigrad", daemon=True)
        self._thread.start()

    def poll(self) -> None:
        """The training loop calls this often, for kernels that need its help to hear."""
        if (now := time.perf_counter()) - self._polled_at > POLL_SECONDS:
            self._polled_at = now
            self._kernel.poll()

    def finish(self, view: View, keep_widget: bool) -> None:
        """Stop, and show `view` where the widget was, which would reopen as "model not found"."""
        handle, self._handle = self._handle, None
        try:
            if handle:
                output = view._repr_mimebundle_()  # before the heartbeat stops, as it may be slow
                handle.update(output, raw=True)
                if self.widget.place:  # a reloaded page ignores the handle
                    self.widget.place = self._place | {"lasting": output}
        finally:
            self._stop()
            if keep_widget or self.widget.place:
                self._settle()
            else:
                self.widget.close()

    def _stop(self) -> None:
        self._kernel.stop_listening(self.widget.model_id)
        thread, self._thread = self._thread, None
        self._wake.set()
        if thread:
            thread.join()

    def _settle(self) -> None:
        """Put everything into the widget's state, where a view that opens later will find it."""
        self.widget.state = self._source.update(whole=True) or {}

    def _on_new_page(self) -> None:
        if self._handle:
            self.widget.place = self._place

    def _on_message(self, message: Any) -> None:
        if message == {"command": "resend"}:
            self._wants_all = self._has_answered = True
        else:
            self._source.receive(message)
        self._wake.set()

    def _keep_sending(self) -> None:
        count = sent = 0
        has_failed = False
        while True:
            interval = UPDATE_SECONDS[min(sent, len(UPDATE_SECONDS) - 1)]
            if self._wake.wait(interval) and self._thread:
                sent = 0  # someone is using the controls
                time.sleep(_SETTLE_SECONDS)
            self._wake.clear()
            if self._thread is None:
                return
            count += 1
            # A view that cannot answer may have missed the start: repeat it, ever more seldom.
            whole = self._wants_all or (not self._has_answered and count.bit_count() == 1)
            self._wants_all = False
            try:
                update = None if has_failed else self._source.update(whole)
                self.widget.send(update or {"heartbeat": True})
                sent += bool(update)
            except Exception:
                self.widget.send({"problem": f"The view has stopped.\n{traceback.format_exc()}"})
                has_failed = True
