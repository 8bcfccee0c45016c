import threading
from concurrent.futures import ThreadPoolExecutor
from unittest import mock

import numpy as np
import pytest

from minigrad.kernels.cpu import threads
from minigrad.ops.products import _matmul
from tests.support import needs


@pytest.mark.parametrize(
    "shapes",
    [
        [(200, 40), (40, 30)],
        [(30, 40), (40, 200)],
        [(30, 200), (200, 40)],
        [(5, 1, 30, 40), (4, 40, 50)],
        [(60, 40), (4, 40, 50)],
        [(1, 30, 200), (200, 40)],
        [(200_000, 1), (1, 1)],
    ],
    ids=str,
)
def test_matmul(shapes):
    a, b = (np.random.default_rng(0).normal(size=shape) for shape in shapes)
    np.testing.assert_allclose(_matmul(a, b), a @ b, atol=1e-12, strict=True)


def test_parts_run_side_by_side_and_come_back_in_order(thread_count):
    together = threading.Barrier(thread_count, timeout=30)
    assert threads.each(lambda n: (together.wait(), n)[1], range(6)) == [0, 1, 2, 3, 4, 5]


@pytest.mark.parametrize("failing", range(4))
def test_an_error_in_any_part_reaches_the_caller(failing):
    with pytest.raises(ZeroDivisionError):
        threads.each(lambda n: 1 / (n - failing), range(4))


def test_blas_gets_its_threads_back():
    with needs.module("threadpoolctl").threadpool_limits(2):

        def counts():
            return [library.get_threads() for library in threads._blas()]

        before = counts()

        def fail():
            threads.with_one_blas_thread(int)
            assert set(counts()) <= {1}
            raise KeyError

        with pytest.raises(KeyError):
            threads.with_one_blas_thread(fail)
        assert counts() == before


def test_blas_is_held_for_any_thread_that_trains():
    def counts():
        return threads.with_one_blas_thread(lambda: {x.get_threads() for x in threads._blas()})

    with needs.module("threadpoolctl").threadpool_limits(2), ThreadPoolExecutor(1) as other:
        assert counts() == other.submit(counts).result() <= {1}


@pytest.mark.parametrize("work", [2, 2.9, 3, 1000])
def test_the_parts_of_a_product_cover_it_once(work, thread_count):
    for length in range(1, 40):
        parts = threads._cut_with_head_start(length, work)
        assert [i for part in parts for i in range(length)[part]] == list(range(length))
        assert all(part.start < part.stop for part in parts)


def test_a_task_runs_once_whoever_makes_the_call():
    calls = []
    tasks = [threads.Task(lambda n: calls.append(n) or n * n, n) for n in range(200)]
    assert threads.results(tasks) == threads.results(tasks) == [n * n for n in range(200)]
    assert sorted(calls) == list(range(200))


def test_a_mac_uses_its_cores_although_its_blas_cannot_be_steered(monkeypatch):
    monkeypatch.undo()
    monkeypatch.setattr(threads, "_blas", list)
    monkeypatch.setattr(threads.os, "cpu_count", lambda: 6)
    monkeypatch.setattr(threads.sys, "platform", "darwin")
    assert threads.count.__wrapped__() == 6


def test_a_worker_limits_mkl_and_openmp_for_itself(monkeypatch):
    mkl, openmp = mock.Mock(internal_api="mkl"), mock.Mock(user_api="openmp")
    monkeypatch.setattr(threads, "_libraries", lambda: [mkl, openmp])
    has_run = threading.Event()
    threads._queue.__wrapped__(1, 0).put(mock.Mock(attempt=has_run.set))
    assert has_run.wait(30)
    mkl.dynlib.MKL_Set_Num_Threads_Local.assert_called_once_with(1)
    openmp.dynlib.omp_set_num_threads.assert_called_once_with(1)
