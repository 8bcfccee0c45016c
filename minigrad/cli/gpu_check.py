"""`minigrad info --check-gpu`: cards vary, so test the kernels on the user's own."""

import statistics
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np

import minigrad as mg
from minigrad import nn
from minigrad.cli import gpu_cases
from minigrad.cli.gpu_cases import Case
from minigrad.engine.dispatch import kernels
from minigrad.kernels.cuda.program import programs
from minigrad.runtime.backend import Array, Shape

# Of the largest number in a result or a gradient.
TOLERANCES = {mg.float32: 2e-5, mg.float64: 1e-11}
TIMED_STEPS = 10


def report(show: Callable[..., None]) -> bool:
    """Show a line for each kernel and each model, and say whether all is well."""
    is_well = True
    for number, (name, case) in enumerate(gpu_cases.CASES.items()):
        agrees, verdict = _attempt(_judge, name, case)
        show("" if number else "Kernels", f"{name:<16}{verdict}")
        is_well &= agrees
    for program in programs:
        if program.failure:
            show("Compiler", f"{program.name}:", *program.failure.splitlines())
    for number, (name, model) in enumerate(gpu_cases.models().items()):
        trains, times = _attempt(_time_on_both, *model)
        show("" if number else "One step", f"{name:<16}{times}")
        is_well &= trains
    verdict = "Every kernel agrees with its definition." if is_well else "Some checks FAILED."
    show("Result", verdict, "Please send this whole report to minigrad's maintainers.")
    return is_well


def _attempt(check: Callable[..., tuple[bool, str]], *arguments: Any) -> tuple[bool, str]:
    try:
        return check(*arguments)
    except Exception as error:  # The other checks tell how far the fault reaches.
        return False, f"FAILED with {type(error).__name__}: {error}"


def _judge(name: str, case: Case) -> tuple[bool, str]:
    errors = {}
    for dtype in TOLERANCES:
        with kernels_that_run() as names:
            errors[dtype] = relative_error(case, dtype)
        if name not in names:
            return False, "DID NOT RUN, so its definition takes its place"
    agrees = all(error <= TOLERANCES[dtype] for dtype, error in errors.items())
    figures = ", ".join(f"{error:.0e} in {dtype}" for dtype, error in errors.items())
    return agrees, f"{'agrees' if agrees else 'DIFFERS'}: off by {figures}"


def name_of(definition: Callable[..., Any]) -> str:
    return definition.__qualname__.partition(".")[0].strip("_")


@contextmanager
def kernels_that_run() -> Iterator[set[str]]:
    names, registered = set(), dict(kernels)

    def noting(name: str, function: Callable[..., Any]) -> Callable[..., Any]:
        def call(*arguments: Any) -> Any:
            names.add(name)
            return function(*arguments)

        return call

    try:
        for key, found in registered.items():
            kernels[key] = found._replace(function=noting(name_of(key[0]), found.function))
        yield names
    finally:
        kernels.update(registered)


def relative_error(case: Case, dtype: Any) -> float:
    """How far the kernels' result and gradients are from the definitions' in float64."""
    ours = _result_and_gradients(case, dtype)
    with mg.no_fast_paths():
        expected = _result_and_gradients(case, mg.float64)
    pairs = zip(ours, expected, strict=True)
    return float(np.max([abs(a - b).max() / (abs(b).max() or 1) for a, b in pairs]))


def _result_and_gradients(case: Case, dtype: Any) -> list[Array]:
    function, shapes = case
    mg.manual_seed(0)
    inputs = [(0.3 * mg.randn(shape)).to("cuda", dtype).requires_grad_() for shape in shapes]
    out = function(*inputs)
    g = mg.randn(out.shape).to("cuda", dtype)
    grads = mg.autograd.grad(out, inputs, g)
    return [x.detach().cpu().numpy() for x in (out, *grads)]


def _time_on_both(model: nn.Module, shape: Shape) -> tuple[bool, str]:
    cpu, gpu = (1e3 * _step_time(model, shape, device) for device in ("cpu", "cuda"))
    return True, f"{cpu:.2f} ms on the CPU, {gpu:.2f} ms on the GPU"


def _step_time(model: nn.Module, shape: Shape, device: str) -> float:
    model, inputs = model.to(device), mg.rand(shape, device=device)
    optimizer, times = mg.optim.Adam(model.parameters()), []
    labels = mg.randint(10, (len(model(inputs).flatten(0, -2)),), device=device)
    for _ in range(1 + TIMED_STEPS):  # the first compiles
        start = time.perf_counter()
        loss = nn.functional.cross_entropy(model(inputs).flatten(0, -2), labels)
        optimizer.zero_grad()
        loss.backward()
        optimizer.step()
        loss.item()  # waits for all of the step
        times.append(time.perf_counter() - start)
    return statistics.median(times[1:])
