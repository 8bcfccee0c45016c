"""What `mg.watch`, with its defaults, adds to the time of training.

    python benchmarks/watch_overhead.py                 in a script
    python benchmarks/watch_overhead.py --notebook      in JupyterLab, with Chromium drawing it

Watched and hidden steps of one model take turns, since a shared machine's speed drifts by more than
watching costs. The watched time is the whole `with` block without the hidden turns: in a notebook
that includes opening the dashboard, its live updates and the final picture.
Libraries are imported beforehand. Run it in a checkout, on a quiet machine.
"""

import argparse
import contextlib
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

import measure
import workloads

import minigrad as mg
from minigrad.runtime.observers import unobserved
from minigrad.views.common.live import UPDATE_SECONDS, in_notebook

TARGET = 0.10
MODELS = ("mlp", "cnn", "lstm")


def timed(step, count):
    started_at = time.perf_counter()
    for _ in range(count):
        step()
    return time.perf_counter() - started_at


def hidden_turn(step, count, run):
    hidden_at = time.perf_counter()
    with unobserved():
        if in_notebook():  # the watched turn's last update must not slow this one
            measure.step_times(step, UPDATE_SECONDS[-1])
        seconds = timed(step, count)
    run._recorder._started_at += time.perf_counter() - hidden_at  # its clock stops, as in a pause
    return seconds


def compare(name, turns, turn_seconds):
    step = getattr(workloads, name)(mg, "cpu")
    with mg.watch(step.model, step.optimizer, show=False) as warm_up:
        timed(step, 3)
    warm_up._repr_mimebundle_()  # imports
    count = round(turn_seconds / statistics.median(measure.step_times(step, 0.5)))

    watched, plain, started_at = [], [], time.perf_counter()
    with mg.watch(step.model, step.optimizer) as run:
        opening = time.perf_counter() - started_at
        for _ in range(turns):
            watched.append(timed(step, count))
            plain.append(hidden_turn(step, count, run))
        ended_at = time.perf_counter()
    once = opening + time.perf_counter() - ended_at
    assert run.record.series["loss"].count == turns * count and not run.record.events
    return {
        "watched": watched,
        "plain": plain,
        "once": once,
        "step_ms": 1e3 * sum(plain) / (turns * count),
        "samples": run._recorder._schedule.count,
    }


def compare_in_notebook(*arguments):
    from playwright.sync_api import sync_playwright

    from tests.support.browser import Lab, Notebook

    cell = (
        f"import sys\nsys.path.insert(0, {str(Path(__file__).resolve().parent)!r})\n"
        f"import watch_overhead\nresult = watch_overhead.compare{arguments!r}"
    )
    with (
        tempfile.TemporaryDirectory() as folder,
        sync_playwright() as playwright,
        contextlib.closing(Lab(Path(folder))) as lab,
    ):
        browser = playwright.chromium.launch(executable_path=shutil.which("chromium"))
        notebook = Notebook(browser, lab, lab.write(cell), height=900).run_all(wait=False)
        notebook.view().locator(".flow-row").first.wait_for()  # it is really being drawn
        notebook.wait_until_done()
        return notebook.evaluate("result")


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--notebook", action="store_true", help="draw the dashboard in Chromium")
    parser.add_argument("--turns", type=int, default=30)
    parser.add_argument("--seconds", type=float, default=2.0, help="length of one turn")
    parser.add_argument("--models", nargs="+", choices=MODELS, default=MODELS)
    options = parser.parse_args()

    print(measure.machine())
    measure.header(
        "Model", "Plain step, ms", "Added", "Standard error", "Of that, once", "Samples a second"
    )
    missed = False
    for name in options.models:
        how = compare_in_notebook if options.notebook else compare
        found = how(name, options.turns, options.seconds)
        watched, plain = sum(found["watched"]) + found["once"], sum(found["plain"])
        differences = [a - b for a, b in zip(found["watched"], found["plain"], strict=True)]
        error = statistics.stdev(differences) * options.turns**0.5 / plain
        measure.row(
            name,
            f"{found['step_ms']:.3g}",
            f"{watched / plain - 1:+.1%}",
            f"{error:.1%}",
            f"{found['once']:.2f} s",
            f"{found['samples'] / watched:.1f}",
        )
        missed |= watched / plain - 1 > TARGET
    return int(missed)


if __name__ == "__main__":
    sys.exit(main())
