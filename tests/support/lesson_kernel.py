"""The half of `lessons.py` that runs inside a lesson's kernel."""

import contextlib
import json
import sys
import time
from pathlib import Path

import platformdirs

from minigrad.views.training.dashboard import Run
from tests.support.standin import installed

NETWORK_EVENTS = {"urllib.Request", "socket.getaddrinfo", "socket.gethostbyname"}

for_the_kernels_life = contextlib.ExitStack()
runs_of_this_cell = []


def prepare(cache, standin):
    """Cut the network, hide the user's downloads, and take note of every watched run."""
    sys.addaudithook(refuse_network)
    platformdirs.user_cache_path = lambda *_, **__: Path(cache)
    if standin:
        for_the_kernels_life.enter_context(installed())
    note_runs()


def refuse_network(event, arguments):
    if event in NETWORK_EVENTS:
        raise OSError("there is no network")


def note_runs():
    enter = Run.__enter__

    def enter_and_note(run):
        if not any(run is noted for noted, _ in runs_of_this_cell):
            runs_of_this_cell.append((run, run.findings))
        return enter(run)

    Run.__enter__ = enter_and_note


def report():
    """The CPU time so far, and what was found since the last report."""
    runs = [
        [vars(finding) for finding in run.findings if finding not in known]
        for run, known in runs_of_this_cell
    ]
    runs_of_this_cell.clear()
    return {"cpu_seconds": time.process_time(), "runs": runs}


def send(value):
    """Display a value as JSON. Tensors and arrays become lists."""
    from IPython.display import display

    display({"text/plain": json.dumps(value, default=lambda array: array.tolist())}, raw=True)
