"""Feed damaged files to our readers. Each must give a result, or an error that names the file.

python -m tests.stress.fuzz --cases 5000               every reader
python -m tests.stress.fuzz run --start 17 --cases 1   one case again
"""

import argparse
import faulthandler
import random
import sys
import tempfile
import traceback
import warnings
from collections import Counter
from pathlib import Path

from tests.stress.damage import damaged
from tests.stress.readers import READERS

MAX_SECONDS = 60  # for one file; only a reader that hangs comes near it
MAX_BYTES = 2 * 2**30
LONGEST_MESSAGE = 2000


def cap_memory():
    """Linux alone enforces such a limit."""
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_DATA, (MAX_BYTES, MAX_BYTES))


def outcome(read, path):
    faulthandler.dump_traceback_later(MAX_SECONDS, exit=True)
    try:
        read(path)
    except Exception as error:
        message = str(error)
        is_ours = isinstance(error, ValueError | OSError) and path.name in message
        return "refused" if is_ours and len(message) < LONGEST_MESSAGE else error
    finally:
        faulthandler.cancel_dump_traceback_later()
    return "read"


def fuzz(name, cases, folder):
    """Count the outcomes, and print each kind of fault once."""
    reader, counts, seen = READERS[name], Counter(), set()
    files = reader.files()
    for file, data in files.items():
        (folder / file).write_bytes(data)
        reader.read(folder / file)  # refusing everything would pass the rest
    for case in cases:
        rng = random.Random(f"{name} {case}")
        path = folder / rng.choice(list(files))
        path.write_bytes(damaged(rng, files[path.name], path.suffix))
        result = outcome(reader.read, path)
        if isinstance(result, Exception):
            frame = traceback.extract_tb(result.__traceback__)[-1]
            if (place := f"{frame.filename}:{frame.lineno}") not in seen:
                seen.add(place)
                print(f"{name}, case {case}: {place}: {result!r:.300}", file=sys.stderr)
            result = "faults"
        counts[result] += 1
    return counts


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("readers", nargs="*", help=f"of {', '.join(READERS)}; by default all")
    parser.add_argument("--cases", type=int, default=1000, help="for each reader")
    parser.add_argument("--start", type=int, default=0, help="the number of the first case")
    arguments = parser.parse_args()
    cap_memory()
    warnings.simplefilter("error", RuntimeWarning)  # NumPy's, which would tell a user nothing
    warnings.simplefilter("ignore", UserWarning)
    faults = 0
    for name in arguments.readers or READERS:
        with tempfile.TemporaryDirectory() as folder:
            cases = range(arguments.start, arguments.start + arguments.cases)
            counts = fuzz(name, cases, Path(folder))
        print(f"{name}: {counts['read']} read, {counts['refused']} refused,", end=" ")
        print(f"{counts['faults']} faults", flush=True)
        faults += counts["faults"]
    return min(faults, 1)


if __name__ == "__main__":
    sys.exit(main())
