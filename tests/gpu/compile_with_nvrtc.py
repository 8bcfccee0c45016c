"""Compile every GPU program with NVIDIA's compiler, which needs no GPU, and print what it says.

python -m tests.gpu.compile_with_nvrtc [sm_75 ...]
"""

import sys

import numpy as np
from cupy.cuda import nvrtc

from minigrad.kernels.cuda.program import programs


def complaints(program, dtype, architecture):
    """With the options that a RawKernel gets from CuPy."""
    options = [f"--gpu-architecture={architecture}", "--std=c++17", "-ftz=true"]
    handle = nvrtc.createProgram(program.source(np.dtype(dtype)), program.name, [], [])
    try:
        nvrtc.compileProgram(handle, options)
    except nvrtc.NVRTCError as error:
        return f"{error}\n{nvrtc.getProgramLog(handle)}"
    assert f"minigrad_{program.name}".encode() in nvrtc.getCUBIN(handle)
    return nvrtc.getProgramLog(handle).strip("\0\n")


def main(architectures):
    for program in programs:
        for architecture in architectures:
            for dtype in ("float32", "float64"):
                print(program.name, dtype, complaints(program, dtype, architecture) or "compiles")


if __name__ == "__main__":
    main(sys.argv[1:] or ["sm_75"])
