"""`minigrad run SCRIPT`: run a PyTorch script on minigrad, unchanged."""

import argparse
import contextlib
import runpy
import sys
import traceback
from pathlib import Path
from typing import Any

from minigrad.runtime.aliases import as_torch


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "run",
        help="run a PyTorch script on minigrad",
        description="Run a script in which torch and torchvision mean minigrad. "
        "Whatever follows the script's name goes to the script.",
    )
    parser.add_argument(
        "--watch",
        type=Path,
        metavar="FILE",
        help="watch what it trains, print findings, and save the run as .html or .json",
    )
    parser.add_argument("script", metavar="SCRIPT", help="a Python file")
    parser.add_argument("arguments", metavar="ARGS", nargs=argparse.REMAINDER, help="for it")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    script = Path(arguments.script)
    if script.suffix == ".ipynb":
        raise ValueError("in a notebook, run `import minigrad as mg; mg.as_torch()` first.")
    if not script.is_file():
        raise FileNotFoundError(f"there is no script {script}.")
    watching: contextlib.AbstractContextManager[Any] = contextlib.nullcontext()
    if arguments.watch:
        from minigrad.views.training.script_watcher import ScriptWatcher

        watching = ScriptWatcher(arguments.watch)
    as_torch()
    sys.argv = [arguments.script, *arguments.arguments]
    sys.path.insert(0, str(script.resolve().parent))
    try:
        with watching:
            runpy.run_path(arguments.script, run_name="__main__")
    except (Exception, KeyboardInterrupt) as error:  # shown as Python would, from the script down
        frames = error.__traceback__
        while frames and frames.tb_frame.f_code.co_filename != arguments.script:
            frames = frames.tb_next
        traceback.print_exception(type(error), error, frames)
        return 130 if isinstance(error, KeyboardInterrupt) else 1
    return 0
