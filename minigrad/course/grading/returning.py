"""Send the marks back: Moodle's or Canvas's own table filled in, and Moodle's ZIP of feedback."""

import io
import re
import zipfile
from pathlib import Path

from minigrad.course.grading import pages
from minigrad.course.grading.exports import Column
from minigrad.course.grading.marking import Marked, Report
from minigrad.course.grading.submissions import MOODLE
from minigrad.course.style import plural

PAGE = "feedback.html"


def totals(report: Report) -> dict[str, float]:
    """By the system's numbers. A 0 for work that was not found would pass for a mark."""
    return {m.student.number: m.total for m in report.marked if m.student and m.counted}


def about_upload(report: Report, column: Column) -> str:
    count = len(totals(report))
    text = f'{plural(count, "mark")} in "{column.heading}"'
    if not column.maximum:
        text += f", out of {report.max_total:g} points, since the roster gives no maximum"
    elif column.maximum != report.max_total:
        text += f", scaled from {report.max_total:g} points to {column.maximum:g}"
    if left := len(report.roster.students) - count:
        text += f". Left as they were: {plural(left, 'student')} with no marked notebook"
    return text


def feedback_zip(report: Report) -> tuple[bytes, int]:
    """With the number of its pages."""
    content = io.BytesIO()
    with zipfile.ZipFile(content, "w", zipfile.ZIP_DEFLATED) as archive:
        for marked in report.marked:
            if folder := _folder(marked, report):
                archive.writestr(f"{folder}/{PAGE}", pages.feedback_page(marked, report))
    return content.getvalue(), len(archive.namelist())


def _folder(marked: Marked, report: Report) -> str:
    """As in the ZIP of submissions. Moodle goes by the number in it, and empty means nobody."""
    submission, student = marked.submission, marked.student
    if report.roster.system == "Moodle":
        if not student:
            return ""
        name, number = student.name, student.number
    elif submission.system == "Moodle" and not marked.is_assigned:
        name, number = submission.text, submission.number
    else:
        return ""
    for folder in (part for upload in submission.uploads for part in upload.parts[:-1]):
        if (
            (found := MOODLE.fullmatch(folder))
            and found["number"] == number
            and not found["upload"]
        ):
            return folder
    name = submission.text if submission.number == number else name
    plain = re.sub(r"[_/\\]", " ", name)
    return f"{plain}_{number}_assignsubmission_file_" if number else ""


def is_feedback_zip(path: Path) -> bool:
    if not zipfile.is_zipfile(path):
        return False
    with zipfile.ZipFile(path) as archive:
        return all(name.endswith(f"/{PAGE}") for name in archive.namelist())
