"""`minigrad info`: what to ask for when an installation is broken."""

import argparse
import platform
import sys
from collections.abc import Callable
from importlib import metadata
from pathlib import Path
from typing import Any

import numpy as np

from minigrad import cuda
from minigrad._version import __version__
from minigrad.datasets.digits import FILES
from minigrad.datasets.folders import data_folders
from minigrad.datasets.search import find_parts
from minigrad.runtime import backend

PACKAGES = (
    "numpy",
    "jupyterlab",
    "ipykernel",
    "ipywidgets",
    "anywidget",
    "graphviz",
    "pygraphviz",
    "matplotlib",
    "safetensors",
)


def add_parser(subparsers: Any) -> None:
    summary = "print versions, BLAS, the GPU and the data folder"
    parser = subparsers.add_parser("info", help=summary, description=summary)
    parser.add_argument(
        "--check-gpu",
        action="store_true",
        help="also compare each GPU kernel with its definition, and time a step on both devices",
    )
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    show("minigrad", f"{__version__} in {Path(__file__).parents[1]}")
    show("Python", f"{platform.python_version()} at {sys.executable}")
    show("System", platform.platform())
    for package in PACKAGES:
        show(package, version_of(package))
    sections: dict[str, Callable[[], list[str]]] = {
        "BLAS": blas,
        "CuPy": cupy_builds,
        "GPU": gpus,
        "Data": data,
    }
    for title, describe in sections.items():
        try:
            show(title, *describe())
        except Exception as error:  # On a broken machine, the other sections matter all the more.
            show(title, f"unknown ({type(error).__name__}: {error})")
    if not arguments.check_gpu:
        return 0
    if backend.gpu_problem():
        show("Result", "There is no GPU to check. The line GPU above says why.")
        return 1
    from minigrad.cli import gpu_check

    return 0 if gpu_check.report(show) else 1


def show(title: str, *lines: str) -> None:
    for number, line in enumerate(lines):
        print(f"{'' if number else title:<13}{line}", flush=True)


def version_of(package: str) -> str:
    try:
        return metadata.version(package)
    except metadata.PackageNotFoundError:
        return "not installed"


def blas() -> list[str]:
    from threadpoolctl import threadpool_info

    found = [
        f"{library['internal_api']} {library['version']}, threads: {library['num_threads']}"
        for library in threadpool_info()
        if library["user_api"] == "blas"
    ]
    built_with = np.show_config("dicts")["Build Dependencies"]["blas"]["name"]
    return found or [f"{built_with}, which does not report its threads"]


def cupy_builds() -> list[str]:
    names = {str(package.name).lower() for package in metadata.distributions()}
    builds = [f"{name} {version_of(name)}" for name in sorted(names) if name.startswith("cupy")]
    if len(builds) > 1:
        return [*builds, "These conflict. Uninstall them all, and install one."]
    return builds or ["not installed"]


def gpus() -> list[str]:
    if problem := backend.gpu_problem():
        return [f"none: {problem}"]
    runtime = sys.modules["cupy"].cuda.runtime
    lines = []
    for index in range(cuda.device_count()):
        gibibytes = runtime.getDeviceProperties(index)["totalGlobalMem"] / 2**30
        lines.append(f"cuda:{index} {cuda.get_device_name(index)}, {gibibytes:.0f} GiB")
    used, newest = map(cuda_version, (runtime.runtimeGetVersion(), runtime.driverGetVersion()))
    return [*lines, f"CUDA {used}, on a driver for CUDA {newest}"]


def cuda_version(number: int) -> str:
    return f"{number // 1000}.{number % 1000 // 10}"


def data() -> list[str]:
    return [
        f"{folder} ({len(find_parts(folder / 'mnist'))} of MNIST's {len(FILES)} files)"
        for folder in data_folders()
    ]
