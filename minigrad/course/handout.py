"""Everything that goes in a course's `exercises` folder."""

import tempfile
from collections import defaultdict
from collections.abc import Iterable, Sequence
from pathlib import Path

from minigrad.course import excerpt, notebooks, recording, registry
from minigrad.course.exercise import Exercise
from minigrad.course.verifying import answer_from, verify


def exercise_files(exercises: Iterable[Exercise], form: notebooks.Form) -> dict[str, bytes]:
    """The notebooks, and the checks for a teacher's own exercises, by path."""
    exercises = list(exercises)
    built = notebooks.build(exercises, form)
    files = {name: notebooks.to_bytes(notebook) for name, notebook in built.items()}
    by_name = defaultdict(list)
    for exercise in exercises:
        if not notebooks.is_bundled(exercise):
            by_name[notebooks.checks_file(exercise)].append(exercise)
    for name, members in by_name.items():
        if len({exercise.file for exercise in members}) > 1:
            twice = Path(members[0].file).name
            raise ValueError(f"two files of exercises are called {twice}. Rename one.")
        files |= {f"exercises/{path}": data for path, data in _checks(name, members).items()}
    return files


def _checks(name: str, originals: Sequence[Exercise]) -> dict[str, bytes]:
    """The checks of these exercises alone, tested as students will use them."""
    for exercise in originals:
        verify(exercise)
    code = f"{excerpt.for_students(originals)}\n\n{recording.WITHHELD} = True\n"
    results = Path(name).with_suffix(recording.SUFFIX).name
    files = {name: code.encode(), results: recording.results_file(originals)}
    with tempfile.TemporaryDirectory(prefix="minigrad-") as folder:
        for path, content in files.items():
            (Path(folder) / path).write_bytes(content)
        try:
            copies = {copy.id: copy for copy in registry.read(Path(folder) / name)}
            for original in originals:
                solved = answer_from(original, original.solved)
                if not (result := copies[original.id].check(solved, seed=0)):
                    raise ValueError(f"{original.id}'s solution gets: {result.feedback}")
        except Exception as error:
            raise ValueError(
                f"the checks in {originals[0].file} do not work apart from that file. "
                f"{error or type(error).__name__} Cases may draw on their `rng` alone, and "
                "neither they nor a trial or a judge may use the solution."
            ) from error
    return files
