"""Time a whole float32 training step beside PyTorch's, and compare their peak memory.

python benchmarks/train_step.py [--device cuda] [--rounds 3] [WORK ...]
"""

import argparse
import importlib
import statistics

import measure
import numpy as np
import workloads

TARGETS = {function.__name__: target for function, target in workloads.TARGETS.items()}


def work(name, library, device, seconds):
    if library == "torch, memory kept":  # minigrad does this as it is imported
        np.empty(31 * 2**20, dtype=np.uint8)
    m = importlib.import_module(library.split(",")[0])
    m.optim.Adam([m.zeros(1, requires_grad=True)])  # both import more on first use
    importlib.import_module(f"{m.__name__}.nn")
    imported = measure.peak_megabytes()
    m.manual_seed(0)
    step = getattr(workloads, name)(m, device)
    wait = (lambda: None) if device == "cpu" else m.cuda.synchronize

    def turn():
        milliseconds = 1e3 * statistics.median(measure.step_times(step, seconds, wait))
        return {"ms": milliseconds, "mb": measure.peak_megabytes() - imported}

    measure.serve(turn)


def compare(name, device, rounds, turns, seconds):
    libraries = ["minigrad", "torch", "torch, memory kept"]
    commands = [
        [library, name, "--device", device, "--seconds", str(seconds)] for library in libraries
    ]
    runs = measure.take_turns(__file__, commands, rounds, turns)
    ours, theirs, kept = ([run["ms"] for run in found] for found in runs)
    memory = [f"{max(run['mb'] for run in found):.0f}" for found in runs[:2]]
    measure.row(
        name,
        measure.spread(ours),
        measure.spread(theirs),
        measure.ratios(ours, theirs),
        TARGETS[name] if device == "cpu" else "none",
        measure.ratios(ours, kept),
        " / ".join(memory),
    )


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("work", nargs="*", help=f"any of {', '.join(TARGETS)}; by default all")
    parser.add_argument("--device", default="cpu")
    parser.add_argument("--rounds", type=int, default=3, help="of fresh processes")
    parser.add_argument("--turns", type=int, default=10, help="of each process")
    parser.add_argument("--seconds", type=float, default=0.25, help="of timing in each turn")
    parser.add_argument("--worker", help=argparse.SUPPRESS)
    options = parser.parse_args()
    if unknown := set(options.work) - set(TARGETS):
        parser.error(f"there is no work called {unknown.pop()}")
    if options.worker:
        work(options.work[0], options.worker, options.device, options.seconds)
        return
    print(measure.machine())
    measure.header(
        "Work", "minigrad, ms", "PyTorch, ms", "Ratio", "Target", "Ratio, memory kept", "Host MB"
    )
    for name in options.work or TARGETS:
        compare(name, options.device, options.rounds, options.turns, options.seconds)


if __name__ == "__main__":
    main()
