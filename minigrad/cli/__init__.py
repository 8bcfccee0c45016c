"""The `minigrad` command. Each module in COMMANDS adds its own parser."""

import argparse
import io
import sys
from collections.abc import Sequence

from minigrad._version import __version__
from minigrad.cli import course, data, grade, info, lab, replay, run

__all__ = ["main"]

COMMANDS = (lab, run, course, replay, data, grade, info)


def main(argv: Sequence[str] | None = None) -> int:
    """Run one command, and return its exit status."""
    parser = argparse.ArgumentParser(prog="minigrad", description="See how deep learning works.")
    parser.add_argument("--version", action="version", version=f"minigrad {__version__}")
    subparsers = parser.add_subparsers(title="commands", metavar="COMMAND", dest="command")
    for command in COMMANDS:
        command.add_parser(subparsers)

    if isinstance(sys.stdout, io.TextIOWrapper):  # a console may lack the letters of some name
        sys.stdout.reconfigure(errors="backslashreplace")
    arguments = parser.parse_args(argv)
    if arguments.command is None:
        parser.print_help()
        return 0
    try:
        return arguments.run(arguments)
    except (OSError, ValueError) as error:
        print(f"minigrad {arguments.command}: {error}", file=sys.stderr)
        return 1
