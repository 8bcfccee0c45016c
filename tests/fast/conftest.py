import pytest

from minigrad.kernels.cpu import threads


@pytest.fixture(autouse=True, params=[1, 3], ids=["one thread", "three threads"])
def thread_count(request, monkeypatch):
    """Cut even the tests' small arrays into parts, however many cores the machine has."""
    monkeypatch.setattr(threads, "count", lambda: request.param)
    monkeypatch.setattr(threads, "PRODUCTS_PER_PART", 1000)
    monkeypatch.setattr(threads, "ELEMENTS_PER_PART", 9)
    monkeypatch.setattr(threads, "BLOCK", 3000)
    return request.param
