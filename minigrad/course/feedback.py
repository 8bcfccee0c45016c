"""What went wrong with an answer, and how a student reads it, in plain text and in HTML."""

import itertools
from collections.abc import Sequence
from html import escape
from typing import NamedTuple

from minigrad.course import style

SIGNS = {"right": "✓", "partly": "◐", "wrong": "✗", "blank": "○"}
COLORS = {"right": style.GREEN, "partly": style.AMBER, "wrong": style.RED, "blank": style.GREY}
INPUTS_HEADING = "The smallest case that fails"
MAX_PARTS = 12


class Diagnosis(NamedTuple):
    """A misconception that an answer behaves like."""

    code: str
    message: str


class Shown(NamedTuple):
    """A value as text."""

    text: str
    caption: str = ""  # an array's shape
    marks: tuple[tuple[int, int], ...] = ()  # the stretches of the text that differ


class PartResult(NamedTuple):
    """One named part of a result."""

    name: str
    expected: Shown | None  # None if it would give the answer away
    actual: Shown | None  # None if the answer raised
    is_right: bool


class Failure(NamedTuple):
    """The smallest case that an answer gets wrong."""

    inputs: tuple[tuple[str, Shown], ...] = ()
    comparisons: tuple[PartResult, ...] = ()
    complaint: str = ""  # where several results are right, why this one is not
    error: str = ""
    line: str = ""
    printed: str = ""


def _columns(
    failure: Failure, signs: tuple[str, str]
) -> tuple[list[str], list[tuple[str, list[Shown]]]]:
    """The headings, and for each part its label and values. Wrong parts are never left out."""
    parts = failure.comparisons
    if len(parts) > MAX_PARTS:
        parts = tuple(part for part in parts if not part.is_right)[:MAX_PARTS]
    if not parts or not (parts[0].expected or parts[0].actual):
        return [], []
    expected = "One right result" if failure.complaint else "Expected"
    headings = [expected] * bool(parts[0].expected) + ["Yours"] * bool(parts[0].actual)
    return headings, [(_label(p, signs), [x for x in (p.expected, p.actual) if x]) for p in parts]


def _label(part: PartResult, signs: tuple[str, str]) -> str:
    if not part.name or not part.actual:
        return part.name or "result"
    return f"{signs[part.is_right]} {part.name}"


def as_text(summary: str, causes: Sequence[Diagnosis], failure: Failure | None) -> str:
    lines = [summary, *(f"Likely cause: {cause.message}" for cause in causes)]
    if failure:
        if failure.inputs:
            rows = [[name, _plain(value)] for name, value in failure.inputs]
            lines += ["", f"{INPUTS_HEADING}:", *_aligned(rows)]
        headings, parts = _columns(failure, ("wrong:", "right:"))  # not every console has ✓
        if parts:
            rows = [[label, *map(_plain, shown)] for label, shown in parts]
            lines += ["", *_aligned([["", *headings], *rows])]
        if failure.complaint:
            lines += ["", f"What is wrong: {failure.complaint}"]
        if failure.error:
            lines += ["", f"Your code raised {failure.error}", f"  {failure.line}".rstrip()]
        if failure.printed:
            lines += ["", "Your code printed:", failure.printed]
    return "\n".join(lines)


def _plain(shown: Shown) -> str:
    return "\n".join(filter(None, [shown.text, shown.caption]))


def _aligned(rows: list[list[str]]) -> list[str]:
    """Set cells of several lines side by side."""
    lines = [
        line
        for row in rows
        for line in itertools.zip_longest(*(cell.splitlines() for cell in row), fillvalue="")
    ]
    widths = [max(map(len, column)) for column in zip(*lines, strict=True)]
    return [("  " + "   ".join(map(str.ljust, line, widths))).rstrip() for line in lines]


def as_html(summary: str, causes: Sequence[Diagnosis], failure: Failure | None) -> str:
    html = f"<div>{style.prose(summary)}</div>"
    for cause in causes:
        html += _callout(style.AMBER, f"<b>Likely cause.</b> {style.prose(cause.message)}")
    if not failure:
        return html
    if failure.error:
        where = _code(escape(failure.line), wrap=True) if failure.line else ""
        html += _callout(style.RED, f"<b>Your code raised</b> {escape(failure.error)}{where}")
    if failure.complaint:
        html += _callout(style.RED, f"<b>What is wrong:</b> {escape(failure.complaint)}")
    if failure.inputs:
        html += _section(INPUTS_HEADING, "".join(_input(*pair) for pair in failure.inputs))
    headings, parts = _columns(failure, ("✗", "✓"))
    if parts:
        rows = [["", *(f"<b>{heading}</b>" for heading in headings)]]
        rows += [[_code(escape(label)), *map(_value, shown, headings)] for label, shown in parts]
        html += _section("", style.table(rows))
    if failure.printed:
        html += _section("Your code printed", _code(escape(failure.printed), wrap=True))
    return html


def _input(name: str, shown: Shown) -> str:
    pair = style.table([[_code(escape(f"{name} =")), _value(shown)]], "3px 8px 3px 0")
    look = "display:inline-block;vertical-align:top;max-width:100%;margin-right:20px"
    return f'<div style="{look}">{pair}</div>'


def _callout(color: str, html: str) -> str:
    return (
        f'<div style="margin-top:8px;padding:6px 10px;border-radius:4px;overflow-wrap:anywhere;'
        f'background-color:rgba({color},0.17)">{html}</div>'
    )


def _section(heading: str, html: str) -> str:
    title = f'<div style="font-size:13px"><b>{heading}</b></div>' if heading else ""
    rule = f"border-top:1px solid rgba({style.GREY},0.3)"
    return f'<div style="margin-top:10px;padding-top:6px;{rule}">{title}{html}</div>'


def _code(html: str, wrap: bool = False) -> str:
    return f'<div style="{style.MONO};white-space:{"pre-wrap" if wrap else "pre"}">{html}</div>'


def _value(shown: Shown, heading: str = "") -> str:
    color = style.RED if heading == "Yours" else style.GREEN
    look = f"font-weight:bold;border-radius:2px;background-color:rgba({color},0.25)"
    html, done = "", 0
    for start, end in shown.marks:
        html += f'{escape(shown.text[done:start])}<span style="{look}">'
        html += f"{escape(shown.text[start:end])}</span>"
        done = end
    is_one_line = "\n" not in shown.text
    html = _code(html + escape(shown.text[done:]), wrap=is_one_line and len(shown.text) > 60)
    return html + (style.quiet(shown.caption) if shown.caption else "")
