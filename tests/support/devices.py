"""Fixtures that run one test on the CPU, on the CuPy stand-in and on a real GPU.

device    "cpu", then "cuda" on the stand-in, then "cuda" on real hardware
cuda      only the last two
standin   only the stand-in; gives its counters and faults (see `standin/machine.py`)

The runs on real hardware carry the mark `gpu`, and skip where there is none.
"""

import functools

import pytest

from minigrad.runtime import backend
from tests.support.standin import installed

HARDWARE = pytest.param("hardware", marks=pytest.mark.gpu)


@pytest.fixture
def standin():
    with installed() as machine:
        backend.gpu_problem.cache_clear()
        yield machine
    backend.gpu_problem.cache_clear()


@functools.cache
def why_no_hardware():
    """Ask CuPy itself, so that a fault in minigrad's detection fails a test and cannot skip it."""
    try:
        import cupy

        return None if cupy.cuda.runtime.getDeviceCount() else "no device"
    except (ImportError, RuntimeError) as error:
        return str(error).strip().splitlines()[0]


def prepare(request):
    if request.param == "cpu":
        return "cpu"
    if request.param == "standin":
        request.getfixturevalue("standin")
    elif "standin" in request.fixturenames:
        pytest.fail("`standin` would replace the real GPU: ask for it alone, and use 'cuda'")
    elif reason := why_no_hardware():
        pytest.skip(f"needs an NVIDIA GPU ({reason})")
    return "cuda"


@pytest.fixture(params=["cpu", "standin", HARDWARE])
def device(request):
    return prepare(request)


@pytest.fixture(params=["standin", HARDWARE])
def cuda(request):
    return prepare(request)


def pytest_configure(config):
    """No doctest is marked `gpu`, and looking for them would import the views' packages."""
    if config.option.markexpr == "gpu":
        config.option.doctestmodules = False


def pytest_ignore_collect(collection_path):
    """Looking for doctests there would load a second copy of the stand-in, under another name."""
    return True if collection_path.parts[-2:] == ("support", "standin") else None
