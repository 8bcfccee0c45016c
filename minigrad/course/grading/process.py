"""Run a worker process, and end it when a step takes too much time or memory.

The limits are held by watching from outside, which works alike on Linux, macOS and Windows, and
which a loop inside compiled code cannot escape.
"""

import contextlib
import os
import signal
import subprocess
import sys
import threading
import time
from collections.abc import Generator, Iterator
from dataclasses import dataclass
from pathlib import Path

TICK = 0.02  # seconds between two looks at the worker
TICKS_PER_SEARCH = 25  # looking for its child processes is dearer
LONGEST_TICK = 0.5  # a longer one means that the machine was asleep
PATIENCE = 5  # seconds on the clock for each second of the limit, for code that only waits
START_SECONDS = 60
MAX_OUTPUT = 2**26  # bytes
DONE = "done"

# All that a worker learns of our environment, which may hold passwords and tokens.
INHERITED = (
    "PATH HOME LANG LC_ALL LC_CTYPE TZ XDG_CACHE_HOME LD_LIBRARY_PATH DYLD_LIBRARY_PATH PYTHONHOME "
    "PYTHONPYCACHEPREFIX PYTHONDONTWRITEBYTECODE SYSTEMROOT USERPROFILE LOCALAPPDATA"
)
ENVIRONMENT = {
    "MINIGRAD_MARKING": "1",
    "PYTHONHASHSEED": "0",  # the order of a set must not change a mark
    "PYTHONBREAKPOINT": "0",
    "PYTHONUTF8": "1",
    "MPLBACKEND": "Agg",
    "OPENBLAS_NUM_THREADS": "1",
    "OMP_NUM_THREADS": "1",
    "MKL_NUM_THREADS": "1",
    "VECLIB_MAXIMUM_THREADS": "1",
}


@dataclass(frozen=True)
class Limits:
    seconds: float = 10  # of processor time for one answer, so that a busy machine marks alike
    megabytes: int = 2048

    def __post_init__(self) -> None:
        if not (0 < self.seconds < float("inf") and self.megabytes > 0):
            raise ValueError("the limits on time and memory must be positive numbers.")


class Ended(Exception):
    """The worker did not finish. The cause is "time", "memory", "output" or "crash"."""

    def __init__(self, cause: str, status: int | None = None) -> None:
        super().__init__(cause)
        self.cause, self.status = cause, status


class Cancelled(Exception):
    pass


def lines_from(
    module: str, folder: Path, limits: Limits, cancel: threading.Event
) -> Generator[bytes, None, None]:
    """Run `python -m module FOLDER`, and yield the lines that it writes to `messages`.

    It runs in the subfolder `scratch`. Each line starts the clock anew, and the last is `DONE`.
    """
    (folder / "messages").write_bytes(b"")
    with (folder / "messages").open("rb") as lines, _started(module, folder) as family:
        allowed: float = START_SECONDS
        spent_before, waited, unread = 0.0, 0.0, b""
        while not cancel.is_set():
            status, (spent, memory) = family.process.poll(), family.use()
            *complete, unread = (unread + lines.read(MAX_OUTPUT)).split(b"\n")
            for line in complete:
                if line.rstrip() == DONE.encode():
                    return
                yield line
                allowed, spent_before, waited = limits.seconds, spent, 0.0
            if lines.tell() >= MAX_OUTPUT:
                raise Ended("output")
            if status is not None:
                raise Ended("crash", status)
            if memory > limits.megabytes * 2**20:
                raise Ended("memory")
            if spent - spent_before > allowed or waited > PATIENCE * allowed:
                raise Ended("time")
            before = time.monotonic()
            time.sleep(TICK)
            waited += min(time.monotonic() - before, LONGEST_TICK)
        raise Cancelled


class Family:
    """A process and all that it has started. On Windows even a plain worker may be two."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        import psutil

        self.process, self.looks = process, 0
        self.unless_gone = contextlib.suppress(psutil.Error)
        self.seconds: dict[psutil.Process, float] = {}
        with self.unless_gone:
            self.seconds[psutil.Process(process.pid)] = 0.0

    def search(self) -> None:
        for member in list(self.seconds)[:1]:
            with self.unless_gone:
                for child in member.children(recursive=True):
                    self.seconds.setdefault(child, 0.0)

    def use(self) -> tuple[float, int]:
        """Seconds of processor time so far, and bytes of memory now."""
        self.looks += 1
        if self.looks % TICKS_PER_SEARCH == 0:
            self.search()
        memory = 0
        for member in self.seconds:
            with self.unless_gone:
                self.seconds[member] = sum(member.cpu_times()[:2])
                memory += member.memory_info().rss
        return sum(self.seconds.values()), memory

    def end(self) -> None:
        self.search()
        if sys.platform != "win32":  # the group also holds those whose parent has gone
            with contextlib.suppress(OSError):
                os.killpg(self.process.pid, signal.SIGKILL)
        for member in self.seconds:
            with self.unless_gone:
                member.kill()
        self.process.wait()


@contextlib.contextmanager
def _started(module: str, folder: Path) -> Iterator[Family]:
    scratch = folder / "scratch"
    environment = {name: os.environ[name] for name in INHERITED.split() if name in os.environ}
    environment |= ENVIRONMENT
    environment |= dict.fromkeys(("TMPDIR", "TEMP", "TMP", "MPLCONFIGDIR"), str(scratch))
    # The worker starts in another folder, and must find the same modules and data as we do.
    environment["PYTHONPATH"] = os.pathsep.join(map(os.path.abspath, sys.path))
    if data := os.environ.get("MINIGRAD_DATA"):
        environment["MINIGRAD_DATA"] = os.path.abspath(os.path.expanduser(data))
    process = subprocess.Popen(
        [sys.executable, "-P", "-m", module, str(folder)],
        cwd=scratch,
        env=environment,
        stdin=subprocess.PIPE,  # it closes when we end, however that happens
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    family = Family(process)
    with process:
        try:
            yield family
        finally:
            family.end()
