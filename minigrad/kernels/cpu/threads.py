"""Share the work on large CPU arrays among the cores.

BLAS has threads of its own, but they wait for each other by spinning. When another program, such as
the browser, holds a core, every product then stalls for a time slice, and a step takes 30 times as
long. So BLAS is held to one thread while we call it. Our threads sleep when they wait, and the
caller does any part that no other thread has started.
"""

import contextvars
import functools
import math
import os
import sys
import threading
from collections.abc import Callable, Sequence
from queue import SimpleQueue
from typing import Any, Generic, NamedTuple, TypeVar

import numpy as np

from minigrad.runtime.backend import Array

Part = TypeVar("Part")
Result = TypeVar("Result")

MAX_THREADS = 8  # beyond that they mostly wait for Python's lock
ELEMENTS_PER_PART = 2**17  # less is done before a sleeping thread is awake
PRODUCTS_PER_PART = 2**22  # also about what the caller does while another thread wakes
BLOCK = 2**16  # elements: a few arrays of this many stay in the processor's cache


class _Blas(NamedTuple):
    """A BLAS library, and the number of threads that it was given."""

    get_threads: Callable[[], int]
    set_threads: Callable[[int], object]
    threads: int


@functools.cache
def _libraries() -> list[Any]:
    """The BLAS and OpenMP libraries that are loaded, and that can be steered."""
    try:
        from threadpoolctl import ThreadpoolController
    except ModuleNotFoundError:
        return []
    return ThreadpoolController().lib_controllers


@functools.cache
def _blas() -> list[_Blas]:
    """NumPy's BLAS. Empty for Apple's Accelerate, which manages its threads by itself."""
    found = [library for library in _libraries() if library.user_api == "blas"]
    own = [library for library in found if "numpy" in library.filepath]
    return [_Blas(*_controls(library), library.num_threads) for library in own or found]


def _controls(library: Any) -> tuple[Callable[[], int], Callable[[int], object]]:
    """Functions that get and set a library's number of threads.

    For OpenBLAS we take its own. Threadpoolctl's are slower, and in version 3.8 they ignore all
    callers but the first thread that used them.
    """
    if library.internal_api == "openblas" and library.threading_layer == "pthreads":
        for name in library.check_symbols:
            if hasattr(library.dynlib, name):
                return library.dynlib[name], library.dynlib[name.replace("_get_", "_set_")]
    return library.get_num_threads, library.set_num_threads


@functools.cache
def count() -> int:
    """As many as BLAS would use, so `OPENBLAS_NUM_THREADS` and its kin limit them too."""
    cores = (os.cpu_count() or 1) if sys.platform == "darwin" else 1
    return min(max([library.threads for library in _blas()], default=cores), MAX_THREADS)


_lock = threading.RLock()
_holders: set[int] = set()  # the threads for whose sake BLAS has one thread
_former: dict[int, int] = {}  # how many each library had


def with_one_blas_thread(function: Callable[..., Result], *arguments: Any) -> Result:
    """Make a call. Several threads may be in here at once, and the last to leave restores BLAS."""
    me = threading.get_ident()
    if me in _holders:
        return function(*arguments)
    try:
        with _lock:
            _holders.add(me)
            for i, library in enumerate(_blas()):
                _former.setdefault(i, library.get_threads())
                library.set_threads(1)
        result = function(*arguments)
        _release_blas(me)
    except BaseException:  # not `finally`, which a KeyboardInterrupt could cut short
        _release_blas(me)
        raise
    return result


def _release_blas(holder: int) -> None:
    with _lock:
        _holders.discard(holder)
        if not _holders:
            for i, threads in _former.items():
                _blas()[i].set_threads(threads)
            _former.clear()


class Task(Generic[Result]):
    """A call that another thread may start at once. If none has, `result` makes it."""

    _result: Result
    _error: Exception | None = None

    def __init__(self, function: Callable[..., Result], *arguments: Any) -> None:
        self._call: Any = functools.partial(contextvars.copy_context().run, function, *arguments)
        self._lock = threading.Lock()
        if count() > 1:
            _queue(count() - 1, os.getpid()).put(self)

    def result(self) -> Result:
        with self._lock:
            if self._error:
                raise self._error
            if self._call:
                self._result, self._call = self._call(), None
        return self._result

    def attempt(self) -> None:
        if self._lock.acquire(blocking=False):
            try:
                if self._call:
                    self._result, self._call = self._call(), None
            except Exception as error:
                self._error = error
            finally:
                self._lock.release()


@functools.cache
def _queue(workers: int, process: int) -> SimpleQueue[Task[Any]]:
    """One for each process, since a forked child has none of its parent's threads.

    `concurrent.futures` would do, but its bookkeeping takes as long as a small product.
    """
    queue: SimpleQueue[Task[Any]] = SimpleQueue()

    def work() -> None:
        # MKL and OpenMP have a limit for each thread, so the caller's does not hold here.
        for library in _libraries():
            if library.internal_api == "mkl":
                library.dynlib.MKL_Set_Num_Threads_Local(1)
            elif library.user_api == "openmp":
                library.dynlib.omp_set_num_threads(1)
        while True:
            queue.get().attempt()

    for _ in range(workers):
        threading.Thread(target=work, name="minigrad worker", daemon=True).start()
    return queue


def results(tasks: Sequence[Task[Result]]) -> list[Result]:
    """The caller begins at the end, since the other threads begin at the start."""
    return [task.result() for task in reversed(tasks)][::-1]


def each(function: Callable[[Part], Result], parts: Sequence[Part]) -> list[Result]:
    """`[function(part) for part in parts]`, side by side. NumPy lets go of Python's lock."""
    if len(parts) == 1 or count() == 1:
        return [function(part) for part in parts]
    others = [Task(function, part) for part in parts[:-1]]
    last = function(parts[-1])
    return [*results(others), last]


def in_blocks(function: Callable[[slice], Result], array: Array) -> list[Result]:
    """`each`, over blocks of an array's first axis."""
    blocks = cut(len(array), math.ceil(array.size / BLOCK))
    if array.size < 2 * ELEMENTS_PER_PART:
        return [function(block) for block in blocks]
    return each(function, blocks)


def cut(length: int, parts: int) -> list[slice]:
    """Even parts of an axis: at least one, and none empty."""
    parts = max(min(parts, length), 1)
    return [slice(length * i // parts, length * (i + 1) // parts) for i in range(parts)]


def split(length: int, elements: int) -> list[slice]:
    """Cut an axis into a part for each thread, or into fewer where the work is too little."""
    if elements < 2 * ELEMENTS_PER_PART:
        return [slice(0, length)]
    return cut(length, min(count(), elements // ELEMENTS_PER_PART))


def products(a: Array, b: Array) -> int:
    """The multiplications in `a @ b`."""
    return max(a.size * b.shape[-1], b.size * a.shape[-2])


def matmul(a: Array, b: Array) -> Array:
    """`a @ b` for matrices or batches of them, while BLAS is held to one thread."""
    work = products(a, b) / PRODUCTS_PER_PART
    return a @ b if work < 2 or count() == 1 else _in_parts(a, b, work)


def _cut_with_head_start(length: int, work: float) -> list[slice]:
    """The last part is the caller's, and is longer: it should not have to sleep for the others."""
    others = min(count(), int(work)) - 1
    theirs = round(length * (work - 1) / work * others / (others + 1))
    return [*cut(theirs, others), slice(theirs, length)] if 0 < theirs < length else cut(length, 2)


def _in_parts(a: Array, b: Array, work: float) -> Array:
    """Cut the batch, or else the longest axis, so that the least is read twice."""
    batch = () if a.ndim == b.ndim == 2 else np.broadcast_shapes(a.shape[:-2], b.shape[:-2])
    (rows, inner), columns = a.shape[-2:], b.shape[-1]
    is_batched = bool(batch) and batch[0] > 1
    parts = _cut_with_head_start(batch[0] if is_batched else max(rows, inner, columns), work)
    if inner > max(rows, columns) and not is_batched:
        total, *others = each(lambda part: a[..., part] @ b[..., part, :], parts)
        for other in others:
            total += other
        return total
    out = np.empty((*batch, rows, columns), np.promote_types(a.dtype, b.dtype))
    if is_batched:
        a, b = (np.broadcast_to(x, (*batch, *x.shape[-2:])) for x in (a, b))
        each(lambda part: np.matmul(a[part], b[part], out=out[part]), parts)
    elif rows >= columns:
        each(lambda part: np.matmul(a[..., part, :], b, out=out[..., part, :]), parts)
    else:
        each(lambda part: np.matmul(a, b[..., part], out=out[..., part]), parts)
    return out
