"""Check that a wheel holds every shipped file, and finds its lessons and sample once unpacked."""

import subprocess
import sys
import tempfile
import zipfile
from pathlib import Path

FOLDERS_IN_WHEEL = {
    "minigrad": "minigrad",
    "widgets/minigrad_widgets": "minigrad_widgets",
    "notebooks": "minigrad_notebooks",
}
KINDS = {".py", ".typed", ".js", ".css", ".ipynb", ".gz", ".jpg", ".md"}

USE_IT = """
from pathlib import Path
from minigrad.cli import lab, lessons
from minigrad.datasets import digits

for folder in (lessons.shipped_lessons(), digits.SAMPLE_FOLDER):
    assert folder.resolve().is_relative_to(Path.cwd()), f"{folder} is not the wheel's"
assert (lessons.shipped_lessons() / lab.TOUR).is_file()
assert len(digits.mnist(digits.SAMPLE_FOLDER)[0]) == 5000
"""


def shipped_files() -> set[str]:
    return {
        f"{target}/{path.relative_to(source).as_posix()}"
        for source, target in FOLDERS_IN_WHEEL.items()
        for path in Path(source).rglob("*")
        if path.suffix in KINDS and ".ipynb_checkpoints" not in path.parts
    }


with zipfile.ZipFile(sys.argv[1]) as wheel, tempfile.TemporaryDirectory() as unpacked:
    expected = shipped_files()
    if unseen := KINDS - {Path(name).suffix for name in expected}:
        sys.exit(f"The checkout has no file of these kinds: {sorted(unseen)}")
    if missing := expected - set(wheel.namelist()):
        sys.exit(f"The wheel lacks {sorted(missing)}")
    wheel.extractall(unpacked)
    subprocess.run([sys.executable, "-c", USE_IT], cwd=unpacked, check=True)
    print(f"The wheel holds all {len(expected)} files.")
