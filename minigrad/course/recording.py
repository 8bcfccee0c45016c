"""The results that stand in for a teacher's solutions, in the checks that students get.

A check needs the results of the solution and of the wrong answers, not their code. So students get
those results, recorded for a few seeds.
"""

import gzip
import json
import zlib
from collections.abc import Sequence
from pathlib import Path
from typing import Any

from minigrad.course.checking import Suite
from minigrad.course.exercise import Exercise
from minigrad.course.running import isolated
from minigrad.course.spec import Outcome, Recording
from minigrad.course.values import pack, unpack

FORMAT = 2
SEEDS = 20
FIRST_SEED = 2**32  # above every seed for marking, so that no mark can be looked up in the results
SUFFIX = ".results"
WITHHELD = "SOLUTIONS_WITHHELD"


def results_file(exercises: Sequence[Exercise]) -> bytes:
    results = {
        "version": FORMAT,
        "first_seed": FIRST_SEED,
        "exercises": {exercise.id: _record(exercise) for exercise in exercises},
    }
    return gzip.compress(json.dumps(results).encode(), mtime=0)


@isolated()
def _record(exercise: Exercise) -> dict[str, Any]:
    suites = [Suite(exercise, FIRST_SEED + n) for n in range(1 if exercise.is_by_hand else SEEDS)]
    by_seed = [
        [[[pack(x.value), x.error, x.message] for x in run] for run in (s.expected, *s.wrong)]
        for s in suites
    ]
    calls = sorted({call.name for suite in suites for call in suite.right.calls})
    return {"version": exercise.version, "calls": calls, "outcomes": by_seed}


def attach(exercises: Sequence[Exercise], path: Path) -> None:
    """Give exercises that come without their solutions their recorded results."""
    file = path.with_suffix(SUFFIX)
    try:
        results = json.loads(gzip.decompress(file.read_bytes()))
        if results["version"] not in (1, FORMAT):
            raise ValueError(
                f"its format is {results['version']}, and this minigrad reads up to {FORMAT}"
            )
        first_seed = 0 if results["version"] == 1 else results["first_seed"]
        for exercise in exercises:
            recorded = results["exercises"][exercise.id]
            outcomes = [
                [[Outcome(unpack(value), *error) for value, *error in run] for run in runs]
                for runs in recorded["outcomes"]
            ]
            exercise.recording = Recording(outcomes, recorded["calls"], first_seed)
            exercise.version = recorded["version"]
    except (OSError, EOFError, zlib.error, ValueError, KeyError, TypeError) as error:
        raise ValueError(
            f"{path.name} needs {file.name} beside it, which cannot be read ({error}). "
            "Get both files from your teacher again."
        ) from None
