"""`minigrad lab`: open the lessons in JupyterLab."""

import argparse
import importlib.util
import json
import os
import sys
import sysconfig
import tempfile
from pathlib import Path
from typing import Any

from minigrad.cli.lessons import LAB, deliver_all, edition_of, read_lessons, shipped_lessons

DEFAULT_FOLDER = "minigrad-lab"
TOUR = "00_tour.ipynb"


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "lab",
        help="open the lessons in JupyterLab",
        usage="minigrad lab [DIR] [JUPYTERLAB OPTIONS]",
        description=(
            f"Copy the lessons and exercises to DIR (by default ./{DEFAULT_FOLDER}) and open the "
            "tour in JupyterLab. Your changes to a notebook are never overwritten. Options after "
            "DIR, such as --no-browser or --port 9000, go to JupyterLab."
        ),
        # Every option is JupyterLab's, so argparse must not take a dash for one of ours.
        prefix_chars="\0",
        add_help=False,
    )
    parser.add_argument("words", nargs="*", help=argparse.SUPPRESS)
    parser.set_defaults(run=run, print_help=parser.print_help)


def run(arguments: argparse.Namespace) -> int:
    options = list(arguments.words)
    if "-h" in options or "--help" in options:
        arguments.print_help()
        return 0
    if importlib.util.find_spec("jupyterlab") is None:
        print(
            f'JupyterLab is not installed. Run: "{sys.executable}" -m pip install jupyterlab',
            file=sys.stderr,
        )
        return 1

    names_folder = options and not options[0].startswith("-")
    folder = Path(options.pop(0) if names_folder else DEFAULT_FOLDER).expanduser().resolve()
    if edition_of(folder) in (None, LAB):  # a folder that a teacher made stays as it is
        for note in deliver_all(read_lessons(shipped_lessons(), folder) | exercises(), folder):
            print(note)
    print(f"Your notebooks are in {folder}", flush=True)
    start_jupyterlab(folder, options)
    return 0


def exercises() -> dict[str, bytes]:
    from minigrad.course import catalog, handout

    return handout.exercise_files(catalog().values(), "starter")


def start_jupyterlab(folder: Path, options: list[str]) -> None:
    from jupyterlab.labapp import LabApp

    defaults = [f"--ServerApp.root_dir={folder}"]
    if (folder / TOUR).is_file():
        defaults.append(f"--LabApp.default_url=/lab/tree/{TOUR}")
    if hasattr(os, "geteuid") and os.geteuid() == 0 and "--allow-root" not in options:
        defaults.append("--allow-root")  # in a container, root is often the only user
    with tempfile.TemporaryDirectory(prefix="minigrad-") as kernels:
        use_this_python(Path(kernels))
        LabApp.launch_instance([*defaults, *options])


def use_this_python(data_folder: Path) -> None:
    """Put our `python3` kernel ahead of any other that is registered, which may lack minigrad."""
    spec = {
        "argv": [sys.executable, "-m", "ipykernel_launcher", "-f", "{connection_file}"],
        "display_name": "Python 3 (minigrad)",
        "language": "python",
        "metadata": {"debugger": True},
    }
    kernel = data_folder / "kernels" / "python3"
    kernel.mkdir(parents=True)
    (kernel / "kernel.json").write_text(json.dumps(spec), encoding="utf-8")
    put_first("JUPYTER_PATH", data_folder)
    # For `!python`, and for `!pip` and `!minigrad`, which on Windows may be in another folder.
    put_first("PATH", Path(sys.executable).parent)
    put_first("PATH", Path(sysconfig.get_path("scripts")))


def put_first(variable: str, folder: Path) -> None:
    os.environ[variable] = os.pathsep.join(filter(None, [str(folder), os.environ.get(variable)]))
