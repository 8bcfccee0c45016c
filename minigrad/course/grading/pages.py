"""The marks as pages for people: feedback for each student, and a summary of the class.

They hold no script and load nothing, so they can be mailed or uploaded anywhere.
"""

import itertools
import re
import statistics
from collections import Counter, defaultdict
from collections.abc import Sequence
from html import escape
from importlib import resources
from pathlib import Path

from minigrad._version import __version__
from minigrad.course.feedback import SIGNS
from minigrad.course.grading.answers import Answer
from minigrad.course.grading.marking import Marked, Report
from minigrad.course.grading.records import flags_of, version_of
from minigrad.course.result import outcome_of
from minigrad.course.style import lesson_title, plural, prose

OUTCOMES = {"right": "right", "partly": "partly right", "wrong": "no credit", "blank": "not tried"}
WINDOWS_DEVICES = re.compile(r"(?i)con|prn|aux|nul|(com|lpt)\d")
BINS = 10
MAX_COMMON = 8
MAX_CODE = 20_000  # characters of one cell
OUR_PAGE = (b"<title>Feedback for ", b'<footer class="muted">Marked by minigrad ')


def page_names(report: Report) -> list[str]:
    """A file name for each student's page that every system allows, whatever its case."""
    names, taken = [], set()
    for marked in report.marked:
        stem = re.sub(r"[^\w-]+", "_", marked.name).strip("_-")[:50] or "submission"
        name = stem = stem + "_" * bool(WINDOWS_DEVICES.fullmatch(stem))
        numbers = itertools.count(2)
        while name.casefold() in taken:
            name = f"{stem}_{next(numbers)}"
        taken.add(name.casefold())
        names.append(f"{name}.html")
    return names


def feedback_page(marked: Marked, report: Report) -> bytes:
    name = marked.student.name if marked.student else marked.name
    counts = Counter(map(outcome_of, marked.results))
    body = _heading(name, f"Feedback · {_lessons(report)}", f"{marked.total:g}", report.max_total)
    body += _stack(counts, tall=True) + _legend(counts)
    notes = ["It was handed in late"] * marked.is_late + marked.duplicates + marked.problems
    if notes:
        body += f'<div class="notice"><b>About your files</b>{_list(notes)}</div>'
    lesson_of = {exercise.id: exercise.lesson for exercise in report.exercises}
    lessons = dict.fromkeys(lesson_of.values())
    for lesson in lessons:
        answers = [x for x in marked.answers if lesson_of[x.result.exercise] == lesson]
        body += f"<h2>{escape(lesson_title(lesson) if len(lessons) > 1 else 'Exercises')}</h2>"
        body += "".join(answer.result.html() + _code(answer) for answer in answers)
    return _document(f"Feedback for {name}", body, report)


def _code(answer: Answer) -> str:
    """Open where there is something to mend."""
    if not answer.cells or answer.result.status == "untouched":
        return ""
    html = ""
    for cell in answer.cells:
        lines = cell.source[:MAX_CODE].split("\n")
        cut = " (its beginning)" * (len(cell.source) > MAX_CODE)
        numbered = "\n".join(f"<span>{escape(line)}</span>" for line in lines)
        html += f'<div class="muted">Cell {cell.number}{cut}</div><pre>{numbered}</pre>'
    state = "" if answer.result.passed else " open"
    return f'<details class="code"{state}><summary>Your code</summary>{html}</details>'


def earlier_pages(folder: Path) -> list[Path]:
    """The feedback that we wrote there, told from the teacher's own files by its content."""
    files = sorted(path for path in folder.glob("*.html") if path.is_file())
    return [path for path in files if all(sign in path.read_bytes() for sign in OUR_PAGE)]


def summary_page(report: Report, links: Sequence[str] | None = None) -> bytes:
    """`links` lead to the feedback pages, in the order of the students."""
    totals = [marked.total for marked in report.with_work]
    facts = f"{plural(len(totals), 'submission')} · {_lessons(report)}"
    median = f"{round(statistics.median(totals), 1):g}"
    body = _heading("How the class did", facts, median, report.max_total, "median")
    if report.left_out:
        body += f'<p class="muted">These figures leave out {report.left_out}.</p>'
    body += _misconceptions(report) + _exercises(report) + _spread(totals, report.max_total)
    if notices := report.notices():
        rows = "".join(
            f"<dt>{heading}</dt><dd>{_list(lines)}</dd>" for heading, lines in notices.items()
        )
        body += f'<h2>To look into</h2><dl class="notices">{rows}</dl>'
    return _document("How the class did", body + _students(report, links), report)


def _misconceptions(report: Report) -> str:
    names: dict[tuple[str, str], list[str]] = defaultdict(list)
    unexplained = 0
    for marked in report.marked:
        for result in marked.results:
            for known in result.misconceptions:
                names[result.title, known.message].append(marked.name)
            unexplained += outcome_of(result) in ("partly", "wrong") and not result.misconceptions
    rows = []
    for (title, message), who in sorted(names.items(), key=lambda item: -len(item[1])):
        share = len(who) / len(report.with_work)
        rows.append(
            f'<li><div class="count"><b>{len(who)}</b> <span class="muted">{share:.0%}</span>'
            f'<div class="bar"><i style="width:{share:.1%}"></i></div></div>'
            f'<div>{prose(message)}<details class="who"><summary>{escape(title)}</summary>'
            f"{escape(', '.join(who))}</details></div></li>"
        )
    lead = "How many students got each message. Open an exercise's name to see who."
    html = f'<h2>Most common misconceptions</h2><p class="muted">{lead if rows else "None."}</p>'
    html += f'<ol class="misconceptions">{"".join(rows[:MAX_COMMON])}</ol>'
    if rarer := rows[MAX_COMMON:]:
        html += (
            f'<details class="more"><summary>{len(rarer)} more</summary>'
            f'<ol class="misconceptions">{"".join(rarer)}</ol></details>'
        )
    rest = f"{plural(unexplained, 'wrong answer')} fitted no known misconception."
    return html + f'<p class="muted">{rest}</p>' * bool(unexplained)


def _exercises(report: Report) -> str:
    rows = ""
    for place, exercise in enumerate(report.exercises):
        results = [marked.results[place] for marked in report.with_work]
        mean = statistics.fmean(result.score for result in results)
        counts = Counter(map(outcome_of, results))
        rows += (
            f'<tr><td class="number muted">{place + 1}</td><td>{escape(exercise.title)}</td>'
            f'<td class="wide">{_stack(counts)}</td><td class="number">{counts["right"]}</td>'
            f'<td class="number">{mean:.1f} <span class="muted">/ {exercise.points:g}</span></td>'
            "</tr>"
        )
    head = f'<th></th><th></th><th>{_legend()}</th><th class="number">Right</th>'
    return f'<h2>Exercises</h2><table><tr>{head}<th class="number">Mean</th></tr>{rows}</table>'


def _spread(totals: list[float], most: float) -> str:
    counts = Counter(min(int(BINS * total / most + 1e-9), BINS - 1) for total in totals)
    columns = "".join(
        f"<div><span>{counts[place] or ''}</span>"
        f'<i style="height:{80 * counts[place] / max(counts.values()):.0f}px"></i></div>'
        for place in range(BINS)
    )
    ticks = "".join(f"<span>{100 * place // BINS}%</span>" for place in range(0, BINS + 1, 2))
    return (
        '<h2>Totals</h2><p class="muted">Students, by their share of the points.</p>'
        f'<div class="spread">{columns}</div><div class="ticks muted">{ticks}</div>'
    )


def _students(report: Report, links: Sequence[str] | None) -> str:
    rows = ""
    for place, marked in enumerate(report.marked):
        name = escape(marked.name)
        name = f'<a href="{escape(links[place])}">{name}</a>' if links else name
        signs = "".join(
            f'<td class="sign {outcome_of(r)}" title="{escape(r.title)}: {r.score:g} of '
            f'{r.max_score:g}">{SIGNS[outcome_of(r)]}</td>'
            for r in marked.results
        )
        rows += (
            f'<tr><td class="name">{name}</td><td class="number">{marked.total:.2f}</td>{signs}'
            f'<td class="muted flags">{", ".join(flags_of(marked))}</td></tr>'
        )
    numbers = "".join(
        f'<th class="sign" title="{escape(exercise.title)}">{number}</th>'
        for number, exercise in enumerate(report.exercises, 1)
    )
    head = f'<tr><th></th><th class="number">Total</th>{numbers}<th></th></tr>'
    return f'<h2>Students</h2><div class="scroll"><table>{head}{rows}</table></div>'


def _stack(counts: Counter[str], tall: bool = False) -> str:
    parts = "".join(
        f'<i class="{key}" style="flex:{counts[key]}" title="{counts[key]} {label}"></i>'
        for key, label in OUTCOMES.items()
        if counts[key]
    )
    return f'<div class="stack{" tall" * tall}">{parts}</div>'


def _legend(counts: Counter[str] | None = None) -> str:
    entries = "".join(
        f'<span><b class="{key}">{SIGNS[key]}</b> {counts[key] if counts else ""} {label}</span>'
        for key, label in OUTCOMES.items()
        if counts is None or counts[key]
    )
    return f'<div class="legend">{entries}</div>'


def _heading(title: str, below: str, points: str, most: float, kind: str = "") -> str:
    return (
        f'<header><div><h1>{escape(title)}</h1><div class="muted">{escape(below)}</div></div>'
        f'<div class="total"><span class="muted">{kind}</span> <b>{points}</b> '
        f'<span class="muted">of {plural(most, "point")}</span></div></header>'
    )


def _lessons(report: Report) -> str:
    lessons = list(dict.fromkeys(exercise.lesson for exercise in report.exercises))
    return (
        ", ".join(map(lesson_title, lessons))
        if len(lessons) < 3
        else f"{len(lessons)} exercise notebooks"
    )


def _list(lines: Sequence[str]) -> str:
    return f"<ul>{''.join(f'<li>{escape(line)}</li>' for line in lines)}</ul>"


def _document(title: str, body: str, report: Report) -> bytes:
    style = resources.files(__package__).joinpath("pages.css").read_text(encoding="utf-8")
    how = f"seed {report.settings.seed}, exercises {version_of(report)}"
    return f"""<!doctype html>
<html lang="en">
<head>
<meta charset="utf-8">
<meta http-equiv="Content-Security-Policy"
  content="default-src 'none'; style-src 'unsafe-inline'; img-src data:">
<meta name="viewport" content="width=device-width, initial-scale=1">
<link rel="icon" href="data:,">
<title>{escape(title)}</title>
<style>{style}</style>
</head>
<body>{body}<footer class="muted">Marked by minigrad {__version__} with {how}.</footer></body>
</html>
""".encode(errors="replace")
