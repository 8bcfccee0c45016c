"""How minigrad's costs grow, what its conveniences cost, and how it shares a busy machine."""

import itertools
import os
import statistics
import subprocess
import sys
import tempfile
import time
import timeit
from pathlib import Path

import measure
import workloads

import minigrad as mg
from minigrad import nn, optim
from minigrad.utils.data import DataLoader, TensorDataset


def ratio(slow, fast, collector="gc.enable()", rounds=25):
    """The time of one function over that of another, in turns of about equal length."""
    slow_once, fast_once = (statistics.mean(measure.step_times(f, 0.2)) for f in (slow, fast))
    seconds = max(slow_once, 0.2)

    def mean_time(function, once):
        calls = round(seconds / once)
        return timeit.timeit(function, collector, number=calls) / calls

    return measure.spread(
        mean_time(slow, slow_once) / mean_time(fast, fast_once) for _ in range(rounds)
    )


def epochs(count):
    """Two ways to run an epoch of the MLP: through a shuffling DataLoader, and on ready slices."""
    images, labels = mg.rand(count, 1, 28, 28), mg.randint(10, (count,))
    model = nn.Sequential(nn.Flatten(), nn.Linear(784, 128), nn.ReLU(), nn.Linear(128, 10))
    optimizer = optim.Adam(model.parameters())

    def epoch(batches):
        for x, y in batches:
            loss = nn.functional.cross_entropy(model(x), y)
            optimizer.zero_grad()
            loss.backward()
            optimizer.step()

    loader = DataLoader(TensorDataset(images, labels), batch_size=128, shuffle=True)
    slices = list(zip(images.split(128), labels.split(128), strict=True))
    return lambda: epoch(loader), lambda: epoch(slices)


def import_cost():
    code = "import numpy, timeit; print(timeit.timeit('import minigrad', 'gc.enable()', number=1))"
    with tempfile.TemporaryDirectory() as cache:  # The first run compiles, as an install does.
        command = [sys.executable, "-X", f"pycache_prefix={cache}", "-c", code]
        options = {
            "cwd": Path(__file__).parents[1],
            "env": os.environ | {"PYTHONDONTWRITEBYTECODE": ""},
        }
        runs = [subprocess.check_output(command, **options) for _ in range(10)]
    return measure.spread(1e3 * float(output) for output in runs[1:])


def slowdown_beside_busy_processes(step, count):
    quiet = statistics.mean(measure.step_times(step, 2))
    spin = [
        sys.executable,
        "-c",
        "import time\nend = time.time() + 30\nwhile time.time() < end: pass",
    ]
    others = [subprocess.Popen(spin) for _ in range(count)]
    try:
        time.sleep(0.2)
        return statistics.mean(measure.step_times(step, 3)) / quiet
    finally:
        for other in others:
            other.kill()
            other.wait()


def main():
    measure.header("What", "Measured", "Target")
    loaded, sliced = epochs(60_000)
    peaks = []
    for _ in range(6):
        loaded()
        peaks.append(measure.peak_megabytes())
    measure.row("Peak MB gained from epoch 2 to epoch 6", f"{peaks[-1] - peaks[1]:.1f}", "flat")
    measure.row("Epoch with a DataLoader ÷ without", ratio(loaded, sliced), 1.15)
    measure.row("10 times the data", ratio(loaded, epochs(6_000)[0]), 12)
    long, short = (workloads.lstm(mg, "cpu", steps) for steps in (640, 64))
    measure.row("10 times the sequence length", ratio(long, short), 12)
    for ops in (600, 6000):
        deep, shallow = (workloads.elementwise(mg, "cpu", count) for count in (10 * ops, ops))
        measure.row(f"10 times the graph depth, from {ops} ops", ratio(deep, shallow), 12)
        measure.row("The same with no garbage collection", ratio(deep, shallow, "pass"), "")
    measure.row("`import minigrad` after NumPy, ms", import_cost(), 100)
    cores = os.cpu_count()
    for work, count in itertools.product(
        (workloads.mlp, workloads.cnn, workloads.lstm), (cores // 2, cores)
    ):
        slowdown = slowdown_beside_busy_processes(work(mg, "cpu"), count)
        measure.row(
            f"{work.__name__} with {count} of {cores} cores busy ÷ quiet",
            f"{slowdown:.1f}",
            "no collapse",
        )


if __name__ == "__main__":
    main()
