"""A hundred watched trainings in one kernel, two in five interrupted and one in five failing.

It fails if anything is left behind, or if the kernel's memory grows in the second half.
"""

import argparse
import random
import sys
import tempfile
from pathlib import Path

from measure import header, machine, row

sys.path.insert(0, str(Path(__file__).parents[1]))
from tests.stress import many_runs

MAX_GROWTH = 5  # MB
MEGABYTES = "__import__('psutil').Process().memory_info().rss / 2**20"

parser = argparse.ArgumentParser(description=__doc__)
parser.add_argument("--tens", type=int, default=10, help="how many tens of trainings")
tens = parser.parse_args().tens

print(machine())
header("Trainings", "Memory, MB", "Python objects", "Left behind")
rng, memory, is_clean = random.Random(0), [], True
with tempfile.TemporaryDirectory() as folder, many_runs.started_kernel(Path(folder)) as kernel:
    for ten in range(1, tens + 1):
        for number in range(10):
            kernel.train(number, rng)
        left = kernel.left_behind()
        is_clean &= not left
        memory.append(kernel.value(MEGABYTES))
        objects = kernel.value("len(gc.get_objects())")
        row(10 * ten, f"{memory[-1]:.1f}", f"{objects:,}", left or "nothing")

growth = memory[-1] - memory[(tens - 1) // 2]
print(f"\nGrowth in the second half: {growth:.1f} MB (at most {MAX_GROWTH})")
sys.exit(not is_clean or growth > MAX_GROWTH)
