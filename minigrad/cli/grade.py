"""`minigrad grade PATH... --csv FILE`: mark a class's notebooks."""

from __future__ import annotations

import argparse
import os
import sys
import unicodedata
from collections.abc import Sequence
from pathlib import Path
from typing import TYPE_CHECKING, Any, NamedTuple
from urllib.parse import quote

from minigrad.cli.course import comma_separated
from minigrad.cli.lessons import shipped_lessons
from minigrad.runtime.files import write_atomically

if TYPE_CHECKING:
    from minigrad.course.grading.exports import Column
    from minigrad.course.grading.marking import Report
    from minigrad.course.grading.roster import Roster

CSV, HTML = (".csv", ".txt", ""), (".html", ".htm", "")


def add_parser(subparsers: Any) -> None:
    parser = subparsers.add_parser(
        "grade",
        help="mark a class's notebooks",
        description="Mark exercise notebooks with your own copy of the checks. The students' "
        "code is confined: it cannot read your files, change them or use the network.",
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
    add(write, "--upload", "FILE", "the roster from Moodle or Canvas, with the marks filled in")
    add(write, "--column", "NAME", "Canvas's assignment, if its export has several", type=str)
    add(write, "--feedback-zip", "FILE", "the pages of feedback, as a ZIP to upload to Moodle")
    add(write, "--summary", "FILE", "a page with the class's most common misconceptions")

    mark = parser.add_argument_group("how to mark")
    lists: dict[str, Any] = {"action": "append", "default": []}
    add(mark, "--roster", "FILE", "the class, as CSV or one a line, to find who is missing")
    add(mark, "--encoding", "NAME", "of a roster that is not Unicode: windows-1252, say", type=str)
    assign = "give a submission to a student on the roster; may be repeated"
    add(mark, "--assign", "NAME=ID", assign, type=_pair, **lists)
    add(mark, "--exercises", "FILE", "a Python file with exercises of your own", **lists)
    mark.add_argument("--no-bundled", action="store_true", help="leave out minigrad's exercises")
    unconfined = "run the students' code with your rights, where it cannot be confined"
    mark.add_argument("--unconfined", action="store_true", help=unconfined)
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


def _pair(text: str) -> tuple[str, str]:
    name, _, student = unicodedata.normalize("NFC", text).rpartition("=")
    if not (name.strip() and student.strip()):
        raise argparse.ArgumentTypeError(f"give a submission's name, =, and an id, not {text!r}")
    return name.strip(), student.strip()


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
    if arguments.assign and not arguments.roster:
        raise ValueError("--assign gives a submission to a student on the roster. Add --roster.")
    roster = read_roster(arguments.roster, arguments.encoding) if arguments.roster else None
    column = column_to_fill(roster, arguments)
    system = "Moodle" if arguments.feedback_zip else column.export.system if column else ""
    bundled, confined = not arguments.no_bundled, not arguments.unconfined
    try:
        report = grade(
            paths,
            Settings(arguments.seed, limits, arguments.exercises, bundled, confined),
            only=arguments.only,
            roster=roster,
            assigned=arguments.assign,
            for_system=system,
            jobs=arguments.jobs,
            lessons=list(shipped_lessons().glob("*.ipynb")),
            ignored=outputs + [path.resolve() for path in [arguments.roster] if path],
            on_progress=show_progress,
        )
    except KeyboardInterrupt:
        print("\nStopped. Nothing was written.", file=sys.stderr)
        return 130
    say(outline(report, with_totals=not outputs))
    return write_all(outputs_of(report, arguments, column))


def column_to_fill(roster: Roster | None, arguments: argparse.Namespace) -> Column | None:
    from minigrad.course.grading.exports import column_for_marks

    if not arguments.upload:
        if arguments.column:
            raise ValueError("--column says where --upload puts the marks. Add --upload FILE.")
        return None
    if not (roster and roster.export):
        raise ValueError(
            "--upload fills in Moodle's grading worksheet or Canvas's gradebook export. "
            "Give that file as the --roster, as it was downloaded."
        )
    return column_for_marks(roster.export, arguments.column)


def expanded(path: Path) -> list[Path]:
    """The shells of Windows leave `*` to the program."""
    import glob

    return [path] if path.exists() else sorted(map(Path, glob.glob(str(path)))) or [path]


def record_beside(csv: Path) -> Path:
    return csv.with_name(f"{csv.name}.json")


def checked_outputs(arguments: argparse.Namespace, paths: list[Path]) -> list[Path]:
    """Refuse now what would fail, or destroy something, after minutes of marking."""
    from minigrad.course.grading.returning import is_feedback_zip

    tables, archive = [arguments.csv, arguments.gradebook, arguments.upload], arguments.feedback_zip
    files = list(filter(None, [*tables, arguments.summary, archive]))
    for file in files:
        if file.is_dir():
            raise IsADirectoryError(f"cannot write {file}: it is a folder. Add a file name.")
    files += [record_beside(arguments.csv)] if arguments.csv else []
    inputs = filter(None, [*paths, arguments.roster, *arguments.exercises])
    taken = {path.resolve() for path in inputs}
    outputs = [*files, *filter(None, [arguments.feedback])]
    for output in outputs:
        is_theirs = output.suffix.lower() in (".ipynb", ".zip", ".py")
        if output is archive:
            is_theirs = output.exists() and not is_feedback_zip(output)
        if output.resolve() in taken or is_theirs:
            raise ValueError(f"writing {output} could overwrite your files. Give another name.")
        taken.add(output.resolve())
        home = (output.parent if output in files else output).absolute()
        folder = next(path for path in (home, *home.parents) if path.exists())
        if not folder.is_dir() or not os.access(folder, os.W_OK):
            raise NotADirectoryError(f"cannot write {output}: {folder} is no folder to write to.")
    for file, suffixes, kind in (
        *((table, CSV, "CSV, which any spreadsheet opens") for table in tables),
        (archive, (".zip",), "a ZIP"),
        (arguments.summary, HTML, "a web page"),
    ):
        if file and file.suffix.lower() not in suffixes:
            raise ValueError(f"{file} would hold {kind}. Call it {file.with_suffix(suffixes[0])}.")
    return [output.resolve() for output in outputs]


def show_progress(done: int, total: int) -> None:
    if sys.stderr.isatty():
        line = f"Marked {done} of {total}"
        print(line if done < total else " " * len(line), end="\r", file=sys.stderr, flush=True)


class Output(NamedTuple):
    """A file or folder that was asked for."""

    files: dict[Path, bytes]
    note: str = ""
    stale: Sequence[Path] = ()


def outputs_of(
    report: Report, arguments: argparse.Namespace, column: Column | None
) -> dict[Path, Output]:
    from minigrad.course.grading import pages, records, returning
    from minigrad.course.style import plural

    outputs, links = {}, None
    if csv := arguments.csv:
        record = records.record_json(report)
        outputs[csv] = Output({csv: records.marks_csv(report), record_beside(csv): record})
    if gradebook := arguments.gradebook:
        outputs[gradebook] = Output({gradebook: records.gradebook_csv(report)})
    if column and (upload := arguments.upload):
        filled = column.filled(returning.totals(report), report.max_total)
        outputs[upload] = Output({upload: filled}, returning.about_upload(report, column))
    if folder := arguments.feedback:
        files = {
            folder / name: pages.feedback_page(marked, report)
            for name, marked in zip(pages.page_names(report), report.marked, strict=True)
        }
        stale = [page for page in pages.earlier_pages(folder) if page not in files]
        note = f"removed {plural(len(stale), 'page')} of an earlier marking" * bool(stale)
        outputs[folder] = Output(files, note, stale)
    if archive := arguments.feedback_zip:
        content, count = returning.feedback_zip(report)
        outputs[archive] = Output({archive: content}, f"feedback for {plural(count, 'student')}")
    if summary := arguments.summary:
        if folder:
            links = [link_from(summary, page) for page in outputs[folder].files]
        outputs[summary] = Output({summary: pages.summary_page(report, links)})
    return outputs


def link_from(page: Path, target: Path) -> str:
    try:
        return quote(Path(os.path.relpath(target, page.parent)).as_posix())
    except ValueError:  # on another drive
        return target.resolve().as_uri()


def write_all(outputs: dict[Path, Output]) -> int:
    """One file that is open in a spreadsheet does not cost the others."""
    status = 0
    for name, (files, note, stale) in outputs.items():
        try:
            for path in stale:  # first, since it may differ from a new page only in its case
                path.unlink()
            for path, content in files.items():
                path.parent.mkdir(parents=True, exist_ok=True)
                write_atomically(path, content)
            say(f"Wrote {name}: {note}." if note else f"Wrote {name}")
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
        lines += [
            f"{heading} ({len(entries)}):",
            *(f"  {x}".replace("\n", "\n    ") for x in entries),
        ]
    return "\n".join(lines)


def say(text: str) -> None:
    """A name that the terminal cannot show must not cost the marks."""
    encoding = sys.stdout.encoding or "utf-8"
    shown = "".join(c if c.isprintable() or c == "\n" else " " for c in text)
    print(shown.encode(encoding, "replace").decode(encoding))
