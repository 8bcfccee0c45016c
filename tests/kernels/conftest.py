import pytest

from minigrad.engine.dispatch import kernels
from minigrad.kernels.cpu import threads


@pytest.fixture(autouse=True, params=[1, 3], ids=["one thread", "three threads"])
def thread_count(request, monkeypatch):
    """Cut even the tests' small arrays into parts, however many cores the machine has."""
    monkeypatch.setattr(threads, "count", lambda: request.param)
    monkeypatch.setattr(threads, "PRODUCTS_PER_PART", 1000)
    monkeypatch.setattr(threads, "ELEMENTS_PER_PART", 9)
    monkeypatch.setattr(threads, "BLOCK", 3000)
    return request.param


@pytest.fixture
def kernel_calls(monkeypatch):
    """The name of each definition whose kernel has run, once for each time."""
    calls = []

    def spy(definition, function):
        return lambda *arguments: calls.append(definition.__qualname__) or function(*arguments)

    for key, found in kernels.items():
        monkeypatch.setitem(kernels, key, found._replace(function=spy(key[0], found.function)))
    return calls
