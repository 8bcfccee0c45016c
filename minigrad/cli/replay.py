"""`minigrad replay FILE`: open a saved run's dashboard in the browser."""

import argparse
import tempfile
import webbrowser
from pathlib import Path
from typing import Any


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "replay",
        help="open a saved run in the browser",
        description="Open the dashboard of a run that run.save wrote. It needs no server.",
    )
    parser.add_argument("file", type=Path, help="a run, as .json or .html")
    parser.add_argument("--output", "-o", type=Path, metavar="FILE", help="write the page here")
    parser.add_argument("--no-browser", action="store_true", help="only write the page")
    parser.set_defaults(run=run)


def run(arguments: argparse.Namespace) -> int:
    from minigrad.views.training.dashboard import load_run

    page: Path = arguments.file
    if not page.exists():
        raise FileNotFoundError(f"there is no file {page}.")
    if page.suffix.lower() != ".html" or arguments.output:
        saved = load_run(page)
        if arguments.output and arguments.output.resolve() == page.resolve():
            raise ValueError(f"--output would overwrite {page}. Give it another name.")
        # The browser reads the page after we have exited, so it has to outlive us.
        page = arguments.output or Path(tempfile.mkdtemp(prefix="minigrad-"), f"{page.stem}.html")
        saved.save(page)
    if not arguments.no_browser and webbrowser.open(page.resolve().as_uri()):
        print(f"Opened {page}")
    else:
        print(f"Open this file in a browser: {page}")
    return 0
