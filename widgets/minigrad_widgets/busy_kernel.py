"""Hear a widget's messages while a cell is running.

A kernel handles one request at a time, so a click on Pause would wait until training is over.
For the length of a run we stand at the kernel's door instead: we take the messages for our own
widgets, and the request of a reloaded page for all widgets, and pass everything else on, in order.
This leans on the internals of ipykernel and ipywidgets, so nothing else may depend on it. Where
they are not as expected, `listen` says so and changes nothing.

ipykernel 7 reads its socket on a thread of its own, so messages arrive by themselves.
ipykernel 6 reads it on the thread that is busy training, which must call `poll` now and then.
"""

import sys
import threading
from collections.abc import Callable
from functools import partial
from typing import Any, NamedTuple

from ipywidgets import Widget

__all__ = ["listen", "poll", "stop_listening"]

_READABLE = 1  # zmq.POLLIN
_CONTROL = "jupyter.widget.control"  # the channel on which a new page asks for all widgets


class _Handlers(NamedTuple):
    on_message: Callable[[Any], None]
    on_new_page: Callable[[], None]


_handlers: dict[str, _Handlers] = {}


def listen(
    widget_id: str, on_message: Callable[[Any], None], on_new_page: Callable[[], None]
) -> bool:
    """Give `on_message` what the widget's views `send`. Return False if this kernel cannot.

    `on_new_page` is called before a page is given the widgets. Both may run on another thread.
    """
    kernel = _kernel()
    if _usual_receiver(kernel) is None:
        return False
    _handlers[widget_id] = _Handlers(on_message, on_new_page)
    _set_receiver(kernel, partial(_receive, kernel))
    return True


def stop_listening(widget_id: str) -> None:
    """Undo `listen`. After the last listener, the kernel is as it was."""
    if _handlers.pop(widget_id, None) and not _handlers:
        kernel = _kernel()
        _set_receiver(kernel, _usual_receiver(kernel))


def poll() -> None:
    """Take in the messages that are waiting, on a kernel that does not do so by itself."""
    if _handlers and threading.current_thread() is threading.main_thread():
        kernel = _kernel()
        if not _has_reading_thread(kernel):
            kernel.shell_stream.flush(_READABLE)


def _kernel() -> Any:
    ipython = sys.modules.get("IPython")
    return getattr(ipython and ipython.get_ipython(), "kernel", None)


def _has_reading_thread(kernel: Any) -> bool:
    return getattr(kernel, "shell_channel_thread", None) is not None


def _usual_receiver(kernel: Any) -> Any:
    """The function to which the kernel itself hands each message, or None if we cannot tell."""
    if not hasattr(getattr(kernel, "shell_stream", None), "on_recv"):
        return None
    if _has_reading_thread(kernel):
        return getattr(kernel, "shell_channel_thread_main", None)
    if hasattr(kernel, "schedule_dispatch"):
        return partial(kernel.schedule_dispatch, kernel.dispatch_shell)
    return None


def _set_receiver(kernel: Any, receiver: Any) -> None:
    install = partial(kernel.shell_stream.on_recv, receiver, copy=False)
    if _has_reading_thread(kernel):
        kernel.shell_channel_thread.io_loop.add_callback(install)
    else:
        install()


def _receive(kernel: Any, frames: list[Any]) -> Any:
    try:
        handle = _handling_of(kernel, _read(kernel.session, frames))
    except Exception:  # not ours, or not readable: either way the kernel knows what to do
        return _usual_receiver(kernel)(frames)
    return handle()


def _read(session: Any, frames: list[Any]) -> dict[str, Any]:
    _, parts = session.feed_identities(frames, copy=False)
    # This checks the signature. With `content=False` it leaves it unspent, for the kernel's turn.
    message = session.deserialize(parts, content=False, copy=False)
    return message | {"content": session.unpack(message["content"])}


def _handling_of(kernel: Any, message: dict[str, Any]) -> Callable[[], None]:
    """What to do about a message that cannot wait. For any other, raise."""
    match message["msg_type"], message["content"]:
        case "comm_msg", {"comm_id": widget_id, "data": {"content": content}}:
            return partial(_handlers[widget_id].on_message, content)
        case "comm_open", {"target_name": target} if target == _CONTROL:
            return partial(kernel.comm_manager.comm_open, None, None, message)
        case "comm_msg", {"data": {"method": "request_states"}}:
            # Not by way of the comm, which would run IPython's hooks for the end of a cell.
            return partial(_welcome, Widget._handle_control_comm_msg, message)
    raise LookupError("the message can wait")


def _welcome(send_widgets: Callable[[Any], None], request: dict[str, Any]) -> None:
    for handlers in list(_handlers.values()):
        handlers.on_new_page()
    send_widgets(request)
