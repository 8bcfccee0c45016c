"""With no GPU: CuPy has all that the stand-in allows, and NVRTC compiles every program."""

import importlib.util
import subprocess
import sys

import pytest

from minigrad.kernels.cuda.program import programs
from tests.support import needs

WITH_MISTAKES = """
import cupy
from tests.support.standin import allowed, compare, module

module.export("cupy.errstate", None)
allowed.FUNCTIONS["sum"] += " * where"
allowed.METHODS["argmax"] = "axis keepdims"
allowed.WAITING.remove("unique")
print(*compare.faults(cupy), sep="\\n")
"""
WITH_A_TYPO = """
from minigrad.kernels.cuda.program import Program
from tests.gpu.compile_with_nvrtc import main

Program("typo", "T* x", "x[j] = 0;")
main(["sm_75"])
"""


@pytest.fixture
def python(pytestconfig):
    if importlib.util.find_spec("cupy") is None:
        needs.missing("CuPy is not installed")
    return lambda *args: subprocess.run(
        [sys.executable, *args], cwd=pytestconfig.rootpath, capture_output=True, text=True
    )


def test_the_real_wheel_has_every_allowed_name_and_keyword(python):
    result = python("-m", "tests.support.standin.compare")
    assert result.returncode == 0, result.stderr


def test_the_comparison_finds_mistakes(python):
    assert python("-c", WITH_MISTAKES).stdout.splitlines() == [
        "errstate: no such name",
        "sum: no keyword where",
        "unique: waits for the device",
        "ndarray.argmax: parameter 1 is not keepdims",
    ]


def test_nvrtc_compiles_every_program_with_no_warning_and_refuses_a_typo(python):
    expected = [f"{x.name} float{bits} compiles" for x in programs for bits in (32, 64)]
    result = python("-c", WITH_A_TYPO)
    assert result.returncode == 0, result.stderr
    lines = result.stdout.splitlines()
    assert len(expected) > 40 and lines[: len(expected)] == expected
    assert 'identifier "j" is undefined' in "".join(lines[len(expected) :])
