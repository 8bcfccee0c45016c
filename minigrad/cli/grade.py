"""`minigrad grade PATH... --csv FILE`: mark a class's notebooks."""

from __future__ import annotations

import argparse
import os
import sys
from pathlib import Path
from typing import TYPE_CHECKING, Any
from urllib.parse import quote

from minigrad.cli.course import comma_separated
from minigrad.cli.lessons import shipped_lessons
from minigrad.runtime.files import write_atomically

if TYPE_CHECKING:
    from minigrad.course.grading.marking import Report

CSV, HTML = (".csv", ".txt", ""), (".html", ".htm", "")


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "grade",
        help="mark a class's notebooks",
        description="Mark exercise notebooks with your own copy of the checks. It runs the "
        "students' code with your rights: this is no security sandbox.",
    )
    parser.add_argument(
        "paths",
        nargs="+",
        type=_path,
        metavar="PATH",
        help="notebooks, folders (one for each student), or the ZIP that Moodle or Canvas exports",
    )

    def add(group: Any, name: str, metavar: str, help: str, **options: Any) -> None:
        group.add_argument(name, metavar=metavar, help=help, **{"type": _path} | options)

    write = parser.add_argument_group("what to write")
    add(write, "--csv", "FILE", "a row for each submission and exercise, and FILE.json beside it")
    add(write, "--gradebook", "FILE", "a CSV with a row and a total for each student")
    add(write, "--feedback", "DIR", "a page of feedback for each student")
    add(write, "--summary", "FILE", "a page with the class's most common misconceptions")

    mark = parser.add_argument_group("how to mark")
    lists: dict[str, Any] = {"action": "append", "default": []}
    add(mark, "--roster", "FILE", "the class, as CSV or one a line, to find who is missing")
    add(mark, "--encoding", "NAME", "of a roster that is not Unicode: windows-1252, say", type=str)
    add(mark, "--exercises", "FILE", "a Python file with exercises of your own", **lists)
    mark.add_argument("--no-bundled", action="store_true", help="leave out minigrad's exercises")
    only = "mark these lessons or exercises, such as 3,4 (all that were handed in)"
    names: dict[str, Any] = {"type": comma_separated, "action": "extend", "default": []}
    mark.add_argument("--only", "--lesson", metavar="NAMES", help=only, **names)
    add(mark, "--seed", "N", "for the checks' random inputs (0)", type=int, default=0)
    add(mark, "--timeout", "SECONDS", "processor time for one answer (10)", type=float, default=10)
    add(mark, "--memory", "MB", "memory for one submission (2048)", type=int, default=2048)
    add(mark, "--jobs", "N", "submissions marked at once (one for each core, up to 8)", type=int)
    parser.set_defaults(run=run)


def _path(text: str) -> Path:
    return Path(text).expanduser()


def run(arguments: argparse.Namespace) -> int:
    from minigrad.course.grading.answers import Settings
    from minigrad.course.grading.marking import grade
    from minigrad.course.grading.process import Limits
    from minigrad.course.grading.roster import read_roster

    if arguments.jobs is not None and arguments.jobs < 1:
        raise ValueError(f"--jobs must be 1 or more, not {arguments.jobs}.")
    limits = Limits(arguments.timeout, arguments.memory)
    paths = [found for path in arguments.paths for found in expanded(path)]
    outputs = checked_outputs(arguments, paths)
    try:
        report = grade(
            paths,
            Settings(arguments.seed, limits, arguments.exercises, not arguments.no_bundled),
            only=arguments.only,
            roster=read_roster(arguments.roster, arguments.encoding) if arguments.roster else None,
            jobs=arguments.jobs,
            lessons=list(shipped_lessons().glob("*.ipynb")),
            ignored=outputs,
            on_progress=show_progress,
        )
    except KeyboardInterrupt:
        print("\nStopped. Nothing was written.", file=sys.stderr)
        return 130
    say(outline(report, with_totals=not outputs))
    return write_all(files_of(report, arguments))


def expanded(path: Path) -> list[Path]:
    """The shells of Windows leave `*` to the program."""
    import glob

    return [path] if path.exists() else sorted(map(Path, glob.glob(str(path)))) or [path]


def record_beside(csv: Path) -> Path:
    return csv.with_name(f"{csv.name}.json")


def checked_outputs(arguments: argparse.Namespace, paths: list[Path]) -> list[Path]:
    """Refuse now what would fail, or destroy something, after minutes of marking."""
    files = list(filter(None, [arguments.csv, arguments.gradebook, arguments.summary]))
    for file in files:
        if file.is_dir():
            raise IsADirectoryError(f"cannot write {file}: it is a folder. Add a file name.")
    files += [record_beside(arguments.csv)] if arguments.csv else []
    inputs = filter(None, [*paths, arguments.roster, *arguments.exercises])
    taken = {path.resolve() for path in inputs}
    outputs = [*files, *filter(None, [arguments.feedback])]
    for output in outputs:
        if output.resolve() in taken or output.suffix.lower() in (".ipynb", ".zip", ".py"):
            raise ValueError(f"writing {output} could overwrite your files. Give another name.")
        taken.add(output.resolve())
        home = (output.parent if output in files else output).absolute()
        folder = next(path for path in (home, *home.parents) if path.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise NotADirectoryError(f"cannot write {output}: {folder} is no folder to write to.")
    for file, suffixes, kind in (
        (arguments.csv, CSV, "CSV, which any spreadsheet opens"),
        (arguments.gradebook, CSV, "CSV, which any spreadsheet opens"),
        (arguments.summary, HTML, "a web page"),
    ):
        if file and file.suffix.lower() not in suffixes:
            raise ValueError(f"{file} would hold {kind}. Call it {file.with_suffix(suffixes[0])}.")
    return [output.resolve() for output in outputs]


def show_progress(done: int, total: int) -> None:
    if sys.stderr.isatty():
        line = f"Marked {done} of {total}"
        print(line if done < total else " " * len(line), end="\r", file=sys.stderr, flush=True)


def files_of(report: Report, arguments: argparse.Namespace) -> dict[Path, dict[Path, bytes]]:
    """For each file or folder that was asked for, the files to write."""
    from minigrad.course.grading import pages, records

    files, links = {}, None
    if csv := arguments.csv:
        files[csv] = {
            csv: records.marks_csv(report),
            record_beside(csv): records.record_json(report),
        }
    if gradebook := arguments.gradebook:
        files[gradebook] = {gradebook: records.gradebook_csv(report)}
    if folder := arguments.feedback:
        files[folder] = {
            folder / name: pages.feedback_page(marked, report)
            for name, marked in zip(pages.page_names(report), report.marked, strict=True)
        }
    if summary := arguments.summary:
        if folder:
            links = [link_from(summary, page) for page in files[folder]]
        files[summary] = {summary: pages.summary_page(report, links)}
    return files


def link_from(page: Path, target: Path) -> str:
    try:
        return quote(Path(os.path.relpath(target, page.parent)).as_posix())
    except ValueError:  # on another drive
        return target.resolve().as_uri()


def write_all(outputs: dict[Path, dict[Path, bytes]]) -> int:
    """One file that is open in a spreadsheet does not cost the others."""
    status = 0
    for name, files in outputs.items():
        try:
            for path, content in files.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(path, content)
            say(f"Wrote {name}")
        except OSError as error:
            advice = "If another program has it open, close it there."
            print(f"minigrad grade: cannot write {name}: {error}. {advice}", file=sys.stderr)
            status = 1
    return status


def outline(report: Report, with_totals: bool) -> str:
    from minigrad.course.grading.records import version_of
    from minigrad.course.style import plural

    mean = sum(marked.total for marked in report.with_work) / len(report.with_work)
    lines = [
        f"Marked {plural(len(report.marked), 'submission')} on "
        f"{plural(len(report.exercises), 'exercise')}: a mean of {mean:.1f} out of "
        f"{report.max_total:g}. Seed {report.settings.seed}, exercises {version_of(report)}."
    ]
    if report.left_out:
        lines.append(f"The mean leaves out {report.left_out}.")
    if with_totals:
        lines += [f"{marked.total:8g}  {marked.name}" for marked in report.marked]
    for heading, entries in report.notices().items():
        lines += [f"{heading} ({len(entries)}):", *(f"  {entry}" for entry in entries)]
    return "\n".join(lines)


def say(text: str) -> None:
    """A name that the terminal cannot show must not cost the marks."""
    encoding = sys.stdout.encoding or "utf-8"
    shown = "".join(c if c.isprintable() or c == "\n" else " " for c in text)
    print(shown.encode(encoding, "replace").decode(encoding))
