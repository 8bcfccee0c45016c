"""A table of names and numbers, as plain text and as HTML."""

from collections.abc import Sequence
from html import escape
from typing import NamedTuple

# These outputs carry no style sheet, and their colors must suit light and dark paper alike.
RULE = "rgba(128,128,128,0.35)"
BAR = "rgba(38,132,214,0.7)"


class ReportTable(NamedTuple):
    """Names, which may be indented, stand on the left, and numbers on the right."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]
    shares: Sequence[float]  # of the whole, for each row; HTML draws them as bars
    text_columns: int = 1

    def text(self) -> str:
        widths = [max(map(len, column)) for column in zip(self.header, *self.rows, strict=True)]
        lines = []
        for row in (self.header, ["-" * width for width in widths], *self.rows):
            cells = [
                cell.ljust(width) if i < self.text_columns else cell.rjust(width)
                for i, (cell, width) in enumerate(zip(row, widths, strict=True))
            ]
            lines.append("  ".join(cells).rstrip())
        return "\n".join(lines)

    def html(self) -> str:
        head = (
            f'<tr style="border-bottom:1px solid {RULE}">{self._cells("th", self.header)}<th></th>'
        )
        rows = [
            f'<tr style="background:none">{self._cells("td", row)}<td>{_bar(share)}</td></tr>'
            for row, share in zip(self.rows, self.shares, strict=True)
        ]
        return (
            '<table style="margin:0 0 8px;border-collapse:collapse;table-layout:auto">'
            f"<thead>{head}</tr></thead><tbody>{''.join(rows)}</tbody></table>"
        )

    def _cells(self, tag: str, row: Sequence[str]) -> str:
        return "".join(
            f'<{tag} style="padding:2px 16px 2px 0;white-space:pre;'
            f'text-align:{"left" if i < self.text_columns else "right"}">{escape(cell)}</{tag}>'
            for i, cell in enumerate(row)
        )


class Printable:
    """Tables above a footer, as text in a terminal and as HTML in a notebook."""

    def _report(self) -> tuple[list[ReportTable], str]:
        raise NotImplementedError

    def __repr__(self) -> str:
        tables, footer = self._report()
        return "\n\n".join([*(table.text() for table in tables), footer])

    def _repr_html_(self) -> str:
        tables, footer = self._report()
        body = "".join(table.html() for table in tables)
        return f'<div style="font-size:13px">{body}<div>{escape(footer)}</div></div>'


def _bar(share: float) -> str:
    return f'<div style="width:{round(80 * share)}px;height:8px;background-color:{BAR}"></div>'


def as_bytes(count: float) -> str:
    """A size such as `512 B` or `1.5 MiB`."""
    for unit in ("B", "KiB", "MiB"):
        if count < 1000:
            return f"{count:.{0 if unit == 'B' else 1}f} {unit}"
        count /= 1024
    return f"{count:,.1f} GiB"
