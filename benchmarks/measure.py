"""What the benchmarks share: timing a step, and comparing processes that take turns."""

import contextlib
import json
import os
import platform
import subprocess
import sys
import time
from pathlib import Path

import numpy as np

sys.path.insert(0, str(Path(__file__).parents[1]))  # so that a bare checkout works


def step_times(step, seconds, wait=lambda: None):
    """The time of each step, for so many seconds after a warm-up."""
    for duration in (seconds / 4, seconds):
        times, end = [], time.perf_counter() + duration
        while (start := time.perf_counter()) < end or len(times) < 3:
            step()
            wait()
            times.append(time.perf_counter() - start)
    return times


def peak_megabytes():
    """The most memory that this process has held so far, or NaN where the system does not say."""
    status = Path("/proc/self/status")
    if status.exists():  # on Linux, getrusage would also count the parent process
        return int(status.read_text(encoding="utf-8").split("VmHWM:")[1].split()[0]) / 1024
    if sys.platform == "darwin":
        import resource

        return resource.getrusage(resource.RUSAGE_SELF).ru_maxrss / 2**20
    return float("nan")


def serve(measurement):
    """Be a worker of `take_turns`: answer each line of the input with a measurement, as JSON."""
    for _ in sys.stdin:
        print(json.dumps(measurement()), flush=True)


def take_turns(script, commands, rounds, turns):
    """The results of each command, run as a worker of the script. Each round starts fresh ones.

    A machine's speed drifts, so the turns are short, and each is compared with its neighbour.
    """
    results = [[] for _ in commands]
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "text": True}
    for _ in range(rounds):
        with contextlib.ExitStack() as stack:
            calls = [[sys.executable, script, "--worker", *command] for command in commands]
            workers = [stack.enter_context(subprocess.Popen(call, **pipes)) for call in calls]
            for worker in workers:  # Nobody is timed while another is still importing.
                _ask(worker)
            for _ in range(turns):
                for worker, found in zip(workers, results, strict=True):
                    found.append(_ask(worker))
    return results


def _ask(worker):
    with contextlib.suppress(BrokenPipeError):
        os.write(worker.stdin.fileno(), b"\n")
    if answer := worker.stdout.readline():
        return json.loads(answer)
    sys.exit(f"The worker for {worker.args[3]} stopped. Its error is above.")


def ratios(ours, theirs):
    return spread((a / b for a, b in zip(ours, theirs, strict=True)), ".2f")


def spread(numbers, digits=".3g"):
    """The median, with the quartiles: half of the numbers lie between them."""
    low, median, high = np.percentile(list(numbers), [25, 50, 75])
    return f"{median:{digits}} ({low:{digits}} to {high:{digits}})"


def row(*cells):
    print("| " + " | ".join(map(str, cells)) + " |", flush=True)


def header(*cells):
    print()
    row(*cells)
    print("|---" * len(cells) + "|")


def machine():
    versions = f"Python {platform.python_version()}, NumPy {np.__version__}"
    with contextlib.suppress(ModuleNotFoundError):
        from threadpoolctl import threadpool_info

        for blas in threadpool_info()[:1]:  # a kernel for an older processor can halve the speed
            versions += f" on {blas['internal_api']} with its {blas.get('architecture')} kernel"
    return f"{platform.system()} {platform.machine()}, {os.cpu_count()} cores, {versions}"
