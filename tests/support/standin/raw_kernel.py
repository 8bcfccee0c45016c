"""`cupy.RawKernel`: g++ compiles the CUDA source itself, and the CPU runs each of its threads.

CuPy checks no argument of such a kernel: a wrong type, a strided view or a write past the end
silently corrupts memory. Here each of those is a `Misuse`.
"""

import ctypes
import functools
import re
import subprocess
import tempfile
from pathlib import Path

import numpy as np

from tests.support import needs
from tests.support.standin import calls
from tests.support.standin.machine import Misuse, machine

DTYPES = {"float": "f4", "double": "f8", "int": "i4", "long long": "i8", "unsigned long long": "u8"}
MARGIN, POISON = 1024, 0xFF  # bytes on both sides of an array. As floats they are NaN
FLAGS = ["-std=c++20", "-O1", "-shared", "-fPIC", "-U_FORTIFY_SOURCE", "-fcf-protection=none"]
LAUNCHER = """
static void** given;
extern "C" bool launch(long blocks, long block, void** arguments) {{
    given = arguments;
    return standin::run([] {{ {name}({arguments}); }}, blocks, block, {lanes_meet});
}}
"""


class CompileException(Exception):
    pass


def parameter_types(code, name):
    listed = re.search(rf'extern "C" __global__ void {name}\((.*?)\)', code, re.DOTALL)[1]
    return [parameter.strip().rpartition(" ")[0] for parameter in listed.split(",")]


@functools.cache
def compiled(code, name):
    types = parameter_types(code, name)
    arguments = ", ".join(f"*({kind}*)given[{i}]" for i, kind in enumerate(types))
    source = code + LAUNCHER.format(
        name=name, arguments=arguments, lanes_meet=int("_sync(" in code)
    )
    with tempfile.TemporaryDirectory() as folder:
        header, library = Path(__file__).with_name("threads.h"), Path(folder) / "kernel.so"
        command = [needs.program("g++"), *FLAGS, "-include", header, "-o", library, "-xc++", "-"]
        result = subprocess.run(command, input=source, capture_output=True, text=True)
        if result.returncode:
            raise CompileException(result.stderr)
        launch = ctypes.PyDLL(str(library)).launch  # it keeps Python's lock, as it has global state
    launch.argtypes, launch.restype = [ctypes.c_long, ctypes.c_long, ctypes.c_void_p], ctypes.c_bool
    return launch


class RawKernel:
    def __init__(self, code, name):
        self._code, self._name = code, name
        aliases = {alias: kind for kind, alias in re.findall(r"typedef (.+) (\w+);", code)}
        self._parameters = []
        for declared in parameter_types(code, name):
            kind = declared.removeprefix("const ").removesuffix("*")
            self._parameters.append((declared, np.dtype(DTYPES[aliases.get(kind, kind)])))

    def compile(self):
        machine.require_device()
        compiled(self._code, self._name)

    def __call__(self, grid, block, args):
        if not all(type(x) is tuple for x in (grid, block, args)):
            raise TypeError("a RawKernel takes three tuples")
        (blocks,), (threads,) = grid, block
        if not (0 < blocks < 2**31 and 0 < threads <= 1024 and threads % 32 == 0):
            raise Misuse(f"{self._name} cannot run {blocks} blocks of {threads} threads")
        if len(args) != len(self._parameters):
            raise Misuse(f"{self._name} takes {len(self._parameters)} arguments, not {len(args)}")
        machine.require_current(calls.arrays_in(args))
        values, written, buffers = [], [], []
        for (declared, dtype), x in zip(self._parameters, args, strict=True):
            self._check(declared, dtype, x)
            if isinstance(x, calls.DeviceArray):
                buffers.append(buffer := np.full(x.nbytes + 2 * MARGIN, POISON, np.uint8))
                inside = buffer[MARGIN:-MARGIN].view(dtype).reshape(x.shape)
                inside[...] = x._data
                if not declared.startswith("const"):
                    calls.check_writable(x)
                    written.append((x._data, inside))
                x = np.uint64(buffer.ctypes.data + MARGIN)
            values.append(np.array(x))
        machine.launch(self._name, written[0][0])
        addresses = np.array([value.ctypes.data for value in values], np.uint64)
        if not compiled(self._code, self._name)(blocks, threads, addresses.ctypes.data):
            raise Misuse(f"in {self._name}, only some lanes of a warp reach a shuffle or a ballot")
        if any((x[:MARGIN] != POISON).any() or (x[-MARGIN:] != POISON).any() for x in buffers):
            raise Misuse(f"{self._name} writes outside an array")
        for target, inside in written:
            target[...] = inside

    def _check(self, declared, dtype, x):
        if not declared.endswith("*"):
            fits = isinstance(x, np.generic) and x.dtype == dtype
        elif isinstance(x, calls.DeviceArray):
            fits = x.dtype == dtype and x.flags.c_contiguous
        else:
            fits = type(x) is np.uint64 and x == 0  # a null pointer
        if not fits:
            raise Misuse(f"{self._name} needs {dtype}, contiguous, for {declared}, not {type(x)}")
